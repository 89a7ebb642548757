"""Run the checks on one document. A new check is one function and one line here."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from savedmodel_explorer.analysis.checks import (
    cycles,
    data,
    devices,
    extra_bytes,
    keras_files,
    keras_weights,
    leftovers,
    metadata,
    mixed_export,
    object_graph,
    readable,
    risky_ops,
    runtime,
    serving,
    side_files,
    signature_halves,
    state_file,
    tables,
    training_mode,
    unrestored,
    useless,
    validity,
    warmup,
    wiring,
)
from savedmodel_explorer.analysis.checks.codes import SEVERITIES, Code, Severity
from savedmodel_explorer.analysis.checks.finding import Context, Finding, NotRun, Report, from_error
from savedmodel_explorer.analysis.training.run import folder_of
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.locating.location import ModelKind
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.parts import Part


class Check(NamedTuple):
    """A named function that yields findings, with the conditions under which it runs."""

    name: str
    run: Callable[[Context], Iterable[Finding]]
    reads_values: bool = False
    stops_loading: bool = False
    """Whether `diff` counts its errors as a failure to load, which breaks every client.

    `diff` runs these as a quick check, so the flag is left off a check that reads values.
    """
    formats: tuple[ModelKind, ...] = ()
    """The only formats that the check runs on. With none, it runs on every format."""


_EXPORTS = (ModelKind.SAVED_MODEL,)
_EXPORTS_AND_CHECKPOINTS = (ModelKind.SAVED_MODEL, ModelKind.CHECKPOINT)
# Causes come before their effects, which can then keep quiet.
CHECKS = (
    Check("LFS pointers", readable.lfs_pointers, stops_loading=True),
    Check("graph file", readable.graph_file, stops_loading=True),
    Check("tensor index", readable.index, stops_loading=True),
    Check("data files", readable.shards, stops_loading=True),
    Check("checksums, NaN and Inf", data.values, reads_values=True),
    Check("variances", useless.negative_variance, reads_values=True),
    Check("text encoding", validity.text_encoding, stops_loading=True),
    Check("Keras configuration", validity.valid_config, stops_loading=True),
    Check("layers against weights", keras_weights.weights_fit, stops_loading=True),
    Check("side files", side_files.readable, stops_loading=True),
    Check("configuration against weights", side_files.config_fits, stops_loading=True),
    Check("tokenizer against embedding", side_files.tokenizer_fits),
    Check("labels", side_files.labels_fit),
    Check("suffix", keras_files.suffix),
    Check("names written on Windows", keras_files.windows_names),
    Check("releases of Keras", keras_files.loadable),
    Check("assets", readable.assets, stops_loading=True),
    Check("debug info", readable.debug_info, stops_loading=True),
    Check("state file", state_file.state_file),
    Check("node ids", object_graph.node_ids, stops_loading=True),
    Check("object graph rules", object_graph.rules, stops_loading=True),
    Check("names in the graph", wiring.absent_names, stops_loading=True),
    Check("graph against variables", mixed_export.variables, stops_loading=True),
    Check("restored variables", unrestored.unrestored, stops_loading=True, formats=_EXPORTS),
    Check("frozen variables", unrestored.unfrozen, formats=(ModelKind.GRAPH_DEF,)),
    Check("signatures and tags", serving.entry_points, formats=_EXPORTS),
    Check("both halves of each signature", signature_halves.signature_halves, formats=_EXPORTS),
    Check("cycles", cycles.cycles, stops_loading=True),
    Check("ops against their definitions", validity.valid_ops, stops_loading=True),
    Check("classify and regress signatures", serving.methods, formats=_EXPORTS),
    Check("fed inputs", wiring.unfed_inputs, stops_loading=True),
    Check("Python callbacks", risky_ops.python_ops),
    Check("file access", risky_ops.file_ops),
    Check("custom ops", risky_ops.custom_ops),
    Check("vocabulary files", tables.vocabulary_files, stops_loading=True, formats=_EXPORTS),
    Check("vocabularies of layers", tables.layer_vocabulary_files, stops_loading=True),
    Check("filled tables", tables.unfilled, stops_loading=True),
    Check("warm-up requests", warmup.warmup, stops_loading=True, formats=_EXPORTS),
    Check("fingerprint", mixed_export.fingerprint),
    Check("write times", mixed_export.write_times, formats=_EXPORTS),
    Check("devices", devices.pinned),
    Check("CPU kernels", devices.cpu_kernels),
    Check("channels first", devices.channels_first),
    Check("casts", devices.impossible_casts),
    Check("softmax", useless.softmax_of_one),
    Check("training mode", training_mode.training_mode),
    Check("training flags", keras_files.forced_training),
    Check("target runtime", runtime.runtime),
    Check("stale shards", leftovers.stale_shards),
    Check("stale assets", leftovers.stale_assets, formats=_EXPORTS),
    Check("stale metadata", metadata.stale_metadata, formats=_EXPORTS),
    Check("temporary files", leftovers.temporary_files, formats=_EXPORTS_AND_CHECKPOINTS),
    Check("other formats", leftovers.other_formats, formats=_EXPORTS),
    Check("batch size", serving.batch_size),
    Check("training state and duplicates", extra_bytes.extra_bytes, formats=_EXPORTS),
)


def run_checks(
    document: Document,
    *,
    quick: bool = False,
    runtime: str | None = None,
    checks: Sequence[Check] = CHECKS,
) -> Report:
    """Run the checks in order, and report the worst findings first.

    `quick` skips the checks that read tensor data. `runtime` names a release to check against.
    """
    report = Report()
    context = Context(document, runtime, report)
    if any(check.run is mixed_export.fingerprint for check in checks):
        # The child starts now, so that it hashes the graph while the other checks run.
        mixed_export.hashing_child(document)
    for check in checks:
        if check.formats and document.kind not in check.formats:
            continue
        jobs.begin(f"Checking {check.name}")
        try:
            if quick and check.reads_values:
                _report_known_damage(document, report)
                raise NotRun("a quick check reads no tensor data")
            # A check that gives up halfway must add no finding.
            findings = list(check.run(context))
            report.findings += findings
        except NotRun as reason:
            report.not_run[check.name] = str(reason)
        except ExplorerError as error:
            report.not_run[check.name] = error.brief
    report.not_run |= _list_left_out(document)
    report.findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return report


def _list_left_out(document: Document) -> dict[str, str]:
    """Say which other graphs, checkpoints and models went unchecked, each with the reason."""
    left_out = {}
    others = len(document.model.meta_graphs) - 1
    if others > 0:
        left_out[counted(others, "other meta graph")] = "one tag set is checked at a time"
    folder = folder_of(document) if document.location.by_state else None
    others = len(folder.checkpoints) - 1 if folder else 0
    if others > 0:
        left_out[counted(others, "other checkpoint")] = "only the latest is checked"
    if limit := document.location.search_limit:
        left_out["other models in the folder"] = f"the search stopped at {limit}"
    return left_out


def damaged_values(document: Document) -> list[Finding]:
    """Check only the data files, and return their errors."""
    wanted = (readable.shards, data.values)
    report = run_checks(document, checks=[check for check in CHECKS if check.run in wanted])
    return [finding for finding in report.findings if finding.severity == Severity.ERROR]


def _report_known_damage(document: Document, report: Report) -> None:
    """Report a failed checksum of the stored object graph, which even a quick check reads."""
    problem = document.damage(Part.OBJECTS)
    if problem and problem.code == "checksum-mismatch":
        report.findings.append(from_error(problem, Code.CHECKSUM_MISMATCH))
