"""What a file is, told by its first and last bytes rather than by its name."""

import re
from pathlib import Path

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files
from savedmodel_explorer.schema import wire

TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
RIEGELI_MAGIC = bytes.fromhex("83af70d10d884a3f")
HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\x00")
_FIRST_TEXT_FIELD = re.compile(r"(?:\s|#[^\n]*\n)*([a-z_]+)\s*[:{<]")
_TEXT_KINDS = {
    "saved_model": ("saved_model_schema_version", "meta_graphs"),
    "meta_graph": ("meta_info_def", "graph_def"),
    "graph_def": ("node", "library", "versions"),
    "state": ("model_checkpoint_path", "all_model_checkpoint_paths"),
}
_FOREIGN = {
    "tflite": ("a TensorFlow Lite (TFLite) model", "Open it with Netron or the LiteRT tools."),
    "tfjs": ("a TensorFlow.js model", "Open it with Netron or tf.loadLayersModel."),
    "onnx": ("an ONNX model", "Open it with Netron or the onnx package."),
    "pytorch": ("a PyTorch file or Python pickle", "Open it with Netron or torch.load."),
    "safetensors": ("a safetensors file", "Open it with Netron or the safetensors package."),
    "flax": ("a Flax msgpack checkpoint", "Read it with flax.serialization.msgpack_restore."),
    "gguf": ("a GGUF model", "Open it with Netron or llama.cpp."),
    "numpy": ("a NumPy array file", "Read it with numpy.load."),
    "html": (
        "an HTML page, probably an error or login page saved in place of the download",
        "Open it in a browser to see what it says, then download the model again.",
    ),
}
FOREIGN_KINDS = frozenset(_FOREIGN)


def foreign_error(path: Path, kind: str) -> ExplorerError:
    what, fix = _FOREIGN[kind]
    return ExplorerError("other-format", path, f"is {what}", fix)


def is_lfs_pointer(head: bytes) -> bool:
    return head.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs")


def kind_of_file(path: Path) -> str:
    """One of ours (saved_model, meta_graph, graph_def, chunked, table, state, hdf5, zip, tar),
    one of FOREIGN_KINDS, or "" for anything else."""
    with files.opened(path) as file:
        size = file.stamp.size
        head, tail = file.read(0, min(size, 4096)), file.read(max(0, size - 8), min(size, 8))
    return "table" if tail == TABLE_MAGIC else kind_of_head(head)


def kind_of_head(head: bytes) -> str:
    if head.startswith(RIEGELI_MAGIC):
        return "chunked"
    if any(head.startswith(HDF5_MAGIC, offset) for offset in (0, 512, 1024, 2048)):
        return "hdf5"
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return "zip"
    if head.startswith(_COMPRESSED) or head[257:262] == b"ustar":
        return "tar"
    if files.looks_like_text(head):
        return _text_kind(files.decode_text(head))
    return _foreign_binary_kind(head) or _protobuf_kind(head)


def _text_kind(text: str) -> str:
    if first := _FIRST_TEXT_FIELD.match(text):
        return next((kind for kind, names in _TEXT_KINDS.items() if first[1] in names), "")
    start = text.lstrip().lower()
    if start.startswith(("<!doctype html", "<html", "<head", "<body", "<?xml")):
        return "html"
    tfjs_keys = ('"modeltopology"', '"weightsmanifest"', '"graph-model"', '"layers-model"')
    return "tfjs" if start.startswith("{") and any(key in start for key in tfjs_keys) else ""


def _foreign_binary_kind(head: bytes) -> str:
    if head[4:8] == b"TFL3":
        return "tflite"
    if head.startswith(b"GGUF"):
        return "gguf"
    if head.startswith(b"\x93NUMPY"):
        return "numpy"
    if head[4:8] == bytes(4) and head[8:10] in (b'{"', b"{}", b"{ "):
        return "safetensors"
    if re.match(rb"\x80[\x02-\x05]", head):
        return "pytorch"
    # A msgpack map whose first key is a short string.
    return "flax" if re.match(rb"(?s)([\x81-\x8f]|\xde..)[\xa1-\xbf]\w", head) else ""


def _protobuf_kind(head: bytes) -> str:
    """SavedModel, MetaGraphDef and GraphDef differ in what their first field holds."""
    try:
        walk = wire.fields(head)
        first = next(walk)
        if (first.number, first.wire_type) == (1, wire.VARINT):
            second = next(walk)
            if second.wire_type != wire.DELIMITED and second.number != 5:
                return ""
            # ONNX starts with its IR version too, but goes on with a producer name or a graph.
            if second.number == 2 and _holds_meta_graph(head[second.payload : second.end]):
                return "saved_model"
            return "onnx" if 2 < head[first.payload] < 32 else ""
        if first.wire_type != wire.DELIMITED:
            return ""
        inner = head[first.payload : first.end]
        if first.number == 1:
            return "graph_def" if _is_node(inner) else "meta_graph" if _is_meta_info(inner) else ""
        if first.number == 2 and inner:
            if _is_node(wire.first_payload(inner, 1)):
                return "meta_graph"
            return "saved_model" if _holds_meta_graph(inner) else ""
    except (ValueError, StopIteration):
        pass
    return ""


def _is_node(data: bytes) -> bool:
    return data[:1] == b"\n" and bool(re.fullmatch(rb"\w+", wire.first_payload(data, 2)))


def _is_meta_info(data: bytes) -> bool:
    return not data or data[0] in b"\x0a\x12\x22\x2a"


def _holds_meta_graph(data: bytes) -> bool:
    return data[:1] in (b"\x0a", b"\x12")
