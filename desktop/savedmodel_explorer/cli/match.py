"""Say what restoring CHECKPOINT into a program shaped like TARGET would do."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.restore.explain import explain
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.presentation.answers.match import outcome_json
from savedmodel_explorer.presentation.blocks.restore import outcome_blocks


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT")
    parser.add_argument(
        "target", metavar="TARGET", help="a SavedModel or checkpoint of the program"
    )
    common.add_tag_set(parser)


def run(options: Namespace) -> int:
    saved, live = (
        common.open_named(path, options) for path in (options.checkpoint, options.target)
    )
    outcome = explain(saved, live)
    if options.json:
        terminal.print_json(outcome_json(outcome))
    else:
        terminal.print_blocks(outcome_blocks(outcome))
    return max(common.warn_of(outcome.problems), int(not outcome.is_good))
