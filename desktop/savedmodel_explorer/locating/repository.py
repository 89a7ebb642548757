"""List the models and versions of a serving repository, and say which a server picks."""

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
    """Sort by number and then by name: of two spellings of a number, a server takes the last."""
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
        ServedModel(base.name, sorted(bases[base], key=_serving_order))
        for base in sorted(bases, key=lambda folder: natural_key(folder.name))
    ]


def size_and_time(where: Location) -> tuple[int, float]:
    """Return the bytes that a model takes, and when its newest file was written."""
    if where.is_folder:
        stamps = list(files.files_below(where.path).values())
    else:
        # A checkpoint is the files that extend its prefix, such as PREFIX.index.
        prefix = where.path.name
        names = [
            name
            for name in files.names_in(where.folder)
            if name == prefix or name.startswith(f"{prefix}.")
        ]
        stamps = [stamp for name in names if (stamp := files.stamp_of(where.folder / name))]
    size = sum(stamp.size for stamp in stamps)
    newest_ns = max((stamp.modified_ns for stamp in stamps), default=0)
    return size, newest_ns / 1e9
