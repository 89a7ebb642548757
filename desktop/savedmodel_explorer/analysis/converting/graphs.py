"""Find the obstacles in a graph. Only what an output needs, and cannot be folded, counts."""

from collections import deque
from collections.abc import Iterator, Sequence

from savedmodel_explorer.analysis.converting.op_rules import SILENTLY_REMOVED, UNTRIED, objection_to
from savedmodel_explorer.analysis.converting.verdict import Conversion, Converter, Obstacle
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.main_graph import main_flow
from savedmodel_explorer.model.network.building import build_network
from savedmodel_explorer.model.network.layer import every_layer
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.view import BRANCH_OPS, VARIABLE_OPS
from savedmodel_explorer.model.refs import LayerRef
from savedmodel_explorer.model.walks import sources_first
from savedmodel_explorer.schema import op_table

_ONLY_READ = (*VARIABLE_OPS, "ReadVariableOp", "ResourceGather", "DisableCopyOnRead")
"""The stateful ops that a converter can fold, since it freezes the variables that they read."""


def _only_asserts(flow: Flow, step: Step) -> bool:
    """Say whether a step is an assertion, or a branch that guards one."""
    if step.kind == "Assert":
        return True
    branches = step.op.callees if step.kind in BRANCH_OPS else ()
    return any(inner.kind == "Assert" for name in branches for inner in flow.steps_of(name))


def _is_never_folded(step: Step) -> bool:
    """Say whether a step must be judged even if no input reaches it."""
    if step.kind in _ONLY_READ:
        return False
    # An inlined call has no inputs of its own, so it would always pass for a constant. Yet the
    # call itself is an obstacle to tf2onnx if XLA must compile it.
    if step.inlined:
        return True
    # A list may be made from constants alone, and still be an obstacle, as it is to TFLite when
    # its elements have a free size.
    if step.kind.startswith("TensorList"):
        return True
    facts = op_table.facts_of(step.kind)
    return not facts or facts.is_stateful


def _find_unfolded_steps(
    flow: Flow, results: Sequence[Step], controls: Sequence[Step]
) -> Iterator[Step]:
    """Yield what the results need, less the assertions and what depends on no input."""

    def sources(step: Step) -> list[Step]:
        if flow.is_input(step):
            return []
        waited = [other for other in step.controls if not _only_asserts(flow, other)]
        return [tensor.step for tensor in step.inputs] + waited

    roots = [*results, *(step for step in controls if not _only_asserts(flow, step))]
    varying: set[Step] = set()
    for step in sources_first(roots, sources, closes_loop=lambda step: step.closes_loop):
        is_fed = (
            flow.is_input(step)
            or step.kind == ARGUMENT
            or any(tensor.step in varying for tensor in step.inputs)
        )
        if is_fed or _is_never_folded(step):
            varying.add(step)
            yield step


def _walk_converted_steps(flow: Flow) -> Iterator[tuple[Step, Step]]:
    """Yield each step that a converter meets, with the step of the flow itself that runs it."""
    # Listing the steps fills in their inputs and controls, which _find_unfolded_steps follows.
    _ = flow.every_step
    results = [tensor.step for tensor in flow.outputs.values()]
    pending = deque((step, step) for step in _find_unfolded_steps(flow, results, flow.controls))
    seen = set()
    while pending:
        step, outermost = pending.popleft()
        yield step, outermost
        # The ops of an inlined call are already among the steps of its caller.
        if step.inlined:
            continue
        for name in step.op.callees:
            if name not in seen:
                seen.add(name)
                ends = flow.inliner.function(name)
                results = [tensor.step for tensor in ends.results]
                inner = _find_unfolded_steps(flow, results, ends.controls)
                pending += [(other, outermost) for other in inner]


def _layer_paths(document: Document) -> dict[object, tuple[str, ...]]:
    """Map each step, and each inlined call's frame, to the innermost layer that holds it."""
    paths: dict[object, tuple[str, ...]] = {}
    for path, layer in every_layer(build_network(document, {}, needs_steps=True).model.layers):
        paths |= dict.fromkeys([*layer.steps, *(step.op.frame for step in layer.steps)], path)
    return paths


def graph_conversion(document: Document, converter: Converter) -> Conversion:
    """Judge the ops of the main flow for one converter, and for TFLite of every signature."""
    first = main_flow(document)
    answer = Conversion()
    if first is None or document.flows is None:
        return Conversion(unknown=["a model without a signature"])
    # TFLite converts every signature, and tf2onnx only the default one, which is listed first.
    others = document.public_signatures[1:] if converter == Converter.TFLITE else []
    paths: dict[object, tuple[str, ...]] | None = None
    found: dict[tuple[str, str | None], Obstacle] = {}
    for flow in (first, *(document.flows.of_signature(other.key) for other in others)):
        for step, outermost in _walk_converted_steps(flow):
            if converter == Converter.ONNX and step.kind in SILENTLY_REMOVED:
                answer.warnings.append(
                    f"tf2onnx silently removes {step.kind}, so the answers may change."
                )
            objection = objection_to(converter, flow, step)
            if objection is UNTRIED:
                answer.unknown.append(step.kind)
            elif objection:
                # This builds a network, so it waits until an obstacle needs the name of a layer.
                if paths is None:
                    paths = _layer_paths(document)
                # An inlined call that is in no layer goes by the layer of the ops in its frame.
                path = paths.get(outermost) or paths.get(outermost.inlined)
                if path:
                    layer: str | None = "/".join(path)
                else:
                    scope, _, _ = outermost.path.rpartition("/")
                    layer = scope or None
                why, fix = objection
                if flow is not first:
                    why += f" It is in the signature {flow.entry.key}."
                    fix = (
                        f"Pass signature_keys={[first.entry.key]!r} to from_saved_model. Or: {fix}"
                    )
                ref = LayerRef(path) if path else step.op.ref
                # A further signature adds only the kinds of op that have no obstacle yet.
                if flow is first or all(kind != step.kind for kind, _ in found):
                    found.setdefault((step.kind, layer), Obstacle(step.kind, layer, why, fix, ref))
    answer.obstacles = list(found.values())
    return answer
