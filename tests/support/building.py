"""Models written or edited by the tests themselves, for cases that no fixture has."""

import contextlib
import json
import shutil
import struct
import zipfile

import google_crc32c
import numpy as np

from savedmodel_explorer.formats.checkpoint.table import Table, masked
from savedmodel_explorer.formats.sniff import TABLE_MAGIC
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.schema import messages
from support import MADE, VALUE

SHARD = "variables/variables.data-00000-of-00001"
_DTYPES = {"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int64": 9, "float16": 19}


def copy_of(name, folder, source=MADE):
    """With fresh times, whenever the clone was made."""
    return shutil.copytree(source / name, folder / name, copy_function=shutil.copyfile)


@contextlib.contextmanager
def editing(folder):
    """Change saved_model.pb in place. The fingerprint would only object, so it goes."""
    model = messages.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    yield model.meta_graphs[0]
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    (folder / "fingerprint.pb").unlink(missing_ok=True)


@contextlib.contextmanager
def editing_function(folder, prefix):
    with editing(folder) as meta:
        library = meta.graph_def.library.function
        functions = [messages.FunctionDef.FromString(data) for data in library]
        place = next(i for i, f in enumerate(functions) if f.signature.name.startswith(prefix))
        yield functions[place]
        library[place] = functions[place].SerializeToString()


def flip_byte(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def varint(number):
    out = bytearray()
    while number > 127:
        out.append(number & 127 | 128)
        number >>= 7
    return bytes([*out, number])


def block_of(records):
    parts = (b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in records)
    return b"".join(parts) + struct.pack("<II", 0, 1)


def table_of(blocks, compression=b"\0"):
    """`blocks` are pairs of a last key and a block. Their checksums are made to fit."""
    out = bytearray()

    def append(block, kind=b"\0"):
        handle = varint(len(out)) + varint(len(block))
        out.extend(block + kind + struct.pack("<I", masked(google_crc32c.value(block + kind))))
        return handle

    handles = [(key, append(block, compression)) for key, block in blocks]
    footer = append(block_of([])) + append(block_of(handles))
    return bytes(out) + footer.ljust(40, b"\0") + TABLE_MAGIC


def write_table(path, records, per_block=50):
    items = sorted(records.items())
    runs = [items[start : start + per_block] for start in range(0, len(items), per_block)]
    path.write_bytes(table_of([(run[-1][0], block_of(run)) for run in runs]))


@contextlib.contextmanager
def editing_entry(index, key):
    records, _ = Table(index).records()
    entry = messages.BundleEntryProto.FromString(records[key.encode()])
    yield entry
    write_table(index, records | {key.encode(): entry.SerializeToString()})


def write_checkpoint(prefix, arrays):
    """A bytes value is stored as a scalar string."""
    records, data = {b"": messages.BundleHeaderProto(num_shards=1).SerializeToString()}, bytearray()
    for key, value in arrays.items():
        entry = messages.BundleEntryProto(offset=len(data))
        if isinstance(value, bytes):
            length = struct.pack("<I", len(value))
            guard = struct.pack("<I", masked(google_crc32c.value(length)))
            entry.dtype, stored, summed = (
                7,
                varint(len(value)) + guard + value,
                length + guard + value,
            )
        else:
            entry.dtype, stored, summed = (
                _DTYPES[value.dtype.name],
                value.tobytes(),
                value.tobytes(),
            )
            for size in value.shape:
                entry.shape.dim.add(size=size)
        entry.size, entry.crc32c = len(stored), masked(google_crc32c.value(summed))
        records[key.encode()] = entry.SerializeToString()
        data += stored
    write_table(prefix.with_name(f"{prefix.name}.index"), records)
    prefix.with_name(f"{prefix.name}.data-00000-of-00001").write_bytes(data)
    return prefix


def write_objects(prefix, edges, values):
    """An object-based checkpoint, from the edges of each node and the arrays of some."""
    graph, arrays = messages.TrackableObjectGraph(), {}
    for node, own in enumerate(edges):
        made = graph.nodes.add()
        for name, child in own.items():
            made.children.add(local_name=name, node_id=child)
        if node in values:
            arrays[key := f"v{node}{VALUE}"] = np.asarray(values[node], np.float32)
            made.attributes.add(name="VARIABLE_VALUE", checkpoint_key=key)
    return write_checkpoint(prefix, arrays | {GRAPH_KEY: graph.SerializeToString()})


def wide_checkpoint(prefix, count):
    edges = [{"layers": 1}, {f"layer_{i}": i + 2 for i in range(count)}, *[{}] * count]
    return write_objects(prefix, edges, {count + 1: [1.0]})


def deep_checkpoint(prefix, depth):
    return write_objects(prefix, [*({"next": i + 1} for i in range(depth)), {}], {depth: [1.0]})


@contextlib.contextmanager
def editing_keras(source, copy):
    """Give the configuration of a Keras archive, which the copy gets once it is changed."""
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(copy, "w") as archive:
        yield (config := json.loads(original.read("config.json")))
        archive.writestr("config.json", json.dumps(config))
        for name in sorted(set(original.namelist()) - {"config.json"}):
            archive.writestr(name, original.read(name))


def hanging_hdf5(folder):
    """Write a Keras file on which the HDF5 library loops for ever."""
    data = bytearray((MADE / "keras3-files" / "classifier.h5").read_bytes())
    # A heap object with index 0 and size 0, past which the library never advances.
    first_object = data.index(b"GCOL") + 16
    data[first_object : first_object + 16] = bytes(16)
    (damaged := folder / "m.h5").write_bytes(data)
    return damaged
