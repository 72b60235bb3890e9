"""Gathers every fault in an input, so that one message can list them all."""

from bisect import insort
from collections.abc import Callable, Iterable, Mapping

from sable.errors import Fault, InvalidInput
from sable.reading.places import Layout, Place, Position, position_of
from sable.reading.places import Trail as Trail

MAX_LISTED = 100
_MAX_COUNTED = 10_000
_MAX_QUOTED_CHARS = 60


def quoted(text: str) -> str:
    """User text for a message: short, on one line, and free of anything that a terminal would obey."""
    if len(text) > _MAX_QUOTED_CHARS:
        text = text[:_MAX_QUOTED_CHARS] + "…"
    return repr(text)


def label(name: str) -> str:
    """A key's or column's name for a message. It is quoted only if it is empty, long or unprintable."""
    return name if 0 < len(name) <= _MAX_QUOTED_CHARS and name.isprintable() else quoted(name)


def path_of(trail: Trail) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{label(step)}" for step in trail)
    return "".join(steps).removeprefix(".")


def path_within(place: str, trail: Trail) -> str:
    return ", ".join(filter(None, (place, path_of(trail))))


def paths_in(document: object, within: str = "") -> Callable[[Trail], Place]:
    """A report's `locate`, for a document whose places are its paths."""
    layout = Layout(document)
    return lambda trail: Place(path_within(within, trail), layout.position(trail))


def in_written_order(faults: Iterable[Fault], known: Mapping[str, Position]) -> tuple[Fault, ...]:
    """For faults that are found after the reading. A plain path goes by its longest start that is `known`."""

    def position(fault: Fault) -> Position:
        path = "" if isinstance(fault.place, Place) else fault.place
        while path and path not in known:
            path = path[: max(path.rfind("."), path.rfind("["), 0)]
        return known[path] if path else position_of(fault.place)

    return tuple(sorted(faults, key=position))


class Report:
    """`locate` turns a trail into the place that the user knows: a path, a row or a line.

    Where that is a `Place`, faults are listed in the file's order, and of too many its first are kept.
    """

    def __init__(self, locate: Callable[[Trail], str] = path_of) -> None:
        self.locate = locate
        self.count = 0
        self._faults: list[Fault] = []
        self._warnings: list[Fault] = []
        self._warning_count = 0

    def add(self, where: Trail | str, cause: str) -> None:
        self.count += 1
        _enlist(self._faults, self._fault(where, cause))
        if self.count > _MAX_COUNTED:
            rest = Fault("", f"and more than {_MAX_COUNTED - MAX_LISTED:,} other faults")
            raise InvalidInput([*self._faults, rest])

    def warn(self, where: Trail | str, cause: str) -> None:
        self._warning_count += 1
        _enlist(self._warnings, self._fault(where, cause))

    @property
    def warnings(self) -> tuple[Fault, ...]:
        return _with_rest(self._warnings, self._warning_count, "warning")

    @property
    def faults(self) -> tuple[Fault, ...]:
        return _with_rest(self._faults, self.count, "fault")

    def raise_faults(self) -> None:
        if self.count:
            raise InvalidInput(self.faults)

    def _fault(self, where: Trail | str, cause: str) -> Fault:
        return Fault(where if isinstance(where, str) else self.locate(where), cause)


def _enlist(listed: list[Fault], fault: Fault) -> None:
    insort(listed, fault, key=lambda each: position_of(each.place))
    del listed[MAX_LISTED:]


def _with_rest(listed: list[Fault], count: int, noun: str) -> tuple[Fault, ...]:
    rest = count - len(listed)
    return (*listed, Fault("", f"and {rest:,} more {noun}{'s' * (rest > 1)}")) if rest else tuple(listed)
