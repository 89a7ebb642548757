"""Run one inference, in a Python of yours that has TensorFlow. This executes the model's code."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from savedmodel_explorer.analysis.calls import inputs
from savedmodel_explorer.analysis.calls.run import DEFAULT_SECONDS, risks
from savedmodel_explorer.analysis.calls.sample import sample_call
from savedmodel_explorer.analysis.calls.trial import Options, Trial, try_out
from savedmodel_explorer.analysis.tensors import export
from savedmodel_explorer.analysis.tensors.values import preview_text
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.formats import files
from savedmodel_explorer.locating import guard
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.presentation.answers.run import trial_json
from savedmodel_explorer.presentation.blocks.kinds import Paragraph, Title
from savedmodel_explorer.system.settings import Settings
from savedmodel_explorer.text import type_text


def configure(parser: ArgumentParser) -> None:
    common.add_model(parser)
    parser.add_argument(
        "--signature_def", metavar="KEY", help="default: serving_default, else the first"
    )
    parser.add_argument("--inputs", default="", help="key=file.npy;key=file.npz[name]")
    parser.add_argument("--input_exprs", default="", help="key=[[1,2]];key=np.ones((1,2))")
    parser.add_argument("--input_examples", default="", help='key=[{"feature": [1.0]}]')
    parser.add_argument(
        "--seed", type=int, help="fill the other inputs with random values, not zeros"
    )
    parser.add_argument("--outdir", type=Path, help="write each output here as KEY.npy")
    parser.add_argument("--overwrite", action="store_true", help="let --outdir replace files")
    parser.add_argument("--python", default="", help="a Python that has TensorFlow")
    parser.add_argument(
        "--twice", action="store_true", help="run twice, to see if it is deterministic"
    )
    parser.add_argument("--compare", metavar="PATH", help="run another version on the same input")
    parser.add_argument("--timeout", type=float, default=DEFAULT_SECONDS, metavar="SECONDS")


def _write_outputs(trial: Trial, models: list[Document], folder: Path, overwrite: bool) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise files.os_error(folder, error) from None
    taken = set()
    for key, tensor in trial.outputs.items():
        name = re.sub(r"[^\w.-]", "_", key)
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        for model in models:
            guard.require_outside(model.location, folder / f"{name}.npy")
        export.export([tensor], folder / f"{name}.npy", overwrite)


def run(options: Namespace) -> int:
    document = common.open_callable(common.model_path(options), options)
    other = common.open_callable(options.compare, options) if options.compare else None
    call = sample_call(document, options.signature_def)
    models = [document, other] if other else [document]
    for model in models:
        if options.outdir:
            guard.require_outside(model.location, options.outdir / "output.npy")
        for code, message in risks(model):
            terminal.warn(f"{code}: {message}")
    seed = None if options.seed is None else abs(options.seed)
    given = inputs.given_inputs(options.inputs, options.input_exprs, seed or 0)
    given |= inputs.given_examples(options.input_examples)
    python = options.python or Settings.load().python
    trial = try_out(call, Options(python, given, seed, options.twice, other, options.timeout))
    if options.outdir:
        _write_outputs(trial, models, options.outdir, options.overwrite)
    if options.json:
        terminal.print_json(trial_json(trial))
    else:
        for key, tensor in trial.outputs.items():
            terminal.print_blocks([Title(f"{key}  {type_text(tensor.dtype, tensor.shape)}")])
            terminal.say_lines(preview_text(tensor))
        terminal.print_blocks(map(Paragraph, trial.conclusions()))
    return int(bool(trial.between_runs or trial.against_other))
