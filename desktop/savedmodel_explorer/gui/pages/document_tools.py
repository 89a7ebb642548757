"""Open a dialog about a document, or write a file from it.

Each tool imports what it needs when it is used, so that a model opens sooner.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QApplication, QWidget

from savedmodel_explorer.analysis.browsing import naming, relations, resolving
from savedmodel_explorer.analysis.loaders.loader import best_code
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import Commands
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import ObjectRef, TensorRef
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.editing.edits import Edit
    from savedmodel_explorer.gui.dialogs.edits import EditsDialog


class DocumentTools:
    """The commands of a model's page that copy text, export files or open dialogs."""

    def __init__(
        self, session: Session, owner: QWidget, chosen_signature: Callable[[], str | None]
    ) -> None:
        self._session, self._owner, self._signature = session, owner, chosen_signature
        self.edits: EditsDialog | None = None

    def copy(self, text: str) -> None:
        """Put text on the clipboard, and say so in the status line."""
        QApplication.clipboard().setText(text)
        self._session.said.emit("Copied the code" if "\n" in text else f"Copied {text}", Tone.MUTED)

    def _copy_python(self) -> None:
        document = self._session.document
        node = resolving.node_of(document, self._session.ref)
        if node is not None and (text := naming.python_expression(document, node)):
            self.copy(text)
        else:
            self._session.said.emit("No Python expression reaches this.", Tone.WARNING)

    def export_report(self, path: Path, overwrite: bool) -> None:
        """Write the HTML report, if the health check has given an answer."""
        from savedmodel_explorer.presentation.report import document_page

        document, report = self._session.document, self._session.report
        if report:
            self._session.save(path, overwrite, lambda: document_page(document, report))

    def _ask_for_report(self) -> None:
        name = f"{self._session.document.location.title} report"
        title = "Export the health report"
        file_dialogs.ask_to_save(self._owner, title, name, [".html"], self.export_report)

    def export_weights(self, path: Path, overwrite: bool) -> None:
        """Write all the weights to one file, on a thread."""
        from savedmodel_explorer.analysis.tensors.export import export_from

        session = self._session
        work = partial(export_from, session.document, None, path, overwrite)
        # The path is the task's slot, so an export to another file does not cancel this one.
        session.tasks.start(
            path, work, lambda _: session.said.emit(f"Saved {path}", Tone.GOOD), session.complain
        )

    def _ask_for_weights(self) -> None:
        name = self._session.document.location.title
        suffixes = [".safetensors", ".npz"]
        file_dialogs.ask_to_save(
            self._owner, "Export all weights", name, suffixes, self.export_weights
        )

    def save_warmup(self, path: Path) -> None:
        """Write a new warm-up file with a sample call of the chosen signature."""
        from savedmodel_explorer.analysis.calls.sample import sample_call
        from savedmodel_explorer.analysis.calls.warmup_file import warmup_record

        document = self._session.document
        key = self._signature()
        self._session.save(
            path, overwrite=False, content=lambda: warmup_record(sample_call(document, key))
        )

    def _ask_for_warmup(self) -> None:
        start = Path.home() / "tf_serving_warmup_requests"
        file_dialogs.ask_for_new_name(self._owner, "Save a warm-up file", start, self.save_warmup)

    def _show_paste_dialog(self, is_error: bool) -> None:
        from savedmodel_explorer.gui.dialogs.paste import error_dialog, request_dialog

        make_dialog = error_dialog if is_error else request_dialog
        make_dialog(self._session, self._owner).show()

    def edit(self, edit: "Edit | None" = None) -> None:
        """Show the dialog of edits, and propose an edit in it if one is given.

        The dialog stays, so that edits collect in it.
        """
        from savedmodel_explorer.gui.dialogs.edits import EditsDialog

        self.edits = self.edits or EditsDialog(self._session, self._owner)
        self.edits.show()
        self.edits.raise_()
        if edit:
            self.edits.propose(edit)

    def _edit_selection(self, verb: str) -> None:
        """Propose an edit of the selected signature or object. `verb` is "rename" or "drop"."""
        from savedmodel_explorer.editing.edits import Edit, EditKind

        document, ref = self._session.document, self._session.ref
        if key := relations.signature_key(document, ref):
            self.edit(Edit(EditKind(f"{verb}-signature"), key))
        elif (node := resolving.node_of(document, ref)) is not None:
            self.edit(Edit(EditKind(f"{verb}-object"), document.tree.path(node)))

    def commands(self) -> Commands:
        """Return the tools that suit the document and the selection, by menu name."""
        session = self._session
        document, ref = session.document, session.ref
        is_served = document.is_servable and document.public_signatures
        is_object = isinstance(ref, ObjectRef | TensorRef) and ref != ObjectRef(ROOT)
        is_checkpoint = document.holds_only_values
        # Only a Keras file's object tree is made of layers.
        is_keras_file = document.objects.has_layers
        can_edit_selection = (is_checkpoint and is_object) or (
            is_served and relations.signature_key(document, ref)
        )
        code = best_code(session.loaders)
        # Each tool comes with a value that is true while the tool can be used.
        offered: dict[str, tuple[object, Callable[[], object]]] = {
            "copy_path": (True, lambda: self.copy(naming.ref_text(document, ref))),
            "copy_python": (isinstance(ref, ObjectRef), self._copy_python),
            "copy_loading": (code, lambda: self.copy(code)),
            "report": (session.report, self._ask_for_report),
            "export_weights": (session.totals and session.totals.parameters, self._ask_for_weights),
            "warmup": (is_served, self._ask_for_warmup),
            "validate": (is_served, partial(self._show_paste_dialog, is_error=False)),
            "explain": (True, partial(self._show_paste_dialog, is_error=True)),
            "edit": (document.meta or is_checkpoint or is_keras_file, self.edit),
            "mend": (session.mend, lambda: session.followed.emit(session.mend)),
            "rename": (can_edit_selection, partial(self._edit_selection, "rename")),
            "drop": (can_edit_selection, partial(self._edit_selection, "drop")),
        }
        return {name: action for name, (possible, action) in offered.items() if possible}
