"""This module finds ops of some types, with the calls that lead to each."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from savedmodel_explorer.analysis.browsing import relations
from savedmodel_explorer.analysis.browsing.naming import function_title
from savedmodel_explorer.analysis.checks.finding import Evidence
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.refs import TOP_LEVEL, OpRef
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.schema import messages


class OpUse(NamedTuple):
    ref: OpRef
    op: "messages.NodeDef"
    entry: str | None
    """The first signature, or INIT_KEY, that runs the op; None if there is none."""
    calls: list[OpRef]
    """Those that lead to the op's function."""

    @property
    def where(self) -> str:
        if self.entry is None:
            return f"{function_title(self.ref.function)}, which no signature calls"
        return "the init op, which runs at load" if self.entry == INIT_KEY else self.entry

    @property
    def evidence(self) -> Evidence:
        inside = [call.function for call in (*self.calls, self.ref) if call.function]
        start = [] if self.entry is None else ["init op" if self.entry == INIT_KEY else self.entry]
        steps = [*start, *map(function_title, inside), f"{self.op.name} ({self.op.op})"]
        return Evidence(" > ".join(steps), self.ref)


def uses(
    document: Document, wanted: Callable[[str], bool], served_only: bool = False
) -> Iterator[OpUse]:
    """`served_only` leaves out the ops that neither a signature nor the init op runs."""
    if not (computation := document.computation):
        return
    served = {TOP_LEVEL}.union(*(r.called_by for r in relations.entry_points(document).values()))
    for function, counts in computation.op_counts.items():
        types = set(filter(wanted, counts)) if function in served or not served_only else set()
        for op in computation.ops(function) if types else ():
            if op.op in types:
                ref = OpRef(function, op.name)
                if chains := relations.call_chains(document, ref):
                    yield OpUse(ref, op, chains[0].entry, chains[0].calls[:-1])
                elif not served_only:
                    yield OpUse(ref, op, None, [])
