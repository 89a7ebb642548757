"""One target for each parser of ours. Only ExplorerError may come out of any.

Checksums are made to fit the mutated bytes, so that inputs get past them.
"""

import contextlib
import functools
import io
import json
import shutil
import struct
import sys
import tarfile
import time
import zipfile
from unittest import mock

import google_crc32c
import psutil

import savedmodel_explorer as explorer
from savedmodel_explorer import ExplorerError
from savedmodel_explorer.analysis.browsing import search
from savedmodel_explorer.analysis.calls import sample
from savedmodel_explorer.analysis.calls.expressions import parse_expression
from savedmodel_explorer.analysis.calls.given import Given
from savedmodel_explorer.analysis.calls.warmup_file import warmup_record
from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.analysis.checks.warmup import WARMUP_FILE
from savedmodel_explorer.analysis.diff.compare import compare
from savedmodel_explorer.analysis.pictures import views
from savedmodel_explorer.analysis.predicting.computing import compute_prediction
from savedmodel_explorer.analysis.predicting.prediction import Question, Source
from savedmodel_explorer.analysis.restore.explain import explain
from savedmodel_explorer.analysis.sizes import breakdown
from savedmodel_explorer.analysis.summary.summary import summarize
from savedmodel_explorer.analysis.tensors import values
from savedmodel_explorer.analysis.tensors.lookup import all_tensors
from savedmodel_explorer.base import child_calls, jobs
from savedmodel_explorer.formats.checkpoint.table import Table, masked
from savedmodel_explorer.locating.locate import locate
from savedmodel_explorer.model.objects.checkpoint import GRAPH_KEY
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import ModelRef, ObjectRef
from savedmodel_explorer.presentation.answers.objects import concrete_functions_json, objects_json
from savedmodel_explorer.presentation.answers.predict import prediction_json
from savedmodel_explorer.presentation.answers.request import request_json
from savedmodel_explorer.presentation.answers.summary import summary_json
from savedmodel_explorer.presentation.answers.tensors import tensor_json
from savedmodel_explorer.presentation.as_html import as_html
from savedmodel_explorer.presentation.blocks.signature import has_signature, signature_blocks
from savedmodel_explorer.presentation.rows.inspection import inspect
from savedmodel_explorer.presentation.rows.outline import walk
from savedmodel_explorer.schema import messages
from support import FIXTURES, MADE
from support.building import block_of, table_of, varint, write_checkpoint, write_table
from support.graphs import echo

SHARD = "c.data-00000-of-00001"
KERAS = MADE / "keras3-files" / "classifier.keras"
HUB_FOLDER = FIXTURES / "production" / "bert" / "hub"
refusals = contextlib.suppress(ExplorerError)


def read_values(document):
    for tensor in all_tensors(document)[:50]:
        with refusals:
            values.preview_text(tensor)
        tensor_json(tensor, stats=tensor.size < 10**6, sha256=False)


def ask_everything(path):
    with refusals, contextlib.closing(document := open_document(path)):
        run_checks(document, runtime="2.3", quick=document.kind == "graph_def")
        with refusals:
            summary_json(summarize(document, with_ops=True))
        breakdown.sizes(document)
        model = explorer.Model(document)
        model.scan()
        for question in (model.loaders, model.vocabulary):
            with refusals:
                question()
        search.find_objects(document, "a")
        list(objects_json(document))
        concrete_functions_json(document)
        for ref in map(ObjectRef, range(min(25, len(document.objects)))):
            list(walk(inspect(document, ref).entries))
            if has_signature(document, ref):
                as_html(signature_blocks(document, ref))
        for ref in (ModelRef(), ObjectRef(0)):
            views.draw(document, views.view_for(document, ref), False, False)
        with refusals:
            request_json(sample.sample_call(document, None))
        with refusals:
            explain(document, document)
        compare(document, document, quick=True)
        read_values(document)


def as_file(name, beside=None):
    def target(data, folder):
        if beside:
            shutil.copytree(MADE / beside, folder, dirs_exist_ok=True)
        (folder / name).write_bytes(data)
        ask_everything(folder if beside else folder / name)

    return target


def index_block(data, folder):
    shutil.copy(next((MADE / "all-dtypes").glob("*.data-*")), folder / SHARD)
    (folder / "c.index").write_bytes(table_of([(b"\xff", data[1:])], data[:1] or b"\0"))
    with refusals:
        read_values(open_document(folder / "c"))


