"""These functions give things the names that people see, and find them by those names."""

import keyword
import re

from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.graph import ROOT, ObjectInfo, ObjectKind
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    FileRef,
    FunctionRef,
    ModelRef,
    ObjectRef,
    OpRef,
    Ref,
    SignatureRef,
    TensorRef,
)

_GENERATED = re.compile(r"__inference_(.+)_[0-9]+")
_MOST_STEPS = 12
_POSITIONAL = re.compile(r"layer(_with_weights)?-[0-9]+")


def function_title(name: str) -> str:
    """Without the prefix and number that tracing adds."""
    if name == TOP_LEVEL:
        return "top-level graph"
    generated = _GENERATED.fullmatch(name)
    return generated[1] if generated else name


def edge_label(edge_name: str, info: ObjectInfo) -> str:
    """A position says little, so the object's own name is added to it."""
    if info.name and _POSITIONAL.fullmatch(edge_name):
        return f"{info.name} ({edge_name})"
    if info.name not in ("", "Variable") and edge_name.isdigit() and "vars/" not in info.name:
        return f"{edge_name}: {'/'.join(info.name.split('/')[-2:])}"
    return edge_name


def described_path(document: Document, node: int) -> str:
    """A variable's own name where its path is only positions, else its path."""
    path, name = document.tree.path(node), document.objects.info(node).name
    positional = any(step.isdigit() or _POSITIONAL.fullmatch(step) for step in path.split("/"))
    return name if positional and "/" in name and "vars/" not in name else path


def ref_text(document: Document, ref: Ref) -> str:
    match ref:
        case ObjectRef(node):
            return document.tree.path(node)
        case TensorRef(key) | SignatureRef(key):
            return key
        case FunctionRef(name):
            return name or function_title(name)
        case OpRef(function, name):
            return f"{name} in {function}" if function else name
        case FileRef(path):
            folder = document.location.folder
            return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)
    return document.location.title


def find_ref(document: Document, text: str) -> Ref | None:
    """What an object path, tensor key, signature key or function name stands for."""
    if (node := document.tree.find(text.strip("/"))) is not None:
        return ObjectRef(node)
    if text in document.signatures:
        return SignatureRef(text)
    if document.tensors and text in document.tensors:
        return TensorRef(text)
    if document.computation and text in document.computation.positions:
        return FunctionRef(text)
    return None


def same_ref_in(document: Document, ref: Ref, other: Document) -> Ref:
    """The nearest thing to `ref` in another version of the document."""
    if isinstance(ref, ObjectRef):
        node = other.tree.find(document.tree.path(ref.node))
        return ModelRef() if node is None else ObjectRef(node)
    is_lasting = isinstance(ref, TensorRef | SignatureRef)
    return ref if is_lasting and exists(other, ref) else ModelRef()


def node_of(document: Document, ref: Ref) -> int | None:
    if isinstance(ref, TensorRef):
        return weights.inventory(document).node_of_key.get(ref.key)
    return ref.node if isinstance(ref, ObjectRef) and document.objects.has(ref.node) else None


def python_expression(document: Document, node: int, root: str = "") -> str | None:
    """How to reach an object from the result of tf.saved_model.load, or from a Checkpoint."""
    graph, tree = document.objects, document.tree
    if not graph.stored:
        keys = graph.keys(node)
        if not keys or not isinstance(document.tensors, Bundle):
            return None
        return f"tf.train.load_variable({str(document.tensors.prefix)!r}, {keys[0]!r})"
    chain = tree.chain(node)
    if chain[0] != ROOT:
        return None
    text = root or ("model" if document.meta else "checkpoint")
    for step in chain[1:]:
        name, holder = tree.edge_name[step], graph.info(tree.parent[step]).kind
        if slot := tree.slot_at.get(step):
            nested = any(link in tree.slot_at for link in tree.chain(slot.optimizer))
            optimizer = None if nested else python_expression(document, slot.optimizer, root)
            text = f"{optimizer or 'optimizer'}.get_slot({text}, {name!r})"
        elif holder == ObjectKind.LIST and name.isascii() and name.isdigit():
            text += f"[{int(name)}]"
        elif holder == ObjectKind.DICT:
            text += f"[{name!r}]"
        elif name.isidentifier() and not keyword.iskeyword(name):
            text += f".{name}"
        else:
            text = f"getattr({text}, {name!r})"
    return text


def steps_to(document: Document, ref: Ref) -> list[tuple[str, Ref]]:
    """From the model itself down to the thing, each with its name."""
    steps: list[tuple[str, Ref]] = [(document.location.title, ModelRef())]
    if isinstance(ref, ObjectRef):
        tree = document.tree
        steps += [
            (
                edge_label(tree.edge_name[n] or tree.step_name(n), document.objects.info(n)),
                ObjectRef(n),
            )
            for n in tree.chain(ref.node)[-_MOST_STEPS:]
        ]
    elif isinstance(ref, OpRef):
        steps += [(function_title(ref.function), FunctionRef(ref.function)), (ref.name, ref)]
    elif ref != ModelRef():
        steps.append((ref_text(document, ref), ref))
    return steps


def exists(document: Document, ref: Ref) -> bool:
    """A damaged file can point at things that it does not hold."""
    if isinstance(ref, ObjectRef):
        return document.objects.has(ref.node)
    if isinstance(ref, TensorRef):
        return ref.key in (document.tensors or ())
    return not isinstance(ref, SignatureRef) or ref.key in document.signatures
