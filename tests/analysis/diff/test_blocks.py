"""How the weights that moved are summed up by block."""

import numpy as np
import pytest

from support import ask
from support.building import write_checkpoint


@pytest.mark.parametrize(
    ("sizes", "blocks"),
    [
        pytest.param(
            {"body/a": 1, "body/b": 2, "neck": 3, "head": 4},
            {"body": 2, "neck": 1, "head": 1},
            id="half of the model stays whole",
        ),
        pytest.param(
            {"body/a": 1, "body/b": 2, "head": 3},
            {"body/a": 1, "body/b": 1, "head": 1},
            id="most of the model is split",
        ),
        pytest.param(
            {"row/p/a": 1, "row/p/b": 2, "row/q/a": 1, "row/q/b": 2}
            | {"w": 3, "x": 4, "y": 5, "z": 6},
            {"row/p": 2, "row/q": 2, "w": 1, "x": 1, "y": 1, "z": 1},
            id="a row of blocks is split",
        ),
        pytest.param(
            {"p/a": 1, "p/b": 2, "q/a": 1, "q/b": 2} | {f"r/{name}": 3 for name in "abcde"},
            {"p": 2, "q": 2, "r": 5},
            id="the neighbour of repeated parts stays whole",
        ),
    ],
)
def test_layers_are_grouped_into_blocks(sizes, blocks, tmp_path):
    def filled(value):
        arrays = {f"{name}/kernel": np.full((2, size), value) for name, size in sizes.items()}
        return write_checkpoint(tmp_path / f"at-{value:.0f}", arrays)

    answer = ask("diff", filled(3.0), filled(4.0))
    assert {block["name"]: block["weights"] for block in answer["blocks"]} == blocks
    for block in answer["blocks"]:
        assert block["relative_difference"] == pytest.approx(1 / 4)
