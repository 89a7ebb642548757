"""Say what restoring CHECKPOINT into a program shaped like TARGET would do."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.restore.explain import explain
from savedmodel_explorer.analysis.restore.outcome import Outcome
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.presentation.answers.match import outcome_json
from savedmodel_explorer.presentation.blocks.restore import outcome_blocks


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `match` command."""
    parser.add_argument("checkpoint", metavar="CHECKPOINT")
    parser.add_argument(
        "target", metavar="TARGET", help="a SavedModel or checkpoint of the program"
    )
    common.add_tag_set(parser)


def _outcome(options: Namespace) -> Outcome:
    checkpoint = common.open_named(options.checkpoint, options)
    target = common.open_named(options.target, options)
    return explain(checkpoint, target)


def run(options: Namespace) -> int:
    """Print the outcome of the restore, and return 1 if it is not good or a model is damaged."""
    outcome = _outcome(options)
    problems = outcome.problems
    is_good = outcome.is_good
    if options.json:
        answer = outcome_json(outcome)
        del outcome  # This frees both models, which makes room for the JSON text.
        terminal.print_json(answer)
    else:
        terminal.print_blocks(outcome_blocks(outcome))
    damage_status = common.warn_of(problems)
    return damage_status if is_good else 1
