"""A cache that is bounded by memory, for values whose sizes differ too much for a count to bound it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

_MAX_ENTRIES = 512  # without it, many small values that are used once would fill the cache


class SizedCache(Generic[T]):
    """Like `lru_cache`. `build` gives a value and the most bytes that it can come to hold."""

    def __init__(self, build: Callable[..., tuple[T, int]], max_bytes: int) -> None:
        self._build, self.max_bytes = build, max_bytes
        self._entries = OrderedDict[Hashable, tuple[T, int]]()
        self._lock = threading.Lock()
        self.held_bytes = 0

    def __call__(self, *key: Hashable) -> T:
        try:
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            return self._added(key)

    def _added(self, key: tuple[Hashable, ...]) -> T:
        with self._lock:  # held while building, or each thread of a run would build the same value
            if key in self._entries:
                return self._entries[key][0]
            value, size_bytes = self._build(*key)
            while len(self._entries) == _MAX_ENTRIES or (
                self._entries and self.held_bytes + size_bytes > self.max_bytes
            ):
                self.held_bytes -= self._entries.popitem(last=False)[1][1]
            self._entries[key] = value, size_bytes
            self.held_bytes += size_bytes
            return value
