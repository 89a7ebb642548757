"""Find ops of some types, with the calls that lead to each."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from savedmodel_explorer.analysis.browsing.naming import function_title
from savedmodel_explorer.analysis.checks.finding import Evidence
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.view import Op
from savedmodel_explorer.model.signatures import INIT_KEY

_MOST_STEPS = 12
"""The way to an op names at most this many functions."""


class OpUse(NamedTuple):
    """An op, with an entry point that runs it."""

    op: Op
    entry: str | None
    """The first signature, or INIT_KEY, that runs the op, if there is one."""

    @property
    def where(self) -> str:
        """The words for what runs the op, made to follow "in"."""
        if self.entry is None:
            return f"{function_title(self.op.ref.function)}, which no signature calls"
        return "the init op, which runs at load" if self.entry == INIT_KEY else self.entry

    @property
    def evidence(self) -> Evidence:
        """The way to the op, as in "serving_default > call > name (Kind)"."""
        op = self.op
        steps = [f"{op.name} ({op.kind})"]
        while not op.is_top_level and len(steps) <= _MOST_STEPS:
            steps.append(function_title(op.ref.function))
            if op.frame.caller is None:
                break
            op = op.frame.caller
        if self.entry is not None:
            steps.append("init op" if self.entry == INIT_KEY else self.entry)
        return Evidence(" > ".join(reversed(steps)), self.op.ref)


def served_uses(document: Document, wanted: Callable[[str], object]) -> Iterator[OpUse]:
    """Yield only the ops that a signature or the init op runs."""
    if served := document.served:
        yield from (OpUse(op, served.first_run(op)) for op in served.ops(wanted))


def uses(document: Document, wanted: Callable[[str], object]) -> Iterator[OpUse]:
    """Yield every stored op whose kind `wanted` accepts, whether or not anything runs it."""
    view, served = document.ops, document.served
    if not view or not served:
        return
    for op in view.ops_of_kind(wanted):
        yield OpUse(served.with_calls(op), served.first_run(op))
