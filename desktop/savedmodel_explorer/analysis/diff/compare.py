"""Two documents are compared here, area by area."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.diff import assets, objects, ops, pairing, signatures, tensors
from savedmodel_explorer.analysis.diff.change import AREAS, Area, Change, ChangeKind
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.text import counted


@dataclass
class Comparison:
    old: Document
    new: Document
    changes: list[Change] = field(default_factory=list)
    problems: list[ExplorerError] = field(default_factory=list)
    """What kept some part from being compared."""

    @property
    def breaking(self) -> bool:
        return any(change.breaking for change in self.changes)

    @property
    def verdict(self) -> str:
        if count := sum(change.breaking for change in self.changes):
            return f"Existing clients will break: {counted(count, 'breaking change')}."
        if any(side.damage(Part.GRAPH) for side in (self.old, self.new)):
            return "No verdict: a graph file is unreadable."
        if not self.changes:
            return "No differences in what could be read." if self.problems else "No differences."
        if not self.old.meta:
            return "The two differ."
        if not self.old.public_signatures:
            return "The two differ. There are no signatures for clients to depend on."
        return "Existing clients keep working."

    @property
    def tally(self) -> str:
        counts = Counter(change.area for change in self.changes)
        return ", ".join(counted(counts[a], f"{a} change") for a in AREAS if counts[a])


def _metadata(document: Document) -> dict[str, str]:
    facts = {"kind": document.kind, "Keras version": document.keras_version}
    if document.meta:
        info = document.meta.meta_info_def
        facts["TensorFlow version"] = info.tensorflow_version
        facts["TensorFlow git version"] = info.tensorflow_git_version
        facts["graph version"] = str(document.meta.graph_def.versions.producer)
        facts["meta graph version"] = info.meta_graph_version
    return facts


def _metadata_changes(old: Document, new: Document) -> Iterator[Change]:
    before, after = _metadata(old), _metadata(new)
    for name in before | after:
        if (a := before.get(name, "")) != (b := after.get(name, "")):
            yield Change(Area.METADATA, ChangeKind.CHANGED, name, a or "(none)", b or "(none)")


def compare(old: Document, new: Document, read_values: bool = True) -> Comparison:
    """Without `read_values`, checksums alone say which tensors changed, and not by how much."""
    result = Comparison(old, new)
    changes, problems = result.changes, result.problems
    jobs.begin("Comparing objects")
    pairs = pairing.pair_objects(old.objects, new.objects)
    parts = (Part.GRAPH, Part.TENSORS, Part.OBJECTS)
    damaged = {part for part in parts if old.damage(part) or new.damage(part)}
    problems += old.problems(*parts) + new.problems(*parts)
    if any(side.objects.has_layers and side.damage(Part.TENSORS) for side in (old, new)):
        damaged.add(Part.GRAPH)  # the layers are in the same file
    if Part.GRAPH not in damaged:
        changes += signatures.signature_changes(old, new)
        if Part.OBJECTS not in damaged or (old.meta and new.meta):
            changes += objects.object_changes(old, new, pairs)
        changes += ops.op_changes(old, new)
        changes += _metadata_changes(old, new)
    if Part.TENSORS not in damaged:
        changes += tensors.tensor_changes(old, new, pairs, problems, read_values)
    changes += assets.asset_changes(old, new, problems)
    problems[:] = {(error.code, error.file): error for error in problems}.values()
    changes.sort(key=lambda change: (AREAS.index(change.area), not change.breaking))
    return result
