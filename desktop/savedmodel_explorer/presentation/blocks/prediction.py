"""Word a prediction: its answer, what was done to the inputs, and what its layers gave."""

import math
from collections.abc import Iterator

from savedmodel_explorer.analysis.about.about import Meaning
from savedmodel_explorer.analysis.predicting.classes import Score, ranked
from savedmodel_explorer.analysis.predicting.prediction import (
    Activation,
    Comparison,
    Gap,
    LayerPath,
    Prediction,
)
from savedmodel_explorer.analysis.tensors.values import preview_text
from savedmodel_explorer.base.text import counted, figure_text, listed, shorten, type_text
from savedmodel_explorer.model.refs import LayerRef
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    CodeLines,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    bold,
    muted,
)
from savedmodel_explorer.presentation.tone import Tone

_MOST_CLASSES, _MOST_EXAMPLES = 5, 200
_LONGEST_EXAMPLE_NAME = 60
ACTIVATION_HEADINGS = ("Layer", "Output", "Min", "Max", "Mean", "Deviation", "Zeros", "")


def _layer_link(path: LayerPath) -> Span:
    return Span("/".join(path), link=LayerRef(path))


def score_text(score: Score) -> str:
    """Write a class's probability as a percentage, or its raw score if it has none."""
    if score.probability is None or math.isnan(score.probability):
        return figure_text(score.score)
    return f"{score.probability:.1%}"


def example_name(prediction: Prediction, row: int) -> str:
    """Return the name of one row of the batch, or else "example N", counted from 1."""
    return prediction.examples[row] if row < len(prediction.examples) else f"example {row + 1}"


def warning_blocks(prediction: Prediction) -> Iterator[Block]:
    """Yield what makes the answer doubtful."""
    for _, message in prediction.health_errors:
        yield Paragraph([Span("The model has a health error. ", Tone.ERROR, bold=True), message])
    if non_finite := prediction.non_finite:
        lead = Span("The values stop being finite. ", Tone.ERROR, bold=True)
        if non_finite.weight:
            cause = f"since its weight {non_finite.weight} {non_finite.fault}"
        else:
            cause = "and no fault was found in its weights"
        yield Paragraph([lead, _layer_link(non_finite.path), f" gives {non_finite.kind}, {cause}."])
    dead = [layer.path for layer in prediction.activations or () if layer.is_dead]
    if dead:
        more = f", like {counted(len(dead) - 1, 'more layer')}" if len(dead) > 1 else ""
        lead = Span("Dead on this input. ", Tone.WARNING, bold=True)
        yield Paragraph([lead, _layer_link(dead[0]), f" gives only zeros{more}."])


def _class_blocks(prediction: Prediction) -> Iterator[Block]:
    """Tabulate the best classes of a single example, or the best class of each of several."""
    if not (classes := prediction.classes):
        return
    rankings = ranked(classes, prediction.outputs[classes.output], _MOST_CLASSES)
    if classes.meaning is None:
        heading = "Score"
    elif classes.meaning == Meaning.LOGITS:
        heading = "Softmax"  # `ranked` has turned the logits into probabilities.
    else:
        heading = "Probability"
    if len(rankings) > 1:
        rows = []
        for example, ranking in enumerate(rankings[:_MOST_EXAMPLES]):
            name = shorten(example_name(prediction, example), _LONGEST_EXAMPLE_NAME)
            best = ranking[0]
            rows.append([name, best.label, score_text(best)])
        yield Table(["Example", "Best class", heading], rows, numeric=[2])
        if hidden := len(rankings) - len(rows):
            yield Paragraph(muted(f"A CSV export has {counted(hidden, 'more example')}."))
    else:
        rows = [[score.label, score_text(score)] for score in rankings[0]]
        yield Table(["Class", heading], rows, numeric=[1])


