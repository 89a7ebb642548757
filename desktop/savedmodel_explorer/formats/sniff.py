"""Tell a file's kind by its bytes. Its name decides only where Keras goes by that."""

import re
from enum import StrEnum
from pathlib import Path

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.schema import wire

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
RIEGELI_MAGIC = bytes.fromhex("83af70d10d884a3f")
HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\x00")
_FIRST_TEXT_FIELD = re.compile(r"(?:\s|#[^\n]*\n)*([a-z_]+)\s*[:{<]")


class FileKind(StrEnum):
    """What a file holds, including formats that are only recognised and not read."""

    UNKNOWN = ""
    SAVED_MODEL = "saved_model"
    META_GRAPH = "meta_graph"
    GRAPH_DEF = "graph_def"
    CHUNKED = "chunked"
    TABLE = "table"
    STATE = "state"
    HDF5 = "hdf5"
    ARCHITECTURE = "architecture"
    SHARD_MAP = "shard_map"
    ZIP = "zip"
    TAR = "tar"
    TFLITE = "tflite"
    TFJS = "tfjs"
    ONNX = "onnx"
    PYTORCH = "pytorch"
    SAFETENSORS = "safetensors"
    FLAX = "flax"
    GGUF = "gguf"
    NUMPY = "numpy"
    HTML = "html"


_TEXT_KINDS = {
    FileKind.SAVED_MODEL: ("saved_model_schema_version", "meta_graphs"),
    FileKind.META_GRAPH: ("meta_info_def", "graph_def"),
    FileKind.GRAPH_DEF: ("node", "library", "versions"),
    FileKind.STATE: ("model_checkpoint_path", "all_model_checkpoint_paths"),
}
_FOREIGN = {
    FileKind.TFLITE: (
        "a TensorFlow Lite (TFLite) model",
        "Open it with Netron or the LiteRT tools.",
    ),
    FileKind.TFJS: ("a TensorFlow.js model", "Open it with Netron or tf.loadLayersModel."),
    FileKind.ONNX: ("an ONNX model", "Open it with Netron or the onnx package."),
    FileKind.PYTORCH: (
        "a PyTorch file or Python pickle",
        "Open it with Netron. Loading it in Python can run any code, so trust its author first.",
    ),
    FileKind.SAFETENSORS: ("a safetensors file", "Open it with Netron or the safetensors package."),
    FileKind.FLAX: (
        "a Flax msgpack checkpoint",
        "Read it with flax.serialization.msgpack_restore.",
    ),
    FileKind.GGUF: ("a GGUF model", "Open it with Netron or llama.cpp."),
    FileKind.NUMPY: ("a NumPy array file", "Read it with numpy.load."),
    FileKind.HTML: (
        "an HTML page, probably an error or login page saved in place of the download",
        "Open it in a browser to see what it says, then download the model again.",
    ),
}
FOREIGN_KINDS = frozenset(_FOREIGN)


def foreign_error(path: Path, kind: FileKind) -> ExplorerError:
    """Build the error that names a format which we do not read, and what opens it."""
    what, fix = _FOREIGN[kind]
    return ExplorerError("other-format", path, f"is {what}", fix)


def is_lfs_pointer(head: bytes) -> bool:
    """Say whether a file's first bytes are those of a Git LFS pointer."""
    return head.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs")


def hdf5_starts(path: Path) -> list[int]:
    """Find the HDF5 signature, which may follow a user block of any power of two from 512."""
    with files.opened(path) as file:
        room = file.stamp.size - len(HDF5_MAGIC)
        positions = [0, *(2**power for power in range(9, room.bit_length()))] if room >= 0 else []
        return [
            position for position in positions if file.read(position, len(HDF5_MAGIC)) == HDF5_MAGIC
        ]


def ends_as_zip(path: Path) -> bool:
    """Say whether a file can be read as a zip.

    A zip is read from its end, whatever precedes it.
    """
    import zipfile

    with files.opened(path) as file:
        return zipfile.is_zipfile(file.stream)


def kind_of_file(path: Path) -> FileKind:
    """Tell what a file holds, by its start, its end and, for Keras, its suffix."""
    if is_table(path):
        return FileKind.TABLE
    kind = kind_of_head(files.read_head(path))
    # One file can be both a zip and HDF5, and then Keras picks its reader by the suffix.
    if path.suffix == ".keras" and kind != FileKind.ZIP and ends_as_zip(path):
        return FileKind.ZIP
    if path.suffix in (".h5", ".hdf5") and kind != FileKind.HDF5 and hdf5_starts(path):
        return FileKind.HDF5
    return kind


