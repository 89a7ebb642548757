"""Check that a server accepts the models.config that lies in a repository."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Evidence, Finding, Report
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import files, limits
from savedmodel_explorer.formats.proto import proto_file
from savedmodel_explorer.locating import repository
from savedmodel_explorer.locating.location import Location
from savedmodel_explorer.locating.repository import ServedModel
from savedmodel_explorer.model.refs import FileRef
from savedmodel_explorer.schema import messages

_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*://")
"""Matches the start of an absolute path, or of a URI such as gs://bucket."""


def _list_loaded_versions(policy: "messages.ModelConfig.Policy", numbers: list[int]) -> list[int]:
    if policy.HasField("specific"):
        return list(policy.specific.versions)
    if policy.HasField("all"):
        return numbers
    # With no policy or no count, a server loads the one latest version.
    latest_count = policy.latest.num_versions or 1
    return numbers[-latest_count:]


def _faults(config: "messages.ModelConfig", model: ServedModel | None) -> Iterator[str]:
    if not _ABSOLUTE.match(config.base_path):
        yield f"has the base_path {config.base_path!r}, which must be absolute or a URI"
    # The older field model_type may name the platform. That is not read, so an empty one passes.
    if config.model_platform not in ("", "tensorflow"):
        yield f"has the model_platform {config.model_platform!r}, where a server knows tensorflow"
    if model is None:
        return
    numbers = sorted({version.number for version in model.versions if version.number is not None})
    loaded = _list_loaded_versions(config.model_version_policy, numbers)
    if absent := [str(number) for number in loaded if number not in numbers]:
        yield f"asks for version {listed(absent)}, which is not in {model.name}/"
    for label, number in sorted(config.version_labels.items()):
        if number not in loaded:
            yield f"gives the label {label} to version {number}, which its policy does not load"


def config_findings(where: Location, report: Report) -> Iterator[Finding]:
    """Report the faults of a models.config, and note in `report` what cannot be checked."""
    path = where.path / repository.SERVER_CONFIG
    # A broken link counts as present, so that it is reported.
    if not os.path.lexists(path):
        return
    stored = messages.ModelServerConfig()
    try:
        proto_file.parse_text(stored, files.read_whole(path, limits.TEXT_PROTOBUF_BYTES), path)
    except ExplorerError as error:
        yield Finding(Code.SERVER_CONFIG_INVALID, error.brief, [Evidence(path.name, FileRef(path))])
        return
    configs = stored.model_config_list.config
    models = {model.name: model for model in repository.served_models(where)}
    names = Counter(config.name for config in configs)
    faults = [f"two models are named {name}" for name, count in names.items() if count > 1]
    if fault := proto_file.encoding_fault(files.head_or_nothing(path)):
        faults.append(f"the text {fault}")
    if not stored.HasField("model_config_list"):
        faults.append("there is no model_config_list")
    for config in configs:
        # The path is the server's own, so only its last part can be matched with a folder here.
        model = models.get(PurePosixPath(config.base_path).name)
        faults += [f"the model {config.name} {fault}" for fault in _faults(config, model)]
        if model is None:
            report.not_run[f"versions of {config.name}"] = "its base_path is not in this folder"
    if faults:
        evidence = [Evidence(fault, FileRef(path)) for fault in faults]
        yield Finding(Code.SERVER_CONFIG_INVALID, f"In {path.name}, {faults[0]}.", evidence)
