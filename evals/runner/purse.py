import threading


class Purse:
    """What is left of a run's cost limit, with the calls in flight counted at their worst."""

    def __init__(self, limit_micro_usd: int | None, spent_micro_usd: int) -> None:
        self._lock = threading.Lock()
        self._limit_micro_usd, self._used_micro_usd = limit_micro_usd, spent_micro_usd

    def covers(self, micro_usd: int) -> bool:
        return self._limit_micro_usd is None or self._used_micro_usd + micro_usd <= self._limit_micro_usd

    def use(self, micro_usd: int) -> None:
        """A negative amount gives back what a call held and did not cost."""
        with self._lock:
            self._used_micro_usd += micro_usd
