"""Say what loading or calling a model can do to this machine. In a folder, scan each model."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.safety.scan import scan_path
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.presentation.answers.scan import scan_json
from savedmodel_explorer.presentation.blocks.kinds import Paragraph, muted
from savedmodel_explorer.presentation.blocks.safety import scan_blocks

_CAVEAT = "A scan looks for code, file access and network use. It cannot show that a model is safe."


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `scan` command."""
    common.add_model(parser, "scan only this meta graph (default: all)")
    parser.add_argument("--op_denylist", default="", metavar="OPS", help="also report these ops")


def run(options: Namespace) -> int:
    """Scan each model, and return 1 if any has a risk."""
    denied = {name.strip() for name in options.op_denylist.split(",")} - {""}
    scans = scan_path(common.model_path(options), options.tag_set, denied)
    if options.json:
        terminal.print_json(scan_json(scans))
    else:
        for scan in scans:
            terminal.print_blocks(scan_blocks(scan, label=str(scan.location.shown_path)))
        terminal.print_blocks([Paragraph(muted(_CAVEAT))])
    return 1 if any(scan.risks for scan in scans) else 0
