"""Compute a model's answer without TensorFlow. No code from the file is run."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from savedmodel_explorer.analysis.predicting.prediction import (
    DEFAULT_GIGABYTES,
    DEFAULT_SECONDS,
    Question,
    Source,
    predict,
)
from savedmodel_explorer.base.child_calls import Caps
from savedmodel_explorer.cli import calling, common, terminal
from savedmodel_explorer.formats import writing
from savedmodel_explorer.locating import guard


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `predict` command."""
    common.add_model(parser)
    calling.add_inputs(parser)
    parser.add_argument("--labels", type=Path, metavar="FILE", help="class names, one on each line")
    parser.add_argument("--layers", action="store_true", help="add figures of each layer's output")
    parser.add_argument("--layer", metavar="PATH", help="answer with this layer's output too")
    parser.add_argument("--compare", metavar="OTHER", help="find the first layer that differs")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write a row for each example")
    parser.add_argument(
        "--timeout", type=calling.positive_number, default=DEFAULT_SECONDS, metavar="SECONDS"
    )
    parser.add_argument(
        "--memory",
        type=calling.positive_number,
        default=DEFAULT_GIGABYTES,
        metavar="GB",
        help="default: %(default)s",
    )


def run(options: Namespace) -> int:
    """Compute and print the answer, and return 1 if it is not finite or the other model differs."""
    paths = [common.model_path(options)]
    if options.compare is not None:
        paths.append(options.compare)
    sources = [Source(common.locate_callable(path), options.tag_set) for path in paths]
    model, *others = sources
    locations = [source.where for source in sources]
    targets = []
    if options.csv:
        targets.append(options.csv)
    if options.outdir:
        # The outputs' names are not known yet, so a made-up one tests the folder early.
        targets.append(options.outdir / "output.npy")
    for where in locations:
        for target in targets:
            guard.require_outside(where, target)
    question = Question(
        model,
        calling.given(options),
        options.signature_def,
        wants_layers=options.layers,
        kept_layer=options.layer,
        other=others[0] if others else None,
        labels=options.labels,
    )
    prediction = predict(question, Caps(options.timeout, int(options.memory * 10**9)))
    if options.outdir:
        calling.write_outputs(
            prediction.outputs | prediction.kept, locations, options.outdir, options.overwrite
        )
    if options.csv:
        from savedmodel_explorer.analysis.predicting.answers_file import answers_csv

        with writing.replacing(options.csv, options.overwrite) as stream:
            stream.write(answers_csv(prediction))
    if options.json:
        from savedmodel_explorer.presentation.answers.predict import prediction_json

        terminal.print_json(prediction_json(prediction))
    else:
        from savedmodel_explorer.presentation.blocks.prediction import prediction_blocks

        terminal.print_blocks(prediction_blocks(prediction))
    return 1 if prediction.has_finding else 0
