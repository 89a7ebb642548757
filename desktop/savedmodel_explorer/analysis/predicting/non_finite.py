"""Find the first layer that gives NaN or infinity, and the weight that causes it."""

from collections.abc import Iterable, Mapping

import numpy as np

from savedmodel_explorer.analysis.predicting.prediction import LayerPath, NonFinite
from savedmodel_explorer.analysis.tensors.statistics import as_real, statistics
from savedmodel_explorer.formats.tensor import Array, Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.layer import Layer
from savedmodel_explorer.schema import dtypes

_MINUS_INFINITY = "minus infinity"


def worst_in(arrays: Iterable[Array]) -> str | None:
    """Name the worst kind of value that is not finite."""
    kinds = set()
    for array in arrays:
        if not dtypes.is_inexact(array.dtype.name):
            continue
        # Narrow floats are widened, since their squares soon overflow and BLAS lacks their types.
        is_wide_float = array.dtype.kind == "f" and array.itemsize > 2
        values = array if is_wide_float else as_real(array)
        # A finite sum of squares clears nearly every tensor, in one pass through BLAS.
        # The order "K" is that of memory, so a transposed array is not copied.
        flat = values.ravel("K")
        if not np.isfinite(np.vdot(flat, flat)):
            found = {
                "NaN": np.isnan(flat),
                "infinity": flat == np.inf,
                _MINUS_INFINITY: flat == -np.inf,
            }
            kinds |= {kind for kind, positions in found.items() if positions.any()}
    return next((kind for kind in ("NaN", "infinity", _MINUS_INFINITY) if kind in kinds), None)


class Lookout:
    """A watcher that remembers the layer at which values stop being finite.

    Minus infinity is how masks are made, so alone it is no fault.
    """

    def __init__(self) -> None:
        self._first: tuple[LayerPath, str] | None = None
        self._is_harmful = False

    def see(self, path: LayerPath, arrays: list[Array]) -> None:
        """Take note of what the next layer gave."""
        if self._is_harmful:
            return
        if kind := worst_in(arrays):
            self._is_harmful = kind != _MINUS_INFINITY
            if self._first is None:
                self._first = path, kind
        elif arrays:
            # A finite layer shows that any minus infinity before it was only a mask.
            self._first = None

    def verdict(
        self, document: Document, layers: Mapping[LayerPath, Layer], outputs: Mapping[str, Array]
    ) -> NonFinite | None:
        """Name the first spoiled layer or output and any weight at fault, or return None."""
        # An output's key stands in for a path, in case no layer was seen to spoil the values.
        spoiled: list[tuple[LayerPath, str]] = []
        for key, array in outputs.items():
            if worst := worst_in([array]):
                spoiled.append(((key,), worst))
        if not self._is_harmful and not spoiled:
            return None
        path, kind = self._first or spoiled[0]
        tensors: Mapping[str, Tensor] = document.tensors or {}
        weights = layers[path].weights if path in layers else ()
        for weight in weights:
            if weight.key is None or weight.key not in tensors:
                continue
            figures = statistics(tensors[weight.key])
            if figures.nan or figures.inf:
                fault = "holds NaN" if figures.nan else "holds infinity"
                return NonFinite(path, kind, weight.name, fault)
            # Batch normalization takes the square root of its moving variance.
            if "variance" in weight.name and (figures.min or 0) < 0:
                return NonFinite(path, kind, weight.name, "is negative")
        return NonFinite(path, kind)
