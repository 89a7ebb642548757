"""Vocabularies and their tokens are worded here."""

from collections.abc import Mapping

from savedmodel_explorer.analysis.browsing.tokens import TokenAnswer
from savedmodel_explorer.model.refs import ObjectRef, TokenRef
from savedmodel_explorer.model.vocabularies.vocabulary import Vocabulary
from savedmodel_explorer.presentation.blocks.kinds import (
    Block,
    Heading,
    Paragraph,
    Span,
    Table,
    Text,
    mono,
    muted,
)


def vocabularies_table(sizes: Mapping[Vocabulary, int | None]) -> list[Block]:
    rows: list[list[Text]] = [
        [
            Span(vocabulary.name, link=TokenRef(place)),
            "?" if size is None else f"{size:,}",
            muted(vocabulary.source),
            Span(weight.name, link=ObjectRef(weight.node))
            if (weight := vocabulary.embedding)
            else "",
        ]
        for place, (vocabulary, size) in enumerate(sizes.items())
    ]
    table = Table(["Name", "Tokens", "From", "Embedding"], rows, numeric=[1])
    return [Heading("Vocabularies"), table] if rows else []


def unknown_text(vocabulary: Vocabulary) -> str:
    number = vocabulary.unknown_id
    return "" if number is None else f"In {vocabulary.name}, any other token gets the id {number}."


def token_blocks(answer: TokenAnswer, was_asked: bool) -> list[Block]:
    blocks = vocabularies_table(answer.sizes)
    if not blocks:
        return [Paragraph("No vocabulary was found in a lookup table or a Keras lookup layer.")]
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
        nearest = "Nearest" if any(match.neighbours for match in answer.matches) else ""
        blocks += [Heading("Matches"), Table(["Token", "Id", "Vocabulary", nearest], rows, [1])]
    elif was_asked:
        blocks.append(Paragraph(" ".join(["No token matches.", *map(unknown_text, answer.sizes)])))
    return blocks
