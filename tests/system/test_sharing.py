"""Accounts that share the workers and engines of a real `sable serve`."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.deployment import eventually
from tests.engine import Raw, add_up
from tests.receipts.test_retries import admitting
from tests.servers import Redis
from tests.system.users import User

BROKERS = ["folder", pytest.param("redis", marks=pytest.mark.services)]


@pytest.fixture(params=BROKERS)
def broker(request):
    """Its settings."""
    with ExitStack() as stack:
        yield {"REDIS_URL": stack.enter_context(Redis()).url} if request.param == "redis" else {}


def test_runs_in_the_web_process_and_the_worker_share_an_engines_pace(deployment, loopback, broker):
    deployment.set_up(loopback.url)
    loopback.reply = admitting(8, Raw(status=429), work_s=0.05)
    user = User(deployment, "ada")
    deployment.serve(SABLE_PATIENCE_S="0", **broker)  # so four refusals of one call would fail its run
    suite = user.create(24)
    user.closed(user.queue(suite))  # the worker is up
    with ThreadPoolExecutor(8) as pool:
        waited_for = [pool.submit(user.send, "POST", f"{suite}/run", {}) for _ in range(8)]
        queued = [user.queue(suite) for _ in range(8)]
        runs = [*(future.result() for future in waited_for), *map(user.closed, queued)]
    assert [run["passed"] for run in runs] == [24] * 16
    assert "cannot share their pace" not in deployment.log.read_text()


def test_a_run_starts_while_another_accounts_runs_hang_and_they_all_finish_later(
    deployment, loopback, broker
):
    deployment.set_up(loopback.url, ["adder", "hangs"])
    released = threading.Event()
    loopback.reply = lambda seen: (seen.model != "hangs" or released.wait(120)) and add_up(seen)
    crowding, other = User(deployment, "crowding"), User(deployment, "other")
    deployment.serve(SABLE_LEASE_S="3600", **broker)  # so that no sweep comes to the rescue
    suite = crowding.create(1, model="hangs")
    try:
        stuck = [crowding.queue(suite) for _ in range(36)]
        eventually(lambda: len(loopback.seen) == 8)
        assert other.closed(other.queue(other.create(3)))["passed"] == 3
        assert sum(seen.model == "hangs" for seen in loopback.seen) == 8
    finally:
        released.set()
    assert [crowding.closed(run_id)["passed"] for run_id in stuck] == [1] * 36


def test_a_worker_that_is_stopped_hands_on_the_runs_that_waited_for_it(deployment, loopback):
    deployment.set_up(loopback.url)
    released = threading.Event()
    loopback.reply = lambda seen: released.wait(120) and add_up(seen)
    user, settings = User(deployment, "ada"), {"SABLE_LEASE_S": "3600"}
    deployment.serve("--web-only", **settings)
    arguments = ("--quiet", "--app", "sable.celery", "worker", "--concurrency", "2")
    worker, suite = deployment.start(*arguments, module="celery", **settings), user.create(1)
    queued = [user.queue(suite) for _ in range(4)]
    eventually(lambda: loopback.seen and not list((deployment.home / "broker/messages").iterdir()))
    worker.terminate()
    eventually(lambda: len(list((deployment.home / "broker/messages").iterdir())) == 3)
    released.set()
    assert (worker.wait(60), len(loopback.seen)) == (0, 1)
    deployment.start(*arguments, module="celery", **settings)
    assert [user.closed(run_id)["passed"] for run_id in queued] == [1] * 4
