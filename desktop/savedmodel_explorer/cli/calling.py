"""Parse the inputs and write the outputs of the `run` and `predict` commands."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from savedmodel_explorer.analysis.calls.given import Given, Pixels, values_of_flags
from savedmodel_explorer.formats import writing
from savedmodel_explorer.formats.tensor import Tensor
from savedmodel_explorer.locating import guard
from savedmodel_explorer.locating.location import Location

_UNSAFE_IN_FILE_NAME = re.compile(r"[^\w.-]")


def positive_number(text: str) -> float:
    """Parse an argument as a number above 0 and below 1e9."""
    number = float(text)
    # The upper bound is arbitrary. It keeps out "inf", which cannot become a count of bytes.
    if not 0 < number < 1e9:
        raise ArgumentTypeError(f"{text} is not between 0 and 1e9")
    return number


def add_inputs(parser: ArgumentParser) -> None:
    """Add the arguments that choose a signature, give its inputs and save its outputs."""
    parser.add_argument(
        "--signature_def", metavar="KEY", help="default: serving_default, else the first"
    )
    parser.add_argument(
        "--inputs",
        default="",
        help="FILE or key=FILE;…: an image, a folder of them, .wav, .csv, .txt, .npy, .npz[name]",
    )
    parser.add_argument("--input_exprs", default="", help="key=[[1,2]];key=np.ones((1,2))")
    parser.add_argument("--input_examples", default="", help='key=[{"feature": [1.0]}]')
    parser.add_argument(
        "--text", metavar="SENTENCE", help="send it as text, or through a tokenizer"
    )
    parser.add_argument(
        "--tokenizer", type=Path, metavar="PATH", help="default: a tokenizer.json beside the model"
    )
    parser.add_argument(
        "--pixels",
        choices=[pixels.value for pixels in Pixels],
        default=Pixels.BYTES,
        help="an image's range (default: 0-255)",
    )
    parser.add_argument(
        "--sample_rate", type=int, metavar="HZ", help="refuse a sound of any other rate"
    )
    parser.add_argument(
        "--seed", type=int, help="fill the other inputs with random values, not zeros"
    )
    parser.add_argument("--outdir", type=Path, help="write each output here as KEY.npy")
    parser.add_argument("--overwrite", action="store_true", help="let files be replaced")


def given(options: Namespace) -> Given:
    """Gather the inputs that the parsed arguments name."""
    values = values_of_flags(
        options.inputs, options.input_exprs, options.input_examples, options.text
    )
    return Given(
        values, options.seed, Pixels(options.pixels), options.tokenizer, options.sample_rate
    )


def write_outputs(
    outputs: Mapping[str, Tensor], models: Sequence[Location], folder: Path, overwrite: bool
) -> None:
    """Write each output as a .npy file in a folder, which must lie outside the models."""
    from savedmodel_explorer.analysis.tensors import export

    # The commands have checked that the folder lies outside the models. Each file is checked below.
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise writing.write_error(folder, error) from None
    taken = set()
    for key, tensor in outputs.items():
        name = _UNSAFE_IN_FILE_NAME.sub("_", key)
        # Some file systems ignore case, so names must differ by more than that.
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        for model in models:
            guard.require_outside(model, folder / f"{name}.npy")
        export.export([tensor], folder / f"{name}.npy", overwrite)
