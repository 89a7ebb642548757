"""A step is one op at one place in the inlined graph, and a tensor is one of its outputs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from savedmodel_explorer.model.ops.body import BACK_EDGES
from savedmodel_explorer.model.ops.view import COPYING_OPS, Frame, Op

_MOST_COPIES = 10_000
"""A longer chain of copies is not followed, since in a damaged graph it may be a cycle."""


class CallSite(NamedTuple):
    """What the steps of one inlined call have in common."""

    scope: str = ""
    """The name scope in which the call was made, ending in a slash."""
    positions: tuple[int, ...] = ()
    """The positions of the calls that lead here, outermost first."""


class Step:
    """One op at one place in the inlined graph.

    Steps are shared by all the flows of a document, so they hold nothing about one flow.
    """

    __slots__ = ("capture", "controls", "inlined", "inputs", "is_linked", "kind", "op", "site")

    def __init__(self, op: Op, site: CallSite, inlined: Frame | None) -> None:
        self.op = op
        self.kind = op.kind
        self.site = site
        self.inlined = inlined
        """The callee's frame, if the op is an inlined call.

        Such a step carries no data. It only marks the point at which its function has ended.
        """
        self.inputs: Sequence[Tensor] = ()
        self.controls: Sequence[Step] = ()
        """The steps that must run first, though they pass no tensor."""
        self.is_linked = False
        """Whether `Inliner.link` has filled in the inputs and the controls."""
        self.capture: int | None = None
        """The object of the model, such as a variable, that the step stands for."""

    def __repr__(self) -> str:
        return f"<{self.kind} {self.path}>"

    @property
    def path(self) -> str:
        """Return the op's name, after the scopes of the calls that lead to it."""
        return self.site.scope + self.op.name

    @property
    def stored_order(self) -> tuple[int, ...]:
        """Return a key that sorts steps as the file stores them, which is as they were traced."""
        return (*self.site.positions, self.op.position)

    @property
    def closes_loop(self) -> bool:
        """Whether it carries a value back to the start of a TensorFlow 1 loop."""
        return self.kind in BACK_EDGES

    def attribute(self, name: str) -> Any:
        return self.op.attribute(name)


class Tensor(NamedTuple):
    """One output of a step."""

    step: Step
    output: int = 0


def past_copies(tensor: Tensor) -> Tensor:
    """Follow a tensor back through the ops that only hand it on, such as Identity."""
    for _ in range(_MOST_COPIES):
        step, output = tensor
        if step.kind not in COPYING_OPS or output >= len(step.inputs):
            break
        # IdentityN hands on several tensors, each at the position at which it came in.
        tensor = step.inputs[output]
    return tensor
