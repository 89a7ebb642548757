"""Write the JSON of what a model is, which `show` and `summary` share."""

from savedmodel_explorer.analysis.about.about import About
from savedmodel_explorer.presentation.answers.basics import Json


def about_json(about: About) -> Json:
    """Give a model's architecture, labels, maximum length and traits."""
    return {
        "architecture": about.card.architecture or None,
        "labels": about.labels,
        "max_length": about.card.max_length,
        "traits": [trait.value for trait in about.traits],
    }
