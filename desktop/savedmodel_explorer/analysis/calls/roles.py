"""This module says what a signature does with each input, as far as that limits its values."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.layers.embeddings import Lookup, row_lookups
from savedmodel_explorer.model.ops.carrying import GATHERS, carried_to
from savedmodel_explorer.model.ops.view import Wire
from savedmodel_explorer.model.signatures import Signature

_CONDITIONS = {"Switch": 1, "RefSwitch": 1, "If": 0, "StatelessIf": 0}
_IMAGE_DECODERS = ("DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", "DecodeImage", "DecodeGif")


@dataclass
class InputRole:
    is_condition: bool = False
    is_image: bool = False
    is_base64: bool = False
    """The graph takes off a layer of base64 before it decodes the image."""
    indexes: Lookup | None = None
    """Of the weights whose rows it picks, this one has the fewest."""


def input_roles(document: Document, signature: Signature) -> dict[str, InputRole]:
    roles = {key: InputRole() for key in signature.inputs}
    view, reach = document.ops, document.reach_of(signature.key)
    if not view or not reach:
        return roles
    fed = {view.wire(port.name): roles[key] for key, port in signature.inputs.items() if port.name}

    def feeding(wire: Wire) -> Iterator[tuple[InputRole, set[str]]]:
        carried = carried_to(view, wire, fed)
        return ((fed[source], carried.through) for source in carried.sources if source in fed)

    # All the ops of one branch take the same condition.
    conditions = {op.input(_CONDITIONS[op.kind]) for op in reach.ops(_CONDITIONS.__contains__)}
    for role, through in chain.from_iterable(map(feeding, conditions)):
        role.is_condition |= through <= {"Cast", "LogicalNot", "Squeeze"}
    for op in reach.ops(_IMAGE_DECODERS.__contains__):
        for role, through in feeding(op.input(0)):
            role.is_image, role.is_base64 = True, "DecodeBase64" in through
    indexes = any(reach.ops(GATHERS.__contains__))
    lookups = [use for use in row_lookups(document) if reach.first_run(use.op)] if indexes else []
    for lookup in sorted(lookups, key=lambda lookup: -(lookup.rows or 0)):
        for role, _ in feeding(lookup.op.input(1)):
            role.indexes = lookup
    return roles
