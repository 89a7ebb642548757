"""Offer this program in the file manager, for the current user. Run it again if it moves."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.cli import terminal
from savedmodel_explorer.presentation.blocks.kinds import Group, Paragraph, muted
from savedmodel_explorer.system import integration


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `integrate` command."""
    parser.add_argument("--remove", action="store_true", help="undo it")


def run(options: Namespace) -> int:
    """Install or remove the file manager's entries, and list what changed."""
    done = integration.remove() if options.remove else integration.install()
    if options.json:
        terminal.print_json({"summary": done.summary, "changed": done.changed})
    else:
        changed = [Paragraph(muted(name)) for name in done.changed]
        terminal.print_blocks([Group(done.summary, changed)])
    return 0
