"""A serving repository holds models in versions, of which a server picks one."""

from dataclasses import dataclass
from pathlib import Path

from savedmodel_explorer.base.text import natural_key
from savedmodel_explorer.formats import files
from savedmodel_explorer.locating.folder_search import is_version
from savedmodel_explorer.locating.location import Location, ModelKind

SERVER_CONFIG = "models.config"


@dataclass(frozen=True)
class Version:
    """One export in a served model's folder, with the number that its name spells."""

    location: Location
    number: int | None

    @property
    def ignored(self) -> bool:
        """Whether a server passes it over, because its name is no number."""
        return self.number is None


@dataclass
class ServedModel:
    """One model of a serving repository, with all its versions."""

    name: str
    versions: list[Version]
    """The versions in numeric order, with ignored folders last."""

    @property
    def served(self) -> Version | None:
        """The version that a server takes: the highest number, whether or not it loads."""
        return next((version for version in reversed(self.versions) if not version.ignored), None)


def _serving_order(version: Version) -> tuple[bool, int, str]:
    """Of two spellings of one number, a server takes the last."""
    return version.ignored, version.number or 0, version.location.path.name


def served_models(where: Location) -> list[ServedModel]:
    """Group a repository's exports by model. Any other kind of location gives []."""
    if where.kind != ModelKind.REPOSITORY:
        return []
    bases: dict[Path, list[Version]] = {}
    for member in where.others:
        if member.kind == ModelKind.SAVED_MODEL:
            number = int(member.path.name) if is_version(member.path.name) else None
            bases.setdefault(member.path.parent, []).append(Version(member, number))
    return [
        ServedModel(base.name, sorted(versions, key=_serving_order))
        for base, versions in sorted(bases.items(), key=lambda pair: natural_key(pair[0].name))
    ]


def size_and_time(where: Location) -> tuple[int, float]:
    """Return the bytes that a model takes, and when its newest file was written."""
    if where.is_folder:
        stamps = list(files.files_below(where.path).values())
    else:
        prefix = where.path.name
        names = [
            n for n in files.names_in(where.folder) if n == prefix or n.startswith(f"{prefix}.")
        ]
        stamps = [stamp for name in names if (stamp := files.stamp_of(where.folder / name))]
    return sum(s.size for s in stamps), max((s.modified_ns for s in stamps), default=0) / 1e9
