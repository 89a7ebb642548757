"""Files become the arrays that a model takes, and the answer says what was done to them."""

import json
import wave

import numpy as np
import pytest
from PIL import Image

import savedmodel_explorer as explorer
from savedmodel_explorer.analysis.calls.given import Expression, Sentence, value_typed
from savedmodel_explorer.analysis.calls.inputs import is_input_path
from savedmodel_explorer.analysis.predicting import computing
from savedmodel_explorer.analysis.predicting.prediction import Source
from savedmodel_explorer.model.opening import open_document
from support import FIXTURES, MADE, ask
from support.building import copy_of, editing
from support.graphs import constant, echo, node, write_graph

pytestmark = pytest.mark.usefixtures("in_this_process")
PREDICTIONS = FIXTURES / "predictions"


@pytest.fixture
def sent(tmp_path):
    def send(shape, given, dtype="float32", **options):
        model = explorer.open(echo(tmp_path / "echo.pb", shape, dtype))
        answer = model.predict(given, **options)
        return np.array(answer["outputs"]["y"]["values"]), " ".join(answer["notes"])

    return send


def refusal(send, *arguments, **options):
    with pytest.raises(explorer.ExplorerError) as raised:
        send(*arguments, **options)
    assert raised.value.code == "wrong-call"
    return str(raised.value)


def image(path, pixels, **options):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.uint8(pixels)).save(path, **options)
    return path


def sound(path, rate, frames):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(frames[0]), 2, rate, 0, "NONE", ""))
        file.writeframes(np.int16(frames).tobytes())
    return path


def test_an_image_is_turned_as_its_exif_says(sent, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    values, notes = sent(
        (None, None, None, 1), image(tmp_path / "a.png", [[10, 20, 30]], exif=exif)
    )
    assert values.squeeze(-1).tolist() == [[[10], [20], [30]]]
    assert "turned upright" in notes


@pytest.mark.parametrize(
    ("pixels", "wanted"),
    [
        ("0-255", [255, 0, 51]),
        ("0-1", [1, 0, 0.2]),
        ("plus-minus-1", [1, -1, -0.6]),
        ("imagenet", [2.2489, -2.0357, -0.9156]),
        ("caffe", [-52.939, -116.779, 131.32]),
    ],
)
def test_each_pixel_range(sent, tmp_path, pixels, wanted):
    values, _ = sent((1, 1, 1, 3), image(tmp_path / "a.png", [[[255, 0, 51]]]), pixels=pixels)
    assert values.ravel() == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 3, 5, 6), (1, 5, 6), (5, 6, 3), (1, 25), (1, 48)])
def test_an_image_takes_the_layout_of_the_input(sent, tmp_path, shape):
    values, notes = sent(shape, image(tmp_path / "a.png", np.full((9, 9, 3), 7)))
    assert (values.shape, values.min(), values.max()) == (shape, 7, 7)
    assert "resized from 9×9" in notes


def test_a_folder_goes_one_by_one_through_a_model_that_takes_one(sent, tmp_path):
    for number in (10, 9):
        image(tmp_path / "images" / f"{number}.png", [[number]])
    assert sent((1, 1, 1, 1), tmp_path / "images")[0].ravel().tolist() == [9, 10]


def test_a_damaged_image_is_named(sent, tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\nbroken")
    assert "a.png is damaged" in refusal(sent, (1, 4, 4, 3), tmp_path / "a.png")


def test_a_sound_is_mixed_and_padded(sent, tmp_path):
    values, notes = sent((1, 3), sound(tmp_path / "a.wav", 8000, [[16384, 0], [-16384, -16384]]))
    assert values.tolist() == [[0.25, -0.5, 0]]
    assert "mixed to mono" in notes and "not checked" in notes


@pytest.mark.parametrize(
    ("width", "frames"),
    [(1, b"\xc0\x00"), (2, b"\0\x40\0\x80"), (3, b"\0\0\x40\0\0\x80")],
)
def test_samples_of_any_width_lie_between_minus_one_and_one(width, frames, sent, tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, width, 8000, 0, "NONE", ""))
        file.writeframes(frames)
    assert sent((1, 2), tmp_path / "a.wav")[0].tolist() == [[0.5, -1]]


def test_a_wrong_sample_rate_is_named(sent, tmp_path):
    file = sound(tmp_path / "a.wav", 44100, [[1]])
    assert "44,100 Hz, and the model is made for 16,000" in refusal(
        sent, (1, 4), file, sample_rate=16000
    )
    assert "may be wrong" in sent((1, 8000), file)[1]
    assert "may be wrong" not in sent((1, 8000), sound(file, 8000, [[1]]))[1]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a,b,c\n1,2,3\n", "has 3 columns, and the input x is float32[?,2]"),
        ("1,2\n3\n", "1 column in row 2"),
        ("1,2\n3,four\n", "'four' where a number must be"),
        ("a,b\n", "only a header"),
        ("", "no rows"),
    ],
)
def test_a_wrong_table_is_named(sent, tmp_path, text, complaint):
    (tmp_path / "a.csv").write_text(text)
    assert complaint in refusal(sent, (None, 2), tmp_path / "a.csv")


def test_a_table_keeps_large_ids_and_can_be_a_series(sent, tmp_path):
    (file := tmp_path / "a.csv").write_bytes(b"\xef\xbb\xbf9007199254740993,1\r\n2,3\r\n")
    assert sent((None, 2), file, "int64")[0].tolist() == [[9007199254740993, 1], [2, 3]]
    assert sent((None, None, 2), file)[0].shape == (1, 2, 2)


