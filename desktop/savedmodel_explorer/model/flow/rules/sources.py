"""Rules that cover the ops whose shapes come from attributes, or from the values of inputs.

A rule may give "" as a dtype, since each output then takes the one that its op declares.
"""

import struct

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.rules.table import (
    MOST_VALUES,
    Answer,
    Given,
    shape_rule,
)
from savedmodel_explorer.model.shapes import UNKNOWN, TensorType, of_rank, product
from savedmodel_explorer.schema import dtypes

_STRUCT_CODES = {"int32": "i", "int64": "q", "float32": "f", "bool": "?"}
_VALUE_FIELDS = {
    "int32": "int_val",
    "int64": "int64_val",
    "float32": "float_val",
    "bool": "bool_val",
}


@shape_rule("Const HostConst")
def _constant(op: Given) -> Answer:
    """Type a constant, with its values if it is small.

    NumPy is not used, since importing it takes longer than a whole summary.
    """
    tensor = op.attribute("value")
    dtype, shape = dtypes.dtype_name(tensor.dtype), dtypes.shape_of(tensor.tensor_shape)
    count = product(shape)
    if dtype not in _STRUCT_CODES or count is None or count > MOST_VALUES:
        return TensorType(dtype, shape)
    content = tensor.tensor_content
    if len(content) == count * dtypes.item_size(dtype):
        return TensorType(dtype, shape, struct.unpack(f"<{count}{_STRUCT_CODES[dtype]}", content))
    # A list shorter than the shape repeats its last value, and an empty one stands for zeros.
    listed = list(getattr(tensor, _VALUE_FIELDS[dtype])[:count]) or [0]
    values = tuple(listed + [listed[-1]] * (count - len(listed)))
    # Any content here has the wrong length, so the values are unknown.
    return TensorType(dtype, shape, None if content else values)


@shape_rule("Placeholder PlaceholderV2 PlaceholderWithDefault VariableV2 TemporaryVariable")
def _declared(op: Given) -> Answer:
    shape: Shape = op.attribute("shape")
    return shape


@shape_rule("Variable")
def _oldest_variable(op: Given) -> Answer:
    """Type the old Variable op, whose empty shape may mean either a scalar or unknown."""
    return op.attribute("shape") or None


@shape_rule("VarHandleOp")
def _handle(op: Given) -> Answer:
    variable = TensorType(op.attribute("dtype"), op.attribute("shape"))
    return TensorType("resource", (), element=variable)


@shape_rule("ReadVariableOp")
def _read_variable(op: Given) -> Answer:
    return op.inputs[0].element or UNKNOWN


@shape_rule("Shape ShapeN VariableShape")
def _shape(op: Given) -> list[Answer]:
    answers: list[Answer] = []
    for given in op.inputs:
        if op.kind == "VariableShape":
            given = given.element or UNKNOWN
        if given.shape is None:
            answers.append((None,))
        else:
            answers.append(TensorType("", (len(given.shape),), values=given.shape))
    return answers


@shape_rule("Size")
def _size(op: Given) -> Answer:
    return TensorType("", (), values=(product(op.shape()),))


@shape_rule("Rank")
def _rank(op: Given) -> Answer:
    shape = op.shape()
    rank = None if shape is None else len(shape)
    return TensorType("", (), values=(rank,))


@shape_rule(
    "Fill Empty RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal",
    "StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomUniformInt",
    "StatelessRandomUniformIntV2 StatelessRandomNormalV2 StatelessTruncatedNormal StridedSliceGrad",
    "StatelessTruncatedNormalV2 StatelessRandomUniformFullIntV2 StatelessRandomNormal AvgPoolGrad",
)
def _shaped_by_first(op: Given) -> Answer:
    return op.sizes(0)


@shape_rule("BroadcastTo SparseToDense")
def _shaped_by_second(op: Given) -> Answer:
    return op.sizes(1)


@shape_rule("ScatterNd")
def _shaped_by_third(op: Given) -> Answer:
    return op.sizes(2)


@shape_rule("Range")
def _range(op: Given) -> Answer:
    start, limit, delta = (given.values[0] if given.values else None for given in op.inputs)
    if start is None or limit is None or delta is None:
        return (None,)
    # Rounding decides the length of a range of fractions, so only whole numbers are trusted.
    is_whole = all(value == int(value) for value in (start, limit, delta))
    if not is_whole:
        return (None,)
    return (len(range(int(start), int(limit), int(delta))),)


