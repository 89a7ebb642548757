"""A saved function is a set of traces, each of which is a function of the graph's library."""

from savedmodel_explorer.schema import messages


def trace_names(node: "messages.SavedObject") -> list[str]:
    if node.HasField("bare_concrete_function"):
        return [node.bare_concrete_function.concrete_function_name]
    return list(node.function.concrete_functions)
