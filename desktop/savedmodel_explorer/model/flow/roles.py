"""Tell what each op is for, from what it is and what it reaches.

The only name that plays a part is the one that TensorFlow itself gives to a gradient's seed.
"""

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
"""Matches the kinds of op that save, restore or initialize."""
_TRAINING = re.compile(
    r"(Resource)?(Sparse)?Apply[A-Z]\w*|(Resource)?Scatter(Add|Sub|Update)|Assign(Add|Sub)\w*"
    r"|\w*Summary(V2)?|\w+Grad(V[0-9])?|BroadcastGradientArgs|\w+BackpropFilter(V2)?"
    r"|Queue(Enqueue|Close|Size)\w*|MakeIterator|\w+Dataset(V[0-9])?|IteratorToStringHandle"
)
"""Matches the kinds of op for updates, summaries, gradients and input pipelines."""
_ASSIGNMENTS = ("Assign", "AssignVariableOp")
_INPUTS = re.compile(
    r"Placeholder(V2|WithDefault)?|IteratorGetNext(Sync)?|QueueDequeue(Many|UpTo)?(V2)?"
)
_NO_RESULT = frozenset(
    {"Const", "Switch", "RefSwitch", "Exit", "NoOp", "Assert", ABSENT, "PlaceholderWithDefault"}
    | {*VARIABLE_OPS, *PLACEHOLDER_OPS}
)
"""The kinds of op that never count as an output of a graph.

A loop has an Exit for each of its variables, so even its counter leaves one that nothing reads.
"""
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
        if controls:
            sources += step.controls
        for source in dict.fromkeys(sources):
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
        # A loop has a Switch and a Merge of its own, but its Enter and Exit already count for it.
        of_loop = any(source.closes_loop or source.kind == "LoopCond" for source in sources)
        if kind == "Enter" or (kind == "Switch" and not of_loop):
            depth += 1
        elif kind == "Exit" or (kind == "Merge" and not of_loop):
            depth = max(0, depth - 1)
        depths[step] = depth
    return {step for step, depth in depths.items() if depth}


def _constant_value(tensor: Tensor) -> "messages.TensorProto | None":
    step = past_copies(tensor).step
    value = step.attribute("value") if step.kind == "Const" else None
    return value if isinstance(value, messages.TensorProto) else None


def _is_gradient_seed(step: Step, readers: Mapping[Step, list[Step]]) -> bool:
    """Say whether a backward pass starts at this step.

    A pass starts by filling ones in the shape of a loss, which nothing else reads.
    """
    if step.kind in ("Fill", "Const") and _SEED_OP.fullmatch(step.op.name):
        return True
    if step.kind != "Fill" or len(step.inputs) != 2:
        return False
    shape_input, value_input = step.inputs
    value = _constant_value(value_input)
    if value is None or [*value.float_val, *value.double_val] != [1.0]:
        return False
    if (sizes := _constant_value(shape_input)) is not None:
        # An empty vector of sizes is the shape of a scalar loss.
        return [dim.size for dim in sizes.tensor_shape.dim] == [0]
    shape = shape_input.step
    if shape.kind != "Shape" or not shape.inputs:
        return False
    loss = shape.inputs[0].step
    # An input is no loss, even if only its shape is read.
    if takes_input(loss.kind):
        return False
    # Ops that serve only training or saving, such as a summary, may read the loss's value.
    return all(reader.kind in SHAPE_OPS or role_by_kind(reader.kind) for reader in readers[loss])


