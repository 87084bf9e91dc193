"""A cache of decoded tables that is bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from rvsel.core.lazy import SharedTask

_MAX_BYTES = 1_000_000_000


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


Value = TypeVar("Value", bound=Sized)


class TableCache:
    """Any thread may use it. The least recently used values are dropped first."""

    def __init__(self) -> None:
        self._tasks: OrderedDict[Hashable, SharedTask[Any]] = OrderedDict()
        self._sizes: dict[Hashable, int] = {}
        self._total_size = 0
        self._lock = threading.Lock()

    def get_value(self, key: Hashable, load: Callable[[], Value]) -> Value:
        with self._lock:
            if key not in self._tasks:
                self._tasks[key] = SharedTask(load)
            self._tasks.move_to_end(key)
            task = self._tasks[key]
        value = task.get_result()
        with self._lock:
            if key in self._tasks and key not in self._sizes:
                self._sizes[key] = value.nbytes
                self._total_size += value.nbytes
                while self._total_size > _MAX_BYTES and len(self._tasks) > 1:
                    self._total_size -= self._sizes.pop(self._tasks.popitem(last=False)[0], 0)
        return value
