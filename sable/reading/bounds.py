"""How large a document may be, and the words in which every reader refuses a larger one."""

from sable.errors import InvalidInput
from sable.limits import MAX_NESTING, MAX_SUITE_BYTES, MAX_TASKS, MIB

# A limit on bytes is not enough: a file of tiny values, such as [0,0,0], takes many times its size in memory.
# This is more than the largest suite needs.
MAX_VALUES = 6_000_000

TOO_LARGE = f"larger than the limit of {MAX_SUITE_BYTES // MIB} MiB"
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
TOO_MANY_TASKS = f"more tasks than the limit of {MAX_TASKS:,} a suite"
TOO_MANY_VALUES = f"more values than the limit of {MAX_VALUES:,}"


class Budget:
    """Holds all that files, templates and lists expand to within the limits of one document."""

    def __init__(self, what: str = "once expanded, the suite") -> None:
        self._what, self._size_bytes, self._values = what, 0, 0

    def spend(self, size_bytes: int, values: int = 1, place: str = "") -> None:
        self._size_bytes += size_bytes
        self._values += values
        if self._size_bytes > MAX_SUITE_BYTES:
            raise InvalidInput.at(place, f"{self._what} is {TOO_LARGE}")
        if self._values > MAX_VALUES:
            raise InvalidInput.at(place, f"{self._what} has {TOO_MANY_VALUES}")
