"""Keeps a run's threads on one core."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def on_one_core() -> Iterator[None]:
    """For this thread and those that it starts.

    Python runs one thread at a time, and passing that turn between cores is a quarter of a fast run's CPU.
    """
    if sys.platform != "linux":
        yield
        return
    allowed = sorted(os.sched_getaffinity(0))
    _use([allowed[os.getpid() % len(allowed)]])  # so that commands which run together spread out
    try:
        yield
    finally:
        _use(allowed)


def _use(cores: list[int]) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # a sandbox may forbid it
            os.sched_setaffinity(0, cores)
