"""Match a checkpoint's objects to a program's, as TensorFlow does."""

from dataclasses import dataclass, field

from savedmodel_explorer.model.objects.graph import ROOT, ObjectGraph, ObjectKind
from savedmodel_explorer.model.objects.pairing import pair_by_edges


@dataclass
class Binding:
    """The way in which a checkpoint's objects fall on a program's."""

    pairs: dict[int, int] = field(default_factory=dict)
    """The live object of each saved node, in the order of binding."""
    created_slots: set[int] = field(default_factory=set)
    """Saved slots that the program's optimizer makes on the spot."""
    misfits: set[int] = field(default_factory=set)
    """Saved variables with slots, bound to something that can have none. TensorFlow raises."""


def bind(saved: ObjectGraph, live: ObjectGraph, start: tuple[int, int] = (ROOT, ROOT)) -> Binding:
    """Pair saved nodes with live ones from `start` down, and then pair the slot variables.

    A saved node binds once, to the first live object that an equal edge name leads to.
    """
    pairs = pair_by_edges(saved, live, start)
    binding = Binding(pairs)
    live_slots = {
        (slot.optimizer, slot.variable, slot.name): slot.node
        for slot in live.slots
        if live.has(slot.node)
    }
    for slot in saved.slots:
        if slot.optimizer in pairs and slot.variable in pairs and saved.has(slot.node):
            optimizer = pairs[slot.optimizer]
            existing = live_slots.get((optimizer, pairs[slot.variable], slot.name))
            if existing is not None:
                pairs.setdefault(slot.node, existing)
            elif _makes_slots(live, optimizer):
                if live.info(pairs[slot.variable]).kind == ObjectKind.VARIABLE:
                    binding.created_slots.add(slot.node)
                else:
                    binding.misfits.add(slot.variable)
    return binding


def _makes_slots(live: ObjectGraph, node: int) -> bool:
    """Say whether an object makes slot variables during a restore, as only legacy optimizers do.

    An optimizer that has not taken a step yet holds nothing, so any empty object counts as one.
    """
    # A newer optimizer keeps its state in this list, and has no slots.
    if live.child(node, "_variables") is not None:
        return False
    kind = live.info(node).kind
    return kind == ObjectKind.OPTIMIZER or (kind == ObjectKind.OBJECT and not live.edges[node])
