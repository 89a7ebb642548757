"""Layers that keras.applications defines for ConvNeXt and Inception-ResNet."""

from savedmodel_explorer.inference.declaring import Value
from savedmodel_explorer.inference.layers.table import Run, layer


@layer("LayerScale")
def _layer_scale(run: Run, x: Value, *, init_values: float, projection_dim: int) -> Value:
    (gamma,) = run.weights()
    return x * gamma


@layer("StochasticDepth")
def _stochastic_depth(run: Run, x: Value, *, drop_path_rate: float) -> Value:
    """Return the input as it is, since paths are dropped only in training."""
    return x


@layer("CustomScaleLayer")
def _scaled_sum(run: Run, x: Value, *, scale: float) -> Value:
    shortcut, residual = x[0], x[1]
    return shortcut + residual * scale
