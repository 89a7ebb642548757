"""Turn single values into text, for the screen and for spreadsheets."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from savedmodel_explorer.base.text import bytes_text


def element_text(value: Any) -> str:
    """Return the shortest text that gives the same value back."""
    if isinstance(value, bytes):
        return bytes_text(value)
    if getattr(value, "dtype", None) is not None and value.dtype.type.__module__ == "ml_dtypes":
        # These types round their own text to six digits, and float32 holds them all exactly.
        return str(value.astype("int8" if "int" in value.dtype.name else "float32"))
    return str(value)


def cell_text(value: Any) -> str:
    """Return a value's text, with a quote before text that a spreadsheet would run as a formula."""
    text = element_text(value)
    is_text = isinstance(value, bytes | str)
    starts_formula = text.lstrip().startswith(("=", "+", "-", "@"))
    # A leading tab or carriage return is also among the usual openings of a CSV injection.
    is_risky = starts_formula or text.startswith(("\t", "\r"))
    return f"'{text}" if is_text and is_risky else text


def table_text(rows: Iterable[Iterable[Any]]) -> str:
    """Join rows into lines of cells separated by tabs, as the clipboard takes them."""
    out = io.StringIO()
    writer = csv.writer(out, "excel-tab", lineterminator="\n")
    writer.writerows(map(cell_text, row) for row in rows)
    return out.getvalue().removesuffix("\n")
