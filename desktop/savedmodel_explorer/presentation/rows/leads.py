"""List the few facts about a layer, an op or an edge that the inspector shows first."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.analysis.summary.settings import main_settings
from savedmodel_explorer.base.text import bytes_text, listed, shorten, type_text
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.flow.flow import Flows
from savedmodel_explorer.model.network.layer import Layer, Network, Weight
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.ops.view import Op, OpOutput
from savedmodel_explorer.model.refs import EdgeRef, FunctionRef, LayerRef, ObjectRef, Ref
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.presentation.rows.layer_table import trainable_text
from savedmodel_explorer.presentation.rows.outline import Entry, mapped
from savedmodel_explorer.schema import messages

_MOST_SETTINGS = 14
_MOST_FEEDS = 8
_MOST_TENSORS = 40
_MOST_LIST_ITEMS = 20
_LONGEST_TEXT = 500
_BACKGROUND_SETTING = re.compile(r"name|trainable|dtype|.*_(initializer|regularizer|constraint)")
"""The name of a setting that most layers have, and that so says little about any one."""


def fact(name: str, text: str, ref: Ref | None = None) -> Entry:
    """Make an inspector's row from a name and a value, which links to `ref` if that is given."""
    return Entry((name, shorten(text, _LONGEST_TEXT), "", ""), ref=ref)


def weight_facts(weights: Sequence[Weight], owner: str) -> Sequence[Entry]:
    """List weights with their types, each named without the path up to its `owner`."""

    def entry(weight: Weight) -> Entry:
        _, _, name = weight.name.rpartition(f"{owner}/")
        return fact(name, type_text(weight.dtype, weight.shape), ObjectRef(weight.node))

    return mapped(weights, entry)


def _types_text(types: Iterable[TensorType]) -> str:
    return listed((known.text for known in types), 4)


def totals_facts(layers: Sequence[Layer]) -> list[Entry]:
    """Add up the parameters and multiply-adds of some layers. A tied weight counts once."""
    weights = dict.fromkeys(weight for layer in layers for weight in layer.weights)
    cost = shapes.total(layer.multiply_adds for layer in layers)
    default_cost = shapes.total(layer.default_multiply_adds for layer in layers)
    if cost is not None:
        cost_text = f"{cost:,}"
    elif default_cost is not None:
        cost_text = f"{default_cost:,} at the default input size"
    else:
        cost_text = "?"
    parameters = f"{sum(weight.elements for weight in weights):,}"
    return [
        fact("parameters", parameters if all(layer.is_counted for layer in layers) else "?"),
        fact("multiply-adds", cost_text),
    ]


def layer_facts(network: Network, layer: Layer, path: tuple[str, ...]) -> list[Entry]:
    """List what feeds a layer, its output, its totals, and whether it trains."""
    facts = []
    distinct_feeds = dict.fromkeys(feed for call in layer.calls for feed in call)
    for feed in islice(distinct_feeds, _MOST_FEEDS):
        source = (*path[:-1], feed.source)
        ref = LayerRef(source) if network.find(source) else None
        facts.append(fact(f"← {feed.source}", feed.type.text, ref))
    if layer.outputs:
        facts.append(fact("output", _types_text(layer.outputs)))
    if layer.weights or layer.multiply_adds:
        facts += totals_facts([layer])
    if text := trainable_text(layer):
        facts.append(fact("trainable", text))
    return facts


def _is_plain_setting(name: str, value: object) -> bool:
    if value is None or isinstance(value, dict):
        return False
    # A model's `input_layers` and `output_layers` are its wiring, and not settings.
    return not _BACKGROUND_SETTING.fullmatch(name) and name not in ("input_layers", "output_layers")


def setting_facts(layer: Layer) -> list[Entry]:
    """List a layer's main settings, and then its other plain ones that are set."""
    settings = main_settings(layer) | {
        name: value for name, value in layer.settings.items() if _is_plain_setting(name, value)
    }
    facts = []
    for name, value in islice(settings.items(), _MOST_SETTINGS):
        shown = value[:_MOST_LIST_ITEMS] if isinstance(value, list) else value
        facts.append(fact(name, str(shown)))
    return facts


def input_facts(flows: Flows, op: Op) -> Sequence[Entry]:
    """List an op's first 40 inputs, each with the op that makes it and its type."""
    view = flows.view

    def entry(op_output: OpOutput) -> Entry:
        maker = view.maker(op_output).op
        # A function's argument is no stored op, and so gets no link. Nor does the nameless
        # op that stands in where an input names one that the graph lacks.
        ref = maker.ref if view.op(maker.ref) else None
        _, _, name = maker.name.rpartition("/")
        return fact(name or "absent", flows.types.of_output(op_output).text, ref)

    return list(map(entry, op.inputs[:_MOST_TENSORS]))


def output_facts(flows: Flows, op: Op) -> list[Entry]:
    """List the types of an op's first 40 outputs."""
    types = flows.types.of_op(op)[:_MOST_TENSORS]
    return [fact(str(index), known.text) for index, known in enumerate(types)]


def attribute_facts(op: Op) -> list[Entry]:
    """List an op's attributes by name, without the internal and the empty ones."""
    facts = []
    for name in sorted(name for name in op.node.attr if not name.startswith("_")):
        value = op.attribute(name)
        if isinstance(value, messages.TensorProto):
            facts.append(fact(name, structure.literal(value)))
        elif isinstance(value, str) and value in op.callees:
            facts.append(fact(name, naming.function_title(value), FunctionRef(value)))
        elif value not in (None, b"", []):
            shown = value[:_MOST_LIST_ITEMS] if isinstance(value, list) else value
            facts.append(fact(name, bytes_text(shown) if isinstance(shown, bytes) else str(shown)))
    return facts


def edge_facts(edge: EdgeRef) -> list[Entry]:
    """List an edge's two ends, and the type of the tensor that it carries."""
    source_title, source_ref = edge.source
    target_title, target_ref = edge.target
    return [
        fact("from", source_title, source_ref),
        fact("to", target_title, target_ref),
        fact("tensor", edge.type_text or "?"),
    ]
