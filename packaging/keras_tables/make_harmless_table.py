"""Write resources/harmless.json: what a Keras file may name without being a risk.

    tf/bin/python packaging/keras_tables/make_harmless_table.py    # needs TensorFlow and tf_keras

A name gets in because of the module that defines it, and those modules only compute.
"""

import inspect
import json
import re
import sys
from collections import defaultdict
from pathlib import Path

import keras
import tensorflow as tf
import tf_keras
from keras.src import api_export
from tensorflow.python.util import tf_export

KERAS_FAMILIES = re.compile(
    r"activations|backend|constraints|dtype_policies|initializers|layers|losses|metrics|ops"
    r"|mixed_precision|optimizers|quantizers|random|regularizers"
)
KERAS_EXCEPTIONS = re.compile(
    r"get|(de)?serialize|(en|dis)able_\w+|(get|set|clear|reset)_\w+|batch_[gs]et_value|\w*scope"
    r"|eval|function|print_tensor|global_policy|manual_variable_initialization"
)
MODELS = ["Functional", "InputLayer", "Layer", "Model", "Sequential"]
TENSORFLOW_MODULES = re.compile(
    r"tensorflow\.python\.(framework\.(constant_op|tensor_conversion)|ops\.("
    r"(gen_)?(array|audio|bitwise|ctc|image|linalg|manip|math|nn|parsing|random|sparse|special_math"
    r"|spectral|string|bincount|check|clip|embedding|histogram|sort|stateless_random)_ops\w*"
    r"|confusion_matrix|nn_impl|numerics|sets_impl|tensor_getitem_override"
    r"|tensor_math_operator_overrides|linalg\.linalg_impl|losses\.losses_impl"
    r"|numpy_ops\.np_(array_ops|math_ops|random)|ragged\.\w+|signal\.\w+))"
)


def keras_names() -> dict[str, set[str]]:
    families: dict[str, set[str]] = defaultdict(set)
    exported = [*api_export.REGISTERED_NAMES_TO_OBJS.items()]
    exported += tf_export._NAME_TO_SYMBOL_MAPPING.items()
    for path, member in exported:
        package, *steps = path.removeprefix("compat.v1.").replace("._legacy", "").split(".")
        if package != "keras" or len(steps) < 2 or not callable(member):
            continue
        if KERAS_FAMILIES.fullmatch(steps[0]) and not KERAS_EXCEPTIONS.fullmatch(steps[-1]):
            families[steps[0]] |= {steps[-1], member.__name__}
        elif steps[-1] == "preprocess_input":
            families["applications"].add(steps[-1])
    # A file names an op, or a layer that Keras makes by itself, by the module that defines it.
    bases = (keras.Operation, keras.initializers.Initializer, tf_keras.layers.Layer)
    for name, module in list(sys.modules.items()):
        if family := re.match(r"(tf_)?keras\.src\.(?!testing)(\w+)", name):
            for member in vars(module).values():
                is_own = inspect.isclass(member) and member.__module__ == name
                if is_own and issubclass(member, bases):
                    families[family[2]].add(member.__name__)
    families["ops"] |= families["random"]
    families["utils"].add("Feature")
    families["utils"].add("Cross")
    families[""] = {"DTypePolicy", "FloatDTypePolicy"}
    for family in ("", "models", "engine"):
        families[family].update(MODELS)
    return families


def tensorflow_names() -> tuple[dict[str, set[str]], set[str]]:
    modules: dict[str, set[str]] = defaultdict(set)
    symbols = set()
    for path, member in tf_export._NAME_TO_SYMBOL_MAPPING.items():
        if inspect.isclass(member) and issubclass(member, tf.TypeSpec):
            modules[member.__module__].add(member.__name__)
        elif inspect.isfunction(member) and TENSORFLOW_MODULES.fullmatch(member.__module__):
            if "raw_ops." in path:
                continue
            modules[member.__module__].add(member.__name__)
            symbols.add(path.removeprefix("compat.v1."))
    return modules, symbols


def main() -> None:
    modules, symbols = tensorflow_names()
    table = {"keras": keras_names(), "tensorflow": modules, "symbols": symbols}
    text = json.dumps(table, default=sorted, sort_keys=True, separators=(",", ":"))
    target = Path(__file__).parents[2] / "resources" / "harmless.json"
    target.write_text(text.replace("],", "],\n") + "\n")


if __name__ == "__main__":
    main()
