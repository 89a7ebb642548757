"""One side of a comparison gives its variables, tables and assets the identity that both share."""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice

from savedmodel_explorer.analysis.diff.change import without_numbering
from savedmodel_explorer.analysis.diff.labels import constant_text, op_label
from savedmodel_explorer.analysis.diff.terms import AFTER, OUTPUT, Evaluator, Term, Terms
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flows
from savedmodel_explorer.model.network.naming import key_name, node_name
from savedmodel_explorer.model.objects.graph import ObjectKind
from savedmodel_explorer.model.ops import saver
from savedmodel_explorer.model.ops.body import Link
from savedmodel_explorer.model.ops.origins import resource_name
from savedmodel_explorer.model.ops.view import TABLE_OPS, VARIABLE_OPS, Op
from savedmodel_explorer.model.refs import TOP_LEVEL
from savedmodel_explorer.schema import messages

INPUT, VARIABLE, ASSET, OBJECT = "input", "variable", "asset", "object"
_NEARBY = 40


@dataclass
class Identities:
    """Maps from this side's keys, nodes, assets and weights to the old side's names."""

    keys: Mapping[str, str]
    nodes: Mapping[int, int]
    assets: Mapping[str, str]
    weights: Collection[str] = ()
    """The constants that are compared as tensors, and so go by their names here."""


