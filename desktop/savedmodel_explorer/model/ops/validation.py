"""Hold stored ops against their definitions, as TensorFlow does when it imports a graph."""

from collections import Counter
from collections.abc import Iterable, Iterator

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.text import counted
from savedmodel_explorer.model.ops.body import Body, has_type
from savedmodel_explorer.schema import dtypes, op_table


def _attribute_faults(body: Body, position: int, facts: op_table.OpFacts) -> Iterator[str]:
    stored = body.node(position).attr
    for name, wanted in facts.attribute_types.items():
        if name not in stored:
            if name not in facts.defaults:
                yield f"lacks its attribute {name}"
        elif not has_type(stored[name], wanted):
            yield f"has an attribute {name} that is no {wanted}"


def _input_faults(
    body: Body, position: int, facts: op_table.OpFacts, dtypes_by_source: dict[int, list[str]]
) -> Iterator[str]:
    """Yield what is wrong with an op's inputs. `dtypes_by_source` is a cache of output types."""
    wanted = [dtype for given in facts.inputs for dtype in body.types_in(position, given)]
    links = body.inputs(position)
    if len(links) != len(wanted):
        yield f"has {counted(len(links), 'input')}, and needs {len(wanted)}"
        return
    for (source, output), dtype in zip(links, wanted, strict=True):
        if source not in dtypes_by_source:
            dtypes_by_source[source] = body.output_dtypes(source)
        name, outputs = body.names[source], dtypes_by_source[source]
        if output >= len(outputs):
            # The outputs of an unknown op are unknown, and an absent op has its own finding.
            if outputs and op_table.facts_of(body.kinds[source]):
                yield f"takes output {output} of {name}, which has only {len(outputs)}"
        elif outputs[output] and dtypes.base_dtype(outputs[output]) != dtypes.base_dtype(dtype):
            yield f"takes {name} as {dtype}, which is {outputs[output]}"


def op_faults(body: Body, positions: Iterable[int]) -> Iterator[tuple[int, str]]:
    """Yield the first fault of each op that TensorFlow would refuse, with the op's position."""
    # The absent op comes last, so its position is the number of arguments and stored ops.
    has_repeated_names = len(body.positions) < body.absent
    if has_repeated_names:
        names = Counter(body.names[body.argument_count : body.absent])
        for name, count in names.items():
            if count > 1:
                yield body.positions[name], "has the same name as another op"
    dtypes_by_source: dict[int, list[str]] = {}
    for position in jobs.each(positions):
        kind = body.kinds[position]
        # An op that only older releases have has facts too, but counts as custom.
        if (facts := op_table.facts_of(kind)) and not op_table.is_custom(kind):
            fault = next(_attribute_faults(body, position, facts), None)
            if not fault:
                fault = next(_input_faults(body, position, facts, dtypes_by_source), None)
            if fault:
                yield position, fault
