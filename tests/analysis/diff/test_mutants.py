"""Names and order are no changes. tests/with_tensorflow has the other half of this proof."""

import pytest

from support import FIXTURES, ask
from support.building import copy_of
from support.mutations import SOURCES, rename_and_reorder


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "source",
    [*SOURCES, "made/text-lookup", "made/tf1-two-graphs", "networks/recurrent-keras3/export"],
)
def test_renamed_and_reordered_ops_are_no_change(source, seed, tmp_path):
    rename_and_reorder(copy := copy_of(source, tmp_path, FIXTURES), seed)
    assert ask("diff", FIXTURES / source, copy)["changes"] == []
