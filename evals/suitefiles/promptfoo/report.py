"""Gathers a config's faults by cause, so that one that every test repeats cannot crowd out the others."""

from collections.abc import Callable
from typing import Self

from sable.errors import Fault
from sable.reading.bounds import Budget
from sable.reading.faults import MAX_LISTED, Report, Trail, path_of
from sable.reading.places import Layout, Place, Position, position_of

_PLACES_LISTED = 3
_MAX_COUNTED = 100_000
_CHARS_PER_VALUE = 128
_VALUES_PER_WARNING = 20  # a file that is all doubts is slow to read, so they count towards its size

_PlacesByCause = dict[str, dict[str, None]]  # the inner one is a set that keeps its order


class Placed(Place):
    """The first step of a trail that starts outside the config, such as "tests.csv, row 2".

    Its position starts with that of the entry that names the file. The rest of the trail leads into `node`.
    """

    __slots__ = ("layout",)
    layout: Layout

    def __new__(cls, words: str, position: Position, node: object = None) -> Self:
        placed = super().__new__(cls, words, position)
        placed.layout = Layout(node)
        return placed

    def __reduce__(self) -> tuple[type[Place], tuple[str, Position]]:
        # A fault comes back from the templates' process, and needs no layout by then.
        return Place, (str(self), self.position)


def place_of(trail: Trail) -> str:
    if not (trail and isinstance(trail[0], Placed)):
        return path_of(trail)
    rest = path_of(trail[1:])
    return trail[0] + (f", {rest}" if rest and rest[0] != "[" else rest)


class ConfigReport(Report):
    def __init__(self, locate: Callable[[Trail], str]) -> None:
        super().__init__(locate)
        self.layout = Layout({})  # of the config, once it is being read
        self._refused: _PlacesByCause = {}
        self._doubted: _PlacesByCause = {}
        self.spend = Budget().spend

    def position(self, trail: Trail) -> Position:
        if trail and isinstance(start := trail[0], Placed):
            return (*start.position, *start.layout.position(trail[1:]))
        return self.layout.position(trail)

    def add(self, where: Trail | str, cause: str) -> None:
        self.count += 1
        self._refused.setdefault(cause, {})[self._fault(where, cause).place] = None
        if self.count > _MAX_COUNTED:
            self.raise_faults()

    def warn(self, where: Trail | str, cause: str) -> None:
        places, place = self._doubted.setdefault(cause, {}), self._fault(where, cause).place
        if place not in places:
            places[place] = None
            self.spend(0, _VALUES_PER_WARNING)

    @property
    def warnings(self) -> tuple[Fault, ...]:
        return _listed(self._doubted)

    @property
    def faults(self) -> tuple[Fault, ...]:
        return _listed(self._refused)

    def spend_on_scanning(self, chars: int) -> None:
        """A long variable takes time in each test that has it, even if it is never sent."""
        self.spend(0, chars // _CHARS_PER_VALUE)


def _listed(by_cause: _PlacesByCause) -> tuple[Fault, ...]:
    faults = []
    for cause, places in by_cause.items():
        first, *others = sorted(places, key=position_of)
        if len(others) < _PLACES_LISTED:
            faults += [Fault(place, cause) for place in (first, *others)]
        else:
            faults.append(Fault(first, f"{cause} (the same at {others[0]} and {len(others) - 1:,} more)"))
    faults.sort(key=lambda fault: position_of(fault.place))
    if len(faults) > MAX_LISTED:
        faults[MAX_LISTED:] = [Fault("", f"and {len(faults) - MAX_LISTED:,} more")]
    return tuple(faults)
