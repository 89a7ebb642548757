"""Turn a WAV file into the array that an input takes."""

from pathlib import Path

import numpy as np

from savedmodel_explorer.analysis.calls.sample import SampleInput
from savedmodel_explorer.base.text import type_text
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.inference.kernels.signals import read_wav
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.main_graph import main_flow
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import every_layer
from savedmodel_explorer.schema import dtypes

_USUAL_RATES = (8000, 16000, 22050, 44100, 48000)
"""An input that is this many samples long probably takes one second at that rate."""


def stored_rate(document: Document) -> int | None:
    """Return the sample rate that a model's spectrogram was made for, if it has one."""
    layers = (layer for _, layer in every_layer(network_of(document).model.layers))
    rates = [layer.settings.get("sampling_rate") for layer in layers]
    flow = main_flow(document)
    if flow:
        for step in flow.forward:
            if step.kind == "Mfcc" and len(step.inputs) > 1:
                sample_rate = step.inputs[1]
                rates += flow.types.inferred(sample_rate).values or ()
    # Most layers have no such setting, and a file may hold any JSON value in it.
    return next((rate for rate in rates if type(rate) is int), None)


def read_sound(path: Path, sample: SampleInput, wanted_rate: int | None) -> tuple[Array, str]:
    """Return the value of the input, and some sentences on what was done to the sound."""
    try:
        channels, rate = read_wav(files.read_whole(path))
    except ValueError as error:
        fix = "Save it as a WAV of 16-bit PCM."
        raise ExplorerError("wrong-call", path, f"cannot be read, since {error}", fix) from None
    if wanted_rate and rate != wanted_rate:
        cause = f"has a sample rate of {rate:,} Hz, and the model is made for {wanted_rate:,} Hz"
        raise ExplorerError("wrong-call", path, cause, "Resample it, with ffmpeg or Audacity.")
    # An input that declares no axes is taken as (batch, time).
    shape = sample.declared or (None, None)
    long_axes = [axis for axis, size in enumerate(shape) if size != 1]
    # An axis of unknown size counts as long. The last long axis is time, and the only other one
    # may be the batch.
    has_time_axis = len(long_axes) == 1 or (len(long_axes) == 2 and long_axes[0] == 0)
    if not has_time_axis or not dtypes.is_inexact(sample.dtype):
        cause = f"The input {sample.key} is {type_text(sample.dtype, shape)}, which no sound fits"
        raise wrong_call(cause, "It may take a spectrogram. Give that as a .npy file.")
    sound = channels.mean(axis=1)
    time_axis = long_axes[-1]
    length = shape[time_axis] or len(sound)
    said = [f"{path.name}, {len(sound):,} samples at {rate:,} Hz"]
    if channels.shape[1] > 1:
        said.append("mixed to mono")
    if length != len(sound):
        said.append(f"{'cut' if length < len(sound) else 'padded with silence'} to {length:,}")
        sound = np.pad(sound[:length], (0, max(0, length - len(sound))))
    note = f"{', '.join(said)}, sent as -1 to 1."
    if not wanted_rate and shape[time_axis] in _USUAL_RATES and length != rate:
        note += f" The sample rate may be wrong: the input is one second long at {length:,} Hz."
    elif not wanted_rate:
        note += " The model does not store its sample rate, so that is not checked."
    sizes = [1] * len(shape)
    sizes[time_axis] = -1
    return sound.reshape(sizes), note
