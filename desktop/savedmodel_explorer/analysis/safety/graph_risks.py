"""Find the ops of one meta graph that reach beyond their tensors."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from savedmodel_explorer.analysis.safety.op_effects import (
    EFFECTS,
    OPAQUE_OPS,
    SAVER_OPS,
    Effect,
    is_built_in,
    is_remote,
)
from savedmodel_explorer.analysis.safety.risk import Risk, RiskKind, When
from savedmodel_explorer.analysis.safety.timing import RESTORE, Route, Routes
from savedmodel_explorer.base.text import counted, shorten
from savedmodel_explorer.locating.guard import outside_target
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.paths import PathOrigin, Paths, PathSource
from savedmodel_explorer.model.ops.saver import RESTORE_OPS
from savedmodel_explorer.model.ops.view import Op
from savedmodel_explorer.schema import op_table

_VERBS = {
    RiskKind.READS_FILE: "reads",
    RiskKind.WRITES_FILE: "writes",
    RiskKind.NETWORK: "connects to",
}
_DEFAULT_SAVER_FILE = re.compile(r"model(_temp\w*/part|\.part)?")
"""Matches the file name that a TensorFlow 1 Saver has until another is fed, or that of a shard."""
_MOST_TARGETS = 8


def _path_origins(paths: Paths, op: Op, effect: Effect, at_load: bool) -> list[PathOrigin]:
    """List where the paths that an op takes, as inputs or as attributes, can come from."""
    # The op has no path of its own. A reader, for one, takes its files from a queue.
    if not effect.positions:
        return [PathOrigin(PathSource.COMPUTED)]
    origins: list[PathOrigin] = []
    for position in effect.positions:
        if isinstance(position, int):
            origins += paths.of(op.input(position), at_load)
            continue
        value = op.attribute(position)
        items = value if isinstance(value, list) else [value]
        for item in items:
            if isinstance(item, bytes):
                origins.append(PathOrigin(PathSource.CONSTANT, item.decode(errors="replace")))
    return list(dict.fromkeys(origins))


def _is_own_saver(op: Op, route: Route, origin: PathOrigin) -> bool:
    """Say whether an op only restores the model's weights, or is its saver's and never run."""
    if op.kind not in SAVER_OPS or origin.source != PathSource.SAVER:
        return False
    if not route.entry:
        return True
    return route.entry == RESTORE and op.kind in RESTORE_OPS


def _is_spare_saver(document: Document, op: Op, route: Route, origins: list[PathOrigin]) -> bool:
    """Say whether an op belongs to a Saver that nothing uses.

    A TensorFlow 1 graph keeps every Saver and warm start that was built in it.
    """
    if op.kind not in SAVER_OPS or route.entry or not op.is_top_level:
        return False
    # Signatures say which ops a model runs. Without them a caller may fetch any op, so only a
    # Saver that still has its default file name is passed over.
    is_default = any(_DEFAULT_SAVER_FILE.fullmatch(origin.text) for origin in origins)
    return is_default or bool(document.public_signatures)


def _is_harmless(effect: Effect, origin: PathOrigin) -> bool:
    if origin.source == PathSource.ASSET:
        return effect.kind == RiskKind.READS_FILE
    return effect.is_optional and origin.source == PathSource.CONSTANT and is_built_in(origin.text)


def _describe_target(origin: PathOrigin, kind: RiskKind) -> str:
    thing = "an address" if kind == RiskKind.NETWORK else "a file"
    start = f", starting with {origin.text}" if origin.text else ""
    return {
        PathSource.CONSTANT: origin.text or thing,
        PathSource.ASSET: f"its own assets/{origin.text}",
        PathSource.SAVER: "the model's own weights",
        PathSource.INPUT: f"{thing} that the caller names{start}",
        PathSource.COMPUTED: f"{thing} whose name is computed{start}",
    }[origin.source]


def _op_risks(document: Document, paths: Paths, op: Op, route: Route) -> Iterator[Risk]:
    effect = EFFECTS[op.kind]
    # No caller feeds an op that no signature runs, so its inputs are as they are at load.
    at_load = route.when == When.LOAD or not route.entry
    origins = _path_origins(paths, op, effect, at_load)
    # Python's restore feeds only the checkpoint's name, so an asset's constant keeps its own path.
    if route.entry == RESTORE and any(origin.source == PathSource.ASSET for origin in origins):
        origins = _path_origins(paths, op, effect, at_load=False)
    if _is_spare_saver(document, op, route, origins):
        return
    risky = [
        origin
        for origin in origins
        if not _is_harmless(effect, origin) and not _is_own_saver(op, route, origin)
    ]
    # Remote paths go first, so that no number of local ones can hide the use of the network.
    if len(risky) > _MOST_TARGETS:
        risky.sort(key=lambda origin: not is_remote(origin.text))
    for origin in risky[:_MOST_TARGETS]:
        message = (
            f"{op.kind} {_VERBS[effect.kind]} {shorten(_describe_target(origin, effect.kind))}."
        )
        # Unlike `public_signatures`, `signatures` includes the init op, so an export that offers
        # only methods gets this sentence too.
        if not route.entry and document.signatures:
            message += " No signature or method runs it."
        target = origin.text.removeprefix("file://") or None
        risk = Risk(effect.kind, route.when, route.to(op), message, target, op.ref)
        yield risk
        if effect.kind != RiskKind.NETWORK and is_remote(origin.text):
            message = f"{op.kind} leaves this machine for {shorten(origin.text)}."
            yield replace(risk, kind=RiskKind.NETWORK, message=message)
    if unlisted := risky[_MOST_TARGETS:]:
        message = f"{op.kind} also {_VERBS[effect.kind]} {counted(len(unlisted), 'other target')}."
        yield Risk(effect.kind, route.when, route.to(op), message, None, op.ref)


def file_risks(document: Document) -> Iterator[Risk]:
    """Yield reads, writes and connections, except those of the saver and of its assets."""
    if not (view := document.ops) or not (paths := document.paths):
        return
    routes = Routes(document, view)
    for op in view.ops_of_kind(EFFECTS.__contains__):
        # An op is reported once, for the earliest route on which it is a risk.
        for route in routes.of(op):
            if risks := list(_op_risks(document, paths, op, route)):
                yield from risks
                break


def asset_risks(document: Document) -> Iterator[Risk]:
    """Yield the assets that lead out of the model's folder, by name or by link."""
    folder = document.location.path
    if not document.owns_its_folder:
        return
    for asset in document.assets:
        linked = outside_target(asset.path, folder, document.graph_file) if asset.path else None
        # An asset has no path if its name alone leads out of the folder.
        if linked or not asset.path:
            target = str(linked or asset.filename)
            message = f"An asset leads out of the model's folder, to {shorten(target)}."
            yield Risk(RiskKind.READS_FILE, When.LOAD, f"asset {asset.filename}", message, target)


