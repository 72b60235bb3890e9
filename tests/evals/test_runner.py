"""The runner's promises about leases, stopping and money, shown on public runs."""

import logging
import threading
from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from arena import jobs as arena_jobs
from arena import passes
from arena.models import Run
from arena.runs import assignment_for
from catalogue.models import Engine, Model
from evals.runner import driver
from evals.runner.driver import Progress, drive
from evals.scoring import values
from evals.scoring.kinds import KINDS, AssertionKind
from receipts import chains
from receipts.ledger import holds
from receipts.ledger.books import check_books
from receipts.models import Chain, Hold, Receipt
from sable.errors import ErrorClass
from sable.monitoring.logs import SafeFormatter
from tests.deployment import eventually
from tests.engine import Raw, add_up
from tests.factories import finish, publish_suite, sums

pytestmark = pytest.mark.database

LONG_AGO = timezone.now() - timedelta(hours=1)


@pytest.fixture
def run(model, house):
    Engine.objects.update(concurrency=4)
    publish_suite(roster=["adder"], tasks=sums(40))
    return passes.start()[1][0]


@pytest.fixture
def gate(engine):
    """While it is closed, the engine takes calls and answers none."""
    opened = threading.Event()
    engine.reply = lambda seen: opened.wait() and add_up(seen)
    yield opened
    opened.set()


class Background(threading.Thread):
    def __init__(self, run):
        super().__init__()
        self.assignment = assignment_for(run)
        self.start()

    def run(self):
        self.progress = drive(self.assignment)
        connection.close()

    def result(self):
        self.join()
        return self.progress


def test_calls_in_flight_reach_the_engines_concurrency_and_are_held_first(run, engine, gate):
    worker = Background(run)
    eventually(lambda: len(engine.seen) == 4)
    assert (Hold.objects.count(), Run.objects.get().status) == (8, "running")
    assert drive(assignment_for(run)) is Progress.ELSEWHERE
    assert len(engine.seen) == 4
    gate.set()
    assert worker.result() is Progress.CLOSED
    assert (Run.objects.get().passed, len(engine.seen)) == (40, 40)


def test_a_paused_run_goes_on_without_asking_anything_twice(run, engine):
    turns = 0
    while drive(assignment_for(run), should_pause=lambda: True) is Progress.PAUSED:
        turns += 1
        assert not Hold.objects.exists()
    assert turns > chains.MAX_CLAIMS_WITHOUT_PROGRESS
    assert Run.objects.get().passed == 40
    assert set(Counter(seen.prompt for seen in engine.seen).values()) == {1}


def test_a_pause_still_judges_the_answers_that_were_paid_for(model, house, engine):
    Model.objects.update(is_judge=True)
    tasks = [{"prompt": f"Task {n}", "assertions": [{"type": "rubric", "value": "Good"}]} for n in range(40)]
    publish_suite(roster=["adder"], tasks=tasks)
    [run] = passes.start()[1]
    while drive(assignment_for(run), should_pause=lambda: True) is Progress.PAUSED:
        pass
    assert (Run.objects.get().passed, len(engine.seen)) == (40, 80)


def test_a_worker_that_lost_its_lease_settles_nothing_more(run, engine, gate):
    slow = Background(run)
    eventually(lambda: len(engine.seen) == 4)
    thief = chains.claim(run.chain_id, timezone.now() + timedelta(hours=1))
    gate.set()
    assert slow.result() is Progress.ELSEWHERE
    assert not Receipt.objects.exists()
    assert not Hold.objects.exists()
    chains.give_up(thief, timezone.now())
    assert finish(run).passed == 40
    assert check_books() == []


def test_a_slow_call_keeps_its_lease_and_its_hold(run, engine, gate, settings):
    settings.SABLE_LEASE_S = 10  # so that it is renewed every second
    worker = Background(run)
    eventually(lambda: len(engine.seen) == 4)
    first_lease_end = Chain.objects.get().lease_until
    eventually(lambda: Chain.objects.get().lease_until > first_lease_end)
    chains.expire_holds(first_lease_end + timedelta(microseconds=1))
    gate.set()
    assert worker.result() is Progress.CLOSED


