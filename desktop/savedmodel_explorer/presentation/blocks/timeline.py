"""Word a training run."""

from collections.abc import Sequence

from savedmodel_explorer.analysis.training.timeline import Measure, Timeline
from savedmodel_explorer.base.text import figure_text, listed
from savedmodel_explorer.presentation.blocks.kinds import Block, Paragraph, Span, Table, Text, muted
from savedmodel_explorer.presentation.tone import Tone


def timeline_tone(timeline: Timeline) -> Tone:
    """Rate a run: an error for an anomaly, and a warning for gaps, faulty state or no layers."""
    if timeline.first_anomaly:
        return Tone.ERROR
    if timeline.gaps or timeline.has_faulty_state or not timeline.layers:
        return Tone.WARNING
    return Tone.GOOD


def unmoved_text(timeline: Timeline) -> str:
    """Name what never moved during the run, or return "" if everything did."""
    return f"Never moved: {listed(timeline.unmoved, 8)}." if timeline.unmoved else ""


def standing(timeline: Timeline, position: int) -> Span:
    """Say whether a checkpoint is good to go back to."""
    snapshot = timeline.snapshots[position]
    anomaly = timeline.first_anomaly
    if fault := snapshot.gap or snapshot.state_fault:
        return Span(fault, Tone.WARNING)
    if anomaly and position >= anomaly.position:
        if position == timeline.first_non_finite:
            return Span(f"bad: first {snapshot.non_finite_kind}", Tone.ERROR)
        return Span("bad: first anomaly" if position == anomaly.position else "bad", Tone.ERROR)
    return Span("last good" if position == timeline.last_good else "good", Tone.GOOD)


def _checkpoint_row(timeline: Timeline, position: int) -> list[Text]:
    snapshot = timeline.snapshots[position]
    figures = (timeline.value(snapshot.weights, position, measure) for measure in Measure)
    return [
        snapshot.member.name,
        figure_text(snapshot.step),
        figure_text(snapshot.learning_rate),
        *("" if figure is None else f"{figure:.3g}" for figure in figures),
        standing(timeline, position),
    ]


def checkpoint_table(timeline: Timeline) -> Table:
    """Tabulate each checkpoint's step, learning rate, figures and standing."""
    headings = ["Checkpoint", "Step", "Learning rate", "Norm", "Largest", "Change", ""]
    rows = [_checkpoint_row(timeline, position) for position in range(len(timeline.snapshots))]
    return Table(headings, rows, numeric=range(1, 6))


def timeline_blocks(timeline: Timeline) -> list[Block]:
    """Word the verdict on a run, its checkpoints, and what never moved."""
    blocks: list[Block] = [Paragraph(Span(timeline.sentence, timeline_tone(timeline), bold=True))]
    blocks.append(checkpoint_table(timeline))
    if timeline.unmoved:
        blocks.append(Paragraph(muted(unmoved_text(timeline))))
    return blocks


def figures_at(timeline: Timeline, names: Sequence[str], position: int, measure: Measure) -> str:
    """Word one layer's figure at one checkpoint. `names` are the layer's weights."""
    snapshot = timeline.snapshots[position]
    value = timeline.value(names, position, measure)
    facts = {measure.value: value, "step": snapshot.step, "learning rate": snapshot.learning_rate}
    known = ", ".join(
        f"{name} {figure_text(figure)}" for name, figure in facts.items() if figure is not None
    )
    layer = timeline.layer_of[names[0]]
    return f"{layer} at {snapshot.member.name}: {snapshot.gap or known or 'no figure'}"
