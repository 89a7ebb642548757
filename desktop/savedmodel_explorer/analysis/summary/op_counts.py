"""Count each op type, in the whole model or under one signature."""

from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import OpRef


def ops_by_type(document: Document, signature: str | None = None) -> dict[str, list[OpRef]]:
    """Group the ops by their type, the commonest first.

    A function's ops count once, however often it is called.
    """
    computation = document.computation
    if not computation:
        return {}
    if signature is None:
        functions = computation.census.keys()  # The top-level graph is among them.
        stored = ((name, op) for name in functions for op in computation.ops(name))
        ops = ((op.op, OpRef(function, op.name)) for function, op in stored)
    else:
        reach = document.reach_of(signature)
        ops = ((op.kind, op.ref) for op in (reach.ops() if reach else ()))
    found: dict[str, list[OpRef]] = {}
    for kind, ref in jobs.each(ops):
        is_function_call = kind in computation.positions
        if not is_function_call:
            found.setdefault(kind, []).append(ref)
    commonest_first = sorted(found, key=lambda kind: (-len(found[kind]), kind))
    return {kind: found[kind] for kind in commonest_first}
