"""Print the object graph as a tree; with --json, print every field of every object."""

import json
from argparse import ArgumentParser, Namespace

from savedmodel_explorer.base.text import printable, shorten
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.presentation.answers.basics import problems_json
from savedmodel_explorer.presentation.answers.objects import concrete_functions_json, objects_json
from savedmodel_explorer.presentation.rows.object_tree import ObjectTree

_DEEPEST_INDENT = 40
"""Deeper rows state their depth and are indented no further, so they stay on the screen."""
_LONGEST_ROW = 400


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `objects` command."""
    common.add_model(parser)
    parser.add_argument(
        "--raw", action="store_true", help="show Keras and TensorFlow bookkeeping too"
    )


def _print_tree(document: Document, raw: bool) -> None:
    tree = ObjectTree(document, raw)
    pending = [(row, 0) for row in reversed(tree.top())]
    while pending:
        row, depth = pending.pop()
        cells = "  ".join(filter(None, tree.cells(row)))
        indent = "  " * min(depth, _DEEPEST_INDENT)
        depth_label = f"[{depth}] " if depth > _DEEPEST_INDENT else ""
        terminal.say_lines(indent + depth_label + printable(shorten(cells, _LONGEST_ROW)))
        pending += [(child, depth + 1) for child in reversed(tree.children(row))]


def _print_json(document: Document, problems: list[ExplorerError]) -> None:
    """Print the JSON one object at a time, since the paths of a deep graph can outgrow memory."""
    terminal.clear_progress()
    # The opening goes out with the first object. Every graph has at least its root.
    separator = '{"objects": [\n'
    for described in objects_json(document):
        terminal.write(separator + json.dumps(described))
        separator = ",\n"
    functions = json.dumps(concrete_functions_json(document))
    damage = json.dumps(problems_json(problems))
    terminal.write(f'],\n"concrete_functions": {functions},\n"problems": {damage}}}\n')


def run(options: Namespace) -> int:
    """Print the objects, and return 1 if damage left them incomplete."""
    document = common.open_named(common.model_path(options), options)
    problems = document.problems(Part.GRAPH)
    # Without a stored object graph, the tree is made from the checkpoint or the weights.
    if not (document.meta and document.meta.object_graph_def.nodes):
        problems += document.problems(Part.TENSORS, Part.OBJECTS)
    if options.json:
        _print_json(document, problems)
    else:
        _print_tree(document, options.raw)
    return common.warn_of(problems)
