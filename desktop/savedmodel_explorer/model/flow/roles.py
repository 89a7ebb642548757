"""Tell what each op is for, from what it is and what it reaches. Its name plays no part."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache

from savedmodel_explorer.model.flow.step import Step, Tensor, past_copies
from savedmodel_explorer.model.ops.body import ABSENT
from savedmodel_explorer.model.ops.view import PLACEHOLDER_OPS, VARIABLE_OPS
from savedmodel_explorer.model.walks import breadth_first
from savedmodel_explorer.schema import messages


class Role(StrEnum):
    """The purpose of an op in its graph."""

    FORWARD = "forward"
    """An op that helps to compute an output."""
    SAVING = "saving"
    """An op that saves, restores or initializes."""
    TRAINING = "training"
    """An op that computes a gradient, updates state, feeds a queue or writes a summary."""
    IDLE = "idle"
    """An op that checks something, orders other ops, or gives what nothing needs."""


SHAPE_OPS = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"})
"""The ops that read only the shape of their input, and none of its values."""

_SAVING = re.compile(
    r"Save(V2|Slices)?|Restore(V2|Slice)?|MergeV2Checkpoints|Sharded(Filename|Filespec)"
    r"|IsVariableInitialized|VarIsInitializedOp|InitializeTable\w*|LookupTable(Im|Ex)port(V2)?"
)
_TRAINING = re.compile(
    r"(Resource)?(Sparse)?Apply[A-Z]\w*|(Resource)?Scatter(Add|Sub|Update)|Assign(Add|Sub)\w*"
    r"|\w*Summary(V2)?|\w+Grad(V[0-9])?|BroadcastGradientArgs|\w+BackpropFilter(V2)?"
    r"|Queue(Enqueue|Close|Size)\w*|MakeIterator|\w+Dataset(V[0-9])?|IteratorToStringHandle"
)
_ASSIGNMENTS = ("Assign", "AssignVariableOp")
_INPUTS = re.compile(
    r"Placeholder(V2|WithDefault)?|IteratorGetNext(Sync)?|QueueDequeue(Many|UpTo)?(V2)?"
)
_NO_RESULT = frozenset(
    {"Const", "Switch", "RefSwitch", "Exit", "NoOp", "Assert", ABSENT, "PlaceholderWithDefault"}
    | {*VARIABLE_OPS, *PLACEHOLDER_OPS}
)
_SEED_OP = re.compile(r"(.*/)?grad_ys_[0-9]+(/Const)?")
"""tf.gradients gives this name to the op from which a backward pass starts."""


@lru_cache(4096)
def role_by_kind(kind: str) -> Role | None:
    """Return SAVING or TRAINING for a kind of op that serves only that, and else None."""
    if _SAVING.fullmatch(kind):
        return Role.SAVING
    return Role.TRAINING if _TRAINING.fullmatch(kind) else None


@lru_cache(4096)
def takes_input(kind: str) -> bool:
    """Say whether data enters a graph by this kind of op: a placeholder, iterator or queue."""
    return bool(_INPUTS.fullmatch(kind))


def readers_of(steps: Iterable[Step], controls: bool = False) -> dict[Step, list[Step]]:
    """List for each step those that take one of its outputs, or also those that wait for it."""
    readers: dict[Step, list[Step]] = {}
    for step in steps:
        sources = [source for source, _ in step.inputs]
        for source in dict.fromkeys([*sources, *step.controls] if controls else sources):
            readers.setdefault(source, []).append(step)
    return readers


def conditional_steps(steps: Sequence[Step]) -> set[Step]:
    """Find the steps inside a branch or a loop of TensorFlow 1's kind, which has no functions."""
    depths: dict[Step, int] = {}
    if not any(step.kind in ("Switch", "RefSwitch") for step in steps):
        return set()
    for step in steps:
        sources = [*(source for source, _ in step.inputs), *step.controls]
        depth = max((depths.get(source, 0) for source in sources), default=0)
        kind = step.kind.removeprefix("Ref")
        of_loop = any(source.closes_loop or source.kind == "LoopCond" for source in sources)
        if kind == "Enter" or (kind == "Switch" and not of_loop):
            depth += 1
        elif kind == "Exit" or (kind == "Merge" and not of_loop):
            depth = max(0, depth - 1)
        depths[step] = depth
    return {step for step, depth in depths.items() if depth}


def _constant(tensor: Tensor) -> "messages.TensorProto | None":
    step = past_copies(tensor).step
    value = step.attribute("value") if step.kind == "Const" else None
    return value if isinstance(value, messages.TensorProto) else None


def _is_gradient_seed(step: Step, readers: Mapping[Step, list[Step]]) -> bool:
    """A backward pass starts by filling ones in the shape of a loss, which nothing else reads."""
    if step.kind in ("Fill", "Const") and _SEED_OP.fullmatch(step.op.name):
        return True
    if step.kind != "Fill" or len(step.inputs) != 2:
        return False
    one = _constant(step.inputs[1])
    if one is None or [*one.float_val, *one.double_val] != [1.0]:
        return False
    if (sizes := _constant(step.inputs[0])) is not None:
        return [dim.size for dim in sizes.tensor_shape.dim] == [0]
    shape = step.inputs[0].step
    if shape.kind != "Shape" or not shape.inputs or takes_input(shape.inputs[0].step.kind):
        return False
    others = readers[shape.inputs[0].step]
    return all(other.kind in SHAPE_OPS or role_by_kind(other.kind) for other in others)


