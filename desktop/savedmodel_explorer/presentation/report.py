"""The report is one self-contained page about a model, for sending on."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.analysis.calls import snippets
from savedmodel_explorer.analysis.calls.sample import sample_call
from savedmodel_explorer.analysis.checks.finding import Report
from savedmodel_explorer.analysis.diff.compare import Comparison
from savedmodel_explorer.analysis.folders.checking import Checked
from savedmodel_explorer.analysis.loaders.loaders import loaders_of
from savedmodel_explorer.analysis.pictures import views
from savedmodel_explorer.analysis.safety.scan import scan_document
from savedmodel_explorer.analysis.sizes.breakdown import sizes
from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.analysis.training.run import checkpoints_of
from savedmodel_explorer.analysis.training.timeline import timeline_of
from savedmodel_explorer.base.text import size_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import writing
from savedmodel_explorer.formats.members import file_member
from savedmodel_explorer.locating import guard
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import FileRef, ModelRef
from savedmodel_explorer.presentation import markup
from savedmodel_explorer.presentation.as_html import as_html
from savedmodel_explorer.presentation.as_svg import as_svg
from savedmodel_explorer.presentation.blocks.comparison import comparison_blocks
from savedmodel_explorer.presentation.blocks.converting import conversion_blocks
from savedmodel_explorer.presentation.blocks.findings import health_line, report_blocks
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    CodeLines,
    Heading,
    Paragraph,
    Table,
    Text,
    Title,
    mono,
    muted,
)
from savedmodel_explorer.presentation.blocks.loading import loading_blocks
from savedmodel_explorer.presentation.blocks.network import network_part
from savedmodel_explorer.presentation.blocks.overview import Extent, overview_blocks
from savedmodel_explorer.presentation.blocks.safety import scan_blocks
from savedmodel_explorer.presentation.blocks.sizes import sizes_blocks
from savedmodel_explorer.presentation.blocks.timeline import timeline_blocks
from savedmodel_explorer.presentation.markup import Html, join, tag

_PARTS_PER_SIZE_CLASS = 3
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ font: 15px/1.45 system-ui, sans-serif; }}
body {{ max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }}
section + section {{ margin-top: 3rem; }}
svg {{ max-width: 100%; height: auto; }}
td {{ overflow-wrap: anywhere; }}
{light}
@media (prefers-color-scheme: dark) {{ {dark} }}
</style></head><body>{body}</body></html>
"""


def _picture_html(document: Document) -> Html:
    try:
        picture, _ = views.picture_of(document, ModelRef())
    except ExplorerError as error:
        return as_html([Heading("Picture"), Paragraph(muted(error.brief))])
    if not picture.boxes:
        return Html()
    return join([as_html([Heading("Picture")]), as_svg(picture)])


def _example_request_blocks(document: Document) -> list[Block]:
    # `sample_call` would raise in either case, and the rest of the report is still wanted.
    if not document.public_signatures or document.damage(Part.GRAPH):
        return []
    code = snippets.curl(sample_call(document, key=None))
    return [Heading("An example request"), CodeLines(code.split("\n"))]


def _sha256(path: Path) -> str:
    """Return a file's hash, or the reason why the file cannot be read."""
    digest = hashlib.sha256()
    try:
        for block in file_member(path).blocks():
            digest.update(block)
    except ExplorerError as error:
        return error.brief
    return digest.hexdigest()


def _file_hash_blocks(document: Document) -> list[Block]:
    rows: list[list[Text]] = [
        [naming.ref_text(document, FileRef(path)), size_text(stamp.size), mono(_sha256(path))]
        for path, stamp in document.files.items()
    ]
    return [Heading("Files"), Table(["File", "Size", "SHA-256"], rows, numeric=[1])]


def report_section(checked: Checked) -> Html:
    """Render all that the report says of one model, or only its findings if it has no document."""
    document, report = checked.document, checked.report
    finding_blocks: list[Block] = report_blocks(report) or [Paragraph("None.")]
    findings: list[Block] = [Heading("Findings"), *finding_blocks]
    if not document:
        return tag("section", as_html([Title(checked.location.title), *findings]))
    verdicts = [health_line(report), *scan_blocks(scan_document(document))]
    # `checked.loaders` is not used, since `document_page` leaves it empty.
    loading = loading_blocks(loaders_of(document, report))
    totals = overview.totals(document)
    network = network_part(document, Extent.WHOLE)
    first_page = overview_blocks(document, totals, network, verdicts, Extent.WHOLE, loading)
    # A checkpoint that was named outright is reported on alone, without the rest of its run.
    is_run = document.location.by_state and len(checkpoints_of(document)) > 1
    timeline: list[Block] = []
    if is_run:
        timeline = [Heading("Timeline"), *timeline_blocks(timeline_of(document.location))]
    rest = [
        *conversion_blocks(report.conversions),
        *timeline,
        Heading("Sizes"),
        *sizes_blocks(sizes(document), _PARTS_PER_SIZE_CLASS),
        *_example_request_blocks(document),
        *_file_hash_blocks(document),
    ]
    return tag("section", as_html([*first_page, *findings]), _picture_html(document), as_html(rest))


def report_page(title: str, sections: Iterable[Html]) -> bytes:
    """Wrap sections in a standalone HTML page with light and dark styles, as UTF-8."""
    light, dark = markup.style_sheet(markup.LIGHT), markup.style_sheet(markup.DARK)
    return _PAGE.format(
        title=markup.escape(title), light=light, dark=dark, body=join(sections)
    ).encode()


def document_page(document: Document, report: Report) -> bytes:
    """Render the whole report on one document, whose checks have already run."""
    section = report_section(Checked(document.location, report, document))
    return report_page(document.location.title, [section])


def comparison_page(comparison: Comparison) -> bytes:
    """Render a comparison as a standalone HTML page."""
    old, new = comparison.old.location, comparison.new.location
    title = f"{old.title} → {new.title}"
    sides = Table([], [[muted("Old"), str(old.shown_path)], [muted("New"), str(new.shown_path)]])
    return report_page(title, [as_html([Title(title), sides, *comparison_blocks(comparison)])])


def save_comparison(comparison: Comparison, path: Path, overwrite: bool) -> None:
    """Write a comparison's page, refusing a path inside either model."""
    for document in (comparison.old, comparison.new):
        guard.require_outside(document.location, path)
    with writing.replacing(path, overwrite) as stream:
        stream.write(comparison_page(comparison))
