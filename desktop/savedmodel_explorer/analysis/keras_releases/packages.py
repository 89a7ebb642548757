"""The well-known packages that define classes which Keras files name."""

import re
from typing import Any, NamedTuple


class Package(NamedTuple):
    """A library that defines Keras classes, with the Python that makes them known."""

    name: str
    import_line: str
    scope: str = ""
    """The call inside whose `with` block Keras finds the package's classes."""
    needs_keras_2: bool = False


_TFMOT = "tensorflow_model_optimization"
_IMPORT_TFMOT = f"import {_TFMOT} as tfmot"
_HUB_SCOPE = "tf_keras.utils.custom_object_scope({'KerasLayer': hub.KerasLayer})"
HUB = Package("tensorflow_hub", "import tensorflow_hub as hub", _HUB_SCOPE, needs_keras_2=True)
QUANTIZATION = Package(
    _TFMOT, _IMPORT_TFMOT, "tfmot.quantization.keras.quantize_scope()", needs_keras_2=True
)
_BY_CLASS = {
    r"Quantize(Wrapper(V2)?|Layer|Annotate|AwareActivation)|NoOp(Activation|QuantizeConfig)"
    r"|DefaultN?\d*Bit\w+|(LastValue|MovingAverage|AllValues|Fixed)Quantizer": QUANTIZATION,
    # The name of pruning's other schedule, PolynomialDecay, is also that of a class in Keras.
    r"PruneLowMagnitude|ConstantSparsity": Package(
        _TFMOT, _IMPORT_TFMOT, "tfmot.sparsity.keras.prune_scope()", needs_keras_2=True
    ),
    r"ClusterWeights": Package(
        _TFMOT, _IMPORT_TFMOT, "tfmot.clustering.keras.cluster_scope()", needs_keras_2=True
    ),
}
"""The packages, each by a pattern for the names of its classes."""
_REGISTER_ON_IMPORT = ("keras_hub", "keras_cv", "keras_nlp")


def package_of_entry(entry: dict[str, Any]) -> Package | None:
    """Return the known package that defines a serialized class, if one does."""
    class_name, settings = str(entry.get("class_name")), entry.get("config")
    top_module = str(entry.get("module")).partition(".")[0]
    registered_package = class_name.partition(">")[0]
    for name in (top_module, registered_package):
        if name in _REGISTER_ON_IMPORT:
            return Package(name, f"import {name}")
    if class_name == "KerasLayer" and isinstance(settings, dict) and "handle" in settings:
        return HUB
    for pattern, package in _BY_CLASS.items():
        if re.fullmatch(pattern, class_name):
            return package
    return None
