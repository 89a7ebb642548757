"""Follow a restore through, to what each of the three assertions would say."""

from sys import intern

from savedmodel_explorer.analysis.restore import hints
from savedmodel_explorer.analysis.restore.binding import Binding, bind
from savedmodel_explorer.analysis.restore.load_weights import explain_load_weights
from savedmodel_explorer.analysis.restore.outcome import ASSERTIONS, Method, Outcome, ValuePair
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import node_name
from savedmodel_explorer.model.objects.graph import ObjectInfo
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.weights import Role
from savedmodel_explorer.schema import dtypes, messages

_TRAINING = (Role.OPTIMIZER, Role.METRIC, Role.STATE)
_MOST_KEYS_NAMED = 2


class _Side:
    """The checkpoint or the program of a restore, with the objects that hold its values."""

    def __init__(self, document: Document) -> None:
        self.document, self.graph = document, document.objects
        self._roles = {value.node: value.role for value in weights.inventory(document).values}
        self.holders = [node for node in jobs.each(document.tree.order) if self._holds_values(node)]
        """The objects that have values of their own to save."""
        # Listing the values made the store describe and keep its tensors. Few are needed again.
        if document.tensors:
            document.tensors.free_memory()

    def _holds_values(self, node: int) -> bool:
        if self.graph.is_variable(node) or self.graph.keys(node):
            return True
        saved = self.document.saved_objects
        return bool(saved and saved.message(node).saveable_objects)

    def leave_out_export_only(self) -> None:
        """Drop the holders under keras_api.

        Keras adds that object while it exports. The model itself, and save_weights, have none.
        """
        tree = self.document.tree
        added = set()
        for node in tree.order:
            if tree.edge_name[node] == "keras_api" or tree.parent[node] in added:
                added.add(node)
        self.holders = [node for node in self.holders if node not in added]

    def kinds_of_value(self, node: int) -> set[str]:
        """Return the names under which an object saves values, which end their keys."""
        if self.graph.is_variable(node):
            return {"VARIABLE_VALUE"}
        message = self.graph.message(node)
        if keys := self.graph.keys(node):
            return {key.rpartition("/")[2] for key in keys}
        return set(message.saveable_objects) if isinstance(message, messages.SavedObject) else set()

    def is_harmless(self, node: int) -> bool:
        """Say whether an object is only training state.

        Only variables and the holders of stored tensors have a role. Any other object counts as
        training state, but a table never does.
        """
        return not self.is_table(node) and self._roles.get(node, Role.STATE) in _TRAINING

    def is_table(self, node: int) -> bool:
        return any(kind.startswith("table") for kind in self.kinds_of_value(node))

    def stock_kind(self, node: int) -> str:
        """Return "variable", "table" or "iterator", or "" for an object with other state."""
        if self.graph.is_variable(node):
            return "variable"
        if self.is_table(node):
            return "table"
        is_iterator = any(kind.startswith("ITERATOR") for kind in self.kinds_of_value(node))
        return "iterator" if is_iterator else ""

    def table_parts(self, node: int) -> list[Tensor]:
        """Return a hash table's tensor of keys and then that of values, or [] for other objects."""
        if self.graph.is_variable(node):
            return []
        tensors = self.document.tensors
        keys = sorted(key for key in self.graph.keys(node) if key.endswith(("-keys", "-values")))
        return [tensors[key] for key in keys if tensors and key in tensors]

    def type_text(self, node: int) -> str:
        if parts := self.table_parts(node):
            # A dense hash table saves its buckets, so its keys are a matrix.
            form = "dense table" if len(parts[0].shape or ()) > 1 else "table"
            return f"{form} of {' to '.join(part.dtype for part in parts)}"
        kind = self.stock_kind(node)
        return kind if kind in ("table", "iterator") else intern(self.graph.info(node).type_text)


def _make_pair(saved: _Side, node: int | None, live: _Side, other: int | None) -> ValuePair:
    """Describe the saved object `node` and the live object `other`. Either may be absent.

    Where both are there, the saved one decides whether the pair is harmless.
    Paths and types are interned, so that the equal texts of a large model share their memory.
    """
    item = ValuePair(saved_node=node, live_node=other)
    if other is not None:
        item.live_path = intern(live.document.tree.path(other))
        item.live_type = live.type_text(other)
        item.live_name = node_name(live.document, other)
        item.harmless = live.is_harmless(other)
    if node is not None:
        item.saved_path = intern(saved.document.tree.path(node))
        item.saved_type = saved.type_text(node)
        item.saved_name = node_name(saved.document, node)
        item.harmless = saved.is_harmless(node)
    return item


def _clashes(saved: ObjectInfo, live: ObjectInfo) -> bool:
    if not saved.dtype or not live.dtype:
        return False
    same_type = dtypes.base_dtype(saved.dtype) == dtypes.base_dtype(live.dtype)
    if not same_type:
        return True
    return saved.shape is not None and not dtypes.accepts(live.shape, saved.shape)


def _tables_clash(saved: list[Tensor], live: list[Tensor]) -> bool:
    """Say whether a live table refuses a saved table's keys and values.

    A dense table takes only the buckets of another, but any table takes a dense one's keys.
    """
    if not saved or not live:
        return False
    needs_buckets = len(live[0].shape or ()) > len(saved[0].shape or ())
    return needs_buckets or [part.dtype for part in saved] != [part.dtype for part in live]


