"""Offer ready requests for a signature, and the way to a test run."""

from PySide6.QtWidgets import QApplication

from savedmodel_explorer.analysis.browsing import relations
from savedmodel_explorer.analysis.calls import snippets
from savedmodel_explorer.analysis.calls.direct import NO_SERVER, direct_snippet
from savedmodel_explorer.analysis.calls.rest import rest_request
from savedmodel_explorer.analysis.calls.sample import Call, sample_call
from savedmodel_explorer.base.text import printable, shorten, type_text
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Label,
    TabBar,
    button,
    column,
    picker,
    row,
    split,
)
from savedmodel_explorer.gui.widgets.browser import CodeView
from savedmodel_explorer.gui.widgets.trees import OutlineView
from savedmodel_explorer.model.refs import Ref, SignatureRef
from savedmodel_explorer.presentation.rows.outline import Entry
from savedmodel_explorer.presentation.tone import Tone

_MOST_DEFAULT_VALUES = 50
"""A default is cut to this many values before it becomes text, since a cell shows few."""


def _feature_entries(call: Call) -> list[Entry]:
    """Build a row for each tf.Example feature that the call's inputs are parsed into."""
    entries = []
    for sample in call.inputs:
        if not sample.examples:
            continue
        features = sample.examples.features | sample.examples.sequences
        for name, feature in features.items():
            if feature.required:
                default = "required"
            elif feature.default is None:
                default = "optional"
            else:
                default = shorten(repr(feature.default[:_MOST_DEFAULT_VALUES]))
            entries.append(Entry((name, type_text(feature.dtype, feature.shape), default)))
    return entries


class RequestPanel(Panel):
    """A sample request in each format, with the tf.Example features that it takes."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._keys = [signature.key for signature in self.document.public_signatures]
        self._text = ""
        self.signature = picker(
            "Signature",
            lambda position: session.select(SignatureRef(self._keys[position]), panel="Request"),
            width=20,
        )
        self.signature.addItems([printable(key) for key in self._keys])
        self.formats = TabBar(drawBase=False, expanding=False)
        self.formats.setAccessibleName("Kind of request")
        for title, _ in snippets.FORMATS.values():
            self.formats.addTab(title)
        self.formats.currentChanged.connect(self._write_request)
        self.code = CodeView("Request")
        self.notes = Label(tone=Tone.MUTED, wrap=True)
        self.features = OutlineView("Features", ("tf.Example feature", "Type", "Default"))
        self.features.setRootIsDecorated(False)
        run = button("Run…", lambda: session.host.run_command("run"))
        check = button("Check Mine…", lambda: session.host.run_command("validate"))
        top = row(self.signature, STRETCH, button("Copy", self.copy), check, run)
        header = column(top, self.notes, row(self.formats, STRETCH))
        header.setContentsMargins(8, 8, 8, 0)
        body = split(self.code, self.features, 0.6, vertical=True)
        self.set_content(column(header, body, grow=body, spacing=0))
        self.formats.setCurrentIndex(list(snippets.FORMATS).index(snippets.DEFAULT_FORMAT))
        # A model with no signature is called directly, and gets one piece of code.
        if not self._keys:
            for control in (self.signature, self.formats, check, run):
                control.hide()

    @property
    def key(self) -> str:
        """The key of the signature that is chosen in the picker."""
        return self._keys[self.signature.currentIndex()]

    def show_ref(self, ref: Ref) -> None:
        if (key := relations.signature_key(self.document, ref)) is not None:
            self.signature.setCurrentIndex(self._keys.index(key))
        self._write_request()

    def _write_request(self) -> None:
        document = self.document
        if not self._keys:
            self.ask(
                lambda: direct_snippet(document), lambda code: self._present(code, [NO_SERVER], [])
            )
            return
        key = self.key
        name = list(snippets.FORMATS)[self.formats.currentIndex()]
        _title, write = snippets.FORMATS[name]

        def work() -> tuple[str, list[str], list[Entry]]:
            call = sample_call(document, key)
            notes = rest_request(call).notes if name in snippets.REST_FORMATS else []
            return write(call), notes, _feature_entries(call)

        self.ask(work, lambda answer: self._present(*answer))

    def _present(self, text: str, notes: list[str], features: list[Entry]) -> None:
        self._text = text
        self.code.show_text(text)
        self.notes.say("\n".join(notes))
        self.features.show_entries(features)
        self.features.setVisible(bool(features))

    def copy(self) -> None:
        """Put the request that is shown on the clipboard."""
        QApplication.clipboard().setText(self._text)
        self.session.said.emit("Copied. Nothing was sent.", Tone.MUTED)
