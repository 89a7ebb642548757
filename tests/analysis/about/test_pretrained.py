"""A pretrained model's folder opens as one model, and says what it is."""

import json
import shutil

import pytest

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.about.labels import read_labels
from support import FIXTURES, ask, call
from support.faults import hub_with

pytestmark = pytest.mark.usefixtures("in_this_process")

PRODUCTION = FIXTURES / "production"
FAULTS = PRODUCTION / "faults"


@pytest.mark.parametrize(
    "folder", ["bert-sharded/hub", "faults/ok-added-token", "faults/ok-task-preset"]
)
def test_any_file_opens_the_whole_model(folder):
    parts = [path for path in (PRODUCTION / folder).rglob("*") if path.is_file()]
    shown = [ask("show", path) for path in parts]
    assert {(one["path"], len(one["others"])) for one in shown} == {(str(PRODUCTION / folder), 0)}


@pytest.mark.parametrize(
    ("model", "sentence"),
    [
        (
            "bert/hub",
            "BERT classifier: 3 blocks, 2 heads, up to 32 tokens; labels negative, neutral",
        ),
        ("t5/hub", "T5 sequence-to-sequence model: 2 encoder and 2 decoder blocks, 2 heads"),
        ("faults/ok-task-preset", "the file does not store the names of its 4 classes"),
        ("faults/ok-numbered-labels", "Convolutional classifier: 4 layers; labels Cat, Dog"),
        ("jax-flax-consts/saved_model", "its computation is StableHLO, which is not read"),
    ],
)
def test_show_and_summary_lead_with_what_it_is(model, sentence):
    for command in ("show", "summary"):
        assert sentence in " ".join(call(command, PRODUCTION / model).out.splitlines()[1:3])


@pytest.mark.parametrize("source", ["bert/hub", "hub-bert/preset"])
def test_a_broken_configuration_is_named_and_the_weights_still_open(source, tmp_path):
    copy = hub_with("config.json", '{"model_type": ', source)(tmp_path)
    (finding,) = ask("check", copy)["findings"]
    assert finding["code"] == "side-file-corrupt" and "config.json" in finding["message"]
    summary = call("summary", copy, "--json")
    assert summary.status == 1
    assert summary.json["parameters"] == ask("summary", PRODUCTION / source)["parameters"]


def test_shards_without_their_index_are_one_damaged_model(tmp_path):
    copy = shutil.copytree(PRODUCTION / "bert-sharded/hub", tmp_path / "hub")
    (copy / "tf_model.h5.index.json").unlink()
    (finding,) = ask("check", copy)["findings"]
    assert "tf_model.h5.index.json is missing" in finding["message"]
    assert ask("summary", copy)["parameters"] == 8072


def test_a_file_that_was_not_read_is_named_in_each_all_clear(tmp_path):
    copy = hub_with("model.safetensors", "other weights")(tmp_path)
    for words in (["check"], ["scan"], ["diff", PRODUCTION / "bert/hub"]):
        answer = call(*words, copy)
        assert answer.status == 0 and "model.safetensors" in answer.out


def test_side_files_are_scanned(tmp_path):
    remote = json.dumps({"auto_map": {"AutoTokenizer": ["mine.Tokenizer", None]}})
    hub = hub_with("tokenizer_config.json", remote)(tmp_path / "a")
    foreign = json.dumps({"module": "mine", "class_name": "Mine", "config": {}})
    preset = hub_with("preprocessor.json", foreign, "faults/ok-task-preset")(tmp_path / "b")
    found = [
        (risk["where"], risk["kind"]) for m in (hub, preset) for risk in ask("scan", m)["risks"]
    ]
    assert found == [
        ("tokenizer_config.json", "runs-code"),
        ("preprocessor.json", "imports-module"),
    ]
    assert ask("scan", FAULTS / "ok-task-preset")["verdict"] == "nothing_found"


