"""Make edits on a draft, write it aside, read it back, and only then put it in place."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.analysis.checks.codes import Code, Severity, Stops
from savedmodel_explorer.analysis.checks.finding import Finding, Report
from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.analysis.loaders.loader import LOADER_TITLES
from savedmodel_explorer.analysis.loaders.loaders import loaders_of
from savedmodel_explorer.analysis.predicting.copies import (
    Confirmation,
    Correspondence,
    confirm_copy,
)
from savedmodel_explorer.analysis.predicting.prediction import Source
from savedmodel_explorer.analysis.training.run import changed_on_disk, checkpoints_of
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.editing.checkpoints import apply_match, drop_object, rename_object
from savedmodel_explorer.editing.copying import copy_modes, flush, own_files, write_folder
from savedmodel_explorer.editing.draft import Draft
from savedmodel_explorer.editing.edits import REBUILDING, Edit, EditKind, RefusedEdit
from savedmodel_explorer.editing.input_shapes import set_input_shape
from savedmodel_explorer.editing.keras_writing import fitting_name, write_keras_file
from savedmodel_explorer.editing.rebuilding.rebuild import (
    note_cut,
    note_freeze,
    note_keep_only,
    rebuild,
)
from savedmodel_explorer.editing.repairs import repair
from savedmodel_explorer.editing.signatures import (
    alias_signature,
    drop_signature,
    rename_input,
    rename_output,
    rename_signature,
)
from savedmodel_explorer.editing.stripping import (
    clear_devices,
    strip_debug_info,
    strip_training_state,
)
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats.keras.keras_file import KerasForm
from savedmodel_explorer.formats.writing import write_error
from savedmodel_explorer.locating import guard
from savedmodel_explorer.locating.guard import outside_target
from savedmodel_explorer.locating.locate import as_path
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.opening import open_document

_MAKERS: dict[EditKind, Callable[[Draft, Edit], str]] = {
    EditKind.RENAME_SIGNATURE: rename_signature,
    EditKind.ALIAS_SIGNATURE: alias_signature,
    EditKind.DROP_SIGNATURE: drop_signature,
    EditKind.RENAME_INPUT: rename_input,
    EditKind.RENAME_OUTPUT: rename_output,
    EditKind.CLEAR_DEVICES: clear_devices,
    EditKind.STRIP_TRAINING_STATE: strip_training_state,
    EditKind.STRIP_DEBUG_INFO: strip_debug_info,
    EditKind.RENAME_OBJECT: rename_object,
    EditKind.DROP_OBJECT: drop_object,
    EditKind.INPUT_SHAPE: set_input_shape,
    EditKind.CUT_AT: note_cut,
    EditKind.KEEP_ONLY: note_keep_only,
    EditKind.FREEZE: note_freeze,
    EditKind.MATCH: apply_match,
    EditKind.FIX: repair,
    EditKind.FIX_ONLY: repair,
}
_NOT_DAMAGE = (
    *(code for code in Code if code.stops in (Stops.CALLS, Stops.SERVER)),
    Code.INPUT_NOT_FED,
    Code.NOT_A_SAVED_MODEL,
    Code.VOCABULARY_REFUSED,
    Code.DEBUG_INFO_CORRUPT,
    Code.CHECKPOINT_STATE_DANGLING,
)
"""The errors that leave every byte readable, so that the copy is as good as its source."""


class EditNote(NamedTuple):
    """A sentence on what an edit did, or on why it was refused."""

    edit: Edit | None
    """The edit, or None for what concerns the whole copy."""
    text: str


@dataclass
class Edited:
    """The outcome of some edits: what was done or refused, and how the copy turned out."""

    done: list[EditNote] = field(default_factory=list)
    refused: list[EditNote] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """The findings of the copy, or of the source where nothing was written."""
    written: Path | None = None
    confirmation: Confirmation | None = None
    now_loads_in: list[str] = field(default_factory=list)
    """The loaders that take the copy, and did not take its source."""


def _errors(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity == Severity.ERROR]


def _find_escaping_link(document: Document) -> Path | None:
    """Return a link to a file outside the model's folder, which a copy must not carry off.

    The graph file and the files of tensors are exempt, since they were read as parts of a model.
    A link to a folder is judged by the files in it, or else `write_folder` refuses it.
    """
    verified = {document.graph_file, *(document.tensors.files if document.tensors else ())}
    folder, graph = document.location.folder, document.graph_file
    for path in own_files(document):
        if path not in verified and outside_target(path, folder, graph) and not os.path.isdir(path):
            return path
    return None


def _require_editable(document: Document, report: Report, edits: Sequence[Edit]) -> None:
    if changed_on_disk(document):
        raise RefusedEdit("the source has changed on disk since it was opened")
    if damage := [finding for finding in _errors(report) if finding.code not in _NOT_DAMAGE]:
        raise RefusedEdit(f"the source is damaged: {damage[0].message.removesuffix('.')}")
    if any(asset.path is None for asset in document.assets):
        raise RefusedEdit("an asset leads out of the model's folder")
    # A Keras model is copied without the files beside it, so their links do not matter.
    if not document.keras_file and (link := _find_escaping_link(document)):
        raise RefusedEdit(f"the file {link.name} is a link that leads out of the model's folder")
    file = document.keras_file
    # An HDF5 link may lead to another file, which the copy would lack.
    is_one_file = file and file.form in (KerasForm.ARCHIVE, KerasForm.HDF5) and not file.links
    rebuilds = bool(document.meta) and all(edit.kind in REBUILDING for edit in edits)
    is_editable_kind = document.kind in (ModelKind.SAVED_MODEL, ModelKind.CHECKPOINT)
    if not (is_one_file or rebuilds or is_editable_kind):
        raise RefusedEdit("only a SavedModel, a checkpoint or a Keras model in one file is edited")


def _side_effects(draft: Draft) -> Iterator[str]:
    """Say what else the user should know of the copy of a checkpoint."""
    document, where = draft.document, draft.document.location
    if not document.holds_only_values or not draft.rewrites_values:
        return
    others = len(checkpoints_of(document)) - 1 if where.by_state else 0
    if others > 0:
        copied = f"the copy holds {counted(others, 'older checkpoint')} unchanged"
        yield f"Only the newest checkpoint, {where.path.name}, is edited; {copied}."
    if os.path.lexists(f"{where.path}.meta"):
        yield f"{where.path.name}.meta is left out, since its graph asks for the old keys."


def _as_sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def drafted(document: Document, edits: Sequence[Edit], report: Report) -> tuple[Draft, Edited]:
    """Make the edits on a draft, in order, until one is refused.

    Nothing is written, so this is the preview too.
    """
    draft = Draft(document, report)
    edited = Edited(findings=report.findings)
    edit = None
    try:
        _require_editable(document, report, edits)
        for edit in edits:
            edited.done.append(EditNote(edit, _MAKERS[edit.kind](draft, edit)))
        # A refusal from here on concerns the whole copy, and not the last edit.
        edit = None
        if text := rebuild(draft):
            edited.done.append(EditNote(None, text))
        edited.done += [EditNote(None, text) for text in _side_effects(draft)]
    except RefusedEdit as reason:
        edited.refused.append(EditNote(edit, _as_sentence(str(reason))))
    return draft, edited


def _write_and_check(draft: Draft, path: Path) -> tuple[Report, Confirmation, list[str]]:
    """Write the copy and open it again.

    Return its health report, whether it computes the same, and the loaders that it gained.
    """
    if file := draft.document.keras_file:
        write_keras_file(draft, file, path)
    elif draft.frozen_graph is not None:
        path.write_bytes(draft.frozen_graph.SerializeToString(deterministic=True))
    else:
        path.mkdir()
        write_folder(draft, path)
    # Flushing opens each file for writing, which the copied permissions may then forbid.
    flush(path)
    copy_modes(draft.document, path)
    keeps_tags = bool(draft.document.tags) and draft.frozen_graph is None
    with closing(open_document(path, draft.document.tags if keeps_tags else None)) as written:
        report = run_checks(written)
        before = loaders_of(draft.document, draft.report)
        after = loaders_of(written, report)
        gained = [
            LOADER_TITLES[name] for name in after if after[name].loads and not before[name].loads
        ]
        return report, confirm(draft, written), gained


def edit_copy(
    document: Document, edits: Sequence[Edit], out: Path, dry_run: bool = False
) -> Edited:
    """Write an edited copy to `out`, unless an edit is refused or the copy fails its checks."""
    if not edits:
        raise wrong_call("No edit was named", "Give at least one, such as --fix.")
    out = as_path(out)
    if document.keras_file:
        out = fitting_name(document.keras_file, out)
    guard.require_free(document.location, out)
    draft, edited = drafted(document, edits, run_checks(document))
    if edited.refused or dry_run:
        return edited
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            suffix=".tmp", prefix=".unfinished-", dir=out.parent
        ) as aside:
            report, confirmation, gained = _write_and_check(draft, Path(aside, out.name))
            known = {finding.code for finding in _errors(draft.report)}
            if fresh := [finding for finding in _errors(report) if finding.code not in known]:
                edited.refused.append(EditNote(None, f"The copy would fail: {fresh[0].message}"))
                return edited
            # A repair may be meant to change the answers, and no other edit is.
            is_repair = any(edit.kind in (EditKind.FIX, EditKind.FIX_ONLY) for edit in edits)
            # None means that the two could not be compared, which does not refuse the copy.
            if confirmation.is_same is False and not is_repair:
                edited.refused.append(EditNote(None, confirmation.text))
                return edited
            # Something may have taken the path while the copy was being written and checked.
            guard.require_free(document.location, out)
            os.rename(Path(aside, out.name), out)
    except OSError as error:
        raise write_error(out, error) from None
    edited.written = out
    edited.findings = report.findings
    edited.confirmation = confirmation
    edited.now_loads_in = gained
    return edited


def _calls_to_compare(draft: Draft, copy: Document) -> list[Correspondence]:
    if draft.calls:
        return draft.calls
    if not copy.has_keras_config:
        return list(draft.signatures.values())
    network = network_of(copy)
    inputs = {key: key for key in network.inputs}
    outputs = {key: key for key in network.outputs}
    return [Correspondence(None, None, inputs, outputs)]


def confirm(draft: Draft, copy: Document) -> Confirmation:
    """Have the engine say whether a written copy computes what the draft's source does."""
    return confirm_copy(Source.of(draft.document), Source.of(copy), _calls_to_compare(draft, copy))
