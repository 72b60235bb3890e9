"""Cases gathered from a format with places of its own, so that the validator can name those places."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evals.content import SuiteDraft
from evals.suitefiles.suite import Kind, check_suite
from sable.errors import InvalidInput
from sable.limits import MAX_SUITE_BYTES, MAX_TASKS
from sable.reading.bounds import MAX_VALUES, TOO_LARGE, TOO_MANY_TASKS, TOO_MANY_VALUES
from sable.reading.faults import Report, Trail, path_of
from sable.reading.places import Layout, Place, part_of

PlacedAssertion = tuple[str, object]  # its place, and its document or REFUSED


@dataclass(frozen=True, slots=True)
class _Origin:
    place: str
    prompt_place: str | None = None  # None when the case was written as a document, whose paths hold
    assertion_places: tuple[str, ...] = ()


class Cases:
    def __init__(self) -> None:
        self.report = Report(self._locate)
        self.option_places: dict[str, str] = {}
        self._options = Layout({})
        self._documents: list[object] = []
        self._layout = Layout(self._documents)
        self._origins: list[_Origin] = []
        self._size_bytes = 0
        self._values = 0

    def add_document(self, place: str, document: object) -> None:
        self._add(_Origin(place), document)

    def add(
        self,
        place: str,
        prompt_place: str,
        prompt: object,
        assertions: list[PlacedAssertion],
        **labels: object,
    ) -> None:
        origin = _Origin(place, prompt_place, tuple(where for where, _ in assertions))
        self._add(origin, {"input": prompt, "assertions": [document for _, document in assertions], **labels})

    def count(self, place: str, size_bytes: int, values: int = 0) -> None:
        """Charges what a template or a list is about to expand to against the suite's limits."""
        self._size_bytes += size_bytes
        self._values += values
        if self._size_bytes > MAX_SUITE_BYTES:
            raise InvalidInput.at(place, f"once expanded, the suite is {TOO_LARGE}")
        if self._values > MAX_VALUES:
            raise InvalidInput.at(place, f"once expanded, the suite has {TOO_MANY_VALUES}")

    def draft(self, kind: Kind, options: Mapping[str, Any] | None = None) -> SuiteDraft:
        if not self._documents:
            self.report.raise_faults()  # they say why there are no cases
        self._options = Layout(options)
        return check_suite({**(options or {}), "cases": self._documents}, kind, self.report)

    def _add(self, origin: _Origin, document: object) -> None:
        if len(self._documents) == MAX_TASKS:
            raise InvalidInput.at(origin.place, TOO_MANY_TASKS)
        self._origins.append(origin)
        self._documents.append(document)

    def _locate(self, trail: Trail) -> str:
        match trail:
            case ("cases", int(index), *rest):
                return self._place_in(index, tuple(rest))
            case ("cases",):
                return Place(self.option_places.get("cases", ""), (0,))
            case (str(key),) if key in self.option_places:
                return self.option_places[key]
        return Place(path_of(trail), self._options.position_beside_rows(trail, "cases"))

    def _place_in(self, index: int, trail: Trail) -> str:
        origin = self._origins[index]
        if origin.prompt_place is None:
            return part_of(origin.place, path_of(trail), self._layout.position((index, *trail))[1:])
        match trail:
            case ("input",):
                return origin.prompt_place
            case ("assertions", int(number), *_):
                return origin.assertion_places[number]
        return origin.place
