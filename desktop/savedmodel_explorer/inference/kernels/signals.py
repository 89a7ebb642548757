"""Kernels that take Fourier transforms, and turn sound into spectrograms."""

import io
import wave
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from savedmodel_explorer.inference.declaring import Function, Value, require
from savedmodel_explorer.inference.kernels.table import KERNELS, ints, kernel

_LEAST_BAND_ENERGY = 1e-12
"""The floor of a mel band's energy, which keeps its logarithm finite."""


def _transform(function: Function, rank: int, x: Value, lengths: Value = None) -> Value:
    """Transform the last `rank` axes. Only the ops for real signals are given `lengths`."""
    return function(x, None if lengths is None else ints(lengths), range(-rank, 0))


_TRANSFORMS: dict[str, Function] = {
    "FFT": np.fft.fftn,
    "IFFT": np.fft.ifftn,
    "RFFT": np.fft.rfftn,
    "IRFFT": np.fft.irfftn,
}
for _name, _function in _TRANSFORMS.items():
    for _rank, _ending in enumerate(("", "2D", "3D"), 1):
        KERNELS[_name + _ending] = partial(_transform, _function, _rank)


def periodic_window(length: int, mean: float = 0.5) -> Value:
    """Return a raised cosine with this mean: 0.5 for Hann's window, 0.54 for Hamming's."""
    return mean - (1 - mean) * np.cos(2 * np.pi * np.arange(length) / length)


@kernel("AudioSpectrogram")
def _spectrogram(sound: Value, *, window_size: int, stride: int, magnitude_squared: bool) -> Value:
    length, channels = sound.shape
    if length < window_size:
        frames = np.zeros((channels, 0, window_size))
    else:
        frames = sliding_window_view(sound.T, window_size, 1)[:, ::stride]
    tapered = frames * periodic_window(window_size)
    next_power_of_two = 1 << (window_size - 1).bit_length()
    magnitudes = np.abs(np.fft.rfft(tapered, next_power_of_two))
    return magnitudes**2 if magnitude_squared else magnitudes


def mel(hertz: Value) -> Value:
    """Convert frequencies in hertz to the mel scale."""
    return 1127 * np.log1p(np.divide(hertz, 700))


def mel_filters(bin_mels: Value, low_hertz: float, high_hertz: float, count: int) -> Value:
    """Make a matrix of triangular filters, with a row for each bin and a column for each band."""
    edges = np.linspace(mel(low_hertz), mel(high_hertz), count + 2)
    peaks = edges[1:-1]
    spacing = edges[1] - edges[0]
    return np.maximum(0, 1 - np.abs(bin_mels[:, None] - peaks) / spacing)


@kernel("Mfcc")
def _mfcc(
    powers: Value,
    rate: Value,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    count = filterbank_channel_count
    bins = np.arange(powers.shape[-1])
    hertz_per_bin = rate / 2 / (len(bins) - 1)
    bin_mels = mel(bins * hertz_per_bin)
    filters = mel_filters(bin_mels, lower_frequency_limit, upper_frequency_limit, count)
    # TensorFlow starts one bin after the one that is nearest to the lower limit.
    first = int(1.5 + lower_frequency_limit / hertz_per_bin)
    last = int(upper_frequency_limit / hertz_per_bin)
    filters[(bins < first) | (bins > last)] = 0
    dct_angles = np.outer(np.arange(count) + 0.5, np.arange(dct_coefficient_count)) * np.pi / count
    log_energies = np.log(np.maximum(np.sqrt(powers) @ filters, _LEAST_BAND_ENERGY))
    return log_energies @ np.cos(dct_angles) * np.sqrt(2 / count)


def read_wav(data: bytes) -> tuple[Value, int]:
    """Return a PCM WAV's samples from -1 to 1, with a column for each channel, and its rate."""
    try:
        with wave.open(io.BytesIO(data)) as sound:
            width, channels, rate = sound.getsampwidth(), sound.getnchannels(), sound.getframerate()
            frames = sound.readframes(sound.getnframes())
    except (wave.Error, EOFError, RuntimeError) as error:
        # `wave` raises a bare RuntimeError for a chunk that claims to be longer than the file.
        raise ValueError(f"it is no PCM WAV ({str(error) or 'it ends early'})") from None
    require(width <= 4, "its samples are wider than 32 bits")
    frame_bytes = width * channels
    whole_frames = len(frames) // frame_bytes
    stored = np.frombuffer(frames, np.uint8, whole_frames * frame_bytes)
    # Samples of any width become the high bytes of an int32. Only those of one byte are unsigned.
    sign_flip = 0x80 if width == 1 else 0
    words = np.zeros((len(stored) // width, 4), np.uint8)
    words[:, 4 - width :] = stored.reshape(-1, width) ^ sign_flip
    return (words.view("<i4") / 2**31).astype(np.float32).reshape(-1, channels), rate


@kernel("DecodeWav")
def _decode_wav(data: Value, *, desired_channels: int, desired_samples: int) -> Value:
    samples, rate = read_wav(data.item())
    if desired_channels > 0:
        # The last channel is repeated for those that the file lacks.
        last_channel = samples.shape[1] - 1
        samples = samples[:, np.minimum(np.arange(desired_channels), last_channel)]
    if desired_samples > 0:
        missing = max(0, desired_samples - len(samples))
        samples = np.pad(samples[:desired_samples], [(0, missing), (0, 0)])
    return samples, rate
