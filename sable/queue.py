"""Jobs, by name. The database is the only truth: a sweep requeues whatever the broker loses."""

import functools
import logging
from collections.abc import Callable
from typing import ParamSpec

from django.db import close_old_connections, transaction

P = ParamSpec("P")

logger = logging.getLogger(__name__)


def job(function: Callable[P, None]) -> Callable[P, None]:
    """Registers `function` with Celery under its dotted name."""
    from sable.celery import app

    name = f"{function.__module__}.{function.__name__}"

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> None:
        close_old_connections()
        try:
            function(*args, **kwargs)
        except Exception:
            # Left to Celery, the exception's text would be logged.
            logger.exception("The job %s stopped on an error", name)

    app.task(name=name)(guarded)
    return function


def enqueue(name: str, *ids: str) -> None:
    transaction.on_commit(lambda: send(name, ids))


def send(name: str, ids: tuple[str, ...]) -> None:
    from sable.celery import app  # slow to import, and most commands queue nothing

    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            app.send_task(name, args=ids, connection=broker)
    except Exception:
        logger.exception("Could not queue %s; the sweep will", name)
