"""Cases gathered from a format with places of its own, so that the validator can name those places."""

from collections.abc import Mapping
from typing import Any

from evals.content import SuiteDraft
from evals.suitefiles.suite import Kind, check_suite
from sable.errors import InvalidInput
from sable.limits import MAX_TASKS
from sable.reading.bounds import TOO_MANY_TASKS, Budget
from sable.reading.faults import Report, Trail, path_of
from sable.reading.places import Layout, Place, part_of


class Cases:
    def __init__(self) -> None:
        self.report = Report(self._locate)
        self.budget = Budget()
        self._options = Layout({})
        self._documents: list[object] = []
        self._layout = Layout(self._documents)
        self._places: list[tuple[str, Mapping[Trail, str] | None]] = []

    def add(self, place: str, document: object, cells: Mapping[Trail, str] | None = None) -> None:
        """For a table's row, `cells` has the place of its input and of each assertion, by their trails."""
        if len(self._documents) == MAX_TASKS:
            raise InvalidInput.at(place, TOO_MANY_TASKS)
        self._places.append((place, cells))
        self._documents.append(document)

    def draft(self, kind: Kind, options: Mapping[str, Any]) -> SuiteDraft:
        if not self._documents:
            self.report.raise_faults()  # they say why there are no cases
        self._options = Layout(options)
        return check_suite({**options, "cases": self._documents}, kind, self.report)

    def _locate(self, trail: Trail) -> str:
        match trail:
            case ("cases", int(index), *_):
                place, cells = self._places[index]
                if cells is not None:
                    return cells.get(trail[2:4], place)
                return part_of(place, path_of(trail[2:]), self._layout.position(trail[1:])[1:])
            case ("cases",):
                return Place("", (0,))
        return Place(path_of(trail), self._options.position_beside_rows(trail, "cases"))
