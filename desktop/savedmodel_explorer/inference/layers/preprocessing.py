"""Layers that prepare images and sound."""

from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from savedmodel_explorer.inference.declaring import Value
from savedmodel_explorer.inference.kernels import images, signals, windows
from savedmodel_explorer.inference.kernels.convolution import with_channels_last
from savedmodel_explorer.inference.kernels.shaping import pad
from savedmodel_explorer.inference.layers.table import EPSILON, DataFormat, Run, layer

_WINDOW_OFFSETS = {"hann": 0.5, "hamming": 0.54, None: 1}
"""The `a` in each window's formula, a - (1 - a) * cos(angle). With 1, a frame stays as it is."""


@layer("Rescaling")
def _rescaling(run: Run, x: Value, *, scale: Any, offset: Any = 0.0) -> Value:
    # Only Keras 3's Rescaling passes a mask on.
    run.output_mask = run.mask if run.is_keras_3 else None
    return run.floats(x) * np.asarray(scale, np.float32) + np.asarray(offset, np.float32)


def _center_crop(x: Value, height: int, width: int) -> Value:
    top, left = (x.shape[1] - height) // 2, (x.shape[2] - width) // 2
    return x[:, top : top + height, left : left + width]


def _cropped_to_aspect(x: Value, height: int, width: int) -> Value:
    rows = max(1, min(x.shape[1], x.shape[2] * height // width))
    columns = max(1, min(x.shape[2], x.shape[1] * width // height))
    return _center_crop(x, rows, columns)


def _padded_to_aspect(x: Value, height: int, width: int, filler: float) -> Value:
    top = max(0, x.shape[2] * height // width - x.shape[1]) // 2
    left = max(0, x.shape[1] * width // height - x.shape[2]) // 2
    return pad(x, [(0, 0), (top, top), (left, left), (0, 0)], filler)


def _for_images(run: Run, change: Any, x: Value, data_format: Any) -> Value:
    """Apply a change to a batch with its channels last. One image may come without a batch axis."""
    is_lone_image = x.ndim == 3
    batch = x[None] if is_lone_image else x
    result = with_channels_last(change, run.floats(batch), data_format == "channels_first")
    return result[0] if is_lone_image else result


@layer("Resizing")
def _resizing(
    run: Run,
    x: Value,
    *,
    height: int,
    width: int,
    interpolation: images.Method,
    antialias: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: Literal["constant"] = "constant",
    fill_value: float = 0.0,
    data_format: DataFormat = None,
) -> Value:
    def resize(batch: Value) -> Value:
        if crop_to_aspect_ratio:
            batch = _cropped_to_aspect(batch, height, width)
        elif pad_to_aspect_ratio:
            batch = _padded_to_aspect(batch, height, width, fill_value)
        return images.resize(batch, (height, width), interpolation, antialias)

    return _for_images(run, resize, x, data_format)


@layer("CenterCrop RandomCrop")
def _crop(run: Run, x: Value, *, height: int, width: int, data_format: DataFormat = None) -> Value:
    def crop(batch: Value) -> Value:
        if run.kind == "CenterCrop" and batch.shape[1] >= height and batch.shape[2] >= width:
            return _center_crop(batch, height, width)
        # Keras resizes an image that is too small, as Keras 2's RandomCrop does at any inference.
        return images.resize(_cropped_to_aspect(batch, height, width), (height, width), "bilinear")

    if run.kind == "RandomCrop" and run.is_keras_3:
        run.engine.note("Releases of Keras 3 differ on RandomCrop; as in 3.16, it changes nothing.")
        return run.floats(x)
    return _for_images(run, crop, x, data_format)


@layer("AutoContrast")
def _auto_contrast(
    run: Run,
    x: Value,
    *,
    value_range: list[float],
    data_format: Literal["channels_last"] = "channels_last",
) -> Value:
    low, high = x.min((1, 2), keepdims=True), x.max((1, 2), keepdims=True)
    first, last = value_range
    return np.where(high > low, first + (x - low) / (high - low) * (last - first), x)


@layer("MelSpectrogram")
def _mel_spectrogram(
    run: Run,
    x: Value,
    *,
    fft_length: int,
    sequence_stride: int,
    sequence_length: int,
    window: Literal["hann", "hamming", None] = None,
    sampling_rate: int,
    num_mel_bins: int,
    min_freq: float,
    max_freq: float,
    power_to_db: bool,
    top_db: float,
    mag_exp: float,
    min_power: float,
    ref_power: float,
) -> Value:
    margin = fft_length // 2
    other_axes = [(0, 0)] * (x.ndim - 1)
    padded = np.pad(x, [*other_axes, (margin, margin)], "reflect")
    frames = sliding_window_view(padded, fft_length, -1)[..., ::sequence_stride, :]
    # The window may be shorter than a frame, and then lies in its middle.
    spare = fft_length - sequence_length
    taper = signals.periodic_window(sequence_length, _WINDOW_OFFSETS[window])
    taper = np.pad(taper, (spare // 2, spare - spare // 2))
    powers = np.abs(np.fft.rfft(frames * taper)) ** mag_exp
    bin_mels = signals.mel(np.linspace(0, sampling_rate / 2, powers.shape[-1]))
    bands = powers @ signals.mel_filters(bin_mels, min_freq, max_freq, num_mel_bins)
    if power_to_db:
        bands = 10 * np.log10(np.maximum(bands, min_power) / max(abs(ref_power), min_power))
        bands = np.maximum(bands, bands.max() - top_db)
    return bands.swapaxes(-1, -2)


@layer("STFTSpectrogram")
def _stft_spectrogram(
    run: Run,
    x: Value,
    *,
    mode: Literal["log", "magnitude", "psd", "real", "imag", "angle", "stft"],
    frame_length: int,
    frame_step: int | None = None,
    padding: Literal["valid", "same"],
    expand_dims: bool = False,
    data_format: Literal["channels_last"] = "channels_last",
    fft_length: Any = None,
    window: Any = None,
    periodic: Any = None,
    scaling: Any = None,
) -> Value:
    def part(name: str) -> Value:
        """Convolve with a stored kernel, which holds the window and the scaling."""
        step = frame_step or max(1, frame_length // 2)
        framing = windows.Window([frame_length], strides=[step], dilations=[1], padding=padding)
        # The input is (batch, time, channels), and each channel is a signal of its own.
        rows = x.swapaxes(1, 2).reshape(-1, x.shape[1], 1)
        return windows.convolve(rows, run.weight(f"{name}_kernel"), framing)

    if mode in ("real", "imag"):
        result = part(mode)
    elif mode == "angle":
        real, imaginary = part("real"), part("imag")
        result = np.arctan2(imaginary, real)
    elif mode == "stft":
        result = np.concatenate([part("real"), part("imag")], -1)
    else:
        result = np.square(part("real")) + np.square(part("imag"))
        if mode == "psd":
            # Every bin but the two ends also stands for its negative frequency.
            result[..., 1:-1] *= 2
        else:
            result = np.sqrt(np.maximum(result, EPSILON))
        if mode == "log":
            result = np.log(result)
    by_channel = result.reshape(len(x), x.shape[2], *result.shape[1:])
    if expand_dims:
        return by_channel.transpose(0, 2, 3, 1)
    return by_channel.swapaxes(1, 2).reshape(len(x), result.shape[1], -1)
