"""Show a whole training run, filling it in as the checkpoints are read."""

from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLabel, QScrollArea

from savedmodel_explorer.analysis.training.run import RunMember, checkpoints_of, members_on_disk
from savedmodel_explorer.analysis.training.timeline import Measure, RunReader, Timeline
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.gui import theme
from savedmodel_explorer.gui.loading import comparison_request, model_request
from savedmodel_explorer.gui.panels.panel import Panel
from savedmodel_explorer.gui.session import Session
from savedmodel_explorer.gui.widgets.basics import (
    STRETCH,
    Label,
    Tabs,
    boxed,
    button,
    column,
    picker,
    row,
    split,
)
from savedmodel_explorer.gui.widgets.browser import Browser
from savedmodel_explorer.gui.widgets.run_map import (
    MOST_CURVES,
    ColumnHeads,
    Curves,
    Heatmap,
    Values,
    shade_at,
)
from savedmodel_explorer.model.refs import TensorRef
from savedmodel_explorer.presentation.blocks.timeline import (
    checkpoint_table,
    figures_at,
    standing,
    timeline_tone,
    unmoved_text,
)
from savedmodel_explorer.presentation.markup import join, tag
from savedmodel_explorer.presentation.tone import Tone

_LOOK_EVERY_MS = 4000
_SCALE_SWATCHES = 10


