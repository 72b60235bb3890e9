"""Sees one run to its end in this process, and gives its result whatever stopped it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.db import OperationalError
from filelock import FileLock, Timeout

from evals.client.local.mistakes import in_local_terms
from evals.client.progress import CANCELLING, WaitNotices, announce, showing_progress
from evals.models import Run
from evals.results.run_result import RunResult
from evals.runner.driver import Assignment, abandon, drive
from evals.runner.plan import Result
from evals.runs.reading import final_result
from receipts import chains
from sable.background.shutdown import Stop
from sable.errors import CallFailed, ErrorClass, SableError
from sable.management.base import database_fault


class Ended(NamedTuple):
    result: RunResult
    words: str  # the provider's own, on the failed call that the run names
    failures: Mapping[int, CallFailed]  # by the case


def see_through(
    run: Run, assignment: Assignment, title: str, stop: Stop, seen: dict[int, Result] | None
) -> Ended:
    """`seen` takes the answers, if it is given."""
    scored, failures, by_case = count(run.chain.verdicts + 1), list[CallFailed](), dict[int, CallFailed]()
    waits = WaitNotices(lambda text: announce(in_local_terms(text)))

    @cache
    def cancel() -> None:
        chains.record_failure(run.chain_id, ErrorClass.CANCELLED, message=f"It was stopped by {stop.cause}.")
        _say_once(stop)

    def cancel_if_asked() -> bool:
        if stop.is_set():
            cancel()
        return False  # it never pauses, since no worker would take the run up

    def take(result: Result) -> None:
        if seen is not None:
            seen[result.index] = result
        show_scored(next(scored))

    def note_failures(first: CallFailed, by_task: Mapping[int, CallFailed]) -> None:
        failures.append(first)
        by_case.update(by_task)

    try:
        with showing_progress(title, run.calls) as show_scored:
            cancel_if_asked()
            drive(
                assignment,
                on_result=take,
                should_pause=cancel_if_asked,
                on_wait=lambda wait: waits.show(wait.document() if wait and wait.gives_up_at else None),
                should_leave=stop.is_overdue,
                on_failure=note_failures,
            )
    except OperationalError as error:
        stop.ask("a failure to write its database")
        return Ended(
            final_result(run, seen or {}).stopped(ErrorClass.ABANDONED, database_fault(error)), "", {}
        )
    result = final_result(run, seen or {})
    if not result.is_closed:
        result = result.stopped(ErrorClass.ABANDONED, "The run stalled, as when the computer sleeps.")
    words = (getattr(error, "words", "") for error in failures if error.error_class == result.error_class)
    return Ended(result, next(words, ""), by_case)


def mark_alive(run_id: str) -> FileLock:
    """The system lifts this lock at kill -9, long before the run's lease would end. Raises Timeout."""
    lock = FileLock(settings.SABLE_HOME / f"{run_id}.lock", timeout=0, thread_local=False)
    lock.acquire()
    return lock


@contextmanager
def until_it_ends(lock: FileLock) -> Iterator[None]:
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def close_if_left_open(run: Run, assignment: Assignment) -> None:
    try:
        with until_it_ends(mark_alive(run.id)):
            if not run.ending:
                abandon(assignment, "Its command ended before it did.")
    except Timeout:
        message = f"{run.id} cannot be resumed: another command is still running it."
        raise SableError("run_open", message, param="resume") from None


@cache
def _say_once(stop: Stop) -> None:
    announce(CANCELLING)
