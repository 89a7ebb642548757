"""Check that a checkpoint folder's state file leads to a checkpoint."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.analysis.training.run import folder_of
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.proto.proto_file import encoding_fault
from savedmodel_explorer.locating.checkpoint_folder import STATE_NAME


def _last_part(path: str) -> str:
    """Return the last part of a path that was written on any system."""
    return re.split(r"[/\\]", path)[-1]


def _leads_into(folder: Path, named: str) -> bool:
    """Say whether a path from the state file, as this system reads it, is right in `folder`."""
    as_written = folder / named
    # realpath raises on a NUL. The names differ for a Windows path that is read on another system.
    if "\0" in named or as_written.name != _last_part(named):
        return False
    return os.path.realpath(as_written.parent) == os.path.realpath(folder)


def state_file(context: Context) -> Iterator[Finding]:
    """Report a state file that is unreadable, or whose latest checkpoint is gone or moved."""
    where = context.document.location
    # A checkpoint that is named outright is restored without the state file.
    if not where.by_state or not (folder := folder_of(context.document)):
        return
    evidence = context.about_files([folder.folder / STATE_NAME])
    restore = f"checkpoint.restore({str(where.shown_path)!r})"
    if folder.state_problem:
        message = folder.state_problem.brief
        yield Finding(Code.CHECKPOINT_STATE_DANGLING, message, evidence, command=restore)
    if not folder.state:
        return
    # We have parsed the file, but we accept encodings that TensorFlow does not.
    if fault := encoding_fault(files.head_or_nothing(folder.folder / STATE_NAME)):
        message = f"The state file {fault}, so latest_checkpoint finds no checkpoint."
        fix = "Save it as UTF-8 without a byte order mark, or restore by the prefix."
        yield Finding(Code.CHECKPOINT_STATE_DANGLING, message, evidence, fix, restore)
        return
    named = folder.named_latest
    namesake_here = folder.resolve(named)
    as_written = folder.folder / named
    evidence.append(Evidence(f"model_checkpoint_path: {named}"))
    exists = namesake_here or (named and os.path.exists(f"{as_written}.index"))
    if not exists:
        message = f"The state file's latest checkpoint, {_last_part(named) or '(none)'}, is gone; "
        message += f"the newest one left is {where.path.name}."
        yield Finding(Code.CHECKPOINT_STATE_DANGLING, message, evidence, command=restore)
    elif not namesake_here or not _leads_into(folder.folder, named):
        message = (
            f"The state file points at {named}, so latest_checkpoint will not use this folder."
        )
        yield Finding(Code.CHECKPOINT_STATE_MOVED, message, evidence, command=restore)
    else:
        prefixes = folder.state.all_model_checkpoint_paths
        if gone := [prefix for prefix in prefixes if not folder.resolve(prefix)]:
            note = f"Older checkpoints in the state file are gone: {listed(gone)}."
            context.report.notes.append(note)
