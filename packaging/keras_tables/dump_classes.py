"""Print the classes, arguments and function names of a Keras release, as JSON.

Its argument is the package: keras or tf_keras. `make_keras_table.py` calls it once per release.
"""

import ast
import importlib
import importlib.metadata
import inspect
import json
import sys
import textwrap
from typing import Any

FAMILIES = ("layers", "initializers", "regularizers", "constraints", "losses", "metrics")
FAMILIES += ("optimizers", "optimizers.legacy", "optimizers.schedules", "activations")
HIDDEN_LAYERS = ("TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer", "InstanceMethod")
HIDDEN_LAYERS += ("InstanceProperty", "ClassMethod", "CuDNNLSTM", "CuDNNGRU")
HIDDEN_ACTIVATIONS = ("leaky_relu", "log_softmax", "relu6", "silu")
ALIASES = ("mse", "mae", "mape", "msle", "kld", "bce", "MSE", "MAE", "MAPE", "MSLE", "KLD")


def words_in(method: Any) -> set[str]:
    """An argument that a method takes out of **kwargs or a config is named in a string."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(method)))
    places = [
        node.args[:1] if getattr(node.func, "attr", "") == "pop" else []
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and "allowed" in ast.dump(node.targets[0]):
            places.append(list(ast.walk(node.value)))
        elif isinstance(node, ast.Delete):
            places.append(list(ast.walk(node)))
    constants = (node for place in places for node in place if isinstance(node, ast.Constant))
    return {node.value for node in constants if isinstance(node.value, str)}


def arguments_of(kind: type) -> list[str]:
    """A star stands for any argument, where a constructor drops those that it does not know."""
    names: set[str] = set()
    passes_on = True
    for base in (base for base in kind.__mro__ if "keras" in base.__module__):
        if "from_config" in vars(base):
            names |= words_in(base.from_config)
        if "_process_kwargs" in vars(base):
            names |= {"lr", "decay", "is_legacy_optimizer"}
        if "__init__" in vars(base) and passes_on:
            parameters = inspect.signature(base.__init__).parameters.values()
            names |= {p.name for p in parameters if p.kind is not p.VAR_KEYWORD}
            names |= words_in(base.__init__)
            source = inspect.getsource(base.__init__)
            if base is kind and source.count("kwargs") == source.count("**kwargs") == 1:
                return ["*"]
            passes_on = source.count("**kwargs") > 1 or source.count("**base_layer_kwargs") > 1
    return sorted(names - {"self", "args"})


def is_refused(family: Any, name: str) -> bool:
    try:
        family.deserialize(name)
    except (ValueError, TypeError):
        return True
    return False


def main(package: str) -> None:
    keras = importlib.import_module("tensorflow").keras if package == "tf" else None
    keras = keras or importlib.import_module(package)
    classes, functions = {}, set()
    for path in FAMILIES:
        family: Any = keras
        for step in path.split("."):
            family = getattr(family, step, None)
        for name, member in inspect.getmembers(family):
            # Keras 3 keeps these names only to refuse them.
            if getattr(member, "__name__", "") == "LegacyOptimizerWarning":
                continue
            if inspect.isclass(member) and name[0].isupper() and member.__module__ != "builtins":
                for known in {name, member.__name__}:
                    classes[known] = sorted({*classes.get(known, ()), *arguments_of(member)})
            elif inspect.isfunction(member) and name not in ("get", "serialize", "deserialize"):
                functions |= {name, member.__name__}
    # Keras 2 finds some of TensorFlow's activations by name, though it does not export them.
    functions |= {name for name in HIDDEN_ACTIVATIONS if not is_refused(keras.activations, name)}
    version = importlib.metadata.version("keras" if package == "tf" else package)
    if version.startswith("2"):
        classes |= {name: ["*"] for name in HIDDEN_LAYERS}
    refused = [
        name
        for name in sorted({*functions, *ALIASES})
        if hasattr(keras.losses, name) or name in ALIASES
        if is_refused(keras.losses, name)
    ]
    functions |= set(ALIASES)
    facts = {"classes": classes, "functions": sorted(functions), "refused_in_h5": refused}
    print(json.dumps({"version": version, **facts}))


if __name__ == "__main__":
    main(sys.argv[1])
