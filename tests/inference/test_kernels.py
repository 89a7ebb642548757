"""Each kernel, and each random graph, gives what TensorFlow gave. So do the shape rules."""

import numpy as np
import pytest

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.inference.graph_engine import GraphEngine
from savedmodel_explorer.inference.kernels import KERNELS
from savedmodel_explorer.inference.kernels.table import State
from savedmodel_explorer.model.flow.flow import EntryPoint, Flow
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import dtypes
from support.answers import ANSWERS, assert_same, cases_in

ARCHIVE = ANSWERS / "kernels.tar.xz"
CASES = cases_in(ARCHIVE)
# These need a feed or a file, and the recorded predictions have them. The last two run only in XLA.
TESTED_ELSEWHERE = {
    "Placeholder",
    "PlaceholderV2",
    "InitializeTableFromTextFile",
    "InitializeTableFromTextFileV2",
}
TESTED_ELSEWHERE |= {"HostConst", "XlaDynamicUpdateSlice"}


def flow_and_answers(path):
    document = open_document(path)
    nodes, flows = {node.name: node for node in document.meta.graph_def.node}, document.flows
    ends = {name: flows.view.output_named(name) for name in nodes if name.startswith("got_")}
    wanted = {
        name.replace("wanted", "got"): ProtoTensor("", node.attr["value"].tensor).array()
        for name, node in nodes.items()
        if name.startswith("wanted_")
    }
    return document, Flow(flows.inliner, flows.types, EntryPoint("", {}, ends)), wanted


def computed(document, flow):
    engine = GraphEngine(document, flow)
    assert list(engine.obstacles()) == []
    with np.errstate(all="ignore"):
        return engine.run({}, State())


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("refused")])
def test_a_graph_gives_what_tensorflow_gave(name, unpacked):
    document, flow, wanted = flow_and_answers(unpacked(ARCHIVE) / name)
    got = computed(document, flow)
    assert got.keys() == wanted.keys()
    for key, values in wanted.items():
        assert_same(np.asarray(got[key]), values)
        assert dtypes.accepts(flow.types.inferred(flow.outputs[key]).shape, values.shape)
    assert not flow.types.has_misfit


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("refused")])
def test_a_call_that_tensorflow_refuses_fails_here_too(name, unpacked):
    document, flow, _ = flow_and_answers(unpacked(ARCHIVE) / name)
    with pytest.raises(ExplorerError) as raised:
        computed(document, flow)
    assert raised.value.code == "call-fails"


def test_every_kernel_has_a_case(unpacked):
    flows = (flow_and_answers(unpacked(ARCHIVE) / name)[1] for name in CASES)
    used = {step.kind for flow in flows for step in flow.every_step}
    assert KERNELS.keys() - used == TESTED_ELSEWHERE
