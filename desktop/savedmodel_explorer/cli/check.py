"""Say why a model will not load or serve. In a folder of models, check each."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from savedmodel_explorer.analysis.checks.codes import SEVERITIES
from savedmodel_explorer.analysis.checks.finding import Finding, tally
from savedmodel_explorer.analysis.converting.verdict import Converter
from savedmodel_explorer.analysis.folders.checking import Checked, check_path
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.formats import writing
from savedmodel_explorer.locating import guard
from savedmodel_explorer.presentation.answers.check import check_json
from savedmodel_explorer.presentation.blocks.converting import conversion_blocks
from savedmodel_explorer.presentation.blocks.findings import report_blocks
from savedmodel_explorer.presentation.blocks.kinds import Group, Title, bold
from savedmodel_explorer.presentation.blocks.loading import loading_blocks

_EVIDENCE_LINES = 4


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `check` command."""
    common.add_model(parser)
    parser.add_argument(
        "--fail-on",
        choices=list(map(str, SEVERITIES)),
        default="error",
        help="least severity that exits 1",
    )
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="CODE", help="leave a code out"
    )
    parser.add_argument("--quick", action="store_true", help="read no tensor data")
    parser.add_argument(
        "--runtime", metavar="VERSION", help="the TensorFlow or Keras release that must load it"
    )
    parser.add_argument(
        "--for",
        dest="converters",
        action="append",
        default=[],
        choices=list(map(str, Converter)),
        help="also say what will stop this converter",
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write a page to send on"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --report replace a file")


def _print_result(checked: Checked, is_first: bool) -> None:
    report = checked.report
    # A folder of models has a report of its own, which is printed only if it has findings.
    if report.findings or not checked.location.is_collection:
        lead = bold(f"{checked.location.shown_path}: {tally(report.findings)}")
        terminal.print_blocks([Group(lead, report_blocks(report, _EVIDENCE_LINES))])
    if report.conversions:
        terminal.print_blocks(conversion_blocks(report.conversions))
    elif checked.document and is_first:
        # A table for each model would bury the findings, so only the one that the path opens gets
        # one. For a folder of models, the first result is the folder itself, and none does.
        terminal.print_blocks(loading_blocks(checked.loaders))


def run(options: Namespace) -> int:
    """Check each model, and return 1 if a finding reaches --fail-on or a converter would fail."""
    path = common.model_path(options)
    ignored = {code for given in options.ignore for code in given.split(",")}
    if options.report:
        from savedmodel_explorer.presentation.report import report_page, report_section

        guard.require_outside_path(path, options.report)
    findings: list[Finding] = []
    sections = []
    verdicts: list[bool | None] = []

    def check_and_print_each() -> Iterator[Checked]:
        """Yield each model's result, after printing it and noting what the ending needs."""
        results = check_path(
            path, options.tag_set, options.quick, options.runtime, ignored, options.converters
        )
        for index, checked in enumerate(results):
            findings.extend(checked.report.findings)
            verdicts.extend(verdict.converts for verdict in checked.report.conversions.values())
            if options.report:
                sections.append(report_section(checked))
            if not options.json:
                _print_result(checked, is_first=index == 0)
            yield checked

    # Building the answer is what runs the checks, so it is done without --json too.
    answer = check_json(check_and_print_each())
    if options.report:
        with writing.replacing(options.report, options.overwrite) as stream:
            stream.write(report_page(Path(path).absolute().name, sections))
    if options.json:
        terminal.print_json(answer)
    elif len(answer["models"]) > 1:
        total = f"{counted(len(answer['models']), 'model')}: {tally(findings)}"
        terminal.print_blocks([Title(total)])
    # The severities are listed worst first.
    failing = SEVERITIES[: SEVERITIES.index(options.fail_on) + 1]
    has_failing_finding = any(finding.severity in failing for finding in findings)
    # A verdict of None means that it cannot be told, which is no failure.
    a_converter_fails = any(verdict is False for verdict in verdicts)
    return 1 if has_failing_finding or a_converter_fails else 0
