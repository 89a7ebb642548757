"""This module counts each op type, in the whole model or under one signature."""

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.browsing import relations
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import OpRef


def ops_by_type(document: Document, signature: str | None = None) -> dict[str, list[OpRef]]:
    """The commonest first. A function's ops count once, however often it is called."""
    computation = document.computation
    if not computation:
        return {}
    if signature is None:
        ops = ((name, op) for name in computation.op_counts for op in computation.ops(name))
    else:
        ops = (pair for pair in relations.entry_points(document)[signature].ops())
    found: dict[str, list[OpRef]] = {}
    for function, op in jobs.each(ops):
        if op.op not in computation.positions:
            found.setdefault(op.op, []).append(OpRef(function, op.name))
    return dict(sorted(found.items(), key=lambda item: (-len(item[1]), item[0])))
