"""Write the JSON of `explain`."""

from savedmodel_explorer.analysis.explaining.explain import Explanation
from savedmodel_explorer.presentation.answers.basics import Json


def explanation_json(explanation: Explanation) -> Json:
    """Give the likely causes of an error, and the model's names that its text mentions."""
    return {
        "causes": [
            {
                "code": cause.code,
                "message": cause.message,
                "fix": cause.fix,
                "command": cause.command or None,
                "confirmed": cause.is_confirmed,
                "evidence": [item.text for item in cause.evidence],
            }
            for cause in explanation.causes
        ],
        "names": [mention.text for mention in explanation.mentions],
    }
