"""Say in one line what a model is."""

import re
from collections.abc import Iterator

from savedmodel_explorer.analysis.about.about import Meaning, about, ends_of
from savedmodel_explorer.analysis.about.labels import class_counts, labels_of
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.base.text import counted, listed, shorten
from savedmodel_explorer.model.card import Card
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import every_layer

_SPELLINGS = {"Bert": "BERT", "GPT2": "GPT-2", "Roberta": "RoBERTa", "Albert": "ALBERT"}
_SPELLINGS |= {"Electra": "ELECTRA", "Bart": "BART", "Deberta": "DeBERTa"}
_TASKS = {
    "ForSequenceClassification|TextClassifier|Classifier": "classifier",
    "ForTokenClassification": "token classifier",
    "ForImageClassification|ImageClassifier": "image classifier",
    "ForQuestionAnswering": "question answering model",
    "ForMaskedLM|MaskedLM": "masked language model",
    "LMHeadModel|ForCausalLM|CausalLM": "language model",
    "ForConditionalGeneration|Seq2SeqLM": "sequence-to-sequence model",
    "Model|Backbone": "backbone",
}
"""The words for each task, by the endings of the class names that stand for it."""
_FAMILIES = {
    r"\w*Attention": "attention",
    r"(Conv)?LSTM\w*|GRU|SimpleRNN|RNN": "recurrent",
    r"\w*Conv\w*": "convolutional",
    r"Dense": "dense",
}
"""The families by patterns for their layers' classes. The first that any layer matches wins."""
_TRAIT_WORDS = {"lora": "LoRA"}
_LONGEST_TITLE = 80
_LONGEST_LABEL = 40
_MOST_LABELS = 8


def _pretrained_title(card: Card) -> str:
    """Word an architecture's class name: TFBertForMaskedLM is a "BERT masked language model"."""
    name = card.architecture.removeprefix("TF")
    if not name:
        name = str(card.settings.get("model_type", "Pretrained"))
    family, task = name, "model"
    if match := re.fullmatch(rf"(.+?)({'|'.join(_TASKS)})", name):
        family, ending = match.groups()
        task = next(words for endings, words in _TASKS.items() if ending in endings.split("|"))
    family = re.sub("|".join(_SPELLINGS), lambda word: _SPELLINGS[word.group()], family)
    return f"{family} {task}"


def _describe_sizes(card: Card) -> Iterator[str]:
    if card.blocks and card.decoder_blocks:
        yield f"{card.blocks} encoder and {card.decoder_blocks} decoder blocks"
    elif card.blocks:
        yield counted(card.blocks, "block")
    if card.heads:
        yield counted(card.heads, "head")
    if card.max_length:
        yield f"up to {card.max_length:,} tokens"


def _is_classifier(document: Document) -> bool:
    card = about(document).card
    if card.publisher:
        return card.is_classifier
    meanings = {output.meaning for output in ends_of(document).outputs.values()}
    return bool(meanings & {Meaning.PROBABILITIES, Meaning.LOGITS})


def _plain_title(document: Document) -> tuple[str, list[str]]:
    """Title a model by the classes of its layers, and list its count of layers if it has any."""
    network = network_of(document)
    layers = [layer for _, layer in every_layer(network.model.layers) if not layer.is_input]
    classes = {layer.class_name for layer in layers}
    families = (
        name
        for pattern, name in _FAMILIES.items()
        if any(re.fullmatch(pattern, class_name) for class_name in classes)
    )
    family = next(families, "")
    if _is_classifier(document):
        noun = "classifier"
    elif family:
        noun = "network"
    else:
        noun = "model"
    title = f"{family} {noun}".strip().capitalize()
    if architecture := about(document).card.architecture:
        title += f" ({architecture})"
    if not network.outputs:
        article = "an" if family == "attention" else "a"
        title = f"Weights of {article} {title[0].lower()}{title[1:]}"
    leaves = sum(not layer.layers and not layer.is_op for layer in layers)
    sizes = [counted(leaves, "layer")] if leaves else []
    return title, sizes


def _describe_classes(document: Document) -> str:
    if names := about(document).labels:
        return f"labels {listed((shorten(name, _LONGEST_LABEL) for name in names), _MOST_LABELS)}"
    if not _is_classifier(document):
        return ""
    # Names that fit the outputs were returned above, so any that are found here do not.
    unfit = labels_of(document)
    if unfit and unfit.source:
        return f"{unfit.source.name} has {counted(len(unfit.names), 'name')}, which does not fit"
    counts = [count for count in class_counts(document) if count]
    classes = f"its {counts[0]:,} classes" if len(counts) == 1 else "its classes"
    return f"the file does not store the names of {classes}"


@once_per_owner
def about_sentence(document: Document) -> str:
    """Return a line such as "DistilBERT classifier: 6 blocks, 12 heads; labels NO, YES"."""
    facts = about(document)
    is_pretrained = bool(facts.card.publisher)
    if is_pretrained:
        title, sizes = _pretrained_title(facts.card), list(_describe_sizes(facts.card))
    elif "XlaCallModule" in document.declared_ops:
        title, sizes = "JAX export", ["its computation is StableHLO, which is not read"]
    elif network_of(document).model.layers:
        title, sizes = _plain_title(document)
    else:
        return ""
    sizes += [_TRAIT_WORDS.get(trait, trait) for trait in facts.traits]
    title = shorten(title, _LONGEST_TITLE)
    lead = f"{title}: {', '.join(sizes)}" if sizes else title
    return "; ".join(filter(None, (lead, _describe_classes(document))))
