"""Change signatures, in both of the forms in which a SavedModel stores them.

A server reads the SignatureDef. Python reads the object graph and the function behind it.
"""

import copy
import keyword
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from savedmodel_explorer.analysis.checks.serving import method_fault
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.editing.draft import Draft, edited_functions, keep_only, pick
from savedmodel_explorer.editing.edits import Edit, RefusedEdit
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.model.signatures import INTERNAL_KEYS
from savedmodel_explorer.schema import messages

_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
"""Only ASCII: TensorFlow loads an input with other letters, but cannot save it again."""


def signature_holder(meta: "messages.MetaGraphDef") -> "messages.SavedObject":
    """Return the object whose children are the signatures, as Python loads them.

    A TensorFlow 1 export has no object graph, and gets an object that nothing reads.
    """
    nodes = meta.object_graph_def.nodes
    if nodes:
        for edge in nodes[ROOT].children:
            if edge.local_name == "signatures":
                return nodes[edge.node_id]
    return messages.SavedObject()


def _public_keys(meta: "messages.MetaGraphDef") -> list[str]:
    return sorted(key for key in meta.signature_def if key not in INTERNAL_KEYS)


def _require_signature(meta: "messages.MetaGraphDef", key: str) -> None:
    if key not in _public_keys(meta):
        raise RefusedEdit(
            f"there is no signature {key}; there are: {listed(_public_keys(meta), 20)}"
        )


def alias_signature(draft: Draft, edit: Edit) -> str:
    """Give a signature a second name, which must be free."""
    meta = draft.meta()
    _require_signature(meta, edit.subject)
    if edit.new in meta.signature_def or edit.new in INTERNAL_KEYS:
        raise RefusedEdit(f"the name {edit.new} is taken")
    meta.signature_def[edit.new].CopyFrom(meta.signature_def[edit.subject])
    # The new name is checked against the same signature of the source as the old one.
    # Renaming an input or output changes the dicts inside, so the two names must not share them.
    correspondence = copy.deepcopy(draft.signatures[edit.subject])
    draft.signatures[edit.new] = correspondence._replace(copy_key=edit.new)
    children = signature_holder(meta).children
    nodes = [edge.node_id for edge in children if edge.local_name == edit.subject]
    for node in nodes:
        children.add(local_name=edit.new, node_id=node)
    return f"The signature {edit.subject} is also named {edit.new}."


def drop_signature(draft: Draft, edit: Edit) -> str:
    """Remove a signature's name. The functions behind it stay in the graph."""
    meta = draft.meta()
    _require_signature(meta, edit.subject)
    del meta.signature_def[edit.subject], draft.signatures[edit.subject]
    keep_only(signature_holder(meta).children, lambda edge: edge.local_name != edit.subject)
    return f"The signature {edit.subject} is left out."


def rename_signature(draft: Draft, edit: Edit) -> str:
    """Move a signature to a name that is free."""
    alias_signature(draft, edit)
    drop_signature(draft, edit)
    return f"The signature {edit.subject} is now {edit.new}."


def _rename_key(fields: Any, old: str, new: str) -> None:
    """Rename a key in a protobuf map of messages, and the tensor spec under it if it has one."""
    if old not in fields:
        return
    fields[new].CopyFrom(fields[old])
    del fields[old]
    value = fields[new]
    if isinstance(value, messages.StructuredValue) and value.HasField("tensor_spec_value"):
        value.tensor_spec_value.name = new


def _rename_ports(draft: Draft, side: str, edit: Edit) -> list[Any]:
    """Rename an input or output in the SignatureDefs, and return their functions, each once."""
    meta = draft.meta()
    ports = {key: getattr(meta.signature_def[key], side) for key in _public_keys(meta)}
    keys = [key for key in ports if edit.subject in ports[key]]
    if not keys:
        raise RefusedEdit(f"no signature has {edit.subject} among its {side}")
    if taken := [key for key in keys if edit.new in ports[key]]:
        raise RefusedEdit(f"the signature {taken[0]} already has {edit.new} among its {side}")
    nodes = {edge.node_id for edge in signature_holder(meta).children if edge.local_name in keys}
    for key in keys:
        # A sparse or composite port has no tensor name. Order matters only to the functions that
        # Python loads, and a TensorFlow 1 export has none.
        if nodes and not all(port.name for port in ports[key].values()):
            raise RefusedEdit(
                f"the signature {key} has sparse or composite {side}, whose order cannot be kept"
            )
        _rename_key(ports[key], edit.subject, edit.new)
        # The renamed port is still checked against the same port of the source.
        source_keys = getattr(draft.signatures[key], side)
        source_keys[edit.new] = source_keys.pop(edit.subject)
        stored = meta.signature_def[key]
        if fault := method_fault(stored.method_name, stored.inputs, stored.outputs):
            raise RefusedEdit(f"{key} {fault}")
        if side == "inputs":
            _rename_key(meta.signature_def[key].defaults, edit.subject, edit.new)
    return [meta.object_graph_def.nodes[node].bare_concrete_function for node in sorted(nodes)]


class _SortedNames(NamedTuple):
    names: list[str]
    order: list[int]
    """For each name, the index that it had before."""


def _rename_and_sort(names: Sequence[str], edit: Edit) -> _SortedNames:
    """Rename one name and sort again, since Python passes and returns values in that order."""
    renamed = [edit.new if name == edit.subject else name for name in names]
    order = sorted(range(len(renamed)), key=lambda index: renamed[index])
    return _SortedNames(sorted(renamed), order)


