"""A pasted error goes past every rule here. A new kind of error is one rule in one of the lists."""

import re
from collections import deque
from dataclasses import dataclass, replace

from savedmodel_explorer.analysis.browsing.mentions import Mention, mentions_in
from savedmodel_explorer.analysis.explaining.call_rules import CALL_RULES
from savedmodel_explorer.analysis.explaining.facts import Cause, Facts
from savedmodel_explorer.analysis.explaining.keras_rules import KERAS_RULES
from savedmodel_explorer.analysis.explaining.loading_rules import LOADING_RULES

RULES = (*KERAS_RULES, *LOADING_RULES, *CALL_RULES)
_MOST_CHARACTERS = 2**20
"""The cause comes last, so the end of a longer log is what is read."""
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass
class Explanation:
    causes: list[Cause]
    mentions: list[Mention]


def explain_error(facts: Facts, text: str) -> Explanation:
    text = _COLOURS.sub("", text[-_MOST_CHARACTERS:])
    causes: dict[str, Cause] = {}
    for rule in RULES:
        matches = deque(re.finditer(rule.pattern, text), 1)
        if matches and (cause := rule.explain(facts, matches[0])):
            causes.setdefault(
                cause.message, replace(cause, code=rule.code, fix=cause.fix.replace("`", ""))
            )
    ranked = sorted(causes.values(), key=lambda cause: not cause.is_confirmed)
    return Explanation(ranked, mentions_in(facts.document, text) if facts.document else [])
