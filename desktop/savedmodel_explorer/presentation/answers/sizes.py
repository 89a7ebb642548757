"""Write the JSON of `sizes`."""

from savedmodel_explorer.analysis.sizes.breakdown import Sizes
from savedmodel_explorer.presentation.answers.basics import Json, problems_json


def sizes_json(sizes: Sizes) -> Json:
    """Give the total bytes, and those of each class and its parts."""
    classes = [
        {
            "class": size_class.value,
            "bytes": sizes.bytes_of(size_class),
            "parts": [{"name": item.name, "bytes": item.nbytes} for item in items],
        }
        for size_class, items in sizes.classes.items()
    ]
    return {"bytes": sizes.total, "classes": classes, "problems": problems_json(sizes.problems)}
