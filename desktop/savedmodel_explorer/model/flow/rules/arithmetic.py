"""Rules that cover element-wise ops, reductions and matrix products."""

from functools import reduce

from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.rules.table import (
    Answer,
    Given,
    shape_rule,
)
from savedmodel_explorer.model.shapes import of_rank, product


@shape_rule(
    "Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0e BesselI1e Cast Ceil ComplexAbs Conj Cos",
    "Cosh Digamma Elu Erf Erfc Erfinv Exp Expm1 Floor Imag Inv Invert IsFinite IsInf IsNan",
    "LeakyRelu Lgamma Log Log1p LogSoftmax LogicalNot Ndtri Neg OnesLike PopulationCount Real",
    "Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softmax Softplus Softsign",
    "Sqrt Square Tan Tanh ZerosLike ClipByValue CheckNumerics CheckNumericsV2 Bucketize Cumsum",
    "Cumprod CumulativeLogsumexp LRN Reverse ReverseV2 ReverseSequence Roll RandomShuffle",
    "InvertPermutation MatrixBandPart MatrixInverse MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3",
    "Cholesky TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax",
    "TensorScatterMin TensorStridedSliceUpdate InplaceUpdate InplaceAdd InplaceSub DeepCopy",
    "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel Dequantize",
    "QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
    "AdjustContrastv2 AdjustHue AdjustSaturation RGBToHSV HSVToRGB FFT FFT2D IFFT IFFT2D",
    "AsString StringLength StringLower StringUpper StringStrip StringToNumber RegexReplace",
    "StaticRegexReplace RegexFullMatch StaticRegexFullMatch StringToHashBucket DecodeBase64",
    "StringToHashBucketFast StringToHashBucketStrong EncodeBase64 UnicodeTranscode Print LoopCond",
    "AssignAdd AssignSub ScatterUpdate ScatterAdd ScatterSub CountUpTo GuaranteeConst",
    "ApplyAdam ApplyAdagrad ApplyAdadelta ApplyFtrl ApplyGradientDescent ApplyMomentum",
    "ApplyRMSProp MaxPoolGrad MaxPool3DGrad LRNGrad",
)
def _like_the_input(op: Given) -> Answer:
    return op.shape()


@shape_rule(
    "Add AddV2 Sub Mul MulNoNan Div DivNoNan RealDiv FloorDiv TruncateDiv Mod FloorMod TruncateMod",
    "Pow Maximum Minimum SquaredDifference Atan2 Xdivy Xlogy Xlog1py Igamma Igammac Zeta Polygamma",
    "Less LessEqual Greater GreaterEqual ApproximateEqual LogicalAnd LogicalOr Complex SelectV2",
    "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift NextAfter",
)
def _broadcasting(op: Given) -> Answer:
    return reduce(shapes.broadcast, op.shapes)


@shape_rule("Equal NotEqual")
def _comparison(op: Given) -> Answer:
    if op.attribute("incompatible_shape_error") or () in op.shapes:
        return _broadcasting(op)
    # Without that error, shapes that do not fit give a scalar. A scalar operand always fits, but
    # any others must be known in full to tell.
    if any(product(shape) is None for shape in op.shapes):
        return None
    try:
        return _broadcasting(op)
    except ValueError:
        return ()


@shape_rule(
    "AddN AccumulateNV2 ReluGrad Relu6Grad EluGrad SeluGrad LeakyReluGrad SigmoidGrad TanhGrad",
    "SqrtGrad RsqrtGrad ReciprocalGrad SoftplusGrad SoftsignGrad Cross",
)
def _same_shapes(op: Given) -> Answer:
    return reduce(shapes.merged, op.shapes)


@shape_rule("Select")
def _select(op: Given) -> Answer:
    return shapes.merged(op.shape(1), op.shape(2))


@shape_rule("StringJoin")
def _string_join(op: Given) -> Answer:
    non_scalars = [shape for shape in op.shapes if shape != ()]
    return reduce(shapes.merged, non_scalars) if non_scalars else ()


@shape_rule("Assign")
def _assign(op: Given) -> Answer:
    if op.attribute("validate_shape"):
        return shapes.merged(op.shape(0), op.shape(1))
    return op.shape(1)


@shape_rule("Sum Mean Prod Max Min All Any EuclideanNorm ReduceJoin")
def _reduction(op: Given) -> Answer:
    shape = op.shape()
    axes = op.numbers(1)
    keep = op.attribute("keep_dims")
    if shape is None:
        return None
    if axes is None:
        return (None,) * len(shape) if keep else None
    return shapes.reduced(shape, axes, keep)


@shape_rule("ArgMax ArgMin")
def _position_of_extreme(op: Given) -> Answer:
    if (shape := op.shape()) is None:
        return None
    axis = op.number(1)
    # The axis is dropped, since `replaced` is given no size to put in its place.
    return (None,) * (len(shape) - 1) if axis is None else shapes.replaced(shape, axis)


@shape_rule("TopK TopKV2")
def _top_k(op: Given) -> list[Answer]:
    shape = op.shape()
    count = op.attribute("k") if op.kind == "TopK" else op.number(1)
    return [None if shape is None else shapes.replaced(shape, -1, count)] * 2


@shape_rule("InTopK InTopKV2")
def _in_top_k(op: Given) -> Answer:
    batch, _ = of_rank(op.shape(), 2)
    return shapes.merged((batch,), op.shape(1))


@shape_rule("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd")
@shape_rule("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN")
def _segments(op: Given) -> Answer:
    shape = op.shape()
    return None if shape is None else shapes.replaced(shape, 0, None)


@shape_rule("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd")
def _unsorted_segments(op: Given) -> Answer:
    data, ids = op.shape(0), op.shape(1)
    return None if data is None or ids is None else (op.number(2), *data[len(ids) :])


def matrices(op: Given) -> tuple[Shape, Shape]:
    """Return the two factors of a matrix product, as they are after any transposition."""
    is_batch = op.kind.startswith("Batch")
    flags = ("adj_x", "adj_y") if is_batch else ("transpose_a", "transpose_b")
    factors: list[Shape] = []
    for shape, flag in zip(op.shapes[:2], flags, strict=True):
        if not is_batch:
            shape = of_rank(shape, 2)
        if shape and op.attribute(flag):
            shape = (*shape[:-2], shape[-1], shape[-2])
        factors.append(shape)
    return factors[0], factors[1]


MATRIX_PRODUCTS = "MatMul SparseMatMul _FusedMatMul BatchMatMul BatchMatMulV2 BatchMatMulV3"


@shape_rule(MATRIX_PRODUCTS)
def _matrix_product(op: Given) -> Answer:
    return shapes.matrix_product(*matrices(op))


@shape_rule("Einsum")
def _einsum(op: Given) -> Answer:
    return shapes.einsum(op.attribute("equation").decode(), op.shapes).shape


@shape_rule("SparseTensorDenseMatMul")
def _sparse_product(op: Given) -> Answer:
    sparse_rows, sparse_columns = of_rank(op.sizes(2), 2)
    dense_rows, dense_columns = of_rank(op.shape(3), 2)
    rows = sparse_columns if op.attribute("adjoint_a") else sparse_rows
    columns = dense_rows if op.attribute("adjoint_b") else dense_columns
    return (rows, columns)


@shape_rule("RFFT IRFFT")
def _real_fourier(op: Given) -> Answer:
    shape = op.shape()
    length = op.number(1)
    if length and op.kind == "RFFT":
        # The spectrum of a real signal is symmetric, so only half of it is given.
        length = length // 2 + 1
    return None if shape is None else shapes.replaced(shape, -1, length)
