"""Finishes runs in this process, with a progress bar, for the commands."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext

from django.db import InterfaceError, OperationalError, connection
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from arena.models import Run
from arena.runs import assignment_for
from catalogue.files import EMBEDDED
from catalogue.models import Engine
from evals.client.local.cores import on_one_core
from evals.client.progress import WaitNotices
from evals.runner.driver import drive
from sable.background.shutdown import shutting_down, stopping_gently

logger = logging.getLogger(__name__)

RUNS_AT_ONCE, RUNS_ON_OWN_CORES = 64, 4
CONNECTIONS = 4
POLL_S = 0.25
DATABASE_PATIENCE_S = 60


def finish(runs: Sequence[Run]) -> list[Run]:
    """Returns the runs as they then stand: closed, unless the process was asked to stop."""
    label = TextColumn("{task.description}", markup=False)
    columns = (label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    progress = Progress(
        *columns, console=console, refresh_per_second=4, redirect_stdout=False, transient=True
    )
    computes = _calls_an_embedded_model(runs)
    cores, at_once = (nullcontext(), RUNS_ON_OWN_CORES) if computes else (on_one_core(), RUNS_AT_ONCE)
    with stopping_gently(), cores, progress, ThreadPoolExecutor(at_once) as pool:
        overall = progress.add_task("Runs", total=len(runs))
        futures = [pool.submit(_finish_one, run, progress) for run in runs]
        # A wait with a timeout lets this thread handle signals.
        while left := wait(futures, timeout=POLL_S).not_done:
            progress.update(overall, completed=len(runs) - len(left))
        progress.update(overall, completed=len(runs))
    for future in futures:
        future.result()
    connection.close()  # the database may have restarted since this thread last used it
    found = Run.objects.select_related("chain", "suite", "policy").in_bulk([run.id for run in runs])
    return [found[run.id] for run in runs]


def _calls_an_embedded_model(runs: Sequence[Run]) -> bool:
    called = {terms["engine"] for run in runs for terms in (run.terms, run.terms["judge"]["llm"]) if terms}
    return Engine.objects.filter(pk__in=called, base_url=EMBEDDED).exists()


def _finish_one(run: Run, progress: Progress) -> None:
    if shutting_down.is_set():
        return
    # Runs mostly wait for engines, so they borrow a few connections in turn. This is the thread's own copy.
    connection.settings_dict = connection.settings_dict | {"POOL_SIZE": CONNECTIONS}
    # A run has a bar only while it is under way, since every bar is drawn again at each refresh.
    bar = progress.add_task(f"{run.terms['suite']}  {run.model}", total=run.total)
    # Notices are printed above the bars, and also where there is no terminal to draw bars on.
    waits = WaitNotices(lambda text: progress.console.out(f"{run.model}: {text}", highlight=False))

    def try_to_close() -> bool:
        latest = Run.objects.select_related("chain").get(pk=run.id)
        progress.update(bar, completed=latest.chain.verdicts)
        if not latest.ending:
            drive(
                assignment_for(latest),
                on_result=lambda _: progress.advance(bar),
                on_wait=lambda wait: waits.show(wait.document() if wait else None),
            )
        return Run.objects.filter(pk=run.id).exclude(ending="").exists()

    try:
        _see_through(run.id, try_to_close)
    finally:
        connection.close()
        progress.remove_task(bar)


def _see_through(run_id: str, try_to_close: Callable[[], bool]) -> None:
    """If another process holds the lease, this waits for it to finish the run, or to die."""
    outage_s = 0.0
    while not shutting_down.is_set():
        try:
            if try_to_close():
                return
            outage_s = 0
        except (OperationalError, InterfaceError):
            if not outage_s:
                logger.warning("The database stopped answering; %s waits for it", run_id)
            if (outage_s := outage_s + POLL_S) > DATABASE_PATIENCE_S:
                raise
        connection.close()
        shutting_down.wait(POLL_S)
