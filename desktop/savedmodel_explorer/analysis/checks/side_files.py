"""Check a pretrained model's configuration, tokenizer and labels against its weights."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from savedmodel_explorer.analysis.about.labels import class_counts, labels_of
from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import (
    Context,
    Evidence,
    Finding,
    NotRun,
    from_error,
)
from savedmodel_explorer.base.text import counted, listed, shape_text
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.keras.pretrained import CONFIG, Publisher, read_json
from savedmodel_explorer.model.card import Card, card_of, head_widths, token_embedding
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.model.vocabularies.listing import vocabularies_of

_NUMBERED_BLOCK = re.compile(r"(.*?\b(?:layers?|h|blocks?))(?:_\._|\.)([0-9]+)/")
"""Captures the list and the number in a transformers weight's name.

BERT has encoder/layer_._3/, GPT-2 has h_._3/, and T5 has block_._3/.
"""
_NUMBERED_GROUP = re.compile(r"(\w+/\w+?)(_[0-9]+)?/(?!vars/)")
"""Captures the class and any number in a keras-hub weight's key, as in layers/encoder_3/.

A layer that holds its weights directly, under vars/, is a single layer and no block.
"""
_UNREAD_TOKENIZER_FILES = (".model", ".spm", "merges.txt")
"""The endings of SentencePiece models, and of the merges of a byte-pair encoding."""
_EMBEDDING_WIDTH = re.compile("embed.*(size|dim)")
"""Matches the name of a setting such as embedding_size or word_embed_proj_dim."""


def readable(context: Context) -> Iterator[Finding]:
    """Report side files that do not parse, and list those that are not read."""
    document = context.document
    errors = {error.file: error for error in document.problems(Part.CARD)}
    for name, member in document.side_files.items():
        try:
            if name.endswith(".json"):
                read_json(member)
        except ExplorerError as error:
            # A raised error holds the frames that it passed, and its copy does not.
            errors.setdefault(error.file, error.copy())
    for problem in errors.values():
        # A file that is only a Git LFS pointer is reported by the check "LFS pointers".
        if problem.code != Code.LFS_POINTER:
            yield from_error(problem, Code.SIDE_FILE_CORRUPT)
    unread = [name for name in document.side_files if name.endswith(_UNREAD_TOKENIZER_FILES)]
    unread += document.strangers
    if unread:
        context.report.not_run[listed(unread, 8)] = "such files are not read"


def _block_counts(document: Document) -> set[int]:
    """Count the members of each list of blocks that the weights are stored in."""
    lists: dict[str, set[str]] = defaultdict(set)
    is_preset = document.publisher == Publisher.KERAS_HUB
    for weight in parameters(document):
        if is_preset:
            match = _NUMBERED_GROUP.match(weight.key or "")
        else:
            match = _NUMBERED_BLOCK.match(weight.name)
        if not match:
            continue
        list_name, number = match.groups()
        # A task's head and a LoRA adapter are no blocks of the backbone.
        if not list_name.startswith(("task/", "lora/")):
            lists[list_name].add(number)
    counts = [len(members) for members in lists.values()]
    # A preset may build its blocks from several classes.
    if is_preset and counts:
        counts.append(sum(counts))
    return set(counts)


def _misfits(context: Context, card: Card) -> Iterator[str]:
    """Describe each size in the configuration that the weights contradict."""
    document, settings = context.document, card.settings
    if (table := token_embedding(document)) and table.shape and card.tokens and card.width:
        # Some families embed tokens in fewer dimensions than they compute in.
        other_widths = [value for key, value in settings.items() if _EMBEDDING_WIDTH.search(key)]
        widths = [card.width, *other_widths]
        if table.shape[0] != card.tokens or table.shape[1] not in widths:
            sizes = f"{card.tokens:,} tokens of width {card.width:,}"
            yield f"it asks for {sizes}, and {table.name} is {shape_text(table.shape)}"
    elif card.width:
        shapes = (weight.shape or () for weight in parameters(document))
        if not any(card.width in shape for shape in shapes):
            yield f"it asks for a width of {card.width:,}, which no weight has"
    classes = len(card.class_names) or settings.get("num_classes")
    heads = head_widths(document)
    if card.is_classifier and type(classes) is int and heads and classes not in heads:
        yield f"it has {classes:,} classes, and no layer of the head gives that many"
    counts = _block_counts(document)
    # ALBERT runs each stored block several times. These are its settings in the two libraries.
    shares_blocks = "num_hidden_groups" in settings or "num_groups" in settings
    if not card.blocks or not counts or shares_blocks:
        context.report.not_run["the number of blocks"] = "this family stores them in its own way"
        return
    for blocks in (card.blocks, card.decoder_blocks):
        if blocks and blocks not in counts:
            yield f"it asks for {counted(blocks, 'block')}, and the weights have {max(counts)}"


def config_fits(context: Context) -> Iterator[Finding]:
    """Report sizes in a pretrained model's configuration that its weights contradict."""
    document = context.document
    if not document.publisher:
        return
    context.require_index()
    if document.damage(Part.CARD):
        raise NotRun("the configuration is unreadable")
    if misfits := list(_misfits(context, card_of(document))):
        evidence = [Evidence(text, FileRef(document.location.folder / CONFIG)) for text in misfits]
        message = f"{CONFIG} contradicts the weights: {misfits[0]}."
        fix = "Take the configuration and the weights from one save."
        yield Finding(Code.VARIABLES_MISMATCH, message, evidence, fix)


def tokenizer_fits(context: Context) -> Iterator[Finding]:
    """Report a tokenizer that gives ids for which the embedding has no row."""
    document = context.document
    if not document.publisher:
        return
    for vocabulary in vocabularies_of(document):
        if not (table := vocabulary.embedding) or not table.shape:
            raise NotRun("the embedding of the tokens was not found")
        ids = vocabulary.tokens.ids
        rows = table.shape[0] or 0
        if ids and ids[-1] >= rows:
            rowless_token = vocabulary.tokens.texts[bisect_left(ids, rows)]
            message = f"{vocabulary.source} gives ids up to {ids[-1]:,}, and {table.name} has "
            message += f"{rows:,} rows, so a text with a token such as {rowless_token!r} fails."
            yield Finding(
                Code.TOKENIZER_TOO_LARGE, message, [Evidence(vocabulary.source, vocabulary.ref)]
            )


def labels_fit(context: Context) -> Iterator[Finding]:
    """Report a labels.txt that has another number of names than the model has classes."""
    labels = labels_of(context.document)
    if labels and labels.source and not labels.fit:
        counts = " or ".join(str(count) for count in class_counts(context.document) if count)
        message = f"{labels.source.name} has {counted(len(labels.names), 'name')}, "
        message += f"and the model gives {counts} values."
        yield Finding(Code.LABELS_MISMATCH, message, [Evidence(labels.source.name)])
