"""Read what a pretrained model says about itself, whichever library and format stored that."""

import re
from dataclasses import dataclass, field
from typing import Any

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.formats.keras.pretrained import Publisher
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.keras.config import as_dict, as_list
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.objects.graph import ROOT

# Each family of transformers and of keras-hub has its own key for these.
_BLOCKS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers")
_DECODER_BLOCKS = ("num_decoder_layers", "decoder_layers")
_WIDTH = ("hidden_size", "n_embd", "dim", "d_model", "emb_dim", "hidden_dim")
_HEADS = (
    "num_attention_heads",
    "n_head",
    "n_heads",
    "num_heads",
    "encoder_attention_heads",
    "num_query_heads",
)
_LENGTH = ("max_position_embeddings", "n_positions", "max_sequence_length")
_POSITIONS_START_AT_TWO = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer")
"""These families number their positions from 2, so two of the stated ones take no token."""
_WITHOUT_A_LIMIT = ("t5", "mt5", "xlnet")
"""These families use relative positions, so a stated number of positions is no limit."""
_TOKEN_EMBEDDING = re.compile(
    r"(^|/)(word_embeddings?|wte|shared|token_embedding|reversible_embedding|embed_tokens)/\w+$"
    r"|(^|/)embeddings/weight$"
)
"""The names that the two libraries give their tables of tokens."""
_GENERIC_CLASSES = ("Functional", "Sequential", "Model")
"""These classes of Keras say nothing about a model's architecture."""


@dataclass(frozen=True)
class Card:
    """A pretrained model's architecture and settings, read alike for every family."""

    architecture: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    publisher: Publisher | None = None

    def _first_positive_setting(self, *keys: str) -> int | None:
        for key in keys:
            value = self.settings.get(key)
            if type(value) is int and value > 0:
                return value
        return None

    @property
    def blocks(self) -> int | None:
        """The number of transformer layers, which are the encoder's where there are two stacks."""
        return self._first_positive_setting(*_BLOCKS)

    @property
    def decoder_blocks(self) -> int | None:
        return self._first_positive_setting(*_DECODER_BLOCKS)

    @property
    def width(self) -> int | None:
        """The size of the hidden state."""
        return self._first_positive_setting(*_WIDTH)

    @property
    def heads(self) -> int | None:
        """The number of attention heads."""
        return self._first_positive_setting(*_HEADS)

    @property
    def tokens(self) -> int | None:
        """The size of the vocabulary."""
        return self._first_positive_setting("vocab_size", "vocabulary_size")

    @property
    def max_length(self) -> int | None:
        """Return the most tokens that one call takes."""
        family = self.settings.get("model_type")
        positions = self._first_positive_setting(*_LENGTH)
        if positions is None or family in _WITHOUT_A_LIMIT:
            return None
        return positions - 2 if family in _POSITIONS_START_AT_TWO else positions

    @property
    def is_classifier(self) -> bool:
        return self.architecture.endswith(("Classification", "Classifier"))

    @property
    def class_names(self) -> list[str]:
        """List the names by class number, placeholders such as LABEL_0 included.

        The list is empty unless the keys of id2label are "0", "1" and so on, in any order.
        """
        names = as_dict(self.settings.get("id2label"))
        numbers = [str(number) for number in range(len(names))]
        return [str(names[number]) for number in numbers] if names.keys() == set(numbers) else []


def _make_transformers_card(settings: dict[str, Any], class_name: str = "") -> Card:
    architectures = as_list(settings.get("architectures"))
    if architectures and not class_name:
        class_name = str(architectures[0])
    return Card(class_name, settings, Publisher.TRANSFORMERS)


@once_per_owner
def card_of(document: Document) -> Card:
    """Return the model's description, which is empty unless a known library wrote one."""
    file = document.keras_file
    if file and file.publisher == Publisher.TRANSFORMERS:
        return _make_transformers_card(file.card)
    has_object_graph = document.meta and document.meta.object_graph_def.nodes
    entry = as_dict(file.card) if file else {}
    # Only a Keras file or an object graph can have a Keras configuration at its root.
    if not entry and (file or has_object_graph):
        entry = as_dict(document.objects.config(ROOT))
    class_name = str(entry.get("class_name", ""))
    settings = as_dict(entry.get("config"))
    if "model_type" in settings and "transformers_version" in settings:
        return _make_transformers_card(settings, class_name)
    if str(entry.get("module")).startswith(("keras_hub.", "keras_nlp.")):
        backbone = as_dict(as_dict(settings.get("backbone")).get("config"))
        # A preset's card is its task.json, which repeats the backbone's settings. Those of
        # config.json win, since the weights are loaded into what that file describes.
        stored = as_dict(file.config.get("config")) if file and file.card else {}
        return Card(class_name, settings | backbone | stored, Publisher.KERAS_HUB)
    return Card("" if class_name in _GENERIC_CLASSES else class_name)


def token_embedding(document: Document) -> Weight | None:
    """Find the weight that has a row for each token of a pretrained model."""
    matrices = (weight for weight in parameters(document) if len(weight.shape or ()) == 2)
    return next((weight for weight in matrices if _TOKEN_EMBEDDING.search(weight.name)), None)


def head_widths(document: Document) -> set[int | None]:
    """Return the output sizes of the head's matrices.

    Unless it is stored apart, the head is taken to be all but the largest top-level scope.
    """
    weights = parameters(document)
    # keras-hub stores the head's weights apart from the backbone's.
    head = [weight for weight in weights if (weight.key or "").startswith("task/")]
    if not head:
        sizes: dict[str, int] = {}
        for weight in weights:
            scope = _top_scope(weight)
            sizes[scope] = sizes.get(scope, 0) + weight.elements
        trunk = max(sizes, key=lambda scope: sizes[scope], default="")
        head = [weight for weight in weights if _top_scope(weight) != trunk]
    return {weight.shape[-1] for weight in head if weight.shape and len(weight.shape) > 1}


def _top_scope(weight: Weight) -> str:
    return weight.name.partition("/")[0]
