"""Bundle all that the first page says in words about a model."""

from typing import NamedTuple

from savedmodel_explorer.analysis.about.about import Ends, ends_of
from savedmodel_explorer.analysis.about.sentence import about_sentence
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Network


class Description(NamedTuple):
    network: Network
    sentence: str
    ends: Ends


def describe(document: Document) -> Description:
    return Description(network_of(document), about_sentence(document), ends_of(document))
