"""Say what lies at a path: one model, or the versions of a serving repository."""

from dataclasses import dataclass, field

from savedmodel_explorer.analysis.folders import members
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import Tags, default_member, read_document
from savedmodel_explorer.model.parts import Part


@dataclass
class Contents:
    """One opened model, with the errors that reading it gave."""

    document: Document
    problems: list[ExplorerError]
    op_types: dict[int, list[str]] = field(default_factory=dict)
    """The op types by the index of their meta graph, only if they were asked for."""


@dataclass
class RepositoryContents:
    """The versions in a serving repository, with the errors that reading them gave."""

    location: Location
    versions: list[members.Member]
    problems: list[ExplorerError]


def contents_of(where: Location, tags: Tags, list_ops: bool) -> Contents | RepositoryContents:
    """Describe the versions of a repository, or else the one model at a location."""
    if where.kind != ModelKind.REPOSITORY:
        return model_contents(where, tags, list_ops)
    # `member.model` names the served model, and is empty for any other model in the folder.
    versions = [member for member in members.members_of(where) if member.model]
    problems = [error for member in versions for error in members.identify(member)]
    return RepositoryContents(where, versions, problems)


def model_contents(where: Location, tags: Tags, list_ops: bool) -> Contents:
    """Open a location's default model, and list its op types if `list_ops` is set."""
    document = read_document(default_member(where), tags)
    # A SavedModel whose graph file does not parse may be left without a meta graph.
    has_graph = document.meta or document.is_servable
    main_part = Part.GRAPH if has_graph else Part.TENSORS
    contents = Contents(document, document.problems(main_part, Part.CARD))
    if list_ops:
        from savedmodel_explorer.model.ops.computation import Computation

        for index, meta in enumerate(document.model.meta_graphs):
            computation = Computation(meta.graph_def, document.graph_file)
            contents.op_types[index] = computation.op_types()
            if errors := list(computation.damage_met.values()):
                contents.problems.append(errors[0])
    return contents
