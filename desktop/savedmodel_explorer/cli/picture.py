"""Draw the architecture as SVG, PNG or PDF. No screen is needed."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.gui.picture_files import save_picture
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.presentation.answers.basics import problems_json
from savedmodel_explorer.presentation.answers.picture import picture_json


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `picture` command."""
    common.add_model(parser)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE", help=".svg, .png or .pdf"
    )
    parser.add_argument(
        "--select", metavar="NAME", help="open down to this layer, or draw this signature"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --out replace a file")


def run(options: Namespace) -> int:
    """Write the picture, and return 1 if damage left it incomplete."""
    document = common.open_named(common.model_path(options), options)
    boxes = save_picture(document, options.out, options.select, options.overwrite)
    problems = document.problems(Part.GRAPH) + network_of(document).problems
    if options.json:
        terminal.print_json(
            picture_json(options.out, boxes) | {"problems": problems_json(problems)}
        )
    return common.warn_of(problems)
