"""Try every rule on a pasted error. A new kind of error is one rule in one of the lists."""

import re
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
"""How much of a log's end is read. The cause comes last."""
_JSON_RECORD = re.compile(r'\{\s*"\w+"\s*:')
"""Matches the start of a JSON object, up to the colon after its first key."""
_JSON_ESCAPE = re.compile(r'\\(["nt]|u001b)')
"""Matches an escaped quote, line break, tab or terminal escape character."""
_ESCAPES = {'"': '"', "n": "\n", "t": " ", "u001b": "\x1b"}
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
"""Matches a terminal's colour code."""
_SPACES = re.compile(r"[^\S\n]+")
"""Matches a run of white space within a line."""


@dataclass
class Explanation:
    """The causes of an error, confirmed ones first, and the things that its text names."""

    causes: list[Cause]
    mentions: list[Mention]


def _readings(text: str) -> list[str]:
    """Undo what saving a log does to it, and return three readings of the result.

    The first keeps its lines. A terminal may have wrapped them within a word or between words,
    so the second joins them with nothing, and the third with a space.
    """
    # UTF-16 that was decoded as UTF-8 has a zero beside each ASCII character.
    text = text[-_MOST_CHARACTERS:].replace("\0", "")
    # A JSON log record escapes its line breaks, quotes and colours.
    if _JSON_RECORD.search(text):
        text = _JSON_ESCAPE.sub(lambda escape: _ESCAPES[escape.group(1)], text)
    text = _COLOURS.sub("", text).replace("\r", "")
    text = _SPACES.sub(" ", text)
    return [text, text.replace("\n", ""), " ".join(text.split())]


def _last_match(pattern: str, readings: list[str]) -> re.Match[str] | None:
    """Return the last match in the first reading that has any."""
    for reading in readings:
        last = None
        for match in re.finditer(pattern, reading):
            last = match
        if last:
            return last
    return None


def explain_error(facts: Facts, text: str) -> Explanation:
    """Find the causes of a pasted error, by the last match of each rule."""
    readings = _readings(text)
    causes: dict[str, Cause] = {}
    for rule in RULES:
        match = _last_match(rule.pattern, readings)
        cause = rule.explain(facts, match) if match else None
        if cause and cause.message not in causes:
            # A fix may come from the table of codes, whose backticks are meant for the manual.
            causes[cause.message] = replace(cause, code=rule.code, fix=cause.fix.replace("`", ""))
    confirmed = [cause for cause in causes.values() if cause.is_confirmed]
    unconfirmed = [cause for cause in causes.values() if not cause.is_confirmed]
    mentions = mentions_in(facts.document, readings[0]) if facts.document else []
    return Explanation(confirmed + unconfirmed, mentions)
