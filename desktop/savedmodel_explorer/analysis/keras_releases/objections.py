"""Find what one release of Keras refuses in a configuration, by that release's table."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from typing import Any

from savedmodel_explorer.analysis.keras_releases.packages import HUB, Package, package_of_entry
from savedmodel_explorer.analysis.safety.op_effects import is_absent
from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.model.keras.config import (
    LayerConfig,
    as_dict,
    as_list,
    only_borrows_its_name,
)
from savedmodel_explorer.model.keras.entries import ConfigPart, config_parts, stored_code
from savedmodel_explorer.schema.keras_table import KerasRelease, is_stock_class, keras_releases

MODEL_CLASSES = ("Functional", "Model", "Sequential")
_DATA_CLASS = re.compile(r"__\w+__|TensorShape|TypeSpec|DType")
"""Matches a class_name that marks a plain value, such as __tuple__, and no layer."""
_POLICY_CLASS = re.compile(r"\w*Policy(Map)?")
"""Matches the class of a dtype policy."""
_MERGES = ("Add", "Subtract", "Multiply", "Maximum", "Minimum", "Average", "Dot")
_ADAPTED_IN_H5 = ("batch_input_shape", "jit_compile", "is_legacy_optimizer")
"""The arguments that the reader of an .h5 converts or drops, so the class never sees them."""
_NAMED_IN_TRAINING = ("loss", "metrics", "weighted_metrics")
"""The keys of a training_config under which a function may be given by its name alone."""
_METRIC_ALIASES = ("accuracy", "acc", "crossentropy", "ce")
"""The names for which compile() itself picks a metric, so that no function need have them."""
_NEUTRAL_VALUES = {
    "groups": 1,
    "time_major": False,
    "softmax_robust_masking": False,
    "renorm": False,
}
"""With these values, an argument does nothing."""
_UNUSED_ARGUMENT = re.compile(
    r"(Separable|Depthwise)Conv.D\.kernel_(initializer|regularizer|constraint)|.*\.rng_type"
    r"|SpatialDropout.D\.trainable"
)
"""Matches Class.argument where the argument is stored but has no effect."""
_KERAS_MODULE = re.compile(r"(tf_)?keras(\.|$)")
_KERAS_OR_BUILT_IN_MODULE = re.compile(r"builtins|(tf_)?keras(\.|$)")
_KERAS_OPS_MODULE = re.compile(r"keras\.(src\.)?ops")
_UNTABLED_KERAS_3_MODULE = re.compile(r"keras\.(src\.)?(quantizers|applications)")
"""Matches the modules of Keras 3 whose classes the table does not list, though Keras finds them."""
_KERAS_2_MODEL_MODULE = re.compile(r"\.engine\.|^tf_keras")
"""Matches within the module of a Keras 2 model, such as keras.src.engine.functional."""
_KERAS_3_MODEL_MODULE = re.compile(r"\.models\.")
"""Matches within the module of a Keras 3 model, such as keras.src.models.functional."""
_TF_NN_MODULE = re.compile(r"\.(gen_)?nn_(ops|impl)$")
"""Matches the end of the modules that define the functions of tf.nn."""


class Remedy(StrEnum):
    """The way past an objection of Keras, or the reason that there is none."""

    NONE = ""
    NO_COMPILE = "no compile"
    CUSTOM_OBJECT = "custom object"
    PACKAGE = "package"
    UNSAFE = "unsafe"
    """load_model needs safe_mode=False."""
    ABSENT_FILE = "absent file"
    DROP = "drop"
    """`edit --fix` can leave the cause out, which changes nothing else."""


@dataclass(frozen=True)
class Objection:
    """One reason for which a release of Keras refuses a configuration."""

    text: str
    remedy: Remedy = Remedy.NONE
    name: str = ""
    """The class, function or argument that is refused."""
    layer: tuple[str, ...] = ()
    is_custom: bool = False
    """Whether the user has to supply `name`.

    That holds for the author's own code, for a package such as tensorflow_hub, and for a function
    that only other releases of Keras have.
    """
    package: Package | None = None
    is_in_another_release: bool = False
    """Whether `name` is a function of Keras itself, which this release lacks."""


def _changes_nothing(class_name: str, argument: str, value: Any) -> bool:
    """Say whether leaving an argument out gives the same layer."""
    is_neutral = argument in _NEUTRAL_VALUES and _NEUTRAL_VALUES[argument] == value
    return (
        value is None or is_neutral or bool(_UNUSED_ARGUMENT.fullmatch(f"{class_name}.{argument}"))
    )


def _strings(value: Any) -> Iterator[str]:
    """Yield the strings in nested lists and dicts, except those inside a serialized object."""
    pending = deque([value])
    while pending:
        item = pending.popleft()
        if isinstance(item, str):
            yield item
        elif isinstance(item, list):
            pending.extend(item)
        elif isinstance(item, dict) and "class_name" not in item:
            pending.extend(item.values())


def _needless_lists(model: LayerConfig) -> Iterator[LayerConfig]:
    """Yield each model in a Sequential whose one output is stored as a list, and feeds a layer.

    Keras 2 and the first releases of Keras 3 took such an output out of its list.
    """
    if not model.is_sequential:
        return
    for maker, taker in pairwise(model.layers):
        while maker.is_sequential and maker.layers:
            maker = maker.layers[-1]
        ends = maker.settings.get("output_layers")
        is_list_of_one = isinstance(ends, list) and len(ends) == 1
        # A model that knows its input takes it in a list of one as well.
        taker_is_model = bool(taker.layers)
        if is_list_of_one and not taker_is_model:
            yield maker


def models_with_needless_lists(config: Any) -> list[LayerConfig]:
    """List the models, at any depth, whose one output is in a list that Keras 3.11 refuses."""
    models = (LayerConfig(part.value) for part in config_parts(config))
    return [maker for model in models for maker in _needless_lists(model)]


class Judge:
    """One release of Keras, as a reader of configurations."""

    def __init__(self, release: KerasRelease, is_legacy: bool) -> None:
        """Make a judge. `is_legacy` is set for an .h5 or a SavedModel, which older code reads."""
        self.release, self.is_legacy = release, is_legacy
        self.is_keras_3 = release.generation == 3

    def objections(self, config: dict[str, Any]) -> list[Objection]:
        """List what the release refuses in each part of a configuration."""
        objections = []
        for part in config_parts(config):
            # This schedule of tfmot's has the name of one of Keras's own.
            if part.key == "pruning_schedule":
                continue
            for objection in self._judge_part(part):
                # With compile=False, Keras never reads what the model was compiled with.
                remedy = Remedy.NO_COMPILE if part.is_training else objection.remedy
                objections.append(replace(objection, remedy=remedy, layer=part.layer))
        return objections

    def spare_arguments(self, config: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
        """List the entry and the name of each argument that is refused and does nothing."""
        spare = []
        for part in config_parts(config):
            entry = part.value
            for objection in self._judge_part(part):
                if objection.remedy != Remedy.DROP:
                    continue
                # A Custom>Adam may be the author's own class, whose arguments may all matter.
                # What a model can drop is a needless list, which is no argument.
                if not LayerConfig(entry).is_custom and entry["class_name"] not in MODEL_CLASSES:
                    spare.append((entry, objection.name))
        return spare

    def _judge_part(self, part: ConfigPart) -> Iterator[Objection]:
        entry = part.value
        # Only an .h5 and a SavedModel have this key. A .keras file has a compile_config.
        if part.key == "training_config":
            for key in _NAMED_IN_TRAINING:
                yield from self._judge_training_names(_strings(entry.get(key)))
        has_stored_code = bool(list(stored_code(entry)))
        # Keras 2 has a safe mode only for its .keras format.
        has_safe_mode = self.is_keras_3 or not self.is_legacy
        if has_stored_code and has_safe_mode:
            yield Objection("safe mode refuses the code of a Lambda", Remedy.UNSAFE)
        class_name = entry.get("class_name")
        if not isinstance(class_name, str) or "config" not in entry:
            return
        name = as_dict(entry["config"]).get("name")
        # Keras 3 lets a loss or a metric have a slash in its name.
        if self.is_keras_3 and not part.is_training and isinstance(name, str) and "/" in name:
            yield Objection("it takes no slash in the name of a layer", name=name)
        if class_name == "function":
            yield from self._judge_function_entry(entry)
        elif class_name in MODEL_CLASSES:
            yield from self._judge_model(entry)
        elif _POLICY_CLASS.fullmatch(class_name):
            if not self._has_policy(class_name, entry):
                yield Objection(f"it has no class {class_name}", name=class_name)
        elif not _DATA_CLASS.fullmatch(class_name):
            yield from self._judge_class(class_name, part)

    def _is_at_least(self, version: str) -> bool:
        ours = [int(number) for number in self.release.name.split(".")]
        wanted = [int(number) for number in version.split(".")]
        return ours >= wanted

    def _has_policy(self, class_name: str, entry: dict[str, Any]) -> bool:
        """Say whether the release has a class of dtype policy. Keras 2 has only Policy."""
        if not self.is_keras_3:
            return class_name == "Policy"
        if class_name != "Policy":
            return True
        # Until 3.11, Keras 3 found the class of Keras 2 through an alias in the named module.
        return bool(entry.get("module")) and not self._is_at_least("3.11")

    def _judge_training_names(self, names: Iterable[str]) -> Iterator[Objection]:
        for name in names:
            if self.release.refuses_in_h5(name):
                yield Objection(f"it cannot find {name} by that name", name=name)
            # Keras 3 looks such a name up only when it trains.
            elif not self.is_keras_3 and name not in _METRIC_ALIASES:
                if self.release.has_class(name):
                    continue
                yield from self._judge_function(name)

    def _judge_function_entry(self, entry: dict[str, Any]) -> Iterator[Objection]:
        name, module = str(entry["config"]), entry.get("module", "builtins")
        if str(module).partition(".")[0] == "tensorflow":
            # Keras 2 imports the module, and Keras 3 imports none but its own.
            if self.is_keras_3:
                text = f"it does not import TensorFlow's function {name}"
                objects = f"{{{name!r}: getattr(tf.nn, {name!r})}}"
                scope = f"keras.utils.custom_object_scope({objects})"
                if _TF_NN_MODULE.search(str(module)):
                    package = Package("tensorflow", "import tensorflow as tf", scope)
                    yield Objection(text, Remedy.PACKAGE, name, package=package)
                else:
                    yield Objection(text, Remedy.CUSTOM_OBJECT, name, is_custom=True)
        elif self.is_keras_3 and not _KERAS_OR_BUILT_IN_MODULE.match(str(module)):
            text = f"the function {name} is the author's own"
            yield Objection(text, Remedy.CUSTOM_OBJECT, name, is_custom=True)
        else:
            yield from self._judge_function(name)

    def _judge_function(self, name: str) -> Iterator[Objection]:
        if self.release.has_function(name):
            return
        if any(release.has_function(name) for release in keras_releases()):
            text = f"it has no function {name}"
            yield Objection(
                text, Remedy.CUSTOM_OBJECT, name, is_custom=True, is_in_another_release=True
            )
        else:
            text = f"the function {name} is the author's own"
            yield Objection(text, Remedy.CUSTOM_OBJECT, name, is_custom=True)

    def _judge_model(self, entry: dict[str, Any]) -> Iterator[Objection]:
        module = str(entry.get("module") or "")
        foreign_module = _KERAS_2_MODEL_MODULE if self.is_keras_3 else _KERAS_3_MODEL_MODULE
        if foreign_module.search(module):
            yield Objection(f"the file is from Keras {2 if self.is_keras_3 else 3}")
        if not self.is_keras_3:
            return
        if isinstance(entry["config"], list):
            yield Objection("the layers are a bare list, as Keras wrote them before 2.2")
        model = LayerConfig(entry)
        if self._is_at_least("3.11"):
            for listed_once in _needless_lists(model):
                text = f"it takes the one output of {listed_once.name} for a list"
                yield Objection(text, Remedy.DROP, listed_once.name)
        layers = {layer.name: layer for layer in model.layers}
        ends = model.ends("output_layers")
        uses = [source for layer in model.layers for call in layer.calls for source in call.sources]
        for source in (*uses, *ends):
            maker = layers.get(source.layer)
            # Only a nested model has layers of its own.
            if not maker or not maker.layers:
                continue
            # Keras 2 numbers the calls of a nested model from 1. Keras 3 allows for that only
            # where a Functional model gives an output and feeds no layer.
            is_renumbered = maker.is_functional and source not in uses
            call_index = source.call - 1 if is_renumbered else source.call
            if call_index >= len(maker.calls):
                yield Objection(f"it counts the calls of {maker.name} unlike Keras 2")
                return

    def _judge_class(self, class_name: str, part: ConfigPart) -> Iterator[Objection]:
        entry = part.value
        module, settings = str(entry.get("module") or ""), as_dict(entry["config"])
        # Some releases of Keras 2 register their own optimizers as an author would.
        is_optimizer = "optimizer" in part.key
        name = class_name.removeprefix("Custom>") if is_optimizer else class_name
        is_foreign = "module" in entry and not _KERAS_MODULE.match(module)
        if package := package_of_entry(entry):
            yield from self._judge_package(package, settings)
        elif self.is_keras_3 and _UNTABLED_KERAS_3_MODULE.match(module):
            return
        elif _KERAS_OPS_MODULE.match(module):
            if not self.is_keras_3:
                yield Objection(f"it has no op {name}", name=name)
        elif not is_stock_class(name) or is_foreign or only_borrows_its_name(entry):
            key = str(entry.get("registered_name") or class_name)
            # "Custom" is the package of a class that was registered without one.
            text = f"the class {name.removeprefix('Custom>')} is the author's own"
            yield Objection(text, Remedy.CUSTOM_OBJECT, key, is_custom=True)
        elif self.is_keras_3 and ".optimizers.legacy" in module:
            yield Objection("it has no legacy optimizers", name=name)
        elif not self.release.has_class(name):
            yield Objection(f"it has no class {name}", name=name)
        else:
            # An entry that names its module is read by the newer code, even in an .h5.
            is_legacy = self.is_legacy and "module" not in entry
            yield from self._judge_settings(name, settings, is_legacy)
            calls = as_list(entry.get("inbound_nodes"))
            first_call = as_dict(calls[0]) if calls else {}
            # A merging layer takes one list, and the op of the same name takes two arguments.
            # Only an .h5 gets here with an op: a .keras names its module, which is matched above.
            if name in _MERGES and len(as_list(first_call.get("args"))) > 1:
                yield Objection(f"an .h5 cannot tell the op {name} from the layer", name=name)

    def _judge_package(self, package: Package, settings: dict[str, Any]) -> Iterator[Objection]:
        name = package.name
        if self.is_keras_3 and package.needs_keras_2:
            yield Objection(f"it needs {name}, which works only with tf-keras", name=name)
            return
        yield Objection(f"it needs {name}", Remedy.PACKAGE, name, is_custom=True, package=package)
        if package != HUB:
            return
        handle = str(settings["handle"])
        if is_absent(handle):
            text = f"its KerasLayer loads the SavedModel at {shorten(handle)}, which is absent"
            yield Objection(text, Remedy.ABSENT_FILE)

    def _judge_settings(
        self, name: str, settings: dict[str, Any], is_legacy: bool
    ) -> Iterator[Objection]:
        """Yield the objections to the arguments of the stock class `name`."""
        for argument, value in settings.items():
            # Lambda.from_config takes its own keys out, so they are no constructor's arguments.
            is_adapted = name == "Lambda" or (is_legacy and argument in _ADAPTED_IN_H5)
            # Keras 2 looks up the name under which a loss or metric stores the function it wraps.
            is_wrapped_function = argument == "fn" and not self.is_keras_3
            is_function = argument.endswith("activation") or is_wrapped_function
            if not self.release.takes(name, argument) and not is_adapted:
                is_spare = _changes_nothing(name, argument, value)
                remedy = Remedy.DROP if is_spare else Remedy.NONE
                yield Objection(f"its {name} takes no argument {argument}", remedy, argument)
            elif is_function and isinstance(value, str):
                yield from self._judge_function(value)
        # With this type, a Lambda holds the name of its function and no code.
        if settings.get("function_type") == "function":
            yield from self._judge_function(str(settings.get("function")))
        vocabulary = settings.get("vocabulary")
        if isinstance(vocabulary, str):
            if self.is_keras_3:
                yield Objection("safe mode refuses a vocabulary that is a path", Remedy.UNSAFE)
            if is_absent(vocabulary):
                text = f"the vocabulary file {shorten(vocabulary)} is absent"
                yield Objection(text, Remedy.ABSENT_FILE)
        if self.is_keras_3 and settings.get("reduction") == "auto":
            yield Objection(f"its {name} takes no reduction=auto", name="reduction")
        has_axes = name == "BatchNormalization" and isinstance(settings.get("axis"), list)
        # The reader of an .h5 takes a single axis out of its list.
        if self.is_keras_3 and has_axes and not is_legacy:
            yield Objection(f"its {name} takes one axis, and not a list", name="axis")
