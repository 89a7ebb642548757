"""Kernels that keep variables and lookup tables, which start each call from the stored values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.tensor import object_array
from savedmodel_explorer.formats.vocabulary_file import Column, Refused, TextLayout, read_table
from savedmodel_explorer.inference.declaring import Unsupported, Value, require
from savedmodel_explorer.inference.kernels.indexing import gather, gather_nd, scattered
from savedmodel_explorer.inference.kernels.table import KERNELS, State, kernel
from savedmodel_explorer.schema import dtypes


@dataclass(frozen=True)
class Stored:
    """A stored value, which is read only if some op needs it."""

    read: Callable[[], Value]


@dataclass
class Variable:
    """A variable during one call, whose value may still be on disk or not yet given."""

    name: str
    held: Value = None

    @property
    def value(self) -> Value:
        """Return the array, read from disk if need be, and raise if none was given."""
        require(self.held is not None, f"the variable {self.name} is never given a value")
        return self.held.read() if isinstance(self.held, Stored) else self.held


@dataclass(frozen=True)
class Reference:
    """The output of a TensorFlow 1 variable. Most ops take its value instead."""

    variable: Variable


TAKING_REFERENCES = {"Assign", "AssignAdd", "AssignSub", "IsVariableInitialized", "RefIdentity"}
"""The ops whose kernels are given a Reference as it is, and not its variable's value."""
TAKING_STORED = {"Assign", "AssignVariableOp", "Identity"}
"""The ops whose kernels hand a Stored value on without reading it."""


@kernel("VarHandleOp")
def _handle(*, state: State, resource: str) -> Value:
    return state.resources.setdefault(resource, Variable(resource))


@kernel("VariableV2 Variable")
def _reference(*, state: State, resource: str) -> Value:
    return Reference(_handle(state=state, resource=resource))


@kernel("AssignVariableOp")
def _assign(variable: Variable, value: Value) -> Value:
    variable.held = value
    return ()  # The op has no outputs.


def _change(combine: np.ufunc, variable: Variable, value: Value) -> Value:
    return _assign(variable, np.asarray(combine(variable.value, value), variable.value.dtype))


def _by_reference(change: Callable[..., Value], reference: Reference, value: Value) -> Value:
    """Apply a change to the variable behind a reference, and return the reference."""
    if isinstance(value, Reference):
        # The new value is another variable's. Ops in TAKING_REFERENCES get no input resolved.
        value = value.variable.value
    change(reference.variable, value)
    return reference


def _change_rows(combine: np.ufunc | None, variable: Variable, rows: Value, values: Value) -> Value:
    return _assign(variable, scattered(combine, variable.value, rows[..., None], values))


KERNELS.update(
    ReadVariableOp=lambda variable: variable.value,
    VariableShape=lambda variable: variable.value.shape,
    VarIsInitializedOp=lambda variable: variable.held is not None,
    IsVariableInitialized=lambda reference: reference.variable.held is not None,
    DisableCopyOnRead=lambda variable: (),
    RefIdentity=lambda reference: reference,
    ResourceGatherNd=lambda variable, indices: gather_nd(variable.value, indices),
    AssignAddVariableOp=partial(_change, np.add),
    AssignSubVariableOp=partial(_change, np.subtract),
    Assign=partial(_by_reference, _assign),
    AssignAdd=partial(_by_reference, partial(_change, np.add)),
    AssignSub=partial(_by_reference, partial(_change, np.subtract)),
    ResourceScatterUpdate=partial(_change_rows, None),
    ResourceScatterAdd=partial(_change_rows, np.add),
)


@kernel("ResourceGather")
def _gather_rows(variable: Variable, indices: Value, *, batch_dims: int) -> Value:
    # The op has no axis of its own. It gathers along the first one after the batch axes.
    return gather(variable.value, indices, batch_dims, batch_dims=batch_dims)


@dataclass
class Table:
    """A lookup table during one call, with its entries as Python values."""

    key_dtype: str
    value_dtype: str
    is_filled: bool
    entries: dict[Any, Any] = field(default_factory=dict)


def _table(
    is_mutable: bool, *, key_dtype: str, value_dtype: str, state: State, resource: str
) -> Value:
    """Return the table of this name. A mutable one can be read without being filled first."""
    return state.resources.setdefault(resource, Table(key_dtype, value_dtype, is_filled=is_mutable))


kernel("HashTableV2 HashTable")(partial(_table, False))
kernel("MutableHashTableV2 MutableHashTable")(partial(_table, True))


@kernel("LookupTableInsertV2 LookupTableInsert")
def _insert(table: Table, keys: Value, values: Value) -> Value:
    table.entries.update(zip(keys.ravel().tolist(), values.ravel().tolist(), strict=True))
    return ()


@kernel("LookupTableImportV2 LookupTableImport InitializeTableV2 InitializeTable")
def _fill(table: Table, keys: Value, values: Value) -> Value:
    table.entries = {}
    table.is_filled = True
    return _insert(table, keys, values)


@kernel("InitializeTableFromTextFileV2 InitializeTableFromTextFile")
def _fill_from_asset(
    table: Table,
    path: Value,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: bytes,
    offset: int,
    state: State,
) -> Value:
    asset = state.assets.get(path.item())
    if asset is None:
        raise Unsupported("a table's file that is none of the model's assets")
    layout = TextLayout(
        key=Column(key_index, table.key_dtype),
        value=Column(value_index, table.value_dtype),
        size=vocab_size,
        delimiter=delimiter,
        offset=offset,
    )
    try:
        table.entries = read_table(files.read_whole(asset), layout)
    except Refused as refusal:
        raise ValueError(f"{asset.name} {refusal}") from None
    table.is_filled = True
    return ()


@kernel("LookupTableFindV2 LookupTableFind")
def _find(table: Table, keys: Value, default: Value) -> Value:
    require(table.is_filled, "its table is never filled")
    defaults = np.broadcast_to(default, keys.shape)
    pairs = zip(keys.ravel().tolist(), defaults.ravel().tolist(), strict=True)
    found = object_array([table.entries.get(key, otherwise) for key, otherwise in pairs])
    return found.reshape(keys.shape).astype(dtypes.numpy_dtype(table.value_dtype))


@kernel("LookupTableSizeV2 LookupTableSize")
def _table_size(table: Table) -> Value:
    return len(table.entries)
