"""Say where the bytes on disk go, by class and by object."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.sizes.breakdown import sizes
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.presentation.answers.sizes import sizes_json
from savedmodel_explorer.presentation.blocks.sizes import sizes_blocks


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `sizes` command."""
    common.add_model(parser)
    parser.add_argument(
        "--top", type=int, default=5, metavar="N", help="parts to list in each class"
    )


def run(options: Namespace) -> int:
    """Print the breakdown, and return 1 if damage left it incomplete."""
    document = common.open_named(common.model_path(options), options)
    breakdown = sizes(document)
    if options.json:
        terminal.print_json(sizes_json(breakdown))
    else:
        terminal.print_blocks(sizes_blocks(breakdown, options.top))
    return common.warn_of(breakdown.problems)