def opaque_risks(document: Document) -> Iterator[Risk]:
    """Yield one risk for each kind of op whose effects cannot be read, such as a custom op."""
    if not (view := document.ops):
        return
    routes = Routes(document, view)

    def is_opaque(kind: str) -> bool:
        return kind in OPAQUE_OPS or (op_table.is_custom(kind) and kind not in EFFECTS)

    first_of_kind: dict[str, Op] = {}
    for op in view.ops_of_kind(is_opaque):
        first_of_kind.setdefault(op.kind, op)
    for kind, op in first_of_kind.items():
        route = routes.of(op)[0]
        does = OPAQUE_OPS.get(kind, "is no op of stock TensorFlow, so what it does is unknown")
        yield Risk(RiskKind.OPAQUE, route.when, route.to(op), f"{kind} {does}.", ref=op.ref)


def denied_risks(document: Document, denied: Collection[str]) -> Iterator[Risk]:
    """Yield a risk for each op whose kind is on the user's denylist."""
    if not (view := document.ops) or not denied:
        return
    routes = Routes(document, view)
    for op in view.ops_of_kind(denied.__contains__):
        route = routes.of(op)[0]
        # An op with no known effect is put down as the worst kind, since the user forbade it.
        kind = EFFECTS[op.kind].kind if op.kind in EFFECTS else RiskKind.RUNS_CODE
        yield Risk(kind, route.when, route.to(op), f"{op.kind} is on your denylist.", ref=op.ref)
