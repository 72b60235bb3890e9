"""`sable eval`, as a process, stopped at 90% in each way that it can be, and then finished."""

import fcntl
import json
import os
import pty
import resource
import signal
import sqlite3
import subprocess
import sys
import termios
from contextlib import closing, contextmanager, suppress

import pytest

from tests.deployment import eventually
from tests.engine import FakeEngine, Raw, add_up
from tests.evals.runs import Gate

CASES, DONE, IN_FLIGHT = 100, 90, 4
MARK = "an answer that must not be stored"


@pytest.fixture
def engine():
    gate = Gate(DONE)
    with FakeEngine(lambda seen: f"{gate(seen)} {MARK}") as server:
        server.gate = gate
        yield server
        gate.opened.set()


@pytest.fixture
def arguments(deployment, engine):
    """Every tenth case fails."""
    cases = [
        {"input": f"What is {n} + 1?", "assertions": [{"type": "contains", "value": f"{n + bool(n % 10)} "}]}
        for n in range(CASES)
    ]
    deployment.write("sums.json", {"cases": cases})
    return [
        "eval",
        "sums.json",
        "--model",
        "adder",
        "--base-url",
        engine.url,
        "--concurrency",
        str(IN_FLIGHT),
    ]


@contextmanager
def started(deployment, arguments, **options):
    command = [sys.executable, "-m", "sable", *arguments]
    with (deployment.folder / "out.json").open("wb") as out:
        streams = {"stdout": out, "stderr": subprocess.PIPE} | options
        with subprocess.Popen(command, env=deployment.env, cwd=deployment.folder, **streams) as process:
            try:
                yield process
            finally:
                process.kill()


def scored(deployment):
    with closing(sqlite3.connect(deployment.home / "eval" / "sable.sqlite3")) as database:
        return database.execute("SELECT verdicts FROM receipts_chain").fetchone()[0]


def wait_for_ninety(deployment, engine):
    assert engine.gate.reached.wait(60)
    eventually(lambda: scored(deployment) >= DONE - IN_FLIGHT and len(engine.seen) >= DONE)


def reported(deployment):
    assert MARK in (deployment.folder / "report.html").read_text()
    return json.loads((deployment.folder / "out.json").read_text())


def finish(deployment, arguments, engine):
    """Returns how many calls it took."""
    missing, _ = CASES - scored(deployment), engine.gate.opened.set()
    engine.reply = lambda seen: f"{add_up(seen)} {MARK}"
    engine.seen.clear()
    [run] = deployment.json(*arguments, "--resume", code=1)["runs"]
    assert (run["passed"], run["total"], len(engine.seen) <= missing) == (90, CASES, True)
    for path in deployment.home.rglob("*"):
        assert not (path.is_file() and MARK.encode() in path.read_bytes()), path
    return len(engine.seen)


REPORTING = ["--json", "--report", "report.html"]


def test_ctrl_c_waits_for_the_calls_in_flight(deployment, arguments, engine):
    with started(deployment, arguments + REPORTING) as process:
        wait_for_ninety(deployment, engine)
        process.send_signal(signal.SIGINT)
        assert any(b"Cancelling" in line for line in process.stderr)
        engine.gate.opened.set()
        assert process.wait(60) == 3
    [reason] = reported(deployment)["reasons"]
    assert ("Ctrl-C" in reason, "--resume" in reason) == (True, True)
    assert len(engine.seen) + finish(deployment, arguments, engine) == CASES


def test_a_second_signal_leaves_without_them_and_still_reports(deployment, arguments, engine):
    with started(deployment, arguments + REPORTING) as process:
        wait_for_ninety(deployment, engine)
        process.send_signal(signal.SIGINT)
        assert any(b"Cancelling" in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 3
    assert len(reported(deployment)["runs"][0]["results"]) == scored(deployment)
    finish(deployment, arguments, engine)


def test_a_killed_command_is_resumed_at_once_but_a_live_one_is_left_alone(deployment, arguments, engine):
    with started(deployment, [*arguments, "--answers", "answers.jsonl"]):
        wait_for_ninety(deployment, engine)
        assert "still running" in deployment.sable(*arguments, "--resume", code=2).stderr
    finish(deployment, [*arguments, "--answers", "answers.jsonl", *REPORTING], engine)
    assert (deployment.folder / "report.html").read_text().count(MARK) >= CASES
    assert not list(deployment.home.rglob("run_*"))


@contextmanager
def on_a_terminal(deployment, arguments, *streams, on_hangup=signal.SIG_DFL):
    def take_the_terminal():
        fcntl.ioctl(2, termios.TIOCSCTTY, 0)
        # Set outright, because tests that run under nohup would pass on its ignoring of the signal.
        signal.signal(signal.SIGHUP, on_hangup)

    ours, theirs = pty.openpty()
    take_it = {"start_new_session": True, "preexec_fn": take_the_terminal}
    with started(deployment, arguments, **dict.fromkeys(streams, theirs), **take_it) as process:
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as screen:
            yield process, screen


def close_at_ninety(screen, engine):
    while len(engine.seen) <= DONE:
        screen.read(4096)
    screen.close()


def test_a_closed_terminal_leaves_the_report(deployment, arguments, engine):
    with on_a_terminal(deployment, arguments + REPORTING, "stderr") as (process, screen):
        close_at_ninety(screen, engine)
        assert process.wait(60) == 3
    assert "terminal" in reported(deployment)["reasons"][0]
    finish(deployment, arguments, engine)


def test_under_nohup_a_run_outlives_its_terminal(deployment, arguments, engine):
    reporting = arguments + REPORTING
    with on_a_terminal(deployment, reporting, "stderr", on_hangup=signal.SIG_IGN) as (process, screen):
        close_at_ninety(screen, engine)
        engine.gate.opened.set()
        assert process.wait(60) == 1
    [run] = reported(deployment)["runs"]
    assert (run["passed"], run["total"], len(engine.seen)) == (90, CASES, CASES)


def test_only_a_terminal_is_shown_the_answers_of_failing_cases(deployment, arguments, engine):
    engine.gate.opened.set()
    shown = b""
    with on_a_terminal(deployment, arguments, "stdout", "stderr") as (_, screen), suppress(OSError):
        while piece := screen.read(4096):
            shown += piece
    assert shown.count(MARK.encode()) == 10
    assert MARK not in deployment.sable(*arguments, code=1).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_database_that_cannot_grow_leaves_the_report(deployment, arguments, engine):
    with started(deployment, arguments + REPORTING) as process:
        wait_for_ninety(deployment, engine)
        size = (deployment.home / "eval" / "sable.sqlite3-wal").stat().st_size
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, size))
        engine.gate.opened.set()
        assert process.wait(60) == 3
    [reason] = reported(deployment)["reasons"]
    assert ("disk" in reason, "--resume" in reason) == (True, True)
    finish(deployment, arguments, engine)


def test_a_providers_words_reach_the_caller_and_not_the_home(deployment, arguments, engine):
    refusal = Raw({"error": {"message": f"Bad: {MARK}"}}, 400)
    engine.reply = lambda seen: refusal if add_up(seen) == "91" else f"{add_up(seen)} {MARK}"
    assert f'The provider said: "Bad: {MARK}"' in deployment.sable(*arguments, code=3).stdout
    assert finish(deployment, arguments, engine) == 1
