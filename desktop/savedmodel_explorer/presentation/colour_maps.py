"""Define the colour maps of a tensor's image."""

AUTOMATIC, SEQUENTIAL, DIVERGING = "Colours by sign", "Violet to yellow", "Blue to red"
COLOUR_MAPS = {
    SEQUENTIAL: ["#3b1460", "#2d6f8e", "#35b779", "#fbe723"],
    DIVERGING: ["#1f5fb8", "#f4f4f4", "#c5283a"],
    "Black to white": ["#000000", "#ffffff"],
}
"""The colour stops of each map for a tensor's image. `AUTOMATIC` picks one of the first two."""
