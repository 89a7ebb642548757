"""Check that the model runs on a machine that has one CPU and nothing else."""

import re
from collections.abc import Iterator

from savedmodel_explorer.analysis.checks.codes import Code
from savedmodel_explorer.analysis.checks.finding import Context, Evidence, Finding
from savedmodel_explorer.analysis.checks.op_uses import uses
from savedmodel_explorer.base.text import counted, listed
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.main_graph import answering_flow
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import every_layer
from savedmodel_explorer.model.ops.devices import is_foreign
from savedmodel_explorer.model.ops.view import BRANCH_OPS, Op
from savedmodel_explorer.model.refs import TOP_LEVEL, LayerRef, OpRef
from savedmodel_explorer.schema import op_table

_REWRITTEN = re.compile(
    r"Xla.*|_.*|AccumulateNV2|ExperimentalMapDataset|.*SparseMatrix.*|Segment.*V2"
    r"|Relayout.*|CopyToMesh.*"
)
"""The ops that run on a CPU with no listed kernel, as they are compiled or replaced first."""
_ONLY_CHANNELS_LAST = re.compile(
    r"(Max|Avg)Pool(V2|3D)?|Conv[23]D(BackpropInput(V2)?)?|DepthwiseConv2dNative"
    r"|DepthToSpace|SpaceToDepth"
)
"""The ops whose plain CPU kernel takes no channels-first data."""
_KERAS_2_CHANNELS_LAST = re.compile(
    r"(Max|Average)Pooling2D|(Separable)?Conv[123]D|Conv[13]DTranspose|DepthwiseConv1D"
)
"""The Keras 2 layers that hand channels-first data to those ops."""
_KERAS_3_CHANNELS_LAST = re.compile(r"Conv[123]DTranspose")
"""The same for Keras 3. In both, the other layers transpose the data, or use XLA."""


def pinned(context: Context) -> Iterator[Finding]:
    """Report ops that are pinned to a device that a plain machine lacks."""
    document = context.document
    # A checkpoint's graph is a record of its training, and nothing serves it.
    if not (document.is_servable or document.is_called_directly):
        return
    if not (computation := context.sound_graph()):
        return
    devices: dict[str, list[OpRef]] = {}
    for function, census in computation.census.items():
        in_function = function != TOP_LEVEL
        foreign = {device for device in census.devices if is_foreign(device, in_function)}
        if not foreign:
            continue
        for op in computation.ops(function):
            if op.device in foreign:
                devices.setdefault(op.device, []).append(OpRef(function, op.name))
    if devices:
        evidence = [
            Evidence(f"{device}: {listed((ref.name for ref in refs), 2)}", refs[0])
            for device, refs in devices.items()
        ]
        count = counted(sum(map(len, devices.values())), "op")
        message = f"The graph pins {count} to {listed(devices, 3)}, and fails where that is absent."
        yield Finding(Code.DEVICE_PINNED, message, evidence)


def lacks_cpu_kernel(kind: str) -> bool:
    """Say whether a stock op has no CPU kernel and is not rewritten into ops that have."""
    facts = op_table.facts_of(kind)
    return bool(facts and not facts.has_cpu_kernel and not _REWRITTEN.fullmatch(kind))


def _is_one_of_several_versions(op: Op) -> bool:
    """Say whether an op is in a branch, or in one of several implementations of a function.

    Keras saves a recurrent layer for the CPU and for the GPU, and one is picked at run time.
    """
    frames = [op.frame, *(call.frame for call in op.calls)]
    is_variant = any("api_implements" in frame.body.stored.attr for frame in frames)
    return is_variant or any(call.kind in BRANCH_OPS for call in op.calls)


def cpu_kernels(context: Context) -> Iterator[Finding]:
    """Report ops that the model must run and that have no CPU kernel."""
    document = context.document
    if not context.sound_graph():
        return
    is_frozen = document.is_called_directly
    every = uses(document, lacks_cpu_kernel)
    # A frozen graph has no signatures to go by, so any of its top-level ops may be run.
    needed = [use for use in every if use.entry or (is_frozen and use.op.is_top_level)]
    needed = [use for use in needed if not _is_one_of_several_versions(use.op)]
    if needed:
        kinds = listed(sorted({use.op.kind for use in needed}), 3)
        message = f"TensorFlow {op_table.releases()[-1].name} has no CPU kernel for {kinds}."
        yield Finding(Code.NO_CPU_KERNEL, message, [use.evidence for use in needed])


def _is_compiled(op: Op) -> bool:
    """Say whether an op is in a function that XLA compiles, which takes any layout."""
    return any(call.attribute("_XlaMustCompile") for call in op.calls)


def _is_channels_first(step: Step) -> bool:
    if not _ONLY_CHANNELS_LAST.fullmatch(step.kind) or _is_compiled(step.op):
        return False
    return step.attribute("data_format") in (b"NCHW", b"NCDHW")


def _channels_first_layers(document: Document) -> Iterator[Evidence]:
    """Yield the channels-first layers that the model's own Keras cannot run on a plain CPU."""
    if not document.has_keras_config:
        return
    is_keras_2 = document.keras_version.startswith(("1", "2"))
    failing = _KERAS_2_CHANNELS_LAST if is_keras_2 else _KERAS_3_CHANNELS_LAST
    for path, layer in every_layer(network_of(document).model.layers):
        is_first = layer.settings.get("data_format") == "channels_first"
        # Keras 2 compiles a grouped convolution with XLA.
        is_grouped = layer.settings.get("groups", 1) != 1
        if is_first and not is_grouped and layer.config and failing.fullmatch(layer.config.kind):
            yield Evidence("/".join(path), LayerRef(path))


def channels_first(context: Context) -> Iterator[Finding]:
    """Report ops and layers in the NCHW layout, which a CPU takes only with oneDNN."""
    document = context.document
    context.sound_graph()
    evidence = list(_channels_first_layers(document))
    # Where there are ops, they are what runs, so they take the place of the layers.
    if flow := answering_flow(document):
        steps = [step for step in flow.steps if _is_channels_first(step)]
        # Pooling comes first, because TensorFlow can rewrite some convolutions for a CPU.
        steps.sort(key=lambda step: "Pool" not in step.kind)
        evidence = [Evidence(step.path, step.op.ref) for step in steps]
    if evidence:
        names = listed(dict.fromkeys(item.text for item in evidence), 2)
        message = f"A CPU takes channels first (NCHW) only with oneDNN. It is used in {names}."
        fix = "Use a GPU, set TF_ENABLE_ONEDNN_OPTS=1, or build the model with channels_last."
        yield Finding(Code.NO_CPU_KERNEL, message, evidence, fix)


def impossible_casts(context: Context) -> Iterator[Finding]:
    """Report casts to or from a string, resource or variant, which no kernel does."""
    context.sound_graph()
    flow = answering_flow(context.document)
    if not flow:
        return
    evidence = []
    for step in flow.steps:
        if step.kind == "Cast":
            source, target = step.attribute("SrcT"), step.attribute("DstT")
            if source != target and {source, target} & {"string", "resource", "variant"}:
                text = f"The Cast op {step.path} turns {source} into {target}"
                evidence.append(Evidence(text, step.op.ref))
    if evidence:
        message = f"{evidence[0].text}, which no kernel does, so every call fails."
        fix = "Export again with an input_signature of the right dtype, or use tf.strings."
        yield Finding(Code.NO_CPU_KERNEL, message, evidence, fix)
