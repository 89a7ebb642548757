"""Read vocabularies out of lookup tables: from assets, constants and checkpoints."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from savedmodel_explorer.errors import ExplorerError
from savedmodel_explorer.formats import damage, files, limits
from savedmodel_explorer.formats.proto.tensor_proto import ProtoTensor
from savedmodel_explorer.formats.tensor import Tensor, TensorStore
from savedmodel_explorer.formats.vocabulary_file import Refused, TextLayout, read_table
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.network.embeddings import row_lookups
from savedmodel_explorer.model.network.layer import Weight
from savedmodel_explorer.model.ops import saver
from savedmodel_explorer.model.ops.carrying import carried_to
from savedmodel_explorer.model.ops.origins import origins, resource_name
from savedmodel_explorer.model.ops.paths import PathSource
from savedmodel_explorer.model.ops.tables import FROM_TEXT_FILE, LookupTable, text_layout
from savedmodel_explorer.model.ops.view import Op, OpOutput, OpsView
from savedmodel_explorer.model.refs import OpRef, TensorRef
from savedmodel_explorer.model.vocabularies.vocabulary import Tokens, Vocabulary
from savedmodel_explorer.schema import messages

_Pairs = Iterable[tuple[Any, Any]]
_ADDITIONS = ("Add", "AddV2")


class _LookupResult(NamedTuple):
    """What a graph does to the ids that it looks up in a table."""

    final_op: Op
    """The op to which `carried_to` traces the final ids."""
    shift: int = 0
    """The number that is added to each id."""
    masks: _Pairs = ()
    """The tokens that get a fixed id instead, each with that id."""


def _find_constant(view: OpsView, op_output: OpOutput) -> ProtoTensor | None:
    """Return a tensor's value, if it comes from the same constant whoever calls its function."""
    roots = {root.op for root in origins(view, op_output)}
    value = roots.pop().attribute("value") if len(roots) == 1 else None
    return ProtoTensor(op_output.name, value) if isinstance(value, messages.TensorProto) else None


def _find_scalar(view: OpsView, op_output: OpOutput) -> Any:
    tensor = _find_constant(view, op_output)
    if not tensor or tensor.size != 1 or tensor.problem():
        return None
    return tensor.array().ravel().tolist()[0]


def _stored_pairs(keys: Tensor, values: Tensor, markers: Collection[Any] = ()) -> _Pairs:
    """Pair a table's keys and values. `markers` are a dense table's empty and deleted keys."""
    if keys.size != values.size:
        raise values.malformed("another number of values than its table has keys")
    limits.require_within(keys.file, "tokens", keys.size, limits.TOKENS)
    tokens, numbers = keys.array().ravel().tolist(), values.array().ravel().tolist()
    pairs = zip(tokens, numbers, strict=True)
    is_dense_table = len(keys.shape) > 1
    if not is_dense_table:
        return pairs
    # A dense table stores a row for each bucket, and an unused one holds a marker. Only a graph
    # names the markers, but a key that repeats must be one.
    counts = Counter(tokens)
    unused = {*markers, *(token for token, count in counts.items() if count > 1)}
    return ((token, number) for token, number in pairs if token not in unused)


def _file_pairs(path: Path, layout: TextLayout) -> _Pairs:
    try:
        return read_table(files.read_whole(path), layout).items()
    except Refused as refusal:
        raise ExplorerError("vocabulary-refused", path, str(refusal), damage.COPY_AGAIN) from None


def _read_tokens(
    pairs: Callable[[], _Pairs], is_inverse: bool, shift: int, masks: _Pairs
) -> Tokens:
    """Read a table's tokens with their final ids. An inverse table maps ids to tokens."""
    ids = {token: number for number, token in pairs()} if is_inverse else dict(pairs())
    if shift:
        ids = {token: number + shift for token, number in ids.items()}
    ids.update(masks)
    return Tokens.of(ids.items())


def _values_key(keys_key: str) -> str:
    """Return the checkpoint key of a table's values, given that of its keys."""
    return f"{keys_key.removesuffix('-keys')}-values"


def _find_checkpoint_pairs(
    tensors: TensorStore | None, key: str, markers: Collection[Any] = ()
) -> Callable[[], _Pairs] | None:
    """Return a reader of the table whose keys are stored under `key`, if there is one."""
    values_key = _values_key(key)
    # A Keras lookup layer also keeps the counts that it adapted to, which are no ids.
    if not tensors or key not in tensors or values_key not in tensors or "token_counts" in key:
        return None
    keys, values = tensors[key], tensors[values_key]
    if not keys.size or keys.size != values.size:
        return None
    return partial(_stored_pairs, keys, values, markers)


