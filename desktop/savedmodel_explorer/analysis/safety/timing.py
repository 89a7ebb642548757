"""Say when an op runs, and by which calls it is reached."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from savedmodel_explorer.analysis.browsing.naming import function_title
from savedmodel_explorer.analysis.safety.risk import When
from savedmodel_explorer.base import jobs
from savedmodel_explorer.base.lazy import once
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.ops.reach import Reach, Run
from savedmodel_explorer.model.ops.saver import default_initializers
from savedmodel_explorer.model.ops.view import Op, OpsView
from savedmodel_explorer.model.signatures import INIT_KEY
from savedmodel_explorer.model.walks import drain

_RESOURCE_METHODS = {
    "_create_resource": When.LOAD,
    "_initialize": When.LOAD,
    "_destroy_resource": When.RELEASE,
}
"""The methods of a resource that TensorFlow calls by itself, and when it does."""
_MOST_STEPS = 12
"""The way to an op names at most this many functions."""
RESTORE = "restore op"
"""The entry of a route that runs when the weights are restored."""


class Route(NamedTuple):
    """One way in which an op comes to run: when, from where, and through which functions."""

    when: When
    entry: str
    """What starts the run, or "" where nothing that the model offers runs the op."""
    functions: tuple[str, ...] = ()

    def to(self, op: Op) -> str:
        """Write the way to an op, as in "init op > function > name (Kind)"."""
        titles = map(function_title, self.functions[-_MOST_STEPS:])
        return " > ".join(filter(None, (self.entry, *titles, f"{op.name} ({op.kind})")))


class Routes:
    """A finder of the routes to a graph's ops, which remembers those to each function."""

    def __init__(self, document: Document, view: OpsView) -> None:
        self._document, self._view = document, view
        self._known: dict[str, list[Route]] = {}

    def of(self, op: Op) -> list[Route]:
        """List a route for each time at which the op can run, and one for a restore."""
        if op.is_top_level:
            routes = list(self._routes_to_top_level_op(op))
        else:
            function = op.frame.body.function
            if function not in self._known:
                self._known[function] = self._routes_to_function(function)
            routes = self._known[function]
        if not routes:
            return [Route(When.CALL, "")]
        # A restore may excuse an op, so it must not hide another route that also runs at load.
        first_of_kind: dict[tuple[When, bool], Route] = {}
        for route in routes:
            is_restore = route.entry == RESTORE
            first_of_kind.setdefault((route.when, is_restore), route)
        earliest_first = []
        for when in When:
            for is_restore in (True, False):
                if (when, is_restore) in first_of_kind:
                    earliest_first.append(first_of_kind[when, is_restore])
        return earliest_first

    def _routes_to_top_level_op(self, op: Op) -> Iterator[Route]:
        served, restore = self._document.served, self._document.restore_reach
        if restore and restore.first_run(op):
            yield Route(When.LOAD, RESTORE)
        keys = list(served.runs(op)) if served else []
        if INIT_KEY in keys:
            yield Route(When.LOAD, "init op")
        if self._default_init.first_run(op):
            yield Route(When.LOAD, "default initializers")
        # The signatures come before the init op, so the first key tells whether any runs the op.
        if keys and keys[0] != INIT_KEY:
            yield Route(When.CALL, keys[0])

    def _routes_to_function(self, start: str) -> list[Route]:
        """List the routes to a function, by walking up through its callers."""
        routes = []
        # Each item is a chain of calls, from some function down to `start`.
        pending: deque[tuple[str, ...]] = deque()
        pending.append((start,))
        seen = {start}
        for chain_below in jobs.each(drain(pending)):
            function = chain_below[0]
            if exposing_nodes := self._view.exposed.get(function):
                node = exposing_nodes[0]
                method = self._document.raw_tree.path(node)
                # The method's path already stands for the first function of the chain.
                routes += [Route(when, method, chain_below[1:]) for when in self._call_times(node)]
            for caller in self._view.callers(function):
                if caller.is_top_level:
                    tops = self._routes_to_top_level_op(caller)
                    routes += [route._replace(functions=chain_below) for route in tops]
                elif (above := caller.frame.body.function) not in seen:
                    seen.add(above)
                    # The chain is cut short, since `Route.to` names only its last functions.
                    pending.append((above, *chain_below[-_MOST_STEPS:]))
        # A signature or a method of the root comes before a method of an inner object.
        return sorted(routes, key=lambda route: "/" in route.entry)

    def _call_times(self, node: int) -> set[When]:
        """Return the times at which a function object is called, by the names that it has."""
        names = [name for name, _ in self._document.objects.parents(node)]
        times = {_RESOURCE_METHODS.get(name, When.CALL) for name in names} or {When.CALL}
        if node in self._view.restorers:
            times.add(When.LOAD)
        return times

    @once
    def _default_init(self) -> Reach:
        """The ops that the graph's default initializers run."""
        return Reach(self._view, {"init": Run(default_initializers(self._view.meta))})
