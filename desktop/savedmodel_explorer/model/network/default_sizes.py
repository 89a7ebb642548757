"""Choose sizes for the free axes of a model's inputs, so that a cost can be stated."""

from collections.abc import Iterator, Mapping

from savedmodel_explorer.model.shapes import Dims, TensorType

_LENGTHS = (128, 16_000, 32, 16, 8)
"""The lengths to try: one for text, one for sound, and others for models that take less."""
_SIDES = (224, 512, 32, 16, 8)
_CHANNELS = 3
_IMAGE_RANK = 4


def _fill_free_sizes(shape: Dims, attempt: int, channel_axis: int) -> Dims:
    is_image = len(shape) >= _IMAGE_RANK
    sizes = [(_SIDES if is_image else _LENGTHS)[attempt]] * len(shape)
    if is_image:
        sizes[channel_axis] = _CHANNELS
    free = zip(shape[1:], sizes[1:], strict=True)
    return (*shape[:1], *(default if size is None else size for size, default in free))


def candidate_sizes(inputs: Mapping[str, TensorType]) -> Iterator[dict[str, TensorType]]:
    """Yield the inputs with every axis but the batch fixed, the most usual sizes first."""
    known = {key: given.shape for key, given in inputs.items() if given.shape is not None}
    if len(known) < len(inputs) or not any(None in shape[1:] for shape in known.values()):
        return
    tried = []
    for attempt in range(len(_LENGTHS)):
        for channel_axis in (-1, 1):
            sizes = {
                key: _fill_free_sizes(shape, attempt, channel_axis) for key, shape in known.items()
            }
            if sizes not in tried:
                tried.append(sizes)
                yield {key: TensorType(inputs[key].dtype, sizes[key]) for key in inputs}
