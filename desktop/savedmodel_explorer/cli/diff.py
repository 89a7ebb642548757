"""What changed between two models, and whether existing clients will break."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.diff.compare import Comparison, compare
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.text import shorten

_MARKS = {"added": "+", "removed": "-", "changed": "~", "renamed": ">"}
_DETAIL_LINES = 12


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    common.add_tag_set(parser)
    parser.add_argument(
        "--fail-on", choices=("any", "breaking"), default="any", help="what exits 1"
    )


def _print(result: Comparison) -> None:
    terminal.say(result.verdict, "error" if result.breaking else "heading")
    if result.changes:
        terminal.say(result.tally)
    area = ""
    for change in result.changes:
        if change.area != area:
            area = change.area
            terminal.say()
            terminal.say(area, "heading")
        line = f"  {_MARKS[change.change]} {change.summary}"
        terminal.say(line + "  [breaking]" * change.breaking, "error" * change.breaking)
        details = [d for d in change.details if d[1:] != (change.old, change.new)]
        for name, old, new in details[:_DETAIL_LINES]:
            terminal.say(f"      {name}: {shorten(old) or '(none)'} -> {shorten(new) or '(none)'}")
        if len(details) > _DETAIL_LINES:
            terminal.say("      more with --json")


def run(options: Namespace) -> int:
    job = terminal.progress()
    old, new = (common.open_named(path, options, job) for path in (options.old, options.new))
    result = compare(old, new, job=job)
    if not options.json:
        _print(result)
    status = common.finish(options, result.as_json() if options.json else {}, result.problems)
    return max(
        status, int(result.breaking if options.fail_on == "breaking" else bool(result.changes))
    )
