"""The start script opens the example unless it is given a path or a command."""

import runpy

import pytest

from support import ROOT

start = runpy.run_path(str(ROOT / "packaging" / "start.py"))


@pytest.mark.parametrize(
    "line", ["", "--screenshot s.png", "--screenshot=s.png", "--select head --self-test"]
)
def test_flags_alone_open_the_example(line):
    assert start["with_example"](line.split()) == [str(start["EXAMPLE"]), *line.split()]


@pytest.mark.parametrize("line", ["model", "--screenshot s.png model", "--self-test model", "show"])
def test_a_path_or_a_command_is_passed_on_as_it_is(line):
    assert start["with_example"](line.split()) == line.split()
