"""Read vocabularies out of lookup tables: from assets, constants and checkpoints."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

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


def _constant(view: OpsView, op_output: OpOutput) -> ProtoTensor | None:
    roots = {root.op for root in origins(view, op_output)}
    value = roots.pop().attribute("value") if len(roots) == 1 else None
    return ProtoTensor(op_output.name, value) if isinstance(value, messages.TensorProto) else None


def _scalar(view: OpsView, op_output: OpOutput) -> Any:
    tensor = _constant(view, op_output)
    is_scalar = tensor and tensor.size == 1 and not tensor.problem()
    return tensor.array().ravel().tolist()[0] if tensor and is_scalar else None


def _stored_pairs(keys: Tensor, values: Tensor) -> _Pairs:
    if keys.size != values.size:
        raise values.malformed("another number of values than its table has keys")
    limits.require_within(keys.file, "tokens", keys.size, limits.TOKENS)
    tokens, numbers = keys.array().ravel().tolist(), values.array().ravel().tolist()
    if len(keys.shape) < 2:
        return zip(tokens, numbers, strict=True)
    # A dense table stores its empty buckets too, which all have one key.
    counts = Counter(tokens)
    return (pair for pair in zip(tokens, numbers, strict=True) if counts[pair[0]] == 1)


def _file_pairs(path: Path, layout: TextLayout) -> _Pairs:
    try:
        return read_table(files.read_whole(path), layout).items()
    except Refused as refusal:
        raise ExplorerError("vocabulary-refused", path, str(refusal), damage.COPY_AGAIN) from None


def _tokens(pairs: Callable[[], _Pairs], is_inverse: bool, shift: int, masks: _Pairs) -> Tokens:
    entries = {token: number for number, token in pairs()} if is_inverse else dict(pairs())
    shifted = (
        ((token, number + shift) for token, number in entries.items()) if shift else entries.items()
    )
    return Tokens.of((dict(shifted) | dict(masks)).items())


def _find_checkpoint_pairs(tensors: TensorStore | None, key: str) -> Callable[[], _Pairs] | None:
    """A Keras lookup layer also keeps the counts that it adapted to, which are no ids."""
    values_key = f"{key.removesuffix('-keys')}-values"
    if not tensors or key not in tensors or values_key not in tensors or "token_counts" in key:
        return None
    keys, values = tensors[key], tensors[values_key]
    return partial(_stored_pairs, keys, values) if keys.size and keys.size == values.size else None


def _find_contents(
    document: Document, view: OpsView, table: LookupTable
) -> tuple[str, Callable[[], _Pairs]] | None:
    assets = {asset.filename: asset.path for asset in document.assets}
    for fill in table.fills:
        if fill.kind in FROM_TEXT_FILE and document.paths:
            for origin in document.paths.of(fill.input(1)):
                if origin.source == PathSource.ASSET and (path := assets[origin.text]):
                    return f"assets/{origin.text}", partial(
                        _file_pairs, path, text_layout(table, fill)
                    )
        elif "Insert" not in fill.kind:
            keys, values = _constant(view, fill.input(1)), _constant(view, fill.input(2))
            if keys and values:
                return "constants", partial(_stored_pairs, keys, values)
    restored = (
        saver.restored_handles(view, document.restore_reach) if document.restore_reach else {}
    )
    key = next((key for op, key in restored.items() if resource_name(op) == table.name), "")
    pairs = _find_checkpoint_pairs(document.tensors, key)
    return ("the checkpoint", pairs) if pairs else None


def _follow_lookup_result(view: OpsView, find: Op) -> tuple[Op, int, _Pairs]:
    """Give the op that has the final id, the number that is added, and any mask token."""
    readers = [Op(find.frame, at) for at in find.frame.body.readers.get(find.position, ())]
    if len(readers) == 1 and readers[0].kind in _ADDITIONS:
        numbers = (_scalar(view, op_output) for op_output in readers[0].inputs)
        if shift := next((number for number in numbers if type(number) is int), 0):
            return readers[0], shift, ()
    for reader in readers:
        test = reader.input(0).op
        if reader.kind == "SelectV2" and test.kind == "Equal":
            token, number = _scalar(view, test.input(1)), _scalar(view, reader.input(1))
            if token is not None and type(number) is int:
                return find, 0, [(token, number)]
    return find, 0, ()


def _name(table: LookupTable, source: str, find: Op) -> str:
    """A Keras model's name comes first in a scope, and then its layer's."""
    scopes = [scope for scope in find.name.split("/")[:-1] if "lookup" not in scope.lower()]
    if source.startswith("assets/"):
        return source.removeprefix("assets/")
    if len(scopes) > 1:
        return scopes[-1]
    return find.name.rpartition("/")[0] or table.op.name


def _embeddings(document: Document, view: OpsView) -> dict[OpRef, Weight]:
    return {
        source.op.ref: lookup.weight
        for lookup in row_lookups(document)
        for source in carried_to(view, lookup.op.input(1))
    }


def graph_vocabularies(document: Document, view: OpsView) -> Iterator[Vocabulary]:
    """Yield a vocabulary for each table of ids that the graph reads and the file fills."""
    tables = [table for table in document.tables if table.finds]
    embeddings = _embeddings(document, view) if tables else {}
    for table in tables:
        types = str(table.op.attribute("key_dtype")), str(table.op.attribute("value_dtype"))
        is_inverse = types[1] == "string" and "int" in types[0]
        if not (is_inverse or "int" in types[1]):
            continue
        contents = _find_contents(document, view, table)
        if not contents:
            continue
        source, pairs = contents
        find = min(
            table.finds, key=lambda op: not (document.served and document.served.first_run(op))
        )
        _, shift, masks = (find, 0, ()) if is_inverse else _follow_lookup_result(view, find)
        ends = (_follow_lookup_result(view, op)[0].ref for op in table.finds)
        default = _scalar(view, find.input(2))
        yield Vocabulary(
            _name(table, source, find),
            source,
            partial(_tokens, pairs, is_inverse, shift, masks),
            find.ref,
            next((embeddings[end] for end in ends if end in embeddings), None),
            default + shift if type(default) is int and default + shift >= 0 else None,
        )


def checkpoint_vocabularies(tensors: TensorStore) -> Iterator[Vocabulary]:
    """Yield a vocabulary for each stored pair of -keys and integer -values tensors."""
    for key in (key for key in tensors if key.endswith("-keys")):
        pairs = _find_checkpoint_pairs(tensors, key)
        if pairs and "int" in tensors[f"{key.removesuffix('-keys')}-values"].dtype:
            name = key.removesuffix("-keys").partition("/.ATTRIBUTES")[0]
            yield Vocabulary(
                name, "the checkpoint", partial(_tokens, pairs, False, 0, ()), TensorRef(key)
            )
