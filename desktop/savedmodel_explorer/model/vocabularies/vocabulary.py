"""A vocabulary is listed at once, and its tokens are read on first use."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from savedmodel_explorer import jobs
from savedmodel_explorer.lazy import once
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.refs import Ref
from savedmodel_explorer.text import bytes_text

_STEP = 20_000
Tokenize = Callable[[str], list[tuple[str, int | None]]]


class Tokens(NamedTuple):
    """The two lists run side by side, in the order of the ids."""

    texts: list[str]
    ids: Sequence[int]

    @staticmethod
    def of(pairs: Iterable[tuple[Any, int]]) -> "Tokens":
        ordered = sorted(pairs, key=itemgetter(1))
        texts = [bytes_text(token) if type(token) is bytes else str(token) for token, _ in ordered]
        return Tokens(texts, array("q", map(itemgetter(1), ordered)))

    def places_of(self, number: int) -> range:
        return range(bisect_left(self.ids, number), bisect_right(self.ids, number))

    def text_of(self, number: int) -> str:
        """A slot for unknown tokens may have no token, and goes by its number."""
        return next((self.texts[place] for place in self.places_of(number)), f"[{number}]")

    def exactly(self, token: str) -> list[int]:
        return [place for place, text in enumerate(self.texts) if text == token]

    def containing(self, part: str) -> list[int]:
        """The token itself comes first. Case does not count."""
        folded, texts = part.lower(), self.texts
        places: list[int] = []
        for start in jobs.each(range(0, len(texts), _STEP)):
            run = enumerate(texts[start : start + _STEP], start)
            places += [place for place, text in run if folded in text.lower()]
        return sorted(places, key=lambda place: texts[place] != part)


@dataclass(eq=False)
class Vocabulary:
    name: str
    source: str
    read: Callable[[], Tokens]
    ref: Ref | None = None
    embedding: Weight | None = None
    unknown_id: int | None = None
    """Any other token gets this id, where that is one number."""
    tokenize: Tokenize | None = None
    """Where settings or a tokenizer file say how to split a text, this gives tokens and ids."""

    @once
    def tokens(self) -> Tokens:
        """Read the tokens, and raise if they are damaged."""
        return self.read()
