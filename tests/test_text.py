"""Shortened text keeps to its limit."""

import pytest

from savedmodel_explorer.base.text import shorten_middle


@pytest.mark.parametrize(("limit", "shown"), [(1, "…"), (2, "…f"), (5, "ab…ef"), (6, "abcdef")])
def test_a_cut_in_the_middle_keeps_to_the_limit(limit, shown):
    assert shorten_middle("abcdef", limit) == shown
