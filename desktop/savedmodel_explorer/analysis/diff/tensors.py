"""Find the stored values that differ."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from functools import partial

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind, without_numbering
from savedmodel_explorer.analysis.diff.pairing import Pairing
from savedmodel_explorer.analysis.tensors.cells import element_text
from savedmodel_explorer.analysis.tensors.difference import figures_text, value_difference
from savedmodel_explorer.analysis.tensors.statistics import sha256
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import type_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import key_name
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.objects.bookkeeping import ALL_VARIABLES
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import TensorRef
from savedmodel_explorer.model.weights import is_uniform
from savedmodel_explorer.schema import dtypes

_MOST_FILLED = 2**26


def _index_by_checksum(document: Document, keys: set[str]) -> dict[Hashable, Tensor]:
    """Return the tensors whose checksum tells them from the rest."""
    alike: dict[Hashable, list[Tensor]] = {}
    for tensor in (document.tensors[key] for key in jobs.each(keys) if document.tensors):
        alike.setdefault(tensor.identity, []).append(tensor)
    return {same: group[0] for same, group in alike.items() if same and len(group) == 1}


def _content(tensor: Tensor) -> Hashable:
    try:
        return sha256(tensor)
    except ExplorerError:
        return object()


def _pair_leftovers(old: Document, new: Document, keys: dict[str, str]) -> dict[str, str]:
    """Pair the weights that two formats name differently, by their shapes and then their bytes."""
    by_shape: dict[Hashable, tuple[list[Tensor], list[Tensor]]] = defaultdict(lambda: ([], []))
    for side, (document, taken) in enumerate(((old, set(keys)), (new, set(keys.values())))):
        stored: Mapping[str, Tensor] = document.tensors or {}
        for weight in parameters(document):
            if weight.key in stored and weight.key not in taken:
                by_shape[weight.dtype, weight.shape][side].append(stored[weight.key or ""])
    pairs = {}
    for ours, theirs in jobs.each(by_shape.values()):
        if ours and theirs and len(ours) + len(theirs) > 2:
            alike: dict[Hashable, deque[Tensor]] = defaultdict(deque)
            for tensor in theirs:
                alike[_content(tensor)].append(tensor)
            for tensor in ours:
                if twins := alike[_content(tensor)]:
                    pairs[tensor.key] = twins.popleft().key
            ours = [tensor for tensor in ours if tensor.key not in pairs]
            theirs = [tensor for twins in alike.values() for tensor in twins]
        if len(ours) == len(theirs) == 1:
            pairs[ours[0].key] = theirs[0].key
    return pairs


def key_pairs(old: Document, new: Document, pairing: Pairing) -> dict[str, str]:
    """Pair keys through their objects first, since a key depends on the alias met first."""
    ours, theirs = set(old.tensors or ()), set(new.tensors or ())
    keys: dict[str, str] = {}
    keys_agree = ours == theirs and old.objects.stored
    keys_agree = keys_agree and old.objects.child(ROOT, ALL_VARIABLES) is None
    if not keys_agree:
        for node, other in jobs.each(pairing.nodes.items()):
            before, after = old.objects.keys(node), new.objects.keys(other)
            if len(before) != len(after):
                continue
            for a, b in zip(before, after, strict=True):
                if a in ours and b in theirs:
                    keys[a] = b
                    ours.remove(a)
                    theirs.remove(b)
    keys |= {key: key for key in ours & theirs}
    gone, fresh = _index_by_checksum(old, ours - theirs), _index_by_checksum(new, theirs - ours)
    for same, tensor in gone.items():
        if same in fresh and tensor.size > 1 and not any(map(is_uniform, (tensor, fresh[same]))):
            keys[tensor.key] = fresh[same].key
    if pairing.across_formats:
        keys |= _pair_leftovers(old, new, keys)
    return keys


def _is_vast_fill(tensor: Tensor) -> bool:
    return isinstance(tensor, ProtoTensor) and tensor.size - tensor.nbytes > _MOST_FILLED


def _pair_change(old: Tensor, new: Tensor, quick: bool) -> Change | None:
    change = partial(Change, Area.TENSOR, ChangeKind.CHANGED, old.key)
    types = type_text(old.dtype, old.shape), type_text(new.dtype, new.shape)
    if types[0] != types[1]:
        return change(*types)
    old.require_readable()
    new.require_readable()
    known = old.identity is not None and type(old) is type(new)
    if known and old.identity == new.identity:
        if not quick and not isinstance(old, ProtoTensor):
            # Reading the data to its end verifies the checksums that were just compared.
            for tensor in (old, new):
                deque(tensor.unordered_blocks(), 0)
        return None
    if known and (quick or old.dtype == "variant" or _is_vast_fill(old) or _is_vast_fill(new)):
        return change(new="other values")
    figures = value_difference(old, new)
    if not figures["elements_changed"]:
        return None
    if not old.shape and dtypes.item_size(old.dtype):
        was, now = (element_text(side.array()[()]) for side in (old, new))
        return change(was, now, figures=figures)
    return change(new=figures_text(figures, old.size), figures=figures)


def size_of_change(change: Change, old: Document) -> tuple[int, float]:
    """Rank a change. One that has no measure, as of shape or to NaN, counts as the largest.

    Vectors come after matrices, since a bias starts at zero and so always seems to move most.
    """
    if change.change == ChangeKind.RENAMED:
        return 0, 0.0
    relative = change.figures.get("relative_difference")
    if relative is None or change.figures["non_finite_changed"] or not old.tensors:
        return 3, 0.0
    is_matrix = len(old.tensors[change.name].shape) > 1
    return (2 if is_matrix else 1), relative


def tensor_changes(
    old: Document, new: Document, keys: dict[str, str], problems: list[ExplorerError], quick: bool
) -> Iterator[Change]:
    """Yield the tensors that were removed, renamed, changed or added.

    `keys` maps old keys to new ones. The error of a pair that cannot be read goes to `problems`.
    """
    ours: Mapping[str, Tensor] = old.tensors or {}
    theirs: Mapping[str, Tensor] = new.tensors or {}
    jobs.begin("Comparing values", sum(s.size for d in (old, new) for s in d.files.values()))
    for key in jobs.each(key for key in ours if key != GRAPH_KEY):
        tensor, other = ours[key], keys.get(key)
        changes = []
        if other is None:
            text = type_text(tensor.dtype, tensor.shape)
            changes.append(Change(Area.TENSOR, ChangeKind.REMOVED, key, text))
        else:
            is_copy = key.startswith(ALL_VARIABLES) and other.startswith(ALL_VARIABLES)
            # transformers numbers the scope of each model that it builds.
            is_rescoped = old.publisher and without_numbering(key) == without_numbering(other)
            if other != key and not is_copy and not is_rescoped:
                changes.append(Change(Area.TENSOR, ChangeKind.RENAMED, key, key, other))
            try:
                changes += filter(None, [_pair_change(tensor, theirs[other], quick)])
            except ExplorerError as error:
                problems.append(error.copy())
        for change in changes:
            change.weight = key_name(old, key)
            change.old_ref = TensorRef(key)
            change.new_ref = None if other is None else TensorRef(other)
            yield change
    taken = {GRAPH_KEY, *keys.values()}
    for key in (key for key in theirs if key not in taken):
        added = Change(Area.TENSOR, ChangeKind.ADDED, key, new_ref=TensorRef(key))
        added.new = type_text(theirs[key].dtype, theirs[key].shape)
        added.weight = key_name(new, key)
        yield added
