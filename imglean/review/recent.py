"""A least-recently-used cache that several threads share."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

V = TypeVar("V")


class Recent(Generic[V]):
    """Holds values up to a total weight of `capacity`, and the last two whatever they weigh."""

    def __init__(self, capacity: int, weight: Callable[[V], int] = lambda _: 1) -> None:
        self._room, self._weight, self._lock = capacity, weight, threading.Lock()
        self._values: OrderedDict[str, V] = OrderedDict()

    def get(self, key: str) -> V | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def put(self, key: str, value: V) -> V:
        with self._lock:
            if key in self._values:
                self._room += self._weight(self._values.pop(key))
            self._values[key] = value
            self._room -= self._weight(value)
            while self._room < 0 and len(self._values) > 2:
                self._room += self._weight(self._values.popitem(last=False)[1])
        return value

    def newest_first(self) -> list[V]:
        with self._lock:
            return [*reversed(self._values.values())]
