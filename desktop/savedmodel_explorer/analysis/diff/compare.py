"""Compare two documents, area by area."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from savedmodel_explorer.analysis.about.labels import labels_of
from savedmodel_explorer.analysis.checks.codes import Code, Severity
from savedmodel_explorer.analysis.checks.finding import Finding, from_error
from savedmodel_explorer.analysis.checks.runner import CHECKS, run_checks
from savedmodel_explorer.analysis.diff import assets, layers, objects, signatures, tensors
from savedmodel_explorer.analysis.diff.blocks import BlockChange, block_changes
from savedmodel_explorer.analysis.diff.change import AREAS, Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.graphs import Graphs
from savedmodel_explorer.analysis.diff.pairing import Pairing, format_of, pair_documents
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.parts import Part

_LABELS = "labels"
_MOST_LABELS_SHOWN = 8


@dataclass
class Comparison:
    """All that differs between two documents, and what could not be compared."""

    old: Document
    new: Document
    changes: list[Change] = field(default_factory=list)
    problems: list[ExplorerError] = field(default_factory=list)
    """The errors that kept some part from being compared."""
    notes: list[str] = field(default_factory=list)
    """Sentences on what was left out for other reasons."""
    blocks: list[BlockChange] = field(default_factory=list)
    same_content: str = ""
    """What was compared and found equal, across formats."""

    @property
    def breaking(self) -> bool:
        """Whether any change breaks existing clients."""
        return any(change.breaking for change in self.changes)

    @property
    def verdict(self) -> str:
        """The conclusion in a sentence or two, above all on whether clients keep working."""
        if self.same_content:
            clients = " Clients of the signatures will break." if self.breaking else ""
            return f"The {self.same_content} are the same; the format differs.{clients}"
        if count := sum(change.breaking for change in self.changes):
            return f"Existing clients will break: {counted(count, 'breaking change')}."
        if any(side.damage(Part.GRAPH) for side in (self.old, self.new)):
            return "No verdict: a graph file is unreadable."
        if not self.changes:
            if self.problems:
                return "No differences in what could be read."
            return "No differences in what was compared." if self.notes else "No differences."
        # A model without a graph, such as a checkpoint, has no signatures to speak of.
        if not self.old.meta:
            return "The two differ."
        if not self.old.public_signatures:
            return "The two differ. There are no signatures for clients to depend on."
        return "Existing clients keep working."

    @property
    def tally(self) -> str:
        """The number of changes in each area, as in "1 signature change, 2 op changes"."""
        counts = Counter(change.area for change in self.changes)
        return ", ".join(counted(counts[area], f"{area} change") for area in AREAS if counts[area])


def _metadata(document: Document) -> dict[str, str]:
    facts = {"kind": document.kind.value, "format": format_of(document)}
    facts["Keras version"] = document.keras_version
    if document.meta:
        info = document.meta.meta_info_def
        facts["TensorFlow version"] = info.tensorflow_version
        facts["TensorFlow git version"] = info.tensorflow_git_version
        facts["graph version"] = str(document.meta.graph_def.versions.producer)
        facts["meta graph version"] = info.meta_graph_version
    return facts


def _metadata_changes(old: Document, new: Document) -> Iterator[Change]:
    before, after = _metadata(old), _metadata(new)
    if before["kind"] != after["kind"]:
        # Another kind of file is another format too, which would report one change twice.
        del before["format"], after["format"]
    for name in before | after:
        was, now = before.get(name, ""), after.get(name, "")
        if was != now:
            yield Change(Area.METADATA, ChangeKind.CHANGED, name, was or "(none)", now or "(none)")


def _class_names(document: Document) -> list[str]:
    labels = labels_of(document)
    return labels.names if labels else []


def _label_changes(old: Document, new: Document) -> Iterator[Change]:
    """Yield a change if the class names differ.

    The same names in another order break clients, since each answer turns into another unnoticed.
    """
    before, after = _class_names(old), _class_names(new)
    if before == after:
        return
    old_text, new_text = (
        listed(names, _MOST_LABELS_SHOWN) or "(none)" for names in (before, after)
    )
    change = Change(Area.METADATA, ChangeKind.CHANGED, _LABELS, old_text, new_text)
    change.breaking = sorted(before) == sorted(after)
    for index, (was, now) in enumerate(zip_longest(before, after, fillvalue="")):
        if was != now:
            change.details.append((f"class {index}", was, now))
    yield change


def _load_failures(document: Document) -> list[Finding]:
    checks = [check for check in CHECKS if check.stops_loading]
    report = run_checks(document, quick=True, checks=checks)
    return [finding for finding in report.findings if finding.severity == Severity.ERROR]


def _loading_changes(result: Comparison) -> Iterator[Change]:
    """Yield a breaking change if the new model fails to load in a way that the old one does not.

    Such a model breaks every client, whatever its signatures say.
    """
    old, new = result.old, result.new
    failures = _load_failures(new)
    # The problems are those of both models, and only the file tells whose each one is.
    only_in_new = new.files.keys() - old.files.keys()
    unreadable = [error for error in result.problems if error.file in only_in_new]
    if unreadable:
        failures.append(from_error(unreadable[0], Code.MODEL_FILE_CORRUPT))
    if not failures:
        return
    old_codes = {finding.code for finding in _load_failures(old)}
    if fresh := [finding for finding in failures if finding.code not in old_codes]:
        yield Change(
            Area.METADATA,
            ChangeKind.CHANGED,
            "loading",
            new=f"the new model fails: {fresh[0].message}",
            breaking=True,
            new_ref=fresh[0].ref,
        )


def _filter_across_formats(result: Comparison, changes: list[Change]) -> Iterator[Change]:
    """Drop the renames, and only count the added and removed tensors that are no weights.

    Each format has its own keys, and keeps its own training state.
    """
    old_weights = {weight.key for weight in parameters(result.old)}
    new_weights = {weight.key for weight in parameters(result.new)}
    state_counts = Counter[ChangeKind]()
    for change in changes:
        weights = new_weights if change.change == ChangeKind.ADDED else old_weights
        if change.change in (ChangeKind.ADDED, ChangeKind.REMOVED) and change.name not in weights:
            state_counts[change.change] += 1
        elif change.change != ChangeKind.RENAMED:
            yield change
    for kind, count in state_counts.items():
        text = counted(count, "tensor")
        was, now = ("", text) if kind == ChangeKind.ADDED else (text, "")
        yield Change(Area.METADATA, kind, "state and copies", was, now)


def _one_per_code_and_file(errors: list[ExplorerError]) -> list[ExplorerError]:
    return list({(error.code, error.file): error for error in errors}.values())


def _leaves_content_alone(change: Change) -> bool:
    """Say whether a change leaves the layers, the weights and the class names as they were."""
    return change.area in (Area.SIGNATURE, Area.METADATA) and change.name != _LABELS


def _listing_order(change: Change) -> tuple[int, int]:
    """Return a sort key that goes by area, and puts the breaking changes of each area first."""
    return AREAS.index(change.area), 0 if change.breaking else 1


def _has_config(document: Document) -> bool:
    """Say whether a configuration lists the layers, in a Keras file or in a SavedModel.

    `Document.has_keras_config` is true only for a Keras file.
    """
    return bool(LayerConfig(document.objects.config(ROOT)).layers)


def _compare_structure(result: Comparison, pairing: Pairing, whole_objects: bool) -> None:
    old, new = result.old, result.new
    result.changes += signatures.signature_changes(old, new)
    result.changes += _metadata_changes(old, new)
    if whole_objects and not pairing.across_formats:
        result.changes += objects.object_changes(old, new, pairing.nodes)
    if _has_config(old) and _has_config(new):
        result.changes += layers.layer_changes(old, new, pairing)
        result.problems += network_of(old).problems + network_of(new).problems
    elif pairing.across_formats:
        result.notes.append("What the two compute was not compared: they store it in other ways.")


def compare(old: Document, new: Document, quick: bool = False) -> Comparison:
    """List the changes from one document to another, by area and with breaking ones first.

    A quick comparison trusts stored checksums, and does not say by how much values differ.
    """
    result = Comparison(old, new)
    # These are the result's own lists, so they must only be changed in place.
    changes, problems = result.changes, result.problems
    jobs.begin("Comparing objects")
    pairing = pair_documents(old, new)
    parts = (Part.GRAPH, Part.TENSORS, Part.OBJECTS, Part.CARD)
    damaged = {part for part in parts if old.damage(part) or new.damage(part)}
    problems += old.problems(*parts) + new.problems(*parts)
    if any(side.objects.has_layers and side.damage(Part.TENSORS) for side in (old, new)):
        # Only a Keras file has `has_layers`, and its tree of layers is built from its tensors too.
        damaged.add(Part.GRAPH)
    keys = {} if Part.TENSORS in damaged else tensors.key_pairs(old, new, pairing)
    changes += assets.asset_changes(old, new, problems)
    changes += _label_changes(old, new)
    result.notes += assets.side_files_left_out(old, new)
    computes_alike = False
    if Part.GRAPH not in damaged:
        # Part.OBJECTS is the checkpoint's object graph, which a model with a graph can do without.
        whole_objects = Part.OBJECTS not in damaged or bool(old.meta and new.meta)
        _compare_structure(result, pairing, whole_objects)
        graphs = Graphs(old, new, pairing, keys, earlier=changes)
        changes += graphs.changes
        result.notes += graphs.notes
        problems += graphs.problems
        # Frozen graphs that compute alike have equal weights too, whatever those are named.
        computes_alike = graphs.holds_all_values and not (graphs.changes or graphs.problems)
    if Part.TENSORS not in damaged and not computes_alike:
        values = list(tensors.tensor_changes(old, new, keys, problems, quick))
        values.sort(key=lambda change: tensors.size_of_change(change, old), reverse=True)
        # A weight that could not be read must not pass for frozen.
        result.blocks = [] if problems else block_changes(old, values)
        changes += _filter_across_formats(result, values) if pairing.across_formats else values
    if quick and (old.tensors or new.tensors):
        result.notes.append("Stored checksums were trusted, and the data was not verified.")
    problems[:] = _one_per_code_and_file(problems)
    is_same = all(_leaves_content_alone(change) for change in changes)
    failures = list(_loading_changes(result))
    has_paired_tensors = bool(keys)
    if pairing.across_formats and is_same and has_paired_tensors and not (problems or failures):
        has_layers = _has_config(old) and _has_config(new)
        result.same_content = "layers and weights" if has_layers else "weights"
    changes += failures
    changes.sort(key=_listing_order)
    return result
