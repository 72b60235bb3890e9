"""Runs on a Celery worker. Celery hands out jobs in order of arrival, so they only pass their run to threads
that `Turns` shares out. That also leaves Celery's own threads free for the sweeps.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from celery import signals
from celery.concurrency import get_implementation
from django.db import close_old_connections
from django.utils import timezone

from evals.runner.driver import Assignment, Progress, take_turn
from evals.runner.fair_order import Turn, Turns
from receipts.chains import others_are_waiting
from sable.background.queue import enqueue
from sable.background.shares import Parties
from sable.background.shutdown import shutting_down
from sable.celery import PERIODIC_JOBS

logger = logging.getLogger(__name__)


class RunThreads:
    def __init__(self, size: int) -> None:
        self._turns, self._threads = Turns(size), ThreadPoolExecutor(size)

    def offer(self, turn: Turn) -> None:
        if self._turns.begin(turn):
            self._threads.submit(self._take, turn)

    def stop(self) -> None:
        """Other workers get the runs that were waiting here."""
        for turn in self._turns.dismiss():
            enqueue(turn.job, turn.run_id)
        self._threads.shutdown()

    def _take(self, turn: Turn) -> None:
        is_unfinished = shutting_down.is_set()
        try:
            close_old_connections()
            progress = take_turn(turn.assignment, lambda: self._turns.is_in_the_way(turn))
            is_unfinished |= progress is Progress.PAUSED
        except Exception:
            logger.exception("%s stopped on an error; it goes on when its lease ends", turn.run_id)
        begun = self._turns.end(turn)
        if is_unfinished:
            enqueue(turn.job, turn.run_id)
        for following in begun:
            self._threads.submit(self._take, following)


_run_threads: RunThreads | None = None


def take_up(assignment: Assignment, job: str, run_id: str, parties: Parties) -> None:
    """Outside a worker, or in one whose pool is not threads, the job drives its run itself."""
    if _run_threads:
        _run_threads.offer(Turn(job, run_id, parties, assignment))
    elif take_turn(assignment, lambda: others_are_waiting(timezone.now())) is Progress.PAUSED:
        enqueue(job, run_id)  # a long run goes to the back of the queue, so that short ones get through


@signals.worker_init.connect
def _start(sender: Any, **_: Any) -> None:
    global _run_threads
    if get_implementation(sender.pool_cls) is get_implementation("threads"):
        _run_threads = RunThreads(sender.concurrency)  # so --concurrency is the number of runs at once
        sender.concurrency = len(PERIODIC_JOBS) + 1


@signals.worker_shutdown.connect
def _stop(**_: Any) -> None:
    if _run_threads:
        _run_threads.stop()
