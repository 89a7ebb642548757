"""Write the JSON of `vocabulary`."""

from savedmodel_explorer.analysis.tokens.lookup import TokenAnswer
from savedmodel_explorer.presentation.answers.basics import Json, problems_json


def vocabulary_json(answer: TokenAnswer) -> Json:
    """List the vocabularies, the tokens that match or nearly match, and a sentence's ids."""
    return {
        "vocabularies": [
            {
                "name": vocabulary.name,
                "size": size,
                "embedding": vocabulary.embedding.name if vocabulary.embedding else None,
                "source": vocabulary.source,
                "unknown_id": vocabulary.unknown_id,
            }
            for vocabulary, size in answer.sizes.items()
        ],
        "matches": [
            {
                "vocabulary": match.vocabulary.name,
                "token": match.token,
                "id": match.id,
                "neighbours": [neighbour._asdict() for neighbour in match.neighbours],
            }
            for match in answer.matches
        ],
        "similar": [
            {"vocabulary": match.vocabulary.name, "token": match.token, "id": match.id}
            for match in answer.similar
        ],
        "tokens": [
            {"vocabulary": vocabulary.name, "token": token, "id": number}
            for vocabulary, tokens in answer.sentences.items()
            for token, number in tokens
        ],
        "problems": problems_json(answer.problems),
    }
