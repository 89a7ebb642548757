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
"""The height in pixels beyond which the fields scroll."""
_ROW_SPACING = 8


class InputsView(QWidget):
    """A form with a field for each input, which takes a typed value or a file."""

    entered = Signal()
    """The user pressed Enter in a field, gave a file, or chose another range of pixels."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._form_fields = list[Field]()
        self.fields: dict[str, QLineEdit] = {}
        self._rows = QFormLayout()
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setFrameShape(QScrollArea.Shape.NoFrame)
        self._scroll.setAccessibleName("Inputs")
        self._scroll.setWidget(boxed(self._rows))
        self.pixels = picker(
            "The range in which an image's pixels are sent", lambda _: self.entered.emit(), width=16
        )
        self.pixels.addItems([f"Pixels: {name}" for name in PIXEL_NAMES.values()])
        self.random = QCheckBox("Fill empty fields at random")
        self.random.setToolTip("Otherwise, they are zeros.")
        self.tokenizer = QLineEdit()
        self.choices = row(self.pixels, self.random, STRETCH)
        self.setLayout(column(self._scroll, self.choices))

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
        # A `Label` gives up its width by default, and the input's name must stay whole.
        label.setMinimumWidth(label.sizeHint().width())
        below.setToolTip(tooltip(note))
        self._rows.addRow(label, column(row(field, browse), below, spacing=1))

    def show_form(self, form: InputForm) -> None:
        """Rebuild the fields, keeping what was typed under the same keys."""
        typed = {key: field.text() for key, field in self.fields.items()}
        tokenizer = self.tokenizer.text()
        self.fields = {}
        self._form_fields = form.fields
        while self._rows.rowCount():
            self._rows.removeRow(0)
        for spec in form.fields:
            field = QLineEdit(typed.get(spec.key, ""), placeholderText=spec.hint)
            self.fields[spec.key] = field
            note = spec.type_text
            if spec.preprocessing:
                note += f"  ·  The model {spec.preprocessing}."
            self._add_row(spec.key, field, note, partial(self.put, spec.key))
        # Removing a row deletes its widgets, so this field is made anew too.
        self.tokenizer = QLineEdit(
            tokenizer or str(form.tokenizer or ""),
            placeholderText="A tokenizer.json, to turn a sentence into ids",
        )
        # An integer input that takes text needs a tokenizer to turn that text into ids.
        if any(spec.takes_text and "int" in spec.type_text for spec in form.fields):
            self._add_row("Tokenizer", self.tokenizer, "", self.tokenizer.setText)
        self.pixels.setVisible(any(spec.takes_images for spec in form.fields))
        self._set_tab_order()
        control_height = self.pixels.sizeHint().height()
        note_height = self.fontMetrics().height()
        row_height = control_height + note_height + _ROW_SPACING
        self._scroll.setFixedHeight(min(_TALLEST, max(1, self._rows.rowCount()) * row_height))

    def _set_tab_order(self) -> None:
        """Make Tab go through the fields in turn. Qt puts a new widget last in the whole window."""
        widgets = self._scroll.findChildren(QWidget)
        controls = [widget for widget in widgets if isinstance(widget, QLineEdit | QPushButton)]
        for earlier, later in pairwise([self._scroll, *controls]):
            QWidget.setTabOrder(earlier, later)

    @property
    def main_field(self) -> QLineEdit | None:
        """Return the field for a sentence or a picture, or else the first."""
        for spec in self._form_fields:
            if spec.takes_text or spec.takes_images:
                return self.fields[spec.key]
        return self.fields[self._form_fields[0].key] if self._form_fields else None

    def put(self, key: str, path: str) -> None:
        """Write a path into an input's field, and emit `entered`."""
        self.fields[key].setText(path)
        # The picker is hidden if no input looks like an image, yet a flat input can take one too.
        if path.lower().endswith(IMAGE_SUFFIXES):
            self.pixels.show()
        self.entered.emit()

    def drop(self, path: str, under: QWidget | None) -> None:
        """Give a file to the field that it fell on, or else to the first that it suits."""
        is_text = path.lower().endswith(".txt")
        dropped_on = [spec for spec in self._form_fields if self.fields[spec.key] is under]
        if is_text:
            suited = [spec for spec in self._form_fields if spec.takes_text]
        else:
            suited = [spec for spec in self._form_fields if spec.takes_images]
        candidates = dropped_on or suited or self._form_fields
        if candidates:
            self.put(candidates[0].key, path)

    def given(self) -> Given:
        """Return the values and options that the form holds now."""
        texts = {spec: self.fields[spec.key].text().strip() for spec in self._form_fields}
        values = {
            spec.key: value_typed(text, spec.takes_text) for spec, text in texts.items() if text
        }
        first = next(iter(values.values()), None)
        # A lone table is tied to no field, so that its columns can fill all the model's inputs.
        if len(values) == 1 and isinstance(first, Path) and first.suffix.lower() in TABLE_SUFFIXES:
            values = {ANY_INPUT: first}
        tokenizer = self.tokenizer.text().strip()
        pixels = list(PIXEL_NAMES)[self.pixels.currentIndex()]
        return Given(
            values,
            seed=0 if self.random.isChecked() else None,
            pixels=pixels,
            tokenizer=Path(tokenizer).expanduser() if tokenizer else None,
        )
