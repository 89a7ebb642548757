"""Word vocabularies and their tokens."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from savedmodel_explorer.base.text import counted, listed, printable, shorten
from savedmodel_explorer.model.refs import ObjectRef, Ref, TokenRef
from savedmodel_explorer.model.vocabularies.vocabulary import Vocabulary
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    Title,
    mono,
    muted,
)

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.tensors.embeddings import Neighbour
    from savedmodel_explorer.analysis.tokens.lookup import TokenAnswer


class InRow(NamedTuple):
    """A link target that shows one row of a weight."""

    ref: Ref
    row: int


def _embedding_link(vocabulary: Vocabulary) -> Text:
    weight = vocabulary.embedding
    return Span(weight.name, link=ObjectRef(weight.node)) if weight else ""


def vocabularies_table(sizes: Mapping[Vocabulary, int | None]) -> list[Block]:
    """List each vocabulary with its size, source and embedding, or nothing if there is none."""
    rows: list[list[Text]] = [
        [
            Span(vocabulary.name, link=TokenRef(position)),
            "?" if size is None else f"{size:,}",
            muted(vocabulary.source),
            _embedding_link(vocabulary),
        ]
        for position, (vocabulary, size) in enumerate(sizes.items())
    ]
    table = Table(["Name", "Tokens", "From", "Embedding"], rows, numeric=[1])
    return [Heading("Vocabularies"), table] if rows else []


def unknown_text(vocabulary: Vocabulary) -> str:
    """Say which id a token outside the vocabulary gets, or return "" if there is no such id."""
    token_id = vocabulary.unknown_id
    if token_id is None:
        return ""
    return f"In {vocabulary.name}, any other token gets the id {token_id}."


def sentence_blocks(tokens: Sequence[tuple[str, int | None]], position: int) -> list[Block]:
    """List a text's tokens with their ids. `position` is the vocabulary's among the model's."""
    rows: list[list[Text]] = [
        [
            Span(token_text(token), link=TokenRef(position, token_id)),
            "?" if token_id is None else str(token_id),
        ]
        for token, token_id in tokens
    ]
    return [Heading(counted(len(rows), "token")), Table(["Token", "Id"], rows, numeric=[1])]


def token_blocks(answer: "TokenAnswer", was_asked: bool) -> list[Block]:
    """List the vocabularies, and then a sentence's tokens and the matches for a token.

    `was_asked` says that a token or an id was looked up, so that finding none is worth a sentence.
    """
    blocks = vocabularies_table(answer.sizes)
    if not blocks:
        return [
            Paragraph("No vocabulary was found in a table, a lookup layer or a tokenizer file.")
        ]
    for vocabulary, tokens in answer.sentences.items():
        blocks += sentence_blocks(tokens, list(answer.sizes).index(vocabulary))
    rows: list[list[Text]] = [
        [
            mono(repr(match.token)),
            str(match.id),
            match.vocabulary.name,
            ", ".join(f"{near.token!r} {near.similarity:.2f}" for near in match.neighbours),
        ]
        for match in answer.matches
    ]
    if rows:
        has_neighbours = any(match.neighbours for match in answer.matches)
        headings = ["Token", "Id", "Vocabulary", "Nearest" if has_neighbours else ""]
        table = Table(headings, rows, numeric=[1])
        blocks += [Heading("Matches"), table]
    elif answer.similar:
        near = listed(
            f"{match.token!r} has the id {match.id} in {match.vocabulary.name}"
            for match in answer.similar
        )
        text = f"No token matches exactly, but {near}. A model that lowers the case of its text "
        blocks.append(Paragraph(f"{text}and strips punctuation, as most do, uses that."))
    elif was_asked:
        blocks.append(Paragraph(" ".join(["No token matches.", *map(unknown_text, answer.sizes)])))
    return blocks


def token_text(token: str) -> str:
    """Make a token short and printable.

    Quotes show a token that is empty, or has space at an end.
    """
    needs_quotes = not token or token != token.strip()
    return repr(shorten(token)) if needs_quotes else printable(shorten(token))


def neighbour_blocks(
    vocabulary: Vocabulary, ref: TokenRef, near: Sequence["Neighbour"]
) -> list[Block]:
    """Say which row of the embedding a token picks, and list the tokens nearest to it."""
    # The ref always has an id here, so `or 0` is only for mypy.
    token_id = ref.id or 0
    blocks: list[Block] = [Title(token_text(vocabulary.tokens.text_of(token_id)))]
    if not (weight := vocabulary.embedding):
        return [*blocks, Paragraph(muted(f"Its id is {token_id}, which leads to no embedding."))]
    row = Span(f"row {token_id} of {weight.name}", link=InRow(ObjectRef(weight.node), token_id))
    rows: list[list[Text]] = [
        [Span(token_text(other.token), link=replace(ref, id=other.id)), f"{other.similarity:.3f}"]
        for other in near
    ]
    table = Table(["Nearest", "Cosine"], rows, numeric=[1])
    return [*blocks, Paragraph(["It picks ", row, "."]), table]
