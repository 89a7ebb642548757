"""List a document's vocabularies, whatever holds them."""

from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.vocabularies.from_tables import (
    checkpoint_vocabularies,
    graph_vocabularies,
)
from savedmodel_explorer.model.vocabularies.vocabulary import Vocabulary


@once_per_owner
def vocabularies_of(document: Document) -> list[Vocabulary]:
    """List the vocabularies in a model's tokenizer, layers, tables or checkpoint, unread."""
    # Only a pretrained model has a publisher: a Hugging Face folder or a keras-hub preset.
    if document.publisher:
        from savedmodel_explorer.model.vocabularies.from_tokenizers import tokenizer_vocabularies

        return list(tokenizer_vocabularies(document, document.publisher))
    if document.keras_file:
        from savedmodel_explorer.model.vocabularies.from_layers import layer_vocabularies

        return list(layer_vocabularies(document))
    if document.ops:
        return list(graph_vocabularies(document, document.ops))
    return list(checkpoint_vocabularies(document.tensors)) if document.tensors else []
