"""Do work once, on first use, on whichever thread asks first."""

import importlib
import threading
import weakref
from collections.abc import Callable
from functools import lru_cache, partial, wraps
from typing import Any, Generic, TypeVar

Owner = TypeVar("Owner")
T = TypeVar("T")


def _get_or_compute(owner: Any, name: str, compute: Callable[[Any], T]) -> T:
    known = owner.__dict__
    if name not in known:
        # Each owner and value gets its own lock. cached_property has none, or one for all owners.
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
        # The value goes into the owner's __dict__ under this name, so later reads skip __get__.
        return _get_or_compute(owner, self._compute.__name__, self._compute)


def once_per_owner(compute: Callable[[Owner], T]) -> Callable[[Owner], T]:
    """Cache a function's answer on its one argument, so that both are freed together."""
    name = f"{compute.__module__}.{compute.__qualname__}"

    @wraps(compute)
    def cached(owner: Owner) -> T:
        return _get_or_compute(owner, name, compute)

    return cached


def recent_answers(most: int) -> Callable[[Callable[[Owner, str], T]], Callable[[Owner, str], T]]:
    """Cache a method as lru_cache does, without the reference cycle that it would make."""

    def decorate(compute: Callable[[Owner, str], T]) -> Callable[[Owner, str], T]:
        name = f"recent {compute.__name__}"

        @wraps(compute)
        def cached(owner: Owner, key: str) -> T:
            if name not in owner.__dict__:
                weakly_bound = partial(compute, weakref.proxy(owner))
                owner.__dict__[name] = lru_cache(most)(weakly_bound)
            answer: T = owner.__dict__[name](key)
            return answer

        return cached

    return decorate


def import_meanwhile(module: str) -> None:
    """Start importing a module on a thread, for a caller that is about to wait for a child."""
    threading.Thread(target=importlib.import_module, args=[module], daemon=True).start()
