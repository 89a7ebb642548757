"""Will the clients of one version still work with another?"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from savedmodel_explorer.analysis.diff.change import (
    Area,
    Change,
    ChangeKind,
    pair_keys,
)
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.examples import Feature, example_inputs
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.refs import SignatureRef
from savedmodel_explorer.model.shapes import TensorType
from savedmodel_explorer.model.signatures import Port, Signature, read_signatures
from savedmodel_explorer.schema import dtypes, messages


def _same_kind(old: Port, new: Port) -> bool:
    def kind(port: Port) -> object:
        return dtypes.base_dtype(port.dtype), port.encoding, [part.dtype for part in port.parts]

    return kind(old) == kind(new)


def _accepts_as_much(old: Port, new: Port) -> bool:
    pairs = [(old, new), *zip(old.parts, new.parts, strict=False)]
    return all(dtypes.accepts(after.shape, before.shape) for before, after in pairs)


def _freed_sizes(old: Signature, new: Signature) -> set[int | None]:
    """The fixed sizes of input dimensions that became dynamic."""
    freed: set[int | None] = set()
    for key in old.inputs.keys() & new.inputs.keys():
        before, after = old.inputs[key].shape or (), new.inputs[key].shape
        after = (None,) * len(before) if after is None else after
        freed |= {a for a, b in zip(before, after, strict=False) if a is not None and b is None}
    return freed


def _follows_inputs(old: Port, new: Port, freed: set[int | None]) -> bool:
    """An output that is dynamic only because its input now is: old requests get the old shape."""
    if old.shape is None or new.shape is None or len(old.shape) != len(new.shape) or old.parts:
        return False
    return all(
        a == b or (b is None and a in freed) for a, b in zip(old.shape, new.shape, strict=True)
    )


def _port_changes(old: Signature, new: Signature, side: str) -> Iterator[Change]:
    ours, theirs = (old.inputs, new.inputs) if side == "input" else (old.outputs, new.outputs)
    pairs = pair_keys(ours, theirs)

    def change(kind: ChangeKind, key: str, before: str, after: str, breaking: bool) -> Change:
        return Change(
            Area.SIGNATURE, kind, f"{old.key} {side} {key}".lstrip(), before, after, breaking
        )

    for before, after in pairs:
        a, b = ours[before], theirs[after]
        if before != after:
            yield change(
                ChangeKind.RENAMED,
                before,
                f"{before} {a.type_text}",
                f"{after} {b.type_text}",
                True,
            )
        elif not _same_kind(a, b):
            yield change(ChangeKind.CHANGED, before, a.type_text, b.type_text, True)
        elif (a.shape, [p.shape for p in a.parts]) != (b.shape, [p.shape for p in b.parts]):
            freed = _freed_sizes(old, new)
            safe = _accepts_as_much(a, b) if side == "input" else _follows_inputs(a, b, freed)
            yield change(ChangeKind.CHANGED, before, a.type_text, b.type_text, not safe)
        if a.optional != b.optional:
            words = ("required", "optional")
            yield change(
                ChangeKind.CHANGED, before, words[a.optional], words[b.optional], a.optional
            )
    for key in sorted(ours.keys() - {before for before, _ in pairs}):
        yield change(ChangeKind.REMOVED, key, ours[key].type_text, "", True)
    for key in sorted(theirs.keys() - {after for _, after in pairs}):
        yield change(ChangeKind.ADDED, key, "", theirs[key].type_text, side == "input")


def _meta_graph_changes(
    old: "messages.MetaGraphDef", new: "messages.MetaGraphDef"
) -> Iterator[Change]:
    ours, theirs = (
        {
            key: signature
            for key, signature in read_signatures(meta).items()
            if not signature.is_internal
        }
        for meta in (old, new)
    )
    for key in ours | theirs:
        changes = []
        if key not in theirs:
            changes.append(Change(Area.SIGNATURE, ChangeKind.REMOVED, key, breaking=True))
        elif key not in ours:
            changes.append(Change(Area.SIGNATURE, ChangeKind.ADDED, key))
        else:
            a, b = ours[key], theirs[key]
            changes += [*_port_changes(a, b, "input"), *_port_changes(a, b, "output")]
            if a.method_name != b.method_name:
                # A server refuses a call that does not fit the signature's method.
                names = a.method_name, b.method_name
                changes.append(
                    Change(
                        Area.SIGNATURE, ChangeKind.CHANGED, f"{key} method", *names, bool(names[0])
                    )
                )
        for change in changes:
            change.old_ref = SignatureRef(key) if key in ours else None
            change.new_ref = SignatureRef(key) if key in theirs else None
        yield from changes


def _loose_ends(document: Document) -> Signature | None:
    """The inputs and outputs of a bare graph are all the signature that its clients have."""
    if document.signatures or document.is_servable or not (flows := document.flows):
        return None
    entry, types = flows.bare.entry, flows.types
    inputs, outputs = (
        {
            key: Port(op_output.name, *types.of_output(op_output)[:2])
            for key, op_output in op_outputs.items()
        }
        for op_outputs in (entry.inputs, entry.outputs)
    )
    for key, op_output in entry.inputs.items():
        if op_output.op.kind == "PlaceholderWithDefault":
            inputs[key] = replace(inputs[key], optional=True)
    return Signature("", "", inputs, outputs)


def _loose_end_changes(old: Document, new: Document) -> Iterator[Change]:
    if (before := _loose_ends(old)) and (after := _loose_ends(new)):
        yield from _port_changes(before, after, "input")
        yield from _port_changes(before, after, "output")


def _keras_end_changes(old: Document, new: Document) -> Iterator[Change]:
    """A program calls a Keras model by position, and Keras casts what it is given."""

    def ports(ends: Mapping[str, TensorType]) -> dict[str, Port]:
        return {str(n): Port("", "", end.shape) for n, end in enumerate(ends.values(), 1)}

    if not all(side.has_keras_config for side in (old, new)):
        return
    networks = network_of(old), network_of(new)
    before, after = (Signature("", "", ports(n.inputs), ports(n.outputs)) for n in networks)
    sides = {"input": (before.inputs, after.inputs), "output": (before.outputs, after.outputs)}
    for side, both in sides.items():
        if all(ends and all(p.shape is not None for p in ends.values()) for ends in both):
            yield from _port_changes(before, after, side)


def _features(document: Document, key: str) -> dict[str, Feature]:
    parsed = example_inputs(document, document.signatures[key])
    return {
        f"{key} input {found.key} feature {name}": feature
        for found in parsed
        for name, feature in (found.features | found.sequences).items()
    }


def _feature_changes(old: Document, new: Document) -> Iterator[Change]:
    """A client's tf.Example records are a part of its requests."""
    for key in (s.key for s in old.public_signatures if s.key in new.signatures):
        ours, theirs = _features(old, key), _features(new, key)
        ref = SignatureRef(key)
        change = partial(Change, Area.SIGNATURE, old_ref=ref, new_ref=ref)
        pairs = dict(pair_keys(ours, theirs))
        for name, before in ours.items():
            if name not in pairs:
                yield change(ChangeKind.REMOVED, name, before.text)
                continue
            after = theirs[pairs[name]]
            if name != pairs[name]:
                was, now = (text.rpartition(" feature ")[2] for text in (name, pairs[name]))
                yield change(ChangeKind.RENAMED, name, was, now, True)
            elif before.text != after.text:
                fits = before.dtype == after.dtype and dtypes.accepts(after.shape, before.shape)
                breaking = not fits or after.required > before.required
                yield change(ChangeKind.CHANGED, name, before.text, after.text, breaking)
        for name in sorted(theirs.keys() - set(pairs.values())):
            yield change(ChangeKind.ADDED, name, "", theirs[name].text, theirs[name].required)


def signature_changes(old: Document, new: Document) -> list[Change]:
    """List the changes in what clients send and get, and mark those that break them."""
    ours, theirs = (
        {
            ",".join(sorted(meta.meta_info_def.tags)): meta
            for meta in document.model.meta_graphs
            if document.is_servable or meta.signature_def
        }
        for document in (old, new)
    )
    changes = [
        *_loose_end_changes(old, new),
        *_keras_end_changes(old, new),
        *_feature_changes(old, new),
    ]
    for tags in ours | theirs:
        if tags not in theirs:
            changes.append(
                Change(Area.SIGNATURE, ChangeKind.REMOVED, f"tag set {tags!r}", breaking=True)
            )
        elif tags not in ours:
            changes.append(Change(Area.SIGNATURE, ChangeKind.ADDED, f"tag set {tags!r}"))
        else:
            for change in _meta_graph_changes(ours[tags], theirs[tags]):
                if tags != ",".join(sorted(new.tags)) or old.tags != new.tags:
                    change.name += f" (tags {tags})"
                    change.old_ref = change.new_ref = None
                changes.append(change)
    return changes
