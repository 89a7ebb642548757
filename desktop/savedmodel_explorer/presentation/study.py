"""Work out all that a model's first page says, one topic at a time.

The answers are plain data, so that a worker process can send each to the window as it is ready.
Each topic imports its own code, so that no answer waits for the imports of a later one.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.child_side import portable

if TYPE_CHECKING:
    from savedmodel_explorer.analysis.checks.finding import Report
    from savedmodel_explorer.analysis.loaders.loader import LoaderName, Loading
    from savedmodel_explorer.editing.edits import Edit
    from savedmodel_explorer.locating.location import Location
    from savedmodel_explorer.model.document import Document
    from savedmodel_explorer.presentation.rows.marks import Marks

_VERIFIED_AT_ONCE_BYTES = 2**29
"""The size above which a model gets a quick check first, since reading it all takes a while."""


class Topic(StrEnum):
    """One part of a model's study. Topics are answered in this order, with the slowest last."""

    TOTALS = "totals"
    LAYERS = "layers"
    SAFETY = "safety"
    REMARKS = "remarks"
    HEALTH = "health"
    VALUES = "values"
    """The full check, where the first one was quick."""


class Target(NamedTuple):
    """The release that must load the model, and the converters that must take it, if any."""

    runtime: str | None = None
    converters: tuple[str, ...] = ()


class Verdicts(NamedTuple):
    """A health report, with the marks, the loaders and the mending edit that follow from it."""

    report: Report
    marks: Marks
    loaders: dict[LoaderName, Loading]
    mend: Edit | None


def _study_totals(document: Document, _: Target) -> Any:
    """Return the model's totals, and the stored bytes of each object with all below it."""
    from savedmodel_explorer.analysis.summary import overview
    from savedmodel_explorer.model import weights

    return overview.totals(document), weights.inventory(document).bytes_below


def _study_layers(document: Document, _: Target) -> Any:
    from savedmodel_explorer.presentation.blocks.network import network_part
    from savedmodel_explorer.presentation.blocks.overview import Extent
    from savedmodel_explorer.presentation.rows.layer_tree import layer_tree

    return network_part(document, Extent.WINDOW), layer_tree(document)


def _is_large(document: Document) -> bool:
    return sum(stamp.size for stamp in document.files.values()) > _VERIFIED_AT_ONCE_BYTES


def _check_health(document: Document, target: Target, quick: bool) -> Verdicts:
    from savedmodel_explorer.analysis.checks.runner import run_checks
    from savedmodel_explorer.analysis.loaders.loaders import loaders_of
    from savedmodel_explorer.editing.repairs import mending_edit
    from savedmodel_explorer.presentation.rows.marks import marks

    report = run_checks(document, quick=quick, runtime=target.runtime)
    if target.converters:
        from savedmodel_explorer.analysis.converting.converters import conversions

        report.conversions = conversions(document, report.lets_python_load, target.converters)
    loaders = loaders_of(document, report)
    report.pending = quick
    verdicts = Verdicts(
        report, marks(document, report), loaders, mending_edit(document, report, loaders)
    )
    if document.tensors and not quick:
        # The full check has described every tensor, and the store would keep each description.
        document.tensors.free_memory()
    return verdicts


def _study_health(document: Document, target: Target) -> Verdicts:
    return _check_health(document, target, quick=_is_large(document))


def _study_values(document: Document, target: Target) -> Verdicts | None:
    """Run the full check on a large model, or return None for one whose first check was full."""
    return _check_health(document, target, quick=False) if _is_large(document) else None


def _study_safety(document: Document, _: Target) -> Any:
    from savedmodel_explorer.analysis.safety.scan import scan_document

    return scan_document(document)


def _study_remarks(document: Document, _: Target) -> Any:
    from savedmodel_explorer.analysis.browsing.remarks import object_remarks
    from savedmodel_explorer.model.vocabularies.listing import vocabularies_of

    remarks = object_remarks(document)
    has_vocabulary = bool(vocabularies_of(document))
    return remarks, has_vocabulary


_WORK: dict[Topic, Callable[[Document, Target], Any]] = {
    Topic.TOTALS: _study_totals,
    Topic.LAYERS: _study_layers,
    Topic.SAFETY: _study_safety,
    Topic.REMARKS: _study_remarks,
    Topic.HEALTH: _study_health,
    Topic.VALUES: _study_values,
}


def study(
    document: Document, topics: Collection[Topic], target: Target
) -> Iterator[tuple[Topic, Any]]:
    """Yield each topic with its answer, or with its error. One that fails stops no other."""
    for topic in Topic:
        if topic not in topics:
            continue
        try:
            answer = _WORK[topic](document, target)
        except jobs.Cancelled:
            raise
        except Exception as error:
            answer = portable(error)
        yield topic, answer


def study_model(where: Location) -> Iterator[tuple[Topic, Any]]:
    """Read a model and study every topic. The worker process runs this."""
    from savedmodel_explorer.analysis.checks.mixed_export import hashing_child
    from savedmodel_explorer.model.opening import read_document

    document = read_document(where)
    hashing_child(document)  # Starting the slow hash now has it ready for the health check.
    return study(document, list(Topic), Target())
