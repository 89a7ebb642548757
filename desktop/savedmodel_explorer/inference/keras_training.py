"""Say which Keras layers compute something else in training mode."""

import re

from savedmodel_explorer.model.keras.config import LayerConfig

_RANDOM_IN_TRAINING = re.compile(
    r".*(Dropout([123]D)?|Noise)|Random(?!FourierFeatures)\w+|StochasticDepth"
)
"""The layer classes that draw random numbers in training mode."""


def differs_in_training(config: LayerConfig) -> bool:
    """Say whether training=True changes what a layer gives, apart from the layers inside it."""
    settings = config.settings
    # Keras runs a frozen batch normalization in inference mode, even with training=True.
    if config.kind.endswith("BatchNormalization"):
        return config.is_trainable
    if _RANDOM_IN_TRAINING.fullmatch(config.kind):
        return settings.get("rate") != 0 and settings.get("stddev") != 0
    # Attention and recurrent layers have their dropout as a setting.
    return config.is_stock and bool(settings.get("dropout") or settings.get("recurrent_dropout"))
