"""Write the JSON of `scan`."""

from collections.abc import Sequence

from savedmodel_explorer.analysis.safety.risk import Risk, Scan, verdict_on
from savedmodel_explorer.presentation.answers.basics import Json


def _risk_json(risk: Risk, scan: Scan) -> Json:
    return {
        "kind": risk.kind.value,
        "when": risk.when.value,
        "where": risk.where,
        "target": risk.target,
        "message": risk.message,
        "refused_by": list(risk.refused_by),
        "strings": list(risk.strings),
        "model": str(scan.location.shown_path),
    }


def scan_json(scans: Sequence[Scan]) -> Json:
    """Give one verdict on all the scanned models, with every risk and each model's own verdict."""
    return {
        "verdict": verdict_on(risk for scan in scans for risk in scan.risks).value,
        "risks": [_risk_json(risk, scan) for scan in scans for risk in scan.risks],
        "notes": [note for scan in scans for note in scan.all_notes],
        "unscanned": [name for scan in scans for name in scan.unscanned],
        "models": [
            {
                "model": str(scan.location.shown_path),
                "verdict": verdict_on(scan.risks).value,
                "covered": scan.covered,
            }
            for scan in scans
        ],
    }
