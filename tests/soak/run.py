"""One soak: start the site and its clients, deal the blows, let things settle, and check."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from tests.deployment import eventually
from tests.soak import logs, summary
from tests.soak.blows import Striker, schedule
from tests.soak.checks import Evidence, faults_in
from tests.soak.clients import KINDS, Client, Diary
from tests.soak.engine import Engine
from tests.soak.records import Database
from tests.soak.site import USERS, Site

SETTLES_WITHIN_S = 120


@dataclass
class Result:
    summary: list
    faults: list
    evidence: Evidence
    database: Database


@contextmanager
def soak(folder, *, database, kills, seed, say=lambda line: None):
    """The deployment is still there inside the block."""
    with ExitStack() as stack:
        engine = stack.enter_context(Engine(seed))
        site = Site(stack, folder, database, engine)
        tables, diary, striker = Database(site), Diary(), Striker(site, engine)
        blows = schedule(seed, kills, has_servers=database == "postgresql")

        def gather():
            return Evidence(tables.records(), dict(diary.orders), dict(engine.answered), engine.text_for(0))

        with _threads() as (watch, settled):
            watch(tables.watch_holds, settled)
            with _threads() as (start, stopping):
                start(_keep_passing, site, diary, stopping)
                for number, kind in enumerate(KINDS):
                    who = {"number": number, "kind": kind, "account": USERS[number % len(USERS)]}
                    start(Client(site, diary, stopping, seed=seed, **who).work)
                for number, blow in enumerate(blows, start=1):
                    striker.deal(blow)
                    say(f"{number}/{len(blows)} {blow.target} {blow.manner}")
                # In a short soak, some kind of work may not have had its turn yet.
                _wait_for(lambda: not summary.work_missing(summary.outcomes_of(gather())))
            say("Settling")
            _wait_for(tables.is_at_rest)
            striker.look_for_deaths()
            _stop_beat(site, tables)
        evidence = gather()
        outcomes, recoveries = (
            summary.outcomes_of(evidence),
            summary.recoveries_of(evidence, tables.lapsed_holds),
        )
        faults = [
            *faults_in(evidence),
            *summary.work_missing(outcomes),
            *([] if recoveries["runs resumed and completed"] else ["No run was resumed after a kill"]),
            *diary.surprises,
            *striker.surprises,
            *_own_checks(site),
            *_leaks(site, tables, engine.marker),
            *logs.unexplained(site.deployment.log.read_text(errors="replace"), striker.outages),
            *(
                ["PostgreSQL met a deadlock"]
                if site.postgresql and "deadlock" in site.postgresql.log()
                else []
            ),
        ]
        lines = [
            f"Blows: {summary.listed(striker.dealt)}",
            f"Calls in flight at them: {summary.listed(+striker.calls_in_flight)}",
            f"Recovery: {summary.listed(recoveries)}",
            *(f"  {kind}: {summary.listed(counts)}" for kind, counts in sorted(outcomes.items())),
            f"Clients met: {summary.listed(diary.setbacks)}",
            f"Charges checked: {len(evidence.records.charges)}",
        ]
        yield Result(lines, faults, evidence, tables)


@contextmanager
def _threads():
    """Gives a way to start threads, and the event that stops them. Their errors are raised at the end."""
    stopping, futures = threading.Event(), []
    with ThreadPoolExecutor(len(KINDS) + 1) as pool:
        try:
            yield (lambda *call: futures.append(pool.submit(*call))), stopping
        finally:
            stopping.set()
    for future in futures:
        future.result()


def _keep_passing(site, diary, stopping):
    (program,) = site.programs["pass"]
    while not stopping.wait(0.1):
        with program.lock:
            if (code := program.process.poll()) is not None:
                if code:  # the log and the records show whether it had cause
                    diary.setbacks[f"exit {code} of a pass"] += 1
                program.start()


def _wait_for(condition):
    """If it never holds, the checks say what is wrong."""
    deadline = time.monotonic() + SETTLES_WITHIN_S
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.5)


def _stop_beat(site, tables):
    """So that no pass opens during the checks. One that it has just begun is left to finish."""
    (beat,), (passing,) = site.programs["beat"], site.programs["pass"]
    site.deployment.kill(beat.process)
    _wait_for(lambda: passing.process.poll() is not None and tables.is_at_rest())


def _own_checks(site):
    deployment = site.deployment
    deployment.url = site.urls[0]
    eventually(lambda: deployment.get("/healthz").ok)
    for command in (["check_books"], ["audit", deployment.url]):
        done = deployment.sable(*command, "--json", code=None)
        if done.returncode or json.loads(done.stdout)["findings"]:
            yield f"sable {command[0]} ended with {done.returncode}: {done.stdout[:2000]}{done.stderr[-2000:]}"


def _leaks(site, tables, marker):
    places = tables.tables_with(marker)
    for path in site.deployment.folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            if marker.encode() in path.read_bytes():
                places.append(path)
    if site.postgresql and marker in site.postgresql.log():
        places.append("PostgreSQL's log")
    return [f"A model's output is in {place}" for place in places]