class BareGraph:
    """The inputs, the outputs and each op's role in a graph that names no outputs."""

    def __init__(self, steps: Sequence[Step], named: Container[Step]) -> None:
        """Work out the roles of all a graph's `steps`, which come sources first.

        The `named` steps are those that a caller can feed or fetch.
        """
        self._steps = steps
        self._named = named
        self._readers = readers_of(steps)
        self._inputs = [step for step in steps if takes_input(step.kind) and step in named]
        self._fed = set(breadth_first(self._inputs, self._readers_of))
        # A forward pass may fill a tensor with ones too, so that alone makes no seed.
        has_gradients = any(role_by_kind(step.kind) == Role.TRAINING for step in steps)
        candidates = steps if has_gradients else ()
        self._seeds = {step for step in candidates if _is_gradient_seed(step, self._readers)}
        self.roles = self._roles_from_sources()
        self._add_gradient_helpers()
        self.outputs = self._find_outputs()
        forward = breadth_first(self.outputs, lambda step: [source for source, _ in step.inputs])
        self.roles |= dict.fromkeys(forward, Role.FORWARD)
        self._add_roles_from_readers()
        needed = set(breadth_first(self.outputs, _needed_sources))
        if not self.outputs:
            # All inputs count then, apart from a saver's, such as the name of its file.
            needed = {step for step in self._inputs if self.roles[step] != Role.SAVING}
        self.inputs = [step for step in self._inputs if step in needed]

    def is_forward(self, step: Step) -> bool:
        return self.roles[step] == Role.FORWARD

    def _readers_of(self, step: Step) -> Sequence[Step]:
        return self._readers.get(step, ())

    def _own_role(self, step: Step) -> Role | None:
        if step.kind in _ASSIGNMENTS:
            # Assigning a value that depends on no input initializes or restores the variable.
            has_data = any(source in self._fed for source, _ in step.inputs[1:])
            return Role.TRAINING if has_data else Role.SAVING
        if step.kind == ABSENT:
            # Its readers inherit the role, so nothing that needs an undefined name is an output.
            return Role.IDLE
        return Role.TRAINING if step in self._seeds else role_by_kind(step.kind)

    def _roles_from_sources(self) -> dict[Step, Role]:
        """Give each step the role of its first source that has one, or else its own, if any.

        A step that takes a gradient or a restored value is no part of the forward pass.
        """
        roles: dict[Step, Role] = {}
        for step in self._steps:
            # A queue's or an iterator's next batch is where the forward pass begins.
            sources = () if takes_input(step.kind) else step.inputs
            inherited = next((roles[source] for source, _ in sources if source in roles), None)
            # A saver ends in an Identity of the file's name, which only waits for the save op.
            if not inherited and step.kind == "Identity":
                waits_for_saving = any(roles.get(source) == Role.SAVING for source in step.controls)
                inherited = Role.SAVING if waits_for_saving else None
            if role := inherited or self._own_role(step):
                roles[step] = role
        return roles

    def _add_gradient_helpers(self) -> None:
        """Mark as TRAINING the backward ops that take only forward tensors, such as their shapes.

        Only the backward pass reads them, but that may hold for the loss too. The stored order
        tells them apart: the loss is stored before the gradient's seed, and they come after it.
        """
        if not self._seeds:
            return
        start = min(seed.stored_order for seed in self._seeds)
        for step in reversed(self._steps):
            readers = self._readers_of(step)
            cannot_be_loss = step.stored_order > start or step.kind in SHAPE_OPS
            if readers and cannot_be_loss and not takes_input(step.kind):
                only_trains = all(self.roles.get(reader) == Role.TRAINING for reader in readers)
                # What a summary logs, such as the accuracy, is a result and no part of a gradient.
                if only_trains and not any("Summary" in reader.kind for reader in readers):
                    self.roles.setdefault(step, Role.TRAINING)

    def _find_outputs(self) -> list[Step]:
        """List the steps that depend on an input and whose values no forward step reads."""
        plain = [step for step in self._steps if step not in self.roles]
        read = {source for step in plain for source, _ in step.inputs}
        # An op that others wait for is part of a branch or an assertion, and no result.
        # A NoOp is the exception, since it only groups ops and may well wait for a result.
        for step in self._steps:
            if step.kind != "NoOp":
                read.update(step.controls)
        # In a graph with no inputs and no variables, an output need not depend on an input.
        computes_alone = not self._fed and not any(
            step.kind in VARIABLE_OPS for step in self._steps
        )
        unread = [step for step in plain if step not in read and self._can_be_output(step)]
        ends = unread if computes_alone else [step for step in unread if step in self._fed]
        # A tensor inside a loop cannot be fetched, and one inside a branch not always.
        conditional = conditional_steps(self._steps)
        fetchable = [step for step in ends if step not in conditional]
        return sorted(fetchable or ends, key=lambda step: step.stored_order)

    def _can_be_output(self, step: Step) -> bool:
        if not step.inputs or step.kind in _NO_RESULT or step.closes_loop:
            return False
        return step in self._named and not self._only_supplies(step)

    def _only_supplies(self, step: Step) -> bool:
        """Say whether a step is there only for a saver, an input pipeline or an update."""
        readers = self._readers_of(step)
        return bool(readers) and all(
            self.roles.get(reader) == Role.SAVING or _stores_its_input(reader) for reader in readers
        )

    def _add_roles_from_readers(self) -> None:
        """Give each remaining step a role from its readers, or else from what it waits for."""
        readers: Mapping[Step, list[Step]] = readers_of(self._steps, controls=True)
        for step in reversed(self._steps):
            if step in self.roles:
                continue
            nearby = {self.roles.get(reader) for reader in readers.get(step, ())}
            if nearby.issubset({None, Role.IDLE}):
                nearby = {self.roles.get(source) for source in step.controls}
            if Role.TRAINING in nearby:
                self.roles[step] = Role.TRAINING
            elif Role.SAVING in nearby:
                self.roles[step] = Role.SAVING
            else:
                self.roles[step] = Role.IDLE


def _needed_sources(step: Step) -> list[Step]:
    """List the steps that must run before this one. An input can be fed, and so needs none."""
    if takes_input(step.kind):
        return []
    return [*(source for source, _ in step.inputs), *step.controls]


def _stores_its_input(step: Step) -> bool:
    return step.kind.startswith(("Assign", "QueueEnqueue")) or "Dataset" in step.kind
