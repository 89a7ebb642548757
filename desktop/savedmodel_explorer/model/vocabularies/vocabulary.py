"""A vocabulary is listed at once, and its tokens are read on first use."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.base.text import bytes_text
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.refs import Ref

_TOKENS_PER_BATCH = 20_000
"""A search can be cancelled between batches. Larger ones cost less, and react later."""
Tokenize = Callable[[str], list[tuple[str, int | None]]]


class Tokens(NamedTuple):
    """A vocabulary's texts and ids, side by side and in the order of the ids."""

    texts: list[str]
    ids: Sequence[int]

    @staticmethod
    def of(pairs: Iterable[tuple[Any, int]]) -> "Tokens":
        """Build from pairs of a token and its id, in any order."""
        id_of = itemgetter(1)
        ordered = sorted(pairs, key=id_of)
        texts = [
            bytes_text(token) if isinstance(token, bytes) else str(token) for token, _ in ordered
        ]
        return Tokens(texts, array("q", map(id_of, ordered)))

    def positions_of(self, number: int) -> range:
        """Return the positions of the tokens whose id is `number`."""
        return range(bisect_left(self.ids, number), bisect_right(self.ids, number))

    def text_of(self, number: int) -> str:
        """Return the first token whose id is `number`.

        A slot for unknown tokens may have no token, and goes by its number.
        """
        positions = self.positions_of(number)
        return self.texts[positions[0]] if positions else f"[{number}]"

    def exactly(self, token: str) -> list[int]:
        """List the positions of the tokens that equal a text."""
        return [position for position, text in enumerate(self.texts) if text == token]

    def containing(self, part: str) -> list[int]:
        """List the positions of the tokens that contain a text, in any case, exact ones first."""
        folded = part.lower()
        texts = self.texts
        positions: list[int] = []
        for start in jobs.each(range(0, len(texts), _TOKENS_PER_BATCH)):
            batch = enumerate(texts[start : start + _TOKENS_PER_BATCH], start)
            positions += [position for position, text in batch if folded in text.lower()]
        exact = [position for position in positions if texts[position] == part]
        inexact = [position for position in positions if texts[position] != part]
        return exact + inexact


@dataclass(eq=False)
class Vocabulary:
    """One set of a model's tokens: where it is stored, and the embedding that it feeds."""

    name: str
    source: str
    read: Callable[[], Tokens]
    ref: Ref | None = None
    embedding: Weight | None = None
    unknown_id: int | None = None
    """The id that any other token gets, where that is one number."""
    tokenize: Tokenize | None = None
    """A function from a text to its tokens and ids, where the files say how to split one."""

    @once
    def tokens(self) -> Tokens:
        """Read the tokens, and raise if they are damaged."""
        return self.read()