class Side:
    """One document of a comparison, with the terms of its variables, tables and assets."""

    def __init__(self, terms: Terms, document: Document, flows: Flows, ids: Identities) -> None:
        self.terms, self.document, self._ids = terms, document, ids
        self.flows, self.view = flows, flows.view
        self.origins: dict[Term, Op] = {}
        self.names: dict[Term, Callable[[], str]] = {}
        """A readable name is worked out only for the terms that differ."""
        self.given: dict[Link, Term] = {}
        self.tables: dict[str, Term] = {}
        self._add_assets()
        self._add_variables()
        self._add_unrestored_variables()
        self._add_tables()

    def named(self, kind: str, identity: Hashable, name: Callable[[], str]) -> Term:
        """Return the leaf term of an identity, and remember how to name it for a reader."""
        term = self.terms.leaf(kind, identity)
        self.names.setdefault(term, name)
        return term

    def _asset(self, filename: str) -> Term:
        name = f"assets/{filename}"
        return self.named(ASSET, self._ids.assets.get(name, name), lambda: name)

    def _add_assets(self) -> None:
        top = self.view.body(TOP_LEVEL)
        for asset in self.document.assets:
            self.given[top.link(asset.tensor_name)] = self._asset(asset.filename)

    def _make_stored_term(self, key: str, part: str = "") -> Term:
        identity = (self._ids.keys.get(key, (id(self), key)), part)
        return self.named(VARIABLE, identity, partial(key_name, self.document, key))

    def _add_variables(self) -> None:
        document = self.document
        top = self.view.body(TOP_LEVEL)
        restore = document.restore_reach
        keys = saver.restored_handles(self.view, restore) if restore else {}
        parts = {key.variable: key.slice_spec for key in document.restored_keys}
        for op, key in keys.items():
            if TABLE_OPS.fullmatch(op.kind):
                self.tables[resource_name(op)] = self._make_stored_term(key)
        for position in top.op_positions:
            op = Op(self.view.frame(), position)
            name = top.names[position]
            if op in keys:
                self.given[position, 0] = self._make_stored_term(keys[op], parts.get(name, ""))
            elif name in self._ids.weights:
                self.given[position, 0] = self.named(VARIABLE, name, partial(str, name))
            elif op.kind in VARIABLE_OPS and document.tensors and name in document.tensors:
                self.given[position, 0] = self._make_stored_term(name)

    def _fills(self, loading: Evaluator) -> dict[Term, list[Term]]:
        """Run the init op, and say what it puts in each handle."""
        if init := saver.init_op(self.view.meta):
            loading.tensor(self.view.output_named(init))
        fills: dict[Term, list[Term]] = defaultdict(list)
        for write in loading.writes:
            handle = write.inputs[0] if write.inputs else write
            while handle.label.kind == AFTER:
                handle = handle.inputs[0]
            fill = self.terms.make(write.label, *write.inputs[1:3])
            self.origins.setdefault(fill, self.origins[write])
            fills[handle].append(fill)
        return fills

    def _make_filled_term(self, op: Op, fills: list[Term]) -> Term:
        label = op_label(op.frame.body, op.position, False)
        if not fills and op.kind in VARIABLE_OPS:
            label = label._replace(identity=without_numbering(op.name))
        term = self.terms.make(label, *fills)
        self.origins.setdefault(term, op)
        return term

    def _add_unrestored_variables(self) -> None:
        """Identify each such variable by what the init op puts in it, such as an asset's path."""
        top = self.view.frame()
        marks = {
            (position, 0): self.terms.leaf("handle", top.body.names[position])
            for position in top.body.op_positions
            if top.body.kinds[position] in VARIABLE_OPS and (position, 0) not in self.given
        }
        fills = self._fills(self.evaluator(marks, is_exact=False)) if marks else {}
        for link, mark in marks.items():
            self.given[link] = self._make_filled_term(Op(top, link[0]), fills.get(mark, []))

    def _add_tables(self) -> None:
        """So is a table, which an op in any function can name."""
        every = self.view.ops_of_kind(TABLE_OPS.fullmatch)
        ops = {name: op for op in every if (name := resource_name(op)) not in self.tables}
        self.tables |= {name: self.terms.leaf("handle", name) for name in ops}
        fills = self._fills(self.evaluator({}, is_exact=False)) if ops else {}
        for name, op in ops.items():
            self.tables[name] = self._make_filled_term(op, fills.get(self.tables[name], []))

    def evaluator(self, feeds: Mapping[Link, Term], is_exact: bool = True) -> Evaluator:
        """Make an evaluator that knows this side's terms, with `feeds` laid over them."""
        given = ChainMap(dict(feeds), self.given) if feeds else self.given
        return Evaluator(self.terms, self.flows.inliner, given, self.tables, self.origins, is_exact)

    def captured(self, node: int, evaluator: Evaluator) -> Term:
        """Return the term of an object that a trace captures."""
        graph = self.document.saved_objects
        if not graph or not graph.has(node):
            return self.terms.leaf("absent", None)
        info = graph.info(node)
        if info.kind == ObjectKind.CONSTANT:
            return evaluator.tensor(self.view.output_named(graph.message(node).constant.operation))
        if info.kind == ObjectKind.ASSET:
            return self._asset(info.name)
        keys = graph.keys(node) if info.kind == ObjectKind.VARIABLE else ()
        if keys and keys[0] in self._ids.keys:
            return self._make_stored_term(keys[0])
        identity = self._ids.nodes.get(node, (id(self), node))
        return self.named(OBJECT, identity, partial(node_name, self.document, node))

    def op_of(self, term: Term) -> Op | None:
        """Return the op that computes a term, if it is known."""
        while term.label.kind in (OUTPUT, AFTER):
            term = term.inputs[0]
        return self.origins.get(term)

    def describe(self, term: Term) -> str:
        """Name a term for a reader.

        An op's name holds its layer. Without a scope, the weight that it reads stands in.
        """
        if term.label.kind == AFTER:
            return f"{self.describe(term.inputs[0])}, after a write"
        if term.label.kind == OUTPUT:
            return f"output {term.label.identity} of {self.describe(term.inputs[0])}"
        if term in self.names:
            return self.names[term]()
        op = self.origins.get(term)
        if op is None:
            is_argument = term.label.kind == "argument"
            return f"argument {term.label.identity}" if is_argument else term.label.kind
        value = op.attribute("value")
        if isinstance(value, messages.TensorProto):
            return f"the constant {constant_text(value)}"
        last = op.name.rpartition("/")[2]
        text = op.name if last.lower().startswith(op.kind.lower()) else f"{op.name} ({op.kind})"
        if "/" in op.name:
            return text
        nearby = [term]
        for source in islice(nearby, _NEARBY):
            if source.label.kind in (VARIABLE, ASSET, OBJECT) and source in self.names:
                return f"{text} of {self.names[source]()}"
            nearby += source.inputs[:_NEARBY]
        return text
