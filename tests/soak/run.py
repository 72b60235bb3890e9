"""One soak: start the site and its clients, deal the blows, and let things settle for `findings.py`."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from tests.soak import summary
from tests.soak.blows import Striker, schedule
from tests.soak.clients import KINDS, Client, Diary
from tests.soak.engine import Engine
from tests.soak.findings import Findings
from tests.soak.records import Database
from tests.soak.site import USERS, Site

SETTLES_WITHIN_S = 120


@contextmanager
def soak(folder, *, database, kills, seed, say=lambda line: None):
    """Inside the block the deployment is at rest, with its database and web servers still up."""
    with ExitStack() as stack:
        engine = stack.enter_context(Engine(seed))
        site = Site(stack, folder, database, engine)
        tables, diary, striker = Database(site), Diary(), Striker(site, engine)
        findings = Findings(site, tables, engine, diary, striker, kills)
        blows = schedule(seed, kills, has_servers=database == "postgresql")

        def has_done_enough():
            return not summary.work_missing(summary.outcomes_of(findings.evidence()), kills)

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
                _wait_for(has_done_enough, striker)
            say("Settling")
            _wait_for(lambda: _stop_if_at_rest(site, tables, striker), striker)
        say("Checking")
        yield findings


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


def _wait_for(condition, striker):
    """If it never holds, the checks say what is wrong."""
    deadline = time.monotonic() + SETTLES_WITHIN_S
    while not condition() and time.monotonic() < deadline:
        striker.look_for_deaths()
        time.sleep(0.5)


def _stop_if_at_rest(site, tables, striker):
    """Stops beat and the workers, so that no scheduled pass opens during the checks."""
    (passing,) = site.programs["pass"]
    if passing.process.poll() is None or not tables.is_at_rest():
        return False
    striker.look_for_deaths()
    programs = [*site.programs["beat"], *site.programs["worker"]]
    for program in programs:
        site.deployment.kill(program.process)
    if tables.is_at_rest():
        return True
    for program in programs:  # a pass opened at the last moment
        program.start()
    return False
