"""What restoring CHECKPOINT into a program shaped like TARGET would do."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.restore.explain import explain
from savedmodel_explorer.analysis.restore.outcome import Outcome
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.model.document import GRAPH

_LINES_PER_GROUP = 20


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", metavar="CHECKPOINT")
    parser.add_argument(
        "target", metavar="TARGET", help="a SavedModel or checkpoint of the program"
    )
    common.add_tag_set(parser)


def _print(outcome: Outcome) -> None:
    terminal.say(outcome.verdict, outcome.tone)
    verdicts = [(f"{name}()", outcome.assertion_text(name)) for name in outcome.assertions]
    terminal.print_table(verdicts, indent="  ")
    for hint in outcome.hints:
        terminal.say()
        terminal.say(hint.text)
        if hint.code:
            terminal.say(f"  {hint.code}")
    for title, items in outcome.groups.items():
        if items:
            terminal.say()
            terminal.say(f"{title} ({len(items):,})", "heading")
            terminal.print_table([item.cells for item in items[:_LINES_PER_GROUP]], indent="  ")
        if len(items) > _LINES_PER_GROUP:
            terminal.say("  more with --json")


def run(options: Namespace) -> int:
    job = terminal.progress()
    saved, live = (common.open_named(p, options, job) for p in (options.checkpoint, options.target))
    outcome = explain(saved, live)
    if not options.json:
        _print(outcome)
    status = common.finish(options, outcome.as_json(), common.problems_of(live, GRAPH))
    return max(status, int(not outcome.is_good))
