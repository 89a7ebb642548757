"""Say when an op runs, and by which calls it is reached."""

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

_RESOURCE_METHODS = {
    "_create_resource": When.LOAD,
    "_initialize": When.LOAD,
    "_destroy_resource": When.RELEASE,
}
_MOST_STEPS = 12
RESTORE = "restore op"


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
            routes = list(self._from_the_top(op))
        else:
            function = op.frame.body.function
            if function not in self._known:
                self._known[function] = self._to_function(function)
            routes = self._known[function]
        first = {(route.when, route.entry == RESTORE): route for route in reversed(routes)}
        order = ((when, is_restore) for when in When for is_restore in (True, False))
        return [first[key] for key in order if key in first] or [Route(When.CALL, "")]

    def _from_the_top(self, op: Op) -> Iterator[Route]:
        served, restore = self._document.served, self._document.restore_reach
        if restore and restore.first_run(op):
            yield Route(When.LOAD, RESTORE)
        keys = list(served.runs(op)) if served else []
        if INIT_KEY in keys:
            yield Route(When.LOAD, "init op")
        if self._default_init.first_run(op):
            yield Route(When.LOAD, "default initializers")
        yield from (Route(When.CALL, key) for key in keys[:1] if key != INIT_KEY)

    def _to_function(self, start: str) -> list[Route]:
        routes = []
        pending: list[tuple[str, ...]] = [(start,)]
        seen = {start}
        for chain_below in jobs.each(pending):
            function = chain_below[0]
            for node in self._view.exposed.get(function, [])[:1]:
                method = self._document.raw_tree.path(node)
                routes += [Route(when, method, chain_below[1:]) for when in self._times(node)]
            for caller in self._view.callers(function):
                if caller.is_top_level:
                    tops = self._from_the_top(caller)
                    routes += [route._replace(functions=chain_below) for route in tops]
                elif (above := caller.frame.body.function) not in seen:
                    seen.add(above)
                    pending.append((above, *chain_below[-_MOST_STEPS:]))
        return sorted(routes, key=lambda route: "/" in route.entry)

    def _times(self, node: int) -> set[When]:
        names = [name for name, _ in self._document.objects.parents(node)]
        times = {_RESOURCE_METHODS.get(name, When.CALL) for name in names} or {When.CALL}
        return times | {When.LOAD} if node in self._view.restorers else times

    @once
    def _default_init(self) -> Reach:
        return Reach(self._view, {"init": Run(default_initializers(self._view.meta))})
