"""Find where two computations first part, and put that into words."""

from collections.abc import Hashable
from typing import NamedTuple

from savedmodel_explorer.analysis.diff.labels import unlike_settings
from savedmodel_explorer.analysis.diff.side import Side
from savedmodel_explorer.analysis.diff.terms import Term
from savedmodel_explorer.model.refs import Ref

_MOST_PAIRS = 300_000
"""After so many pairs of terms the search goes no deeper, which trades precision for time."""
_AN_INPUT = "an input"
_Pair = tuple[Term, Term]


class Parting(NamedTuple):
    """An old and a new term at which two computations begin to differ."""

    old: Term
    new: Term
    reader: _Pair | None
    """The ops that take the two as an input, or None for an output."""

    @property
    def terms(self) -> _Pair:
        return self.old, self.new


class Partings:
    """A search for where two computations part, which looks at each pair of terms only once."""

    def __init__(self, old: Side, new: Side) -> None:
        self._old, self._new = old, new
        self._first: dict[_Pair, Parting | None] = {}
        """The first parting behind each pair seen, or None while its inputs are being searched."""

    def _is_rewired(self, old: Term, new: Term) -> bool:
        """Say whether each side has the other's tensor too, so that only the wiring changed."""
        return new in self._old.origins and old in self._new.origins

    def _differing_inputs(self, old: Term, new: Term) -> list[_Pair]:
        is_hopeless = len(self._first) > _MOST_PAIRS or len(old.inputs) != len(new.inputs)
        if is_hopeless or self._is_rewired(old, new):
            return []
        inputs = zip(old.inputs, new.inputs, strict=True)
        return [(ours, theirs) for ours, theirs in inputs if ours is not theirs]

    def between(self, old: Term, new: Term) -> list[Parting]:
        """List the places at which two terms part.

        The first is nearest to the inputs. The rest have not been reported before.
        """
        fresh: list[Parting] = []
        # Each pair is popped twice: first to push its inputs, and again once those are done.
        stack: list[tuple[_Pair, _Pair | None, bool]] = [((old, new), None, False)]
        while stack:
            pair, reader, inputs_done = stack.pop()
            if not inputs_done and pair in self._first:
                continue
            ours, theirs = pair
            inputs = self._differing_inputs(ours, theirs)
            if not inputs_done:
                self._first[pair] = None
                stack.append((pair, reader, True))
                stack += [(source, pair, False) for source in reversed(inputs)]
                continue
            firsts = [first for source in inputs if (first := self._first.get(source))]
            # Like ops only pass on a difference in their inputs, if the search found one there.
            if ours.label != theirs.label or not firsts:
                here = Parting(ours, theirs, reader)
                fresh.append(here)
                firsts.append(here)
            self._first[pair] = firsts[0]
        # Every search has ended by now, so the `or` is only for mypy.
        first = self._first[old, new] or Parting(old, new, None)
        return [first, *(parting for parting in fresh if parting != first)]

    def key_of(self, parting: Parting) -> Hashable:
        """Return a key by which a parting is known again, made of its ops if it has any.

        A signature and the function behind it part at the same ops.
        """
        old_reader, new_reader = parting.reader or parting.terms
        ops = [
            self._old.op_of(parting.old),
            self._new.op_of(parting.new),
            self._old.op_of(old_reader),
            self._new.op_of(new_reader),
        ]
        if not any(ops):
            return parting.terms
        return tuple(op.ref if op else None for op in ops)

    def refs(self, parting: Parting) -> tuple[Ref | None, Ref | None]:
        """Point at the old and the new op, or at its reader where a term has no op."""
        old_reader, new_reader = parting.reader or parting.terms
        old = self._old.op_of(parting.old) or self._old.op_of(old_reader)
        new = self._new.op_of(parting.new) or self._new.op_of(new_reader)
        return (old.ref if old else None), (new.ref if new else None)

    def row(self, parting: Parting) -> tuple[str, str, str]:
        """Say where, what was there, and what is there now.

        The place is an op whose settings changed, an input of an op, or else "".
        """
        old, new = self._old.op_of(parting.old), self._new.op_of(parting.new)
        old_label, new_label = parting.old.label, parting.new.label
        if old and new and old.kind == new.kind and old_label.settings != new_label.settings:
            return new.name, *unlike_settings(old, new, (old_label, new_label))
        reader = None
        if parting.reader:
            _, new_reader = parting.reader
            reader = self._new.op_of(new_reader)
        was, now = self._old.describe(parting.old), self._new.describe(parting.new)
        if was == now:
            now += ", with other values" if old_label.kind == "Const" else ", with other inputs"
        return (f"{_AN_INPUT} of {reader.name}" if reader else ""), was, now

    def sentence(self, parting: Parting) -> str:
        """Put a parting into words that can follow the name of an output."""
        where, was, now = self.row(parting)
        if not where:
            return f"now comes from {now}, not {was}"
        verb = "is now" if where.startswith(_AN_INPUT) else "now has"
        return f"{where} {verb} {now}, not {was}"