def kind_of_head(head: bytes) -> FileKind:
    """Tell what a file holds by its first bytes alone."""
    if head.startswith(RIEGELI_MAGIC):
        return FileKind.CHUNKED
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return FileKind.ZIP
    if head.startswith(_COMPRESSED) or head[257:262] == b"ustar":
        return FileKind.TAR
    if any(head.startswith(HDF5_MAGIC, offset) for offset in (0, 512, 1024, 2048)):
        return FileKind.HDF5
    # Text comes last, so that opening a binary model never loads the decoder.
    binary_kind = _foreign_binary_kind(head) or protobuf_kind(head)
    return binary_kind or _text_kind(files.decode_text(files.whole_lines(head)) or "")


def is_table(path: Path) -> bool:
    """Say whether a file is a TensorFlow table, such as a checkpoint's index.

    Only the end of the file is read. A file that cannot be read is no table.
    """
    try:
        with files.opened(path) as file:
            size = file.stamp.size
            return file.read(max(0, size - 8), min(size, 8)) == TABLE_MAGIC
    except ExplorerError:
        return False


def _text_kind(text: str) -> FileKind:
    if first := _FIRST_TEXT_FIELD.match(text):
        return next(
            (kind for kind, names in _TEXT_KINDS.items() if first[1] in names), FileKind.UNKNOWN
        )
    start = text.lstrip().lower()
    if start.startswith(("<!doctype html", "<html", "<head", "<body", "<?xml")):
        return FileKind.HTML
    return _json_kind(start) if start.startswith("{") else FileKind.UNKNOWN


def _json_kind(start: str) -> FileKind:
    tfjs_keys = ('"modeltopology"', '"weightsmanifest"', '"graph-model"', '"layers-model"')
    if any(key in start for key in tfjs_keys):
        return FileKind.TFJS
    if '"weight_map"' in start and ".weights.h5" in start:
        return FileKind.SHARD_MAP
    is_keras = '"class_name"' in start and '"config"' in start
    return FileKind.ARCHITECTURE if is_keras else FileKind.UNKNOWN


def _foreign_binary_kind(head: bytes) -> FileKind:
    if head[4:8] == b"TFL3":
        return FileKind.TFLITE
    if head.startswith(b"GGUF"):
        return FileKind.GGUF
    if head.startswith(b"\x93NUMPY"):
        return FileKind.NUMPY
    if head[4:8] == bytes(4) and head[8:10] in (b'{"', b"{}", b"{ "):
        return FileKind.SAFETENSORS
    if re.match(rb"\x80[\x02-\x05]", head):
        return FileKind.PYTORCH
    # A msgpack map whose first key is a short string.
    if re.match(rb"(?s)([\x81-\x8f]|\xde..)[\xa1-\xbf]\w", head):
        return FileKind.FLAX
    return FileKind.UNKNOWN


def protobuf_kind(head: bytes) -> FileKind:
    """Tell which binary protobuf message a file's first bytes begin.

    SavedModel, MetaGraphDef and GraphDef differ in what their first field holds.
    """
    if b"\x12" not in head:  # Each has a field 2, and text never has that field's tag.
        return FileKind.UNKNOWN
    try:
        walk = wire.fields(head)
        first = next(walk)
        if (first.number, first.wire_type) == (1, wire.VARINT):
            second = next(walk)
            if second.wire_type != wire.DELIMITED and second.number != 5:
                return FileKind.UNKNOWN
            # ONNX starts with its IR version too, but goes on with a producer name or a graph.
            if second.number == 2 and _holds_meta_graph(head[second.payload : second.end]):
                return FileKind.SAVED_MODEL
            return FileKind.ONNX if 2 < head[first.payload] < 32 else FileKind.UNKNOWN
        if first.wire_type != wire.DELIMITED:
            return FileKind.UNKNOWN
        inner = head[first.payload : first.end]
        if first.number == 1:
            if _is_node(inner):
                return FileKind.GRAPH_DEF
            return FileKind.META_GRAPH if _is_meta_info(inner) else FileKind.UNKNOWN
        if first.number == 2 and inner:
            if _is_node(wire.first_payload(inner, 1)):
                return FileKind.META_GRAPH
            return FileKind.SAVED_MODEL if _holds_meta_graph(inner) else FileKind.UNKNOWN
    except (ValueError, StopIteration):
        pass
    return FileKind.UNKNOWN


def _is_node(data: bytes) -> bool:
    return data[:1] == b"\n" and bool(re.fullmatch(rb"\w+", wire.first_payload(data, 2)))


def _is_meta_info(data: bytes) -> bool:
    return not data or data[0] in b"\x0a\x12\x22\x2a"


def _holds_meta_graph(data: bytes) -> bool:
    return data[:1] in (b"\x0a", b"\x12")
