"""Follow Keras's load_weights through, pairing weights as Keras pairs them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from savedmodel_explorer.analysis.restore.keras_groups import (
    WeightGroup,
    numbered_groups,
    ordered_groups,
)
from savedmodel_explorer.analysis.restore.outcome import (
    ASSERTIONS,
    Hint,
    Method,
    Outcome,
    ValuePair,
)
from savedmodel_explorer.base.text import counted, natural_key, type_text
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.formats.keras.keras_file import KerasFile
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.objects.keras_by_order import TOP_LEVEL_WEIGHTS
from savedmodel_explorer.model.parts import Part
from savedmodel_explorer.schema import dtypes

_Pairs = list[tuple[WeightGroup | None, WeightGroup | None]]
_LAYER_NUMBER = re.compile(r"_[0-9]+(?=/)")
"""Matches the number at the end of a layer's name, such as the "_1" of "dense_1/kernel"."""


def _pair(saved: Weight | None, live: Weight | None) -> ValuePair:
    pair = ValuePair()
    if saved:
        pair.saved_path, pair.saved_name = saved.key or saved.name, saved.name
        pair.saved_type, pair.saved_node = type_text(saved.dtype, saved.shape), saved.node
    if live:
        pair.live_path, pair.live_name = live.key or live.name, live.name
        pair.live_type, pair.live_node = type_text(live.dtype, live.shape), live.node
    return pair


def _deliver(outcome: Outcome, saved: WeightGroup | None, live: WeightGroup | None) -> None:
    """Add to the outcome what loading a saved group into a live group does.

    Keras casts a value to its variable's type, so only counts and shapes can clash.
    """
    given = saved.weights if saved else []
    wanted = live.weights if live else []
    if live and len(given) != len(wanted):
        counts = f"needs {counted(len(wanted), 'weight')}, and the file has {len(given)} for it"
        outcome.refusal = outcome.refusal or f"{live.layer} {counts}"
    for value, weight in zip_longest(given, wanted):
        if value and weight and not dtypes.accepts(weight.shape, value.shape):
            outcome.clashes.append(_pair(value, weight))
        elif value and weight and len(given) == len(wanted):
            outcome.restored.append(_pair(value, weight))
        else:
            if value:
                outcome.unused.append(_pair(value, None))
            if weight:
                outcome.initial.append(_pair(None, weight))


def _pair_by_key(saved: dict[str, WeightGroup], live: dict[str, WeightGroup]) -> _Pairs:
    return [(saved.get(key), live.get(key)) for key in live | saved]


def _pair_by_order(outcome: Outcome) -> _Pairs:
    """Pair the groups in order, and set the outcome's refusal if their numbers differ."""
    saved, live = ordered_groups(outcome.saved), ordered_groups(outcome.live)
    # The model's own weights belong to no layer, so they are paired apart and are not counted.
    own = saved.pop(TOP_LEVEL_WEIGHTS, None), live.pop(TOP_LEVEL_WEIGHTS, None)
    if len(saved) != len(live):
        layers = counted(len(live), "layer")
        outcome.refusal = f"the model has {layers} with weights, and the file has {len(saved)}"
    return [*zip_longest(saved.values(), live.values()), own]


def _restored_paths(outcome: Outcome) -> set[tuple[str, str]]:
    return {(pair.saved_path, pair.live_path) for pair in outcome.restored}


def _by_name_hint(outcome: Outcome) -> Iterator[Hint]:
    """Suggest by_name=True if that restores weights which loading by order does not."""
    trial = Outcome(outcome.saved, outcome.live)
    for saved, live in _pair_by_key(ordered_groups(outcome.saved), ordered_groups(outcome.live)):
        # With by_name, Keras passes over a layer that the file lacks, and does not raise.
        if saved:
            _deliver(trial, saved, live)
    if not trial.restored:
        return
    restores = f"restores {counted(len(trial.restored), 'weight')}"
    skip = ", skip_mismatch=True" if trial.restore_fails else ""
    code = f"model.load_weights(path, by_name=True{skip})"
    if outcome.restore_fails:
        yield Hint(f"Pairing layers by name {restores}, and leaves the rest as it is:", code)
    elif _restored_paths(trial) - _restored_paths(outcome):
        yield Hint(f"Layers of one name stand in another order. By name, Keras {restores}:", code)


