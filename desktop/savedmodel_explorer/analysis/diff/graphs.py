"""Compare the dataflow of every meta graph that two documents share."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.ops import Dataflow, count_changes
from savedmodel_explorer.analysis.diff.pairing import Pairing
from savedmodel_explorer.analysis.diff.side import Identities, Side
from savedmodel_explorer.analysis.diff.terms import Terms
from savedmodel_explorer.analysis.safety.op_effects import PYTHON_OPS
from savedmodel_explorer.base import jobs
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.opening import with_meta_graph
from savedmodel_explorer.schema import op_table

T = TypeVar("T")
_PYTHON_NOTE = "The Python code behind a PyFunc op is not saved, so it was not compared."
_SEEDS_NOTE = (
    "Random seeds differ in ops that no signature runs. That is not counted as a change, since "
    "TensorFlow and Keras may number such seeds anew each time that a model is built or saved."
)


def _counterparts(old: Document, new: Document) -> Iterator[tuple[Document, Document]]:
    """Yield the two documents, and then a pair for each other tag set that both have."""
    yield old, new
    tag_sets = [sorted(meta.meta_info_def.tags) for meta in new.model.meta_graphs]
    for index, meta in enumerate(old.model.meta_graphs):
        tags = sorted(meta.meta_info_def.tags)
        if index != old.meta_index and tags in tag_sets:
            yield with_meta_graph(old, index), with_meta_graph(new, tag_sets.index(tags))


class Graphs:
    """The changes in the ops of all shared meta graphs, which are compared on construction."""

    def __init__(
        self,
        old: Document,
        new: Document,
        pairing: Pairing,
        keys: dict[str, str],
        earlier: Iterable[Change],
    ) -> None:
        """Compare the graphs.

        `keys` maps each old tensor key to its new one, and is empty if an index is damaged.
        `earlier` holds the changes so far, which tell of renamed assets.
        """
        self.changes: list[Change] = []
        self.notes: list[str] = []
        self.problems: list[ExplorerError] = []
        self.holds_all_values = old.keeps_weights_as_constants and new.keeps_weights_as_constants
        """Whether the ops cover the weights too, as they do where those are frozen constants."""
        self._nodes, self._keys = pairing.nodes, keys
        if not keys:
            # Without an index, the keys that the graphs ask for are all that there is to go by.
            self._keys = {restored.key: restored.key for restored in old.restored_keys}
        self._assets = {
            change.new: change.old
            for change in earlier
            if change.area == Area.ASSET and change.change == ChangeKind.RENAMED
        }
        for ours, theirs in _counterparts(old, new):
            if ours.meta and theirs.meta and ours.meta != theirs.meta:
                jobs.begin("Comparing ops")
                first = len(self.changes)
                self._compare(ours, theirs)
                if ours is old:
                    continue
                for change in self.changes[first:]:
                    change.name += f" (tags {','.join(sorted(ours.tags))})"
                    # A ref can point only into the meta graph that is open.
                    change.old_ref = change.new_ref = None
        if old.ops and new.ops and any(old.ops.ops_of_kind(PYTHON_OPS.__contains__)):
            self.notes.append(_PYTHON_NOTE)

    def _compare(self, old: Document, new: Document) -> None:
        self.changes += count_changes(old, new)
        for side in (old, new):
            damaged = side.computation.damaged_functions() if side.computation else {}
            if damaged:
                first_error = next(iter(damaged.values()))
                self.problems.append(first_error)
        try:
            weights: Collection[str] = ()
            changes = self._dataflow(old, new, weights)
            if changes and self.holds_all_values and (weights := _find_retrained_keys(old, new)):
                # Retrained constants would hide where else the graphs part. So they go by name
                # in this second comparison, and their values are left to that of the tensors.
                changes = self._dataflow(old, new, weights)
                self.holds_all_values = False
            self.changes += changes
            if (
                not changes
                and _SEEDS_NOTE not in self.notes
                and self._seeds_differ(old, new, weights)
            ):
                self.notes.append(_SEEDS_NOTE)
        except ExplorerError as error:
            self.problems.append(error.copy())

    def _seeds_differ(self, old: Document, new: Document, weights: Collection[str]) -> bool:
        """Say whether two graphs that compute alike would differ if every random seed counted."""
        # Most models have no seeds, and are spared the second comparison.
        if not (_has_seeds(old) or _has_seeds(new)):
            return False
        return bool(self._dataflow(old, new, weights, all_seeds=True))

    def _dataflow(
        self, old: Document, new: Document, weights: Collection[str], all_seeds: bool = False
    ) -> list[Change]:
        if not old.flows or not new.flows:
            return []
        terms = Terms()
        # A frozen graph has no variables that a key could identify.
        keys = {} if old.keeps_weights_as_constants else self._keys
        # Both sides go by the old side's names, so the old side maps each to itself.
        ours = Identities(_map_to_self(keys), _map_to_self(self._nodes), {}, weights)
        theirs = Identities(_invert_pairs(keys), _invert_pairs(self._nodes), self._assets, weights)
        old_side = Side(terms, old, old.flows, ours, all_seeds)
        new_side = Side(terms, new, new.flows, theirs, all_seeds)
        dataflow = Dataflow(old_side, new_side, self._nodes)
        dataflow.compare()
        return dataflow.changes


def _takes_seed(kind: str) -> bool:
    facts = op_table.facts_of(kind)
    # An op without facts is in no stock release, and could have any attribute.
    return facts is None or "seed" in facts.attributes


def _has_seeds(document: Document) -> bool:
    ops = document.ops.ops_of_kind(_takes_seed) if document.ops else ()
    return any(op.attribute("seed") or op.attribute("seed2") for op in ops)


def _map_to_self(items: Iterable[T]) -> dict[T, T]:
    return {item: item for item in items}


def _invert_pairs(pairs: dict[T, T]) -> dict[T, T]:
    return {new: old for old, new in pairs.items()}


def _find_retrained_keys(old: Document, new: Document) -> set[str]:
    ours: Mapping[str, Tensor] = old.tensors or {}
    theirs: Mapping[str, Tensor] = new.tensors or {}
    keys = [weight.key for weight in parameters(old) if weight.key is not None]
    return {key for key in keys if key in theirs and ours[key].identity != theirs[key].identity}
