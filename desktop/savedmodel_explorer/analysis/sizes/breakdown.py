"""Share out the bytes on disk. The items always add up to the files' size."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from savedmodel_explorer.analysis.browsing import naming
from savedmodel_explorer.analysis.checks.leftovers import unused_assets
from savedmodel_explorer.analysis.sizes.keras_configs import config_settings, metadata_settings
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.checkpoint.bundle import Bundle
from savedmodel_explorer.formats.checkpoint.shard import ShardTensor
from savedmodel_explorer.formats.checkpoint.slices import pieces_of
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.formats.keras.pretrained import CONFIG
from savedmodel_explorer.model import weights
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.naming import node_name
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.ops.computation import Computation
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.refs import (
    TOP_LEVEL,
    FileRef,
    FunctionRef,
    ObjectRef,
    OpRef,
    Ref,
    TensorRef,
)
from savedmodel_explorer.model.weights import Role


class SizeClass(StrEnum):
    """A kind of content that bytes on disk are put down to."""

    WEIGHTS = "weights"
    OPTIMIZER = "optimizer state"
    DUPLICATES = "duplicates"
    CONSTANTS = "graph constants"
    FUNCTIONS = "function bodies"
    METADATA = "metadata"
    ASSETS = "assets"
    LEFTOVERS = "leftovers"


_CLASS_OF_ROLE = {
    Role.OPTIMIZER: SizeClass.OPTIMIZER,
    Role.METRIC: SizeClass.OPTIMIZER,
    Role.DUPLICATE: SizeClass.DUPLICATES,
}
_LISTED_CONSTANT_BYTES = 1024
"""A constant of at least this size gets an item of its own."""
_INDEX = "variables/variables.index"
"""A SavedModel's index, which is known by this name even if it cannot be opened."""
_METADATA_FILES = (
    Part.FINGERPRINT,
    Part.KERAS_METADATA,
    Part.DEBUG_INFO,
    "tfhub_module.pb",
    _INDEX,
)


@dataclass(slots=True)
class SizeItem:
    """Some bytes on disk, put down to one tensor, op, function, setting or file."""

    size_class: SizeClass
    name: str
    nbytes: int
    ref: Ref


@dataclass
class Sizes:
    """The total size of a model's files, shared out into items by class."""

    total: int
    classes: dict[SizeClass, list[SizeItem]]
    """Both the classes and their items go from the largest down."""
    problems: list[ExplorerError] = field(default_factory=list)
    """The reasons why some bytes cannot be put down to their op or tensor."""

    def bytes_of(self, size_class: SizeClass) -> int:
        """Add up the items of one class."""
        return _total_bytes(self.classes[size_class])


def _total_bytes(items: list[SizeItem]) -> int:
    return sum(item.nbytes for item in items)


def _graph_parts(document: Document, computation: Computation) -> Iterator[SizeItem]:
    """Yield for each function its large constants, its small ones together, and the rest."""
    library = computation.graph.library.function
    for function in (TOP_LEVEL, *computation.positions):
        jobs.step()
        ops = computation.ops(function)
        title = naming.function_title(function)
        if function == TOP_LEVEL:
            name = title
            rest = sum(op.ByteSize() for op in ops)
        else:
            name = function  # The traces of one function share a title, but not a name.
            rest = len(library[computation.positions[function]])
        small = 0
        for op in ops:
            if op.op != "Const" or "value" not in op.attr:
                continue
            size = op.attr["value"].ByteSize()
            rest -= size
            if size < _LISTED_CONSTANT_BYTES:
                small += size
            else:
                yield SizeItem(
                    SizeClass.CONSTANTS, f"{op.name} in {title}", size, OpRef(function, op.name)
                )
        yield SizeItem(
            SizeClass.CONSTANTS, f"small constants in {title}", small, FunctionRef(function)
        )
        # Constants are measured as they would be encoded anew, which can exceed the stored bytes.
        yield SizeItem(SizeClass.FUNCTIONS, name, max(0, rest), FunctionRef(function))


def _tensor_parts(
    document: Document,
) -> tuple[dict[Path | None, list[SizeItem]], ExplorerError | None]:
    """Return the tensors' items by file, and the problem of the first that cannot be read."""
    by_file: dict[Path | None, list[SizeItem]] = {}
    first_problem = None
    if not document.tensors:
        return by_file, None
    if document.keeps_weights_as_constants:  # They are counted with the graph.
        problems = (tensor.problem() for tensor in jobs.each(document.tensors.values()))
        return by_file, next(filter(None, problems), None)
    values = {value.key: value for value in weights.inventory(document).values}
    for key in jobs.each(document.tensors):
        if value := values.get(key):
            size_class = _CLASS_OF_ROLE.get(value.role, SizeClass.WEIGHTS)
            name = node_name(document, value.node)
            ref: Ref = ObjectRef(value.node)
        else:
            size_class = SizeClass.METADATA if key == GRAPH_KEY else SizeClass.WEIGHTS
            name = key
            ref = TensorRef(key)
        tensor = document.tensors[key]
        pieces = pieces_of(tensor)
        if problem := tensor.problem():
            first_problem = first_problem or problem
            pieces = [piece for piece in pieces if not piece.problem()]
        for piece in pieces:
            file = piece.shard.path if isinstance(piece, ShardTensor) else piece.file
            by_file.setdefault(file, []).append(SizeItem(size_class, name, piece.nbytes, ref))
    return by_file, first_problem


