"""Jobs, by name. The database is the only truth: a sweep requeues whatever the broker loses."""

import functools
import logging
import sys
import threading
from collections.abc import Callable
from typing import ParamSpec

from django.db import close_old_connections, transaction

from sable.background.redis import Breaker

P = ParamSpec("P")

logger = logging.getLogger(__name__)
_broker = Breaker("Could not queue a job; the sweep will")


def job(function: Callable[P, None]) -> Callable[P, None]:
    """Registers `function` with Celery under its dotted name."""
    from sable.celery import PERIODIC_JOBS, app

    name = f"{function.__module__}.{function.__name__}"
    # A periodic job that is slow, as when a mail server hangs, must not pile up and take every thread.
    places = threading.Semaphore(1 if name in PERIODIC_JOBS else sys.maxsize)

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        if not places.acquire(blocking=False):
            return
        try:
            close_old_connections()
            function(*args, **kwargs)
        except Exception:
            # Left to Celery, the exception's text would be logged.
            logger.exception("The job %s stopped on an error", name)
        finally:
            places.release()

    app.task(name=name)(guarded)
    return function


def enqueue(name: str, *ids: str) -> None:
    transaction.on_commit(lambda: send(name, ids))


def send(name: str, ids: tuple[str, ...]) -> None:
    from sable.celery import app  # slow to import, and most commands queue nothing

    if _broker.allows():
        with _broker.trying(), app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            app.send_task(name, args=ids, connection=broker)
