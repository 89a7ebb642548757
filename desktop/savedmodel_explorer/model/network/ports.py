"""Give the types at the ends of a flow, and its cost, for some input shapes."""

from collections.abc import Mapping

from savedmodel_explorer.base.text import Shape, listed, shape_text
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.model import shapes
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.cost import step_costs
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.shapes import Size, TensorType
from savedmodel_explorer.model.signatures import Port
from savedmodel_explorer.schema import dtypes

InputShapes = Mapping[str, Shape]


def with_shapes(
    inputs: dict[str, TensorType], wanted: InputShapes, is_binding: bool = True
) -> dict[str, TensorType]:
    """Return the inputs with the wanted shapes. A shape without a key is for the only input.

    Where the declared shapes are not binding, any other may take their place.
    """
    fixed = dict(inputs)
    for key, shape in wanted.items():
        if not key and len(inputs) == 1:
            key = next(iter(inputs))
        if key not in inputs:
            cause = f"There is no input {key!r}" if key else "The shape names no input"
            raise wrong_call(cause, f"Use one of: {listed(inputs, 20) or '(none)'}.")
        try:
            declared = inputs[key].shape if is_binding else None
            fixed[key] = TensorType(inputs[key].dtype, shapes.merged(declared, shape))
        except ValueError:
            cause = f"The input {key} cannot have the shape {shape_text(shape)}"
            raise wrong_call(
                cause, f"It is {inputs[key].text}; only unknown sizes can be set."
            ) from None
    return fixed


def _with_port(known: TensorType, port: Port | None) -> TensorType:
    """Take a signature's dtype for a tensor, and its sizes too unless they contradict the graph."""
    # The graph gives no dtype for a tensor that it lacks, but the signature still states one.
    dtype = dtypes.base_dtype(port.dtype) if port else known.dtype
    try:
        return TensorType(dtype, shapes.merged(known.shape, port.shape if port else None))
    except ValueError:
        return TensorType(dtype, known.shape)


def _with_free_batch_as_one(shape: Shape) -> Shape:
    if shape and shape[0] is None:
        return (1, *shape[1:])
    return shape


class Ports:
    """The types of a flow's inputs and outputs, for the wanted input shapes."""

    def __init__(self, document: Document, flow: Flow, wanted: InputShapes) -> None:
        self.flow = flow
        signature = document.signatures.get(flow.entry.key)
        input_ports = signature.inputs if signature else {}
        output_ports = signature.outputs if signature else {}
        declared = {
            key: _with_port(self._declared_type(tensor, bool(wanted)), input_ports.get(key))
            for key, tensor in flow.inputs.items()
        }
        self.inputs = with_shapes(declared, wanted)
        sizes = {key: known.shape for key, known in self.inputs.items()}
        self.types = flow.types_for(sizes) if wanted else flow.types
        self.outputs = {
            key: _with_port(self.types.of_output(op_output), output_ports.get(key))
            for key, op_output in flow.entry.outputs.items()
        }

    def _declared_type(self, tensor: Tensor, is_resized: bool) -> TensorType:
        """Return the type that an input declares.

        Only a placeholder's `shape` attribute limits resizing, and not its `_output_shapes`.
        """
        known = self.flow.types.of(tensor)
        if not is_resized or not tensor.step.kind.startswith("Placeholder") or known.shape is None:
            return known
        own = tensor.step.attribute("shape")
        # An empty shape sets no limit, since old graphs store an unknown shape that way.
        return known._replace(shape=own if own and isinstance(own, tuple) else None)

    def costs_of_one_example(
        self, inputs: Mapping[str, TensorType]
    ) -> tuple[dict[Step, Size], bool]:
        """Return the cost of each step, and whether some op cannot take these inputs.

        A free first axis is taken for the batch, and so is a fixed one that all ends share.
        """
        types = self.flow.types_for(
            {key: _with_free_batch_as_one(known.shape) for key, known in inputs.items()}
        )
        costs = step_costs(self.flow, types)
        if batch := self._fixed_batch_size(inputs):
            # A step that no input feeds costs the same for any batch, so it is not divided.
            fed = self.flow.fed
            costs = {
                step: cost // batch if cost and step in fed else cost
                for step, cost in costs.items()
            }
        return costs, types.has_misfit

    def _fixed_batch_size(self, inputs: Mapping[str, TensorType]) -> Size:
        """Return the size of the first axis, if two or more ends have one and all agree."""
        input_sizes = [known.shape[0] for known in inputs.values() if known.shape]
        output_sizes = [known.shape[0] for known in self.outputs.values() if known.shape]
        sizes = input_sizes + output_sizes
        if input_sizes and len(sizes) > 1 and len(set(sizes)) == 1:
            return sizes[0]
        return None
