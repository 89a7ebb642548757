"""Find tokens by their text or by their id."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from savedmodel_explorer.analysis.tensors.embeddings import Neighbour, neighbours
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.vocabularies.listing import vocabularies_of
from savedmodel_explorer.model.vocabularies.vocabulary import Tokenize, Vocabulary

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


class TokenMatch(NamedTuple):
    """A token found in one vocabulary, with its id and any nearest tokens."""

    vocabulary: Vocabulary
    token: str
    id: int
    neighbours: Sequence[Neighbour] = ()


@dataclass
class TokenAnswer:
    """What a look-up found in all the vocabularies of a model."""

    sizes: dict[Vocabulary, int | None] = field(default_factory=dict)
    """A size is None where the tokens cannot be read."""
    matches: list[TokenMatch] = field(default_factory=list)
    similar: list[TokenMatch] = field(default_factory=list)
    """For a token that is not there, what Keras's usual cleaning of text makes of it."""
    sentences: dict[Vocabulary, list[tuple[str, int | None]]] = field(default_factory=dict)
    """The tokens and ids of a whole text, by each vocabulary that can split one."""
    problems: list[ExplorerError] = field(default_factory=list)


def _tokenizers(document: Document) -> dict[Vocabulary, Tokenize | None]:
    # This import brings in the code that predicts, which a plain look-up does not need.
    from savedmodel_explorer.analysis.tokens.splitting import tokenizer_of

    return {one: tokenizer_of(document, one) for one in vocabularies_of(document)}


def _matches_after_cleaning(vocabulary: Vocabulary, token: str) -> list[TokenMatch]:
    """Find a token in lower case and without punctuation, as Keras usually cleans it."""
    cleaned = token.lower().translate(_NO_PUNCTUATION)
    if not cleaned:
        return []
    tokens = vocabulary.tokens
    positions = tokens.exactly(cleaned)
    return [TokenMatch(vocabulary, cleaned, tokens.ids[position]) for position in positions]


def look_up(
    document: Document,
    token: str | None = None,
    number: int | None = None,
    nearest: int = 0,
    text: str | None = None,
) -> TokenAnswer:
    """Find a token or an id in every vocabulary, and split a text if one is given."""
    answer = TokenAnswer(problems=document.problems(Part.GRAPH, Part.TENSORS))
    tokenizers = {} if text is None else _tokenizers(document)
    if text is not None and not any(tokenizers.values()):
        cause = f"{document.location.title} does not say how it splits a text"
        raise wrong_call(cause, "Look tokens up one by one.")
    for vocabulary in vocabularies_of(document):
        try:
            tokens = vocabulary.tokens
            if text is not None and (tokenize := tokenizers[vocabulary]):
                answer.sentences[vocabulary] = tokenize(text)
        except ExplorerError as error:
            answer.sizes[vocabulary] = None
            answer.problems.append(error.copy())
            continue
        answer.sizes[vocabulary] = len(tokens.texts)
        positions = [] if token is None else tokens.exactly(token)
        if token and not positions:
            answer.similar += _matches_after_cleaning(vocabulary, token)
        if number is not None:
            positions += tokens.positions_of(number)
        for position in positions:
            match = TokenMatch(vocabulary, tokens.texts[position], tokens.ids[position])
            if nearest > 0 and vocabulary.embedding:
                match = match._replace(
                    neighbours=neighbours(document, vocabulary, match.id, nearest)
                )
            answer.matches.append(match)
    return answer


def choose_vocabulary(document: Document, name: str | None) -> Vocabulary:
    """Return the named vocabulary, or without a name the first, preferring an embedding."""
    offered = sorted(vocabularies_of(document), key=lambda vocabulary: not vocabulary.embedding)
    for vocabulary in offered:
        if name is None or name == vocabulary.name:
            return vocabulary
    names = [vocabulary.name for vocabulary in offered]
    fix = f"Use one of: {listed(names)}." if names else "The model has none."
    raise wrong_call(f"There is no vocabulary {name or ''}".strip(), fix)
