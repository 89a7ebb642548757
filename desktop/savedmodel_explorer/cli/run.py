"""Run one inference, in a Python of yours that has TensorFlow. This executes the model's code."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.calls.run import DEFAULT_SECONDS, risks
from savedmodel_explorer.analysis.calls.sample import sample_call
from savedmodel_explorer.analysis.calls.trial import Options, try_out
from savedmodel_explorer.analysis.tensors.values import preview_text
from savedmodel_explorer.base.text import type_text
from savedmodel_explorer.cli import calling, common, terminal
from savedmodel_explorer.locating import guard
from savedmodel_explorer.presentation.answers.run import trial_json
from savedmodel_explorer.presentation.blocks.kinds import Paragraph, Title, muted
from savedmodel_explorer.system.settings import Settings


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `run` command."""
    common.add_model(parser)
    calling.add_inputs(parser)
    parser.add_argument("--python", default="", help="a Python that has TensorFlow")
    parser.add_argument(
        "--twice", action="store_true", help="run twice, to see if it is deterministic"
    )
    parser.add_argument("--compare", metavar="PATH", help="run another version on the same input")
    parser.add_argument(
        "--timeout", type=calling.positive_number, default=DEFAULT_SECONDS, metavar="SECONDS"
    )


def run(options: Namespace) -> int:
    """Run the model in TensorFlow, and return 1 if a second run or the other model differs."""
    document = common.open_callable(common.model_path(options), options)
    other = common.open_callable(options.compare, options) if options.compare else None
    call = sample_call(document, options.signature_def)
    models = [document, other] if other else [document]
    for model in models:
        if options.outdir:
            # The outputs' names are not known yet, so a made-up one tests the folder early.
            guard.require_outside(model.location, options.outdir / "output.npy")
        for code, message in risks(model):
            terminal.warn(f"{code}: {message}")
    python = options.python or Settings.load().python
    trial = try_out(
        call, Options(python, calling.given(options), options.twice, other, options.timeout)
    )
    if options.outdir:
        calling.write_outputs(
            trial.outputs, [model.location for model in models], options.outdir, options.overwrite
        )
    if options.json:
        terminal.print_json(trial_json(trial))
    else:
        for key, tensor in trial.outputs.items():
            terminal.print_blocks([Title(f"{key}  {type_text(tensor.dtype, tensor.shape)}")])
            terminal.say_lines(preview_text(tensor))
        terminal.print_blocks(map(Paragraph, trial.conclusions()))
        terminal.print_blocks(Paragraph(muted(note)) for note in trial.feeds.notes)
    return 1 if trial.between_runs or trial.against_other else 0
