"""Write the JSON of `check`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from savedmodel_explorer.analysis.browsing.naming import ref_text
from savedmodel_explorer.analysis.checks.finding import Finding
from savedmodel_explorer.analysis.converting.verdict import VERSIONS, Conversion, Converter
from savedmodel_explorer.analysis.folders.checking import Checked
from savedmodel_explorer.analysis.loaders.loader import LoaderName, Loading
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import (
    FileRef,
    FunctionRef,
    ObjectRef,
    OpRef,
    SignatureRef,
    TensorRef,
)
from savedmodel_explorer.presentation.answers.basics import Json

_SUBJECT_KEYS = {
    FileRef: "file",
    ObjectRef: "object",
    TensorRef: "tensor",
    OpRef: "op",
    FunctionRef: "function",
    SignatureRef: "signature",
}


def finding_json(finding: Finding, document: Document | None) -> Json:
    """Describe a finding, and name its evidence's first ref of each kind in `_SUBJECT_KEYS`."""
    answer: Json = {
        "code": finding.code.value,
        "severity": finding.severity.value,
        "message": finding.message,
        "fix": finding.fix,
        "command": finding.command or None,
    }
    refs = [item.ref for item in finding.evidence if item.ref]
    for ref in refs:
        key = _SUBJECT_KEYS.get(type(ref))
        if key is None or key in answer:
            continue
        if document:
            answer[key] = ref_text(document, ref)
        elif isinstance(ref, FileRef):
            # `ref_text` needs a document. Without one, only a file is named.
            answer[key] = ref.path.name
    return answer | {"evidence": [item.text for item in finding.evidence]}


def loaders_json(loaders: Mapping[LoaderName, Loading]) -> Json:
    """Say for each loader whether it takes the model, why not, and with what code."""
    return {
        name.value: {
            "loads": loading.loads,
            "why": loading.why or None,
            "needs": list(loading.needs),
            "code": loading.code or None,
        }
        for name, loading in loaders.items()
    }


def conversions_json(conversions: Mapping[Converter, Conversion]) -> Json:
    """Give each converter's verdict, with its obstacles and warnings."""
    return {
        converter.value: {
            "converts": conversion.converts,
            "obstacles": [
                {
                    "op": obstacle.op,
                    "layer": obstacle.layer,
                    "why": obstacle.why,
                    "fix": obstacle.fix,
                }
                for obstacle in conversion.obstacles
            ],
            "unknown": conversion.unknown,
            "warnings": conversion.warnings,
            "version": VERSIONS[converter],
            "code": conversion.code or None,
        }
        for converter, conversion in conversions.items()
    }


def obstacles_json(conversions: Mapping[Converter, Conversion]) -> list[Json]:
    """Give each obstacle in the form of a finding. A verdict that cannot be told is a note."""
    rows = []
    for converter, conversion in conversions.items():
        common: Json = {"converter": converter.value, "command": None, "evidence": []}
        for obstacle in conversion.obstacles:
            about = {
                "message": obstacle.why,
                "fix": obstacle.fix,
                "op": obstacle.op,
                "layer": obstacle.layer,
            }
            rows.append({"code": "conversion-obstacle", "severity": "error"} | about | common)
        notes = [
            *conversion.warnings,
            *(f"Nothing is known of {what}." for what in conversion.unknown),
        ]
        rows += [
            {"code": "conversion-note", "severity": "info", "message": note, "fix": ""} | common
            for note in notes
        ]
    return rows


def _merge_conversions(by_model: Mapping[str, Conversion]) -> Conversion:
    """Make one verdict on several models, in which each reason begins with its model's path."""
    if len(by_model) == 1:
        return next(iter(by_model.values()))
    merged = Conversion()
    for model, conversion in by_model.items():
        merged.obstacles += [
            obstacle._replace(why=f"{model}: {obstacle.why}") for obstacle in conversion.obstacles
        ]
        merged.unknown += [f"{model}: {what}" for what in conversion.unknown]
        merged.warnings += [f"{model}: {warning}" for warning in conversion.warnings]
    return merged


def check_json(results: Iterable[Checked]) -> Json:
    """Merge the reports on several models into one answer, whose findings name their model."""
    answer: Json = {"findings": [], "not_run": [], "notes": [], "models": []}
    verdicts: dict[Converter, dict[str, Conversion]] = defaultdict(dict)
    for checked in results:
        report = checked.report
        model = str(checked.location.shown_path)
        for finding in report.findings:
            answer["findings"].append(finding_json(finding, checked.document) | {"model": model})
        for check, reason in report.not_run.items():
            answer["not_run"].append({"check": check, "reason": reason, "model": model})
        answer["notes"] += report.notes
        if not checked.location.is_collection:
            answer["models"].append(model)
        # The first result is for what the path itself opens. For a folder, it has no loaders.
        answer.setdefault("loaders", loaders_json(checked.loaders) or None)
        for converter, conversion in report.conversions.items():
            verdicts[converter][model] = conversion
    merged = {}
    for converter, by_model in verdicts.items():
        # A model that does not open has no verdict, and must not pass for one that converts.
        for model in answer["models"]:
            by_model.setdefault(model, Conversion(unknown=["a model that does not open"]))
        merged[converter] = _merge_conversions(by_model)
    if merged:
        answer["converters"] = conversions_json(merged)
    return answer