def _kinds_clash(saved_kind: str, live_kind: str) -> bool:
    """Say whether a live object asks for keys that a saved object of another kind lacks."""
    # The kinds are those of `stock_kind`, so "" is other state, such as Python state. That reads
    # whichever key the checkpoint names, and a variable's key is there to be read.
    if saved_kind == "variable" and not live_kind:
        return False
    return saved_kind != live_kind


def _deliver(outcome: Outcome, saved: _Side, node: int, live: _Side, other: int) -> None:
    clash = _clashes(saved.graph.info(node), live.graph.info(other))
    clash = clash or _tables_clash(saved.table_parts(node), live.table_parts(other))
    group = outcome.clashes if clash else outcome.restored
    group.append(_make_pair(saved, node, live, other))


def _match_objects(outcome: Outcome, saved: _Side, live: _Side) -> Binding:
    """Fill in the outcome of a restore by object graph, and return how the objects bind."""
    binding = bind(saved.graph, live.graph)
    holders = set(saved.holders)
    # Both hold live nodes: those that any saved node met, and those that were offered a value.
    visited, filled = set(), set()
    # This is the checkpoint's half of assert_consumed: every saved value has a place to go.
    consumed = holders.issubset(binding.pairs.keys() | binding.created_slots)
    # These saved nodes end up as restored or as clashes, and so are not listed as unused.
    used = binding.created_slots | binding.misfits
    for node in sorted(binding.misfits):
        item = _make_pair(saved, node, live, binding.pairs[node])
        item.live_type = "not a variable"
        outcome.clashes.append(item)
    for node, other in jobs.each(binding.pairs.items()):
        # A live object is restored once: from the first saved node that meets it.
        if other not in visited and node in holders:
            if saved.kinds_of_value(node) & live.kinds_of_value(other):
                _deliver(outcome, saved, node, live, other)
                used.add(node)
                filled.add(other)
            elif live.kinds_of_value(other) and _kinds_clash(
                saved.stock_kind(node), live.stock_kind(other)
            ):
                outcome.clashes.append(_make_pair(saved, node, live, other))
                used.add(node)
                filled.add(other)
            else:
                # The two objects match, but the live one takes none of the saved values.
                consumed = False
        visited.add(other)
    outcome.restored += [
        _make_pair(saved, node, live, None) for node in sorted(binding.created_slots)
    ]
    outcome.unused = [
        _make_pair(saved, node, live, None) for node in saved.holders if node not in used
    ]
    outcome.initial = [
        _make_pair(saved, None, live, node) for node in live.holders if node not in filled
    ]
    existing_matched = visited.issuperset(live.holders)
    more_than_roots_match = len(binding.pairs) > 1
    verdicts = (consumed and existing_matched, existing_matched, more_than_roots_match)
    outcome.assertions = dict(zip(ASSERTIONS, verdicts, strict=True))
    return binding


def _match_names(outcome: Outcome, saved: _Side, live: _Side) -> None:
    """Fill in the outcome of a restore by name.

    All three assertions then mean the same: every live variable found its name.
    """
    by_key = weights.inventory(saved.document).node_of_key
    used = set()
    for other in live.holders:
        own_name = live.graph.info(other).name.removesuffix(":0")
        # A program of objects asks by its variables' names. A TensorFlow 1 one has its own keys.
        keys = [] if live.graph.stored else live.graph.keys(other)
        node = by_key.get(keys[0] if keys else own_name)
        if node is not None:
            _deliver(outcome, saved, node, live, other)
            used.add(node)
        # In a TensorFlow 1 program with values of its own, a variable without a key is a local
        # one. No saver restores it, so it is not reported as left without a value.
        elif live.graph.stored or keys or not live.document.tensors:
            outcome.initial.append(_make_pair(saved, None, live, other))
    saved_nodes = dict.fromkeys(by_key.values())  # One object may have several keys.
    outcome.unused = [
        _make_pair(saved, node, live, None) for node in saved_nodes if node not in used
    ]
    outcome.assertions = dict.fromkeys(ASSERTIONS, not outcome.initial)
    # A program of objects passes over a key that it does not find, but a Saver raises.
    if outcome.initial and not live.graph.stored:
        absent = listed((item.live_path for item in outcome.initial), _MOST_KEYS_NAMED)
        outcome.refusal = f"the checkpoint has no key for {absent}"


def explain(checkpoint: Document, program: Document) -> Outcome:
    """Work out what restoring a checkpoint, or loading Keras weights, does to a program."""
    if checkpoint.objects.has_layers and program.objects.has_layers:
        return explain_load_weights(checkpoint, program)
    for document in (checkpoint, program):
        if document.objects.has_layers or document.keeps_weights_as_constants:
            cause = f"{document.location.title} is neither a checkpoint nor a SavedModel"
            fix = "A Keras file is matched only with another Keras file. Compare the two instead."
            raise wrong_call(cause, fix)
        # A program with a graph describes its variables there, so its own values may be damaged.
        if document is checkpoint or not document.meta:
            document.require(Part.TENSORS, Part.OBJECTS)
    saved, live = _Side(checkpoint), _Side(program)
    # The checkpoint inside a Keras export has keras_api too, and then both sides keep it.
    if program.saved_objects and "keras_api" not in checkpoint.raw_tree.edge_name:
        live.leave_out_export_only()
    method = Method.OBJECTS if saved.graph.stored and live.graph.stored else Method.NAMES
    outcome = Outcome(checkpoint, program, method)
    if method == Method.NAMES:
        _match_names(outcome, saved, live)
        outcome.hints = hints.name_hints(outcome)
    else:
        outcome.hints = hints.object_hints(outcome, _match_objects(outcome, saved, live))
    outcome.hints += hints.remedies(outcome)
    return outcome
