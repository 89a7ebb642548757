"""These damage an input, byte by byte or within its syntax."""

import copy
import json

from savedmodel_explorer.schema import messages

NUMBERS = (-2, -1, 0, 1, 2, 7, 20, 21, 101, 999, 2**31 - 1, 2**62)


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 6))):
        at = chance.randrange(len(data))
        data[at] = chance.choice((0, 1, 0x7F, 0xFF, data[at] ^ 1, chance.randrange(256)))
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)


def set_fields(message):
    for field, value in message.ListFields():
        yield message, field
        # A map's order differs from run to run, and a seed must always give the same damage.
        is_map = hasattr(value, "values") and field.is_repeated
        items = [value[key] for key in sorted(value)] if is_map else value
        for item in (items if field.is_repeated else [value]) if field.message_type else ():
            yield from set_fields(item) if hasattr(item, "ListFields") else ()


def misfilled(data, chance, kind=messages.SavedModel):
    """Still valid protobuf, so that it gets past the parser: fields are dropped or made absurd."""
    model = kind.FromString(data)
    fields = list(set_fields(model))
    names = [getattr(m, f.name) for m, f in fields if f.type == f.TYPE_STRING and not f.is_repeated]
    for message, field in chance.sample(fields, min(len(fields), chance.choice((3, 10, 40)))):
        holder = getattr(message, field.name)
        if field.full_name.endswith("Library.function") and holder:
            at = chance.randrange(len(holder))
            holder[at] = misfilled(holder[at], chance, messages.FunctionDef)
            continue
        odd = chance.choice(names if field.type == field.TYPE_STRING and names else NUMBERS)
        try:
            if field.is_repeated:
                holder[chance.randrange(len(holder))] = odd
            else:
                setattr(message, field.name, odd)
        except (TypeError, ValueError, AttributeError, OverflowError):
            message.ClearField(field.name)
    return model.SerializeToString(deterministic=True)


def misfilled_graph(data, chance):
    return misfilled(data, chance, messages.GraphDef)


def misfilled_json(data, chance):
    """It is still valid JSON, with some values swapped for others of any type."""
    top = json.loads(data)
    holders, places = [top], []
    for holder in holders:
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            holders += [holder[key]] if isinstance(holder[key], dict | list) else []
    odd = [None, "", [], {}, [[]], 0.5, True, *NUMBERS]
    for holder, key in chance.sample(places, min(len(places), chance.choice((1, 3, 10)))):
        other, its_key = chance.choice(places)
        holder[key] = copy.deepcopy(chance.choice([other[its_key], chance.choice(odd)]))
    return json.dumps(top).encode()


STRUCTURED = {
    "graph": misfilled,
    "shapes": misfilled_graph,
    "keras-config": misfilled_json,
    "request": misfilled_json,
    "graph-engine": misfilled_graph,
    "keras-engine": misfilled_json,
    "side-file": misfilled_json,
}
