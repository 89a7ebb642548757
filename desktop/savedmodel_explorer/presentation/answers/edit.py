"""Write the JSON of `edit`."""

from savedmodel_explorer.editing.saving import Edited, EditNote
from savedmodel_explorer.presentation.answers.basics import Json
from savedmodel_explorer.presentation.answers.check import finding_json


def _notes_json(notes: list[EditNote]) -> list[Json]:
    return [{"edit": note.edit.flag if note.edit else None, "message": note.text} for note in notes]


def edited_json(edited: Edited) -> Json:
    """Say which edits were made or refused, and how the written copy checked out."""
    return {
        "edits": _notes_json(edited.done),
        "refused": _notes_json(edited.refused),
        "findings": [finding_json(finding, None) for finding in edited.findings],
        "written": str(edited.written) if edited.written else None,
        "now_loads_in": edited.now_loads_in,
        "computes_the_same": edited.confirmation.is_same if edited.confirmation else None,
        "confirmation": edited.confirmation.text if edited.confirmation else None,
    }
