"""Layers that project, embed, activate, or do nothing at inference."""

from typing import Any

import numpy as np

from savedmodel_explorer.inference.declaring import Function, Value
from savedmodel_explorer.inference.kernels import arithmetic, products
from savedmodel_explorer.inference.kernels.indexing import gather
from savedmodel_explorer.inference.kernels.products import matmul
from savedmodel_explorer.inference.layers.table import EPSILON, Run, layer

ZEROED_SOFTMAX_FROM = (3, 10)
"""From this release of Keras on, a softmax gives exactly zero wherever it is masked."""
_MASKED_SCORE = np.float32(-1e9)
_INT8_MAX = 127
_ONLY_IN_TRAINING = """Dropout SpatialDropout#D AlphaDropout GaussianDropout GaussianNoise
    ActivityRegularization Identity"""
_AUGMENTATIONS = """RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast
    RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight
    RandomHue RandomInvert RandomPerspective RandomPosterization RandomRotation RandomSaturation
    RandomSharpness RandomShear RandomTranslation RandomWidth RandomZoom RandAugment AugMix CutMix
    MixUp Solarization Equalization"""


@layer(_ONLY_IN_TRAINING, keeps_mask=True)
def _unchanged(run: Run, x: Value, **any_settings: Any) -> Value:
    return x


@layer(_AUGMENTATIONS)
def _unaugmented(run: Run, x: Value, **any_settings: Any) -> Value:
    return run.floats(x)


def project(run: Run, x: Value, weights: Value, use_bias: bool) -> Value:
    """Multiply the input by a matrix, and add the layer's bias if it has one."""
    result = matmul(run.floats(x), weights)
    if use_bias:
        result += run.weight("bias", "b")
    return result


@layer("Dense", keeps_mask=True)
def _dense(run: Run, x: Value, *, units: int, activation: Function, use_bias: bool = True) -> Value:
    weights = run.weight("kernel", "W")
    if weights.dtype != np.int8:
        return activation(project(run, x, weights, use_bias))
    # An int8 layer quantizes each row of its input too.
    scale = _INT8_MAX / (np.abs(x).max(-1, keepdims=True) + EPSILON)
    product = matmul(np.rint(x * scale), weights.astype(np.float32))
    result = product / (scale * run.weight("kernel_scale"))
    return activation(result + run.weight("bias") if use_bias else result)


@layer("EinsumDense")
def _einsum_dense(
    run: Run,
    x: Value,
    *,
    equation: str,
    output_shape: Any,
    activation: Function,
    bias_axes: str | None = None,
) -> Value:
    result = products.einsum(run.floats(x), run.weight("kernel"), equation=equation)
    return activation(result + run.weight("bias") if bias_axes else result)


@layer("Embedding ReversibleEmbedding")
def _embedding(
    run: Run,
    ids: Value,
    reverse: bool = False,
    *,
    input_dim: int,
    output_dim: int,
    mask_zero: bool = False,
    tie_weights: bool = True,
    logit_soft_cap: float | None = None,
) -> Value:
    if reverse:
        # In reverse, `ids` holds hidden states, which are projected onto the vocabulary.
        weights = run.weight("embeddings").T if tie_weights else run.weight("reverse_embeddings")
        logits = matmul(ids, weights)
        return np.tanh(logits / logit_soft_cap) * logit_soft_cap if logit_soft_cap else logits
    run.output_mask = ids != 0 if mask_zero else None
    table = run.weight("embeddings", "W")
    ids = ids.astype(np.int64)
    rows = gather(table, ids)
    if table.dtype == np.int8:
        return rows / gather(run.weight("embeddings_scale"), ids)[..., None]
    return rows


@layer("Masking")
def _masking(run: Run, x: Value, *, mask_value: float) -> Value:
    run.output_mask = (x != mask_value).any(-1)
    return x * run.output_mask[..., None]


@layer("Activation", keeps_mask=True)
def _activation(run: Run, x: Value, *, activation: Function) -> Value:
    return activation(x)


@layer("ReLU", keeps_mask=True)
def _relu(
    run: Run,
    x: Value,
    *,
    max_value: float | None = None,
    negative_slope: float = 0.0,
    threshold: float = 0.0,
) -> Value:
    result = np.where(x > threshold, x, 0) if threshold else np.maximum(x, 0)
    if max_value is not None:
        result = np.clip(result, 0, max_value)
    return result + negative_slope * np.minimum(x - threshold, 0) if negative_slope else result


@layer("LeakyReLU", keeps_mask=True)
def _leaky_relu(
    run: Run, x: Value, *, alpha: float = 0.3, negative_slope: float | None = None
) -> Value:
    # Keras 2 calls the slope `alpha`, and Keras 3 calls it `negative_slope`.
    return arithmetic.leaky_relu(x, alpha=alpha if negative_slope is None else negative_slope)


@layer("PReLU", keeps_mask=True)
def _parametric_relu(run: Run, x: Value, *, shared_axes: Any = None) -> Value:
    return np.maximum(x, 0) + run.weight("alpha", "alphas") * np.minimum(x, 0)


@layer("ELU", keeps_mask=True)
def _elu(run: Run, x: Value, *, alpha: float = 1.0) -> Value:
    return arithmetic.elu(x, alpha)


@layer("ThresholdedReLU", keeps_mask=True)
def _thresholded_relu(run: Run, x: Value, *, theta: float) -> Value:
    return x * (x > theta)


def masked_softmax(x: Value, mask: Value, axis: Any, zeroes: bool) -> Value:
    """Take a softmax over the positions that the mask keeps.

    Where a whole row is masked, its weights are zero if `zeroes` is set, and else equal.
    """
    if mask is None:
        return arithmetic.softmax(x, axis)
    weights = arithmetic.softmax(np.where(mask, x, _MASKED_SCORE), axis)
    return weights * mask if zeroes else weights


@layer("Softmax", keeps_mask=True)
def _softmax(run: Run, x: Value, *, axis: Any = -1) -> Value:
    axes = tuple(axis) if isinstance(axis, list) else axis
    return masked_softmax(x, run.mask, axes, zeroes=run.engine.release >= ZEROED_SOFTMAX_FROM)


@layer("RandomFourierFeatures")
def _fourier_features(run: Run, x: Value, *, output_dim: int, scale: Any = None) -> Value:
    kernel = run.weight("unscaled_kernel") / run.weight("kernel_scale")
    return np.cos(project(run, x, kernel, use_bias=True))


@layer("SpectralNormalization")
def _spectral(run: Run, x: Value, *, layer: Any, power_iterations: int = 1) -> Value:
    """Call the wrapped layer, whose kernel is normalized only in training."""
    return run.engine.call(run.layer.layers[0], [x], {})