def _keras_parts(document: Document) -> Iterator[tuple[Path, SizeItem]]:
    """Yield the items of large Keras settings and of an archive's members, each with its file."""
    for name, size, node in metadata_settings(document):
        path = document.location.path / Part.KERAS_METADATA
        yield path, SizeItem(SizeClass.METADATA, f"{name}, in {path.name}", size, ObjectRef(node))
    if not (file := document.keras_file):
        return
    holder = document.graph_file
    config = FileRef(file.members[CONFIG].shown if CONFIG in file.members else holder)
    settings = [
        SizeItem(SizeClass.METADATA, name, size, config)
        for name, size in config_settings(file.config)
    ]
    yield from ((holder, part) for part in settings)
    if file.form != KerasForm.ARCHIVE:
        return
    for name, member in file.members.items():
        ref = FileRef(member.shown)
        if name.startswith("assets/"):
            yield holder, SizeItem(SizeClass.ASSETS, name, member.size, ref)
        elif name == CONFIG:
            # Settings are measured as json.dumps writes them, which can exceed the stored text.
            rest = max(0, member.size - _total_bytes(settings))
            title = f"rest of {name}" if settings else name
            yield holder, SizeItem(SizeClass.METADATA, title, rest, ref)


def _class_of_file(
    document: Document, name: str, path: Path, unused: set[Path], damaged: set[Path]
) -> SizeClass:
    """Return the class of the bytes of a file that no item inside it claims."""
    if name.startswith(("assets/", "assets.extra/")):
        return SizeClass.LEFTOVERS if path in unused else SizeClass.ASSETS
    # Unclaimed bytes in a damaged data file belong to the tensors that could not be read.
    if path in damaged:
        return SizeClass.WEIGHTS
    is_index = isinstance(document.tensors, Bundle) and path == document.tensors.index
    # What a Keras model has beyond its weights is its configuration and its containers' structure.
    is_keras = document.objects.has_layers
    is_metadata = name in _METADATA_FILES or is_index or is_keras or path == document.graph_file
    return SizeClass.METADATA if is_metadata else SizeClass.LEFTOVERS


@once_per_owner
def sizes(document: Document) -> Sizes:
    """Put every byte of a document's files down to one item."""
    inside, problem = _tensor_parts(document)
    problem = document.damage(Part.TENSORS) or problem
    if document.computation:
        inside[document.graph_file] = list(_graph_parts(document, document.computation))
    for path, part in _keras_parts(document):
        inside.setdefault(path, []).append(part)
    unused = set(unused_assets(document)) if document.owns_its_folder and document.meta else set()
    classes: dict[SizeClass, list[SizeItem]] = {name: [] for name in SizeClass}
    shards = (path for path in document.files if path.name.startswith("variables.data-"))
    damaged: set[Path] = set()
    if problem:
        # A store's first file is its index, and the others hold its data.
        damaged = set(document.tensors.files[1:] if document.tensors else shards)
    for path, stamp in document.files.items():
        parts = inside.get(path, [])
        name = naming.ref_text(document, FileRef(path))
        claimed = _total_bytes(parts)
        # A compressed or text file is shared out in proportion to the decoded sizes.
        # A checkpoint or a Keras file has an empty message, so its size on disk is used.
        message_size = document.model.ByteSize() if path == document.graph_file else 0
        decoded_total = max(claimed, message_size or stamp.size)
        if decoded_total != stamp.size:
            for part in parts:
                part.nbytes = part.nbytes * stamp.size // decoded_total
        size_class = _class_of_file(document, name, path, unused, damaged)
        title = f"rest of {name}" if parts else name
        rest = SizeItem(size_class, title, stamp.size - _total_bytes(parts), FileRef(path))
        for part in (*parts, rest):
            if part.nbytes:
                classes[part.size_class].append(part)
    largest_first = {
        size_class: sorted(classes[size_class], key=lambda part: -part.nbytes)
        for size_class in sorted(classes, key=lambda each: -_total_bytes(classes[each]))
        if classes[size_class]
    }
    total = sum(stamp.size for stamp in document.files.values())
    return Sizes(
        total, largest_first, document.problems(Part.GRAPH) + ([problem] if problem else [])
    )
