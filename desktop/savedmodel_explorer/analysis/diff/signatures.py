"""Compare what clients send and get, and say which changes break them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from savedmodel_explorer.analysis.diff.change import Area, Change, ChangeKind
from savedmodel_explorer.analysis.diff.renumbering import pair_keys
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.examples import Feature, example_inputs
from savedmodel_explorer.model.network.cached import network_of
from savedmodel_explorer.model.ops.view import OpOutput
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


def _shapes(port: Port) -> list[Shape]:
    return [port.shape, *(part.shape for part in port.parts)]


def _freed_sizes(old: Signature, new: Signature) -> set[int | None]:
    """Return the fixed sizes of the input dimensions that became dynamic."""
    freed: set[int | None] = set()
    for key in old.inputs.keys() & new.inputs.keys():
        before, after = old.inputs[key].shape or (), new.inputs[key].shape
        if after is None:  # An unknown rank frees every dimension.
            after = (None,) * len(before)
        for was, now in zip(before, after, strict=False):
            if was is not None and now is None:
                freed.add(was)
    return freed


def _follows_inputs(old: Port, new: Port, freed: set[int | None]) -> bool:
    """Say whether an output became dynamic only because an input did.

    Old requests then still get the old shape.
    """
    if old.parts:
        return False  # The change may be in a part's shape, which is not looked at here.
    if old.shape is None or new.shape is None or len(old.shape) != len(new.shape):
        return False
    sizes = zip(old.shape, new.shape, strict=True)
    return all(was == now or (now is None and was in freed) for was, now in sizes)


def _optional_text(port: Port) -> str:
    return "optional" if port.optional else "required"


def _port_changes(old: Signature, new: Signature, side: str) -> Iterator[Change]:
    """Yield the changes in the inputs or in the outputs, as `side` is "input" or "output"."""
    is_input = side == "input"
    ours, theirs = (old.inputs, new.inputs) if is_input else (old.outputs, new.outputs)
    pairs = pair_keys(ours, theirs)

    def change(kind: ChangeKind, key: str, was: str, now: str, breaking: bool) -> Change:
        # The signature that stands in for a bare graph's or a Keras model's ends has an empty key.
        name = f"{old.key} {side} {key}".lstrip()
        return Change(Area.SIGNATURE, kind, name, was, now, breaking)

    for key, new_key in pairs:
        before, after = ours[key], theirs[new_key]
        if key != new_key:
            was, now = f"{key} {before.type_text}", f"{new_key} {after.type_text}"
            yield change(ChangeKind.RENAMED, key, was, now, breaking=True)
        elif not _same_kind(before, after):
            yield change(ChangeKind.CHANGED, key, before.type_text, after.type_text, breaking=True)
        elif _shapes(before) != _shapes(after):
            if is_input:
                breaking = not _accepts_as_much(before, after)
            else:
                breaking = not _follows_inputs(before, after, _freed_sizes(old, new))
            yield change(ChangeKind.CHANGED, key, before.type_text, after.type_text, breaking)
        if before.optional != after.optional:
            was, now = _optional_text(before), _optional_text(after)
            yield change(ChangeKind.CHANGED, key, was, now, breaking=not after.optional)
    for key in sorted(ours.keys() - {old_key for old_key, _ in pairs}):
        yield change(ChangeKind.REMOVED, key, ours[key].type_text, "", breaking=True)
    for key in sorted(theirs.keys() - {new_key for _, new_key in pairs}):
        must_be_sent = is_input and not theirs[key].optional
        yield change(ChangeKind.ADDED, key, "", theirs[key].type_text, breaking=must_be_sent)


def _public_signatures(meta: "messages.MetaGraphDef") -> dict[str, Signature]:
    signatures = read_signatures(meta)
    return {key: signature for key, signature in signatures.items() if not signature.is_internal}


def _meta_graph_changes(
    old: "messages.MetaGraphDef", new: "messages.MetaGraphDef"
) -> Iterator[Change]:
    ours, theirs = _public_signatures(old), _public_signatures(new)
    for key in ours | theirs:
        changes = []
        if key not in theirs:
            changes.append(Change(Area.SIGNATURE, ChangeKind.REMOVED, key, breaking=True))
        elif key not in ours:
            changes.append(Change(Area.SIGNATURE, ChangeKind.ADDED, key))
        else:
            before, after = ours[key], theirs[key]
            changes += _port_changes(before, after, "input")
            changes += _port_changes(before, after, "output")
            was, now = before.method_name, after.method_name
            if was != now:
                method = Change(Area.SIGNATURE, ChangeKind.CHANGED, f"{key} method", was, now)
                # A server that is set to check methods refuses a call that does not fit.
                # No client can have relied on a method that was empty.
                method.breaking = bool(was)
                changes.append(method)
        for change in changes:
            change.old_ref = SignatureRef(key) if key in ours else None
            change.new_ref = SignatureRef(key) if key in theirs else None
        yield from changes


def _loose_ends(document: Document) -> Signature | None:
    """Return a bare graph's inputs and outputs, which are all the signature that it has."""
    if document.signatures or document.is_servable:
        return None
    flows = document.flows
    if not flows:
        return None
    entry, types = flows.bare.entry, flows.types

    def port_of(op_output: OpOutput) -> Port:
        known = types.of_output(op_output)
        return Port(op_output.name, known.dtype, known.shape)

    inputs = {key: port_of(op_output) for key, op_output in entry.inputs.items()}
    outputs = {key: port_of(op_output) for key, op_output in entry.outputs.items()}
    for key, op_output in entry.inputs.items():
        if op_output.op.kind == "PlaceholderWithDefault":
            inputs[key] = replace(inputs[key], optional=True)
    return Signature("", "", inputs, outputs)


