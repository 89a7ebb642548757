"""Check whatever a path leads to: a model, a folder, or a serving repository."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from savedmodel_explorer.analysis.checks.codes import CODES, SEVERITIES, Code
from savedmodel_explorer.analysis.checks.finding import Evidence, Finding, Report, from_error
from savedmodel_explorer.analysis.checks.runner import run_checks
from savedmodel_explorer.analysis.diff.signatures import signature_changes
from savedmodel_explorer.analysis.folders.server_config import config_findings
from savedmodel_explorer.analysis.loaders.loader import LoaderName, Loading
from savedmodel_explorer.analysis.loaders.loaders import loaders_of
from savedmodel_explorer.errors import GAVE_UP, ExplorerError, wrong_call
from savedmodel_explorer.locating import repository
from savedmodel_explorer.locating.locate import as_path, locate
from savedmodel_explorer.locating.location import Location, ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.opening import Tags, read_document
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.schema import op_table

_MEANT_AS_VERSION = re.compile(
    r"(v|ver|version)[-_.]?[0-9][0-9._-]*|[0-9]+(\.[0-9]+)+", re.IGNORECASE
)
"""Matches a folder's name that is meant as a version but is no whole number, as v2 or 1.0."""


@dataclass
class Checked:
    """The report on one model or folder, with any document and the loaders' answers."""

    location: Location
    report: Report = field(default_factory=Report)
    document: Document | None = None
    loaders: dict[LoaderName, Loading] = field(default_factory=dict)


def unreadable(where: Location, error: ExplorerError) -> Checked:
    """Make the result for a model that does not open at all."""
    code = Code.INDEX_CORRUPT if where.kind == ModelKind.CHECKPOINT else Code.MODEL_FILE_CORRUPT
    not_run = {"all other checks": "nothing could be read"}
    report = Report([from_error(error, code)], not_run)
    return Checked(where, report, None, dict.fromkeys(LoaderName, Loading(False, error.brief)))


def check_model(where: Location, tags: Tags, quick: bool, runtime: str | None) -> Checked:
    """Open and check one model. An error in opening is a finding, unless the call was wrong."""
    try:
        document = read_document(where, tags)
    except ExplorerError as error:
        if error.code == "wrong-call":
            raise
        return unreadable(where, error)
    report = run_checks(document, quick=quick, runtime=runtime)
    return Checked(where, report, document, loaders_of(document, report))


def check_path(
    path: str | os.PathLike[str],
    tags: Tags,
    quick: bool,
    runtime: str | None,
    ignored: Collection[str] = (),
    converters: Collection[str] = (),
) -> Iterator[Checked]:
    """Check every model that a path leads to, leaving out the `ignored` codes.

    Results come one at a time, so that only one model is in memory.
    """
    if unknown := sorted(set(ignored) - CODES.keys()):
        raise wrong_call(f"There is no finding code {unknown[0]!r}", "docs/findings.md lists them.")
    if runtime is not None:
        op_table.releases_around(runtime)  # This raises if the text is no version.
    for checked in _check_each(path, tags, quick, runtime):
        report = checked.report
        if converters and checked.document:
            from savedmodel_explorer.analysis.converting.converters import conversions

            report.conversions = conversions(checked.document, report.lets_python_load, converters)
        # This comes last, so that an ignored finding still counts for the converters.
        report.findings = [finding for finding in report.findings if finding.code not in ignored]
        yield checked


def _check_each(
    path: str | os.PathLike[str], tags: Tags, quick: bool, runtime: str | None
) -> Iterator[Checked]:
    try:
        where = locate(path)
    except ExplorerError as error:
        # Damage, or a limit that was met, becomes a finding. Any other error is raised.
        if error.code not in (*CODES, GAVE_UP):
            raise
        yield unreadable(Location(ModelKind.FOLDER, as_path(path)), error)
        return
    if not where.is_collection:
        checked = check_model(where, tags, quick, runtime)
        checked.report.findings = [*_report_search_limit(where), *checked.report.findings]
        # A folder whose only export is misnamed leads straight to that export.
        if where.path.parent == as_path(path) and _is_misnamed(where):
            checked.report.findings.append(_ignored_by_servers(where))
        checked.report.findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
        yield checked
        # An export's folder is one model, and its own check reports other model files in it.
        # A model that was named outright is the only one that was asked about.
        if where.kind == ModelKind.SAVED_MODEL or where.path == as_path(path):
            return
    else:
        yield Checked(where, folder_report(where))
    # The folder's report names the versions that a server ignores, and they are not checked.
    ignored = set(_ignored_versions(repository.served_models(where)))
    # Where the path leads to one model, the tags are for that one and not for those beside it.
    member_tags = tags if where.is_collection else None
    for member in where.others:
        if member not in ignored:
            yield check_model(member, member_tags, quick, runtime)


def _ignored_versions(models: Iterable[repository.ServedModel]) -> Iterator[Location]:
    """Yield the version folders that a server passes over."""
    for model in models:
        for version in model.versions:
            if version.ignored:
                yield version.location


def _read_if_sound(where: Location) -> Document | None:
    try:
        document = read_document(where, None)
    except ExplorerError:
        return None
    return None if document.damage(Part.GRAPH) else document


def _report_search_limit(where: Location) -> list[Finding]:
    message = f"The search stopped at {where.search_limit}, so models beyond were not checked."
    return [Finding(Code.NOT_CHECKED, message)] if where.search_limit else []


def folder_report(where: Location) -> Report:
    """Report what concerns the folder itself, and none of its models."""
    report = Report(_report_search_limit(where))
    report.findings += [*config_findings(where, report), *_version_findings(where)]
    return report


def _is_misnamed(where: Location) -> bool:
    is_export = where.kind == ModelKind.SAVED_MODEL
    return is_export and bool(_MEANT_AS_VERSION.fullmatch(where.path.name))


def _ignored_by_servers(export: Location) -> Finding:
    name = f"{export.path.parent.name}/{export.path.name}"
    has_graph_file = export.file is not None
    if not has_graph_file:
        return Finding(Code.TEMP_LEFTOVER, f"{name} is an unfinished export, which servers ignore.")
    return Finding(Code.VERSION_NOT_NUMERIC, f"A server ignores {name}: that is not a number.")


def _version_findings(where: Location) -> Iterator[Finding]:
    models = repository.served_models(where)
    if models:
        misnamed = list(_ignored_versions(models))
    else:
        # This is no repository, but its exports may have been meant as versions.
        misnamed = list(filter(_is_misnamed, where.others))
    yield from map(_ignored_by_servers, misnamed)
    for model in models:
        # Two spellings of one number are neighbours, and the one that a server takes is second.
        for lost, kept in pairwise(model.versions):
            if lost.number == kept.number and not kept.ignored:
                lost_name, kept_name = lost.location.path.name, kept.location.path.name
                message = f"In {model.name}, {lost_name} and {kept_name} are one version. "
                yield Finding(Code.VERSION_AMBIGUOUS, f"{message}A server takes {kept_name}.")
        numbered = [version.location for version in model.versions if not version.ignored]
        # The versions are read lazily, so that they are never all in memory.
        documents = map(_read_if_sound, numbered)
        for old, new in pairwise(filter(None, documents)):
            if breaks := [change for change in signature_changes(old, new) if change.breaking]:
                message = (
                    f"{new.location.title} breaks clients of version {old.location.path.name}: "
                )
                evidence = [Evidence(change.summary) for change in breaks]
                yield Finding(
                    Code.VERSION_BREAKS_CLIENTS, f"{message}{breaks[0].summary}.", evidence
                )
