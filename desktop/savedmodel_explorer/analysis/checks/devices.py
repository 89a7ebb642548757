"""Will the model run on a machine that has one CPU and nothing else?"""

import re
from collections.abc import Iterator

from savedmodel_explorer import jobs
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.analysis.checks.op_uses import uses
from savedmodel_explorer.model.ops.devices import is_foreign
from savedmodel_explorer.model.ops.view import BRANCH_OPS, Op
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.schema import op_table
from savedmodel_explorer.text import counted, listed

_REWRITTEN = re.compile(
    r"Xla.*|_.*|AccumulateNV2|ExperimentalMapDataset|.*SparseMatrix.*|Segment.*V2"
    r"|Relayout.*|CopyToMesh.*"
)
"""These run on a CPU although no kernel is listed: they are compiled or replaced first."""


def pinned(context: Context) -> Iterator[Finding]:
    document = context.document
    # A checkpoint's graph is a record of its training, and nothing serves it.
    if not (document.is_servable or document.is_called_directly):
        return
    if not (computation := context.sound_graph()):
        return
    devices: dict[str, list[OpRef]] = {}
    for function in jobs.each((TOP_LEVEL, *computation.positions)):
        ops = computation.ops(function)
        named = {op.device for op in ops}
        if foreign := {device for device in named if is_foreign(device, function != TOP_LEVEL)}:
            for op in (op for op in ops if op.device in foreign):
                devices.setdefault(op.device, []).append(OpRef(function, op.name))
    if devices:
        evidence = [
            Evidence(f"{device}: {listed((ref.name for ref in refs), 2)}", refs[0])
            for device, refs in devices.items()
        ]
        count = counted(sum(map(len, devices.values())), "op")
        message = f"The graph pins {count} to {listed(devices, 3)}, and fails where that is absent."
        yield Finding("device-pinned", message, evidence)


def lacks_cpu_kernel(kind: str) -> bool:
    facts = op_table.facts_of(kind)
    return bool(facts and not facts.has_cpu_kernel and not _REWRITTEN.fullmatch(kind))


def _is_one_of_several_versions(op: Op) -> bool:
    """Keras saves a recurrent layer for the CPU and for the GPU, and one is picked at run time."""
    frames = [op.frame, *(call.frame for call in op.calls)]
    is_variant = any("api_implements" in frame.body.stored.attr for frame in frames)
    return is_variant or any(call.kind in BRANCH_OPS for call in op.calls)


def cpu_kernels(context: Context) -> Iterator[Finding]:
    document = context.document
    if not context.sound_graph():
        return
    is_frozen = document.is_called_directly
    every = uses(document, lacks_cpu_kernel)
    needed = [use for use in every if use.entry or (is_frozen and use.op.is_top_level)]
    if needed := [use for use in needed if not _is_one_of_several_versions(use.op)]:
        kinds = listed(sorted({use.op.kind for use in needed}), 3)
        message = f"TensorFlow {op_table.releases()[-1].name} has no CPU kernel for {kinds}."
        yield Finding("no-cpu-kernel", message, [use.evidence for use in needed])