def legacy_block(data, folder):
    (folder / "old.ckpt").write_bytes(table_of([(b"\xff", data)]))
    with refusals:
        read_values(open_document(folder / "old.ckpt"))


def strings_and_variants(data, folder):
    """The first byte is the count; what follows is the shard."""
    count, stored = (data or b"\0")[0] % 8, data[1:]
    records = {b"": messages.BundleHeaderProto(num_shards=1).SerializeToString()}
    for key, dtype in ((b"s", 7), (b"v", 21)):
        entry = messages.BundleEntryProto(dtype=dtype, size=len(stored))
        entry.shape.dim.add(size=count)
        records[key] = entry.SerializeToString()
    write_table(folder / "c.index", records)
    lengths = stored[:count]
    guard = masked(google_crc32c.value(b"".join(struct.pack("<I", n) for n in lengths)))
    repaired = lengths + struct.pack("<I", guard) + stored[count + 4 :]
    for content in (stored, repaired[: len(stored)]):
        (folder / SHARD).write_bytes(content)
        read_values(open_document(folder / "c"))


def checkpoint_graph(data, folder):
    ask_everything(write_checkpoint(folder / "c", {GRAPH_KEY: data}))


def keras_config(data, folder):
    with zipfile.ZipFile(KERAS) as original, zipfile.ZipFile(folder / "m.keras", "w") as archive:
        archive.writestr("config.json", data)
        archive.writestr("model.weights.h5", original.read("model.weights.h5"))
    with mock.patch.object(
        child_calls, "available", False
    ):  # the weights are sound, and it is quicker
        ask_everything(folder / "m.keras")


def _predict(path, given):
    """Compute in this process, where the fuzzer can see it. A cap on memory is an answer too."""
    with (
        contextlib.suppress(ExplorerError, MemoryError, jobs.Cancelled),
        mock.patch.object(child_calls, "available", False),
        memory_cap(),
        jobs.Job(_cancel_after(time.monotonic() + 3)).running(),
    ):
        question = Question(Source(locate(path)), given, wants_layers=True, checks_health=False)
        prediction_json(compute_prediction(question))


def _cancel_after(deadline):
    return lambda job: setattr(job, "cancelled", time.monotonic() > deadline)


