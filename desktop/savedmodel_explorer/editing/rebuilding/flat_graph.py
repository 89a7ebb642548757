"""Write a flow out as one plain graph, with its calls inlined and nothing that it does not need."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.editing.edits import RefusedEdit
from savedmodel_explorer.editing.rebuilding.nodes import Names, listed_constant, node
from savedmodel_explorer.inference.graph_engine import GraphEngine
from savedmodel_explorer.inference.kernels.resources import Table
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step, Tensor
from savedmodel_explorer.model.ops.body import ABSENT, ARGUMENT
from savedmodel_explorer.model.ops.origins import ambiguous_variables, resource_name
from savedmodel_explorer.model.ops.view import PURE_SCATTERS, TABLE_OPS, VARIABLE_OPS, Op
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.model.walks import breadth_first
from savedmodel_explorer.schema import dtypes, messages

_READS = ("ReadVariableOp", "ResourceGather", "DisableCopyOnRead")
_WRITES = re.compile(
    r"Assign|(Resource)?(Scatter|Apply|SparseApply|StridedSliceAssign|CountUpTo)"
    r"|LookupTable(Insert|Remove)"
)
"""Matches the start of each kind of op that changes a variable or a table."""
_STALE_ATTRIBUTES = (
    "_class",
    "_output_shapes",
    "_handle_dtypes",
    "_handle_shapes",
    "_has_manual_control_dependencies",
)
"""TensorFlow's notes on an op in its old graph. `_class` names ops that may be gone or renamed."""
_DIGEST_LENGTH = 16


def writes(step: Step) -> bool:
    """Say whether a step changes a variable or a table."""
    return bool(_WRITES.match(step.kind)) and step.kind not in PURE_SCATTERS


