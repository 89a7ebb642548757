"""Give things the names that people see."""

import keyword
import re

from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import POSITIONAL, key_name, shown_name
from savedmodel_explorer.model.objects.graph import ROOT, ObjectGraph, ObjectKind
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    EdgeRef,
    FileRef,
    FunctionRef,
    LayerRef,
    ModelRef,
    ObjectRef,
    OpRef,
    Ref,
    SignatureRef,
    TensorRef,
    TokenRef,
)

_GENERATED = re.compile(r"__inference_(.+)_[0-9]+")
"""Matches the name that tracing gives a function, and captures the Python function's own."""
_MOST_STEPS = 12
"""Of the steps that lead down to an object, only the last so many are listed."""
_MOST_CHILDREN_SEARCHED = 16
"""This keeps labelling a huge object cheap, at the risk of missing a later variable."""


def function_title(name: str) -> str:
    """Return a function's name without the prefix and number that tracing adds."""
    if name == TOP_LEVEL:
        return "top-level graph"
    generated = _GENERATED.fullmatch(name)
    return generated.group(1) if generated else name


def _layer_name_from_variables(graph: ObjectGraph, node: int) -> str:
    """Return the innermost scope in the name of an object's first scoped variable, or ""."""
    for _, child in graph.edges[node][:_MOST_CHILDREN_SEARCHED]:
        if not graph.has(child):
            continue
        info = graph.info(child)
        if info.kind == ObjectKind.VARIABLE and "/" in info.name:
            return info.name.split("/")[-2]
    return ""


def edge_label(graph: ObjectGraph, edge_name: str, node: int) -> str:
    """Label an edge, adding the object's own name where the edge is only a position."""
    info = graph.info(node)
    # A graph that is not stored was made up from names, so its edges are names already.
    if not graph.stored or not POSITIONAL.fullmatch(edge_name):
        return edge_name
    if info.kind == ObjectKind.OBJECT:
        # A checkpoint names no layers, but each variable has its layer's name in its own.
        name = _layer_name_from_variables(graph, node)
    else:
        # The innermost scope is kept, as in "dense/kernel".
        name = "/".join(info.name.split("/")[-2:])
    # "Variable" is what TensorFlow calls a variable that was given no name.
    if name in ("", "Variable"):
        return edge_name
    return f"{edge_name}: {name}" if edge_name.isdigit() else f"{name} ({edge_name})"


def ref_text(document: Document, ref: Ref) -> str:
    """Return the exact path, key or name of what a ref points at."""
    match ref:
        case ObjectRef(node):
            return document.tree.path(node)
        case TensorRef(key) | SignatureRef(key):
            return key
        case FunctionRef(name):
            # The top-level graph has "" for its name, so it is given by its title.
            return name or function_title(name)
        case OpRef(function, name):
            return f"{name} in {function}" if function else name
        case LayerRef(names, through) if names:
            return "/".join(names) + (f" … {through}" if through else "")
        case EdgeRef((source_title, _), (target_title, _)):
            return f"{source_title} → {target_title}"
        case TokenRef(_, number):
            return "vocabulary" if number is None else f"token {number}"
        case FileRef(path):
            folder = document.location.folder
            return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)
    return document.location.title


def python_expression(document: Document, node: int, root: str = "") -> str | None:
    """Say how to reach an object from the result of tf.saved_model.load, or a Checkpoint.

    The expression begins with the variable `root`, by default "model" or "checkpoint".
    """
    graph, tree = document.objects, document.tree
    if not graph.stored:
        keys = graph.keys(node)
        if not keys or not isinstance(document.tensors, Bundle):
            return None
        return f"tf.train.load_variable({str(document.tensors.prefix)!r}, {keys[0]!r})"
    chain = tree.chain(node)
    is_orphan = chain[0] != ROOT
    if is_orphan:
        return None
    text = root or ("model" if document.meta else "checkpoint")
    for step in chain[1:]:
        name, holder = tree.edge_name[step], graph.info(tree.parent[step]).kind
        if slot := tree.slot_at.get(step):
            # An optimizer that itself lies under a slot could make this recurse without end.
            nested = any(link in tree.slot_at for link in tree.chain(slot.optimizer))
            optimizer = None if nested else python_expression(document, slot.optimizer, root)
            text = f"{optimizer or 'optimizer'}.get_slot({text}, {name!r})"
        # isdigit alone also passes characters such as a superscript 2, which int refuses.
        elif holder == ObjectKind.LIST and name.isascii() and name.isdigit():
            text += f"[{int(name)}]"
        elif holder == ObjectKind.DICT:
            text += f"[{name!r}]"
        elif name.isidentifier() and not keyword.iskeyword(name):
            text += f".{name}"
        else:
            text = f"getattr({text}, {name!r})"
    return text


def _steps_to_object(document: Document, node: int) -> list[tuple[str, Ref]]:
    tree, name = document.tree, shown_name(document, node)
    chain = tree.chain(node)[-_MOST_STEPS:]
    # An object that no layer gives a name to is shown by its path, with a step for each edge.
    if name == tree.path(node):
        steps: list[tuple[str, Ref]] = []
        for ancestor in chain:
            # No edge leads to the root or to an orphan, but `step_name` names those too.
            edge_name = tree.edge_name[ancestor] or tree.step_name(ancestor)
            steps.append((edge_label(document.objects, edge_name, ancestor), ObjectRef(ancestor)))
        return steps
    parts = name.split("/")
    holders = {shown_name(document, ancestor): ObjectRef(ancestor) for ancestor in chain}
    paths = (tuple(parts[: depth + 1]) for depth in range(len(parts)))
    # A flat list of variables has no object for a layer, so that step points at the layer itself.
    return [(path[-1], holders.get("/".join(path)) or LayerRef(path)) for path in paths]


def shown_text(document: Document, ref: Ref) -> str:
    """Name a thing for a reader. `ref_text` gives the path that a script needs."""
    return shown_name(document, ref.node) if isinstance(ref, ObjectRef) else ref_text(document, ref)


def steps_to(document: Document, ref: Ref) -> list[tuple[str, Ref]]:
    """List the named steps that lead from the model down to a thing."""
    steps: list[tuple[str, Ref]] = [(document.location.title, ModelRef())]
    if isinstance(ref, ObjectRef):
        steps += _steps_to_object(document, ref.node)[-_MOST_STEPS:]
    elif isinstance(ref, LayerRef):
        steps += [(name, LayerRef(ref.path[:depth])) for depth, name in enumerate(ref.path, 1)]
    elif isinstance(ref, OpRef):
        steps += [(function_title(ref.function), FunctionRef(ref.function)), (ref.name, ref)]
    elif isinstance(ref, TensorRef):
        steps.append((key_name(document, ref.key), ref))
    elif ref != ModelRef():
        steps.append((ref_text(document, ref), ref))
    return steps
