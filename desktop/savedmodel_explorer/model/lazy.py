"""Work that is done once, on first use, from whichever thread asks first."""

import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, TypeVar

Owner = TypeVar("Owner")
T = TypeVar("T")


def _remembered(owner: Any, name: str, compute: Callable[[Any], T]) -> T:
    known = owner.__dict__
    if name not in known:
        # One lock per owner and value; cached_property has none, or one for all owners.
        with known.setdefault(f"lock of {name}", threading.RLock()):
            if name not in known:
                known[name] = compute(owner)
    value: T = known[name]
    return value


class once(Generic[T]):
    """A property that is computed once."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, owner: object, kind: type | None = None) -> T:
        return _remembered(owner, self._compute.__name__, self._compute)


def once_per_owner(compute: Callable[[Owner], T]) -> Callable[[Owner], T]:
    """Keeps a function's answer on its one argument, so that both are freed together."""
    name = f"{compute.__module__}.{compute.__qualname__}"

    @wraps(compute)
    def cached(owner: Owner) -> T:
        return _remembered(owner, name, compute)

    return cached
