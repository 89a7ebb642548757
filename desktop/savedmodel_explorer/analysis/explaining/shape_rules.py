"""Rules that explain errors about shapes: of what a model is fed, and of the weights it gets."""

import re
from collections.abc import Sequence

from savedmodel_explorer.analysis.checks.finding import Evidence
from savedmodel_explorer.analysis.explaining.facts import Cause, Facts, Rule, contradicted, likely
from savedmodel_explorer.base.text import Shape, listed, shape_text
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.schema import dtypes

_SIZES = r"[(\[]([\dNone?, ]{0,200})[)\]]"
"""Matches a shape such as (None, 3) or [?,3], and captures what is between the brackets."""
_GIVEN = (
    rf"Arguments received by (?:Sequential|Functional)\.call\(\):[^=]*=\D*shape={_SIZES}",
    rf"(?:found shape=|incompatible shape |Full shape received: ){_SIZES}",
)
"""Patterns for the shape of the array that was given, the best first.

Keras 3 blames a layer far from the input, and gives the array's own shape only at the end.
"""
_ONE_SIZE = re.compile(r"\d{1,18}|None|\?")
"""Matches the size of one axis, known or not. Up to 18 digits fit in an int64."""
_VARIABLE_NAME = re.compile(r"variable ' ?([^']+?)(:0)?'")
"""Matches a quoted variable, and captures its name without the ":0".

TensorFlow puts a space after the opening quote.
"""
_PREDICT_BATCH = 32
"""The size of the batches into which predict() cuts an array along its first axis."""


def _parse_shape(sizes: str) -> Shape:
    return tuple(int(size) if size.isdigit() else None for size in _ONE_SIZE.findall(sizes))


def _find_given_shape(text: str) -> Shape:
    for pattern in _GIVEN:
        if found := re.search(pattern, text):
            return _parse_shape(found.group(1))
    return None


def _fits(wanted: Sequence[int | None], given: Sequence[int | None]) -> bool:
    """Say whether two shapes agree. Either may leave a size open, such as that of the batch."""
    if len(wanted) != len(given):
        return False
    pairs = zip(wanted, given, strict=True)
    return all(one is None or other is None or one == other for one, other in pairs)


def _lacks_batch_axis(wanted: Sequence[int | None], given: Sequence[int | None]) -> bool:
    """Say whether an array is one example, either whole or as predict() has cut it up."""
    if _fits(wanted[1:], given):
        return True
    # predict() takes the example's first axis for the batch, so only the later axes must agree.
    is_cut = bool(given) and given[0] == _PREDICT_BATCH
    return is_cut and _fits((_PREDICT_BATCH, *wanted[2:]), given)


def _explain_wrong_input(facts: Facts, match: re.Match[str]) -> Cause:
    inputs = network_of(facts.document).inputs if facts.document else {}
    wanted = {name: known for name, known in inputs.items() if known.shape}
    takes = listed(f"{name} as {known.text}" for name, known in wanted.items())
    given = _find_given_shape(match.string)
    if not wanted or given is None:
        fix = f"The model takes {takes}." if wanted else "Send the shape that it was trained on."
        return likely("The array probably has another shape than the model's input.", fix)
    evidence = [Evidence(f"{name}: {known.text}") for name, known in wanted.items()]
    shapes = {name: known.shape or () for name, known in wanted.items()}
    # With several inputs, an array that fits one of them may have been given to another.
    if len(shapes) == 1 and any(_fits(shape, given) for shape in shapes.values()):
        return contradicted(f"the model takes {takes}, which {shape_text(given)} fits", evidence)
    for name, shape in shapes.items():
        if _lacks_batch_axis(shape, given):
            message = f"The array is one example, {shape_text(given)}, without a batch axis. "
            message += f"The model takes {takes}."
            return Cause(message, f"Add the axis to {name}.", evidence, "x = np.expand_dims(x, 0)")
    message = f"The array is {shape_text(given)}, and the model takes {takes}."
    is_proven = not any(_fits(shape, given) for shape in shapes.values())
    return Cause(message, "Resize or reshape it to that.", evidence, is_confirmed=is_proven)


def _explain_never_built(facts: Facts, _: re.Match[str]) -> Cause:
    message = "load_weights came before the model's first call, so it had no weights to fill."
    return likely(message, "Call the model once on an example, or build it, and then load.")


def _find_named_weights(weights: list[Weight], text: str) -> list[Weight]:
    """List the weights whose names end in that of the variable which a message quotes."""
    quoted = _VARIABLE_NAME.search(text)
    if not quoted:
        return []
    return [weight for weight in weights if f"/{weight.name}".endswith(f"/{quoted.group(1)}")]


def _explain_weight_shape(facts: Facts, match: re.Match[str]) -> Cause:
    # The error gives the shape of the program's variable first, and then that of the file's value.
    own, offered = map(_parse_shape, match.groups())
    weights = parameters(facts.document) if facts.document else []
    having = [weight for weight in weights if weight.shape == offered]
    if not having:
        return contradicted(f"no weight in the file is {shape_text(offered)}")
    namesakes = _find_named_weights(weights, match.string)
    if fitting := [weight for weight in namesakes if dtypes.accepts(own, weight.shape)]:
        # Only the shape of the offered weight is known, so prefer one from the same scope.
        scope, _, _ = fitting[0].name.partition("/")
        in_scope = (weight for weight in having if weight.name.startswith(f"{scope}/"))
        other = next(in_scope, having[0])
        message = f"The file's {fitting[0].name} fits, but Keras pairs weights by order, "
        message += f"and offered {other.name} in its place."
        fix = "An .h5 lists a nested model's trainable weights first. "
        fix += "Set each layer's trainable flag as it was at the save, and then load."
        evidence = [Evidence(weight.name, ObjectRef(weight.node)) for weight in (*fitting, other)]
        return Cause(message, fix, evidence)
    stored = next((weight for weight in namesakes if weight in having), having[0])
    message = f"The file's {stored.name} is {shape_text(offered)}, "
    message += f"and the program's layer needs {shape_text(own)}."
    fix = "Build the layer with the saved size, or pass by_name=True, skip_mismatch=True."
    return Cause(message, fix, [Evidence(stored.name, ObjectRef(stored.node))])


SHAPE_RULES = (
    Rule(
        "wrong-input-shape",
        r"is incompatible with (the )?layer|Invalid input shape",
        _explain_wrong_input,
    ),
    Rule(
        "never-built", r"has not yet been built|has not created its variables", _explain_never_built
    ),
    Rule(
        "weight-shape-mismatch",
        rf"(?:variable shape |variable\.shape=){_SIZES},? (?:and the assigned value shape "
        rf"|Received: value\.shape=){_SIZES}",
        _explain_weight_shape,
    ),
)
