"""Rules that explain errors about shapes: of what a model is fed, and of the weights it gets."""

import re
from collections.abc import Sequence

from savedmodel_explorer.analysis.checks.finding import Evidence
from savedmodel_explorer.analysis.explaining.facts import Cause, Facts, Rule, contradicted, likely
from savedmodel_explorer.base.text import Shape, listed, shape_text
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.network.parameters import parameters
from savedmodel_explorer.model.refs import ObjectRef
from savedmodel_explorer.schema import dtypes

_SIZES = r"[(\[]([\dNone?, ]{0,200})[)\]]"
# Keras 3 blames a layer far from the input, and gives the array's own shape only at the end.
_GIVEN = (
    rf"Arguments received by (?:Sequential|Functional)\.call\(\):[^=]*=\D*shape={_SIZES}",
    rf"(?:found shape=|incompatible shape |Full shape received: ){_SIZES}",
)


def _shape(sizes: str) -> Shape:
    return tuple(int(n) if n.isdigit() else None for n in re.findall(r"\d{1,18}|None|\?", sizes))


def _fits(wanted: Sequence[int | None], given: Sequence[int | None]) -> bool:
    """Either side may leave a size open, such as that of the batch."""
    pairs = zip(wanted, given, strict=False)
    return len(wanted) == len(given) and all(None in pair or pair[0] == pair[1] for pair in pairs)


def _wrong_input(facts: Facts, match: re.Match[str]) -> Cause:
    inputs = network_of(facts.document).inputs if facts.document else {}
    wanted = {name: known for name, known in inputs.items() if known.shape}
    takes = listed(f"{name} as {known.text}" for name, known in wanted.items())
    pasted = next(filter(None, (re.search(pattern, match.string) for pattern in _GIVEN)), None)
    if not wanted or not pasted:
        fix = f"The model takes {takes}." if wanted else "Send the shape that it was trained on."
        return likely("The array probably has another shape than the model's input.", fix)
    given = _shape(pasted[1]) or ()
    evidence = [Evidence(f"{name}: {known.text}") for name, known in wanted.items()]
    shapes = {name: known.shape or () for name, known in wanted.items()}
    if len(shapes) == 1 and any(_fits(shape, given) for shape in shapes.values()):
        return contradicted(f"the model takes {takes}, which {shape_text(given)} fits", evidence)
    for name, shape in shapes.items():
        # predict() cuts one example into batches of 32 along its first axis.
        if _fits(shape[1:], given) or (given[:1] == (32,) and _fits((32, *shape[2:]), given)):
            message = f"The array is one example, {shape_text(given)}, without a batch axis. "
            message += f"The model takes {takes}."
            return Cause(message, f"Add the axis to {name}.", evidence, "x = np.expand_dims(x, 0)")
    message = f"The array is {shape_text(given)}, and the model takes {takes}."
    is_proven = not any(_fits(shape, given) for shape in shapes.values())
    return Cause(message, "Resize or reshape it to that.", evidence, is_confirmed=is_proven)


def _never_built(facts: Facts, _: re.Match[str]) -> Cause:
    message = "load_weights came before the model's first call, so it had no weights to fill."
    return likely(message, "Call the model once on an example, or build it, and then load.")


def _explain_weight_shape(facts: Facts, match: re.Match[str]) -> Cause:
    name = re.search(r"variable ' ?([^']+?)(:0)?'", match.string)
    own, offered = _shape(match[1]), _shape(match[2])
    weights = parameters(facts.document) if facts.document else []
    having = [weight for weight in weights if weight.shape == offered]
    if not having:
        return contradicted(f"no weight in the file is {shape_text(offered)}")
    namesakes = [w for w in weights if name and f"/{w.name}".endswith(f"/{name[1]}")]
    if fitting := [weight for weight in namesakes if dtypes.accepts(own, weight.shape)]:
        scope = fitting[0].name.partition("/")[0]
        other = min(having, key=lambda weight: not weight.name.startswith(f"{scope}/"))
        message = f"The file's {fitting[0].name} fits, but Keras pairs weights by order, "
        message += f"and offered {other.name} in its place."
        fix = "An .h5 lists a nested model's trainable weights first. "
        fix += "Set each layer's trainable flag as it was at the save, and then load."
        return Cause(message, fix, [Evidence(w.name, ObjectRef(w.node)) for w in (*fitting, other)])
    stored = next((weight for weight in namesakes if weight in having), having[0])
    message = f"The file's {stored.name} is {shape_text(offered)}, "
    message += f"and the program's layer needs {shape_text(own)}."
    fix = "Build the layer with the saved size, or pass by_name=True, skip_mismatch=True."
    return Cause(message, fix, [Evidence(stored.name, ObjectRef(stored.node))])


SHAPE_RULES = (
    Rule(
        "wrong-input-shape", r"is incompatible with (the )?layer|Invalid input shape", _wrong_input
    ),
    Rule("never-built", r"has not yet been built|has not created its variables", _never_built),
    Rule(
        "weight-shape-mismatch",
        rf"(?:variable shape |variable\.shape=){_SIZES},? (?:and the assigned value shape "
        rf"|Received: value\.shape=){_SIZES}",
        _explain_weight_shape,
    ),
)
