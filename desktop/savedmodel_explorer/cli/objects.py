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


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `objects` command."""
    common.add_model(parser)
    parser.add_argument(
        "--raw", action="store_true", help="show Keras and TensorFlow bookkeeping too"
    )


def _print_tree(document: Document, raw: bool) -> None:
    tree = ObjectTree(document, raw)
    pending = [(position, 0) for position in reversed(tree.top())]
    while pending:
        position, depth = pending.pop()
        cells = "  ".join(filter(None, tree.cells(position)))
        deep = f"[{depth}] " if depth > _DEEPEST_INDENT else ""
        terminal.say_lines(
            "  " * min(depth, _DEEPEST_INDENT) + deep + printable(shorten(cells, 400))
        )
        pending += [(child, depth + 1) for child in reversed(tree.children(position))]


def _print_json(document: Document, problems: list[ExplorerError]) -> None:
    """Object by object, since the paths of a deep graph can outgrow memory."""
    terminal.clear_progress()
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
    if not (document.meta and document.meta.object_graph_def.nodes):
        problems += document.problems(Part.TENSORS, Part.OBJECTS)
    if options.json:
        _print_json(document, problems)
    else:
        _print_tree(document, options.raw)
    return common.warn_of(problems)
