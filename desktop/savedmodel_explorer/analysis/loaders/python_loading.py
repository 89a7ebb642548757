"""Find what stops only Python's loader, in an export that a session takes."""

from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.objects.structure import items_of
from savedmodel_explorer.schema import dtypes

_REGISTERED_TYPE = 12
"""The TypeSpecClass of a type that a library registers by name."""
_PACKAGES = {"tfp": "tensorflow_probability", "tf_agents": "tf_agents", "tfgnn": "tensorflow_gnn"}


def why_only_a_session(document: Document) -> str:
    """Say why tf.saved_model.load refuses an export that a session takes, or return "".

    That loader turns each TensorFlow 1 signature into a function, which fails in the cases below.
    """
    is_from_tensorflow_2 = bool(document.objects.stored)
    if is_from_tensorflow_2:
        return ""
    for signature in document.public_signatures:
        if len(set(signature.fed)) < len(signature.fed):
            return f"two inputs of {signature.key} are one tensor"
        if any(port.dtype != dtypes.base_dtype(port.dtype) for port in signature.outputs.values()):
            return f"{signature.key} returns a reference to a variable"
    return ""


def foreign_types(document: Document) -> list[str]:
    """List the types of argument or result that another library registers on import."""
    traces = document.meta.object_graph_def.concrete_functions if document.meta else {}
    pending = [trace.canonicalized_input_signature for trace in traces.values()]
    pending += [trace.output_signature for trace in traces.values()]
    names = set()
    while pending:
        value = pending.pop()
        match value.WhichOneof("kind"):
            case "list_value" | "tuple_value":
                pending += items_of(value)
            case "dict_value":
                pending += value.dict_value.fields.values()
            case "named_tuple_value":
                pending += [pair.value for pair in value.named_tuple_value.values]
            case "type_spec_value":
                pending.append(value.type_spec_value.type_state)
                if value.type_spec_value.type_spec_class == _REGISTERED_TYPE:
                    names.add(value.type_spec_value.type_spec_class_name)
    # TensorFlow registers its own types in the same way, under "tf.".
    return sorted(name for name in names if not name.startswith("tf."))


def package_of(type_name: str) -> str:
    """Name the package that defines a type, or return "" where that is unknown."""
    return _PACKAGES.get(type_name.partition(".")[0], "")
