"""Write small frozen graphs, for the cases that no fixture has."""

from google.protobuf import text_format

from savedmodel_explorer.editing.rebuilding.nodes import constant, node
from savedmodel_explorer.schema import messages

__all__ = ["constant", "echo", "node", "write_graph"]


def write_graph(path, *nodes):
    graph = messages.GraphDef(node=nodes)
    text_format.Merge("versions { producer: 1000 }", graph)
    path.write_bytes(graph.SerializeToString())
    return path


def echo(path, shape, dtype="float32"):
    """Write a graph whose output `y` is its input `x`, which shows what an input was made into."""
    return write_graph(
        path,
        node("x", "Placeholder", dtype=dtype, shape=shape),
        node("y", "Snapshot", ["x"], T=dtype),
    )
