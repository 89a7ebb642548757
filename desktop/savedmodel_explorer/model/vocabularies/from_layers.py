"""Read vocabularies out of the lookup layers of a Keras file."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from savedmodel_explorer.formats import limits
from savedmodel_explorer.formats.members import Member
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import LayerSettings, as_dict, as_list
from savedmodel_explorer.model.keras.text import has_stock_splitting, split_text
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Layer, Weight, every_layer
from savedmodel_explorer.model.objects.keras_objects import KerasObjects
from savedmodel_explorer.model.refs import LayerRef
from savedmodel_explorer.model.vocabularies.vocabulary import Tokens, Vocabulary

_LOOKUPS = ("TextVectorization", "StringLookup", "IntegerLookup")
_KEEPING_IDS = ("Flatten", "Reshape", "Identity", "RepeatVector", "Permute")
"""The layers that only rearrange or repeat their input, so that ids stay ids."""


def _special_tokens(layer: Layer) -> tuple[list[Any], list[Any]]:
    """Return the mask tokens and the unknown tokens, which in that order start a vocabulary."""
    settings = layer.settings
    # A TextVectorization has no such setting, and always masks the empty string.
    mask = settings.get("mask_token", "" if layer.class_name == "TextVectorization" else None)
    # Keras gives the mask token an id only in the output mode "int".
    has_mask = mask is not None and settings.get("output_mode", "int") == "int"
    slots = settings.get("num_oov_indices", 1)
    # A file may state any number, and a list of that length is made below.
    slots = min(slots, limits.TOKENS) if type(slots) is int else 1
    masks = [mask] if has_mask else []
    return masks, [settings.get("oov_token", "[UNK]")] * slots


def _read_listed_tokens(tokens: list[Any], special: list[Any]) -> Tokens:
    """Number the tokens of a configuration, after the special ones if it leaves those out."""
    whole = tokens if tokens[: len(special)] == special else special + tokens
    return Tokens(list(map(str, whole)), range(len(whole)))


def _read_member_tokens(member: Member, is_keras_3: bool) -> Tokens:
    """Read a vocabulary file. It holds the special tokens too, so a line's number is its id."""
    text = member.read().decode(errors="backslashreplace")
    # Keras 3 ends a line at any kind of line break, and drops the blank lines at the end.
    texts = text.rstrip("\r\n").splitlines() if is_keras_3 else text.split("\n")
    return Tokens(texts, range(len(texts)))


def lookup_layers(document: Document) -> Iterator[tuple[tuple[str, ...], Layer, str]]:
    """Yield each lookup layer of a Keras file, with its path and the name of its asset."""
    graph = document.objects
    if isinstance(graph, KerasObjects):
        for path, layer in every_layer(network_of(document).model.layers):
            if layer.class_name in _LOOKUPS:
                # A layer with no group, as in an .h5 file, gets a name that matches no asset.
                group = None if layer.node is None else graph.groups.get(layer.node)
                yield path, layer, f"assets/{group}/vocabulary.txt"


def _tokenize(
    settings: LayerSettings, read: Callable[[], Tokens], unknown_id: int | None, text: str
) -> list[tuple[str, int | None]]:
    vocabulary = read()
    ids = dict(zip(vocabulary.texts, vocabulary.ids, strict=True))
    tokens = (
        token.decode(errors="replace")
        for token in split_text(settings, text.encode(errors="replace"))
    )
    return [(token, ids.get(token, unknown_id)) for token in tokens]


def _find_embedding(layer: Layer, siblings: list[Layer]) -> Weight | None:
    """Find the matrix of the first Embedding that a lookup layer's ids reach unchanged."""
    carriers = {layer.name}
    for other in siblings:
        if carriers.intersection(other.inputs):
            if other.class_name == "Embedding":
                return next(iter(other.own_weights), None)
            if other.class_name in _KEEPING_IDS:
                carriers.add(other.name)
    return None


def layer_vocabularies(document: Document) -> Iterator[Vocabulary]:
    """Yield a vocabulary for each lookup layer whose tokens are in an asset or its settings."""
    network = network_of(document)
    is_keras_3 = document.keras_version.startswith("3")
    for path, layer, name in lookup_layers(document):
        stored = layer.settings.get("vocabulary")
        masks, unknown = _special_tokens(layer)
        # Keras wraps a vocabulary that it was given as an array.
        wrapped = as_dict(as_dict(stored).get("config")).get("value")
        tokens = as_list(wrapped or stored)
        if member := document.members.get(name):
            source = name
            read = partial(_read_member_tokens, member, is_keras_3)
        elif tokens:
            source = "the configuration"
            read = partial(_read_listed_tokens, tokens, masks + unknown)
        else:
            continue
        holder = network.find(path[:-1])
        embedding = _find_embedding(layer, holder.layers if holder else [])
        # With several slots for unknown tokens, each token's own value picks one of them.
        unknown_id = len(masks) if len(unknown) == 1 else None
        tokenize = None
        if layer.class_name == "TextVectorization" and has_stock_splitting(layer.settings):
            tokenize = partial(_tokenize, layer.settings, read, unknown_id)
        yield Vocabulary(layer.name, source, read, LayerRef(path), embedding, unknown_id, tokenize)
