"""A saved function is a set of traces, each of which is a function of the graph's library."""

from savedmodel_explorer.schema import messages


def trace_names(node: "messages.SavedObject") -> list[str]:
    """List the library functions behind a saved function or a bare concrete function."""
    if node.HasField("bare_concrete_function"):
        return [node.bare_concrete_function.concrete_function_name]
    return list(node.function.concrete_functions)
