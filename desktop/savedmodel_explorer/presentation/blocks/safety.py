"""Word the verdict of a scan, without ever promising that a model is safe."""

from collections.abc import Sequence

from savedmodel_explorer.analysis.safety.risk import (
    UNSCANNED_FILES,
    Risk,
    RiskKind,
    Scan,
    ScanVerdict,
    When,
    verdict_on,
)
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.presentation.blocks.kinds import Block, Group, Paragraph, Span, mono, muted
from savedmodel_explorer.presentation.tone import Tone

SCAN_TONES = {
    ScanVerdict.NOTHING_FOUND: Tone.GOOD,
    ScanVerdict.CANNOT_TELL: Tone.WARNING,
    ScanVerdict.RISKY: Tone.ERROR,
}
_RISK_PHRASES = {
    RiskKind.RUNS_CODE: "runs code",
    RiskKind.IMPORTS_MODULE: "imports a module",
    RiskKind.WRITES_FILE: "writes a file",
    RiskKind.NETWORK: "uses the network",
    RiskKind.READS_FILE: "reads a file",
    RiskKind.OPAQUE: "cannot be seen into",
}
_WHEN_PHRASES = {When.LOAD: "at load", When.CALL: "when called", When.RELEASE: "when released"}
_LOADER_TITLES = {"keras3": "Keras 3", "keras2": "tf-keras", "transformers": "transformers"}


def scan_sentence(risks: Sequence[Risk]) -> str:
    """Word the verdict on some risks as a phrase, such as "risky, since it runs code"."""
    verdict = verdict_on(risks)
    if verdict == ScanVerdict.NOTHING_FOUND:
        return "nothing found"
    if verdict == ScanVerdict.CANNOT_TELL:
        return "cannot tell, since part of it cannot be seen into"
    kinds = dict.fromkeys(risk.kind for risk in risks if risk.kind != RiskKind.OPAQUE)
    return f"risky, since it {' and '.join(_RISK_PHRASES[kind] for kind in kinds)}"


def _risk_block(risk: Risk) -> Group:
    is_opaque = risk.kind == RiskKind.OPAQUE
    if is_opaque:
        title = "Unknown"
    else:
        title = f"{_RISK_PHRASES[risk.kind]} {_WHEN_PHRASES[risk.when]}".capitalize()
    lead = Span(f"{title}: ", Tone.WARNING if is_opaque else Tone.ERROR, bold=True)
    blocks: list[Block] = [Paragraph(risk.message)]
    if risk.strings:
        blocks.append(Paragraph([muted("Readable in it: "), mono(", ".join(risk.strings))]))
    if not is_opaque:
        refusers = " and ".join(_LOADER_TITLES[name] for name in risk.refused_by)
        text = f"Refused by default in {refusers}" if refusers else "No loader refuses it"
        # The other cases need no warning: tf-keras refuses it too, or only transformers runs it.
        if risk.refused_by == ("keras3",):
            text += ", but not in tf-keras"
        blocks.append(Paragraph(muted(f"{text}.")))
    return Group([lead, Span(risk.where, link=risk.ref)], blocks)


def scan_blocks(scan: Scan, most: int | None = None, label: str = "Safety") -> list[Block]:
    """Word a scan's verdict, up to `most` of its risks, and its notes."""
    tone = SCAN_TONES[verdict_on(scan.risks)]
    line: list[str | Span] = [Span(f"{label}: {scan_sentence(scan.risks)}", tone, bold=True)]
    if scan.unscanned:
        beside = f"; not scanned, and able to run code: {listed(scan.unscanned, 6)}"
        line.append(Span(beside, Tone.WARNING, bold=True))
    if scan.covered:
        line.append(muted(f"  (read: {', '.join(scan.covered)})"))
    blocks: list[Block] = [Paragraph(line), *map(_risk_block, scan.risks[:most])]
    if most is not None and len(scan.risks) > most:
        blocks.append(
            Paragraph(muted(f"{len(scan.risks) - most:,} more; the scan command lists them all"))
        )
    # `scan.all_notes` would name the unscanned files again, as the first line already does.
    notes = [*scan.notes, UNSCANNED_FILES] if scan.unscanned else scan.notes
    return blocks + [Paragraph(muted(note)) for note in notes]
