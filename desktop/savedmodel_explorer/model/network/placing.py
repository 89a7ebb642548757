"""Say in which call of which layer each active step of a flow runs.

A scope is matched to a stored layer where there is one, and else becomes a layer itself. Steps
that have no telling scope follow the function that they are in, or the weight that they read.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from savedmodel_explorer.base import jobs
from savedmodel_explorer.model.flow.roles import readers_of
from savedmodel_explorer.model.flow.step import Step
from savedmodel_explorer.model.network.activity import Activity, only_copies
from savedmodel_explorer.model.network.layer import Layer, Weight, every_layer
from savedmodel_explorer.model.network.nesting import Nesting, is_built_in_leaf, make_names_unique
from savedmodel_explorer.model.network.scopes import (
    Scope,
    ScopeTree,
    without_number,
    without_numbers,
)
from savedmodel_explorer.model.ops.view import Frame
from savedmodel_explorer.model.walks import common_start


@dataclass(eq=False, slots=True)
class Visit:
    """One stay in a layer: the steps of one scope, or of one call of a function."""

    layer: Layer


CallPath = tuple[Visit, ...]
"""The visits around a step, outermost first, without the model itself."""


def _find_namesakes(holder: Layer) -> list[Layer]:
    """List the inner layers that the file names like another, so that they may share a scope."""
    by_name: dict[str, list[Layer]] = {}
    for layer in holder.layers:
        if layer.config and layer.config.name:
            by_name.setdefault(layer.config.name, []).append(layer)
    # One layer that is listed twice is no namesake of itself.
    groups = (group for group in by_name.values() if len({layer.node for layer in group}) > 1)
    return [layer for group in groups for layer in group]


class _ByScope:
    """The first pass, which places steps by their name scopes."""

    def __init__(self, nesting: Nesting, scopes: ScopeTree) -> None:
        self._nesting = nesting
        self._model = nesting.model
        self._scopes = scopes
        self._listed = {weight.node: weight for weight in nesting.listed_weights}
        """The weights that nothing stored puts in a layer, by node."""
        self._nodes: dict[Layer, set[int]] = {}
        self._children: dict[Layer, dict[str, Layer]] = {}
        """For each stored layer, the stored layers directly inside it by name."""
        self._namesakes: set[Layer] = set()
        """The layers whose names do not tell their scopes. Only their weights can."""
        self._child_by_weight: dict[Layer, dict[int, Layer]] = {}
        self._made: dict[object, Layer] = {}
        """The layers that were made from scopes."""
        self._taken: set[Weight] = set()
        """The listed weights that went to those layers."""
        self.call_paths: dict[Step, CallPath] = {}

    def place_all(self) -> None:
        stored = [layer for _, layer in every_layer([self._model])]
        for layer in stored:
            self._children[layer] = {inner.name: inner for inner in layer.layers}
            self._namesakes.update(_find_namesakes(layer))
        self._enter(self._scopes.root, self._model, ())
        for layer in stored:
            layer.own_weights = [
                weight for weight in layer.own_weights if weight not in self._taken
            ]
        self._nesting.listed_weights -= self._taken
        if self._made:
            for layer in (*stored, *self._made.values()):
                make_names_unique(layer.layers)

    def _place_at(self, steps: Iterable[Step], call_path: CallPath) -> None:
        self.call_paths |= dict.fromkeys(steps, call_path)

    def _weight_nodes(self, layer: Layer) -> set[int]:
        if layer not in self._nodes:
            self._nodes[layer] = {weight.node for weight in layer.weights}
        return self._nodes[layer]

    def _enter(self, scope: Scope, layer: Layer, call_path: CallPath) -> None:
        """Place a scope that is the whole of one visit to a stored layer."""
        jobs.step()
        if self._children[layer]:
            self._descend(scope, layer, call_path)
            return
        listed = {weight.node for weight in layer.own_weights if weight.node in self._listed}
        # The file stores no layers inside this one. Scopes may add some to the model, or to a
        # layer whose weights are only listed.
        may_hold_layers = layer is self._model or (listed and not scope.is_leaf)
        if not may_hold_layers or is_built_in_leaf(layer):
            self._place_at(scope.every_step(), call_path)
            return
        if wrapper := scope.sole_wrapper():
            # This is for the steps outside the wrapper. `_split` places those inside it again.
            self._place_at(scope.every_step(), call_path)
            scope = wrapper
            layer.name = layer.name or wrapper.label
        self._split(scope, layer, call_path, listed)

    def _descend(self, scope: Scope, layer: Layer, call_path: CallPath) -> None:
        """Place a scope in a layer that stores inner layers, and match its children to those."""
        self._place_at(scope.steps, call_path)
        for inner in scope.children:
            if child := self._stored_match(inner, layer):
                self._enter(inner, child, (*call_path, Visit(child)))
            elif listed := self._listed_in(inner, layer):
                self._make_layer(inner, layer, call_path, listed)
            else:
                self._descend(inner, layer, call_path)

    def _listed_in(self, scope: Scope, layer: Layer) -> set[int]:
        """Return a scope's weights, if they are all ones that the layer only lists."""
        if not scope.weights or any(node not in self._listed for node in scope.weights):
            return set()
        own = {weight.node for weight in layer.own_weights}
        return set(scope.weights) if own.issuperset(scope.weights) else set()

    def _named_child(self, scope: Scope, layer: Layer) -> Layer | None:
        """Return the inner layer that a scope is named after, unless their weights disagree.

        A number at the end may be part of the layer's name, or may have been added to the scope.
        """
        children = self._children[layer]
        for name in (scope.name, without_number(scope.name), scope.label):
            child = children.get(name)
            if child is not None and child not in self._namesakes:
                nodes = self._weight_nodes(child)
                if not scope.weights or not nodes or not nodes.isdisjoint(scope.weights):
                    return child
        return None

    def _children_by_weight(self, layer: Layer) -> dict[int, Layer]:
        """Map each weight's node to the first stored inner layer that holds it."""
        if layer not in self._child_by_weight:
            by_node: dict[int, Layer] = {}
            for child in self._children[layer].values():
                for node in self._weight_nodes(child):
                    by_node.setdefault(node, child)
            self._child_by_weight[layer] = by_node
        return self._child_by_weight[layer]

    def _stored_match(self, scope: Scope, layer: Layer) -> Layer | None:
        """Return the stored inner layer that a scope stands for, by name or else by weights."""
        named = self._named_child(scope, layer)
        if layer.name in (scope.name, without_number(scope.name)):
            # The scope is the layer's own, unless a child of that name has all its weights.
            if named and self._weight_nodes(named).issuperset(scope.weights):
                return named
            return None
        if named:
            return named
        if not scope.weights:
            return None
        child_by_weight = self._children_by_weight(layer)
        owners = {child_by_weight.get(node) for node in scope.weights}
        owner = owners.pop() if len(owners) == 1 else None
        if owner is None:
            return None
        # A scope that goes on to name the layer is only the one around it.
        is_around = any(self._named_child(inner, layer) for inner in scope.children)
        return None if is_around else owner

    def _split(self, scope: Scope, holder: Layer, call_path: CallPath, listed: set[int]) -> None:
        """Make a layer of each scope directly inside this one that does more than copy."""
        self._place_at(scope.steps, call_path)
        for inner in jobs.each(scope.children):
            if inner.does_work:
                self._make_layer(inner, holder, call_path, listed)
            else:
                self._place_at(inner.every_step(), call_path)

    def _make_layer(
        self, scope: Scope, holder: Layer, call_path: CallPath, listed: set[int]
    ) -> None:
        # Each further call of a shared layer gets a scope with a number, and the same weights.
        shared_key = (holder, without_numbers(scope.name), frozenset(scope.weights))
        key = shared_key if scope.weights else (holder, scope.name)
        if (layer := self._made.get(key)) is None:
            layer = Layer(scope.label)
            self._made[key] = layer
            holder.layers.append(layer)
            # A weight that several scopes read goes only to the one that is its home.
            homes = self._scopes.homes
            nodes = sorted(
                node for node in scope.weights if node in listed and homes[node] is scope
            )
            layer.own_weights = [self._listed[node] for node in nodes]
            self._taken.update(layer.own_weights)
        inside = (*call_path, Visit(layer))
        if scope.is_leaf:
            self._place_at(scope.every_step(), inside)
        else:
            self._split(scope, layer, inside, listed)


