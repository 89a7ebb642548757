"""Where the bytes on disk go. The parts always add up to the size of the files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.analysis.checks.leftovers import unused_assets
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.checkpoint.shard import ShardTensor
from savedmodel_explorer.formats.checkpoint.slices import pieces_of
from savedmodel_explorer.jobs import UNWATCHED
from savedmodel_explorer.locating import location
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import (
    DEBUG_INFO,
    FINGERPRINT,
    KERAS_METADATA,
    TENSORS,
    Document,
)
from savedmodel_explorer.model.lazy import once_per_owner
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    FileRef,
    FunctionRef,
    ObjectRef,
    OpRef,
    Ref,
    TensorRef,
)

WEIGHTS, OPTIMIZER, DUPLICATES = "weights", "optimizer state", "duplicates"
CONSTANTS, FUNCTIONS, METADATA = "graph constants", "function bodies", "metadata"
ASSETS, LEFTOVERS = "assets", "leftovers"
CLASSES = (WEIGHTS, OPTIMIZER, DUPLICATES, CONSTANTS, FUNCTIONS, METADATA, ASSETS, LEFTOVERS)
_CLASS_OF_ROLE = {
    weights.OPTIMIZER: OPTIMIZER,
    weights.METRIC: OPTIMIZER,
    weights.DUPLICATE: DUPLICATES,
}
_LISTED_CONSTANT_BYTES = 1024
_INDEX = "variables/variables.index"


@dataclass(slots=True)
class Part:
    size_class: str
    name: str
    nbytes: int
    ref: Ref


@dataclass
class Sizes:
    total: int
    classes: dict[str, list[Part]]
    """Both the classes and their parts go from the largest down."""
    problem: ExplorerError | None = None
    """The first reason why some bytes of a data file cannot be put down to their tensor."""

    def bytes_of(self, size_class: str) -> int:
        return sum(part.nbytes for part in self.classes[size_class])

    def as_json(self) -> dict[str, Any]:
        classes = [
            {"class": name, "bytes": self.bytes_of(name)}
            | {"parts": [{"name": part.name, "bytes": part.nbytes} for part in parts]}
            for name, parts in self.classes.items()
        ]
        return {"bytes": self.total, "classes": classes}


def _graph_parts(document: Document, computation: Computation) -> Iterator[Part]:
    library = computation.graph.library.function
    for function in (TOP_LEVEL, *computation.positions):
        UNWATCHED.step()
        ops, title = computation.ops(function), naming.function_title(function)
        whole = (
            len(library[computation.positions[function]])
            if function
            else sum(op.ByteSize() for op in ops)
        )
        small = 0
        for op in (op for op in ops if op.op == "Const" and "value" in op.attr):
            size = op.attr["value"].ByteSize()
            whole -= size
            if size < _LISTED_CONSTANT_BYTES:
                small += size
            else:
                yield Part(CONSTANTS, f"{op.name} in {title}", size, OpRef(function, op.name))
        yield Part(CONSTANTS, f"small constants in {title}", small, FunctionRef(function))
        yield Part(FUNCTIONS, function or title, max(0, whole), FunctionRef(function))


def _tensor_parts(document: Document) -> tuple[dict[Path | None, list[Part]], ExplorerError | None]:
    """By file, and the problem of the first tensor that cannot be read."""
    by_file: dict[Path | None, list[Part]] = {}
    first_problem = None
    if not document.tensors:
        return by_file, None
    if document.kind == location.GRAPH_DEF:  # its constants are counted with the graph
        problems = (tensor.problem() for tensor in UNWATCHED.each(document.tensors.values()))
        return by_file, next(filter(None, problems), None)
    values = {value.key: value for value in weights.inventory(document).values}
    for key in UNWATCHED.each(document.tensors):
        if value := values.get(key):
            size_class = _CLASS_OF_ROLE.get(value.role, WEIGHTS)
            name = naming.described_path(document, value.node)
            ref: Ref = ObjectRef(value.node)
        else:
            size_class, name, ref = (
                METADATA if key.startswith("_CHECK") else WEIGHTS,
                key,
                TensorRef(key),
            )
        pieces = pieces_of(tensor := document.tensors[key])
        if problem := tensor.problem():
            first_problem = first_problem or problem
            pieces = [piece for piece in pieces if not piece.problem()]
        for piece in pieces:
            file = piece.shard.path if isinstance(piece, ShardTensor) else piece.file
            by_file.setdefault(file, []).append(Part(size_class, name, piece.nbytes, ref))
    return by_file, first_problem


def _class_of_file(
    document: Document, name: str, path: Path, unused: set[Path], damaged: bool
) -> str:
    if name.startswith(("assets/", "assets.extra/")):
        return LEFTOVERS if path in unused else ASSETS
    if document.tensors:
        listing, data = document.tensors.files[:1], path in document.tensors.files[1:]
    else:
        listing, data = [], name.startswith("variables/variables.data-")
    if data and damaged:
        return WEIGHTS
    described = (FINGERPRINT, KERAS_METADATA, DEBUG_INFO, "tfhub_module.pb", _INDEX)
    return METADATA if name in described or path in (document.graph_file, *listing) else LEFTOVERS


@once_per_owner
def sizes(document: Document) -> Sizes:
    inside, problem = _tensor_parts(document)
    problem = document.problems.get(TENSORS) or problem
    if document.computation:
        inside[document.graph_file] = list(_graph_parts(document, document.computation))
    unused = set(unused_assets(document)) if document.is_saved_model and document.meta else set()
    classes: dict[str, list[Part]] = {name: [] for name in CLASSES}
    for path, stamp in document.files.items():
        parts, name = inside.get(path, []), naming.ref_text(document, FileRef(path))
        claimed = sum(part.nbytes for part in parts)
        # A compressed or text file is shared out in proportion to the decoded sizes.
        decoded = document.model.ByteSize() if path == document.graph_file else 0
        if (scale := max(claimed, decoded or stamp.size)) != stamp.size:
            for part in parts:
                part.nbytes = part.nbytes * stamp.size // scale
        rest = stamp.size - sum(part.nbytes for part in parts)
        size_class = _class_of_file(document, name, path, unused, bool(problem))
        for part in (
            *parts,
            Part(size_class, f"rest of {name}" if parts else name, rest, FileRef(path)),
        ):
            if part.nbytes:
                classes[part.size_class].append(part)
    ordered = sorted(classes.items(), key=lambda item: -sum(part.nbytes for part in item[1]))
    return Sizes(
        sum(stamp.size for stamp in document.files.values()),
        {name: sorted(parts, key=lambda part: -part.nbytes) for name, parts in ordered if parts},
        problem,
    )
