"""Arguments and endings that several commands share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from savedmodel_explorer.cli import terminal
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.jobs import Job
from savedmodel_explorer.locating.locate import locate
from savedmodel_explorer.locating.location import FOLDER, SAVED_MODEL
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import default_member, open_document, read_document
from savedmodel_explorer.text import listed


def add_tag_set(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tag_set", metavar="TAGS", help="which meta graph (default: serve, else the first)"
    )


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="any path into a model")
    parser.add_argument("--dir", metavar="PATH", help="the same, as saved_model_cli spells it")
    add_tag_set(parser)


def model_path(options: Namespace) -> str:
    if (options.path is None) == (options.dir is None):
        raise wrong_call("Name one model", "Give its path, or --dir PATH.")
    return str(options.dir if options.path is None else options.path)


def open_named(path: str, options: Namespace, job: Job) -> Document:
    document = open_document(path, options.tag_set, job)
    if others := document.location.others:
        names = listed(str(other.shown_path) for other in others)
        terminal.warn(f"Reading {document.location.shown_path}. Also there: {names}")
    return document


def open_export(path: str, options: Namespace, job: Job) -> Document:
    """In a folder that holds both checkpoints and exports, only an export can be called."""
    where = locate(path, job)
    exports = tuple(other for other in where.others if other.kind == SAVED_MODEL)
    if exports and where.kind != SAVED_MODEL:
        where = default_member(replace(where, kind=FOLDER, others=exports))
        terminal.warn(f"Reading {where.shown_path}")
    return read_document(default_member(where), options.tag_set, job)


def problems_of(document: Document, *parts: str) -> list[ExplorerError]:
    return [document.problems[part] for part in parts if part in document.problems]


def problems_json(problems: Iterable[ExplorerError]) -> list[dict[str, str]]:
    return [{"code": error.code, "message": str(error)} for error in problems]


def finish(
    options: Namespace, answer: dict[str, Any], problems: Iterable[ExplorerError] = ()
) -> int:
    """Print the JSON if it was asked for; the status says whether damage left it incomplete."""
    problems = list(problems)
    if options.json:
        terminal.print_json(answer | {"problems": problems_json(problems)})
    for error in problems:
        terminal.warn(str(error))
    return 1 if problems else 0