def activation_cells(layer: Activation) -> tuple[tuple[str, ...], Tone]:
    """Give the figures of a layer's first output, and the tone of their row."""
    first = layer.outputs[0]
    stats = first.statistics
    if stats.nan:
        remark, tone = "NaN", Tone.ERROR
    elif stats.inf:
        remark, tone = "infinite", Tone.ERROR
    elif layer.is_dead:
        remark, tone = "dead", Tone.WARNING
    else:
        remark, tone = "", Tone.PLAIN
    values = (stats.min, stats.max, stats.mean, stats.std)
    figures = ("" if value is None else f"{value:.4g}" for value in values)
    zeros = f"{stats.zeros / stats.count:.0%}" if stats.count else ""
    cells = ("/".join(layer.path), type_text(first.dtype, first.shape), *figures, zeros, remark)
    return cells, tone


def activation_table(activations: list[Activation]) -> Table:
    """Tabulate the figures of each layer that gave an output."""
    rows = (activation_cells(layer) for layer in activations if layer.outputs)
    spans = [[Span(cell, tone) for cell in cells] for cells, tone in rows]
    return Table(ACTIVATION_HEADINGS, spans, numeric=range(2, 7))


def error_text(gap: Gap) -> str:
    """Write how far two models are apart at one layer or output, or why there is no figure."""
    if gap.error is None:
        return "another shape"
    if gap.error == 0:
        return "0"
    return f"{gap.error:.1e}" if math.isfinite(gap.error) else "not finite"


def _gap_row(name: Text, gap: Gap) -> list[Text]:
    error = Span(error_text(gap), Tone.WARNING if gap.differs else Tone.PLAIN)
    other_name = "/".join(gap.other_path) if gap.other_path != gap.path else ""
    return [name, error, muted(other_name)]


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    """Say where two models first differ on an input, and tabulate the error at each layer."""
    layers, outputs = len(comparison.layers), len(comparison.outputs)
    compared = f"{counted(layers, 'layer')} and {counted(outputs, 'output')}"
    if first := comparison.first:
        is_layer = first in comparison.layers
        where = _layer_link(first.path) if is_layer else f"the output {first.path[0]}"
        yield Paragraph(
            [Span("On this input, the two first differ at ", Tone.WARNING, bold=True), where, "."]
        )
    elif comparison.layers or comparison.outputs:
        yield Paragraph(Span(f"On this input, the two agree at {compared}.", Tone.GOOD, bold=True))
    else:
        yield Paragraph(bold("The two have no layer or output in common, so nothing was compared."))
    if comparison.unpaired:
        yield Paragraph(f"In one model alone, and not compared: {listed(comparison.unpaired, 10)}.")
    rows = [_gap_row(_layer_link(gap.path), gap) for gap in comparison.layers]
    rows += [_gap_row(f"output {gap.path[0]}", gap) for gap in comparison.outputs]
    yield Table(["Layer", "Error", "Its name in the other"], rows, numeric=[1])
    meaning = "An error is the largest difference over the largest value."
    yield Paragraph(muted(f"{meaning} Up to {comparison.tolerance:g}, it is taken for rounding."))


def prediction_blocks(prediction: Prediction) -> list[Block]:
    """Word a whole prediction: warnings, classes, outputs, layers, comparison and notes."""
    blocks = [*warning_blocks(prediction), *_class_blocks(prediction)]
    for key, tensor in (*prediction.outputs.items(), *prediction.kept.items()):
        blocks.append(Heading(f"{key}  {type_text(tensor.dtype, tensor.shape)}"))
        blocks.append(CodeLines(preview_text(tensor).splitlines()))
    if prediction.activations:
        blocks += [Heading("Layers"), activation_table(prediction.activations)]
    if prediction.comparison:
        blocks += [
            Heading("Compared with the other model"),
            *comparison_blocks(prediction.comparison),
        ]
    if prediction.notes:
        blocks += [Heading("Notes"), *(Paragraph(muted(note)) for note in prediction.notes)]
    return blocks
