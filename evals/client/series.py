"""Makes a command's runs side by side, within one cost limit."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from http import HTTPStatus
from itertools import filterfalse

from evals.client.backends import Backend, Misconfigured, RunOptions
from evals.client.progress import announce
from evals.client.selection import Column
from evals.results.outcomes import Outcome
from evals.results.run_result import RunResult, RunSummary
from sable.errors import InvalidInput, SableError, Unreachable

_POLL_S = 0.25  # a wait with a timeout lets this thread handle signals
Ending = RunResult | SableError


def resuming(backend: Backend, columns: Sequence[Column], *, has_history: bool) -> list[Column]:
    """Each with the run that it takes up, if the command began one last time."""
    found = [_to_resume(backend.last_runs(column)) for column in columns]
    first = next(filter(None, found), None)
    while first and first.resumes:
        first = backend.find_run(first.resumes)
    began_at = first.ran_at if first else None
    if began_at is None and has_history:
        cause = "this file has no earlier run of these models; to start one, leave the flag out"
        raise InvalidInput.at("--resume", cause)
    chosen = []
    for column, run in zip(columns, found, strict=True):
        # A command opens its runs in order, so a finished one from before its first is another command's.
        if run and not _is_empty(run) and (run.status != "completed" or run.ran_at >= (began_at or "")):
            chosen.append(replace(column, resumes=run.run_id))
        else:
            announce(f"{column.title} has nothing to resume, so it starts from the first case")
            chosen.append(column)
    return chosen


def _to_resume(newest_first: Iterator[RunSummary]) -> RunSummary | None:
    """A try that got nowhere, as with a wrong key, does not hide the unfinished run before it."""
    last = next(newest_first, None)
    earlier = next(filterfalse(_is_empty, newest_first), None) if last and _is_empty(last) else None
    return earlier if earlier and earlier.status == "failed" else last


def _is_empty(run: RunSummary) -> bool:
    return run.status == "failed" and not run.scored


def run_each(backend: Backend, columns: Sequence[Column], options: RunOptions) -> list[Outcome]:
    """A refusal is raised if nothing was spent. Otherwise it is one run's outcome, and the rest go on."""
    limit = options.max_cost_micro_usd
    ceilings = [0 if limit is None else backend.ceiling_of(column) for column in columns]
    # Runs that shared too little money would all stop short, so they take turns and the first ones finish.
    at_once = 1 if limit is not None and sum(ceilings) > limit else backend.runs_at_once
    futures: list[Future[Ending]] = []
    with ThreadPoolExecutor(at_once) as pool:
        for column, ceiling in zip(columns, ceilings, strict=True):
            _wait_until_fewer(futures, at_once)
            if all(map(Future.done, futures)):
                _raise_if_nothing_was_spent(backend, futures)
            if limit is not None:
                share = ceiling + (limit - sum(ceilings)) // len(columns)
                options = replace(options, max_cost_micro_usd=share if at_once > 1 else _left(limit, futures))
            futures.append(_start(backend, column, options, pool, futures))
        _wait_until_fewer(futures, 1)
    _raise_if_nothing_was_spent(backend, futures)
    return [_outcome(column, future.result()) for column, future in zip(columns, futures, strict=True)]


def _start(
    backend: Backend,
    column: Column,
    options: RunOptions,
    pool: ThreadPoolExecutor,
    others: list[Future[Ending]],
) -> Future[Ending]:
    """Runs are opened on this thread, since a history keeps them in that order."""
    refused: Future[Ending] = Future()
    while not backend.stop.is_set():
        try:
            return pool.submit(_ending_of, backend.start(column, options))
        except SableError as error:
            under_way = sum(not future.done() for future in others)
            if error.status != HTTPStatus.TOO_MANY_REQUESTS or not under_way:
                refused.set_result(error)
                return refused
            _wait_until_fewer(others, under_way)
    refused.set_result(Unreachable(f"It was stopped by {backend.stop.cause} before it began."))
    return refused


def _ending_of(finish: Callable[[], RunResult]) -> Ending:
    try:
        return finish()
    except SableError as error:
        return error


def _wait_until_fewer(futures: Sequence[Future[Ending]], count: int) -> None:
    while len(under_way := [future for future in futures if not future.done()]) >= count:
        wait(under_way, _POLL_S, FIRST_COMPLETED)


def _raise_if_nothing_was_spent(backend: Backend, futures: Sequence[Future[Ending]]) -> None:
    for ending in map(Future.result, futures):
        if isinstance(ending, SableError) and not (backend.has_begun or backend.stop.is_set()):
            raise ending


def _left(limit_micro_usd: int, futures: Sequence[Future[Ending]]) -> int:
    endings = [future.result() for future in futures]
    if any(isinstance(ending, Unreachable) for ending in endings):
        return 0  # that run may go on without us, and spend the rest
    runs = (ending.run if isinstance(ending, Misconfigured) else ending for ending in endings)
    spent = sum(
        (run.cost_micro_usd or 0) + run.given_up_micro_usd for run in runs if isinstance(run, RunResult)
    )
    return max(0, limit_micro_usd - spent)


def _outcome(column: Column, ending: Ending) -> Outcome:
    outcome = Outcome(column.model, column.variant, column.asked)
    if isinstance(ending, RunResult):
        return replace(outcome, run=ending)
    run = ending.run if isinstance(ending, Misconfigured) else None
    return replace(
        outcome, run=run, refusal=ending.message, is_misconfigured=bool(run) or ending.param == "resume"
    )
