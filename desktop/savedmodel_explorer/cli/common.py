"""Add the arguments, open the models and report the damage that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from savedmodel_explorer.base.text import listed
from savedmodel_explorer.cli import terminal
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import files
from savedmodel_explorer.locating.locate import locate
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import (
    callable_member,
    default_member,
    open_document,
    read_document,
)

_WHICH_GRAPH = "which meta graph (default: serve, else the first)"


def add_tag_set(parser: ArgumentParser, meaning: str = _WHICH_GRAPH) -> None:
    """Add the --tag_set flag, with `meaning` as its help."""
    parser.add_argument("--tag_set", metavar="TAGS", help=meaning)


def add_model(parser: ArgumentParser, tags_meaning: str = _WHICH_GRAPH) -> None:
    """Add the arguments that name a model: its path or --dir, and --tag_set."""
    parser.add_argument("path", nargs="?", metavar="PATH", help="any path into a model")
    parser.add_argument("--dir", metavar="PATH", help="the same, as saved_model_cli spells it")
    add_tag_set(parser, tags_meaning)


def model_path(options: Namespace) -> str:
    """Return the path given by position or by --dir, and raise unless there is exactly one."""
    given = [path for path in (options.path, options.dir) if path is not None]
    if len(given) != 1:
        raise wrong_call("Name one model", "Give its path, or --dir PATH.")
    return str(given[0])


def open_named(path: str, options: Namespace) -> Document:
    """Open the model at a path, and warn if other models lie there too."""
    document = open_document(path, options.tag_set)
    if others := document.location.others:
        names = listed(str(other.shown_path) for other in others)
        terminal.warn(f"Reading {document.location.shown_path}. Also there: {names}")
    return document


def locate_callable(path: str) -> Location:
    """Find the model to call behind a path, and warn if it is not the default one."""
    where = locate(path)
    export = callable_member(where)
    if export.path != default_member(where).path:
        terminal.warn(f"Reading {export.shown_path}")
    return export


def open_callable(path: str, options: Namespace) -> Document:
    """Open the model that `locate_callable` finds."""
    return read_document(locate_callable(path), options.tag_set)


def warn_of(problems: Sequence[ExplorerError]) -> int:
    """Print each problem, and return the status 1 if damage left the answer incomplete."""
    for error in problems:
        terminal.warn(str(error))
    return 1 if problems else 0


def read_given(name: str) -> bytes:
    """Read a whole file, or standard input if the name is a dash."""
    if name != "-":
        return files.read_whole(Path(name))
    if sys.stdin is None:
        raise wrong_call("Standard input is closed", "Name a file in place of the dash.")
    return sys.stdin.buffer.read()
