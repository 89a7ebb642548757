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
ZIP_MAGIC = b"PK\x03\x04"
NUMPY_MAGIC = b"\x93NUMPY"
PICKLE_PROTOCOL = re.compile(rb"\x80[\x02-\x05]")
"""The two bytes that open a pickle of protocol 2 to 5."""
LFS_HEAD_BYTES = 64
"""How much of a file's start is enough to recognise a Git LFS pointer."""

_UTF8_BOM = b"\xef\xbb\xbf"
_EMPTY_ZIP_MAGIC = b"PK\x05\x06"
_COMPRESSION_MAGICS = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\x00")
"""The first bytes of gzip, bzip2 and xz."""
_TAR_MAGIC_OFFSET = 257
_TFLITE_MAGIC_OFFSET = 4
_SMALLEST_USER_BLOCK = 512
"""An HDF5 file may open with a block of other data, whose size is a power of two from this up."""
_HDF5_OFFSETS_IN_HEAD = (0, 512, 1024, 2048)
"""The offsets of an HDF5 signature that lie within the first `files.HEAD_BYTES` of a file."""
_MSGPACK_MAP = re.compile(rb"(?s)([\x81-\x8f]|\xde..)[\xa1-\xbf]\w")
"""The start of a msgpack map whose first key is a short string."""
_FIRST_TEXT_FIELD = re.compile(r"(?:\s|#[^\n]*\n)*([a-z_]+)\s*[:{<]")
"""The first field's name in protobuf text, after any white space and comments."""

_FIELD_1_TAG, _FIELD_2_TAG = b"\x0a", b"\x12"
"""The bytes that open a message's fields 1 and 2, where those are length-delimited."""
_META_INFO_TAGS = b"\x0a\x12\x1a\x22\x2a"
"""The first bytes that are taken for a MetaInfoDef.

They open its fields meta_graph_version, stripped_op_list, any_info, tags and tensorflow_version.
TensorFlow writes the later fields only after one of these.
"""
_ONNX_IR_VERSIONS = range(3, 32)
"""The first numbers that are taken for ONNX. A wider range would claim more unrelated files."""
_ONNX_MODEL_VERSION_FIELD = 5
"""The only field of an ONNX model, after the IR version, that is not length-delimited."""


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


