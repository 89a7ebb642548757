from support import FIXTURES, ask, call

PRODUCTION = FIXTURES / "production"


def test_a_free_size_gives_a_cost_at_a_stated_default_beside_the_null():
    model = FIXTURES / "networks/segmenter-keras3/model.keras"
    summary = ask("summary", model)
    ((key, shape),) = summary["default_input_shapes"].items()
    assert summary["multiply_adds"] is None and shape[1:] == [224, 224, 3]
    sized = ask("summary", model, "--input_shape", f"{key}=1,224,224,3")
    assert summary["default_multiply_adds"] == sized["multiply_adds"] > 0
    assert sized["default_input_shapes"] is None
    assert "224,224,3" in call("summary", model).out


def test_repeats_fold_in_the_text_unless_all_are_asked_for():
    model = PRODUCTION / "k3-six-blocks/model.keras"
    folded, unfolded = call("summary", model).out, call("summary", model, "--all").out
    names = [layer["name"] for layer in ask("summary", model)["layers"]]
    assert "× 6" in folded and "× 6" not in unfolded
    assert all(name in unfolded for name in names)
    assert len(folded.splitlines()) < len(unfolded.splitlines())


def test_weights_that_only_code_can_place_are_a_check_not_run():
    report = ask("check", PRODUCTION / "k3-custom-blocks-mixed/model.keras")
    assert [finding for finding in report["findings"] if finding["severity"] == "error"] == []
    assert [skipped["reason"] for skipped in report["not_run"]] == ["only its code defines a layer"]
