"""The object graph as a tree; with --json, every field of every object."""

import json
import sys
from argparse import ArgumentParser, Namespace

from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.document import GRAPH, OBJECTS, TENSORS, Document
from savedmodel_explorer.presentation.answers import listings
from savedmodel_explorer.presentation.rows.object_tree import ObjectTree
from savedmodel_explorer.text import shorten

_DEEPEST_INDENT = 40


def configure(parser: ArgumentParser) -> None:
    common.add_model(parser)
    parser.add_argument(
        "--raw", action="store_true", help="show Keras and TensorFlow bookkeeping too"
    )


def _print_tree(document: Document, raw: bool) -> None:
    tree = ObjectTree(document, raw)
    pending = [(place, 0) for place in reversed(tree.top())]
    while pending:
        place, depth = pending.pop()
        cells = "  ".join(filter(None, tree.cells(place)))
        deep = f"[{depth}] " if depth > _DEEPEST_INDENT else ""
        terminal.say("  " * min(depth, _DEEPEST_INDENT) + deep + shorten(cells, 400))
        pending += [(child, depth + 1) for child in reversed(tree.children(place))]


def _print_json(document: Document, problems: list[ExplorerError]) -> None:
    """Object by object, since the paths of a deep graph can outgrow memory."""
    terminal.clear_progress()
    separator = '{"objects": [\n'
    for described in listings.objects_json(document):
        sys.stdout.write(separator + json.dumps(described))
        separator = ",\n"
    functions = json.dumps(listings.concrete_functions_json(document))
    damage = json.dumps(common.problems_json(problems))
    print(f'],\n"concrete_functions": {functions},\n"problems": {damage}}}')


def run(options: Namespace) -> int:
    document = common.open_named(common.model_path(options), options, terminal.progress())
    _ = document.objects
    has_own_graph = document.meta and document.meta.object_graph_def.nodes
    problems = common.problems_of(document, GRAPH, *(() if has_own_graph else (TENSORS, OBJECTS)))
    if options.json:
        _print_json(document, problems)
    else:
        _print_tree(document, options.raw)
    for error in problems:
        terminal.warn(str(error))
    return 1 if problems else 0
