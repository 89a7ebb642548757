"""Try every rule on a pasted error. A new kind of error is one rule in one of the lists."""

import re
from collections import deque
from dataclasses import dataclass, replace

from savedmodel_explorer.analysis.browsing.mentions import Mention, mentions_in
from savedmodel_explorer.analysis.explaining.call_rules import CALL_RULES
from savedmodel_explorer.analysis.explaining.converter_rules import CONVERTER_RULES
from savedmodel_explorer.analysis.explaining.facts import Cause, Facts
from savedmodel_explorer.analysis.explaining.keras_rules import KERAS_RULES
from savedmodel_explorer.analysis.explaining.loading_rules import LOADING_RULES
from savedmodel_explorer.analysis.explaining.shape_rules import SHAPE_RULES

RULES = (*KERAS_RULES, *LOADING_RULES, *CALL_RULES, *SHAPE_RULES, *CONVERTER_RULES)
_MOST_CHARACTERS = 2**20
"""The cause comes last, so the end of a longer log is what is read."""
_RECORD = re.compile(r'\{\s*"\w+"\s*:')
_ESCAPES = {'"': '"', "n": "\n", "t": " ", "u001b": "\x1b"}
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass
class Explanation:
    """The causes of an error, confirmed ones first, and the things that its text names."""

    causes: list[Cause]
    mentions: list[Mention]


def _readings(text: str) -> list[str]:
    """Undo what saving a log does to it. The later readings join lines that a terminal wrapped."""
    text = text[-_MOST_CHARACTERS:].replace("\0", "")
    # A JSON log record escapes its line breaks, quotes and colours.
    if _RECORD.search(text):
        text = re.sub(r'\\(["nt]|u001b)', lambda escape: _ESCAPES[escape[1]], text)
    text = re.sub(r"[^\S\n]+", " ", _COLOURS.sub("", text).replace("\r", ""))
    return [text, text.replace("\n", ""), " ".join(text.split())]


def explain_error(facts: Facts, text: str) -> Explanation:
    """Find the causes of a pasted error, by the last match of each rule."""
    readings = _readings(text)
    causes: dict[str, Cause] = {}
    for rule in RULES:
        found = (deque(re.finditer(rule.pattern, reading), 1) for reading in readings)
        matches = next(filter(None, found), None)
        if matches and (cause := rule.explain(facts, matches[0])):
            causes.setdefault(
                cause.message, replace(cause, code=rule.code, fix=cause.fix.replace("`", ""))
            )
    ranked = sorted(causes.values(), key=lambda cause: not cause.is_confirmed)
    return Explanation(ranked, mentions_in(facts.document, readings[0]) if facts.document else [])
