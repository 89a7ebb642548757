"""Findings as HTML, and one self-contained page about a model for sending on."""

from collections.abc import Iterable

from savedmodel_explorer.analysis.checks.finding import Finding, Report
from savedmodel_explorer.analysis.folders.checking import Checked
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.presentation import markup
from savedmodel_explorer.presentation.blocks.overview import overview_page
from savedmodel_explorer.presentation.markup import Html, Links, code, code_block, join, span, tag

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 15px/1.45 system-ui, sans-serif; }}
body {{ max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }}
section + section {{ margin-top: 3rem; }}
td {{ overflow-wrap: anywhere; }}
{light}
@media (prefers-color-scheme: dark) {{ {dark} }}
</style></head><body>{body}</body></html>
"""


def finding_html(finding: Finding, links: Links) -> Html:
    label = span(finding.severity, tag("b", finding.severity.capitalize()), " ", code(finding.code))
    parts = [
        tag("p", label, Html("<br>"), finding.message),
        tag("p", tag("b", "Fix: "), finding.fix),
    ]
    parts += [code_block(finding.command)] if finding.command else []
    evidence = [tag("li", links.to(item.ref, item.text)) for item in finding.evidence]
    return join(parts + [tag("ul", *evidence)] * bool(evidence))


def _findings(report: Report, links: Links) -> list[str]:
    parts: list[str] = [tag("h2", "Findings")]
    parts += [finding_html(f, links) for f in report.findings] or [tag("p", "None.")]
    parts += [tag("p", note, css="muted") for note in report.notes]
    if report.not_run:
        items = [tag("li", f"{name}: {reason}") for name, reason in report.not_run.items()]
        parts += [tag("h2", "Checks that did not run"), tag("ul", *items)]
    return parts


def report_section(checked: Checked) -> Html:
    links, document = Links(live=False), checked.document
    top = tag("h1", checked.location.title)
    if document:
        top = overview_page(document, overview.totals(document), checked.report, links)
    return tag("section", top, *_findings(checked.report, links))


def report_page(title: str, sections: Iterable[Html]) -> bytes:
    light, dark = markup.style_sheet(markup.LIGHT), markup.style_sheet(markup.DARK)
    return _PAGE.format(
        title=markup.escape(title), light=light, dark=dark, body=join(sections)
    ).encode()
