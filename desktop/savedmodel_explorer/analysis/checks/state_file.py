"""Does a checkpoint folder's state file lead to a checkpoint?"""

import os
import re
from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.analysis.training.run import folder_of
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.proto.proto_file import encoding_fault
from savedmodel_explorer.locating.checkpoint_folder import STATE_NAME


def state_file(context: Context) -> Iterator[Finding]:
    """Report a state file that is unreadable, or whose latest checkpoint is gone or moved."""
    where = context.document.location
    # A checkpoint that is named outright is restored without the state file.
    if not where.by_state or not (folder := folder_of(context.document)):
        return
    evidence = context.about_files([folder.folder / STATE_NAME])
    restore = f"checkpoint.restore({str(where.shown_path)!r})"
    if folder.state_problem:
        yield Finding(
            Code.CHECKPOINT_STATE_DANGLING, folder.state_problem.brief, evidence, "", restore
        )
    if not folder.state:
        return
    if fault := encoding_fault(files.head_or_nothing(folder.folder / STATE_NAME)):
        message = f"The state file {fault}, so latest_checkpoint finds no checkpoint."
        fix = "Save it as UTF-8 without a byte order mark, or restore by the prefix."
        yield Finding(Code.CHECKPOINT_STATE_DANGLING, message, evidence, fix, restore)
        return
    named = folder.named_latest
    kept = folder.resolve(named)
    as_written = folder.folder / named
    evidence.append(Evidence(f"model_checkpoint_path: {named}"))
    leaf = re.split(r"[/\\]", named)[-1]
    if not kept and not (named and os.path.exists(f"{as_written}.index")):
        message = f"The state file's latest checkpoint, {leaf or '(none)'}, is gone; "
        message += f"the newest one left is {where.path.name}."
        yield Finding(Code.CHECKPOINT_STATE_DANGLING, message, evidence, "", restore)
    elif not kept or (
        "\0" in named
        or as_written.name != leaf
        or os.path.realpath(as_written.parent) != os.path.realpath(folder.folder)
    ):
        message = (
            f"The state file points at {named}, so latest_checkpoint will not use this folder."
        )
        yield Finding(Code.CHECKPOINT_STATE_MOVED, message, evidence, "", restore)
    elif gone := [p for p in folder.state.all_model_checkpoint_paths if not folder.resolve(p)]:
        context.report.notes.append(
            f"Older checkpoints in the state file are gone: {listed(gone)}."
        )
