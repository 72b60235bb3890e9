"""A fixed number of places, such as a worker's threads, of which no one account or engine can take all.

Each may hold only a share of the places that the others are not using. At a half of 16 places, the first
account can take 8, the second 4 and the third 2, so a newcomer nearly always finds room. An engine's share
is divided among its accounts in the same way.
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

    @property
    def pairs(self) -> list["_Holder"]:
        return [("pair", self.account, engine) for engine in self.engines]

    def __iter__(self) -> Iterator["_Holder"]:
        yield "account", self.account
        yield from (("engine", engine) for engine in self.engines)
        yield from self.pairs


_Holder = tuple[int | str, ...]


class Shares:
    """Its caller holds a lock."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._held = Counter[_Holder]()

    def held_by(self, account: int | str) -> int:
        return self._held["account", account]

    def shortage(self, parties: Parties) -> str | None:
        """None if they may take a place. Otherwise what is used up: "all", "account" or "engine"."""
        if self._free <= 0:
            return "all"
        account_percent = settings.SABLE_ACCOUNT_SHARE_PERCENT
        engine_percent = settings.SABLE_ENGINE_SHARE_PERCENT
        if not all(self._held[pair] for pair in parties.pairs):
            # An account's first place on this engine must not wait because another engine hangs.
            account_percent = max(account_percent, engine_percent)
        if not self._is_below(("account", parties.account), account_percent):
            return "account"
        if not all(self._is_below(("engine", engine), engine_percent) for engine in parties.engines):
            return "engine"
        if not all(self._leaves_others_room(parties.account, engine) for engine in parties.engines):
            return "account"
        return None

    def take(self, parties: Parties) -> None:
        self._free -= 1
        self._held.update(parties)

    def give_back(self, parties: Parties) -> None:
        self._free += 1
        self._held -= Counter(parties)

    def _is_below(self, holder: _Holder, percent: int) -> bool:
        held = self._held[holder]
        return not held or 100 * (held + 1) <= percent * (held + self._free)

    def _leaves_others_room(self, account: int | str, engine: str) -> bool:
        """Whether others keep room on the engine. An account alone there may still take its whole share."""
        held, on_engine = self._held["pair", account, engine], self._held["engine", engine]
        engine_percent = settings.SABLE_ENGINE_SHARE_PERCENT
        left = engine_percent * (on_engine + self._free) - 100 * (on_engine - held)  # in hundredths
        return not held or 100 * (held + 1) * engine_percent <= settings.SABLE_ACCOUNT_SHARE_PERCENT * left
