"""Rules that cover the ops that move elements about without computing new ones."""

from functools import reduce

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.rules.table import (
    MOST_VALUES,
    Answer,
    Given,
    shape_rule,
)
from savedmodel_explorer.model.ops.body import MOST_OUTPUTS
from savedmodel_explorer.model.shapes import UNKNOWN, Size, TensorType, of_rank, product

NEW_AXIS = "new"
UNKNOWN_SLICE = "?"
UNKNOWN_INDEX = "?index"


def rank_only(shape: Shape) -> Shape:
    """Return a shape of the same rank, with every size unknown."""
    return None if shape is None else (None,) * len(shape)


@shape_rule("Reshape")
def _reshape(op: Given) -> Answer:
    target = op.sizes(1)
    return None if target is None else shapes.reshaped(product(op.shape()), target)


@shape_rule("ExpandDims")
def _expand_dims(op: Given) -> Answer:
    if (shape := op.shape()) is None:
        return None
    axis = op.number(1)
    return (None,) * (len(shape) + 1) if axis is None else shapes.inserted(shape, axis, 1)


@shape_rule("Squeeze")
def _squeeze(op: Given) -> Answer:
    if (shape := op.shape()) is None:
        return None
    if axes := op.attribute("squeeze_dims"):
        return shapes.reduced(shape, axes, keep=False)
    # An unknown size may be 1, so even the rank of the result is unknown.
    return None if None in shape else tuple(size for size in shape if size != 1)


@shape_rule("Transpose ConjugateTranspose")
def _transpose(op: Given) -> Answer:
    shape = op.shape()
    order = op.sizes(1)
    if order is None:
        return rank_only(shape)
    sizes = of_rank(shape, len(order))
    return tuple(None if axis is None else sizes[axis] for axis in order)


@shape_rule("Concat ConcatV2")
def _concat(op: Given) -> Answer:
    if op.kind == "Concat":
        axis, parts = op.number(0), op.shapes[1:]
    else:
        axis, parts = op.number(-1), op.shapes[:-1]
    if axis is None:
        known = [part for part in parts if part is not None]
        return rank_only(known[0]) if known else None
    return shapes.concatenated(parts, axis)


@shape_rule("Pack")
def _pack(op: Given) -> Answer:
    shape = reduce(shapes.merged, op.shapes)
    return None if shape is None else shapes.inserted(shape, op.attribute("axis"), len(op.inputs))


def _output_count(op: Given, attribute: str) -> int:
    count: int = op.attribute(attribute)
    return min(count, MOST_OUTPUTS)


@shape_rule("Unpack")
def _unpack(op: Given) -> list[Answer]:
    shape = op.shape()
    values = op.inputs[0].values
    if shape is not None and values is not None and len(shape) == 1:
        return [TensorType(shape=(), values=(value,)) for value in values]
    part = None if shape is None else shapes.replaced(shape, op.attribute("axis"))
    return [part] * _output_count(op, "num")


@shape_rule("Split")
def _split(op: Given) -> list[Answer]:
    axis = op.number(0)
    shape = op.shape(1)
    count = _output_count(op, "num_split")
    if shape is None or axis is None:
        return [rank_only(shape)] * count
    return [shapes.replaced(shape, axis, shapes.exact_quotient(shape[axis], count))] * count


@shape_rule("SplitV")
def _split_unevenly(op: Given) -> list[Answer]:
    shape = op.shape()
    axis = op.number(2)
    count = _output_count(op, "num_split")
    if shape is None or axis is None:
        return [rank_only(shape)] * count
    sizes = of_rank(op.sizes(1), count)
    taken = shapes.total(size for size in sizes if size != -1)
    rest = shapes.difference(shape[axis], taken)
    return [shapes.replaced(shape, axis, rest if size == -1 else size) for size in sizes]


@shape_rule("Slice")
def _slice(op: Given) -> Answer:
    shape = op.shape()
    starts = op.sizes(1)
    sizes = op.sizes(2)
    known = next((given for given in (shape, starts, sizes) if given is not None), None)
    if known is None:
        return None
    rank = len(known)
    axes = zip(of_rank(shape, rank), of_rank(starts, rank), of_rank(sizes, rank), strict=True)
    return tuple(
        shapes.difference(whole, start) if size == -1 else size for whole, start, size in axes
    )


def strided_cuts(op: Given, rank: int) -> list[slice | int | str] | None:
    """Spell a StridedSlice out as Python would: a slice or an index for each axis.

    NEW_AXIS adds an axis. UNKNOWN_SLICE and UNKNOWN_INDEX stand for cuts whose values are unknown.
    """
    starts, stops, steps = op.sizes(1), op.sizes(2), op.sizes(3)
    if starts is None:
        return None
    stops, steps = of_rank(stops, len(starts)), of_rank(steps, len(starts))
    names = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
    masks = [op.attribute(name) for name in names]
    cuts: list[slice | int | str] = []
    ellipsis_at = None
    for position, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        bit = 1 << position
        from_start, to_end, is_ellipsis, is_new, is_index = (mask & bit for mask in masks)
        if is_ellipsis:
            ellipsis_at = len(cuts)
        elif is_new:
            cuts.append(NEW_AXIS)
        elif is_index:
            cuts.append(UNKNOWN_INDEX if start is None else start)
        elif step is None or (start is None and not from_start) or (stop is None and not to_end):
            cuts.append(UNKNOWN_SLICE)
        else:
            cuts.append(slice(None if from_start else start, None if to_end else stop, step))
    # The axes that no cut names are kept whole: at the ellipsis, or else at the end.
    if ellipsis_at is None:
        ellipsis_at = len(cuts)
    named_axes = len(cuts) - cuts.count(NEW_AXIS)
    cuts[ellipsis_at:ellipsis_at] = [slice(None)] * (rank - named_axes)
    return cuts