def test_an_adapter_in_a_preset_is_part_of_it(tmp_path):
    copy = shutil.copytree(PRODUCTION / "hub-gemma/preset", tmp_path / "preset")
    adapter = shutil.copy(PRODUCTION / "hub-gemma-lora/adapter.lora.h5", copy)
    summary = ask("summary", adapter)
    assert (summary["parameters"], summary["about"]["traits"]) == (8048 + 384, ["lora"])
    assert "load_lora_weights" in ask("check", copy)["loaders"]["keras3"]["code"]


@pytest.mark.parametrize(
    ("model", "text", "ids"),
    [
        (FAULTS / "ok-added-token", "Popcorn films", [2, 14, 7, 11, 3]),
        (FAULTS / "ok-vocab-txt", "films zzz", [2, 7, 11, 1, 3]),
        (FIXTURES / "soundness/windows-vocabulary/lf.keras", "The FILM, zzz!", [2, 4, 1]),
    ],
)
def test_a_sentence_is_split_as_the_model_splits_it(model, text, ids):
    answer = ask("vocabulary", model, "--text", text)
    assert [token["id"] for token in answer["tokens"]] == ids
    assert explorer.open(model).vocabulary(text=text) == answer


def test_a_request_has_a_mask_of_ones_and_a_longest_input():
    model = explorer.open(PRODUCTION / "bert/saved_model")
    (row,) = model.request()["body"]["instances"]
    assert row["attention_mask"] == [1] and row["input_ids"] == [0]
    bodies = (json.dumps({"instances": [{key: [1] * n for key in row}]}) for n in (32, 33))
    fitting, long = map(model.validate_request, bodies)
    assert fitting["accepted"] and "the model has 32 positions" in long["faults"][0]["message"]


@pytest.mark.parametrize("model", ["bert/hub", "hub-bert/preset", "hub-bert/model.keras"])
def test_a_model_is_never_called_on_nothing(model):
    code = explorer.open(PRODUCTION / model).request()["snippets"]["python"]
    assert "outputs = model(" in code and "[])" not in code


def test_fine_tuning_is_told_by_block():
    pair = PRODUCTION / "bert/hub", PRODUCTION / "bert-tuned/hub"
    answer = ask("diff", *pair)
    assert [block["name"] for block in answer["blocks"]] == ["bert/encoder/layer_._2", "classifier"]
    assert answer["frozen_blocks"] == 4 and "frozen" in call("diff", *pair).out
    assert 0.1 < answer["blocks"][0]["relative_difference"] < 0.13
    assert next(c for c in answer["changes"] if c["area"] == "tensor")["weight"].endswith("kernel")


def test_compiled_code_is_compared_without_its_bytes():
    said = call(
        "diff", *(PRODUCTION / f"{n}/saved_model" for n in ("jax-flax", "jax-flax-relu"))
    ).out
    assert "of binary data" in said and "\\x" not in said


@pytest.mark.parametrize("form", ["model.keras", "export"])
def test_an_output_says_what_it_is(form):
    summary = ask("summary", FIXTURES / "networks/image-classifier-keras3" / form)
    assert [end["meaning"] for end in summary["outputs"].values()] == ["probabilities"]
    assert summary["inputs"]["image"]["preprocessing"] == "divides by 255, so send 0 to 255"


@pytest.mark.parametrize("name", ["text-keras2", "text-keras3/export", "text-keras3/model.keras"])
def test_a_graph_splits_a_sentence_as_its_layer_does(name):
    answer = explorer.open(FIXTURES / "values" / name).vocabulary(text="The FILM, was zzz!")
    pairs = [(one["token"], one["id"]) for one in answer["tokens"]]
    assert pairs == [("the", 2), ("film", 4), ("was", 3), ("zzz", 1)]


def test_a_table_from_ids_to_words_splits_no_sentence():
    answer = explorer.open(FIXTURES / "made" / "text-lookup").vocabulary(text="red")
    assert len(answer["vocabularies"]) > len({one["vocabulary"] for one in answer["tokens"]}) > 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_class_names_are_read_in_any_usual_encoding(encoding, tmp_path):
    (tmp_path / "labels.txt").write_bytes("0 café\r\n1 thé\r\n".encode(encoding))
    assert read_labels(tmp_path / "labels.txt") == ["café", "thé"]
