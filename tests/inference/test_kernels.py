"""Each kernel, and each random graph, gives what TensorFlow gave. So do the shape rules."""

import re
from functools import partial

import numpy as np
import pytest

from savedmodel_explorer.editing.rebuilding.nodes import set_shape
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.inference.graph_engine import GraphEngine
from savedmodel_explorer.inference.kernels import KERNELS
from savedmodel_explorer.inference.kernels.lists import TensorArray
from savedmodel_explorer.inference.kernels.resources import Table
from savedmodel_explorer.inference.kernels.table import State
from savedmodel_explorer.model.flow.flow import EntryPoint, Flow
from savedmodel_explorer.model.opening import open_document
from savedmodel_explorer.schema import dtypes, messages
from support import RECORDED, json_lines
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
STATIC_SHAPES = json_lines(RECORDED / "static-shapes.jsonl.gz")
# TensorFlow infers more than our rules do in some case of each of these.
KNOWN_LESS_WELL = set(
    """AudioSpectrogram Bincount Bitcast BroadcastTo Conv2DBackpropInput DecodeWav DenseBincount
    FFT3D IFFT3D IRFFT2D IRFFT3D InitializeTable LookupTableImport LookupTableInsert LowerBound
    MatrixDeterminant MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3 MatrixDiagV2 MatrixDiagV3
    MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3 Mfcc ParseExampleV2 RFFT2D RFFT3D RaggedGather
    RaggedRange RaggedTensorToSparse RaggedTensorToTensor Range SparseBincount SparseFillEmptyRows
    SparseReorder SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments
    SparseSegmentSumWithNumSegments SparseSlice StringNGrams Substr TensorArray TensorList
    TensorListConcatV2 UnicodeDecode UnravelIndex UpperBound variable""".split()  # noqa: SIM905
)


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


@pytest.mark.parametrize(
    ("kind", "inputs", "settings", "complaint"),
    [
        ("Reshape", [[4, -1]], {}, "[1, 3, 2, 1] cannot be reshaped to [4, -1]"),
        ("SpaceToBatchND", [[2], [[0, 0]]], {}, "blocks of [2] do not divide [3]"),
        ("BatchToSpaceND", [[2], [[0, 0]]], {}, "blocks of [2] do not divide [1]"),
        ("SpaceToDepth", [], {"block_size": 2, "data_format": "NHWC"}, "do not divide [3, 2]"),
        ("DepthToSpace", [], {"block_size": 2, "data_format": "NHWC"}, "[4] do not divide [1]"),
    ],
)
def test_a_shape_that_does_not_fit_is_named(kind, inputs, settings, complaint):
    with pytest.raises(ValueError, match=re.escape(complaint)):
        KERNELS[kind](np.ones((1, 3, 2, 1)), *map(np.array, inputs), **settings)


def test_an_empty_gather_takes_its_shape_from_the_op_alone():
    def gather_nothing(shape):
        array = TensorArray([np.ones(2)], (None,), "float32", grows=False)
        return KERNELS["TensorArrayGatherV3"](array, np.int32([]), 0, element_shape=shape)

    assert gather_nothing((2,)).shape == (0, 2)
    with pytest.raises(ValueError, match="gathers no element"):
        gather_nothing(None)


def joined_list(elements, shape, lengths=()):
    typed = {"element_dtype": "float32"}
    items = KERNELS["TensorListReserve"](np.array(-1), np.array(len(elements)), **typed)
    for index, element in enumerate(elements):
        if element:
            items = items.with_item(index, np.float32(element))
    return KERNELS["TensorListConcatV2"](items, np.array(shape), np.int64(lengths), **typed)


