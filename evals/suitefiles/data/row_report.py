"""Places each fault by its row and its key of the template, and lists only a few of each kind."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from evals.suitefiles.variants import PROMPT_KEYS
from sable.errors import Fault
from sable.reading.faults import Report, Trail, path_of
from sable.reading.places import Layout, Place, part_of, position_of

_LISTED_OF_A_KIND = 3
_REQUIRED = "is required, but the template lacks it or gives null for this row"
_PARTICULARS = re.compile(r"""(?<!\w)'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[0-9]++""")

_Kind = tuple[str, str]  # the key of the template, and the cause without its particulars


class RowReport(Report):
    """A trail that starts ("cases", index) is one of the validator's, and leads into that row's case."""

    def __init__(self, template: object, options: Mapping[str, Any]) -> None:
        super().__init__(self._locate)
        self._recipe = Layout({**options, "cases": template})
        self._rows: list[tuple[str, dict[str, list[int]]]] = []
        self._fault_kinds: Counter[_Kind] = Counter()
        self._warning_kinds: Counter[_Kind] = Counter()

    def add_row(self, place: str, origins: dict[str, list[int]]) -> None:
        self._rows.append((place, origins))

    def add_in_row(self, place: str, trail: Trail, cause: str) -> None:
        key = self._key(trail)
        if _is_listed(self._fault_kinds, key, cause):
            super().add(part_of(place, key, key.position), cause)

    def warn_in_row(self, place: str, trail: Trail, cause: str) -> None:
        key = self._key(trail)
        if _is_listed(self._warning_kinds, key, cause):
            super().warn(part_of(place, key, key.position), cause)

    def add(self, where: Trail | str, cause: str) -> None:
        if in_row := self._in_row(where):
            # The validator's own advice here is about quoting in YAML.
            self.add_in_row(*in_row, _REQUIRED if cause.startswith("is required") else cause)
        else:
            super().add(where, cause)

    def warn(self, where: Trail | str, cause: str) -> None:
        if in_row := self._in_row(where):
            self.warn_in_row(*in_row, cause)
        else:
            super().warn(where, cause)

    @property
    def warnings(self) -> tuple[Fault, ...]:
        return (*super().warnings, *_unlisted(self._warning_kinds, "warning"))

    @property
    def faults(self) -> tuple[Fault, ...]:
        return (*super().faults, *_unlisted(self._fault_kinds, "fault"))

    def _in_row(self, where: Trail | str) -> tuple[str, Trail] | None:
        match where:
            case ("cases", int(index), str(key), int(item), *rest) if key in self._rows[index][1]:
                place, origins = self._rows[index]
                return place, ("template", key, origins[key][item], *rest)
            case ("cases", int(index), *rest):
                return self._rows[index][0], ("template", *rest)
            case ("variants", variant, "cases", int(index), *rest):
                is_own = rest and rest[0] in PROMPT_KEYS
                return self._rows[index][0], (*(("variants", variant) if is_own else ("template",)), *rest)
        return None

    def _locate(self, trail: Trail) -> str:
        if in_row := self._in_row(trail):
            return in_row[0]
        if trail == ("cases",):
            return Place("data", (0,))
        return Place(path_of(trail), self._recipe.position_beside_rows(trail, "cases"))

    def _key(self, trail: Trail) -> Place:
        """Of the template, or of a variant's own prompt."""
        written = ("cases", *trail[1:]) if trail[:1] == ("template",) else trail
        return Place(path_of(trail), self._recipe.position(written))


def _is_listed(kinds: Counter[_Kind], key: Place, cause: str) -> bool:
    kind = (key, _PARTICULARS.sub("", cause).partition("; ")[0])
    kinds[kind] += 1
    return kinds[kind] <= _LISTED_OF_A_KIND


def _unlisted(kinds: Counter[_Kind], noun: str) -> Iterator[Fault]:
    for (place, _), count in sorted(kinds.most_common(20), key=lambda kind: position_of(kind[0][0])):
        if (rest := count - _LISTED_OF_A_KIND) > 0:
            yield Fault(str(place), f"the same {noun} comes {rest:,} more time{'s' * (rest > 1)}")
