"""Define the edits, each of which is what one flag of the `edit` command asks for."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.base.shells import shell_line
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import wrong_call


class EditKind(StrEnum):
    """A kind of edit, whose value is the name of its flag."""

    RENAME_SIGNATURE = "rename-signature"
    ALIAS_SIGNATURE = "alias-signature"
    DROP_SIGNATURE = "drop-signature"
    RENAME_INPUT = "rename-input"
    RENAME_OUTPUT = "rename-output"
    CLEAR_DEVICES = "clear-devices"
    STRIP_TRAINING_STATE = "strip-training-state"
    STRIP_DEBUG_INFO = "strip-debug-info"
    RENAME_OBJECT = "rename-object"
    DROP_OBJECT = "drop-object"
    INPUT_SHAPE = "input-shape"
    CUT_AT = "cut-at"
    KEEP_ONLY = "keep-only"
    FREEZE = "freeze"
    MATCH = "match"
    FIX = "fix"
    FIX_ONLY = "fix-only"


REBUILDING = (EditKind.INPUT_SHAPE, EditKind.CUT_AT, EditKind.FREEZE)
"""The only edits that a bare graph takes. Each rebuilds it, and the copy is a frozen graph."""


class Usage(NamedTuple):
    """The help for one edit's flag."""

    value: str
    """The form of the flag's value, or "" where it takes none."""
    meaning: str


USAGES = {
    EditKind.RENAME_SIGNATURE: Usage("OLD=NEW", "rename a signature"),
    EditKind.ALIAS_SIGNATURE: Usage("OLD=NEW", "give a signature a second name"),
    EditKind.DROP_SIGNATURE: Usage("KEY", "leave a signature out"),
    EditKind.RENAME_INPUT: Usage("OLD=NEW", "rename an input, in every signature"),
    EditKind.RENAME_OUTPUT: Usage("OLD=NEW", "rename an output, in every signature"),
    EditKind.CLEAR_DEVICES: Usage("", "unpin every op"),
    EditKind.STRIP_TRAINING_STATE: Usage("", "leave out optimizer and metric state"),
    EditKind.STRIP_DEBUG_INFO: Usage("", "leave out the source locations"),
    EditKind.RENAME_OBJECT: Usage("OLD_PATH=NEW_NAME", "rename an object or key of a checkpoint"),
    EditKind.DROP_OBJECT: Usage("PATH", "leave an object or key out of a checkpoint"),
    EditKind.INPUT_SHAPE: Usage("KEY=1,224,224,3", "fix an input's sizes, or free one with ?"),
    EditKind.CUT_AT: Usage("LAYER", "cut at a layer, whose result becomes the only output"),
    EditKind.KEEP_ONLY: Usage("SIGNATURE", "keep only what one signature needs"),
    EditKind.FREEZE: Usage("", "freeze into one .pb file"),
    EditKind.MATCH: Usage("TARGET", "apply the renames that a match with a program suggests"),
    EditKind.FIX: Usage("", "apply every sure repair"),
    EditKind.FIX_ONLY: Usage("CODE", "apply the sure repair for one finding"),
}


class Edit(NamedTuple):
    """One change to make, with what it applies to and any new name or value."""

    kind: EditKind
    subject: str = ""
    new: str = ""

    @property
    def flag(self) -> str:
        """Write the edit as one command-line word, such as --rename-input=old=new."""
        return "=".join(filter(None, (f"--{self.kind}", self.subject, self.new)))


class RefusedEdit(Exception):
    """An edit cannot be made safely. The text says why."""


def parse_edit(name: str, value: str = "") -> Edit:
    """Make an edit from a flag's name and value, and raise if they do not fit."""
    name = name.lstrip("-").replace("_", "-")
    if name not in USAGES:
        raise wrong_call(f"There is no edit {name!r}", f"Use one of: {listed(USAGES, 20)}.")
    kind = EditKind(name)
    form = USAGES[kind].value
    if "=" in form:
        subject, _, new = value.rpartition("=")
    else:
        subject, new = value, ""
    subject_fits = bool(subject) == bool(form)  # A flag has a value exactly if it takes one.
    lacks_new = "=" in form and not new
    if not subject_fits or lacks_new:
        raise wrong_call(f"{value!r} does not fit --{kind}", f"Write --{kind} {form}".strip() + ".")
    if not new.isprintable():
        raise wrong_call(f"{new!r} is not a plain name", "Use printable characters.")
    return Edit(kind, subject, new)


def edit_command(source: Path, edits: Iterable[Edit], out: Path) -> str:
    """Write the shell command that makes the same copy."""
    flags = (edit.flag for edit in edits)
    return shell_line("savedmodel-explorer", "edit", str(source), "--out", str(out), *flags)
