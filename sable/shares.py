"""A fixed number of places, such as a worker's threads, of which no one account or engine can take all.

Each may hold only a share of the places that the others are not using. At a half of 16 places, the first
account can take 8, the second 4 and the third 2, so a newcomer nearly always finds room.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from django.conf import settings


@dataclass(frozen=True, slots=True)
class Parties:
    """On whose behalf a place is held."""

    account: int | str  # an id, or a stranger's address
    engines: frozenset[str] = frozenset()

    def __iter__(self) -> Iterator[tuple[str, int | str]]:
        yield "account", self.account
        yield from (("engine", engine) for engine in self.engines)


class Shares:
    """Its caller holds a lock."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._held = Counter[tuple[str, int | str]]()

    def held_by(self, account: int | str) -> int:
        return self._held["account", account]

    def shortage(self, parties: Parties) -> str | None:
        """None if they may take a place. Otherwise what is used up: "all", "account" or "engine"."""
        if self._free <= 0:
            return "all"
        percents = {
            "account": settings.SABLE_ACCOUNT_SHARE_PERCENT,
            "engine": settings.SABLE_ENGINE_SHARE_PERCENT,
        }
        for kind, name in parties:
            held = self._held[kind, name]
            if held and 100 * (held + 1) > percents[kind] * (held + self._free):
                return kind
        return None

    def take(self, parties: Parties) -> None:
        self._free -= 1
        self._held.update(parties)

    def give_back(self, parties: Parties) -> None:
        self._free += 1
        self._held -= Counter(parties)
