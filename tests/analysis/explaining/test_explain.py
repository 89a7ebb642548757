"""Each kind of error is explained from a model that has its cause, and doubted on a sound one."""

import json

import pytest

import savedmodel_explorer as explorer
from support import FIXTURES, MADE
from support.building import editing_keras, write_objects

pytestmark = pytest.mark.usefixtures("in_this_process")

SOUND = "made/debug-info"
ROWS = [
    (
        "File format not supported: filepath=x",
        SOUND,
        "made/keras3-files/classifier.h5",
        "TFSMLayer",
    ),
    ("no attribute 'add_slot'", "loading/legacy-optimizer-slots", SOUND, "tf_keras"),
    ("'_UserObject' object has no attribute 'hidden'", "made/keras3-export", SOUND, "signatures"),
    (
        "Unrecognized keyword arguments passed to LSTM: {'time_major': False}",
        "loading/keras2-h5-arguments/lstm.h5",
        "made/keras3-files/classifier.h5",
        "time_major",
    ),
    (
        "its parent module keras.src.engine.functional cannot be imported",
        "loading/keras-generations/keras2.keras",
        SOUND,
        "No custom class",
    ),
    (
        "Unknown layer: 'ScaleShift'",
        "loading/custom-objects/layer.h5",
        "made/keras3-files/classifier.h5",
        "custom_objects",
    ),
    (
        "file signature not found",
        "loading/wrong-extension/zip-inside.h5",
        "made/keras3-files/classifier.h5",
        ".keras",
    ),
    (
        "No model found in config file",
        "loading/weights-only/model.h5",
        "made/keras3-files/classifier.h5",
        "save_weights",
    ),
    (
        "A total of 1 objects could not be loaded",
        "loading/archive-lacks-weights/model.keras",
        SOUND,
        "fc1",
    ),
    (
        "Layer count mismatch",
        "loading/weights-do-not-fit/fewer-legacy.h5",
        SOUND,
        "by class and order",
    ),
    (
        "bad marshal data",
        "risks/keras-files/nested-lambda.h5",
        "made/keras3-files/classifier.h5",
        "twice",
    ),
    ("SavedModel file does not exist at: x", "faulty/model-file-missing", None, "saved_model.pb"),
    ("Error parsing message with type 'tensorflow.SavedModel'", "faulty/lfs-pointer", SOUND, "LFS"),
    ("Error parsing message with type 'tensorflow.GraphDef'", SOUND, None, "frozen graph"),
    (
        "MetaGraphDef associated with tags 'x' could not be found",
        "made/tf1-two-graphs",
        None,
        "['serve']",
    ),
    ("Op type not registered 'DisableCopyOnRead'", SOUND, "made/tf1-assets", "2.11 to"),
    ("No OpKernel was registered to support Op", "loading/gpu-only-op", SOUND, "CudnnRNNV3"),
    ("Cannot assign a device for operation", "verdicts/check-gpu-pinned/m", SOUND, "/job:worker"),
    ("Could not find variable w", "faulty/variable-not-restored", SOUND, "restored"),
    (
        "Table not initialized",
        "verdicts/check-table-never-initialized/m",
        "made/tf1-assets",
        "never fills",
    ),
    (
        "HashTable has different value",
        "verdicts/check-vocab-duplicate/m",
        "made/tf1-assets",
        "twice",
    ),
    (
        "Value in checkpoint could not be found: (root).optimizer.iter",
        "made/guide-checkpoints",
        None,
        "harmless",
    ),
    (
        "Value in checkpoint could not be found: (root).net.l1.bias",
        "made/guide-checkpoints",
        None,
        "no place for net.l1.bias",
    ),
    ("Failed to find any matching files", "faulty/variables-missing", None, "variables"),
    ("Checksum does not match", "faulty/checksum-mismatch", SOUND, "checksum"),
    ("Read less bytes than requested", "faulty/shard-truncated", SOUND, "cut short"),
    ("No versions of servable m found under base path", SOUND, None, "named 1"),
    (
        'Serving signature name: "serving_default" not found in signature def',
        "faulty/no-serving-default",
        SOUND,
        "signature_name",
    ),
    ("The second input must be a scalar", "loading/scalar-switch-input/m/1", SOUND, "is_training"),
    ("is not of expected type: string", "made/example-input", None, "tf.Example"),
    (
        "You must feed a value for placeholder tensor 'keep_prob'",
        "verdicts/check-unfed-placeholder/m",
        SOUND,
        "keep_prob",
    ),
    (
        "indices[0,1] = 60 is not in [0, 50)",
        "networks/transformer-keras3/model.keras",
        SOUND,
        "`tokens`",
    ),
]


@pytest.mark.parametrize(("error", "model", "sound", "words"), ROWS, ids=[row[0] for row in ROWS])
def test_an_error_is_answered_from_the_files(error, model, sound, words):
    (cause,) = explorer.explain(FIXTURES / model, f"Traceback:\nValueError: {error}.")["causes"]
    assert cause["fix"] and words in str(list(cause.values()))
    # These causes lie in the user's program or request, which no file shows.
    assert cause["confirmed"] != error.startswith(("Layer count", "is not of expected type"))
    if sound:
        (doubt,) = explorer.explain(FIXTURES / sound, error)["causes"]
        assert not doubt["confirmed"] and "do not bear" in doubt["message"]