def test_a_cancel_settles_the_calls_in_flight_and_asks_no_more(run, engine, gate, settings):
    settings.SABLE_LEASE_S = 10
    worker = Background(run)
    eventually(lambda: len(engine.seen) == 4)
    chains.record_failure(run.chain_id, ErrorClass.CANCELLED)
    for _ in range(2):  # the second renewal shows that the turn that saw the cancel is over
        renewed = Chain.objects.get().lease_until
        eventually(lambda renewed=renewed: Chain.objects.get().lease_until > renewed)
    gate.set()
    worker.join()
    ended = Run.objects.get()
    assert (ended.error_class, ended.passed, ended.receipt_count, len(engine.seen)) == (
        "cancelled",
        None,
        4,
        4,
    )
    assert check_books() == []


def test_a_cancel_after_the_last_verdict_cannot_bury_the_score(run):
    def cancel_at_the_end(result):
        if Chain.objects.get().verdicts == 40:
            chains.record_failure(run.chain_id, ErrorClass.CANCELLED)

    drive(assignment_for(run), on_result=cancel_at_the_end)
    assert (Chain.objects.get().failure, Run.objects.get().status) == ("cancelled", "completed")


@pytest.mark.parametrize(("crashes", "error_class"), [(2, ""), (3, "abandoned")])
def test_three_claims_without_progress_abandon_a_run(run, crashes, error_class):
    for _ in range(crashes):
        assert chains.claim(run.chain_id, timezone.now())
        Chain.objects.update(lease_until=LONG_AGO)
    assert finish(run).error_class == error_class


def test_a_run_at_its_deadline_is_abandoned_without_a_call(run, engine):
    Chain.objects.update(deadline=timezone.now())
    assert finish(run).error_class == "abandoned"
    assert not engine.seen
    assert not Hold.objects.exists()


def test_a_run_waits_for_a_live_hold_instead_of_failing_for_credit(run, house, engine):
    everything = holds.Reservation("req_other", house.pk, 10_000_000)
    holds.place([[everything]], now=timezone.now(), expires_at=timezone.now() + timedelta(hours=1))
    worker = Background(run)
    eventually(lambda: Chain.objects.get().lease_token)
    renewed = Chain.objects.get().lease_until
    eventually(lambda: Chain.objects.get().lease_until > renewed)
    assert not engine.seen
    Hold.objects.update(expires_at=LONG_AGO)  # its process has died
    worker.join()
    assert Run.objects.get().passed == 40


def test_the_sweep_requeues_only_what_nobody_holds_and_only_once_a_lease(run, jobs):
    arena_jobs.requeue_runs()
    assert jobs == []
    Chain.objects.update(queued_at=LONG_AGO)
    arena_jobs.requeue_runs()
    arena_jobs.requeue_runs()
    assert jobs == [("arena.jobs.execute_run", (run.id,))]
    jobs.append(jobs[0])  # delivered twice
    jobs.run()
    assert Receipt.objects.count() == 40


def test_a_long_run_gives_way_to_one_that_is_waiting(run, jobs, monkeypatch):
    monkeypatch.setattr(driver, "SHORTEST_TURN_S", 0)
    publish_suite(slug="short", roster=["adder"])
    [short] = passes.start(["short"])[1]
    passes.queue_runs([run, short])
    jobs.run()
    order = list(Receipt.objects.order_by("pk").values_list("chain", flat=True))
    assert (order[0], order[-1], len(order)) == (run.chain_id, run.chain_id, 43)


def test_a_failing_call_uses_up_its_attempts_although_other_runs_are_waiting(run, engine, jobs, monkeypatch):
    monkeypatch.setattr(driver, "SHORTEST_TURN_S", 0)
    engine.reply = Raw(status=503, headers={"retry-after-ms": 300})
    publish_suite(slug="short", roster=["adder"])
    passes.start(["short"])
    arena_jobs.execute_run(run.id)
    assert (Run.objects.get(pk=run.pk).error_class, jobs) == ("upstream_unavailable", [])


def test_an_error_in_scoring_fails_the_run_charges_the_answers_and_logs_none_of_them(
    run, engine, monkeypatch, caplog
):
    engine.reply = "MARKER-" + "7f3a"
    monkeypatch.setitem(KINDS, "equals", AssertionKind(values.TEXT, lambda answer, value: int(answer)))
    ended = finish(run)
    assert (ended.error_class, ended.passed, ended.receipt_count) == ("abandoned", None, len(engine.seen))
    logged = "\n".join(
        SafeFormatter().format(record) for record in caplog.records if record.levelno >= logging.ERROR
    )
    assert "builtins.ValueError" in logged
    assert engine.reply not in logged
    assert check_books() == []
