"""Word where the bytes go."""

from savedmodel_explorer.analysis.sizes.breakdown import Sizes
from savedmodel_explorer.base.text import size_text
from savedmodel_explorer.presentation.blocks.kinds import Block, Table


def size_cells(name: str, nbytes: int, sizes: Sizes) -> tuple[str, str, str]:
    """Give a row's name, its size as text, and its share of the total."""
    return name, size_text(nbytes), f"{nbytes / max(1, sizes.total):.1%}"


def sizes_blocks(sizes: Sizes, top: int) -> list[Block]:
    """Tabulate each class of bytes with its first `top` parts, and then the total."""
    most_parts = max(0, top)  # A negative --top would slice from the end.
    rows = []
    for size_class, items in sizes.classes.items():
        rows.append(size_cells(size_class, sizes.bytes_of(size_class), sizes))
        for item in items[:most_parts]:
            rows.append(size_cells(f"  {item.name}", item.nbytes, sizes))
    rows.append(size_cells("total", sizes.total, sizes))
    return [Table([], rows, numeric=[1, 2])]