def _find_contents(
    document: Document, view: OpsView, table: LookupTable
) -> tuple[str, Callable[[], _Pairs]] | None:
    """Find what fills a table, and return the name of that source with a reader of its pairs."""
    assets = {asset.filename: asset.path for asset in document.assets}
    # After the table's handle, a fill takes either a file's path, or the keys and the values.
    for fill in table.fills:
        # Every document with a graph has `paths`, so that test is only for mypy.
        if fill.kind in FROM_TEXT_FILE and document.paths:
            for origin in document.paths.of(fill.input(1)):
                if origin.source == PathSource.ASSET and (path := assets[origin.text]):
                    layout = text_layout(table, fill)
                    return f"assets/{origin.text}", partial(_file_pairs, path, layout)
        # An insert only adds some pairs, so it does not tell what the whole table holds.
        elif "Insert" not in fill.kind:
            keys, values = _find_constant(view, fill.input(1)), _find_constant(view, fill.input(2))
            if keys and values:
                return "constants", partial(_stored_pairs, keys, values)
    restored = (
        saver.restored_handles(view, document.restore_reach) if document.restore_reach else {}
    )
    key = next((key for op, key in restored.items() if resource_name(op) == table.name), "")
    # Only a dense table's op has inputs, which are its empty and deleted keys.
    markers = [_find_scalar(view, op_output) for op_output in table.op.inputs]
    pairs = _find_checkpoint_pairs(document.tensors, key, markers)
    return ("the checkpoint", pairs) if pairs else None


def _follow_lookup_result(view: OpsView, find: Op) -> _LookupResult:
    """Find the shift or the mask that the readers of a lookup op apply to its ids."""
    positions = find.frame.body.readers.get(find.position, ())
    readers = [Op(find.frame, position) for position in positions]
    if len(readers) == 1 and readers[0].kind in _ADDITIONS:
        numbers = (_find_scalar(view, op_output) for op_output in readers[0].inputs)
        if shift := next((number for number in numbers if type(number) is int), 0):
            return _LookupResult(readers[0], shift=shift)
    for reader in readers:
        test = reader.input(0).op
        # Keras masks with where(tokens == mask_token, mask_id, looked_up_ids).
        if reader.kind == "SelectV2" and test.kind == "Equal":
            token, number = _find_scalar(view, test.input(1)), _find_scalar(view, reader.input(1))
            if token is not None and type(number) is int:
                # `carried_to` looks through a SelectV2, so the lookup still counts as final.
                return _LookupResult(find, masks=[(token, number)])
    return _LookupResult(find)


def _choose_lookup(document: Document, table: LookupTable) -> Op:
    """Return the first lookup in a table that is served, or else the first of all."""
    for find in table.finds:
        if document.served and document.served.first_run(find):
            return find
    return table.finds[0]


def _vocabulary_name(table: LookupTable, source: str, find: Op) -> str:
    """Name a vocabulary by its asset, or else by its lookup's scope or its table."""
    if source.startswith("assets/"):
        return source.removeprefix("assets/")
    # TensorFlow puts a lookup in a scope of its own, such as hash_table_Lookup.
    scopes = [scope for scope in find.name.split("/")[:-1] if "lookup" not in scope.lower()]
    # A Keras model's name comes first, so only a scope after it can be the layer's name.
    if len(scopes) > 1:
        return scopes[-1]
    return find.name.rpartition("/")[0] or table.op.name


def _embeddings_by_id_source(document: Document, view: OpsView) -> dict[OpRef, Weight]:
    """Map each op whose ids pick the rows of a weight to that weight."""
    # A gather's second input holds the ids.
    return {
        source.op.ref: lookup.weight
        for lookup in row_lookups(document)
        for source in carried_to(view, lookup.op.input(1))
    }


def graph_vocabularies(document: Document, view: OpsView) -> Iterator[Vocabulary]:
    """Yield a vocabulary for each table of ids that the graph reads and the file fills."""
    tables = [table for table in document.tables if table.finds]
    embeddings = _embeddings_by_id_source(document, view) if tables else {}
    for table in tables:
        key_dtype = str(table.op.attribute("key_dtype"))
        value_dtype = str(table.op.attribute("value_dtype"))
        is_inverse = value_dtype == "string" and "int" in key_dtype
        if not (is_inverse or "int" in value_dtype):
            continue
        contents = _find_contents(document, view, table)
        if not contents:
            continue
        source, pairs = contents
        find = _choose_lookup(document, table)
        # An inverse table gives tokens, so it has no ids that a reader could shift or mask.
        result = _LookupResult(find) if is_inverse else _follow_lookup_result(view, find)
        final_ops = (_follow_lookup_result(view, op).final_op.ref for op in table.finds)
        # A lookup's inputs are the table's handle, the keys and the default value.
        default = _find_scalar(view, find.input(2))
        # A negative default, such as the usual -1, marks a missing token and is no id.
        has_unknown_id = type(default) is int and default + result.shift >= 0
        yield Vocabulary(
            name=_vocabulary_name(table, source, find),
            source=source,
            read=partial(_read_tokens, pairs, is_inverse, result.shift, result.masks),
            ref=find.ref,
            embedding=next((embeddings[ref] for ref in final_ops if ref in embeddings), None),
            unknown_id=default + result.shift if has_unknown_id else None,
        )


def checkpoint_vocabularies(tensors: TensorStore) -> Iterator[Vocabulary]:
    """Yield a vocabulary for each stored pair of -keys and integer -values tensors."""
    for key in tensors:
        if not key.endswith("-keys"):
            continue
        pairs = _find_checkpoint_pairs(tensors, key)
        if pairs and "int" in tensors[_values_key(key)].dtype:
            name = key.removesuffix("-keys").partition("/.ATTRIBUTES")[0]
            read = partial(_read_tokens, pairs, is_inverse=False, shift=0, masks=())
            yield Vocabulary(name, "the checkpoint", read, TensorRef(key))
