"""This module runs the ops view for a network: its ends, their types, and its cost."""

from collections.abc import Mapping

from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.layers.embeddings import weights_by_node, weights_by_op
from savedmodel_explorer.model.layers.from_scopes import ScopeReader
from savedmodel_explorer.model.layers.layer import Weight
from savedmodel_explorer.model.ops.cost import Cost
from savedmodel_explorer.model.ops.entries import EntryPoint
from savedmodel_explorer.model.ops.inference import Types
from savedmodel_explorer.model.ops.inlining import Inlined, Step
from savedmodel_explorer.model.ops.view import OpsView, Wire
from savedmodel_explorer.model.shapes import Size, TensorType
from savedmodel_explorer.schema import dtypes
from savedmodel_explorer.text import Shape, listed, shape_text

InputShapes = Mapping[str, Shape]


def with_shapes(inputs: dict[str, TensorType], wanted: InputShapes) -> dict[str, TensorType]:
    """A shape without a key is for the only input."""
    fixed = dict(inputs)
    for key, shape in wanted.items():
        key = next(iter(inputs)) if not key and len(inputs) == 1 else key
        if key not in inputs:
            cause = f"There is no input {key!r}" if key else "The shape names no input"
            raise wrong_call(cause, f"Use one of: {listed(inputs, 20) or '(none)'}.")
        try:
            fixed[key] = TensorType(inputs[key].dtype, shapes.merged(inputs[key].shape, shape))
        except ValueError:
            cause = f"The input {key} cannot have the shape {shape_text(shape)}"
            raise wrong_call(
                cause, f"It is {inputs[key].text}; only unknown sizes can be set."
            ) from None
    return fixed


class Traced:
    """This is what the ops of the main entry say, for some input shapes."""

    def __init__(
        self, document: Document, view: OpsView, entry: EntryPoint, wanted: InputShapes
    ) -> None:
        self._document, self._view, self.entry = document, view, entry
        self.types = Types(view)
        declared = {key: self._port_type(key, wire, "inputs") for key, wire in entry.inputs.items()}
        self.inputs = with_shapes(declared, wanted)
        if wanted:
            self.types = self._types_for(self.inputs)
        self.outputs = {
            key: self._port_type(key, wire, "outputs") for key, wire in entry.outputs.items()
        }

    def _port_type(self, key: str, wire: Wire, side: str) -> TensorType:
        known, signature = self.types.of(wire), self._document.signatures.get(self.entry.key)
        ports = (
            {} if signature is None else signature.inputs if side == "inputs" else signature.outputs
        )
        if key not in ports:
            return TensorType(known.dtype, known.shape)
        try:
            return TensorType(
                dtypes.base_dtype(ports[key].dtype), shapes.merged(known.shape, ports[key].shape)
            )
        except ValueError:
            return TensorType(dtypes.base_dtype(ports[key].dtype), known.shape)

    def _types_for(self, inputs: dict[str, TensorType]) -> Types:
        return Types(self._view, {self.entry.inputs[key]: t.shape for key, t in inputs.items()})

    def _costs(self, inlined: Inlined) -> dict[Step, Size]:
        """A free first axis is taken for the batch, and so is a fixed one that all ends share."""
        single = {
            k: t._replace(shape=(1, *t.shape[1:])) if t.shape and t.shape[0] is None else t
            for k, t in self.inputs.items()
        }
        costs = Cost(self._view, self._types_for(single)).of_steps(inlined.steps)
        ends = [t.shape for t in (*self.inputs.values(), *self.outputs.values()) if t.shape]
        batches = {shape[0] for shape in ends}
        batch = batches.pop() if len(batches) == 1 and len(ends) > 1 else None
        return {
            step: count // batch if count and batch and step.is_fed else count
            for step, count in costs.items()
        }

    def scopes(self) -> tuple[ScopeReader, dict[Step, Size]]:
        document, inlined = self._document, Inlined(self._view, self.entry)
        by_node, by_op = weights_by_node(document), weights_by_op(document)

        def weight_of(step: Step) -> Weight | None:
            if step in inlined.captures:
                return by_node.get(inlined.captures[step])
            return by_op.get(step.path) if step.op.is_top_level else None

        costs = self._costs(inlined)
        return ScopeReader(inlined, self.types, costs, weight_of), costs
