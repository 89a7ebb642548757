"""Choose sizes for the free axes of a model's inputs, so that a cost can be stated."""

from collections.abc import Iterator, Mapping

from savedmodel_explorer.model.shapes import Dims, TensorType

_LENGTHS = (128, 16_000, 32, 16, 8)
"""The lengths to try: one for text, one for sound, and others for models that take less."""
_SIDES = (224, 512, 32, 16, 8)
"""The heights and widths to try for an image, as many as there are lengths."""
_CHANNELS = 3
_CHANNEL_AXES = (-1, 1)
"""Where an image's channels may lie: last, or right after the batch."""
_IMAGE_RANK = 4


def _fill_free_sizes(shape: Dims, attempt: int, channel_axis: int) -> Dims:
    """Give every unknown size but the batch its default for this attempt."""
    if len(shape) >= _IMAGE_RANK:
        defaults = [_SIDES[attempt]] * len(shape)
        defaults[channel_axis] = _CHANNELS
    else:
        defaults = [_LENGTHS[attempt]] * len(shape)
    sizes = list(shape)
    for axis in range(1, len(shape)):
        if sizes[axis] is None:
            sizes[axis] = defaults[axis]
    return tuple(sizes)


def candidate_sizes(inputs: Mapping[str, TensorType]) -> Iterator[dict[str, TensorType]]:
    """Yield the inputs with every axis but the batch fixed, the most usual sizes first.

    Nothing is yielded if any input's rank is unknown, or if no such axis is free.
    """
    known = {key: given.shape for key, given in inputs.items() if given.shape is not None}
    if len(known) < len(inputs) or not any(None in shape[1:] for shape in known.values()):
        return
    tried = []
    for attempt in range(len(_LENGTHS)):
        for channel_axis in _CHANNEL_AXES:
            sizes = {
                key: _fill_free_sizes(shape, attempt, channel_axis) for key, shape in known.items()
            }
            if sizes not in tried:
                tried.append(sizes)
                yield {key: TensorType(inputs[key].dtype, sizes[key]) for key in inputs}