def _loose_end_changes(old: Document, new: Document) -> Iterator[Change]:
    before = _loose_ends(old)
    # Finding loose ends builds a flow, which is wasted if the old side has none.
    after = _loose_ends(new) if before else None
    if before and after:
        yield from _port_changes(before, after, "input")
        yield from _port_changes(before, after, "output")


def _keras_signature(document: Document) -> Signature:
    """Return a Keras model's inputs and outputs as a signature, without names or dtypes.

    A program calls a Keras model by position, and Keras casts what it is given.
    """

    def ports(ends: Mapping[str, TensorType]) -> dict[str, Port]:
        numbered = enumerate(ends.values(), 1)
        return {str(number): Port("", "", end.shape) for number, end in numbered}

    network = network_of(document)
    return Signature("", "", ports(network.inputs), ports(network.outputs))


def _has_shapes(ports: Mapping[str, Port]) -> bool:
    return bool(ports) and all(port.shape is not None for port in ports.values())


def _keras_end_changes(old: Document, new: Document) -> Iterator[Change]:
    """Yield the changes in the shapes of two Keras models' inputs and outputs."""
    if not (old.has_keras_config and new.has_keras_config):
        return
    before, after = _keras_signature(old), _keras_signature(new)
    if _has_shapes(before.inputs) and _has_shapes(after.inputs):
        yield from _port_changes(before, after, "input")
    if _has_shapes(before.outputs) and _has_shapes(after.outputs):
        yield from _port_changes(before, after, "output")


def _features(document: Document, key: str) -> dict[str, Feature]:
    parsed = example_inputs(document, document.signatures[key])
    return {
        f"{key} input {found.key} feature {name}": feature
        for found in parsed
        for name, feature in (found.features | found.sequences).items()
    }


def _feature_name(title: str) -> str:
    """Return the feature's own name from a key that `_features` made."""
    _, _, name = title.partition(" feature ")
    return name


def _feature_changes(old: Document, new: Document) -> Iterator[Change]:
    """Yield the changes in the features of the tf.Example records that clients send."""
    for signature in old.public_signatures:
        key = signature.key
        if key not in new.signatures:
            continue
        ours, theirs = _features(old, key), _features(new, key)
        ref = SignatureRef(key)
        change = partial(Change, Area.SIGNATURE, old_ref=ref, new_ref=ref)
        pairs = dict(pair_keys(ours, theirs))
        for name, before in ours.items():
            if name not in pairs:
                # This breaks no client, since the parser ignores features that it does not ask for.
                yield change(ChangeKind.REMOVED, name, before.text)
                continue
            after = theirs[pairs[name]]
            if name != pairs[name]:
                was, now = _feature_name(name), _feature_name(pairs[name])
                yield change(ChangeKind.RENAMED, name, was, now, breaking=True)
            elif before.text != after.text:
                fits = before.dtype == after.dtype and dtypes.accepts(after.shape, before.shape)
                became_required = after.required and not before.required
                breaking = not fits or became_required
                yield change(ChangeKind.CHANGED, name, before.text, after.text, breaking)
        for name in sorted(theirs.keys() - set(pairs.values())):
            yield change(ChangeKind.ADDED, name, "", theirs[name].text, theirs[name].required)


def _meta_graphs_by_tags(document: Document) -> dict[str, "messages.MetaGraphDef"]:
    """Return the meta graphs that a client can depend on: those served, or with signatures."""
    return {
        ",".join(sorted(meta.meta_info_def.tags)): meta
        for meta in document.model.meta_graphs
        if document.is_servable or meta.signature_def
    }


def signature_changes(old: Document, new: Document) -> list[Change]:
    """List the changes in what clients send and get, and mark those that break them."""
    ours, theirs = _meta_graphs_by_tags(old), _meta_graphs_by_tags(new)
    changes = [
        *_loose_end_changes(old, new),
        *_keras_end_changes(old, new),
        *_feature_changes(old, new),
    ]
    open_tags = ",".join(sorted(new.tags))
    for tags in ours | theirs:
        if tags not in theirs:
            changes.append(
                Change(Area.SIGNATURE, ChangeKind.REMOVED, f"tag set {tags!r}", breaking=True)
            )
        elif tags not in ours:
            changes.append(Change(Area.SIGNATURE, ChangeKind.ADDED, f"tag set {tags!r}"))
        else:
            is_open_in_both = sorted(old.tags) == sorted(new.tags) and tags == open_tags
            for change in _meta_graph_changes(ours[tags], theirs[tags]):
                # A ref can point only into the meta graph that is open, so the others go by tags.
                if not is_open_in_both:
                    change.name += f" (tags {tags})"
                    change.old_ref = change.new_ref = None
                changes.append(change)
    return changes
