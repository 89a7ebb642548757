"""Whatever people really bring opens, or gets a message that names the cause."""

import io
import os
import shutil
import tarfile
import tempfile
import zipfile

import pytest

from savedmodel_explorer import ExplorerError
from savedmodel_explorer.formats import limits
from savedmodel_explorer.locating.locate import locate
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import messages
from support import MADE, ask, call
from support.building import SHARD, copy_of, editing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links or FIFOs")


def hashes(path):
    return ask("tensors", path, "--hash")


def refusal(path):
    with pytest.raises(ExplorerError) as caught:
        open_document(path)
    assert caught.value.fix
    return caught.value


@pytest.mark.parametrize(
    "inside",
    ["", "saved_model.pb", "fingerprint.pb", "variables", "variables/variables", SHARD, "assets"],
)
def test_any_path_into_a_model_opens_it(inside, tmp_path):
    model = copy_of("text-lookup", tmp_path).rename(tmp_path / "模型 [v2] {é} 100%")
    assert locate(model / inside).path == model
    assert locate((model / inside).as_uri()).path == model


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
@pytest.mark.parametrize("base", [".", "deep/down"])
def test_an_archive_opens_like_its_folder_and_leaves_nothing(kind, base, tmp_path, monkeypatch):
    shutil.copytree(MADE / "multi-shard", tmp_path / "source" / base)
    (tmp_path / "source" / "__MACOSX").mkdir()
    (tmp_path / "source" / "__MACOSX" / "._saved_model.pb").write_bytes(b"litter")
    archive = tmp_path / "download"
    os.rename(shutil.make_archive(tmp_path / "model", kind, tmp_path / "source"), archive)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    document = open_document(archive)
    assert list(document.tensors) == list(open_document(MADE / "multi-shard").tensors)
    assert os.listdir(scratch)
    document.close()
    assert not os.listdir(scratch)


@pytest.mark.parametrize(
    ("name", "kind", "word"),
    [
        ("../escape", tarfile.REGTYPE, "outside"),
        ("/absolute", tarfile.REGTYPE, "outside"),
        ("link", tarfile.SYMTYPE, "link"),
        ("pipe", tarfile.FIFOTYPE, "device"),
    ],
)
def test_an_unsafe_archive_entry_is_refused(name, kind, word, tmp_path):
    entry = tarfile.TarInfo(name)
    entry.type = kind
    with tarfile.open(tmp_path / "model.tar", "w") as archive:
        archive.addfile(entry, io.BytesIO())
    assert word in refusal(tmp_path / "model.tar").cause


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_huge_tar_header_is_not_read(form, tmp_path):
    with tarfile.open(tmp_path / "model.tar.gz", "w:gz", format=form) as archive:
        archive.addfile(tarfile.TarInfo("../" + "a" * 2**21), io.BytesIO())
    assert "outside" not in refusal(tmp_path / "model.tar.gz").cause


def test_a_bomb_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_RATIO_FROM_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("saved_model.pb", bytes(2**24))
    assert "bomb" in refusal(tmp_path / "bomb.zip").cause


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (b"\x1c\0\0\0TFL3" + bytes(40), "TFLite"),
        (b'{"format": "layers-model", "modelTopology": {}}', "TensorFlow.js"),
        (b"\x08\x07\x12\x07pytorch\x1a\x031.9\x3a\x00", "ONNX"),
        (b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch"),
        (b'\x10\0\0\0\0\0\0\0{"a":{"dtype":1}}', "safetensors"),
        (b"\x81\xa6params\x80\0", "Flax"),
        (b"<!DOCTYPE html><title>404</title>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        (b"", "empty"),
    ],
)
@pytest.mark.parametrize("name", ["model.bin", "saved_model.pb"])
def test_a_foreign_file_is_named(content, word, name, tmp_path):
    (tmp_path / name).write_bytes(content)
    error = refusal(tmp_path / name)
    assert word in error.cause and error.file.name == name


def test_an_emptied_download_cache_says_so(tmp_path):
    (tmp_path / "variables").mkdir()
    assert "cache" in refusal(tmp_path).cause


def test_a_folder_offers_both_checkpoints_and_exports(tmp_path):
    folder = copy_of("guide-checkpoints", tmp_path)
    shutil.copytree(MADE / "multi-shard", folder / "export" / "1")
    where = locate(folder)
    assert (where.path.name, [other.kind for other in where.others]) == ("ckpt-10", ["saved_model"])


def test_a_frozen_graph_is_told_by_content(tmp_path):
    model = messages.SavedModel.FromString((MADE / "tf1-two-graphs/saved_model.pb").read_bytes())
    (tmp_path / "saved_model.pb").write_bytes(model.meta_graphs[0].graph_def.SerializeToString())
    assert ask("show", tmp_path)["kind"] == "graph_def"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    ("name", "file"),
    [("tf1-two-graphs-pbtxt", "saved_model.pbtxt"), ("guide-checkpoints", "checkpoint")],
)
def test_text_files_survive_windows(name, file, encoding, tmp_path):
    model = copy_of(name, tmp_path)
    (model / file).write_text((model / file).read_text(), encoding, newline="\r\n")
    assert ask("tensors", model, "--hash") == ask("tensors", MADE / name, "--hash")
    assert ask("show", model).get("meta_graphs") == ask("show", MADE / name).get("meta_graphs")
    # TensorFlow itself parses only plain UTF-8.
    assert call("check", model).status == (encoding != "utf-8")


