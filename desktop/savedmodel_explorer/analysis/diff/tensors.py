"""Find the stored values that differ."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from functools import partial

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.pairing import Pairing
from savedmodel_explorer.analysis.diff.renumbering import without_numbering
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
"""A constant can repeat its last value to fill its shape. More repeats than this are not read."""
_RANK_RENAMED, _RANK_VECTOR, _RANK_MATRIX, _RANK_UNMEASURED = range(4)


def _index_by_checksum(document: Document, keys: set[str]) -> dict[Hashable, Tensor]:
    """Return the tensors whose checksum tells them from the rest."""
    groups: dict[Hashable, list[Tensor]] = {}
    stored: Mapping[str, Tensor] = document.tensors or {}
    for key in jobs.each(keys):
        tensor = stored[key]
        groups.setdefault(tensor.identity, []).append(tensor)
    return {
        checksum: group[0] for checksum, group in groups.items() if checksum and len(group) == 1
    }


def _content_key(tensor: Tensor) -> Hashable:
    """Return a tensor's hash, or a key that equals no other if the tensor cannot be read."""
    try:
        return sha256(tensor)
    except ExplorerError:
        return object()


def _unpaired_weights_by_type(document: Document, paired: set[str]) -> dict[Hashable, list[Tensor]]:
    stored: Mapping[str, Tensor] = document.tensors or {}
    groups: dict[Hashable, list[Tensor]] = defaultdict(list)
    for weight in parameters(document):
        if weight.key is not None and weight.key in stored and weight.key not in paired:
            groups[weight.dtype, weight.shape].append(stored[weight.key])
    return groups


def _pair_leftovers(old: Document, new: Document, keys: dict[str, str]) -> dict[str, str]:
    """Pair the weights that two formats name differently, by their shapes and then their bytes."""
    old_groups = _unpaired_weights_by_type(old, set(keys))
    new_groups = _unpaired_weights_by_type(new, set(keys.values()))
    pairs = {}
    for dtype_and_shape, ours in jobs.each(old_groups.items()):
        theirs = new_groups.get(dtype_and_shape, [])
        if theirs and (len(ours) > 1 or len(theirs) > 1):
            by_content: dict[Hashable, deque[Tensor]] = defaultdict(deque)
            for tensor in theirs:
                by_content[_content_key(tensor)].append(tensor)
            for tensor in ours:
                if twins := by_content[_content_key(tensor)]:
                    pairs[tensor.key] = twins.popleft().key
            ours = [tensor for tensor in ours if tensor.key not in pairs]
            theirs = [tensor for twins in by_content.values() for tensor in twins]
        # The only weight of its type left on each side is paired, even if the values differ.
        if len(ours) == len(theirs) == 1:
            pairs[ours[0].key] = theirs[0].key
    return pairs


def key_pairs(old: Document, new: Document, pairing: Pairing) -> dict[str, str]:
    """Map each old key to the new key of the same tensor.

    Keys are paired through their objects first, since a key depends on the alias met first.
    """
    ours, theirs = set(old.tensors or ()), set(new.tensors or ())
    keys: dict[str, str] = {}
    # Equal keys prove nothing where a key is only a position: in a Keras 3 export's list, or
    # among the layers of one class in a Keras file, whose tree is not stored.
    keys_agree = (
        ours == theirs and old.objects.stored and old.objects.child(ROOT, ALL_VARIABLES) is None
    )
    if not keys_agree:
        for node, other in jobs.each(pairing.nodes.items()):
            before, after = old.objects.keys(node), new.objects.keys(other)
            # An object's keys pair by position, which works only for equally many.
            if len(before) != len(after):
                continue
            for old_key, new_key in zip(before, after, strict=True):
                if old_key in ours and new_key in theirs:
                    keys[old_key] = new_key
                    ours.remove(old_key)
                    theirs.remove(new_key)
    keys |= {key: key for key in ours & theirs}
    gone, fresh = _index_by_checksum(old, ours - theirs), _index_by_checksum(new, theirs - ours)
    for checksum, tensor in gone.items():
        if checksum not in fresh:
            continue
        twin = fresh[checksum]
        # Scalars and tensors of one repeated value are often equal by chance.
        if tensor.size > 1 and not is_uniform(tensor) and not is_uniform(twin):
            keys[tensor.key] = twin.key
    if pairing.across_formats:
        keys |= _pair_leftovers(old, new, keys)
    return keys