class _ByEvidence:
    """The second pass, which places steps by the weights that they and their functions read.

    This finds the layers that no scope led to, as in a plain tf.Module.
    """

    def __init__(self, model: Layer, activity: Activity, call_paths: dict[Step, CallPath]) -> None:
        self._activity = activity
        self._call_paths = call_paths
        visited = {visit.layer for call_path in set(call_paths.values()) for visit in call_path}
        self._chains: dict[Layer, tuple[Layer, ...]] = {model: ()}
        """For each layer, the layers from below the model down to itself."""
        self._owners: dict[int, Layer] = {}
        """The unvisited layers, by the nodes of their own weights."""
        for _, holder in every_layer([model]):
            for layer in holder.layers:
                self._chains[layer] = (*self._chains[holder], layer)
                if layer not in visited:
                    for weight in layer.own_weights:
                        self._owners.setdefault(weight.node, layer)
        self._visits: dict[tuple[CallPath, Layer, Frame | None], Visit] = {}
        """The visits made so far. They compare by identity, so the steps of one must share it."""
        self._read_in: dict[Frame, set[int]] = {}
        """For each call of a function, the nodes of the weights that it reads at any depth."""
        self._around: dict[Frame, list[tuple[Layer, Frame]]] = {}
        """The answers of `_layers_around` so far."""

    def _extend_call_path(
        self, call_path: CallPath, target: tuple[Layer, ...], frame: Frame | None = None
    ) -> CallPath:
        """Extend a path of calls to a layer, if that layer lies inside it."""
        if target[: len(call_path)] != tuple(visit.layer for visit in call_path):
            return call_path
        for layer in target[len(call_path) :]:
            # Each call of the function is a new visit to the target, but not to the layers above.
            key = (call_path, layer, frame if layer is target[-1] else None)
            call_path = (*call_path, self._visits.setdefault(key, Visit(layer)))
        return call_path

    def _note_what_functions_read(self) -> None:
        for step, nodes in self._activity.reads.items():
            frame = step.op.frame
            while frame.caller:
                self._read_in.setdefault(frame, set()).update(nodes)
                frame = frame.caller.frame

    def _layer_of_function(self, frame: Frame, total_read: int) -> Layer | None:
        """Return the layer whose weights are just those that a call of a function reads."""
        nodes = self._read_in.get(frame, set())
        # A function that reads every weight is the whole model.
        if not nodes or len(nodes) >= total_read:
            return None
        if any(node not in self._owners for node in nodes):
            return None
        for layer in common_start(self._chains[self._owners[node]] for node in nodes):
            if {weight.node for weight in layer.weights} == nodes:
                return layer
        return None

    def _layers_around(self, frame: Frame, total_read: int) -> list[tuple[Layer, Frame]]:
        """List the layers whose own functions lead to a frame, outermost first."""
        unknown = []
        while frame not in self._around and frame.caller:
            unknown.append(frame)
            frame = frame.caller.frame
        around = self._around.get(frame, [])
        for frame in reversed(unknown):
            if layer := self._layer_of_function(frame, total_read):
                around = [*around, (layer, frame)]
            self._around[frame] = around
        return around

    def place_all(self) -> None:
        read = self._activity.read_nodes()
        if read.isdisjoint(self._owners):
            return
        self._note_what_functions_read()
        anchors = set()
        for step in jobs.each(self._activity.steps):
            call_path = self._call_paths[step]
            for layer, frame in self._layers_around(step.op.frame, len(read)):
                call_path = self._extend_call_path(call_path, self._chains[layer], frame)
            nodes = self._activity.reads.get(step, ())
            chains = [self._chains[self._owners[node]] for node in nodes if node in self._owners]
            if chains:
                call_path = self._extend_call_path(call_path, common_start(chains))
                anchors.add(step)
            self._call_paths[step] = call_path
        self._fill_between(anchors)

    def _fill_between(self, anchors: set[Step]) -> None:
        """Move each step that lies between two anchors of one layer into that layer.

        An anchor is a step that was placed by the weights that it reads.
        """
        # This maps each step to its position, and yields sources before their readers.
        positions = self._activity.steps
        reads = self._activity.reads
        readers = readers_of(positions)
        anchor_before: dict[Step, Step] = {}
        anchor_after: dict[Step, Step] = {}
        for step in positions:
            earlier = [
                anchor_before[source] for source, _ in step.inputs if source in anchor_before
            ]
            if step in anchors:
                anchor_before[step] = step
            elif earlier:
                anchor_before[step] = max(earlier, key=positions.__getitem__)
        for step in reversed(positions):
            later = [
                anchor_after[reader] for reader in readers.get(step, ()) if reader in anchor_after
            ]
            if step in anchors:
                anchor_after[step] = step
            elif later:
                anchor_after[step] = min(later, key=positions.__getitem__)
        for step in anchor_before.keys() & (anchor_after.keys() - anchors):
            first, last = anchor_before[step], anchor_after[step]
            call_path = self._call_paths[step]
            between = common_start([self._call_paths[first], self._call_paths[last]])
            lies_inside = between[: len(call_path)] == call_path
            # Reading a weight again is the start of another call.
            if lies_inside and set(reads[first]).isdisjoint(reads[last]):
                self._call_paths[step] = between


def _without_idle_copies(call_paths: dict[Step, CallPath]) -> dict[Step, CallPath]:
    """Drop the steps that only copy, unless that is all a layer does, as dropout at inference."""
    working = {call_path for step, call_path in call_paths.items() if not only_copies(step)}

    def is_idle_leaf(call_path: CallPath) -> bool:
        return bool(call_path) and call_path not in working and not call_path[-1].layer.layers

    return {
        step: call_path
        for step, call_path in call_paths.items()
        if not only_copies(step) or is_idle_leaf(call_path)
    }


def place_steps(nesting: Nesting, scopes: ScopeTree) -> dict[Step, CallPath]:
    """Give each step its call path, and add the layers that only scopes or names tell of."""
    by_scope = _ByScope(nesting, scopes)
    by_scope.place_all()
    nesting.group_by_names()
    _ByEvidence(nesting.model, scopes.activity, by_scope.call_paths).place_all()
    return _without_idle_copies(by_scope.call_paths)
