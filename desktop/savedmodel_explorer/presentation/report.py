"""The report is one self-contained page about a model, for sending on."""

from collections.abc import Iterable

from savedmodel_explorer.analysis.folders.checking import Checked
from savedmodel_explorer.analysis.safety.scan import scan_document
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.model.layers.network import network_of
from savedmodel_explorer.presentation import markup
from savedmodel_explorer.presentation.as_html import as_html
from savedmodel_explorer.presentation.blocks.findings import health_line, report_blocks
from savedmodel_explorer.presentation.blocks.kinds import Block, Heading, Paragraph, Title
from savedmodel_explorer.presentation.blocks.overview import Extent, overview_blocks
from savedmodel_explorer.presentation.blocks.safety import scan_blocks
from savedmodel_explorer.presentation.markup import Html, join, tag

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


def report_section(checked: Checked) -> Html:
    document, report = checked.document, checked.report
    blocks: list[Block] = [Title(checked.location.title)]
    if document:
        totals = overview.totals(document)
        blocks = overview_blocks(
            document,
            totals,
            network_of(document),
            [health_line(report), *scan_blocks(scan_document(document))],
            Extent.WHOLE,
        )
    blocks.append(Heading("Findings"))
    if not report.findings:
        blocks.append(Paragraph("None."))
    return tag("section", as_html(blocks + report_blocks(report)))


def report_page(title: str, sections: Iterable[Html]) -> bytes:
    light, dark = markup.style_sheet(markup.LIGHT), markup.style_sheet(markup.DARK)
    return _PAGE.format(
        title=markup.escape(title), light=light, dark=dark, body=join(sections)
    ).encode()
