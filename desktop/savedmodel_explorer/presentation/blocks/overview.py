"""The first page of a document: what it is, what to send it, and what is in it."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from savedmodel_explorer.analysis.summary import overview
from savedmodel_explorer.analysis.training import history
from savedmodel_explorer.locating import location
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.refs import TOP_LEVEL, ObjectRef, OpRef, SignatureRef, TensorRef
from savedmodel_explorer.presentation.blocks.signature import port_table, signature_actions
from savedmodel_explorer.presentation.markup import Html, Links, code, join, span, table, tag
from savedmodel_explorer.text import counted, shape_text, shorten, size_text, time_text, type_text

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.checks.finding import Report

SHOW_PROBLEMS, ALL_LAYERS = "problems", "layers"
_LAYERS_AT_FIRST = 40
"""Qt takes a millisecond to lay out each row."""
_MOST_SIGNATURES = 20
_MOST_PORTS = 24
_MOST_ROWS = 300


def _health(report: "Report", links: Links) -> list[str]:
    from savedmodel_explorer.analysis.checks.finding import tally

    serious = [finding for finding in report.findings if finding.severity != "info"]
    tone = serious[0].severity if serious else "good"
    text = tally(report.findings)
    if not serious:
        text = "no problems found" + (f", {text}" if report.findings else "")
    if report.pending or report.interrupted:
        state = "verifying the weights…" if report.pending else "the check did not finish"
        tone, text = (tone if serious else "muted"), f"{text} so far; {state}"
    skipped = f"  ({counted(len(report.not_run), 'check')} not run)" * bool(
        report.not_run and not report.pending
    )
    line = links.to(SHOW_PROBLEMS, span(tone, tag("b", f"Health: {text}")))
    parts: list[str] = [tag("p", line, span("muted", skipped))]
    for finding in serious[:3] if links.live else ():
        parts.append(
            tag("p", span(finding.severity, finding.message), " ", span("muted", finding.fix))
        )
    return parts


def _signatures(document: Document, links: Links) -> list[str]:
    signatures = document.public_signatures
    if not signatures:
        return _graph_ends(document, links)
    parts: list[str] = [tag("h2", "Signatures")]
    for signature in signatures[: _MOST_SIGNATURES if links.live else None]:
        title = links.to(SignatureRef(signature.key), tag("b", signature.key))
        request = signature_actions(signature, links) if links.live else ""
        method = span(
            "muted", Html("&nbsp; "), signature.method_name.rpartition("/")[2], Html("&nbsp; ")
        )
        ports = port_table(signature, False, _MOST_PORTS if links.live else None)
        parts += [tag("p", title, method, request, style="margin-top: 12px"), ports]
    if links.live and len(signatures) > _MOST_SIGNATURES:
        parts.append(tag("p", f"All {len(signatures):,} are in the Signatures tab.", css="muted"))
    return parts


def _graph_ends(document: Document, links: Links) -> list[str]:
    rows = [
        [span("muted", role), links.to(OpRef(TOP_LEVEL, name), tag("b", name)), code(kind)]
        for role, name, kind in overview.graph_ends(document)[: 2 * _MOST_PORTS]
    ]
    for node, kind in overview.keras_inputs(document)[:_MOST_PORTS]:
        name = links.to(ObjectRef(node), tag("b", document.objects.info(node).name))
        rows.append([span("muted", "input"), name, code(kind)])
    title = "Inputs" if document.keras else "Inputs and outputs"
    return [tag("h2", title), table([], rows)] if rows else []


def _other_values(document: Document, links: Links) -> list[str]:
    """For a file that has no weights, such as the checkpoint of a lookup table."""
    stored = list(islice((t for k, t in (document.tensors or {}).items() if k != GRAPH_KEY), 24))
    rows = [[links.to(TensorRef(t.key), t.key), code(type_text(t.dtype, t.shape))] for t in stored]
    return [tag("h2", "Stored values"), table([], rows)] if rows else []


def _layers(totals: overview.Totals, links: Links, every: bool) -> list[str]:
    shown = totals.layers[: None if every or not links.live else _LAYERS_AT_FIRST]
    classes = any(layer.class_name for layer in shown)
    rows = []
    for layer in shown:
        shapes = [links.to(ObjectRef(v.node), shape_text(v.info.shape)) for v in layer.weights[:4]]
        more = span("muted", f" and {len(layer.weights) - 4:,} more" if layer.weights[4:] else "")
        name = links.to(ObjectRef(layer.node), shorten(layer.name, 80))
        none = span("muted", "in its layers" if layer.wraps_weights else "0")
        count = f"{layer.parameters:,}" if layer.weights else none
        rows.append(
            [name, *[layer.class_name] * classes, join([code(join(shapes, " ")), more]), count]
        )
    if not rows:
        return []
    headings = ["Name", *["Class"] * classes, "Weights", "Parameters"]
    parts: list[str] = [tag("h2", "Layers"), table(headings, rows, numeric=[len(headings) - 1])]
    if totals.layer_count > len(shown):
        target = ALL_LAYERS if len(shown) < len(totals.layers) else None
        rest = links.to(target, f"and {totals.layer_count - len(shown):,} more")
        parts.append(tag("p", rest, css="muted"))
    return parts


def _checkpoints(document: Document, links: Links) -> list[str]:
    folder = history.folder_of(document)
    if not folder or len(folder.checkpoints) < 2:
        return []
    rows = []
    for name, kept in list(folder.checkpoints.items())[-_MOST_ROWS:]:
        where = Location(location.CHECKPOINT, kept.prefix, unpacked=document.location.unpacked)
        current = kept.prefix == document.location.path
        marks = ["latest"] * folder.is_named_latest(kept) + ["shown"] * current
        title = tag("b", name) if current else links.to(where, name)
        written = time_text(folder.written_at(kept))
        rows.append([title, span("muted", ", ".join(marks)), written, size_text(kept.size)])
    return [tag("h2", "Checkpoints"), table(["Name", "", "Written", "Size"], rows, numeric=[3])]


def _others(others: Sequence[Location], folder: Location, links: Links) -> list[str]:
    def name(other: Location) -> str:
        inside = other.path.is_relative_to(folder.folder)
        return str(other.path.relative_to(folder.folder) if inside else other.shown_path)

    rows = [
        [links.to(one, name(one)), location.KIND_NAMES[one.kind]] for one in others[:_MOST_ROWS]
    ]
    return [tag("h2", "Also here"), table([], rows)] if rows else []


def overview_page(
    document: Document,
    totals: overview.Totals | None,
    report: "Report | None",
    links: Links,
    all_layers: bool = False,
) -> Html:
    """Whatever is still being worked out is None, and is left for a later call."""
    facts = overview.headline(document)
    if totals:
        trainable = totals.trainable not in (None, totals.parameters)
        share = f" ({totals.trainable:,} trainable)" if trainable else ""
        facts += [counted(totals.parameters, "parameter") + share, size_text(totals.disk_bytes)]
    parts: list[str] = [
        tag("h1", document.location.title),
        tag("p", "  ·  ".join(facts), css="muted"),
    ]
    if report:
        parts += _health(report, links)
    else:
        problems = list(document.problems.values())
        parts += [tag("p", span("error", p.brief), " ", span("muted", p.fix)) for p in problems]
        parts += [tag("p", "Health: checking…", css="muted")] * (not problems)
    if document.keras:
        alone = not document.keras.config and not document.keras.problem
        parts.append(tag("p", overview.WEIGHTS_ADVICE if alone else overview.KERAS_ADVICE))
    parts += _signatures(document, links) + _checkpoints(document, links)
    parts += _others(document.location.others, document.location, links)
    if totals:
        parts += _layers(totals, links, all_layers) or _other_values(document, links)
    return join(parts)
