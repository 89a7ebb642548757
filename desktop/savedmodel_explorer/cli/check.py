"""Why a model will not load or serve. On a folder of models, checks each."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from savedmodel_explorer.analysis.checks.codes import CODES, SEVERITIES
from savedmodel_explorer.analysis.checks.finding import Finding, tally
from savedmodel_explorer.analysis.folders.checking import Checked, check_path
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats import writing
from savedmodel_explorer.locating import guard
from savedmodel_explorer.schema import op_table
from savedmodel_explorer.text import counted

_EVIDENCE_LINES = 4


def configure(parser: ArgumentParser) -> None:
    common.add_model(parser)
    parser.add_argument(
        "--fail-on", choices=SEVERITIES, default="error", help="least severity that exits 1"
    )
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="CODE", help="leave a code out"
    )
    parser.add_argument("--quick", action="store_true", help="read no tensor data")
    parser.add_argument(
        "--runtime", metavar="VERSION", help="the TensorFlow release that must load it"
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write a page to send on"
    )
    parser.add_argument("--overwrite", action="store_true", help="let --report replace a file")


def _print(checked: Checked) -> None:
    report = checked.report
    if checked.location.is_collection and not report.findings:
        return
    terminal.say(f"{checked.location.shown_path}: {tally(report.findings)}", "heading")
    for finding in report.findings:
        terminal.say(f"  {finding.severity} [{finding.code}] {finding.message}", finding.severity)
        evidence = [item.text for item in finding.evidence if item.text not in finding.message]
        for line in evidence[:_EVIDENCE_LINES]:
            terminal.say(f"      - {line}")
        if len(evidence) > _EVIDENCE_LINES:
            terminal.say("      - more with --json")
        terminal.say(f"      Fix: {finding.fix}")
        if finding.command:
            terminal.say(f"        {finding.command}")
    reasons: dict[str, list[str]] = {}
    for name, reason in report.not_run.items():
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        terminal.say(f"  not run, as {reason}: {'; '.join(names)}", "muted")
    for note in report.notes:
        terminal.say(f"  {note}", "muted")


def run(options: Namespace) -> int:
    ignored = {code for given in options.ignore for code in given.split(",")}
    if unknown := sorted(ignored - CODES.keys()):
        raise wrong_call(f"There is no finding code {unknown[0]!r}", "docs/findings.md lists them.")
    if options.runtime is not None:
        op_table.releases_around(options.runtime)
    path, job = common.model_path(options), terminal.progress()
    if options.report:
        guard.require_outside_path(path, options.report)
    findings: list[Finding] = []
    answer: dict[str, list[Any]] = {"findings": [], "not_run": [], "notes": [], "models": []}
    sections = []
    for checked in check_path(path, options.tag_set, options.quick, options.runtime, job):
        report, model = checked.report, {"model": str(checked.location.shown_path)}
        report.findings = [finding for finding in report.findings if finding.code not in ignored]
        findings += report.findings
        answer["findings"] += [f.as_json(checked.document) | model for f in report.findings]
        answer["not_run"] += [{"check": c, "reason": r} | model for c, r in report.not_run.items()]
        answer["notes"] += report.notes
        answer["models"] += [model["model"]] * (not checked.location.is_collection)
        if options.report:
            from savedmodel_explorer.presentation.report import report_section

            sections.append(report_section(checked))
        if not options.json:
            _print(checked)
    if options.report:
        from savedmodel_explorer.presentation.report import report_page

        with writing.replacing(options.report, options.overwrite) as stream:
            stream.write(report_page(Path(path).name, sections))
    if options.json:
        terminal.print_json(answer)
    elif len(answer["models"]) > 1:
        terminal.say(f"{counted(len(answer['models']), 'model')}: {tally(findings)}", "heading")
    failing = SEVERITIES[: SEVERITIES.index(options.fail_on) + 1]
    return int(any(finding.severity in failing for finding in findings))
