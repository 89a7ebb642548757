"""Gather what a person needs to know before filling in a model's inputs."""

import os
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.analysis.about.about import ends_of
from savedmodel_explorer.analysis.calls.inputs import SUFFIXES
from savedmodel_explorer.analysis.calls.sample import Call, any_call
from savedmodel_explorer.analysis.calls.sentences import input_for_ids, tokenizer_near
from savedmodel_explorer.base.text import type_text
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import graph_document
from savedmodel_explorer.schema import dtypes


class Field(NamedTuple):
    """One input of the form, with a hint on how to fill it in."""

    key: str
    type_text: str
    hint: str
    preprocessing: str | None
    takes_text: bool
    takes_images: bool


class InputForm(NamedTuple):
    """The fields of one call, with the tokenizer and the sample file found near the model."""

    call: Call
    fields: list[Field]
    tokenizer: Path | None
    sample: Path | None
    """A file named `sample` beside a model is offered as its input."""


def _sample_beside(document: Document) -> Path | None:
    own = document.location.folder
    # A SavedModel is a folder, so a file beside it lies in the parent folder.
    folders = (own, own.parent) if document.owns_its_folder else (own,)
    for folder in folders:
        for suffix in SUFFIXES:
            path = folder / f"sample{suffix}"
            if os.path.isfile(path):
                return path
    return None


def input_form(document: Document, signature: str | None) -> InputForm:
    """Describe each input of a signature, so that a person can fill it in."""
    call = any_call(graph_document(document), signature)
    fields = []
    # Unlike `any_call`, `ends_of` finds the graph beside a checkpoint by itself.
    preprocessing = ends_of(document).preprocessing
    ids_input = input_for_ids(call)
    for sample in call.inputs:
        takes_ids = sample is ids_input
        takes_text = takes_ids or (sample.dtype == "string" and not sample.role.is_image)
        is_numeric = dtypes.is_inexact(sample.dtype) or sample.dtype == "uint8"
        # A free size is at least 1 in a sample, so a 0 marks an input that is declared empty.
        takes_images = is_numeric and len(sample.shape) > 2 and sample.shape[-1] > 0
        hint = f"A file, a list of values, or np.ones({tuple(sample.shape)})"
        if sample.examples:
            hint = 'A CSV file, or records such as [{"age": [22.0]}]'
        # Three axes can hold an image too, but may as well be a batch of sequences.
        elif sample.role.is_image or (takes_images and len(sample.shape) == 4):
            hint = "Drop an image, or a folder of images"
        elif takes_text:
            hint = "Type a sentence, or drop a text file"
            if takes_ids:
                hint += ", or type ids such as [[1, 2]]"
        elif sample.role.is_mask:
            hint = "Leave it empty to cover all tokens"
        declared_type = type_text(sample.dtype, sample.declared)
        fields.append(
            Field(
                sample.key,
                declared_type,
                hint,
                preprocessing.get(sample.key),
                takes_text,
                takes_images,
            )
        )
    return InputForm(call, fields, tokenizer_near(document), _sample_beside(document))
