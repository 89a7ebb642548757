"""Say what changed between two models, and whether existing clients will break."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from savedmodel_explorer.analysis.diff.compare import compare
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.presentation.answers.diff import comparison_json
from savedmodel_explorer.presentation.blocks.comparison import comparison_blocks


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `diff` command."""
    parser.add_argument("old", metavar="OLD")
    parser.add_argument("new", metavar="NEW")
    common.add_tag_set(parser)
    parser.add_argument(
        "--quick", action="store_true", help="trust stored checksums, and verify no data"
    )
    parser.add_argument(
        "--fail-on", choices=("any", "breaking"), default="any", help="what exits 1"
    )
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="also write a page")
    parser.add_argument("--overwrite", action="store_true", help="let --report replace a file")


def run(options: Namespace) -> int:
    """Compare two models, and return 1 for damage or a change of the kind that --fail-on names."""
    old = common.open_named(options.old, options)
    new = common.open_named(options.new, options)
    comparison = compare(old, new, options.quick)
    if options.report:
        from savedmodel_explorer.presentation.report import save_comparison

        save_comparison(comparison, options.report, options.overwrite)
    if options.json:
        terminal.print_json(comparison_json(comparison))
    else:
        terminal.print_blocks(comparison_blocks(comparison))
    fails = comparison.breaking if options.fail_on == "breaking" else bool(comparison.changes)
    damage_status = common.warn_of(comparison.problems)
    return 1 if fails else damage_status
