"""Apply the repairs that are sure to mend a finding."""

from collections.abc import Callable, Mapping

from savedmodel_explorer.analysis.checks.codes import Code, Severity
from savedmodel_explorer.analysis.checks.finding import Finding, Report
from savedmodel_explorer.analysis.loaders.loader import LoaderName, Loading
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.editing.edits import Edit, EditKind, RefusedEdit
from savedmodel_explorer.editing.keras_files import drop_spare_arguments, unwrap_single_outputs
from savedmodel_explorer.editing.signatures import alias_signature
from savedmodel_explorer.editing.stripping import clear_devices
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.signatures import DEFAULT_KEY

NOTHING_TO_REPAIR = "There is nothing to repair: no finding has a sure repair."


def _leave_out(draft: Draft, finding: Finding) -> str:
    draft.left_out.update(finding.files)
    return f"Left out: {listed(path.name for path in finding.files)}."


def _add_default(draft: Draft, _: Finding) -> str:
    key = draft.document.public_signatures[0].key
    signatures = draft.meta().signature_def
    # An earlier edit of the draft may have added the default, or renamed or dropped the signature.
    if DEFAULT_KEY in signatures or key not in signatures:
        return ""
    return alias_signature(draft, Edit(EditKind.ALIAS_SIGNATURE, key, DEFAULT_KEY))


def _mend_names(draft: Draft, _: Finding) -> str:
    draft.mends_names = True
    return "The backslashes in the names of the weights are now slashes."


_REPAIRS: dict[str, Callable[[Draft, Finding], str]] = {
    Code.STALE_SHARD: _leave_out,
    Code.STALE_ASSET: _leave_out,
    Code.TEMP_LEFTOVER: _leave_out,
    Code.DEBUG_INFO_CORRUPT: _leave_out,
    Code.NO_SERVING_DEFAULT: _add_default,
    Code.DEVICE_PINNED: lambda draft, _: clear_devices(draft, Edit(EditKind.CLEAR_DEVICES)),
    # Writing any copy mends these two, so their repairs only say so.
    Code.CHECKPOINT_STATE_MOVED: lambda *_: "The state file names the checkpoints beside it.",
    Code.WRONG_SUFFIX: lambda *_: "The copy has the suffix that fits its content.",
    Code.WINDOWS_NAMES: _mend_names,
}


def has_repair(document: Document, finding: Finding) -> bool:
    """Say whether a finding in this document can be mended for sure."""
    # These two repairs change the graph, and `Draft.model` gives only a binary SavedModel's.
    is_rewritable = document.is_saved_model and document.graph_file.suffix == ".pb"
    if finding.code == Code.NO_SERVING_DEFAULT:
        return is_rewritable and len(document.public_signatures) == 1
    if finding.code == Code.DEVICE_PINNED:
        return is_rewritable
    return finding.code in _REPAIRS


def edit_for(document: Document, finding: Finding) -> Edit | None:
    """Return the edit that a finding's "Mend a copy…" link asks for, if it has one."""
    # This edit discards state that training needs, so it is offered but is no sure repair.
    if finding.code == Code.TRAINING_STATE:
        return Edit(EditKind.STRIP_TRAINING_STATE)
    return Edit(EditKind.FIX_ONLY, finding.code) if has_repair(document, finding) else None


def repair(draft: Draft, edit: Edit) -> str:
    """Apply the sure repair for the finding that the edit names, or every one if it names none."""
    done = []
    for finding in draft.report.findings:
        is_wanted = not edit.subject or edit.subject == finding.code
        if is_wanted and has_repair(draft.document, finding):
            done.append(_REPAIRS[finding.code](draft, finding))
    if not edit.subject:
        # These two repairs belong to no finding, so no code can name them.
        done += [drop_spare_arguments(draft), unwrap_single_outputs(draft)]
    if edit.subject and not done:
        raise RefusedEdit(f"the model has no finding {edit.subject} with a sure repair")
    return " ".join(filter(None, done)) or NOTHING_TO_REPAIR


def mending_edit(
    document: Document, report: Report, loaders: Mapping[LoaderName, Loading]
) -> Edit | None:
    """Return an edit that mends a refusal or a serious finding, if one is known."""
    refused = [
        loading for loading in loaders.values() if loading.applies and loading.loads is False
    ]
    serious = [finding for finding in report.findings if finding.severity != Severity.INFO]
    can_mend_refusal = any(loading.is_mendable for loading in refused)
    if can_mend_refusal or any(has_repair(document, finding) for finding in serious):
        return Edit(EditKind.FIX)
    in_python = loaders.get(LoaderName.TENSORFLOW)
    # TensorFlow needs tf_keras only for an optimizer's slot variables, which this edit removes.
    if in_python and in_python.needs == ("tf_keras",):
        return Edit(EditKind.STRIP_TRAINING_STATE)
    return None
