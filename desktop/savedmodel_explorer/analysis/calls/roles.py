"""Say what a signature does with each input, as far as that limits its values."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from savedmodel_explorer.model.card import card_of
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.network.embeddings import Lookup, row_lookup
from savedmodel_explorer.model.ops.carrying import CARRIED_INPUT
from savedmodel_explorer.model.signatures import Signature
from savedmodel_explorer.model.walks import breadth_first

_CONDITION_INPUT = {"Switch": 1, "RefSwitch": 1, "If": 0, "StatelessIf": 0}
"""The position of the condition among the inputs of each op that branches."""
_IMAGE_DECODERS = ("DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", "DecodeImage", "DecodeGif")
_RESHAPING_OPS = ("Reshape", "Squeeze", "ExpandDims", "Transpose", "EnsureShape", "Tile", "Unique")
"""The ops that carry every value on. Others in CARRIED_INPUT may leave the negative ones out."""


@dataclass
class InputRole:
    """What a signature uses one input for."""

    is_condition: bool = False
    is_mask: bool = False
    """Whether the input masks tokens. Its sample is then ones, as zeros would hide them all."""
    is_image: bool = False
    is_base64: bool = False
    """Whether the graph takes off a layer of base64 before it decodes the image."""
    indexes: Lookup | None = None
    """The lookup with the fewest rows, of those whose rows the input picks."""
    lowest_id: int | None = None
    """The id below which a lookup is sure to fail, if that is known."""
    positions: Lookup | None = None
    """The table that has a row for each position along the input, and so limits its length."""
    longest: int | None = None
    """The most tokens that the input may have."""


def is_named_as_mask(key: str) -> bool:
    """Say whether an input's key is a mask's in transformers, keras-hub or TensorFlow Hub."""
    return key.endswith(("attention_mask", "padding_mask", "input_mask"))


def _find_measured_inputs(flow: Flow, ids: Tensor) -> Iterator[str]:
    """Yield the inputs along whose length some ids count up, as positions do."""
    way = flow.trace_back(ids, {**CARRIED_INPUT, "BroadcastTo": 0})
    ranges = [step for step, _ in way if step.kind == "Range" and len(step.inputs) == 3]
    limits = [step.inputs[1] for step in ranges]

    def sources(tensor: Tensor) -> Iterable[Tensor]:
        return () if tensor in flow.input_keys else tensor.step.inputs

    # The length may be read off the input itself, or off the embeddings of its tokens.
    for tensor in breadth_first(limits, sources):
        if tensor in flow.input_keys:
            yield flow.input_keys[tensor]


def _wrap_of(flow: Flow, choice: Step) -> int | None:
    """Return N if a Select is where(…, ids + N, ids), which is how Keras 3 wraps negative ids."""
    if len(choice.inputs) != 3:
        return None
    _condition, wrapped, ids = choice.inputs
    if wrapped.step.kind not in ("Add", "AddV2") or len(wrapped.step.inputs) != 2:
        return None
    shifted, amount = wrapped.step.inputs
    amounts = flow.types.inferred(amount).values or ()
    if shifted != ids or len(amounts) != 1:
        return None
    rows = amounts[0]
    return rows if isinstance(rows, int) and rows > 0 else None


def _may_lose_negatives(step: Step) -> bool:
    if step.kind == "Cast":
        return str(step.attribute("DstT")).startswith(("uint", "bool"))
    return step.kind in CARRIED_INPUT and step.kind not in _RESHAPING_OPS


def _lowest_id(flow: Flow, ids: Tensor) -> int | None:
    """Return the lowest input that a lookup takes, or None if negative ids may never reach it."""
    lowest = 0
    for step, _ in flow.trace_back(ids, CARRIED_INPUT):
        if step.kind in ("Select", "SelectV2"):
            wrap = _wrap_of(flow, step)
            if wrap is None:
                return None
            lowest -= wrap
        elif _may_lose_negatives(step):
            return None
    return lowest


def _count_rows(lookup_and_ids: tuple[Lookup, Tensor]) -> int:
    """Count the rows of a lookup's table. One of unknown size sorts as the smallest."""
    lookup, _ = lookup_and_ids
    return lookup.rows or 0


def input_roles(document: Document, signature: Signature) -> dict[str, InputRole]:
    """Find the role of each input of a public signature, by following its flow."""
    roles = {key: InputRole(is_mask=is_named_as_mask(key)) for key in signature.inputs}
    if not document.flows:
        return roles
    flow = document.flows.of_signature(signature.key)

    def feeding(tensor: Tensor) -> Iterator[tuple[InputRole, set[str]]]:
        """Yield each input whose values a tensor carries, with the kinds of op on the way."""
        way = flow.trace_back(tensor, CARRIED_INPUT)
        # An input may itself be a PlaceholderWithDefault, which is then no op on the way.
        kinds = {step.kind for step, _ in way if not flow.is_input(step)}
        # This leaves out plain copies, such as Identity.
        through = kinds & CARRIED_INPUT.keys()
        keys = (flow.input_keys.get(earlier) for earlier in way)
        # The flow keys the parts of a composite input as KEY/NUMBER, and those have no role.
        return ((roles[key], through) for key in keys if key in roles)

    # All the ops of one branch take the same condition.
    conditions: set[Tensor] = set()
    lookups = []
    for step in flow.every_step:
        if step.kind in _CONDITION_INPUT:
            position = _CONDITION_INPUT[step.kind]
            if position < len(step.inputs):
                conditions.add(step.inputs[position])
        elif step.kind in _IMAGE_DECODERS and step.inputs:
            for role, through in feeding(step.inputs[0]):
                role.is_image = True
                role.is_base64 = "DecodeBase64" in through
        elif lookup := row_lookup(document, flow, step):
            lookups.append((lookup, step.inputs[1]))
    for condition in conditions:
        for role, through in feeding(condition):
            # The input must be the flag itself, and not data from which the flag is taken.
            if through <= {"Cast", "LogicalNot", "Squeeze"}:
                role.is_condition = True
    # The table with the fewest rows comes last, so it is the one that a role keeps.
    for lookup, ids in sorted(lookups, key=_count_rows, reverse=True):
        lowest_id = _lowest_id(flow, ids)
        for role, _ in feeding(ids):
            role.indexes = lookup
            # Every lookup must succeed, so the strictest limit holds.
            known = [limit for limit in (role.lowest_id, lowest_id) if limit is not None]
            role.lowest_id = max(known, default=None)
        for key in _find_measured_inputs(flow, ids):
            if key in roles:
                roles[key].positions, roles[key].longest = lookup, lookup.rows
    # The card's limit wins. A family such as RoBERTa counts positions from the tokens themselves,
    # which the search above misses, and takes fewer tokens than its table has rows.
    for role in roles.values():
        if role.indexes and (length := card_of(document).max_length):
            role.longest = length
    return roles
