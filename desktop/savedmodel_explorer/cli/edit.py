"""Write a changed copy of a model. The edits are made in the order given."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.editing.edits import USAGES, Edit, parse_edit
from savedmodel_explorer.editing.saving import edit_copy
from savedmodel_explorer.presentation.answers.edit import edited_json
from savedmodel_explorer.presentation.blocks.edit import edited_blocks


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `edit` command."""
    common.add_model(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="NEW", help="must not exist")
    parser.add_argument("--dry-run", action="store_true", help="write nothing")
    for kind, usage in USAGES.items():
        options: dict[str, Any]
        if usage.value:
            options = {
                "action": "append",
                "type": partial(parse_edit, kind),
                "metavar": usage.value,
            }
        else:
            options = {"action": "append_const", "const": Edit(kind)}
        parser.add_argument(f"--{kind}", dest="edits", help=usage.meaning, **options)


def run(options: Namespace) -> int:
    """Make the edits and report them, and return 1 if one was refused."""
    document = common.open_named(common.model_path(options), options)
    edited = edit_copy(document, options.edits or [], options.out, options.dry_run)
    if options.json:
        terminal.print_json(edited_json(edited))
    else:
        terminal.print_blocks(edited_blocks(edited))
    return 1 if edited.refused else 0
