"""List a graph's lookup tables, with the ops that fill them and read them."""

import re
from dataclasses import dataclass, field

from savedmodel_explorer.formats.vocabulary_file import LINE_NUMBER, WHOLE_LINE, Column, TextLayout
from savedmodel_explorer.model.ops.origins import origins, resource_name
from savedmodel_explorer.model.ops.view import TABLE_OPS, Op, OpsView

FROM_TEXT_FILE = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
_FILLS = re.compile(r"InitializeTable.*|LookupTable(Import|Insert)(V2)?")
_FINDS = re.compile(r"LookupTableFind(V2)?")


@dataclass
class LookupTable:
    """A table's handle op, with the ops that fill it and those that look keys up in it."""

    name: str
    op: Op
    fills: list[Op] = field(default_factory=list)
    finds: list[Op] = field(default_factory=list)

    @property
    def is_mutable(self) -> bool:
        return "Mutable" in self.op.kind


def lookup_tables(view: OpsView) -> list[LookupTable]:
    """List the tables that any op fills or reads, whether or not a signature runs it."""
    tables: dict[str, LookupTable] = {}
    for op in view.ops_of_kind(lambda kind: _FILLS.fullmatch(kind) or _FINDS.fullmatch(kind)):
        handles = {
            resource_name(handle): handle
            for handle, _ in origins(view, op.input(0))
            if TABLE_OPS.fullmatch(handle.kind)
        }
        for name, handle in handles.items():
            table = tables.setdefault(name, LookupTable(name, handle))
            if _FINDS.fullmatch(op.kind):
                table.finds.append(op)
            else:
                table.fills.append(op)
    return list(tables.values())


def text_layout(table: LookupTable, fill: Op) -> TextLayout:
    """Say how an op of FROM_TEXT_FILE reads its file."""

    def number(name: str, default: int) -> int:
        value = fill.attribute(name)
        return value if isinstance(value, int) else default

    delimiter = fill.attribute("delimiter")
    return TextLayout(
        key=Column(number("key_index", WHOLE_LINE), str(table.op.attribute("key_dtype"))),
        value=Column(number("value_index", LINE_NUMBER), str(table.op.attribute("value_dtype"))),
        size=number("vocab_size", -1),
        delimiter=delimiter if isinstance(delimiter, bytes) else b"\t",
        offset=number("offset", 0),
    )
