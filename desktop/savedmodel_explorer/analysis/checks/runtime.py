"""Check that a named release of TensorFlow or Keras knows all that the model uses."""

from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding, NotRun
from savedmodel_explorer.analysis.checks.op_uses import OpUse, uses
from savedmodel_explorer.analysis.keras_releases.objections import Objection, Remedy
from savedmodel_explorer.analysis.keras_releases.refusals import keras_objections
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import LayerRef
from savedmodel_explorer.schema import op_table
from savedmodel_explorer.schema.keras_table import KerasRelease, keras_around, keras_releases
from savedmodel_explorer.schema.op_table import Release


def _find_lacking_ops(document: Document, release: Release) -> dict[str, OpUse]:
    """Map each op that a release lacks, and each attribute as Op.attribute, to its first use."""
    defined = document.meta.meta_info_def.stripped_op_list.op if document.meta else ()
    defaults = {(op.name, attr.name): attr.default_value for op in defined for attr in op.attr}
    newest = op_table.releases()[-1]
    found: dict[str, OpUse] = {}

    def has_grown_since(kind: str) -> bool:
        """Say whether a stock op, or any of its attributes, is newer than the release."""
        if not newest.has_op(kind):
            return False
        return not release.has_op(kind) or bool(release.lacking_attributes(kind))

    for use in uses(document, has_grown_since):
        kind = use.op.kind
        if not release.has_op(kind):
            found.setdefault(kind, use)
            continue
        for name in release.lacking_attributes(kind) & set(use.op.node.attr):
            # A release that ignores the attribute gives the same answer if it is at its default.
            at_default = use.op.node.attr[name] == defaults.get((kind, name))
            if not (at_default and release.ignores_unknown_attributes):
                found.setdefault(f"{kind}.{name}", use)
    return found


def _objections_by_text(document: Document, release: KerasRelease) -> dict[str, Objection]:
    """Return a release's objections, except those about safe mode or code from outside Keras."""
    return {
        objection.text: objection
        for objection in keras_objections(document, release)
        if (objection.is_in_another_release or not objection.is_custom)
        and objection.remedy != Remedy.UNSAFE
    }


def _keras_runtime(context: Context, version: str) -> Iterator[Finding]:
    """Report what a version of Keras refuses, by the tables of the nearest releases."""
    below, above = keras_around(version)
    # A version that lies between two tables may accept what only the older one refuses.
    certain = _objections_by_text(context.document, above)
    possible = _objections_by_text(context.document, below)
    wanted, tabled = op_table.version_numbers(version), op_table.version_numbers(above.name)
    if wanted != tabled:
        context.report.notes.append(f"For {version}, the table of Keras {above.name} was used.")
    if unsure := sorted(possible.keys() - certain.keys()):
        context.report.notes.append(f"Keras {below.name} would refuse it: {listed(unsure)}.")
    predates_every_table = above == keras_releases()[0] and wanted != tabled
    if certain:
        evidence = [
            Evidence(text, LayerRef(objection.layer) if objection.layer else None)
            for text, objection in certain.items()
        ]
        message = f"Keras {above.name} refuses the file: {'; '.join(list(certain)[:3])}."
        fix = ""
        written_by = context.document.keras_version
        written = op_table.version_numbers(written_by)
        if {objection.remedy for objection in certain.values()} == {Remedy.NO_COMPILE}:
            fix = "Pass compile=False to load_model, unless you go on training."
        elif written and wanted and written < wanted:
            major, _ = written
            fix = f"The file is older than that runtime. Load it with Keras {written_by}"
            fix += " or with tf-keras." if major == 2 else "."
        yield Finding(Code.RUNTIME_TOO_OLD, message, evidence, fix)
    elif predates_every_table:
        message = f"The oldest table, that of Keras {above.name}, has all that the model uses. "
        message += f"Whether {version} does is unknown."
        yield Finding(Code.NOT_CHECKED, message, fix=f"Load the model in {version} to see.")


def runtime(context: Context) -> Iterator[Finding]:
    """Report what the target release of TensorFlow or Keras lacks, if one was named."""
    if context.runtime and (file := context.document.keras_file):
        if not file.config:
            raise NotRun("the file has weights, and no configuration")
        yield from _keras_runtime(context, context.runtime)
    if not context.runtime or not context.sound_graph():
        return
    document, notes = context.document, context.report.notes
    below, above = op_table.releases_around(context.runtime)
    lacking = _find_lacking_ops(document, above)
    wanted, tabled = op_table.version_numbers(context.runtime), op_table.version_numbers(above.name)
    predates_every_table = below == above and wanted and tabled and wanted < tabled
    if predates_every_table and not lacking:
        message = f"The oldest op table, that of {above.name}, has all that the model uses. "
        message += f"Whether {context.runtime} does is unknown."
        yield Finding(Code.NOT_CHECKED, message, fix=f"Load the model in {context.runtime} to see.")
    elif wanted != tabled:
        notes.append(f"There is no op table for {context.runtime}; that of {above.name} was used.")
    lacking_below = _find_lacking_ops(document, below) if below != above else {}
    if unsure := sorted(lacking_below.keys() - lacking.keys()):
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
        lacks_only_attributes = all("." in name for name in lacking)
        if above.ignores_unknown_attributes and lacks_only_attributes:
            message += " It will load the model and ignore these settings."
        yield Finding(Code.RUNTIME_TOO_OLD, message, evidence)
