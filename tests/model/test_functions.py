"""A trace is shortened, and given a sample call, even if the rank of its tensor is unknown."""

from savedmodel_explorer.analysis.calls.traces import python_calls
from savedmodel_explorer.model.objects import structure
from savedmodel_explorer.model.objects.functions import Argument, Function, Trace
from savedmodel_explorer.schema import messages


def trace_of(**shape):
    value = messages.StructuredValue(tensor_spec_value={"dtype": "DT_FLOAT", "shape": shape})
    return Trace("f", [Argument("x", structure.tokens(value))], [], [])


def test_a_tensor_of_unknown_rank_is_shortened():
    assert trace_of(unknown_rank=True).arguments[0].brief == "float32<unknown>"
    assert trace_of().arguments[0].brief == "float32()"


def test_the_call_for_an_unknown_rank_fits_no_narrower_trace():
    traces = [trace_of(), trace_of(dim=[{"size": -1}]), trace_of(unknown_rank=True)]
    assert python_calls("f", Function("x", traces)) == [
        f"f(x=tf.zeros({shape}, tf.float32))" for shape in ([], [1], [1, 1])
    ]