@pytest.mark.parametrize("written", ["/old/place/ckpt-9", "C:\\\\old\\\\place\\\\ckpt-9"])
def test_a_stale_state_file_still_resolves(written, tmp_path):
    folder = copy_of("guide-checkpoints", tmp_path)
    (folder / "checkpoint").write_text(f'model_checkpoint_path: "{written}"\n')
    assert locate(folder).path == folder / "ckpt-9"


@posix_only
def test_a_hub_cache_of_links_opens(tmp_path):
    for number, file in enumerate(f for f in (MADE / "multi-shard").rglob("*") if f.is_file()):
        link = tmp_path / "snapshot" / file.relative_to(MADE / "multi-shard")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(shutil.copy(file, tmp_path / f"blob{number}"))
    assert hashes(tmp_path / "snapshot" / "saved_model.pb") == hashes(MADE / "multi-shard")


@posix_only
@pytest.mark.parametrize("victim", ["saved_model.pb", "variables/variables.index", SHARD])
def test_a_fifo_never_hangs(victim, tmp_path):
    model = copy_of("debug-info", tmp_path)
    (model / victim).unlink()
    os.mkfifo(model / victim)
    assert "error" in {finding["severity"] for finding in ask("check", model)["findings"]}


def test_an_asset_name_never_leads_outside(tmp_path):
    model = copy_of("text-lookup", tmp_path)
    with editing(model) as meta:
        meta.asset_file_def[0].filename = "../saved_model.pb"
    assert open_document(model).assets[0].path is None


def test_an_oversized_graph_file_is_refused_unread(tmp_path):
    with (tmp_path / "saved_model.pb").open("wb") as file:
        file.truncate(limits.PROTOBUF_BYTES + 1)
    assert refusal(tmp_path).code == "over-limit"


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_a_chunked_model_equals_its_plain_twin(compression):
    chunked, plain = (open_document(MADE / "chunked" / name) for name in (compression, "plain"))
    assert chunked.meta.object_graph_def == plain.meta.object_graph_def
    assert chunked.signatures == plain.signatures
    assert chunked.computation.positions == plain.computation.positions
    for function in ("", *plain.computation.positions):
        assert list(chunked.computation.ops(function)) == list(plain.computation.ops(function))


def test_an_archive_inside_an_archive_is_named_by_way_of_both(tmp_path):
    inner = shutil.make_archive(tmp_path / "source" / "inner", "zip", MADE, "multi-shard")
    outer = shutil.make_archive(tmp_path / "outer", "zip", os.path.dirname(inner))
    document = open_document(f"{outer}/inner.zip")
    assert document.location.shown_path == tmp_path / "outer.zip" / "inner.zip" / "multi-shard"
    assert len(document.tensors) > 1


def test_each_model_in_an_inner_archive_is_named_by_way_of_both(tmp_path):
    for name in "ab":
        shutil.copytree(MADE / "multi-shard", tmp_path / "models" / name)
    shutil.make_archive(tmp_path / "source" / "inner", "zip", tmp_path / "models")
    shutil.make_archive(tmp_path / "outer", "zip", tmp_path / "source")
    inner = tmp_path / "outer.zip" / "inner.zip"
    found = [(model.shown_path, model.source) for model in locate(inner).others]
    assert found == [(inner / name, tmp_path / "outer.zip") for name in "ab"]


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        (bytes(70_000) + b"end", "is not a TensorFlow model"),
        (bytes(70_000), "ends in at least 65,536 zero bytes"),
        (b"x" * 70_000 + bytes(100), "ends in 100 zero bytes"),
        (bytes(100), "ends in 100 zero bytes"),
    ],
    ids=["zeros-inside", "many-zeros", "long-file", "short-file"],
)
def test_only_zeros_at_the_real_end_of_a_file_are_blamed(end, cause, tmp_path):
    (path := tmp_path / "file").write_bytes(b"\x07\x99abc" * 100 + end)
    with pytest.raises(ExplorerError, match=cause):
        locate(path)


def test_a_meta_graph_may_start_with_its_authors_extra_data(tmp_path):
    meta = messages.MetaGraphDef()
    meta.meta_info_def.any_info.type_url = "example/Notes"
    meta.graph_def.node.add(name="x", op="NoOp")
    (path := tmp_path / "graph").write_bytes(meta.SerializeToString())
    assert locate(path).kind == "meta_graph"


def test_a_model_among_the_assets_of_another_opens_by_its_graph_file(tmp_path):
    outer = shutil.copytree(MADE / "multi-shard", tmp_path / "outer")
    inner = shutil.copytree(MADE / "debug-info", outer / "assets" / "inner")
    (outer / "assets" / "words.txt").touch()
    assert locate(inner).path == locate(inner / "saved_model.pb").path == inner
    assert locate(outer / "assets" / "words.txt").path == outer
