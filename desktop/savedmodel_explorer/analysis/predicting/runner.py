"""Pick the engine for a model, and report what each layer gives as it runs."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from savedmodel_explorer.analysis.calls.sample import Call, any_call
from savedmodel_explorer.analysis.predicting.prediction import LayerPath
from savedmodel_explorer.formats.tensor import Array
from savedmodel_explorer.inference.binding import value_of
from savedmodel_explorer.inference.declaring import Value
from savedmodel_explorer.inference.failures import cannot_predict
from savedmodel_explorer.inference.kernels.table import State
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.main_graph import graph_document, main_flow
from savedmodel_explorer.model.network.cached import network_of, network_with_steps
from savedmodel_explorer.model.network.layer import Layer, every_layer
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.model.signatures import Encoding
from savedmodel_explorer.schema import dtypes

Watcher = Callable[[LayerPath, list[Array]], None]


def _arrays(values: Sequence[Value]) -> list[Array]:
    """Return the values that are tensors as arrays, and leave out the rest, such as handles."""
    return [np.asarray(x) for x in map(value_of, values) if isinstance(x, np.ndarray | np.generic)]


def _layer_arrays(layer: Layer, outputs_by_step: Mapping[Step, Sequence[Value]]) -> list[Array]:
    """Pick a layer's tensors from the outputs of its steps. A dead step has no outputs."""
    values = []
    for step, index in layer.tensors:
        outputs = outputs_by_step[step]
        if index < len(outputs):
            values.append(outputs[index])
    return _arrays(values)


class _KerasRunner:
    def __init__(self, document: Document) -> None:
        from savedmodel_explorer.inference.keras_engine import KerasEngine

        network = network_of(document)
        if network.problems:
            raise network.problems[0].copy()
        self.engine = KerasEngine(document, network)
        self.layers = dict(every_layer(network.model.layers))

    def run(self, feeds: Mapping[str, Array], state: State, watch: Watcher) -> dict[str, Value]:
        paths = {layer: path for path, layer in self.layers.items()}
        return self.engine.run(
            feeds, state, lambda layer, values: watch(paths[layer], _arrays(values))
        )


class _GraphRunner:
    def __init__(self, call: Call, flow: Flow) -> None:
        from savedmodel_explorer.inference.graph_engine import GraphEngine

        document = call.document
        self._call = call
        self._flow = flow
        self.engine = GraphEngine(document, flow)
        # The layers hold steps of the main flow alone, so any other flow reports its ops.
        if flow is main_flow(document):
            network = network_with_steps(document)
            self.layers = dict(every_layer(network.model.layers))
        else:
            self.layers = {}

    def _empty_sparse_feeds(self) -> Iterator[tuple[str, Array]]:
        """Yield feeds that make each sparse input empty, since the user cannot give one."""
        for key, port in self._call.signature.inputs.items():
            if port.encoding == Encoding.SPARSE:
                # An unknown size is taken as 1, and an unknown rank as a vector.
                dense_shape = [size or 1 for size in port.shape or (1,)]
                no_indices = np.zeros((0, len(dense_shape)))
                no_values = np.zeros(0)
                parts = (no_indices, no_values, np.array(dense_shape))
                # The flow names each part of a sparse input by the input's key and its position.
                for position, (part, values) in enumerate(zip(port.parts, parts, strict=True)):
                    yield f"{key}/{position}", values.astype(dtypes.numpy_dtype(part.dtype))
            elif port.encoding == Encoding.COMPOSITE:
                raise cannot_predict([f"the composite input {key}"], "Call the model from Python.")

    def run(self, feeds: Mapping[str, Array], state: State, watch: Watcher) -> dict[str, Value]:
        layers_by_step: dict[Step, list[tuple[LayerPath, Layer]]] = {}
        # Where one step ends both, an inner layer is reported before the one that holds it.
        for path, layer in reversed(self.layers.items()):
            for step in {step for step, _ in layer.tensors}:
                layers_by_step.setdefault(step, []).append((path, layer))
        pending: dict[Layer, dict[Step, Sequence[Value]]] = {}

        def watch_layers(step: Step, outputs: Sequence[Value]) -> None:
            for path, layer in layers_by_step.get(step, ()):
                known = pending.setdefault(layer, {})
                known[step] = outputs
                if all(source in known for source, _ in layer.tensors):
                    del pending[layer]
                    watch(path, _layer_arrays(layer, known))

        def watch_ops(step: Step, outputs: Sequence[Value]) -> None:
            # Weights are left out, as no input feeds them. An Identity only repeats a value.
            if step in self._flow.fed and step.kind != "Identity":
                watch((step.path,), _arrays(outputs))

        every_feed = {**feeds, **dict(self._empty_sparse_feeds())}
        return self.engine.run(every_feed, state, watch_layers if layers_by_step else watch_ops)


def _flow_of(call: Call) -> Flow | None:
    document, key = call.document, call.signature.key
    # The call of a bare graph has a made-up signature, whose key is empty.
    if key and document.flows:
        return document.flows.of_signature(key)
    return main_flow(document)


def require_computation(document: Document) -> None:
    """Raise the reason why a model's files hold nothing to compute, if that is so."""
    if document.publisher and not document.has_keras_config:
        what = "a model whose network is in the code of its library, and not in its files"
        raise cannot_predict([what], "Export it as a SavedModel, which can be predicted.")
    if document.is_architecture_only:
        raise cannot_predict(["a model without weights"], "Open it together with its weights file.")
    if not document.has_keras_config and main_flow(document) is None:
        fix = "Open the whole model: a SavedModel with a signature, a .keras or an .h5 file."
        raise cannot_predict(["weights that come without a computation"], fix)


class Runner:
    """A model that is ready to compute. Making one raises if anything is in the way."""

    def __init__(self, opened: Document, signature: str | None) -> None:
        self.document = document = graph_document(opened)
        document.require(Part.GRAPH, Part.TENSORS)
        require_computation(document)
        self.call = any_call(document, signature)
        flow = None if document.has_keras_config else _flow_of(self.call)
        self._inner = _GraphRunner(self.call, flow) if flow else _KerasRunner(document)
        self.layers = self._inner.layers
        self.notes: dict[str, None] = {}
        """The remarks of every run so far. The dict serves as an ordered set."""
        self.is_random = False
        self.seconds = 0.0
        if obstacles := list(self._inner.engine.obstacles()):
            raise cannot_predict(obstacles)
        if flow and not flow.outputs:
            raise cannot_predict(["a graph in which no output was found"])
        if not flow and not self.call.inputs:
            what = "a model whose file does not say what it takes"
            raise cannot_predict([what], "Give it an Input layer, and save it again.")

    def run(self, feeds: Mapping[str, Array], watch: Watcher) -> dict[str, Array]:
        """Compute the outputs for some feeds, and show `watch` what each layer gives."""
        state = State()
        start = time.perf_counter()
        # A NaN or an overflow is a result like any other.
        with np.errstate(all="ignore"):
            outputs = self._inner.run(feeds, state, watch)
        self.seconds += time.perf_counter() - start
        self.notes |= state.notes
        self.is_random |= state.is_random
        non_tensors = [key for key, value in outputs.items() if not _arrays([value])]
        if non_tensors:
            raise cannot_predict(f"the output {key}, which is no tensor" for key in non_tensors)
        return {key: np.asarray(value) for key, value in outputs.items()}
