"""Will an older TensorFlow release know every op and attribute?"""

from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.analysis.checks.op_uses import OpUse, uses
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.schema import op_table
from savedmodel_explorer.schema.op_table import Release
from savedmodel_explorer.text import listed


def _lacking(document: Document, release: Release) -> dict[str, OpUse]:
    """Ops, and attributes as Op.attribute, each with one place that uses it."""
    defined = document.meta.meta_info_def.stripped_op_list.op if document.meta else ()
    defaults = {(op.name, a.name): a.default_value for op in defined for a in op.attr}
    newest = op_table.releases()[-1]
    found: dict[str, OpUse] = {}

    def suspect(op: str) -> bool:
        return newest.has_op(op) and (
            not release.has_op(op) or bool(release.lacking_attributes(op))
        )

    for use in uses(document, suspect):
        kind = use.op.kind
        if not release.has_op(kind):
            found.setdefault(kind, use)
            continue
        for name in release.lacking_attributes(kind) & set(use.op.node.attr):
            at_default = use.op.node.attr[name] == defaults.get((kind, name))
            if not (at_default and release.ignores_unknown_attributes):
                found.setdefault(f"{kind}.{name}", use)
    return found


def runtime(context: Context) -> Iterator[Finding]:
    if not context.runtime or not context.sound_graph():
        return
    document, notes = context.document, context.report.notes
    below, above = op_table.releases_around(context.runtime)
    lacking = _lacking(document, above)
    wanted, tabled = (op_table.version_numbers(name) for name in (context.runtime, above.name))
    if below == above and wanted and tabled and wanted < tabled and not lacking:
        message = f"The oldest op table, that of {above.name}, has all that the model uses. "
        message += f"Whether {context.runtime} does is unknown."
        yield Finding("not-checked", message, fix=f"Load the model in {context.runtime} to see.")
    elif wanted != tabled:
        notes.append(f"There is no op table for {context.runtime}; that of {above.name} was used.")
    if below != above and (unsure := sorted(_lacking(document, below).keys() - lacking.keys())):
        notes.append(
            f"Added between {below.name} and {above.name}, so {context.runtime} may lack them: "
            f"{listed(unsure, 20)}."
        )
    if lacking:
        evidence = [
            Evidence(f"{name}: {use.evidence.text}", use.op.ref) for name, use in lacking.items()
        ]
        message = f"TensorFlow {context.runtime} lacks {listed(sorted(lacking))}"
        message += f" (by the op table of {above.name})."
        if above.ignores_unknown_attributes and all("." in name for name in lacking):
            message += " It will load the model and ignore these settings."
        yield Finding("runtime-too-old", message, evidence)
