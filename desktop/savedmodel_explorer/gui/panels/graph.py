"""Draw the architecture, the ops and the objects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QSplitter

from savedmodel_explorer.analysis.pictures import views
from savedmodel_explorer.analysis.pictures.diagram import Box, StepIn
from savedmodel_explorer.analysis.pictures.layer_diagram import has_architecture
from savedmodel_explorer.analysis.pictures.layout import Picture, lay_out
from savedmodel_explorer.analysis.pictures.op_flow import Subject
from savedmodel_explorer.analysis.pictures.overlays import (
    Overlay,
    activation_marks,
    heats_of,
    obstacle_flags,
)
from savedmodel_explorer.analysis.pictures.views import Architecture, View
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import printable
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.picture_files import SUFFIXES, picture_bytes
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets import file_dialogs
from savedmodel_explorer.gui.widgets.basics import (
    Commands,
    Label,
    boxed,
    column,
    offer_menu,
    picker,
    row,
    tool_button,
)
from savedmodel_explorer.gui.widgets.canvas import ZOOM_IN, ZOOM_OUT, Canvas
from savedmodel_explorer.gui.widgets.legend import Legend
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import every_layer
from savedmodel_explorer.model.network.naming import node_name
from savedmodel_explorer.model.objects.graph import ROOT
from savedmodel_explorer.model.refs import EdgeRef, ObjectRef, Ref
from savedmodel_explorer.presentation.tone import Tone

if TYPE_CHECKING:
    from savedmodel_explorer.gui.trying.activation import ActivationView

_MOST_WEIGHTS_IN_MENU = 6
_HEAT_MEANINGS = {
    Overlay.PARAMETERS: "deeper for more parameters",
    Overlay.COST: "deeper for more multiply-adds; blank for none or unknown",
    Overlay.FINDINGS: "named by a finding",
    Overlay.ACTIVATIONS: "deeper for larger outputs; click a box to see them",
}


def _why_boxes_are_missing(view: View, picture: Picture) -> str:
    if not picture.boxes:
        return "No op here computes anything."
    drawn = any(placed.box.id == view.focus for placed in picture.boxes)
    if view.focus and isinstance(view.of, Subject) and not drawn:
        return f"{view.focus} has no box: constants and ops that only pass a value on are left out."
    return ""


class GraphPanel(Panel):
    """A picture of the layers, the objects or the ops, which follows the selection."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.failure: ExplorerError | None = None
        """Why the last picture could not be drawn, which the self-test reports."""
        self.trail: list[View] = []
        """The views that the user stepped through to get here, ending with the one shown."""
        self._toggles: dict[object, dict[str, int]] = {}
        """The toggled boxes of each picture, so that it has the same ones open when shown again."""
        self.canvas = Canvas()
        self._legend = Legend()
        self._remark = Label(tone=Tone.MUTED, wrap=True)
        self.canvas.picked.connect(self._select_box)
        self.canvas.toggled.connect(self._toggle_box)
        self.canvas.followed.connect(self._follow_target)
        self.canvas.backed_out.connect(self.back_out)
        self.canvas.edge_picked.connect(lambda ref: session.select(ref, self))
        offer_menu(self.canvas, self._menu)
        self._remark.setMargin(6)
        self._has_layers = False
        """Whether the picker offers the architecture, which is learned with the first picture."""
        self._keeps_to_objects = False
        """Whether the user chose Objects, so that a selected layer is drawn as an object too."""
        self.overlay = picker("Colour the boxes by", lambda _: self._recolour(), width=12)
        # Activations are added after a prediction. They come last, so positions match `Overlay`.
        self.overlay.addItems([f"By {o}" for o in Overlay if o != Overlay.ACTIVATIONS])
        self.activation: ActivationView | None = None
        self._splitter = QSplitter(Qt.Orientation.Vertical)
        self._splitter.setChildrenCollapsible(False)
        self._splitter.addWidget(
            boxed(column(self.canvas, self._legend, grow=self.canvas, spacing=0))
        )
        session.learned.connect(self._recolour)
        self._subjects = [
            Subject(signature=signature.key) for signature in self.document.public_signatures
        ]
        if self.document.meta:
            # A subject with no signature and no function is the top-level graph.
            self._subjects.append(Subject())
        self.choice = picker("What to draw", self._draw_choice, width=12)
        self.plumbing = QCheckBox("Save and restore ops")
        self.plumbing.clicked.connect(lambda: self._redraw(self.trail))
        self._back_out_button = tool_button("Back out (Backspace)", self.back_out, "up")
        actions = self.commands()
        tools = [
            tool_button("Zoom out", actions["zoom_out"], "zoom-out"),
            tool_button("Zoom in", actions["zoom_in"], "zoom-in"),
            tool_button("Fit", actions["fit"], "fit"),
            tool_button("Export…", self.export),
        ]
        bar = row(
            self._back_out_button,
            self.choice,
            self.overlay,
            self.plumbing,
            *tools,
            margin=4,
            spacing=4,
        )
        bar.setStretchFactor(self.choice, 1)
        self.set_content(column(bar, self._remark, self._splitter, grow=self._splitter, spacing=0))

    def show_ref(self, ref: Ref) -> None:
        document = self.document
        # An edge is picked in a picture and has no view of its own, so the picture stays.
        if isinstance(ref, EdgeRef) and self.trail:
            return

        def find() -> View:
            view = views.view_for(document, ref)
            is_layers = isinstance(view.of, Architecture)
            if is_layers and self._keeps_to_objects and isinstance(ref, ObjectRef):
                return views.objects_view(document, ref)
            return replace(view, toggled=self._toggles.get(view.of, {}))

        self._draw([], find)

    def _draw_choice(self, position: int) -> None:
        """Draw a choice of the picker: the architecture if any, the objects, or a subject's ops."""
        document, ref = self.document, self.session.ref
        objects_position = 1 if self._has_layers else 0
        subject_index = position - objects_position - 1
        self._keeps_to_objects = position == objects_position
        # An item after the subjects names the view that is already shown, and matches no branch.
        if position < objects_position:
            self._draw([], lambda: views.architecture_view(document, ref))
        elif position == objects_position:
            self._draw([], lambda: views.objects_view(document, ref))
        elif subject_index < len(self._subjects):
            subject = self._subjects[subject_index]
            self._draw([], lambda: View(subject))

    def _redraw(self, trail: list[View], keep_view: bool = False) -> None:
        """Draw the last view of a trail. An empty trail leaves the picture as it is."""
        if trail:
            self._draw(trail[:-1], lambda: trail[-1], keep_view)

    def _draw(self, before: list[View], find: Callable[[], View], keep_view: bool = False) -> None:
        """Find and lay out a view on a thread, then show it after the views in `before`."""
        document, raw = self.document, self.session.host.settings.show_raw
        plumbing = self.plumbing.isChecked()

        def work() -> tuple[View, Picture, bool]:
            jobs.begin("Reading the graph")
            view, diagram = views.draw(document, find(), raw, plumbing)
            return view, lay_out(diagram), has_architecture(network_of(document))

        def done(answer: tuple[View, Picture, bool]) -> None:
            view, picture, self._has_layers = answer
            self._present([*before, view], picture, keep_view)

        self.ask(work, done)

    def colour_by(self, overlay: Overlay) -> None:
        """Choose an overlay in the picker, and recolour the boxes."""
        self._offer_activations()
        self.overlay.setCurrentIndex(list(Overlay).index(overlay))
        self._recolour()

    def _offer_activations(self) -> None:
        if self.session.predicted and not self.activation:
            from savedmodel_explorer.gui.trying.activation import ActivationView

            self.overlay.addItem(f"By {Overlay.ACTIVATIONS}")
            self.activation = ActivationView(self.session)
            self._splitter.addWidget(self.activation)
            self._splitter.setSizes([5000, 5000])  # Qt scales these down to equal halves.
            self.activation.hide()

    def _chosen_overlay(self) -> Overlay:
        return list(Overlay)[self.overlay.currentIndex()]

    def _recolour(self) -> None:
        self._offer_activations()
        is_layers = bool(self.trail) and isinstance(self.trail[-1].of, Architecture)
        overlay = self._chosen_overlay() if is_layers else Overlay.FAMILY
        boxes = [placed.box for placed in self.canvas.picture.boxes]
        self.overlay.setVisible(is_layers)
        if self.activation and overlay != Overlay.ACTIVATIONS:
            self.activation.hide()
        flags = (
            obstacle_flags(network_of(self.document), boxes, self.session.report)
            if is_layers
            else {}
        )
        if overlay == Overlay.FAMILY:
            self.canvas.show_heats(None, flags)
        elif overlay == Overlay.ACTIVATIONS and (predicted := self.session.predicted):
            network = network_of(self.document)
            self.canvas.show_heats(*activation_marks(network, boxes, predicted.answer))
            self._refresh_activation()
        else:
            findings = self.session.report.findings if self.session.report else []
            self.canvas.show_heats(
                heats_of(network_of(self.document), boxes, overlay, findings), flags
            )
        if overlay == Overlay.FAMILY:
            self._legend.show_families(self.canvas.picture)
        else:
            self._legend.show_heat(_HEAT_MEANINGS[overlay])

    def _refresh_activation(self) -> None:
        """Update the feature maps, if they are in sight, for the selected box and prediction."""
        if self.activation and not self.activation.isHidden():
            if selected := self.canvas.placed(self.canvas.selected):
                self._show_activation(selected.box)
            else:
                self.activation.reset()

    def _present(self, trail: list[View], picture: Picture, keep_view: bool) -> None:
        view = trail[-1]
        was_architecture = bool(self.trail) and isinstance(self.trail[-1].of, Architecture)
        stays_on_architecture = was_architecture and isinstance(view.of, Architecture)
        has_backed_out = len(trail) < len(self.trail)
        keep_zoom = stays_on_architecture or has_backed_out
        self.trail = trail
        self.failure = None
        self._toggles[view.of] = view.toggled
        titles = ["Architecture"] if self._has_layers else []
        titles += ["Objects", *(View(subject).title for subject in self._subjects)]
        if view.title not in titles:
            titles.append(view.title)
        self.choice.clear()
        self.choice.addItems([printable(title) for title in titles])
        self.choice.setCurrentText(printable(view.title))
        self.plumbing.setVisible(view.of == Subject())
        self._back_out_button.setVisible(len(trail) > 1)
        # The zoom depends on the room that the legend and the remark leave to the canvas, so
        # both are filled and laid out before the picture is shown.
        self._legend.show_families(picture)
        self._remark.say(_why_boxes_are_missing(view, picture), Tone.MUTED)
        for holder in (self._splitter.parentWidget(), self.canvas.parentWidget()):
            if holder and (layout := holder.layout()):
                layout.activate()
        self.canvas.show_picture(picture, view.focus, keep_view, keep_zoom)
        self._recolour()

    def fail(self, error: ExplorerError) -> None:
        """Show the error above the picture.

        The last picture and the controls stay, since they are the way to a simpler one.
        """
        # If the very first picture failed, the objects stand in as the picker's current choice.
        trail = self.trail or [View(ROOT)]
        self._present(trail, self.canvas.picture, keep_view=True)
        self.failure = error
        self._remark.say(error.with_fix, Tone.WARNING)

    def _select_box(self, box: Box) -> None:
        if box.ref:
            self.session.select(box.ref, self)
        self._show_activation(box)

    def _show_activation(self, box: Box) -> None:
        is_wanted = self._chosen_overlay() == Overlay.ACTIVATIONS
        if self.activation and box.layers and is_wanted:
            self.activation.show()
            output_layer = box.layers[-1]
            layers = every_layer(network_of(self.document).model.layers)
            paths = (path for path, layer in layers if layer is output_layer)
            self.activation.show_layer(next(paths, ()))

    def _menu(self) -> Commands:
        commands: Commands = {}
        if placed := self.canvas.placed(self.canvas.selected):
            box, session = placed.box, self.session
            if box.can_toggle:
                commands["Close" if box.is_open else "Open"] = partial(self._toggle_box, box)
            commands["Copy Path"] = partial(session.host.run_command, "copy_path")
            if box.ref:
                commands["Reveal in the Tree"] = partial(session.host.run_command, "panel Objects")
            weights = [weight for layer in box.layers for weight in layer.weights]
            for weight in weights[:_MOST_WEIGHTS_IN_MENU]:
                commands[f"Go to {node_name(self.document, weight.node)}"] = partial(
                    session.select, ObjectRef(weight.node), panel="Values"
                )
        return commands | {"Fit": self.canvas.fit, "Export Picture…": self.export}

    def _toggle_box(self, box: Box) -> None:
        self._redraw([*self.trail[:-1], self.trail[-1].toggle(box.id)], keep_view=True)

    def _follow_target(self, target: Ref | StepIn) -> None:
        here = self.trail[-1]
        if not isinstance(target, StepIn):
            self.session.select(target, self)
        elif isinstance(here.of, Subject):  # Only a picture of ops has calls to step into.
            subject = Subject(target.function, here.of.signature)
            # The view that is left keeps the call's box in focus, for when the user backs out.
            before = [*self.trail[:-1], View(here.of, target.box, here.toggled)]
            self._draw(before, lambda: View(subject))

    def focus(self) -> None:
        self.canvas.setFocus()

    def back_out(self) -> None:
        """Return to the view from which this call was stepped into."""
        self._redraw(self.trail[:-1])

    def export(self) -> None:
        """Ask where to save the picture."""
        name = f"{self.document.location.title} graph"
        file_dialogs.ask_to_save(self, "Export the picture", name, SUFFIXES, self.export_to)

    def export_to(self, path: Path, overwrite: bool) -> None:
        """Write the picture in the format that the path's suffix names."""
        self.session.save(path, overwrite, partial(picture_bytes, self.canvas.picture, path.suffix))

    def commands(self) -> Commands:
        return {
            "zoom_in": lambda: self.canvas.zoom_by(ZOOM_IN),
            "zoom_out": lambda: self.canvas.zoom_by(ZOOM_OUT),
            "fit": self.canvas.fit,
            "export_picture": self.export,
        }