class BareGraph:
    """The inputs, the outputs and each op's role in a graph that names no outputs."""

    def __init__(self, steps: Sequence[Step], named: Container[Step]) -> None:
        """`steps` are all that the graph has, sources first. A caller can fetch the `named`."""
        self._steps = steps
        self._named = named
        self._readers = readers_of(steps)
        self._inputs = [step for step in steps if takes_input(step.kind) and step in named]
        self._fed = set(breadth_first(self._inputs, self._readers_of))
        has_gradients = any(role_by_kind(step.kind) == Role.TRAINING for step in steps)
        candidates = steps if has_gradients else ()
        self._seeds = {step for step in candidates if _is_gradient_seed(step, self._readers)}
        self.roles = self._roles_from_sources()
        self._add_gradient_helpers()
        self.outputs = self._ends()
        forward = breadth_first(self.outputs, lambda step: [s for s, _ in step.inputs])
        self.roles |= dict.fromkeys(forward, Role.FORWARD)
        self._add_roles_from_readers()
        needed = set(breadth_first(self.outputs, _sources))
        if not self.outputs:
            needed = {step for step in self._inputs if self.roles[step] != Role.SAVING}
        self.inputs = [step for step in self._inputs if step in needed]

    def is_forward(self, step: Step) -> bool:
        return self.roles[step] == Role.FORWARD

    def _readers_of(self, step: Step) -> Sequence[Step]:
        return self._readers.get(step, ())

    def _own_role(self, step: Step) -> Role | None:
        if step.kind in _ASSIGNMENTS:
            has_data = any(source in self._fed for source, _ in step.inputs[1:])
            return Role.TRAINING if has_data else Role.SAVING
        if step.kind == ABSENT:
            return Role.IDLE
        return Role.TRAINING if step in self._seeds else role_by_kind(step.kind)

    def _roles_from_sources(self) -> dict[Step, Role]:
        """What takes a gradient or a restored value is no part of the forward pass."""
        roles: dict[Step, Role] = {}
        for step in self._steps:
            # A queue's or an iterator's next batch is where the forward pass begins.
            sources = () if takes_input(step.kind) else step.inputs
            inherited = next((roles[source] for source, _ in sources if source in roles), None)
            if Role.SAVING in map(roles.get, step.controls) and step.kind == "Identity":
                inherited = inherited or Role.SAVING
            if role := inherited or self._own_role(step):
                roles[step] = role
        return roles

    def _add_gradient_helpers(self) -> None:
        """The backward pass also has ops that take only forward tensors, such as their shapes.

        Unlike the loss, which only that pass may read too, they are made after its seed.
        """
        if not self._seeds:
            return
        start = min(seed.stored_order for seed in self._seeds)
        for step in reversed(self._steps):
            readers = self._readers_of(step)
            is_late = step.stored_order > start or step.kind in SHAPE_OPS
            if readers and is_late and not takes_input(step.kind):
                only_trains = all(self.roles.get(reader) == Role.TRAINING for reader in readers)
                if only_trains and not any("Summary" in reader.kind for reader in readers):
                    self.roles.setdefault(step, Role.TRAINING)

    def _ends(self) -> list[Step]:
        """List the steps that depend on an input and whose values no forward step reads."""
        plain = [step for step in self._steps if step not in self.roles]
        read = {source for step in plain for source, _ in step.inputs}
        # An op that is only waited for is a step of a branch or an assertion, and no result.
        read.update(s for step in self._steps if step.kind != "NoOp" for s in step.controls)
        computes_alone = not self._fed and not any(s.kind in VARIABLE_OPS for s in self._steps)
        ends = [
            step
            for step in plain
            if step not in read and step.inputs and (step in self._fed or computes_alone)
            if step.kind not in _NO_RESULT and not step.closes_loop and step in self._named
            if not self._only_supplies(step)
        ]
        # A tensor inside a loop cannot be fetched, and one inside a branch not always.
        conditional = conditional_steps(self._steps)
        fetchable = [step for step in ends if step not in conditional]
        return sorted(fetchable or ends, key=lambda step: step.stored_order)

    def _only_supplies(self, step: Step) -> bool:
        """Say whether a step is there only for a saver, an input pipeline or an update."""
        readers = self._readers_of(step)
        return bool(readers) and all(
            self.roles.get(reader) == Role.SAVING or _stores_its_input(reader) for reader in readers
        )

    def _add_roles_from_readers(self) -> None:
        readers: Mapping[Step, list[Step]] = readers_of(self._steps, controls=True)
        for step in reversed(self._steps):
            if step not in self.roles:
                later = {self.roles.get(reader) for reader in readers.get(step, ())}
                waited = {self.roles.get(source) for source in step.controls}
                known = later if later - {None, Role.IDLE} else waited
                fitting = (role for role in (Role.TRAINING, Role.SAVING) if role in known)
                self.roles[step] = next(fitting, Role.IDLE)


def _sources(step: Step) -> list[Step]:
    if takes_input(step.kind):
        return []
    return [*(source for source, _ in step.inputs), *step.controls]


def _stores_its_input(step: Step) -> bool:
    return step.kind.startswith(("Assign", "QueueEnqueue")) or "Dataset" in step.kind
