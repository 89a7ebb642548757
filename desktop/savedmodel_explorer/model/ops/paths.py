"""Say where a path that an op opens comes from."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.base.text import shorten
from savedmodel_explorer.model.assets import Asset
from savedmodel_explorer.model.ops.body import ARGUMENT
from savedmodel_explorer.model.ops.origins import origins, resource_name
from savedmodel_explorer.model.ops.saver import ASSIGN_OPS
from savedmodel_explorer.model.ops.view import VARIABLE_OPS, Op, OpOutput, OpsView
from savedmodel_explorer.schema import messages

_JOINS = ("StringJoin", "Add", "AddV2")
_KEEPING_FIRST_INPUT = ("ShardedFilename", "ShardedFilespec", "Reshape", "Squeeze", "ExpandDims")
_DEEPEST = 16
"""A path that is built in more steps counts as COMPUTED, which also ends any cycle."""
_MOST_TEXTS = 64
"""The most alternatives that a constant or a join lists. Any more count as COMPUTED."""
_LONGEST_PATH = 4096
"""A joined text is cut to this length, since each join of a text with itself doubles it."""


class PathSource(StrEnum):
    """The kinds of place that a path can come from."""

    CONSTANT = "constant"
    ASSET = "asset"
    SAVER = "saver"
    INPUT = "input"
    COMPUTED = "computed"


class PathOrigin(NamedTuple):
    """One place that a path can come from, with what is known of its text."""

    source: PathSource
    text: str = ""
    """The path of a constant, the name of an asset, or the known start of another path."""


_COMPUTED = PathOrigin(PathSource.COMPUTED)


class Paths:
    """A finder of where the paths in a graph come from, which keeps its answers."""

    def __init__(self, view: OpsView, assets: Sequence[Asset]) -> None:
        self._view = view
        self._assets = assets
        # The loader feeds these tensors with the paths of the assets and of the checkpoint.
        self._fed = {
            view.output_named(asset.tensor_name): PathOrigin(PathSource.ASSET, asset.filename)
            for asset in assets
        }
        if filename := view.meta.saver_def.filename_tensor_name:
            self._fed[view.output_named(filename)] = PathOrigin(PathSource.SAVER)
        self._known: dict[tuple[OpOutput, bool], list[PathOrigin]] = {}
        """The answers so far, by tensor and `at_load`."""

    def of(self, op_output: OpOutput, at_load: bool = True, depth: int = 0) -> list[PathOrigin]:
        """List every origin that the path in a tensor can have.

        Only loading feeds an asset's constant. Later it holds the path that was exported.
        """
        if depth > _DEEPEST:
            return [_COMPUTED]
        if (op_output, at_load) not in self._known:
            roots = origins(self._view, op_output, self._fed)
            paths = (
                path for root in roots for path in self._classify_root(root, at_load, depth + 1)
            )
            self._known[op_output, at_load] = list(dict.fromkeys(paths)) or [_COMPUTED]
        return self._known[op_output, at_load]

    def _classify_root(self, root: OpOutput, at_load: bool, depth: int) -> list[PathOrigin]:
        """List the origins of the path in a tensor that is no copy of another."""
        op, kind = root.op, root.op.kind
        holds_exported_path = kind == "Const" and not at_load
        if root in self._fed and not holds_exported_path:
            return [self._fed[root]]
        if kind == "Const" and isinstance(value := op.attribute("value"), messages.TensorProto):
            texts = _constant_texts(value)
            known = [PathOrigin(PathSource.CONSTANT, text) for text in texts[:_MOST_TEXTS]]
            if len(texts) > _MOST_TEXTS:
                known.append(_COMPUTED)
            return known
        if kind == ARGUMENT:
            return [self._classify_argument(op)]
        if kind.startswith("Placeholder"):
            # Only a PlaceholderWithDefault has an input, which is its default.
            defaults = self._of_each(op.inputs, at_load, depth)
            return [*defaults, PathOrigin(PathSource.INPUT)]
        if kind in _JOINS:
            return self._follow_join(op, at_load, depth)
        if kind in VARIABLE_OPS:
            op_outputs = self._assigned_values.get(resource_name(op), [])
        elif kind == "Pack":
            op_outputs = op.inputs
        elif kind in _KEEPING_FIRST_INPUT and op.inputs:
            op_outputs = [op.input(0)]
        else:
            op_outputs = []
        return self._of_each(op_outputs, at_load, depth) or [_COMPUTED]

    def _of_each(self, op_outputs: list[OpOutput], at_load: bool, depth: int) -> list[PathOrigin]:
        """List the origins of several tensors, one after another."""
        return [path for op_output in op_outputs for path in self.of(op_output, at_load, depth)]

    def _classify_argument(self, argument: Op) -> PathOrigin:
        node = self._view.capture_of(argument)
        nodes = self._view.meta.object_graph_def.nodes
        if node is None:
            return PathOrigin(PathSource.INPUT)
        if 0 <= node < len(nodes) and nodes[node].HasField("asset"):
            index = nodes[node].asset.asset_file_def_index
            if 0 <= index < len(self._assets):
                return PathOrigin(PathSource.ASSET, self._assets[index].filename)
        return _COMPUTED

    def _follow_join(self, op: Op, at_load: bool, depth: int) -> list[PathOrigin]:
        """List the origins of the path that an op joins from its inputs."""
        stored = op.attribute("separator")
        separator = stored.decode(errors="replace") if isinstance(stored, bytes) else ""
        paths = self.of(op.input(0), at_load, depth)
        for op_output in op.inputs[1:]:
            endings = self.of(op_output, at_load, depth)
            joined = (_join(path, separator, ending) for path in paths for ending in endings)
            paths = list(dict.fromkeys(joined))
            if len(paths) > _MOST_TEXTS:
                return [_COMPUTED]
        return paths

    @once
    def _assigned_values(self) -> dict[str, list[OpOutput]]:
        """List the values that any op gives to each variable that holds text."""
        values: dict[str, list[OpOutput]] = {}
        for op in self._view.ops_of_kind(lambda kind: kind in ASSIGN_OPS):
            if "string" in (op.attribute("dtype"), op.attribute("T")):
                for handle, _ in origins(self._view, op.input(0)):
                    values.setdefault(resource_name(handle), []).append(op.input(1))
        return values


def _constant_texts(value: "messages.TensorProto") -> list[str]:
    """List a constant's strings, or none if they are packed in tensor_content and so unknown."""
    if value.tensor_content:
        return []
    # A constant that lists no values is filled with empty strings.
    return [text.decode(errors="replace") for text in value.string_val] or [""]


def _join(path: PathOrigin, separator: str, ending: PathOrigin) -> PathOrigin:
    """Return the origin of a path with an ending added.

    An asset's or a saver's path stays one only if the ending cannot climb out of its folder.
    """
    text = separator + ending.text
    if path.source == PathSource.CONSTANT:
        if ending.source == PathSource.CONSTANT:
            return path._replace(text=shorten(path.text + text, _LONGEST_PATH))
        is_input = ending.source == PathSource.INPUT
        return PathOrigin(PathSource.INPUT if is_input else PathSource.COMPUTED, path.text)
    # A final dot counts too, since the next ending could add the second dot of "..".
    climbs = ending.source != PathSource.CONSTANT or ".." in text or text.endswith(".")
    return _COMPUTED if climbs and path.source in (PathSource.ASSET, PathSource.SAVER) else path
