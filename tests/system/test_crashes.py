"""SABLE_TEST_KILLS=20 gives the full form of the first test: twenty kills of a pass of 1,000 tasks."""

import json
import os
import random
import signal
import threading
import time
from base64 import urlsafe_b64decode
from contextlib import contextmanager

import pytest

from tests.deployment import Deployment, eventually
from tests.factories import sums
from tests.servers import PostgreSQL, Redis
from tests.system.conftest import slowly

pytestmark = pytest.mark.database

KILLS = int(os.environ.get("SABLE_TEST_KILLS", "3"))
CONCURRENCY = 4
WORKER = ("--quiet", "--app", "sable.celery", "worker")


def prepare(deployment, loopback, tasks, models=("adder",)):
    loopback.reply = slowly
    deployment.env["SABLE_LEASE_S"] = "3"
    deployment.set_up(loopback.url, models, concurrency=CONCURRENCY)
    suite = {"slug": "sums", "roster": models, "max_tokens": 256, "tasks": sums(tasks)}
    deployment.sable("load_suite", deployment.write("s.json", suite))


def wait_for_calls(loopback, count):
    goal = len(loopback.seen) + count
    eventually(lambda: len(loopback.seen) >= goal)


@contextmanager
def answers_withheld(loopback):
    """So that the pass cannot run out of tasks while a slow machine is starting something."""
    released = threading.Event()
    loopback.reply = lambda seen: released.wait() and slowly(seen)
    try:
        yield
    finally:
        released.set()


def closed_runs(deployment, count=1):
    def closed():
        response = deployment.get("/v1/arena/runs")
        runs = response.json()["data"] if response.ok else []
        return sum(run["status"] in ("completed", "failed") for run in runs) >= count and runs

    return eventually(closed, timeout_s=240)


def assert_sound(deployment, tasks, models=1):
    """The right score, one verdict a task, each answer charged once, balanced books and a clean audit."""
    runs = closed_runs(deployment, models)
    assert [(run["passed"], run["cost_micro_usd"]) for run in runs] == [
        (tasks * 9 // 10, tasks * 50)
    ] * models
    for run in runs:
        receipts = deployment.get(f"{run['run_url']}/receipts").json()["data"]
        payloads = [json.loads(urlsafe_b64decode(item["receipt"] + "==")) for item in receipts]
        assert sorted(payload["task"]["index"] for payload in payloads) == list(range(tasks))
    house = deployment.json("account", "house")
    assert (house["balance_micro_usd"], house["held_micro_usd"]) == (100_000_000 - models * tasks * 50, 0)
    assert deployment.json("check_books")["ok"]
    assert deployment.json("audit", deployment.url)["findings"] == []


def test_a_pass_that_is_killed_again_and_again_ends_right(deployment, loopback):
    tasks, chance = max(200, 50 * KILLS), random.Random(6)
    prepare(deployment, loopback, tasks)
    for _ in range(KILLS):
        process = deployment.start("arena_pass")
        wait_for_calls(loopback, chance.randint(2 * CONCURRENCY + 1, 36))
        time.sleep(chance.uniform(0, 0.05))
        assert process.poll() is None
        deployment.kill(process)
    deployment.sable("arena_pass")
    assert len(loopback.seen) - tasks <= KILLS * 2 * CONCURRENCY  # only calls that had not settled
    deployment.serve("--web-only")
    assert_sound(deployment, tasks)


def test_ctrl_c_and_sigterm_settle_what_is_in_flight_and_repeat_nothing(deployment, loopback):
    prepare(deployment, loopback, 300)
    for number in (signal.SIGINT, signal.SIGTERM):
        process = deployment.start("arena_pass")
        wait_for_calls(loopback, 10)
        process.send_signal(number)
        assert process.wait() == 3
        assert deployment.json("check_books")["live_holds"] == 0
    server = deployment.serve()  # its sweep finds the run
    wait_for_calls(loopback, 10)
    server.terminate()
    assert server.wait() == 0
    assert deployment.json("check_books")["live_holds"] == 0
    deployment.serve()
    assert_sound(deployment, 300)
    assert len(loopback.seen) == 300
    assert "ERROR" not in deployment.log.read_text()


@pytest.mark.services
def test_beat_and_two_workers_share_a_pass_and_outlive_a_kill_and_both_servers_restarting(tmp_path, loopback):
    models = [f"model-{number}" for number in range(4)]
    with (
        PostgreSQL() as postgresql,
        Redis() as redis,
        Deployment(tmp_path, DATABASE_URL=postgresql.url, REDIS_URL=redis.url) as deployment,
    ):
        prepare(deployment, loopback, 600, models)
        now = time.gmtime()
        deployment.env["SABLE_PASS_SCHEDULE"] = f"{now.tm_min} {now.tm_hour} * * *"
        doomed = deployment.start(*WORKER, module="celery")
        deployment.start("--app", "sable.celery", "beat", module="celery")  # a second scheduler does no harm
        wait_for_calls(loopback, 20)
        with answers_withheld(loopback):
            deployment.serve()
            deployment.kill(doomed)
        for server in (redis, postgresql):
            wait_for_calls(loopback, 100)
            with answers_withheld(loopback):
                server.crash()
                server.start()
        assert_sound(deployment, 600, len(models))
        assert len(loopback.seen) - 600 * len(models) <= 3 * len(models) * 2 * CONCURRENCY
