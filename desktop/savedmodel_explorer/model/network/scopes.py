"""Arrange the active steps of a flow by name scope, and tell which scopes can be layers.

TensorFlow's functions make scopes too. They are known by what they hold, so that it does not
matter what an author called a layer.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once_per_owner
from savedmodel_explorer.formats import limits
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.flow.flow import Flow
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.main_graph import main_flow
from savedmodel_explorer.model.network.activity import Activity, only_copies
from savedmodel_explorer.model.network.weight_nodes import FROZEN_READ, weight_nodes
from savedmodel_explorer.model.ops.view import CALL_OPS, LOOP_OPS

_FUNCTION_SCOPES = {
    "einsum": {"Einsum"},
    "batchnorm": {"Rsqrt"},
    "moments": {"SquaredDifference"},
    "Gelu": {"Erf", "Erfc", "Tanh"},
}
"""The scopes that TensorFlow's functions make, each with the ops that mark it directly inside."""
_NUMBER = re.compile(r"_[0-9]+$")
_NUMBERS = re.compile(r"(_[0-9]+)+$")


def without_number(name: str) -> str:
    """Take off the number with which TensorFlow tells a scope from an earlier one."""
    return _NUMBER.sub("", name)


def without_numbers(name: str) -> str:
    """Take off every number at the end of a name, as in dense_1_2."""
    return _NUMBERS.sub("", name)


@dataclass(eq=False)
class Scope:
    """One name scope, with the active steps and the scopes inside it."""

    name: str
    path: str
    steps: list[Step] = field(default_factory=list)
    """The steps that lie directly in it, or in the scope of a function that it calls."""
    children: "list[Scope]" = field(default_factory=list)
    weights: dict[int, None] = field(default_factory=dict)
    """The nodes of the weights that are read anywhere inside, as an ordered set."""
    does_work: bool = False
    """Some step inside does more than copy."""
    has_control_flow: bool = False
    is_leaf: bool = False
    """No scope inside is a layer."""
    label: str = ""
    """The name of the layer that made it, as far as that can be told."""

    def every_scope(self) -> "Iterator[Scope]":
        """Yield this scope and all inside it, parents first."""
        yield self
        for child in self.children:
            yield from child.every_scope()

    def every_step(self) -> Iterator[Step]:
        """Yield the steps of this scope and of all inside it."""
        return (step for scope in self.every_scope() for step in scope.steps)

    def sole_wrapper(self) -> "Scope | None":
        """Return the scope that a model puts around all its layers, if this holds only that."""
        working = [child for child in self.children if child.does_work]
        if len(working) != 1 or working[0].weights.keys() != self.weights.keys():
            return None
        (only,) = working
        if only.weights:
            holds_layers = not only.is_leaf
        else:
            holds_layers = any(child.does_work for child in only.children)
        return only if holds_layers else None


def _has_only_merges(scope: Scope) -> bool:
    return {step.kind for step in scope.steps} == {"Merge"}