@shape_rule("StridedSlice")
def _strided_slice(op: Given) -> Answer:
    shape = op.shape()
    if shape is None or (cuts := strided_cuts(op, len(shape))) is None:
        return None
    sizes: list[Size] = []
    remaining = list(shape)
    for cut in cuts:
        if cut == NEW_AXIS:
            sizes.append(1)
            continue
        size = remaining.pop(0)
        if isinstance(cut, slice):
            sizes.append(None if size is None else len(range(size)[cut]))
        elif cut == UNKNOWN_SLICE:
            sizes.append(None)
        # Any other cut is an index, which drops its axis.
    return tuple(sizes)


@shape_rule("Tile")
def _tile(op: Given) -> Answer:
    shape = op.shape()
    times = op.sizes(1)
    if times is None:
        return rank_only(shape)
    sizes = of_rank(shape, len(times))
    return tuple(product([size, count]) for size, count in zip(sizes, times, strict=True))


@shape_rule("Pad PadV2 MirrorPad")
def _pad(op: Given) -> Answer:
    shape = op.shape()
    # The margins are a matrix with one row, of before and after, for each axis.
    margin_rows, _ = of_rank(op.shape(1), 2)
    if shape is None or op.inputs[1].values is None:
        rank = margin_rows if shape is None else len(shape)
        # A file may state any number of margins, and the tuple would take that much memory.
        return None if rank is None or rank > MOST_VALUES else (None,) * rank
    margins = op.sizes(1) or ()
    before, after = margins[::2], margins[1::2]
    return tuple(shapes.total(parts) for parts in zip(shape, before, after, strict=True))


@shape_rule("Gather GatherV2 ResourceGather")
def _gather(op: Given) -> Answer:
    source = op.inputs[0]
    if op.kind == "ResourceGather":
        source = source.element or UNKNOWN
    table = source.shape
    indices = op.shape(1)
    batch = op.attribute("batch_dims") or 0
    if table is None or indices is None:
        return None
    if batch < 0:
        batch += len(indices)
    # The other two ops take no axis, and gather along the first one after the batch.
    axis = op.number(2) if op.kind == "GatherV2" else batch
    if axis is None:
        return (None,) * (len(table) + len(indices) - 1 - batch)
    return shapes.replaced(table, axis, *indices[batch:])


@shape_rule("GatherNd")
def _gather_nd(op: Given) -> Answer:
    table, indices = op.shape(0), op.shape(1)
    if table is None or indices is None or indices[-1] is None:
        return None
    return (*indices[:-1], *table[indices[-1] :])


@shape_rule("OneHot")
def _one_hot(op: Given) -> Answer:
    shape = op.shape()
    return None if shape is None else shapes.inserted(shape, op.attribute("axis"), op.number(1))


@shape_rule("Where")
def _where(op: Given) -> Answer:
    shape = op.shape()
    rank = None if shape is None else len(shape)
    return (None, rank)


@shape_rule("Unique UniqueWithCounts")
def _unique(op: Given) -> list[Answer]:
    # These are the values, the indices and the counts. For Unique, the third is ignored.
    return [(None,), of_rank(op.shape(), 1), (None,)]


@shape_rule("DynamicPartition")
def _partition(op: Given) -> list[Answer]:
    data, parts = op.shape(0), op.shape(1)
    shape = None if data is None or parts is None else (None, *data[len(parts) :])
    return [shape] * _output_count(op, "num_partitions")


@shape_rule("DynamicStitch ParallelDynamicStitch")
def _stitch(op: Given) -> Answer:
    count = len(op.inputs) // 2
    index_lists = [op.numbers(position) for position in range(count)]
    length = None
    if None not in index_lists:
        length = 1 + max((index for listed in index_lists for index in listed or ()), default=-1)
    for indices, data in zip(op.shapes[:count], op.shapes[count:], strict=True):
        if indices is not None and data is not None:
            return (length, *data[len(indices) :])
    return None


@shape_rule("MatrixDiag")
def _diagonal_matrix(op: Given) -> Answer:
    shape = op.shape()
    return None if shape is None else (*shape, shape[-1])


@shape_rule("EnsureShape")
def _ensure_shape(op: Given) -> Answer:
    return op.inputs[0]._replace(shape=shapes.merged(op.shape(), op.attribute("shape")))


@shape_rule("Identity IdentityN RefIdentity Snapshot StopGradient PreventGradient")
@shape_rule("Enter RefEnter Exit RefExit NextIteration RefNextIteration")
def _copy(op: Given) -> list[Answer]:
    return list(op.inputs)


@shape_rule("Switch RefSwitch")
def _switch(op: Given) -> list[Answer]:
    return [op.inputs[0]] * 2


@shape_rule("Merge RefMerge")
def _merge(op: Given) -> list[Answer]:
    # The second output is a scalar: the index of the input that was taken.
    return [reduce(shapes.either_type, op.inputs), ()]
