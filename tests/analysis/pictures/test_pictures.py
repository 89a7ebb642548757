import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from savedmodel_explorer.analysis.pictures import ranking, views
from savedmodel_explorer.analysis.pictures.diagram import Arrow, Box, BoxRole, Diagram
from savedmodel_explorer.analysis.pictures.families import family_of_op
from savedmodel_explorer.analysis.pictures.layout import lay_out
from savedmodel_explorer.analysis.pictures.op_flow import Subject
from savedmodel_explorer.base.jobs import Cancelled, Job
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.model.refs import ModelRef, SignatureRef
from support import FAULTY, MADE, TRUTH


def placed(drawn):
    return lay_out(drawn, ranking.rank_all)


def overlap(a, b):
    return (
        a.x < b.x + b.width
        and b.x < a.x + a.width
        and a.y < b.y + b.height
        and b.y < a.y + a.height
    )


def assert_tidy(drawn):
    picture = placed(drawn)
    assert {box.id for box in drawn.boxes} == {p.box.id for p in picture.boxes if not p.depth}
    pairs = itertools.combinations(picture.boxes, 2)
    assert [(a.box.id, b.box.id) for a, b in pairs if a.depth == b.depth and overlap(a, b)] == []
    return picture


def drawn_for(path, ref=None):
    document = open_document(path)
    return views.draw(document, views.view_for(document, ref or ModelRef()), False, False)[1]


@pytest.mark.parametrize("path", [*(MADE / n for n in TRUTH), FAULTY / "training-mode"], ids=str)
def test_every_signature_lays_out_without_overlap(path):
    document = open_document(path)
    subjects = [Subject(signature=s.key) for s in document.public_signatures] + [Subject()]
    for view in (views.View(0), *(views.View(subject) for subject in subjects)):
        for _ in range(3):
            view, drawn = views.draw(document, view, False, True)
            for one in assert_tidy(drawn).boxes:
                view = (
                    view.toggle(one.box.id)
                    if one.box.role == BoxRole.SCOPE and not one.box.is_open
                    else view
                )


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=30), st.booleans())
def test_any_graph_lays_out_with_its_cycles_and_self_loops(edges, sideways):
    boxes = [Box(str(n), "x" * (1 + 3 * n)) for n in range(12)]
    arrows = [Arrow(str(a), str(b), "label") for a, b in sorted(set(edges))]
    picture = assert_tidy(Diagram(boxes, arrows, sideways))
    assert len(picture.arrows) == sum(arrow.source != arrow.target for arrow in arrows)


def test_a_signature_opens_on_its_layers_with_their_variables():
    boxes = {
        box.title: box
        for box in drawn_for(MADE / "keras2-tf215", SignatureRef("serving_default")).boxes
    }
    assert {"image", "conv", "norm", "flatten"} <= boxes.keys()
    assert [label.text for label in boxes["conv"].labels] == ["kernel [3,3,1,4]", "bias [4]"]


def test_slots_hang_on_dashed_edges_from_variable_and_optimizer():
    drawn = drawn_for(MADE / "guide-checkpoints")
    role = {box.id: box.role for box in drawn.boxes}
    dashed = sorted((role[a.source], role[a.target]) for a in drawn.arrows if a.dashed)
    assert dashed == [("optimizer", "slot")] * 4 + [("variable", "slot")] * 4


def test_the_worker_process_always_gives_the_same_picture():
    drawn = drawn_for(MADE / "guide-checkpoints")
    assert lay_out(drawn) == lay_out(drawn) == placed(drawn)


def test_the_worker_can_be_cancelled():
    job = Job(lambda job: setattr(job, "cancelled", True))
    drawn = drawn_for(MADE / "guide-checkpoints")
    with job.running(), pytest.raises(Cancelled):
        lay_out(drawn)


@pytest.mark.parametrize(
    ("kind", "role"),
    [
        ("DepthwiseConv2dNative", BoxRole.CONVOLUTION),
        ("BatchMatMulV2", BoxRole.DENSE),
        ("FusedBatchNormV3", BoxRole.NORMALIZATION),
        ("RandomStandardNormal", BoxRole.NEUTRAL),
        ("ConvertToCooTensor", BoxRole.NEUTRAL),
        ("SparseToDense", BoxRole.NEUTRAL),
    ],
)
def test_an_op_has_the_colour_of_the_layers_that_it_makes(kind, role):
    assert family_of_op(kind) == role
