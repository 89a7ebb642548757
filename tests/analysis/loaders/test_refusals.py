"""TensorFlow 2.22 and Keras 3.16 refuse each fault here, and take its near miss."""

import json
import shutil
import zipfile

import pytest

import savedmodel_explorer as explorer
from support import FIXTURES, MADE, ask, call
from support.building import copy_of, editing, editing_keras

CLASSIFIER = MADE / "keras3-files/classifier.keras"
FLOAT_REF = 101


@pytest.mark.parametrize(("name", "loads"), [("conv1/conv", False), ("conv1_conv", True)])
def test_keras_3_takes_no_slash_in_a_name(name, loads, tmp_path):
    with editing_keras(CLASSIFIER, file := tmp_path / "m.keras") as config:
        config["config"]["layers"][-1]["config"]["name"] = name
    assert explorer.open(file).loaders()["keras3"]["loads"] == loads
    error = "Argument `name` must be a string and cannot contain character `/`."
    assert ("Keras 2 allowed" in str(explorer.explain(file, error))) != loads


def test_an_archive_without_weights_is_damaged(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "m.keras", "w") as archive:
        archive.writestr("config.json", zipfile.Path(CLASSIFIER, "config.json").read_bytes())
    assert "has no model.weights.h5" in ask("check", file)["findings"][0]["message"]


@pytest.mark.parametrize(("version", "is_promised"), [("3.4.0", True), ("2.15.0", False)])
def test_a_mended_copy_is_promised_only_if_edit_makes_one(version, is_promised, tmp_path):
    with editing_keras(CLASSIFIER, first := tmp_path / "first.keras") as config:
        config["config"]["layers"][-1]["config"]["groups"] = 1
    with zipfile.ZipFile(file := tmp_path / "m.keras", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": version}))
        for name in ("config.json", "model.weights.h5"):
            archive.writestr(name, zipfile.Path(first, name).read_bytes())
    assert ("mended copy" in explorer.open(file).loaders()["keras3"]["why"]) == is_promised
    call("edit", file, "--fix", "--out", copy := tmp_path / "copy.keras")
    assert explorer.open(copy).loaders()["keras3"]["loads"] == is_promised


@pytest.mark.parametrize(("name", "loads"), [("tfp.Normal_Spec", False), ("tf.Spec", True)])
def test_a_type_that_another_library_registers(name, loads, tmp_path):
    with editing(model := copy_of("debug-info", tmp_path)) as meta:
        trace = next(iter(meta.object_graph_def.concrete_functions.values()))
        spec = trace.output_signature.dict_value.fields["extra"].type_spec_value
        spec.type_spec_class, spec.type_spec_class_name = 12, name
    answers = explorer.open(model).loaders()
    assert answers["tensorflow"]["loads"] == loads and answers["session"]["loads"]
    assert ("import tensorflow_probability" in answers["tensorflow"]["code"]) != loads
    told = explorer.explain(model, f"ValueError: The type '{name}' has not been registered.")
    assert ("Import tensorflow_probability" in str(told)) != loads


def share_an_input(signature):
    first = signature.inputs[min(signature.inputs)]
    signature.inputs["again"].CopyFrom(first)


def share_an_output(signature):
    first = signature.outputs[min(signature.outputs)]
    signature.outputs["again"].CopyFrom(first)


def return_a_reference(signature):
    next(iter(signature.outputs.values())).dtype = FLOAT_REF


@pytest.mark.parametrize(
    ("change", "loads"),
    [(share_an_input, False), (return_a_reference, False), (share_an_output, True)],
)
def test_a_tensorflow_1_signature_that_python_cannot_wrap(change, loads, tmp_path):
    with editing(model := copy_of("tf1-assets", tmp_path)) as meta:
        change(meta.signature_def["serving_default"])
    assert explorer.open(model).loaders()["tensorflow"]["loads"] == loads
    assert ("session.run" in call("request", model, "--format", "python").out) != loads
    told = explorer.explain(model, "TF_Output x:0 appears more than once in the input list")
    assert ("cannot wrap" in str(told)) != loads


@pytest.mark.parametrize(
    ("name", "loads"), [("risks/reads-its-asset", True), ("made/text-lookup", False)]
)
def test_a_lost_asset_stops_loading_only_if_loading_opens_it(name, loads, tmp_path):
    shutil.rmtree((model := copy_of(name, tmp_path, FIXTURES)) / "assets")
    assert "[asset-missing]" in call("check", model).out
    assert explorer.open(model).loaders()["session"]["loads"] == loads


def test_keras_3_has_lost_the_mixed_precision_policy_of_keras_2():
    model = explorer.open(FIXTURES / "predictions/half-precision/keras2.h5")
    loaders = model.loaders()
    assert (loaders["keras3"]["loads"], loaders["keras2"]["loads"]) == (False, True)
    assert "Policy" in loaders["keras3"]["why"]
    assert [one for one in model.check(runtime="3.10") if one["severity"] == "error"] == []


@pytest.mark.parametrize("name", ["keras2.h5", "keras38.keras"])
def test_keras_3_keeps_a_nested_models_one_output_in_its_list(name, tmp_path):
    model = explorer.open(FIXTURES / "listed-output" / name)
    assert "for a list" in model.loaders()["keras3"]["why"]
    assert [one for one in model.check(runtime="3.10") if one["severity"] == "error"] == []
    text = 'Layer "dense" expects 1 input(s), but it received 2 input tensors.'
    assert model.explain(text)["causes"][0]["code"] == "listed-output"
    answer = model.edit(tmp_path / name, ["fix"])
    assert (
        answer["computes_the_same"]
        and explorer.open(answer["written"]).loaders()["keras3"]["loads"]
    )


@pytest.mark.parametrize(("name", "is_offered"), [("tf1-assets", True), ("tf1-two-graphs", False)])
def test_an_export_becomes_a_layer_unless_it_needs_tags(name, is_offered):
    code = explorer.open(MADE / name).loaders()["keras3"]["code"]
    assert ("TFSMLayer" in str(code)) == is_offered


def architecture_with(class_name, settings, folder):
    layers = [{"class_name": class_name, "config": {"name": "a", **settings}}]
    config = {"class_name": "Sequential", "config": {"name": "m", "layers": layers}}
    (file := folder / "m.json").write_text(json.dumps(config))
    return explorer.open(file)


@pytest.mark.parametrize(
    ("class_name", "settings", "is_offered"),
    [
        ("Lambda", {"function": ["4wEAAAA=", None, None], "function_type": "lambda"}, False),
        ("Dense", {"units": 1, "batch_input_shape": [None, 2]}, True),
    ],
)
def test_model_from_json_has_a_safe_mode(class_name, settings, is_offered, tmp_path):
    answer = architecture_with(class_name, settings, tmp_path).loaders()["keras2"]
    assert ("model_from_json" in str(answer["code"])) == is_offered
    assert ("safe mode" in answer["why"]) != is_offered


@pytest.mark.parametrize(
    ("name", "words"), [("celu", "it has no function celu"), ("wobble", "the author's own")]
)
def test_a_function_of_another_release_is_not_called_the_authors(name, words, tmp_path):
    model = architecture_with("Activation", {"activation": name}, tmp_path)
    assert words in model.loaders()["keras2"]["why"]
