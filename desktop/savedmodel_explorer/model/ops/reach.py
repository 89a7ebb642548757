"""Find which entry points run each op, for all of them in one pass."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.ops.body import Body, Link
from savedmodel_explorer.model.ops.view import PLACEHOLDER_OPS, Op, OpsView
from savedmodel_explorer.model.refs import TOP_LEVEL

_NO_OUTPUT = -1


class Run(NamedTuple):
    """The tensors of the top-level graph that one run fetches and feeds, by name."""

    fetched: Sequence[str]
    fed: Sequence[str] = ()


def _control_link(body: Body, source: int) -> Link:
    """Return the link that a run must feed so that a wait for an op does not run that op.

    TensorFlow allows this only for a placeholder. Any other op gets a link that is never fed.
    """
    is_placeholder = body.kinds[source] in PLACEHOLDER_OPS
    return source, 0 if is_placeholder else _NO_OUTPUT


class Reach:
    """A record of which runs need each op.

    Each run is one bit of a mask, so the ops that several runs share are walked only once.
    """

    def __init__(self, view: OpsView, runs: Mapping[str, Run]) -> None:
        self._view = view
        self._keys = list(runs)
        self._top_level_masks = self._find_top_level_masks(list(runs.values()))
        self.frames = {TOP_LEVEL: view.frame()}
        """The functions that are reached, each with the first chain of calls that leads to it."""
        self._function_masks: dict[str, int] = {}
        self._follow_calls()

    def _find_top_level_masks(self, runs: list[Run]) -> dict[int, int]:
        """Map the position of each needed top-level op to the mask of the runs that need it."""
        body = self._view.body(TOP_LEVEL)
        masks: dict[int, int] = defaultdict(int)
        feeding: dict[Link, int] = defaultdict(int)
        for number, run in enumerate(runs):
            bit = 1 << number
            fed = set(map(body.link, run.fed))
            for link in fed:
                feeding[link] |= bit
            for name in run.fetched:
                # A name such as ^init asks for an op to run, and not for a tensor.
                source, output = body.link(name.lstrip("^"))
                if (source, output) not in fed:
                    masks[source] |= bit
        # Each op comes before its sources, so one pass is enough unless there is a loop.
        pending = deque(reversed(body.upstream(list(masks))))
        waiting = set(pending)
        while pending:
            position = pending.popleft()
            waiting.remove(position)
            waited = (_control_link(body, source) for source in body.controls(position))
            for link in (*body.inputs(position), *waited):
                source, _ = link
                # A run that feeds a tensor does not need the op that makes it.
                needing = masks[position] & ~feeding.get(link, 0)
                if added := needing & ~masks[source]:
                    masks[source] |= added
                    if source not in waiting:
                        waiting.add(source)
                        pending.append(source)
        # Every name that the graph lacks leads to this position, which is no real op.
        masks.pop(body.absent, None)
        return {position: mask for position, mask in sorted(masks.items()) if mask}

    def _follow_calls(self) -> None:
        """Pass each calling op's mask on to its functions, until no mask changes."""
        calls: dict[str, list[tuple[Op, str]]] = {}
        pending = deque([TOP_LEVEL])
        waiting = {TOP_LEVEL}
        while pending:
            function = pending.popleft()
            waiting.remove(function)
            if function not in calls:
                calls[function] = self._list_calls(function)
            for op, callee in calls[function]:
                if callee not in self.frames:
                    self.frames[callee] = self._view.frame(callee, op)
                before = self._function_masks.get(callee, 0)
                self._function_masks[callee] = before | self._mask(op)
                if self._function_masks[callee] != before and callee not in waiting:
                    waiting.add(callee)
                    pending.append(callee)

    def _list_calls(self, function: str) -> list[tuple[Op, str]]:
        """List a function's calling ops with their callees, those of the earliest run first.

        `frames` keeps the first call that it meets, so this order favours the earliest run.
        """

        def first_run_number(call: tuple[Op, str]) -> int:
            op, _ = call
            return _lowest_bit(self._mask(op))

        calls = [(op, callee) for op in self.ops_in(function) for callee in op.callees]
        return sorted(calls, key=first_run_number)

    def _mask(self, op: Op) -> int:
        if op.is_top_level:
            return self._top_level_masks.get(op.position, 0)
        return self._function_masks.get(op.frame.body.function, 0)

    def ops_in(self, function: str) -> Iterator[Op]:
        """Yield the ops of a reached function, or those of the top level that some run needs."""
        frame = self.frames[function]
        positions = self._top_level_masks if function == TOP_LEVEL else frame.body.op_positions
        return (Op(frame, position) for position in jobs.each(positions))

    def ops(self, wanted: Callable[[str], object] = bool) -> Iterator[Op]:
        """Yield each op once, however often it is called, if its kind is wanted.

        By default every kind is.
        """
        for function, frame in self.frames.items():
            if kinds := set(filter(wanted, set(frame.body.kinds))):
                yield from (op for op in self.ops_in(function) if op.kind in kinds)

    def runs(self, op: Op) -> Iterator[str]:
        """Yield the key of each run that includes the op."""
        mask = self._mask(op)
        while mask:
            number = _lowest_bit(mask)
            yield self._keys[number]
            mask ^= 1 << number

    def first_run(self, op: Op) -> str | None:
        """Return the key of the first run that includes the op, if any does."""
        return next(self.runs(op), None)

    def with_calls(self, op: Op) -> Op:
        """Return the same op, with the calls that lead to it if any run does."""
        return Op(self.frames.get(op.frame.body.function, op.frame), op.position)


def _lowest_bit(mask: int) -> int:
    """Return the index of the lowest bit that is set, or -1 if none is."""
    return (mask & -mask).bit_length() - 1
