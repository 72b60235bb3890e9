"""Read by gunicorn when `sable serve` starts it."""

import signal
from types import FrameType
from typing import Any

from sable.shutdown import shutting_down


def post_worker_init(worker: Any) -> None:
    """A run whose caller is waiting lives in a web process. On SIGTERM it pauses, for a worker to finish."""

    def stop(number: int, frame: FrameType | None) -> None:
        shutting_down.set()
        worker.handle_exit(number, frame)

    signal.signal(signal.SIGTERM, stop)
    signal.siginterrupt(signal.SIGTERM, False)  # as gunicorn's own handler has it