def _identities(names: list[str]) -> list[tuple[str, int]]:
    """Identify weights in a way that survives Keras's renumbering, as of dense_1 to dense_2."""
    seen: Counter[str] = Counter()
    identities = {}
    for name in sorted(set(names), key=lambda name: list(map(natural_key, name.split("/")))):
        plain = _LAYER_NUMBER.sub("", name)
        identities[name] = plain, seen[plain]
        seen[plain] += 1
    return [identities[name] for name in names]


def _out_of_order(pairs: list[ValuePair]) -> list[ValuePair]:
    """Find the pairs whose value goes to another weight than the one that saved it.

    The names can tell that only where both sides have the same layers.
    """
    saved = _identities([pair.saved_name for pair in pairs])
    live = _identities([pair.live_name for pair in pairs])
    if sorted(saved) != sorted(live):
        return []
    return [pair for pair, one, other in zip(pairs, saved, live, strict=True) if one != other]


def _outermost_layer(weight_name: str) -> str:
    layer, _, _ = weight_name.partition("/")
    return layer


def _find_crossed_pairs(outcome: Outcome, file: KerasFile) -> list[ValuePair]:
    """Find the values that go to another layer than the one that saved them, if names tell."""
    # In the numbered layout, a layer's name is stored only as an attribute of its group.
    if not file.has_named_weights and not any("name" in group for group in file.groups.values()):
        return []
    pairs = [*outcome.restored, *outcome.clashes]
    if crossed := _out_of_order(pairs):
        return crossed
    # One renamed layer, such as a new head, makes the names of the whole model tell nothing.
    # Those inside a nested model may still tell, so each outermost layer is tried by itself.
    by_layer: dict[str, list[ValuePair]] = {}
    for pair in pairs:
        by_layer.setdefault(_outermost_layer(pair.live_name), []).append(pair)
    return [pair for own in by_layer.values() for pair in _out_of_order(own)]


def _hints(outcome: Outcome, crossed: list[ValuePair]) -> Iterator[Hint]:
    by_order = outcome.method == Method.ORDER
    crosses_inside_a_layer = any(
        _outermost_layer(pair.saved_name) == _outermost_layer(pair.live_name) for pair in crossed
    )
    if by_order and crosses_inside_a_layer:
        yield Hint(
            "An .h5 lists the trainable weights of a nested model first, and pairs them by order. "
            "Set each layer's trainable flag as it was at the save, load, and then change it."
        )
    if by_order:
        yield from _by_name_hint(outcome)
    # Where layers are paired by order, a wrong count raises even with skip_mismatch.
    if outcome.restore_fails and outcome.restored and not (by_order and outcome.refusal):
        text = "This loads the layers that fit, and leaves the others at their initial values:"
        yield Hint(text, "model.load_weights(path, skip_mismatch=True)")
    if not by_order and (outcome.restore_fails or outcome.leaves_weights_unused):
        yield Hint(
            "Layers are paired by class and order, and their names do not count. One layer more "
            "or less shifts all later layers of its class."
        )


def explain_load_weights(saved: Document, live: Document) -> Outcome:
    """Work out what load_weights does with a Keras file, pairing by that file's layout."""
    for document in (saved, live):
        document.require(Part.TENSORS)
    file = saved.keras_file
    if not file or not file.has_weights:
        raise wrong_call(f"{saved.location.title} holds no weights", "Name the weights first.")
    if file.has_named_weights:
        outcome = Outcome(saved, live, Method.ORDER)
        pairs = _pair_by_order(outcome)
    else:
        outcome = Outcome(saved, live, Method.CLASS_AND_ORDER)
        pairs = _pair_by_key(numbered_groups(saved), numbered_groups(live))
    for given, wanted in pairs:
        _deliver(outcome, given, wanted)
    crossed = _find_crossed_pairs(outcome, file)
    outcome.swapped = [] if outcome.restore_fails else crossed
    outcome.hints = list(_hints(outcome, crossed))
    if name := file.proper_name:
        outcome.refusal = outcome.refusal or "Keras picks its reader by the suffix, which is wrong"
        outcome.hints.insert(0, Hint(f"Rename the file to {name}."))
    existing_objects_matched = not outcome.initial
    consumed = existing_objects_matched and not outcome.unused
    nontrivial_match = bool(outcome.restored)
    verdicts = (consumed, existing_objects_matched, nontrivial_match)
    outcome.assertions = dict(zip(ASSERTIONS, verdicts, strict=True))
    return outcome