_TOP_LEVEL_FIELDS = {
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
    return head.removeprefix(_UTF8_BOM).startswith(b"version https://git-lfs")


def hdf5_starts(path: Path) -> list[int]:
    """List the offsets at which a file has the HDF5 signature: 0, or after a user block."""
    starts = []
    with files.opened(path) as file:
        offset = 0
        while offset + len(HDF5_MAGIC) <= file.stamp.size:
            if file.read(offset, len(HDF5_MAGIC)) == HDF5_MAGIC:
                starts.append(offset)
            offset = max(_SMALLEST_USER_BLOCK, 2 * offset)
    return starts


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
    if head.startswith((ZIP_MAGIC, _EMPTY_ZIP_MAGIC)):
        return FileKind.ZIP
    if head.startswith(_COMPRESSION_MAGICS) or head.startswith(b"ustar", _TAR_MAGIC_OFFSET):
        return FileKind.TAR
    if any(head.startswith(HDF5_MAGIC, offset) for offset in _HDF5_OFFSETS_IN_HEAD):
        return FileKind.HDF5
    # Text comes last, so that opening a binary model never imports charset_normalizer.
    binary_kind = _foreign_binary_kind(head) or protobuf_kind(head)
    return binary_kind or _text_kind(files.decode_text(files.whole_lines(head)) or "")


def is_table(path: Path) -> bool:
    """Say whether a file is a TensorFlow table, such as a checkpoint's index.

    Only the end of the file is read. A file that cannot be read is no table.
    """
    try:
        with files.opened(path) as file:
            tail_size = min(file.stamp.size, len(TABLE_MAGIC))
            return file.read(file.stamp.size - tail_size, tail_size) == TABLE_MAGIC
    except ExplorerError:
        return False


def _text_kind(text: str) -> FileKind:
    if first_field := _FIRST_TEXT_FIELD.match(text):
        for kind, names in _TOP_LEVEL_FIELDS.items():
            if first_field.group(1) in names:
                return kind
        return FileKind.UNKNOWN
    start = text.lstrip().lower()
    # XML counts as a page too, since cloud storage such as S3 words its errors in it.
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
    if head.startswith(b"TFL3", _TFLITE_MAGIC_OFFSET):
        return FileKind.TFLITE
    if head.startswith(b"GGUF"):
        return FileKind.GGUF
    if head.startswith(NUMPY_MAGIC):
        return FileKind.NUMPY
    # A safetensors file opens with a 64-bit length, whose high half is zero, and then JSON.
    if head[4:8] == bytes(4) and head[8:10] in (b'{"', b"{}", b"{ "):
        return FileKind.SAFETENSORS
    if PICKLE_PROTOCOL.match(head):
        return FileKind.PYTORCH
    if _MSGPACK_MAP.match(head):
        return FileKind.FLAX
    return FileKind.UNKNOWN


def protobuf_kind(head: bytes) -> FileKind:
    """Tell which binary protobuf message a file's first bytes begin.

    SavedModel, MetaGraphDef and GraphDef differ in what their first field holds.
    """
    if _FIELD_2_TAG not in head:  # Each has a field 2, and text never has that field's tag.
        return FileKind.UNKNOWN
    try:
        fields = wire.fields(head)
        first = next(fields)
        if first.number == 1 and first.wire_type == wire.VARINT:
            return _kind_after_version(head, first, next(fields))
        if first.wire_type == wire.DELIMITED:
            return _kind_by_first_field(first.number, head[first.payload : first.end])
    except (ValueError, StopIteration):
        pass
    return FileKind.UNKNOWN


def _kind_after_version(head: bytes, version: wire.WireField, second: wire.WireField) -> FileKind:
    """Tell a SavedModel from an ONNX model, both of which open with a version number."""
    if second.wire_type != wire.DELIMITED and second.number != _ONNX_MODEL_VERSION_FIELD:
        return FileKind.UNKNOWN
    # A SavedModel goes on with a meta graph, and ONNX with a producer name or a graph.
    if second.number == 2 and _is_meta_graph(head[second.payload : second.end]):
        return FileKind.SAVED_MODEL
    first_version_byte = head[version.payload]  # A varint below 128 takes only one byte.
    return FileKind.ONNX if first_version_byte in _ONNX_IR_VERSIONS else FileKind.UNKNOWN


def _kind_by_first_field(number: int, content: bytes) -> FileKind:
    """Tell the kind of a message that opens with a length-delimited field."""
    # Field 1 is a GraphDef's first node, or a MetaGraphDef's meta_info_def.
    if number == 1:
        if _is_node(content):
            return FileKind.GRAPH_DEF
        return FileKind.META_GRAPH if _is_meta_info(content) else FileKind.UNKNOWN
    # Field 2 is a MetaGraphDef's graph_def, or a SavedModel's first meta graph.
    if number == 2 and content:
        if _is_node(wire.first_payload(content, 1)):
            return FileKind.META_GRAPH
        return FileKind.SAVED_MODEL if _is_meta_graph(content) else FileKind.UNKNOWN
    return FileKind.UNKNOWN


def _is_node(data: bytes) -> bool:
    """Say whether the bytes look like a NodeDef: a name in field 1, and an op type in field 2."""
    if not data.startswith(_FIELD_1_TAG):
        return False
    op_type = wire.first_payload(data, 2)
    return bool(re.fullmatch(rb"\w+", op_type))


def _is_meta_info(data: bytes) -> bool:
    return not data or data[0] in _META_INFO_TAGS


def _is_meta_graph(data: bytes) -> bool:
    return data.startswith((_FIELD_1_TAG, _FIELD_2_TAG))