@pytest.mark.parametrize(
    ("elements", "shape", "lengths", "rows", "counts"),
    [
        ([[[1, 2]], None], -1, [], [[1, 2], [0, 0]], [1, 1]),
        ([[[1, 2]], None], -1, [1, 2], [[1, 2], [0, 0], [0, 0]], [1, 2]),
        ([None], [1, 2], [], [[0, 0]], [1]),
        ([], [-1, 2], [], np.empty((0, 2)), []),
    ],
)
def test_a_joined_list_has_zeros_for_what_was_never_written(elements, shape, lengths, rows, counts):
    got, got_counts = joined_list(elements, shape, lengths)
    assert_same(got, np.float32(rows))
    assert got_counts == counts


def test_elements_of_several_lengths_tell_nothing_of_an_unwritten_one():
    with pytest.raises(ValueError, match="length of an element"):
        joined_list([[[1]], [[1], [2]], None], -1)


def test_a_joined_array_has_zeros_for_what_was_never_written():
    def joined(*items):
        array = TensorArray(list(items), (1, 2), "float32", grows=False)
        return KERNELS["TensorArrayConcatV3"](array, 0, element_shape_except0=(2,))[0]

    assert joined(np.float32([[1, 2]]), None).tolist() == [[1, 2], [0, 0]]
    assert joined().shape == (0, 2)


def test_a_target_out_of_range_is_not_in_the_top():
    got = KERNELS["InTopKV2"](np.float32([[1, 2]] * 3), np.array([-1, 2, 1]), np.array(2))
    assert got.tolist() == [False, False, True]


def test_a_tables_delimiter_is_one_byte(tmp_path):
    (tmp_path / "words").write_text("a,,7\n")
    table, state = Table("string", "int64", is_filled=False), State()
    state.assets[b"words"] = tmp_path / "words"
    columns = {"key_index": 0, "value_index": 2, "vocab_size": -1, "offset": 0}
    fill = partial(KERNELS["InitializeTableFromTextFileV2"], table, np.array(b"words"), **columns)
    fill(delimiter=b",", state=state)
    assert list(table.entries.values()) == [7]
    with pytest.raises(ValueError, match="delimiter"):
        fill(delimiter=b",,", state=state)


def test_every_kernel_has_a_case(unpacked):
    flows = (flow_and_answers(unpacked(ARCHIVE) / name)[1] for name in CASES)
    used = {step.kind for flow in flows for step in flow.every_step}
    assert KERNELS.keys() - used == TESTED_ELSEWHERE


def with_placeholders(path, shapes, out):
    graph = messages.GraphDef.FromString(path.read_bytes())
    for stored in (stored for stored in graph.node if stored.name in shapes):
        stored.op = "Placeholder"
        del stored.attr["value"]
        set_shape(stored.attr["shape"].shape, shapes[stored.name])
    out.write_bytes(graph.SerializeToString())
    return out


@pytest.mark.parametrize("variant", ["as it is", "without values", "without a batch size"])
def test_the_shape_rules_know_what_tensorflow_knows(variant, unpacked, tmp_path):
    wrong, vague = [], set()
    for row in (row for row in STATIC_SHAPES if row["variant"] == variant):
        path = with_placeholders(unpacked(ARCHIVE) / row["case"], row["hidden"], tmp_path / "g.pb")
        _, flow, wanted = flow_and_answers(path)
        for key, theirs in row["shapes"].items():
            ours = flow.types.inferred(flow.outputs[key]).shape
            if flow.types.has_misfit or not dtypes.accepts(ours, wanted[key].shape):
                wrong.append(row["case"])
            elif theirs is not None and (ours is None or not dtypes.accepts(tuple(theirs), ours)):
                vague.add(row["case"].split()[0])
    assert wrong == []
    assert vague - KNOWN_LESS_WELL == set()


def test_what_is_no_character_is_encoded_as_the_replacement_character():
    points = np.int32([0xD7FF, 0xD800, -1, 0x110000])
    (text,) = KERNELS["UnicodeEncode"](points, np.int64([0, 4]), output_encoding="UTF-8")
    assert text.decode() == "\ud7ff" + "\N{REPLACEMENT CHARACTER}" * 3
