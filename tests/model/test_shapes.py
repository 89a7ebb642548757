"""Shape rules never contradict TensorFlow, and know what it knows."""

import base64

import pytest

from savedmodel_explorer.analysis.summary.summary import summarize
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import dtypes, messages
from support import RECORDED, ask, json_lines


def test_random_graphs_get_the_shapes_that_tensorflow_gives_them(tmp_path):
    wrong, vague = [], []
    for number, case in enumerate(json_lines(RECORDED / "shapes.jsonl.gz")):
        (path := tmp_path / f"{number}.pb").write_bytes(base64.b64decode(case["graph"]))
        tensors = summarize(open_document(path), with_ops=True).tensors
        for name, (inferred, computed) in case["shapes"].items():
            ours = tensors[name].shape
            # Where a window is larger than its input, the kernel and the shape function disagree.
            if not dtypes.accepts(ours, tuple(computed)) and list(ours) != inferred:
                wrong.append((number, name, ours, computed))
            elif ours is None or ours.count(None) > inferred.count(None):
                vague.append((number, name, ours, inferred))
                break
    assert wrong == []
    assert vague == []


def frozen(path, producer_version):
    graph = messages.GraphDef()
    graph.versions.producer = producer_version
    attributes = graph.node.add(name="x", op="Placeholder").attr
    attributes["dtype"].type = 1
    attributes["shape"].shape.SetInParent()
    graph.node.add(name="y", op="Relu", input=["x"]).attr["T"].type = 1
    path.write_bytes(graph.SerializeToString())
    return path


@pytest.mark.parametrize(("version", "shape"), [(21, None), (22, [])])
def test_an_empty_shape_is_unknown_only_in_an_old_graph(version, shape, tmp_path):
    (output,) = ask("summary", frozen(tmp_path / "g.pb", version))["outputs"].values()
    assert (output["dtype"], output["shape"]) == ("float32", shape)


def test_a_given_input_shape_reaches_the_outputs(tmp_path):
    summary = ask("summary", frozen(tmp_path / "g.pb", 21), "--input_shape", "x=2,5")
    assert [output["shape"] for output in summary["outputs"].values()] == [[2, 5]]