def test_a_table_fills_inputs_by_their_names(tmp_path):
    model = explorer.open(PREDICTIONS / "columns" / "model.keras")
    ports = model.summary()["inputs"]
    cells = {"string": "a"}
    typed = {
        key: np.full([size or 1 for size in port["shape"]], cells.get(port["dtype"], 1), object)
        for key, port in ports.items()
    }
    columns = {
        key if values.size == 1 else f"{key}_{place}": str(value)
        for key, values in typed.items()
        for place, value in enumerate(values.flat)
    }
    (file := tmp_path / "a.csv").write_text(
        f"spare,{','.join(columns)}\n0,{','.join(columns.values())}"
    )
    typed = {key: values.tolist() for key, values in typed.items()}
    assert model.predict(file)["outputs"] == model.predict(typed)["outputs"]
    file.write_text("spare\n0")
    assert f"has no column {next(iter(ports))}" in refusal(model.predict, file)


def test_a_table_becomes_examples(tmp_path):
    (file := tmp_path / "a.csv").write_text("x\n1\n")
    assert "has no column" in refusal(explorer.open(MADE / "example-input").predict, file)


def test_a_sentence_goes_through_the_tokenizer(sent, tmp_path):
    tokens = {"[UNK]": 0, "good": 5, "soup": 7}
    described = {"type": "WordLevel", "vocab": tokens, "unk_token": "[UNK]"}
    assert "no tokenizer.json is beside" in refusal(sent, (1, 4), None, "int32", text="good")
    (tmp_path / "tokenizer.json").write_text(
        json.dumps({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": described})
    )
    values, notes = sent((1, 4), None, "int32", text="good hot soup")
    assert values.tolist() == [[5, 0, 7, 0]]
    assert "3 tokens (good [UNK] soup)" in notes
    assert "takes at most 2" in refusal(sent, (1, 2), None, "int32", text="good hot soup")


def test_a_mask_that_is_not_given_covers_the_given_tokens():
    answer = ask(
        "predict",
        FIXTURES / "production/bert/saved_model",
        "--input_exprs",
        "input_ids=[[1,2,3],[4,5,6]]",
    )
    assert "attention_mask: not given, so ones of the shape [2,3]." in answer["notes"]


def test_values_that_do_not_fit_their_type_are_named(sent):
    assert "changed to fit uint8" in sent((2,), {"x": np.array([300, 1])}, "uint8")[1]
    assert "changed" not in sent((2,), {"x": np.array([255.0, 1])}, "uint8")[1]
    assert "complex" in refusal(sent, (1,), {"x": np.array([1j])})


def test_pixels_of_an_unknown_range_are_refused(sent, tmp_path):
    Image.new("F", (4, 4), 0.5).save(tmp_path / "a.tif")
    assert "range is not known" in refusal(sent, (1, 4, 4, 1), tmp_path / "a.tif")


def test_text_in_utf_16_is_read(sent, tmp_path):
    (tmp_path / "a.txt").write_text("café\nsoup\n", "utf-16")
    assert sent((None,), tmp_path / "a.txt", "string")[0].tolist() == ["café", "soup"]


def capped_at(path, limit):
    x = node("x", "Placeholder", dtype="float32", shape=(1, 1))
    least = node("y", "Minimum", ["x", "limit"], T="float32")
    return explorer.open(write_graph(path, x, constant("limit", np.float32([limit])), least))


def test_every_portion_of_a_batch_is_compared(tmp_path):
    (file := tmp_path / "a.csv").write_text("1\n2\n9\n")
    ours, theirs = capped_at(tmp_path / "a.pb", 5), capped_at(tmp_path / "b.pb", 6)
    answer = ours.predict(file, compare=theirs)
    assert answer["first_difference"]["layer"] == "y"
    assert "The examples were sent 1 at a time." in answer["notes"]
    assert ours.predict(file, compare=ours)["first_difference"] is None


def test_a_model_that_answers_a_whole_batch_gets_it_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(computing, "_SMALL_BATCH_BYTES", 0)
    (file := tmp_path / "a.csv").write_text("1\n" * 20)
    x = node("x", "Placeholder", dtype="float32", shape=(None, 1))
    total = node("y", "Sum", ["x", "axes"], T="float32")
    path = write_graph(tmp_path / "a.pb", x, constant("axes", np.int32([0, 1])), total)
    assert explorer.open(path).predict(file)["outputs"]["y"]["values"] == 20


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("[Spoiler] dull", Sentence),
        ("[2 stars] dull", Sentence),
        ("[[101, 7]]", Expression),
        ("['a']", Expression),
        ("np.ones(2)", Expression),
    ],
)
def test_typed_text_is_a_sentence_unless_it_is_a_list(text, kind):
    assert type(value_typed(text, takes_text=True)) is kind


def test_a_folder_of_images_is_an_input_unless_it_is_an_export(tmp_path):
    image(tmp_path / "model.png", np.zeros((2, 2)))
    assert is_input_path(str(tmp_path))
    (tmp_path / "saved_model.pb").touch()
    assert not is_input_path(str(tmp_path))


def test_the_worker_opens_a_meta_graph_that_has_no_tags(tmp_path):
    with editing(model := copy_of("debug-info", tmp_path)) as meta:
        del meta.meta_info_def.tags[:]
    assert Source.of(open_document(model)).tags == []
