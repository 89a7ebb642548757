"""Take a model's inputs: a field for each, and the choices on how files are read."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QPushButton, QScrollArea, QWidget

from savedmodel_explorer.analysis.calls.given import ANY_INPUT, PIXEL_NAMES, Given, value_typed
from savedmodel_explorer.analysis.calls.inputs import IMAGE_SUFFIXES, TABLE_SUFFIXES
from savedmodel_explorer.analysis.predicting.form import Field, InputForm
from savedmodel_explorer.base.text import printable, shorten
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Label,
    boxed,
    button,
    column,
    picker,
    row,
)
from savedmodel_explorer.presentation.markup import tooltip
from savedmodel_explorer.presentation.tone import Tone

_TALLEST = 190


class InputsView(QWidget):
    """A form with a field for each input, which takes a typed value or a file."""

    entered = Signal()

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._described = list[Field]()
        self.fields: dict[str, QLineEdit] = {}
        self._rows = QFormLayout()
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._listed = QScrollArea(widgetResizable=True)
        self._listed.setFrameShape(QScrollArea.Shape.NoFrame)
        self._listed.setAccessibleName("Inputs")
        self._listed.setWidget(boxed(self._rows))
        self.pixels = picker(
            "The range in which an image's pixels are sent", lambda _: self.entered.emit(), 16
        )
        self.pixels.addItems([f"Pixels: {name}" for name in PIXEL_NAMES.values()])
        self.random = QCheckBox("Fill empty fields at random")
        self.random.setToolTip("Otherwise, they are zeros.")
        self.tokenizer = QLineEdit()
        self.choices = row(self.pixels, self.random, STRETCH)
        self.setLayout(column(self._listed, self.choices))

    def _add_row(
        self, name: str, field: QLineEdit, note: str, chosen: Callable[[str], object]
    ) -> None:
        field.setAccessibleName(printable(name))
        field.setClearButtonEnabled(True)
        field.setAcceptDrops(False)  # The panel takes the drop, as a path and not as a URL.
        field.returnPressed.connect(self.entered)
        browse = button(
            "Browse…",
            lambda: file_dialogs.ask_to_open(
                self, f"Choose {printable(name)}", self._folder, chosen
            ),
        )
        browse.setAccessibleName(f"Browse for {printable(name)}")
        label = Label(shorten(name, 30))
        below = Label(note, Tone.MUTED)
        label.setMinimumWidth(label.sizeHint().width())
        below.setToolTip(tooltip(note))
        self._rows.addRow(label, column(row(field, browse), below, spacing=1))

    def show_form(self, form: InputForm) -> None:
        """Rebuild the fields, keeping what was typed under the same keys."""
        typed = {key: field.text() for key, field in self.fields.items()}
        tokenizer = self.tokenizer.text()
        self.fields = {}
        self._described = form.fields
        while self._rows.rowCount():
            self._rows.removeRow(0)
        for one in form.fields:
            field = self.fields[one.key] = QLineEdit(
                typed.get(one.key, ""), placeholderText=one.hint
            )
            note = one.type_text + (
                f"  ·  The model {one.preprocessing}." if one.preprocessing else ""
            )
            self._add_row(one.key, field, note, partial(self.put, one.key))
        self.tokenizer = QLineEdit(
            tokenizer or str(form.tokenizer or ""),
            placeholderText="A tokenizer.json, to turn a sentence into ids",
        )
        if any(one.takes_text and "int" in one.type_text for one in form.fields):
            self._add_row("Tokenizer", self.tokenizer, "", self.tokenizer.setText)
        self.pixels.setVisible(any(one.takes_images for one in form.fields))
        step = self.pixels.sizeHint().height() + self.fontMetrics().height() + 8
        # A new widget would otherwise be the last of the whole window that Tab reaches.
        kinds = QLineEdit | QPushButton
        controls = [w for w in self._listed.findChildren(QWidget) if isinstance(w, kinds)]
        for earlier, later in pairwise([self._listed, *controls]):
            QWidget.setTabOrder(earlier, later)
        self._listed.setFixedHeight(min(_TALLEST, max(1, self._rows.rowCount()) * step))

    @property
    def main_field(self) -> QLineEdit | None:
        """Return the field for a sentence or a picture, or else the first."""
        ranked = sorted(self._described, key=lambda one: not (one.takes_text or one.takes_images))
        return self.fields[ranked[0].key] if ranked else None

    def put(self, key: str, path: str) -> None:
        """Write a path into an input's field, and emit `entered`."""
        self.fields[key].setText(path)
        self.pixels.setVisible(self.pixels.isVisible() or path.lower().endswith(IMAGE_SUFFIXES))
        self.entered.emit()

    def drop(self, path: str, under: QWidget | None) -> None:
        """Give a file to the field that it fell on, or else to the first that it suits."""
        is_text = path.lower().endswith(".txt")
        ranked = sorted(
            self._described,
            key=lambda one: (
                self.fields[one.key] is not under,
                not (one.takes_text if is_text else one.takes_images),
            ),
        )
        if ranked:
            self.put(ranked[0].key, path)

    def given(self) -> Given:
        """Return the values and options that the form holds now."""
        texts = {one: self.fields[one.key].text().strip() for one in self._described}
        values = {one.key: value_typed(text, one.takes_text) for one, text in texts.items() if text}
        first = next(iter(values.values()), None)
        # One table for a model with several inputs has a column for each of them.
        if len(values) == 1 and isinstance(first, Path) and first.suffix.lower() in TABLE_SUFFIXES:
            values = {ANY_INPUT: first}
        tokenizer = self.tokenizer.text().strip()
        pixels = list(PIXEL_NAMES)[self.pixels.currentIndex()]
        return Given(
            values,
            0 if self.random.isChecked() else None,
            pixels,
            Path(tokenizer).expanduser() if tokenizer else None,
        )
