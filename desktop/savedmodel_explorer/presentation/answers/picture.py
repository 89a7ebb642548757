"""Write the JSON of `picture`."""

from pathlib import Path

from savedmodel_explorer.analysis.pictures.closed_boxes import ClosedBoxes
from savedmodel_explorer.presentation.answers.basics import Json


def picture_json(written: Path, closed: ClosedBoxes) -> Json:
    """Give the path of a written picture, with its closed boxes and the edges between them."""
    return {
        "written": str(written),
        "boxes": [
            {
                "id": box.id,
                "role": box.side.value if box.side else "layer",
                "title": box.title,
                "subtitle": box.subtitle,
                "repeats": box.repeats,
            }
            for box in closed.boxes
        ],
        "edges": [{"from": source, "to": target} for source, target in closed.edges],
    }
