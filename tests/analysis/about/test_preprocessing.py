"""The sentence on an input tells every step, and its advice follows from all of them."""

import numpy as np
import pytest

from support import ask
from support.graphs import constant, node, write_graph

RESIZE = ("ResizeBilinear", np.int32([4, 4]))
RESIZES = "then resizes to 4×4, then"


def by(kind, value):
    return kind, np.array(value, np.float32)


@pytest.mark.parametrize(
    ("steps", "sentence"),
    [
        ([by("RealDiv", 2), RESIZE, by("RealDiv", 2)], f"divides by 2, {RESIZES} divides by 2"),
        (
            [by("RealDiv", 255), RESIZE, by("Mul", 255)],
            f"divides by 255, {RESIZES} multiplies by 255",
        ),
        (
            [by("Mul", 255), RESIZE, by("RealDiv", 255)],
            f"multiplies by 255, {RESIZES} divides by 255",
        ),
        (
            [by("RealDiv", 127.5), RESIZE, by("Sub", 1)],
            f"divides by 127.5, {RESIZES} subtracts 1, so send 0 to 255",
        ),
        (
            [by("RealDiv", 255), by("Sub", [0.4, 0.5, 0.6]), by("Mul", 4)],
            "divides by 255, then shifts each channel by a constant, then multiplies by 4,"
            " so send 0 to 255",
        ),
        ([by("RealDiv", 255), by("Mul", 0)], "multiplies by 0"),
        ([by("RealDiv", 0)], "divides by 0"),
    ],
)
def test_the_sentence(steps, sentence, tmp_path):
    nodes = [node("x", "Placeholder", dtype="float32", shape=(1, 8, 8, 3))]
    for number, (kind, operand) in enumerate(steps):
        inputs = [nodes[-1].name, f"operand{number}"]
        nodes += [constant(inputs[1], operand), node(f"step{number}", kind, inputs, T="float32")]
    summary = ask("summary", write_graph(tmp_path / "m.pb", *nodes))
    assert summary["inputs"]["x"]["preprocessing"] == sentence
