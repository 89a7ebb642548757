"""Give one document's variables, tables and assets the terms that the other gives them too."""

from collections import ChainMap, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass
from functools import partial

from savedmodel_explorer.analysis.diff.labels import constant_text, op_label
from savedmodel_explorer.analysis.diff.renumbering import without_numbering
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
_MOST_NEARBY_TERMS = 40
"""How many terms are searched for a weight by which to describe an op."""


@dataclass
class Identities:
    """Maps from this side's keys, nodes and assets to the old side's names."""

    keys: Mapping[str, str]
    nodes: Mapping[int, int]
    assets: Mapping[str, str]
    """Only the assets that were renamed. Any other goes by its own name."""
    weights: Collection[str] = ()
    """The constants that are compared as tensors, and so go by their names here."""


class Side:
    """One document of a comparison, with the terms of its variables, tables and assets."""

    def __init__(
        self, terms: Terms, document: Document, flows: Flows, ids: Identities, all_seeds: bool
    ) -> None:
        """Make the terms. Without `all_seeds`, only an exact evaluator heeds random seeds."""
        self.terms, self.document, self._ids = terms, document, ids
        self._all_seeds = all_seeds
        self.flows, self.view = flows, flows.view
        self.origins: dict[Term, Op] = {}
        """The first op on this side that was found to compute each term."""
        self.names: dict[Term, Callable[[], str]] = {}
        """A function that names each leaf. It is called only for the terms that differ."""
        self.given: dict[Link, Term] = {}
        """The terms of the top-level tensors that are not evaluated, such as variables."""
        self.tables: dict[str, Term] = {}
        """The term of each table, by the name of its resource."""
        # The last two evaluate the init op, which reads the terms that were added before.
        self._add_assets()
        self._add_variables()
        self._add_unrestored_variables()
        self._add_tables()

    def named(self, kind: str, identity: Hashable, name: Callable[[], str]) -> Term:
        """Return the leaf term of an identity, and remember how to name it for a reader."""
        term = self.terms.leaf(kind, identity)
        self.names.setdefault(term, name)
        return term

    def _make_asset_term(self, filename: str) -> Term:
        name = f"assets/{filename}"
        return self.named(ASSET, self._ids.assets.get(name, name), lambda: name)

    def _add_assets(self) -> None:
        top = self.view.body(TOP_LEVEL)
        for asset in self.document.assets:
            self.given[top.link(asset.tensor_name)] = self._make_asset_term(asset.filename)

    def _unpaired_identity(self, key_or_node: str | int) -> Hashable:
        """Return an identity that nothing on the other side has."""
        return id(self), key_or_node

    def _make_stored_term(self, key: str, slice_spec: str = "") -> Term:
        identity = (self._ids.keys.get(key, self._unpaired_identity(key)), slice_spec)
        return self.named(VARIABLE, identity, partial(key_name, self.document, key))

    def _add_variables(self) -> None:
        document = self.document
        top = self.view.body(TOP_LEVEL)
        restore = document.restore_reach
        keys = saver.restored_handles(self.view, restore) if restore else {}
        slices = {key.variable: key.slice_spec for key in document.restored_keys}
        for op, key in keys.items():
            if TABLE_OPS.fullmatch(op.kind):
                self.tables[resource_name(op)] = self._make_stored_term(key)
        for position in top.op_positions:
            op = Op(self.view.frame(), position)
            name = top.names[position]
            if op in keys:
                self.given[position, 0] = self._make_stored_term(keys[op], slices.get(name, ""))
            elif name in self._ids.weights:
                # `named` wants a function that gives the name, which here is known already.
                self.given[position, 0] = self.named(VARIABLE, name, partial(str, name))
            elif op.kind in VARIABLE_OPS and document.tensors and name in document.tensors:
                # No restore op names its key, but TensorFlow 1's default key is the op's name.
                self.given[position, 0] = self._make_stored_term(name)

    def _find_initial_writes(self, loading: Evaluator) -> dict[Term, list[Term]]:
        """Evaluate the init op, and return the writes that fill each handle.

        `loading` is not exact, so that a random initializer's term does not depend on how many
        like it were met before.
        """
        if init := saver.init_op(self.view.meta):
            loading.tensor(self.view.output_named(init))
        fills: dict[Term, list[Term]] = defaultdict(list)
        for write in loading.writes:
            # A custom op counts as a write, and may have no inputs.
            handle = write.inputs[0] if write.inputs else write
            while handle.label.kind == AFTER:
                handle = handle.inputs[0]
            # After the handle come at most two inputs with data, such as a table's keys and values.
            # This leaves out the term that follows them, for the writes that the op waits for.
            fill = self.terms.make(write.label, *write.inputs[1:3])
            self.origins.setdefault(fill, self.origins[write])
            fills[handle].append(fill)
        return fills

    def _make_filled_term(self, op: Op, fills: list[Term]) -> Term:
        label = op_label(op.frame.body, op.position, with_seeds=False)
        if not fills and op.kind in VARIABLE_OPS:
            # Nothing fills it, so only its name tells it from other variables of its type.
            label = label._replace(identity=without_numbering(op.name))
        term = self.terms.make(label, *fills)
        self.origins.setdefault(term, op)
        return term

    def _add_unrestored_variables(self) -> None:
        """Identify each variable that no checkpoint restores by what the init op puts in it."""
        top = self.view.frame()
        handles = {
            (position, 0): self.terms.leaf("handle", top.body.names[position])
            for position in top.body.op_positions
            if top.body.kinds[position] in VARIABLE_OPS and (position, 0) not in self.given
        }
        if not handles:
            return
        fills = self._find_initial_writes(self.evaluator(handles, is_exact=False))
        for link, handle in handles.items():
            position, _ = link
            self.given[link] = self._make_filled_term(Op(top, position), fills.get(handle, []))

    def _add_tables(self) -> None:
        """Identify each table that no checkpoint restores by what the init op puts in it.

        Tables go by name, since an op in any function can name one.
        """
        by_name = {resource_name(op): op for op in self.view.ops_of_kind(TABLE_OPS.fullmatch)}
        ops = {name: op for name, op in by_name.items() if name not in self.tables}
        if not ops:
            return
        # A stand-in marks each table while the init op is evaluated, and is then replaced.
        self.tables |= {name: self.terms.leaf("handle", name) for name in ops}
        fills = self._find_initial_writes(self.evaluator({}, is_exact=False))
        for name, op in ops.items():
            self.tables[name] = self._make_filled_term(op, fills.get(self.tables[name], []))

    def evaluator(self, feeds: Mapping[Link, Term], is_exact: bool = True) -> Evaluator:
        """Make an evaluator that knows this side's terms, with `feeds` laid over them."""
        given = ChainMap(dict(feeds), self.given) if feeds else self.given
        with_seeds = is_exact or self._all_seeds
        return Evaluator(
            self.terms, self.flows.inliner, given, self.tables, self.origins, is_exact, with_seeds
        )

    def captured(self, node: int, evaluator: Evaluator) -> Term:
        """Return the term of an object that a trace captures."""
        graph = self.document.saved_objects
        if not graph or not graph.has(node):
            return self.terms.leaf("absent", None)
        info = graph.info(node)
        if info.kind == ObjectKind.CONSTANT:
            return evaluator.tensor(self.view.output_named(graph.message(node).constant.operation))
        if info.kind == ObjectKind.ASSET:
            return self._make_asset_term(info.name)
        keys = graph.keys(node) if info.kind == ObjectKind.VARIABLE else ()
        if keys and keys[0] in self._ids.keys:
            return self._make_stored_term(keys[0])
        identity = self._ids.nodes.get(node, self._unpaired_identity(node))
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
        _, _, short_name = op.name.rpartition("/")
        name_tells_kind = short_name.lower().startswith(op.kind.lower())
        text = op.name if name_tells_kind else f"{op.name} ({op.kind})"
        if "/" in op.name:
            return text
        source = self._nearest_named_source(term)
        return text if source is None else f"{text} of {self.names[source]()}"

    def _nearest_named_source(self, term: Term) -> Term | None:
        """Find the variable, asset or object nearest to a term among those that it reads."""
        pending = deque([term])
        searched = 0
        while pending and searched < _MOST_NEARBY_TERMS:
            source = pending.popleft()
            if source.label.kind in (VARIABLE, ASSET, OBJECT) and source in self.names:
                return source
            pending += source.inputs[:_MOST_NEARBY_TERMS]
            searched += 1
        return None
