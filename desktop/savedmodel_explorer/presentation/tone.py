"""A tone says what a piece of text means, and each renderer chooses its colour."""

from enum import StrEnum


class Tone(StrEnum):
    """The meaning of a piece of text, from which a renderer takes its colour."""

    PLAIN = ""
    MUTED = "muted"
    HEADING = "heading"
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"
    GOOD = "good"
    CHANGED = "changed"
    ADDED = "added"
    REMOVED = "removed"
    VALUE = "value"
