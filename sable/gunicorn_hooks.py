"""Gunicorn's configuration. `sable serve` passes it as `--config python:sable.gunicorn_hooks`."""

import signal
from types import FrameType
from typing import Any

from sable.background.shutdown import shutting_down
from sable.limits import WEB_THREADS

worker_class = "sable.web.worker.Worker"
threads = WEB_THREADS
worker_connections = 2000  # besides those of waiting callers
sendfile = False  # it would wait without end for a reader that has stopped


def post_worker_init(worker: Any) -> None:
    """A run whose caller is waiting lives in a web process. On SIGTERM it pauses, for a worker to finish."""

    def stop(number: int, frame: FrameType | None) -> None:
        shutting_down.set()
        worker.handle_exit(number, frame)

    signal.signal(signal.SIGTERM, stop)
    signal.siginterrupt(signal.SIGTERM, False)  # as gunicorn's own handler has it
