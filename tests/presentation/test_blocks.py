"""The terminal and HTML say the same, and text from a file stays text in both."""

import re
from types import SimpleNamespace

import pytest

from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.presentation.as_html import Links, as_html
from savedmodel_explorer.presentation.as_text import as_lines
from savedmodel_explorer.presentation.blocks import overview
from savedmodel_explorer.presentation.blocks.kinds import (
    Bullets,
    CodeLines,
    Group,
    Heading,
    Paragraph,
    Span,
    Table,
    Title,
    action,
    mono,
)
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.schema import messages
from support import FAULTY, MADE, call
from support.building import copy_of, editing_function, wide_checkpoint, write_checkpoint

HOSTILE = "<b>\x1b[31m&"
BLOCKS = [
    Title(HOSTILE),
    Paragraph([Span(HOSTILE, Tone.ERROR, link="target"), action("click here", "target")]),
    Heading(HOSTILE),
    Table([HOSTILE, "n"], [[mono(HOSTILE), "1"], ["a", "200"]], numeric=[1]),
    Group(HOSTILE, [CodeLines([HOSTILE]), Bullets([HOSTILE])]),
]


def test_a_terminal_gets_no_control_character_and_no_dead_link():
    text = "\n".join(as_lines(BLOCKS))
    assert text.count("<b>\\x1b[31m&") == 8 and "\x1b" not in text and "click here" not in text


def test_colour_does_not_move_a_column():
    plain, coloured = ("\n".join(as_lines(BLOCKS, on)) for on in (False, True))
    assert coloured != plain and re.sub(r"\x1b\[\d+m", "", coloured) == plain
    assert plain.splitlines()[5:7] == ["  <b>\\x1b[31m&    1", "  a             200"]


def test_html_gets_no_markup_and_links_only_where_they_work():
    links = Links()
    live, alone = as_html(BLOCKS, links), as_html(BLOCKS)
    assert live.count("&lt;b&gt;") == alone.count("&lt;b&gt;") == 8
    assert links.targets == ["target", "target"] and "click here" in live
    assert "href" not in alone and "click here" not in alone


def test_show_says_what_the_overview_says_of_keras_files():
    whole = call("show", MADE / "keras3-files" / "classifier.keras").out
    assert "float32[?,8,8,1]" in whole and "Conv2D" in whole
    alone = call("show", MADE / "keras3-files" / "classifier.weights.h5").out
    assert "load_weights" in alone and "model.export" not in alone


def test_a_damaged_graph_is_not_said_to_have_no_signatures():
    text = call("show", FAULTY / "model-file-corrupt").out
    assert "no signatures" not in text


@pytest.mark.parametrize(("kind", "is_closed"), [("XlaCallModule", True), ("Relu", False)])
def test_a_summary_names_the_ops_that_hide_their_work(kind, is_closed, tmp_path):
    with editing_function(model := copy_of("debug-info", tmp_path), "__inference_serve") as body:
        next(op for op in body.node_def if op.op == "MatMul").op = kind
    assert (f"({kind})" in call("summary", model).out) == is_closed


def test_a_frozen_graph_names_them_too(tmp_path):
    graph = messages.GraphDef()
    graph.node.add(name="x", op="Placeholder").attr["dtype"].type = 1
    graph.node.add(name="y", op="Unheard", input=["x"])
    (file := tmp_path / "frozen.pb").write_bytes(graph.SerializeToString())
    assert "inside Unheard" in call("summary", file).out


@pytest.mark.parametrize(("count", "is_cut"), [(2, False), (3, True)])
def test_the_overview_counts_the_checkpoints_that_it_leaves_out(
    count, is_cut, tmp_path, monkeypatch
):
    monkeypatch.setattr(overview, "_MOST_ROWS", 2)
    for step in range(count):
        wide_checkpoint(tmp_path / f"ckpt-{step}", 1)
    assert ("Only the newest 2 of" in call("show", tmp_path).out) == is_cut


def test_the_overview_counts_the_files_and_models_that_it_leaves_out(monkeypatch):
    monkeypatch.setattr(overview, "_MOST_ROWS", 1)
    document = open_document(MADE / "keras3-files")
    text = "\n".join(as_lines(overview._other_model_blocks(document)))
    assert text.endswith(f"and {len(document.location.others) - 1} more")
    folder = SimpleNamespace(side_files={}, strangers=["a.txt", "b.txt", "c.txt"])
    assert "\n".join(as_lines(overview._side_file_blocks(folder))).endswith("and 2 more")


@pytest.mark.parametrize(("count", "is_cut"), [(24, False), (25, True)])
def test_the_overview_counts_the_stored_values_that_it_leaves_out(count, is_cut, tmp_path):
    prefix = write_checkpoint(tmp_path / "ckpt", {f"text{i}": b"x" for i in range(count)})
    text = call("show", prefix).out
    assert "Stored values" in text and ("more" in text.splitlines()[-1]) == is_cut
