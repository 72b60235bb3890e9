"""Stopping a process in good order."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Docker and CI services kill a process 10 s after they ask it to stop, and a command has a report to write.
GRACE_S = 7
_CAUSES = {"SIGINT": "Ctrl-C", "SIGTERM": "SIGTERM", "SIGHUP": "the closing of its terminal"}


class Stop(threading.Event):
    cause = "a request to stop"
    _leave_at = math.inf

    def ask(self, cause: str, wait_s: float = GRACE_S) -> None:
        self._leave_at = min(self._leave_at, time.monotonic() + wait_s)
        if not self.is_set():
            self.cause = cause
            self.set()

    def clear(self) -> None:
        self._leave_at = math.inf
        super().clear()

    def is_overdue(self) -> bool:
        """Whether a command should stop waiting for its calls in flight."""
        return time.monotonic() >= self._leave_at


# Set when this process was asked to stop. Runs then settle the calls in flight and give up their lease.
shutting_down = Stop()


@contextmanager
def stopping_gently(stop: Stop = shutting_down, *, has_a_report: bool = False) -> Iterator[None]:
    """The first signal sets `stop`, and a second ends the process at once.

    If the command `has_a_report`, the second makes `stop` overdue instead, and a third ends the process.
    """
    names = {getattr(signal, name): name for name in _CAUSES if hasattr(signal, name)}
    # Under nohup, a hang-up is ignored and must stay so.
    numbers = [n for n, name in names.items() if name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]

    def ask_to_stop(number: int, _: object) -> None:
        if names[number] == "SIGHUP":  # a shell passes on the terminal's own, so two mean no more than one
            stop.ask(_CAUSES["SIGHUP"])
            return
        can_repeat = number == signal.SIGINT and sys.stderr.isatty()
        if stop.is_set() or not has_a_report:
            for each in (signal.SIGINT, signal.SIGTERM):
                signal.signal(each, signal.SIG_DFL)
        stop.ask(_CAUSES[names[number]], 0 if stop.is_set() else math.inf if can_repeat else GRACE_S)

    before = {number: signal.signal(number, ask_to_stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
