"""Word the findings of a health check."""

from savedmodel_explorer.analysis.checks.codes import Severity
from savedmodel_explorer.analysis.checks.finding import Finding, Report, tally
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Bullets,
    CodeLines,
    Group,
    Paragraph,
    Span,
    Text,
    bold,
    mono,
    muted,
)
from savedmodel_explorer.presentation.tone import Tone

SHOW_PROBLEMS = "problems"
"""The target of a link that opens the list of findings."""
_FINDINGS_IN_BRIEF = 3


def finding_block(finding: Finding, most_evidence: int | None = None) -> Group:
    """Word a finding with its fix and its evidence.

    With a limit, evidence that the message already gives is left out too.
    """
    severity = Span(finding.severity, Tone(finding.severity), bold=True)
    evidence = list(finding.evidence)
    if most_evidence is not None:
        evidence = [item for item in evidence if item.text not in finding.message]
    items: list[Text] = [Span(item.text, link=item.ref) for item in evidence[:most_evidence]]
    if len(items) < len(evidence):
        items.append(muted(f"and {len(evidence) - len(items):,} more"))
    blocks: list[Block] = [Paragraph([bold("Fix: "), finding.fix])]
    if finding.command:
        blocks.append(CodeLines([finding.command]))
    if items:
        blocks.append(Bullets(items))
    return Group([severity, " ", mono(f"[{finding.code}]"), " ", finding.message], blocks)


def report_blocks(report: Report, most_evidence: int | None = None) -> list[Block]:
    """Word every finding, then the checks that did not run, and then the notes."""
    blocks: list[Block] = [finding_block(finding, most_evidence) for finding in report.findings]
    checks_by_reason: dict[str, list[str]] = {}
    for check, reason in report.not_run.items():
        checks_by_reason.setdefault(reason, []).append(check)
    for reason, checks in checks_by_reason.items():
        blocks.append(Paragraph(muted(f"not run, as {reason}: {'; '.join(checks)}")))
    return blocks + [Paragraph(muted(note)) for note in report.notes]


def _serious_findings(report: Report) -> list[Finding]:
    """List the errors and warnings, which a report holds worst first."""
    return [finding for finding in report.findings if finding.severity != Severity.INFO]


def health_line(report: Report) -> Paragraph:
    """Sum a report up in one line, which links to the list of findings."""
    serious = _serious_findings(report)
    tone = Tone(serious[0].severity) if serious else Tone.GOOD
    text = tally(report.findings)
    if report.findings and not serious:
        text = f"no problems found, {text}"
    if report.pending or report.interrupted:
        state = "verifying the weights…" if report.pending else "the check did not finish"
        tone = tone if serious else Tone.MUTED
        text = f"{text} so far; {state}"
    line: list[str | Span] = [Span(f"Health: {text}", tone, bold=True, link=SHOW_PROBLEMS)]
    # While the full check is on its way, the checks that the quick one skipped are still to come.
    if report.not_run and not report.pending:
        line.append(muted(f"  ({counted(len(report.not_run), 'check')} not run)"))
    return Paragraph(line)


def health_in_brief(report: Report) -> list[Block]:
    """Give the line on health, and the first few errors and warnings with their fixes."""
    worst = [
        Paragraph([Span(finding.message, Tone(finding.severity)), " ", muted(finding.fix)])
        for finding in _serious_findings(report)[:_FINDINGS_IN_BRIEF]
    ]
    return [health_line(report), *worst]