class ScopeTree:
    """The name scopes of a flow's active steps, without those of TensorFlow's functions."""

    def __init__(self, document: Document, flow: Flow) -> None:
        self.activity = Activity(flow, weight_nodes(document))
        graph = document.objects
        read = self.activity.read_nodes()
        names = {node: graph.info(node).name.removesuffix(":0") for node in read}
        self._variables = {
            node: name for node, name in names.items() if not FROZEN_READ.search(name)
        }
        """The names of the weights read, except frozen ones, which are named after a read op."""
        self._variable_scopes = {name.rpartition("/")[0] for name in self._variables.values()}
        self._by_path = {step.path: step for step in flow.forward}
        self.root = self._scopes_by_step_names()
        self._dissolve_functions(self.root)
        self._label_scopes()
        self.homes: dict[int, Scope] = {}
        """For each weight's node, the innermost layer's scope that first reads it."""
        self._find_homes(self.root)

    def _scopes_by_step_names(self) -> Scope:
        """Build the tree of all the scopes in the steps' names, and return its root."""
        scopes = {"": Scope("", "")}

        def scope_at(path: str) -> Scope:
            if path not in scopes:
                above, _, name = path.rpartition("/")
                scopes[path] = Scope(name, path)
                scope_at(above).children.append(scopes[path])
            return scopes[path]

        for step in jobs.each(sorted(self.activity.steps, key=lambda step: step.stored_order)):
            names = step.path.split("/", limits.LAYER_NESTING)[:-1]
            scope_at("/".join(names)).steps.append(step)
        return scopes[""]

    def _is_function(self, scope: Scope) -> bool:
        """Say whether a scope is only the inside of one operation."""
        stem = without_numbers(scope.name)
        kinds = {step.kind for step in scope.steps}
        if stem in CALL_OPS or kinds & _FUNCTION_SCOPES.get(stem, set()):
            return True
        # A function gives its result the scope's own name. So may a layer, but that has variables.
        if scope.path in self._by_path:
            # Constant folding can leave a kernel in a constant such as dense/Tensordot/transpose_1.
            return stem == "Tensordot" or not self._holds_variables(scope)
        # Mixed precision casts each weight in a scope of its own, which is no layer.
        casts_a_weight = kinds == {"Cast"} and any(
            step in self.activity.reads for step in scope.steps
        )
        return casts_a_weight and not scope.children

    def _holds_variables(self, scope: Scope) -> bool:
        return any(inner.path in self._variable_scopes for inner in scope.every_scope())

    def _dissolve_functions(self, scope: Scope) -> None:
        """Dissolve the scopes of functions, and find out what each of the others holds."""
        children, scope.children = scope.children, []
        for child in children:
            is_function = self._is_function(child)
            # The step that has a layer's own name is its result, and so belongs inside it.
            result = self._by_path.get(child.path)
            if not is_function and result in scope.steps:
                scope.steps.remove(result)
                child.steps.append(result)
            self._dissolve_functions(child)
            if is_function:
                scope.steps += child.steps
                scope.children += child.children
            else:
                scope.children.append(child)
        self._summarize(scope)

    def _summarize(self, scope: Scope) -> None:
        """Fill in what a scope holds, once that is known for its children."""
        reads = self.activity.reads
        scope.weights = dict.fromkeys(node for step in scope.steps for node in reads.get(step, ()))
        for child in scope.children:
            scope.weights |= child.weights
        steps_do_work = not all(map(only_copies, scope.steps))
        scope.does_work = steps_do_work or any(child.does_work for child in scope.children)
        # Lowering a branch or a loop puts each kind of its ops into a scope of its own.
        has_merge = any(step.kind == "Merge" for step in scope.steps)
        scope.has_control_flow = has_merge or any(map(_has_only_merges, scope.children))
        scope.is_leaf = bool(scope.path) and self._is_leaf(scope)

    def _is_leaf(self, scope: Scope) -> bool:
        """Say whether a scope is one layer, so that the scopes inside are only its parts."""
        weighted = [child for child in scope.children if child.weights]
        if not weighted:
            return True
        # The scopes inside a lowered branch or loop are its parts.
        if scope.has_control_flow:
            return True
        # A recurrent layer may run its cell once before the loop, and the cell is no layer.
        in_loops: set[int] = set()
        for step in scope.steps:
            if step.kind in LOOP_OPS:
                in_loops.update(self.activity.reads.get(step, ()))
        for child in weighted:
            if child.has_control_flow:
                in_loops.update(child.weights)
        if in_loops == scope.weights.keys():
            return True
        # The variables of one layer have distinct names, directly under the layer's own.
        names = [self._variables.get(node, "") for node in scope.weights]
        holders = {name.split("/")[-2] if "/" in name else "" for name in names}
        are_distinct = len(set(names)) == len(names)
        return are_distinct and holders in ({scope.name}, {without_number(scope.name)})

    def _label_scopes(self) -> None:
        """Label each scope with its layer's name, which may lack the number at its end.

        Some releases of Keras 3 add a number to every scope, but not to a variable's name.
        Where no variable tells, a scope is treated like most of the others.
        """
        _root, *scopes = self.root.every_scope()
        unchanged_count = 0
        numbered_count = 0
        for scope in scopes:
            in_variable_names: set[str] = set()
            for node in scope.weights:
                in_variable_names.update(self._variables.get(node, "").split("/")[:-1])
            if scope.name in in_variable_names:
                scope.label = scope.name
                unchanged_count += 1
            elif without_number(scope.name) in in_variable_names:
                scope.label = without_number(scope.name)
                numbered_count += 1
        are_numbers_added = numbered_count > unchanged_count
        for scope in scopes:
            if not scope.label:
                scope.label = without_number(scope.name) if are_numbers_added else scope.name

    def _find_homes(self, scope: Scope) -> None:
        """Give each weight a home. Inner scopes claim theirs before the scope around them."""
        if not scope.is_leaf:
            for child in scope.children:
                self._find_homes(child)
        for node in scope.weights:
            self.homes.setdefault(node, scope)

    def weight_scopes(self) -> dict[int, str]:
        """Give each weight's layer as a path of labels, without the model's own."""
        top = self.root.sole_wrapper() or self.root
        paths = {top: ""}
        for scope in top.every_scope():
            paths |= {child: f"{paths[scope]}{child.label}/" for child in scope.children}
        return {node: paths[scope] for node, scope in self.homes.items() if paths.get(scope)}


@once_per_owner
def scope_tree(document: Document) -> ScopeTree | None:
    """Return the scopes of a document's main flow, or None if it has no such flow."""
    flow = main_flow(document)
    return ScopeTree(document, flow) if flow else None