class FlatGraph:
    """A new GraphDef that holds only the steps that a flow's outputs and effects need."""

    def __init__(self, document: Document, flow: Flow, inputs: Mapping[str, TensorType]) -> None:
        """Build the graph. Each input gets its type from `inputs`, and its key as its op's name."""
        self.document, self.flow = document, flow
        self.names = Names()
        self.graph = messages.GraphDef(versions=flow.inliner.view.meta.graph_def.versions)
        self._has_writes = any(map(writes, flow.every_step))
        self._waits: dict[Step, list[Step]] = {}
        """For each step, the steps that must run first, though they pass it no tensor."""
        finishing = self._effects(flow.controls)
        roots = [*(step for step, _ in flow.outputs.values()), *finishing]
        reached = list(breadth_first(roots, self._sources))
        needed = set(reached)
        # The inputs and outputs claim their names first, so that a clash renames the other op.
        self.inputs = {
            key: self.names.claim(key) for key, (step, _) in flow.inputs.items() if step in needed
        }
        self.outputs = {key: self.names.claim(key) for key in flow.outputs}
        self._placeholders = {flow.inputs[key]: name for key, name in self.inputs.items()}
        self.name_of = {tensor.step: name for tensor, name in self._placeholders.items()}
        self.output_types = {key: self._dtype(tensor) for key, tensor in flow.outputs.items()}
        for key, name in self.inputs.items():
            self.graph.node.append(
                node(name, "Placeholder", dtype=inputs[key].dtype, shape=inputs[key].shape)
            )
        self.steps = sorted(
            (step for step in reached if not flow.is_input(step)),
            key=lambda step: step.stored_order,
        )
        # An op that already has an output's name, as in a frozen graph, is that output itself.
        # Any other output is an Identity, as is one that must wait for the call's effects.
        output_ops: dict[Step, str] = {}
        for key, (step, index) in flow.outputs.items():
            if index == 0 and step.path == key and not flow.is_input(step) and not finishing:
                output_ops[step] = self.outputs[key]
        self.name_of |= {
            step: output_ops.get(step) or self.names.claim(step.path) for step in self.steps
        }
        self.nodes = {step: self._copy(step) for step in self.steps}
        for key, tensor in flow.outputs.items():
            if output_ops.get(tensor.step) != self.outputs[key]:
                taken = [self._name(tensor), *(f"^{self.name_of[step]}" for step in finishing)]
                self.graph.node.append(
                    node(self.outputs[key], "Identity", taken, T=self.output_types[key])
                )
        self.variables = self._merge_handles()
        """One handle for each of the graph's variables."""
        self._copy_functions()

    def _dtype(self, tensor: Tensor) -> str:
        dtype = dtypes.base_dtype(self.flow.types.of(tensor).dtype)
        if not dtype:
            raise RefusedEdit(f"the type of {shorten(tensor.step.path)} is not known")
        return dtype

    def _effects(self, controls: Sequence[Step]) -> list[Step]:
        """List the steps with an effect that some control inputs stand for.

        An op that only gathers others is replaced by those. So is a read in a flow that writes
        nothing, since it then gives the same value whenever it runs.
        """

        def is_gathering(step: Step) -> bool:
            return (
                bool(step.inlined)
                or step.kind == "NoOp"
                or (step.kind in _READS and not self._has_writes)
            )

        every = breadth_first(
            controls,
            lambda step: self.flow.inliner.link(step).controls if is_gathering(step) else (),
        )
        return [step for step in every if not is_gathering(step)]

    def _sources(self, step: Step) -> list[Step]:
        """List the steps that a step needs, and note those that it only waits for."""
        if self.flow.is_input(step):
            return []
        self._waits[step] = self._effects(self.flow.inliner.link(step).controls)
        return [*(source for source, _ in step.inputs), *self._waits[step]]

    def _name(self, tensor: Tensor) -> str:
        if tensor in self._placeholders:
            return self._placeholders[tensor]
        return f"{self.name_of[tensor.step]}:{tensor.output}".removesuffix(":0")

    def _copy(self, step: Step) -> "messages.NodeDef":
        if step.kind in (ARGUMENT, ABSENT):
            raise RefusedEdit(
                f"it needs {shorten(step.path) or 'an op'}, which the graph does not define"
            )
        # A loader feeds an asset's path to such an op, but the copy has no list of assets.
        if any(asset.tensor_name.partition(":")[0] == step.path for asset in self.document.assets):
            raise RefusedEdit(f"it opens an asset file in each call, through {shorten(step.path)}")
        copy = self.graph.node.add()
        copy.CopyFrom(step.op.node)
        copy.name = self.name_of[step]
        copy.device = ""
        copy.input[:] = [
            *map(self._name, step.inputs),
            *(f"^{self.name_of[other]}" for other in self._waits[step]),
        ]
        for name in _STALE_ATTRIBUTES:
            copy.attr.pop(name, None)
        if self._is_grouped_convolution(step):
            # TensorFlow would fuse it with its bias into an op that cannot compute groups. In the
            # source, a compiled function around it prevents that. Once inlined, it needs this mark.
            copy.attr["_grappler_do_not_remove"].b = True
        return copy

    def _is_grouped_convolution(self, step: Step) -> bool:
        if step.kind not in ("Conv2D", "Conv3D"):
            return False
        image, kernel = (self.flow.types.of(tensor).shape for tensor in step.inputs)
        channel_axis = 1 if step.attribute("data_format") in (b"NCHW", b"NCDHW") else -1
        if not image or not kernel:
            return False
        image_channels, channels_per_group = image[channel_axis], kernel[-2]
        return image_channels != channels_per_group

    def _merge_handles(self) -> list[Step]:
        """Make each later handle of a variable pass on its first one, and list those first ones.

        tf.saved_model.load would otherwise restore the variable for only one of its handles.
        """
        firsts: dict[str, Step] = {}
        for step in self.steps:
            if step.kind not in VARIABLE_OPS:
                continue
            first = firsts.setdefault(resource_name(step.op), step)
            if first is step:
                continue
            handle = self.nodes[step]
            inputs = [self.name_of[first], *handle.input]
            if step.kind == "VarHandleOp":
                handle.CopyFrom(node(handle.name, "Identity", inputs, T="resource"))
            else:
                dtype = dtypes.base_dtype(step.attribute("dtype"))
                handle.CopyFrom(node(handle.name, "RefIdentity", inputs, T=dtype))
        # Values are looked up by name, so one variable could get another's.
        if clashing := ambiguous_variables(self.flow.inliner.view) & firsts.keys():
            raise RefusedEdit(f"several variables go by the name {shorten(min(clashing))}")
        return list(firsts.values())

    def _copy_functions(self) -> None:
        view = self.flow.inliner.view

        def callees(function: str) -> list[str]:
            frame = view.frame(function)
            return [
                name for position in frame.body.op_positions for name in Op(frame, position).callees
            ]

        called = (name for step in self.steps for name in step.op.callees)
        for name in breadth_first(called, callees):
            self.graph.library.function.append(view.computation.function(name).SerializeToString())

    @once
    def resources(self) -> dict[str, object]:
        """Return the variables and the tables by name, as loading leaves them."""
        return GraphEngine(self.document, self.flow).stored_resources()

    def fill_tables(self) -> dict[Step, str]:
        """Put each table's entries into the graph. Return the op that fills each table."""
        fillers = {}
        for step in self.steps:
            if not TABLE_OPS.fullmatch(step.kind):
                continue
            table = self.resources.get(resource_name(step.op))
            handle = self.nodes[step]
            if not isinstance(table, Table) or not table.is_filled:
                raise RefusedEdit(
                    f"the table {shorten(step.path)} is not filled in a way that is read"
                )
            keys_name, values_name, fill_name = (
                self.names.claim(f"{handle.name}/{part}") for part in ("keys", "values", "fill")
            )
            keys = listed_constant(keys_name, list(table.entries), table.key_dtype)
            values = listed_constant(values_name, list(table.entries.values()), table.value_dtype)
            kind = "LookupTableImportV2" if step.kind.endswith("V2") else "LookupTableImport"
            fill = node(
                fill_name,
                kind,
                [handle.name, keys_name, values_name],
                Tin=table.key_dtype,
                Tout=table.value_dtype,
            )
            # Tables of one name are one table in a process, whichever models they come from.
            entries = b"".join(op.attr["value"].SerializeToString() for op in (keys, values))
            digest = hashlib.sha256(entries).hexdigest()
            shared_name = f"{resource_name(step.op)}_{digest[:_DIGEST_LENGTH]}"
            handle.attr["shared_name"].s = shared_name.encode()
            self.graph.node.extend([keys, values, fill])
            fillers[step] = fill.name
        return fillers
