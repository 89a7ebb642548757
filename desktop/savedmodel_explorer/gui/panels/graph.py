"""This panel draws the objects and the computation."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QLabel

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.pictures import views
from savedmodel_explorer.analysis.pictures.diagram import Box, BoxRole, StepIn
from savedmodel_explorer.analysis.pictures.layout import Picture, lay_out
from savedmodel_explorer.analysis.pictures.op_flow import Subject
from savedmodel_explorer.analysis.pictures.views import View
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.host import Commands
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import Label, column, picker, row, tool_button
from savedmodel_explorer.gui.widgets.canvas import Canvas
from savedmodel_explorer.gui.widgets.painting import ROLE_COLOURS
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.presentation.markup import GAP, HARD_SPACE, Html, join, tag
from savedmodel_explorer.presentation.tone import Tone
from savedmodel_explorer.text import printable

_OBJECT_LEGEND = {
    BoxRole.VARIABLE: "variable",
    BoxRole.OPTIMIZER: "optimizer",
    BoxRole.SLOT: "slot variable (dashed edges)",
    BoxRole.NEUTRAL: "other object",
}
_OP_LEGEND = {
    BoxRole.PORT: "input or output",
    BoxRole.SCOPE: "name scope (+ opens it)",
    BoxRole.NEUTRAL: "op",
    BoxRole.VARIABLE: "variable",
    BoxRole.CALL: "call (click to step in)",
}


def _legend(names: dict[BoxRole, str]) -> Html:
    swatches = (
        join([tag("span", "■", HARD_SPACE, style=f"color: {ROLE_COLOURS[role]}"), name])
        for role, name in names.items()
    )
    return join(swatches, GAP)


def _remark(view: View, picture: Picture) -> str:
    if not picture.boxes:
        return "No op here computes anything."
    drawn = any(placed.box.id == view.focus for placed in picture.boxes)
    if view.focus and isinstance(view.of, Subject) and not drawn:
        return f"{view.focus} has no box: constants and ops that only pass a value on are left out."
    return ""


class GraphPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.failure: ExplorerError | None = None
        self.trail: list[View] = []
        """The view that is shown, after those that were stepped in from."""
        self.canvas, self._legend, self._remark = Canvas(), QLabel(), Label("", Tone.MUTED, True)
        self.canvas.picked.connect(self._picked)
        self.canvas.toggled.connect(self._toggled)
        self.canvas.followed.connect(self._followed)
        self.canvas.backed_out.connect(self.back_out)
        self._legend.setWordWrap(True)
        for label in (self._legend, self._remark):
            label.setMargin(6)
        self._subjects = [
            Subject(signature=signature.key) for signature in self.document.public_signatures
        ]
        if self.document.meta:
            self._subjects.append(Subject())
        self.choice = picker("What to draw", self._choose, 20)
        self.plumbing = QCheckBox("Save and restore ops")
        self.plumbing.clicked.connect(lambda: self._redraw(self.trail))
        self._out = tool_button("Back out (Backspace)", self.back_out, "up")
        actions = self.commands()
        tools = [
            tool_button("Zoom out", actions["zoom_out"], "zoom-out"),
            tool_button("Zoom in", actions["zoom_in"], "zoom-in"),
            tool_button("Fit", actions["fit"], "fit"),
            tool_button("Export…", self.export),
        ]
        bar = row(self._out, self.choice, self.plumbing, *tools, margin=4, spacing=4)
        bar.setStretchFactor(self.choice, 1)
        self.set_content(
            column(bar, self._remark, self.canvas, self._legend, grow=self.canvas, spacing=0)
        )

    def show_ref(self, ref: Ref) -> None:
        document = self.document
        self._draw([], lambda: views.view_for(document, ref))

    def _choose(self, place: int) -> None:
        document, ref = self.document, self.session.ref
        if not place:
            self._draw([], lambda: views.objects_view(document, ref))
        elif place <= len(self._subjects):
            subject = self._subjects[place - 1]
            self._draw([], lambda: views.ops_view(document, subject))

    def _redraw(self, trail: list[View], keep_view: bool = False) -> None:
        if trail:
            self._draw(trail[:-1], lambda: trail[-1], keep_view)

    def _draw(self, before: list[View], find: Callable[[], View], keep_view: bool = False) -> None:
        document, raw = self.document, self.session.host.settings.show_raw
        plumbing = self.plumbing.isChecked()

        def work() -> tuple[View, Picture]:
            jobs.begin("Reading the graph")
            view, drawn = views.draw(document, find(), raw, plumbing)
            return view, lay_out(drawn)

        self.ask(work, lambda got: self._present([*before, got[0]], got[1], keep_view))

    def _present(self, trail: list[View], picture: Picture, keep_view: bool) -> None:
        self.trail, view, self.failure = trail, trail[-1], None
        titles = ["Objects", *(View(subject).title for subject in self._subjects)]
        if view.title not in titles:
            titles.append(view.title)
        self.choice.clear()
        self.choice.addItems([printable(title) for title in titles])
        self.choice.setCurrentText(printable(view.title))
        self.plumbing.setVisible(view.of == Subject())
        self._out.setEnabled(len(trail) > 1)
        self._legend.setText(_legend(_OBJECT_LEGEND if isinstance(view.of, int) else _OP_LEGEND))
        self._remark.say(_remark(view, picture), Tone.MUTED)
        if layout := self.canvas.parentWidget().layout():  # type: ignore[union-attr]
            layout.activate()
        self.canvas.show_picture(picture, view.focus, keep_view)

    def fail(self, error: ExplorerError) -> None:
        """The last picture and the controls stay, since they are the way to a simpler one."""
        self._present(self.trail or [View(0)], self.canvas.picture, keep_view=True)
        self.failure = error
        self._remark.say(error.with_fix, Tone.WARNING)

    def _picked(self, box: Box) -> None:
        if box.ref:
            self.session.select(box.ref, self)

    def _toggled(self, box: Box) -> None:
        self._redraw([*self.trail[:-1], self.trail[-1].toggle(box.id)], keep_view=True)

    def _followed(self, target: Ref | StepIn) -> None:
        document, here = self.document, self.trail[-1]
        if not isinstance(target, StepIn):
            self.session.select(target, panel="Values")
        elif isinstance(here.of, Subject):
            subject = Subject(target.function, here.of.signature, (*here.of.calls, target.call))
            before = [*self.trail[:-1], View(here.of, target.call.name, here.toggled)]
            self._draw(before, lambda: views.ops_view(document, subject))

    def back_out(self) -> None:
        self._redraw(self.trail[:-1])

    def export(self) -> None:
        name = f"{self.document.location.title} graph"
        file_dialogs.ask_to_save(self, "Export the picture", name, (".svg", ".png"), self.export_to)

    def export_to(self, path: Path, overwrite: bool) -> None:
        from savedmodel_explorer.gui.widgets.picture_export import picture_bytes

        shown = self.canvas.picture, self.canvas.whole_area(), self.palette().base().color()
        svg = path.suffix.lower() == ".svg"
        content = picture_bytes(*shown, svg)  # here, since workers keep away from Qt
        self.session.save(path, overwrite, lambda: content)

    def commands(self) -> Commands:
        return {
            "zoom_in": lambda: self.canvas.zoom_by(1.25),
            "zoom_out": lambda: self.canvas.zoom_by(0.8),
            "fit": self.canvas.fit,
            "export_picture": self.export,
        }
