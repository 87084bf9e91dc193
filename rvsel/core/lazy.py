"""Values that are computed when they are first needed, in a program with many threads."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy_property(Generic[Value]):
    """`functools.cached_property` without its lock, which before Python 3.12 is shared by all instances.

    It works on frozen dataclasses. Two threads that read it at once may both compute the value.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = self._compute(instance)
        instance.__dict__[self._compute.__name__] = value
        return value


class SharedTask(Generic[Value]):
    """A computation that runs once, on the first thread that needs it. It then releases its arguments."""

    def __init__(self, compute: Callable[[], Value]) -> None:
        self._compute: Callable[[], Value] | None = compute
        self._lock = threading.Lock()

    def run_task(self) -> None:
        with self._lock:
            if self._compute is not None:
                self._value = self._compute()
                self._compute = None

    def get_result(self) -> Value:
        self.run_task()
        return self._value
