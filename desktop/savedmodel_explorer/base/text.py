"""Every layer shares these small pieces of wording."""

import re
import time
from collections.abc import Iterable, Sequence

Shape = tuple[int | None, ...] | None
"""None stands for an unknown rank, or for one unknown dimension."""

USUAL_ENDING = "/.ATTRIBUTES/VARIABLE_VALUE"
"""The ending of every variable's key, which is hidden for that reason."""

_DIGITS = re.compile(r"([0-9]+)")


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal or label."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def printable_lines(text: str) -> str:
    """Spell out control characters as `printable` does, but keep the line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def shorten(text: str, limit: int = 200) -> str:
    """Cut text to at most `limit` characters, with an ellipsis at the end if it was cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shorten_middle(text: str, limit: int) -> str:
    """Cut text to at most `limit` characters, with an ellipsis in place of its middle."""
    head = (limit - 1) // 2
    return text if len(text) <= limit else f"{text[:head]}…{text[head + 1 - limit :]}"


def bytes_text(data: bytes) -> str:
    """Give the text that `data` spells, or a bytes literal where it spells none."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return repr(data)


def size_text(count: int) -> str:
    """Write a count of bytes in decimal units, as in 25.6 MB."""
    size = float(count)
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
    shown = ", ".join(shorten(item, 120) for item in items[:limit])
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
    parts[1::2] = [digits.zfill(24) for digits in parts[1::2]]
    return parts


def figure_text(value: float | None) -> str:
    """Write an integer in full, a float with six digits, and None as ""."""
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"


def short_count(count: int) -> str:
    """Write a count with about three digits, as in 25.6 M."""
    for size, mark in ((10**9, "B"), (10**6, "M"), (10**3, "K")):
        if count >= (10_000 if mark == "K" else 0.9995 * size):
            return f"{count / size:.3g} {mark}"
    return f"{count:,}"