def _is_vast_fill(tensor: Tensor) -> bool:
    # A listed value takes at least one byte, so this is a lower bound on the repeats.
    return isinstance(tensor, ProtoTensor) and tensor.size - tensor.nbytes > _MOST_FILLED


def _compare_tensors(old: Tensor, new: Tensor, quick: bool) -> Change | None:
    change = partial(Change, Area.TENSOR, ChangeKind.CHANGED, old.key)
    old_type, new_type = type_text(old.dtype, old.shape), type_text(new.dtype, new.shape)
    if old_type != new_type:
        return change(old_type, new_type)
    old.require_readable()
    new.require_readable()
    # Each class of tensor makes its identity in its own way, so only those of one class compare.
    has_checksums = old.identity is not None and type(old) is type(new)
    if has_checksums and old.identity == new.identity:
        # A constant's identity is a hash of its data, so it leaves nothing to verify.
        if not quick and not isinstance(old, ProtoTensor):
            # Reading the data to its end verifies the checksums that were just compared.
            for tensor in (old, new):
                for _ in tensor.unordered_blocks():
                    pass
        return None
    # A variant's content is opaque, so only its checksum shows a change.
    is_unmeasurable = old.dtype == "variant" or _is_vast_fill(old) or _is_vast_fill(new)
    if has_checksums and (quick or is_unmeasurable):
        return change(new="other values")
    figures = value_difference(old, new)
    if not figures["elements_changed"]:
        return None
    is_one_number = not old.shape and dtypes.item_size(old.dtype) > 0
    if is_one_number:
        was, now = (element_text(side.array()[()]) for side in (old, new))
        return change(was, now, figures=figures)
    return change(new=figures_text(figures, old.size), figures=figures)


def size_of_change(change: Change, old: Document) -> tuple[int, float]:
    """Rank a change. One that has no measure, as of shape or to NaN, counts as the largest.

    Vectors come after matrices, since a bias starts at zero and so always seems to move most.
    """
    if change.change == ChangeKind.RENAMED:
        return _RANK_RENAMED, 0.0
    relative = change.figures.get("relative_difference")
    # A measured change implies that the old model has tensors, so the last test is for mypy.
    if relative is None or change.figures["non_finite_changed"] or not old.tensors:
        return _RANK_UNMEASURED, 0.0
    is_matrix = len(old.tensors[change.name].shape) > 1
    return (_RANK_MATRIX if is_matrix else _RANK_VECTOR), relative


def tensor_changes(
    old: Document, new: Document, keys: dict[str, str], problems: list[ExplorerError], quick: bool
) -> Iterator[Change]:
    """Yield the tensors that were removed, renamed, changed or added.

    `keys` maps old keys to new ones. The error of a pair that cannot be read goes to `problems`.
    """
    ours: Mapping[str, Tensor] = old.tensors or {}
    theirs: Mapping[str, Tensor] = new.tensors or {}
    files = [*old.files.values(), *new.files.values()]
    jobs.begin("Comparing values", sum(file.size for file in files))
    for key in jobs.each(key for key in ours if key != GRAPH_KEY):
        tensor, other = ours[key], keys.get(key)
        changes = []
        if other is None:
            text = type_text(tensor.dtype, tensor.shape)
            changes.append(Change(Area.TENSOR, ChangeKind.REMOVED, key, text))
        else:
            # Keras 3 exports differ in the order of this list, so a move in it is no rename.
            is_in_list = key.startswith(ALL_VARIABLES) and other.startswith(ALL_VARIABLES)
            # transformers numbers the scope of each model that it builds.
            is_rescoped = old.publisher and without_numbering(key) == without_numbering(other)
            if other != key and not is_in_list and not is_rescoped:
                changes.append(Change(Area.TENSOR, ChangeKind.RENAMED, key, key, other))
            try:
                if difference := _compare_tensors(tensor, theirs[other], quick):
                    changes.append(difference)
            except ExplorerError as error:
                problems.append(error.copy())
        for change in changes:
            change.weight = key_name(old, key)
            change.old_ref = TensorRef(key)
            change.new_ref = None if other is None else TensorRef(other)
            yield change
    taken = {GRAPH_KEY, *keys.values()}
    for key in theirs:
        if key in taken:
            continue
        added = Change(Area.TENSOR, ChangeKind.ADDED, key, new_ref=TensorRef(key))
        added.new = type_text(theirs[key].dtype, theirs[key].shape)
        added.weight = key_name(new, key)
        yield added
