"""Write names, counts, sizes and shapes as text that is safe to show."""

import re
import time
from collections.abc import Iterable, Sequence

Shape = tuple[int | None, ...] | None
"""A tensor's sizes. None stands for an unknown rank, or for one unknown dimension."""

USUAL_ENDING = "/.ATTRIBUTES/VARIABLE_VALUE"
"""The ending of every variable's key, which is hidden for that reason."""

_DIGITS = re.compile(r"([0-9]+)")
_PADDED_DIGITS = 24
"""Numbers are padded with zeros to this width, so that as text they sort by value."""
_LONGEST_LISTED_NAME = 120
_COUNT_UNITS = (
    (999_500_000_000, 10**12, "T"),
    (999_500_000, 10**9, "B"),
    (999_500, 10**6, "M"),
    (10_000, 10**3, "K"),
)
"""The least count that is written in each unit, the unit's size, and its letter.

Counts below 10,000 are written in full. Each unit after K takes over at 999.5 of the one below,
which would round to four digits.
"""


def _escape_character(character: str) -> str:
    quoted = ascii(character)
    return quoted[1:-1]


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal or label."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape_character(char) for char in text)


def printable_lines(text: str) -> str:
    """Spell out control characters as `printable` does, but keep the line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def shorten(text: str, limit: int = 200) -> str:
    """Cut text to at most `limit` characters, with an ellipsis at the end if it was cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shorten_middle(text: str, limit: int) -> str:
    """Cut text to at most `limit` characters, with an ellipsis in place of its middle."""
    if len(text) <= limit:
        return text
    head = (limit - 1) // 2
    tail = limit - 1 - head
    return f"{text[:head]}…{text[len(text) - tail :]}"


def bytes_text(data: bytes) -> str:
    """Decode `data` as UTF-8, or write it as a bytes literal if it is not valid."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return repr(data)


def size_text(count: int) -> str:
    """Write a count of bytes in decimal units, as in 25.6 MB."""
    size = float(count)
    # Three digits are shown, and 999.5 and 99.95 are where rounding would add a fourth.
    for unit in ("B", "KB", "MB", "GB", "TB"):
        if size < 999.5 or unit == "TB":
            break
        size /= 1000
    return f"{size:.1f} {unit}" if unit != "B" and size < 99.95 else f"{size:.0f} {unit}"


def time_text(seconds: float) -> str:
    """Write a Unix time as a local date and time, or "" if it is out of range."""
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):
        return ""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Write a count with its noun, as in "1 layer" or "1,200 layers"."""
    if count == 1:
        return f"{count:,} {noun}"
    return f"{count:,} {plural or noun + 's'}"


def listed(names: Iterable[str], limit: int = 5) -> str:
    """Join the first `limit` names with commas, and say how many more there are."""
    items = list(names)
    shown = ", ".join(shorten(item, _LONGEST_LISTED_NAME) for item in items[:limit])
    return f"{shown} and {len(items) - limit:,} more" if len(items) > limit else shown


def shape_text(shape: Sequence[int | None] | None) -> str:
    """Write a shape as in [?,224,224,3], or as [...] if its rank is unknown."""
    if shape is None:
        return "[...]"
    return "[" + ",".join("?" if size is None else str(size) for size in shape) + "]"


def type_text(dtype: str, shape: Sequence[int | None] | None) -> str:
    """Write a dtype with its shape, as in float32[?,10]."""
    return dtype + shape_text(shape)


def natural_key(text: str) -> list[str]:
    """Return a sort key that orders numbers by value, so that ckpt-9 comes before ckpt-10."""
    parts = _DIGITS.split(text)
    # Splitting on a group puts the runs of digits at the odd indexes.
    parts[1::2] = [digits.zfill(_PADDED_DIGITS) for digits in parts[1::2]]
    return parts


def figure_text(value: float | None) -> str:
    """Write an integer in full, a float with six digits, and None as ""."""
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"


def short_count(count: int) -> str:
    """Write a count with about three digits, as in 25.6 M."""
    for least, size, mark in _COUNT_UNITS:
        if count >= least:
            return f"{count / size:.3g} {mark}"
    return f"{count:,}"