@contextlib.contextmanager
def memory_cap():
    """Let the process grow by 1 GiB, where the system can hold it to that."""
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**30, before[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


def graph_engine(data, folder):
    (folder / "frozen.pb").write_bytes(data)
    _predict(folder / "frozen.pb", Given(seed=0))


def keras_engine(data, folder):
    """The configuration gets the weights of the model that has its name."""
    names = {f'"name": "{_model_name(file)}"'.encode(): file for file in _keras_files()}
    source = next((file for name, file in names.items() if name in data), KERAS)
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(folder / "m.keras", "w") as archive:
        archive.writestr("config.json", data)
        archive.writestr("model.weights.h5", original.read("model.weights.h5"))
    _predict(folder / "m.keras", Given(seed=0))


def input_file(suffix, shape):
    def target(data, folder):
        (file := folder / f"input{suffix}").write_bytes(data)
        _predict(echo(folder / "echo.pb", shape), Given({"x": file}))

    return target


def side_file(data, folder):
    shutil.copytree(HUB_FOLDER, folder, dirs_exist_ok=True)
    (folder / "config.json").write_bytes(data)
    with mock.patch.object(child_calls, "available", False):
        ask_everything(folder)


def expression(data, folder):
    with refusals:
        parse_expression(data.decode(errors="replace"))
    with refusals:
        values.parse_slices(data.decode(errors="replace"), (3, 4))


def warmup(data, folder):
    """The bytes are tried as the file, and as one record whose checksums fit."""
    shutil.copytree(MADE / "debug-info", folder, dirs_exist_ok=True)
    (folder / WARMUP_FILE).parent.mkdir()
    length = struct.pack("<Q", len(data))
    framed = (
        part + struct.pack("<I", masked(google_crc32c.value(part))) for part in (length, data)
    )
    for content in (data, b"".join(framed)):
        (folder / WARMUP_FILE).write_bytes(content)
        explorer.open(folder).check(quick=True)


@functools.cache
def _models():
    names = ("networks/transformer-keras3/export", "made/example-input", "made/every-field")
    others = ("made/keras3-files/classifier.keras", "made/tf1-checkpoint")
    return [explorer.open(FIXTURES / name) for name in (*names, *others)]


def error_text(data, folder):
    for model in _models():
        model.explain(data.decode(errors="replace"))


def request(data, folder):
    for model in _models()[:3]:
        with refusals:
            model.validate_request(data)


def _pasted(suffix):
    return [file.read_bytes() for file in sorted(FIXTURES.glob(f"errors/[a-z]*{suffix}"))]


def _warmups():
    record = warmup_record(sample.sample_call(open_document(MADE / "debug-info"), None))
    return [record, record[12:-4]]


def _keras_files():
    return (KERAS, *sorted(FIXTURES.glob("networks/*3/model.keras")))


@functools.cache
def _model_name(file):
    return json.loads(zipfile.Path(file, "config.json").read_bytes())["config"]["name"]


def _configs():
    return [zipfile.Path(file, "config.json").read_bytes() for file in _keras_files()]


def _inputs(pattern):
    return lambda: [file.read_bytes() for file in sorted(FIXTURES.glob(f"predictions/*/{pattern}"))]


def _frozen():
    return [file.read_bytes() for file in sorted(FIXTURES.glob("networks/*/frozen.pb"))]


def _read(*names):
    return [(MADE / name).read_bytes() for name in names]


def _block(file):
    return block_of(sorted(Table(file).records()[0].items()))


def _indexes(*names):
    return [b"\0" + _block(next((MADE / name).glob("*.index"))) for name in names]


def _archives():
    made = [io.BytesIO(), io.BytesIO()]
    with zipfile.ZipFile(made[0], "w") as archive:
        archive.writestr("a/saved_model.pb", b"\x08\x01")
    with tarfile.open(fileobj=made[1], mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a" * 120 + "/saved_model.pb"))
    return [stream.getvalue() for stream in made]


def _graphs():
    names = ("every-field", "structured-args", "example-input", "tf1-two-graphs", "tf1-assets")
    return _read(*(f"{name}/saved_model.pb" for name in names))


def _checkpoint_graphs():
    documents = (open_document(MADE / name) for name in ("guide-checkpoints", "guide-list-dict"))
    return [document.tensors[GRAPH_KEY].scalar() for document in documents]


TARGETS = {
    "graph": (as_file("saved_model.pb", "every-field"), _graphs),
    "text": (as_file("saved_model.pbtxt"), lambda: _read("tf1-two-graphs-pbtxt/saved_model.pbtxt")),
    "chunked": (
        as_file("saved_model.cpb"),
        lambda: _read(*(f"chunked/{kind}/saved_model.cpb" for kind in ("none", "snappy", "zstd"))),
    ),
    "state": (
        as_file("checkpoint", "guide-checkpoints"),
        lambda: _read("guide-checkpoints/checkpoint"),
    ),
    "keras-metadata": (
        as_file("keras_metadata.pb", "keras2-tf215"),
        lambda: _read("keras2-tf215/keras_metadata.pb"),
    ),
    "keras-config": (keras_config, _configs),
    "hdf5": (as_file("model.h5"), lambda: _read("keras3-files/classifier.h5")),
    "archive": (as_file("download"), _archives),
    "index": (index_block, lambda: _indexes("all-dtypes", "sliced-tf1", "big-endian")),
    "legacy": (legacy_block, lambda: [_block(MADE / "tf1-v1-format/model.ckpt")]),
    "strings": (
        strings_and_variants,
        lambda: [b"\2\1\3....abcd", b"\1" + varint(3) + b"\n\1x...."],
    ),
    "shapes": (as_file("frozen.pb"), _frozen),
    "graph-engine": (graph_engine, _frozen),
    "keras-engine": (keras_engine, _configs),
    "image": (input_file(".png", (1, 8, 8, 3)), _inputs("*.[pj][np]g")),
    "sound": (input_file(".wav", (1, 64)), _inputs("*.wav")),
    "table": (input_file(".csv", (None, 2)), lambda: [b'a,b\n1,2.5\n"3",true\n']),
    "side-file": (side_file, lambda: [(HUB_FOLDER / "config.json").read_bytes()]),
    "warmup": (warmup, _warmups),
    "error-text": (error_text, lambda: _pasted(".txt")),
    "request": (request, lambda: _pasted(".json")),
    "objects": (checkpoint_graph, _checkpoint_graphs),
    "expression": (
        expression,
        lambda: [b"np.arange(6).reshape(2,3)", b"np.full((1,2),3)", b"1,::-2"],
    ),
}
