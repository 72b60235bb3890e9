"""Progress on standard error: a bar on a terminal, and a few plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sable.management.terminal import printable
from sable.money import format_usd

LINES_IN_A_LOG = 5
NOTICE_EVERY_S = 30
MOST_FINISHED_BARS = 8
CANCELLING = "Cancelling the run. Interrupt again to leave without waiting for the calls in flight"
quiet_for_s = 0  # how long a run goes before a log gets its progress


def announce(text: str) -> None:
    sys.stderr.write(f"{printable(text)}\n")


def announce_run(
    name: str, title: str, ceiling_micro_usd: int | None, limit_micro_usd: int | None, unless: str = ""
) -> None:
    if ceiling_micro_usd is None:
        cost = "at a price that Sable does not know"
    elif limit_micro_usd is not None and limit_micro_usd < ceiling_micro_usd:
        limit, ceiling = format_usd(limit_micro_usd), format_usd(ceiling_micro_usd)
        cost = f"for at most {limit}; it could need {ceiling}, and has no score if it reaches the limit"
    else:
        cost = f"for at most {format_usd(ceiling_micro_usd)}{unless}"
    announce(f"Running {name} on {title}, {cost}")


class WaitNotices:
    """Says why a run is waiting, at once and then twice a minute, since each of its calls waits anew."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._quiet_until = say, 0.0

    def show(self, wait: Mapping[str, Any] | None) -> None:
        if wait and time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + NOTICE_EVERY_S
            self._say(wait["message"])


class _Bars:
    """A terminal has room for one live display, so the runs that are under way share it."""

    lock, users = threading.Lock(), 0
    display: Any = None

    @classmethod
    def join(cls) -> Any:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        with cls.lock:
            if not cls.users:
                name = TextColumn("{task.description}", markup=False)
                columns = (name, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
                console = Console(stderr=True)
                cls.display = Progress(*columns, console=console, refresh_per_second=4, redirect_stdout=False)
                cls.display.start()
            cls.users += 1
            return cls.display

    @classmethod
    def leave(cls) -> None:
        with cls.lock:
            cls.users -= 1
            if not cls.users:
                cls.display.stop()


@contextmanager
def showing_progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes how many cases are scored. Each thread's run gets a bar of its own."""
    if not sys.stderr.isatty():
        yield _logger(label, total)
        return
    display = _Bars.join()
    bar = display.add_task(printable(label), total=total)
    try:
        yield lambda scored: display.update(bar, completed=scored)
    finally:
        if sum(task.finished for task in display.tasks) > MOST_FINISHED_BARS:
            display.remove_task(bar)  # or finished runs would push those under way off the screen
        _Bars.leave()


def _logger(label: str, total: int) -> Callable[[int], None]:
    last_step, shown_from = 0, time.monotonic() + quiet_for_s

    def show(scored: int) -> None:
        nonlocal last_step
        if (step := scored * LINES_IN_A_LOG // total) > last_step and time.monotonic() >= shown_from:
            last_step = step
            announce(f"{label}: {scored}/{total}")

    return show
