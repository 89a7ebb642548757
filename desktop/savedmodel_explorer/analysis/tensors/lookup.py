"""Find a document's tensors by whatever name the user has for them."""

from collections.abc import Mapping

from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import find_node, key_names
from savedmodel_explorer.model.parts import Part

_MOST_NAMES_TO_COMPARE = 2000
"""The search for a similar name is slow, so it covers only this many."""


def all_tensors(document: Document) -> list[Tensor]:
    """List a document's stored tensors, or raise if damage has left it without any."""
    if not document.tensors:
        document.require(Part.TENSORS)
        return []
    return list(document.tensors.values())


def find_tensor(document: Document, name: str) -> Tensor:
    """Return the tensor that a name means, or raise with the nearest name as a hint.

    `name` is a stored key, a readable name, or the path of an object that stores one value.
    """
    tensors: Mapping[str, Tensor] = document.tensors or {}
    if name in tensors:
        return tensors[name]
    node = find_node(document, name) if tensors else None
    keys = [] if node is None else [key for key in document.objects.keys(node) if key in tensors]
    if len(keys) == 1:
        return tensors[keys[0]]
    # Damage may be why the name was not found, so it is reported in place of a hint.
    document.require(Part.TENSORS)
    import difflib

    known = [*key_names(document).values(), *tensors]
    # For an object that stores several values, the hint is one of their keys.
    near = keys or [key for key in known if name in key]
    if not near:
        near = difflib.get_close_matches(name, known[:_MOST_NAMES_TO_COMPARE], n=1)
    fix = f"Did you mean {near[0]!r}?" if near else "List the tensors to see their names."
    raise wrong_call(f"No tensor has the name or key {name!r}", fix)