def test_only_the_argument_that_differs_is_named():
    error = (FIXTURES / "errors/no-matching-trace.txt").read_text()
    (cause,) = explorer.open(FIXTURES / "networks/image-classifier-keras2/export").explain(error)[
        "causes"
    ]
    assert cause["message"].endswith("was uint8[1,32,32,3], and must be float32[?,32,32,3].")
    assert cause["message"].count("the argument") == 1


def test_the_names_in_a_text_become_links_even_where_it_is_not_recognised():
    text = "oops at StatefulPartitionedCall/encoder/embed/GatherV2:0 in layer 'embed', any input"
    answer = explorer.explain(FIXTURES / "networks/transformer-keras3/export", text)
    assert answer == {"causes": [], "names": ["encoder/embed/GatherV2", "embed"]}


@pytest.mark.parametrize(
    ("path", "is_harmless"),
    [
        ("biometric_head.kernel", False),
        ("optimizer_net.kernel", False),
        ("optimizer.kernel", True),
        ("optimizer's state 'm' for (root).biometric_head.kernel", True),
    ],
)
def test_only_training_state_is_harmless_to_leave_unused(path, is_harmless, tmp_path):
    holders = {"biometric_head": 1, "optimizer_net": 2, "optimizer": 3}
    edges = [holders, {"kernel": 4}, {"kernel": 5}, {"kernel": 6}, {}, {}, {}]
    prefix = write_objects(tmp_path / "c", edges, {4: [1], 5: [2], 6: [3]})
    error = f"Value in checkpoint could not be found in the restored object: (root).{path}"
    assert ("harmless" in str(explorer.explain(prefix, error))) == is_harmless


@pytest.mark.parametrize(("dtype", "is_blamed"), [("f16", True), ("bf16", False)])
def test_float16_is_blamed_only_for_the_ops_that_have_it(dtype, is_blamed):
    text = f"TF Select ops: Erf, Conv2D\nDetails:\n tf.Conv2D(tensor<1x8x8x3x{dtype}>)"
    (cause, *_) = explorer.explain(FIXTURES / SOUND, text)["causes"]
    assert ("no Conv2D in float16" in cause["message"]) == is_blamed
    assert "SELECT_TF_OPS" in cause["fix"]


def test_an_unknown_argument_is_blamed_on_the_class_that_the_error_names(tmp_path):
    given = {"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [None, 8, 8, 1]}}
    layers = [
        {"class_name": kind, "config": {"name": kind.lower(), "groups": 1}}
        for kind in ("Conv2D", "DepthwiseConv2D")
    ]
    config = {"class_name": "Sequential", "config": {"name": "m", "layers": [given, *layers]}}
    (file := tmp_path / "model.json").write_text(json.dumps(config))
    text = "Unrecognized keyword arguments passed to DepthwiseConv2D: {'groups': 1}"
    assert explorer.explain(file, text)["causes"][0]["evidence"] == ["depthwiseconv2d"]


def test_a_class_of_keras_hub_is_loaded_by_the_keras_that_wrote_it():
    model = FIXTURES / "production/hub-gemma-int8/model.keras"
    (cause,) = explorer.explain(model, "Could not locate class 'GemmaBackbone'")["causes"]
    assert cause["fix"] == "Install keras_hub, and load it with Keras 3."
    assert "import keras\nimport keras_hub\n" in cause["command"]


@pytest.mark.parametrize(("model_name", "is_confirmed"), [("a/b", True), ("a_b", False)])
def test_a_slash_counts_in_the_name_of_a_model_and_not_of_a_loss(
    model_name, is_confirmed, tmp_path
):
    with editing_keras(MADE / "keras3-files/classifier.keras", tmp_path / "m.keras") as config:
        config["config"]["name"] = model_name
        loss = {"class_name": "MeanSquaredError", "config": {"name": "c/d"}}
        config["compile_config"] = {"loss": loss}
    (cause,) = explorer.explain(tmp_path / "m.keras", "cannot contain character `/`")["causes"]
    assert cause["confirmed"] == is_confirmed


def test_an_architecture_is_not_taken_for_weights():
    alone = FIXTURES / "keras-forms/architecture.json"
    (doubt,) = explorer.explain(alone, "No model config found")["causes"]
    assert not doubt["confirmed"] and "save_weights" not in doubt["message"]
    (cause,) = explorer.explain(alone, "file signature not found")["causes"]
    assert cause["confirmed"] and "not an HDF5 file" in cause["message"]
    paired = FIXTURES / "loading/weights-only/model.json"
    (cause,) = explorer.explain(paired, "No model config found")["causes"]
    assert cause["message"].startswith("model.h5 is from save_weights")


@pytest.mark.parametrize("suffix", [".keras", ".json"])
@pytest.mark.parametrize(("name", "is_own"), [("celu", False), ("wobble", True)])
def test_an_activation_of_keras_3_is_not_the_authors_own(name, is_own, suffix, tmp_path):
    with editing_keras(MADE / "keras3-files/classifier.keras", tmp_path / "m.keras") as config:
        config["config"]["layers"][-1]["config"]["activation"] = name
    (tmp_path / "m.json").write_text(json.dumps(config))
    error = f"Unknown activation function: '{name}'"
    (cause,) = explorer.explain(tmp_path / f"m{suffix}", error)["causes"]
    assert ("author's own" in cause["message"]) == is_own
