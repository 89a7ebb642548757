import pytest

from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.rows.side_by_side import mark_differences
from savedmodel_explorer.presentation.tone import Tone


@pytest.mark.parametrize(
    ("values", "changed", "differs"),
    [("ab", "", False), ("ac", "c", True), ("a", "", True), ("abc", "", True)],
)
def test_entries_of_one_name_are_paired_in_order(values, changed, differs):
    old, new = ([Entry(("alias", value)) for value in side] for side in ("ab", values))
    _, marked, found = mark_differences(old, new)
    assert "".join(entry.cells[1] for entry in marked if entry.tone == Tone.CHANGED) == changed
    assert found == differs