@shape_rule("LinSpace")
def _linear_space(op: Given) -> Answer:
    return (op.number(2),)


@shape_rule("Multinomial StatelessMultinomial")
def _multinomial(op: Given) -> Answer:
    batch, _ = of_rank(op.shape(), 2)
    return (batch, op.number(1))


@shape_rule("StatelessRandomGetKeyCounter")
def _key_and_counter(op: Given) -> list[Answer]:
    return [(1,), (2,)]


@shape_rule("RngReadAndSkip")
def _generator_state(op: Given) -> Answer:
    # TensorFlow leaves room for the longest counter, of two numbers, and for a key of one.
    return (3,)


@shape_rule(
    "L2Loss ScalarSummary HistogramSummary ImageSummary AudioSummaryV2 MergeSummary ReadFile",
    "TensorSummaryV2 IsVariableInitialized VarIsInitializedOp HashTableV2 MutableHashTableV2",
    "MutableDenseHashTableV2 MutableHashTableOfTensorsV2 LookupTableSizeV2 ShardedFilename",
    "StringFormat EncodeJpeg EncodePng Timestamp TensorArraySizeV3 TensorListLength IteratorV2",
    "IteratorFromStringHandle IteratorFromStringHandleV2 IteratorToStringHandle OneShotIterator",
    "StackV2 QueueSizeV2 FIFOQueueV2 RandomShuffleQueueV2 PaddingFIFOQueueV2 StatelessRandomGetAlg",
)
def _scalar(op: Given) -> Answer:
    return ()


@shape_rule("BroadcastGradientArgs ListDiff")
def _two_vectors(op: Given) -> list[Answer]:
    return [(None,), (None,)]


@shape_rule("BroadcastArgs")
def _broadcast_sizes(op: Given) -> Answer:
    sizes = shapes.broadcast(op.sizes(0), op.sizes(1))
    return (None,) if sizes is None else TensorType("", (len(sizes),), sizes)


@shape_rule("ConcatOffset")
def _offsets(op: Given) -> list[Answer]:
    return list(op.shapes[1:])


@shape_rule("IteratorGetNext IteratorGetNextSync OptionalGetValue")
def _listed_shapes(op: Given) -> list[Answer]:
    return list(op.attribute("output_shapes"))


@shape_rule("LookupTableFind LookupTableFindV2")
def _lookup(op: Given) -> Answer:
    keys = op.shape(1)
    # Input 2 is the default value. If it is a scalar, the table gives one scalar for each key.
    return keys if op.shape(2) == () else None


@shape_rule("StringSplit StringSplitV2")
def _string_split(op: Given) -> list[Answer]:
    return [(None, 2), (None,), (2,)]


@shape_rule("DecodeRaw")
def _decode_raw(op: Given) -> Answer:
    shape = op.shape()
    return None if shape is None else (*shape, None)


@shape_rule("SparseReshape")
def _sparse_reshape(op: Given) -> list[Answer]:
    (rank,) = of_rank(op.shape(2), 1)
    count, _ = of_rank(op.shape(), 2)
    return [(count, rank), (rank,)]


@shape_rule("SparseFillEmptyRows")
def _fill_empty_rows(op: Given) -> list[Answer]:
    count, rank = of_rank(op.shape(), 2)
    return [(None, rank), (None,), (None,), (count,)]


@shape_rule("ParseExample ParseExampleV2 ParseSingleExample")
def _parse_example(op: Given) -> list[Answer]:
    batch = () if op.kind == "ParseSingleExample" else op.shape()
    sparse_count = len(op.attribute("sparse_types"))
    rank = None if batch is None else len(batch) + 1
    ragged_count = len(op.attribute("ragged_value_types") or ())
    dense = [None if batch is None else (*batch, *shape) for shape in op.attribute("dense_shapes")]
    sparse_indices = [(None, rank)] * sparse_count
    sparse_values = [(None,)] * sparse_count
    sparse_shapes = [(rank,)] * sparse_count
    ragged_values_and_splits = [(None,)] * (2 * ragged_count)
    return [*sparse_indices, *sparse_values, *sparse_shapes, *dense, *ragged_values_and_splits]