def _calls_of(draft: Draft, function: str) -> list["messages.NodeDef"]:
    """List the draft's top-level ops that call a function, and refuse if a function calls it."""
    computation = draft.document.computation
    sites = computation.call_sites.get(function, []) if computation else []
    if any(site.function != TOP_LEVEL for site in sites):
        raise RefusedEdit(f"other functions call {function}, and rely on its order")
    names = {site.name for site in sites}
    return [node for node in draft.meta().graph_def.node if node.name in names]


def _reorder(items: Any, order: Sequence[int]) -> None:
    """Reorder the first items of a repeated field. The rest, such as captured variables, stay."""
    # A list of shapes is optional, and TensorFlow takes an empty one too.
    if len(items) >= len(order):
        pick(items, [*order, *range(len(order), len(items))])


def _rename_in_spec(spec: "messages.FunctionSpec", edit: Edit) -> None:
    """Rename a keyword-only argument in the stored Python signature of a function."""
    for pair in spec.fullargspec.named_tuple_value.values:
        names = pair.value.list_value.values
        if pair.key == "kwonlydefaults":
            _rename_key(pair.value.dict_value.fields, edit.subject, edit.new)
        elif pair.key == "kwonlyargs" and edit.subject in (name.string_value for name in names):
            renamed = _rename_and_sort([name.string_value for name in names], edit).names
            for name, text in zip(names, renamed, strict=True):
                name.string_value = text


def _reorder_arguments(
    function: "messages.FunctionDef", names: list[str], order: list[int]
) -> None:
    _reorder(function.signature.input_arg, order)
    if "_input_shapes" in function.attr:
        _reorder(function.attr["_input_shapes"].list.shape, order)
    # These are taken as bytes, since the loop overwrites the messages that they come from.
    before = [function.arg_attr[position].SerializeToString() for position in order]
    for position, (name, attributes) in enumerate(zip(names, before, strict=True)):
        function.arg_attr[position].ParseFromString(attributes)
        function.arg_attr[position].attr["_user_specified_name"].s = name.encode()


def rename_input(draft: Draft, edit: Edit) -> str:
    """Rename an input in every signature that has it, and sort the arguments again to match."""
    meta = draft.meta()
    for bare in _rename_ports(draft, "inputs", edit):
        # A TensorFlow 1 export has no functions to loop over, so it is spared this rule.
        if not _IDENTIFIER.fullmatch(edit.new) or keyword.iskeyword(edit.new):
            raise RefusedEdit(f"Python passes an input by keyword, and {edit.new} cannot be one")
        name = bare.concrete_function_name
        stored = meta.object_graph_def.concrete_functions[name].canonicalized_input_signature
        # The stored signature is a pair of the positional arguments and the keywords.
        keywords = [part.dict_value.fields for part in stored.tuple_value.values[1:]]
        if not keywords or sorted(keywords[0]) != list(bare.argument_keywords):
            raise RefusedEdit(f"the function {name} does not take its inputs as plain keywords")
        names, order = _rename_and_sort(bare.argument_keywords, edit)
        bare.argument_keywords[:] = names
        _rename_key(keywords[0], edit.subject, edit.new)
        _rename_in_spec(bare.function_spec, edit)
        for function in edited_functions(meta.graph_def):
            if function.signature.name == name:
                _reorder_arguments(function, names, order)
        for call in _calls_of(draft, name):
            _reorder(call.input, order)
            if "Tin" in call.attr:
                _reorder(call.attr["Tin"].list.type, order)
    return f"The input {edit.subject} is now {edit.new}."


def _renumber_outputs(meta: "messages.MetaGraphDef", call: str, order: list[int]) -> None:
    """Point every reader of a call's outputs at their new indexes."""
    moved = {f"{call}:{old}": f"{call}:{new}" for new, old in enumerate(order)}
    # An op's bare name stands for its first output.
    moved[call] = moved[f"{call}:0"]
    for node in meta.graph_def.node:
        node.input[:] = [moved.get(name, name) for name in node.input]
    for key in _public_keys(meta):
        for port in meta.signature_def[key].outputs.values():
            if port.name in moved:
                port.name = moved[port.name]


def rename_output(draft: Draft, edit: Edit) -> str:
    """Rename an output in every signature that has it, and sort the results again to match."""
    meta = draft.meta()
    for bare in _rename_ports(draft, "outputs", edit):
        name = bare.concrete_function_name
        fields = meta.object_graph_def.concrete_functions[name].output_signature.dict_value.fields
        if edit.subject not in fields:
            raise RefusedEdit(f"the function {name} does not return its outputs by name")
        order = _rename_and_sort(sorted(fields), edit).order
        _rename_key(fields, edit.subject, edit.new)
        keeps_order = order == sorted(order)
        if keeps_order:
            continue
        for function in edited_functions(meta.graph_def):
            if function.signature.name == name:
                _reorder(function.signature.output_arg, order)
        for call in _calls_of(draft, name):
            for attribute, field_name in (("Tout", "type"), ("_output_shapes", "shape")):
                if attribute in call.attr:
                    _reorder(getattr(call.attr[attribute].list, field_name), order)
            _renumber_outputs(meta, call.name, order)
    return f"The output {edit.subject} is now {edit.new}."
