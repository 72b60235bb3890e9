"""Stopping a process in good order."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Set when this process was asked to stop. Runs then settle the calls in flight and give up their lease.
shutting_down = threading.Event()


@contextmanager
def stopping_gently(asked: threading.Event = shutting_down) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM sets `asked`; a second one ends the process at once."""
    signals = (signal.SIGINT, signal.SIGTERM)

    def ask_to_stop(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        asked.set()

    before = {number: signal.signal(number, ask_to_stop) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