class TimelinePanel(Panel):
    """A heatmap of layers by checkpoints, above the selected layer's curves."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.timeline = Timeline([])
        self._members = checkpoints_of(self.document)
        self._reader = RunReader()
        self.sentence = Label(wrap=True)
        self.note = Label(tone=Tone.MUTED, wrap=True)
        self.readout = Label(wrap=True)
        self.sentence.setFont(theme.font(bold=True))
        self.measure = picker(
            "What the colour shows", lambda _: self._present(self._cells), width=16
        )
        # The items are in the order of `Measure`.
        self.measure.addItems(["Norm", "Largest value", "Change since the one before"])
        self._cells: dict[Measure, dict[str, Values]] = {measure: {} for measure in Measure}
        """The heatmap's rows for every measure, kept for when the user picks another."""
        self.scale = QLabel()
        self.heatmap = Heatmap()
        self.curves = Curves(self.heatmap)
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setWidget(self.heatmap)
        self._scroll.setFrameShape(QScrollArea.Shape.NoFrame)
        self._scroll.setAccessibleName("Heatmap")
        self.heatmap.picked.connect(self._show_picked_cell)
        self.heatmap.opened.connect(self.open_weight)
        self._compare = button("Compare with the One Before", self.compare)
        top = column(self.sentence, self.note, row(self.measure, STRETCH, self.scale), margin=10)
        bottom = column(
            self.readout,
            row(button("Open the Weight", self.open_weight), self._compare, STRETCH),
            margin=8,
        )
        self.heads = ColumnHeads(self.heatmap)
        self.table = Browser("Checkpoints", margin=8)
        below = Tabs()
        below.tabBar().setAccessibleName("Views of the run")
        below.addTab(self.curves, "Curves")
        below.addTab(self.table, "Checkpoints")
        body = split(boxed(column(self.heads, self._scroll, spacing=0)), below, 0.5, vertical=True)
        self.set_content(column(top, body, bottom, grow=body, spacing=0))
        self._look_timer = QTimer(self, interval=_LOOK_EVERY_MS)
        self._look_timer.timeout.connect(self.look_again)
        self._look_timer.start()
        self.sentence.say("Reading the checkpoints…", Tone.MUTED)
        self._read_more()

    def focus(self) -> None:
        self.heatmap.setFocus()

    def _read_more(self) -> None:
        reader, members = self._reader, self._members

        def work() -> tuple[Timeline, dict[Measure, dict[str, Values]]]:
            timeline = reader.advance(members)
            # Reading these fills the timeline's caches here, and not on the window's thread.
            _ = timeline.sentence, timeline.unmoved
            return timeline, {measure: timeline.cells(measure) for measure in Measure}

        self.session.tasks.start(
            self, work, lambda answer: self._show_timeline(*answer), self._stop_looking
        )

    def _show_timeline(self, timeline: Timeline, cells: dict[Measure, dict[str, Values]]) -> None:
        earlier_anomaly = self.timeline.first_anomaly
        self.timeline = timeline
        self._present(cells)
        anomaly = timeline.first_anomaly
        if anomaly and not earlier_anomaly:
            layer = timeline.layer_of[anomaly.weight]
            self.heatmap.pick(list(timeline.layers).index(layer), anomaly.position)
        if len(timeline.snapshots) < len(self._members):
            self._read_more()

    def _stop_looking(self, error: ExplorerError) -> None:
        self._look_timer.stop()
        self.note.say(f"The rest was not read. {error.with_fix}")

    def look_again(self) -> None:
        """List the checkpoints on disk, and read any new ones. Training may still be going on."""
        if self.isVisible() and not self.session.tasks.is_running(self):
            listing = partial(members_on_disk, self.document.location)
            self.session.tasks.start(
                self, listing, self._merge_members, self._stop_looking, quiet=True
            )

    def _was_last_half_written(self, members: list[RunMember]) -> bool:
        """Say whether the last checkpoint could not be read, and has changed on disk since."""
        if not self.timeline.snapshots:
            return False
        last = self.timeline.snapshots[-1]
        if not last.gap:
            return False
        return any(member.name == last.member.name and member != last.member for member in members)

    def _merge_members(self, members: list[RunMember]) -> None:
        """Add the checkpoints on disk to those known, and read the new ones.

        A checkpoint that was read stays in the picture after training has deleted it.
        """
        known = {member.name: member for member in self._members}
        if self._was_last_half_written(members):
            self._reader.forget_last()
        merged = list((known | {member.name: member for member in members}).values())
        if len(merged) > len(self._reader.snapshots):
            self._members = merged
            self._read_more()

    def _present(self, cells: dict[Measure, dict[str, Values]]) -> None:
        self._cells, timeline = cells, self.timeline
        unread = len(self._members) - len(timeline.snapshots)
        # Later checkpoints cannot change which anomaly came first.
        is_final = unread == 0 or timeline.first_anomaly is not None
        self.sentence.say(timeline.sentence, timeline_tone(timeline) if is_final else Tone.MUTED)
        self.note.say(f"{unread:,} still to read…" if unread else unmoved_text(timeline))
        self.heatmap.show_rows(cells[self._measure], len(self._members))
        self.heads.names = [member.name for member in self._members]
        self.heads.tones = [standing(timeline, n).tone for n in range(len(timeline.snapshots))]
        self.heads.update()
        # A table that is not final would call the checkpoint that was read last "last good".
        self.table.show_blocks([checkpoint_table(timeline)] if is_final else [], keep_scroll=True)
        self._show_colour_scale()
        self._show_picked_cell()

    def _show_colour_scale(self) -> None:
        low, high = self.heatmap.range  # Both are log10 values.
        shades = [shade_at(step / (_SCALE_SWATCHES - 1)) for step in range(_SCALE_SWATCHES)]
        swatches = [tag("span", "█", style=f"color: {shade.name()}") for shade in shades]
        self.scale.setText(join([f"{10**low:.2g} ", *swatches, f" {10**high:.2g} and more"]))

    @property
    def _measure(self) -> Measure:
        return list(Measure)[self.measure.currentIndex()]

    def _chosen_cell(self) -> tuple[list[str], int]:
        """Return the selected layer's weight names, and the selected checkpoint's position.

        There are no names for a cell that has not been read yet.
        """
        layers = list(self.timeline.layers.values())
        row_number, position = self.heatmap.cell
        is_read = row_number < len(layers) and position < len(self.timeline.snapshots)
        return (layers[row_number] if is_read else []), position

    def _show_picked_cell(self) -> None:
        timeline = self.timeline
        names, position = self._chosen_cell()
        self._compare.setEnabled(position > 0)
        if not names:
            return
        positions = range(len(timeline.snapshots))
        curves: dict[str, Values] = {}
        for name in names[:MOST_CURVES]:
            _, _, short_name = name.rpartition("/")
            curves[short_name] = [timeline.value([name], at, self._measure) for at in positions]
        title = self.measure.currentText()
        if len(names) > MOST_CURVES:
            title += f" of the first {MOST_CURVES} of {len(names):,} weights"
        self.curves.show_curves(curves, self.heads.names, title)
        self.readout.say(figures_at(timeline, names, position, self._measure))
        centre = self.heatmap.area_of(*self.heatmap.cell).center().toPoint()
        self._scroll.ensureVisible(centre.x(), centre.y(), xmargin=0, ymargin=20)

    def open_weight(self) -> None:
        """Open the selected checkpoint in a new tab, at the selected layer's worst weight."""
        names, position = self._chosen_cell()
        if names:
            weights, host = self.timeline.snapshots[position].weights, self.session.host
            # The layer's names come from the whole run, so this checkpoint may lack some.
            stored = [weights[name] for name in names if name in weights]
            worst = max(
                stored, key=lambda figures: (figures.non_finite, figures.largest), default=None
            )
            ref = TensorRef(worst.key) if worst else None
            host.open_request(
                model_request(self._members[position].location, host.settings.show_raw, ref)
            )

    def compare(self) -> None:
        """Compare the selected checkpoint with the one before it, in a new tab."""
        _row, position = self.heatmap.cell
        if 0 < position < len(self._members):
            old = self._members[position - 1].location
            new = self._members[position].location
            self.session.host.open_request(comparison_request(old, new))
