"""The numbers by which pages address a suite's cases and variants. Each keeps its own until it is removed."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, groupby

from evals.results.pairing import have_other_ids, match_fingerprints
from sable.canonical import compact_json

# For each item after a save, its place before it. None for one that is new.
Places = Sequence[int | None]


@dataclass(frozen=True, slots=True)
class Keys:
    each: Sequence[int]
    next: int  # every lower number has been given out, and none is given twice

    @classmethod
    def from_text(cls, text: str, total: int) -> "Keys":
        """The text is blank while the keys are the places."""
        return cls(*json.loads(text)) if text else cls(range(total), total)

    @property
    def text(self) -> str:
        return "" if list(self.each) == list(range(self.next)) else compact_json([list(self.each), self.next])

    def after(self, places: Places) -> "Keys":
        unused = count(self.next)
        each = [next(unused) if place is None else self.each[place] for place in places]
        return Keys(each, next(unused))


@dataclass(frozen=True, slots=True)
class Moves:
    """Where a save's cases were among those with this hash. An editor knows that of its variants too."""

    tasks_sha256: str
    cases: Places
    variants: Places | None = None


def places_before(old: Sequence[str], new: Sequence[str]) -> Places:
    """By fingerprint. Items that gave way to as many others were edited in place, unless their ids differ."""
    matches = match_fingerprints(old, new)
    places, gone = [i for i, j in matches if j is not None], {i for i, j in matches if j is None}
    start = 0
    for is_new, group in groupby(list(places), lambda place: place is None):
        stop = start + len(list(group))
        first = (places[start - 1] or 0) + 1 if start else 0
        replaced = range(first, first + stop - start)
        if is_new and gone.issuperset(replaced) and replaced.stop not in gone:
            places[start:stop] = [
                None if have_other_ids(old[place], now) else place
                for place, now in zip(replaced, new[start:stop], strict=True)
            ]
        start = stop
    return places
