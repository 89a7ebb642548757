"""Name how a model was made smaller or tuned. Types and classes decide, never a layer's name."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from itertools import chain
from typing import Any

from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerConfig
from savedmodel_explorer.model.keras.entries import config_parts
from savedmodel_explorer.model.main_graph import main_flow
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.schema import messages

_PRODUCTS = re.compile(r"(Batch)?MatMul(V\d)?|Einsum|Conv[23]D|DepthwiseConv2dNative")
"""Matches the ops that multiply by a kernel, whose type is the one that a model computes in."""
_TELLING_WORDS = re.compile(r'float16"|"Quantize|"PruneLow|"lora_rank')
"""Matches the signs of a trait in a configuration's JSON text. Text with none is not parsed."""
_LORA_FACTOR = re.compile(r"(^|/)lora_(kernel|embeddings)_a$")
"""Matches the name that Keras gives to the first of LoRA's two factors."""
_TYPE_NUMBERS = {"float16": 19, "bfloat16": 14}
"""TensorFlow's numbers for the types of mixed precision."""
_CAST_TARGET_PREFIX = b"DstT\x12\x02"
"""A Cast's target attribute as it is serialized: its name, then its value's tag and length."""


class Trait(StrEnum):
    """A way in which a model was made smaller or tuned."""

    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    INT8 = "int8"
    QUANTIZATION_AWARE = "quantization-aware"
    PRUNED = "pruned"
    LORA = "lora"


def _configs(document: Document) -> Iterator[Any]:
    """Yield the Keras configurations. Of an export's many, only those that may tell are parsed."""
    if document.has_keras_config:
        yield document.json_records["Keras configuration"]
    if not document.keras_metadata:
        return
    for record in document.keras_metadata.nodes:
        if _TELLING_WORDS.search(record.metadata):
            with suppress(ValueError, RecursionError):
                yield json.loads(record.metadata)


def _from_configs(document: Document) -> Iterator[str]:
    for part in chain.from_iterable(map(config_parts, _configs(document))):
        settings = part.value.get("config")
        if part.is_training or not isinstance(settings, dict):
            continue
        class_name = part.value.get("class_name")
        if class_name in ("QuantizeWrapper", "QuantizeWrapperV2", "QuantizeLayer"):
            yield Trait.QUANTIZATION_AWARE
        elif class_name == "PruneLowMagnitude":
            yield Trait.PRUNED
        elif str(class_name).startswith("Quantized"):
            # This is a policy such as QuantizedDTypePolicy, whose mode is a type such as int8.
            yield str(settings.get("mode"))
        # Asking for "trainable" leaves out input layers, which have a type but compute nothing.
        if "trainable" in settings and settings.get("dtype") not in (None, "float32"):
            yield LayerConfig(part.value).dtype
        if settings.get("lora_rank"):
            yield Trait.LORA


def _from_weights(document: Document) -> Iterator[str]:
    """Yield LoRA for each of its factors, and the type of every weight that has several axes.

    Vectors, such as the scale that Keras keeps beside each int8 matrix, do not count.
    """
    for weight in parameters(document):
        if _LORA_FACTOR.search(weight.name):
            yield Trait.LORA
        if len(weight.shape or ()) > 1:
            yield weight.dtype


def _from_ops(document: Document) -> Iterator[str]:
    if not document.meta:
        return
    if any(kind.startswith("FakeQuantWithMinMax") for kind in document.declared_ops):
        yield Trait.QUANTIZATION_AWARE
    graph = document.meta.graph_def
    for dtype, number in _TYPE_NUMBERS.items():
        # Mixed precision casts to its type. Looking for that first saves parsing every function.
        cast = _CAST_TARGET_PREFIX + messages.AttrValue(type=number).SerializeToString()
        casts_in_function = any(cast in function for function in graph.library.function)
        # A frozen graph has its ops at the top level, which that search does not cover.
        frozen_graph_casts = document.keeps_weights_as_constants and "Cast" in document.declared_ops
        if (casts_in_function or frozen_graph_casts) and (flow := main_flow(document)):
            products = (step for step in flow.every_step if _PRODUCTS.fullmatch(step.kind))
            # BatchMatMulV3 has no T, and gives the type of its first factor as Ta.
            if any(dtype in (step.attribute("T"), step.attribute("Ta")) for step in products):
                yield dtype


def traits_of(document: Document) -> list[Trait]:
    """List the traits that a model's configurations, weights and ops show."""
    # These also yield types that are no trait, such as float32 and int4.
    found = {*_from_configs(document), *_from_weights(document), *_from_ops(document)}
    # Keras packs two int4 values into one int8.
    if "int4" in found:
        found.discard(Trait.INT8)
    return [trait for trait in Trait if trait in found]
