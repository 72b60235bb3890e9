"""Retries, failover and pacing. Waits are asserted from below only."""

import threading
import time
from email.utils import formatdate

import pytest

from catalogue.models import Engine
from receipts.gateway import dispatch
from receipts.ledger.books import check_books
from tests.engine import DROP, FakeEngine, Raw, add_up, delta, events
from tests.factories import publish_suite, run_pass, sums
from tests.receipts.chatting import (
    COST,
    add_route,
    answer_in,
    ask,
    code_of,
    nothing_was_spent,
    only_receipt,
    stream,
    text_in,
)

pytestmark = pytest.mark.usefixtures("model")


@pytest.fixture
def spare(model):
    with FakeEngine() as server:
        add_route(model, server, limit_field="max_completion_tokens")
        yield server


def busy(wait_ms, status=429):
    return Raw(status=status, headers={"retry-after-ms": wait_ms})


@pytest.mark.parametrize("status", [408, 409, 429, 500, 502, 503, 504, 529])
def test_a_passing_fault_is_retried_and_the_answer_is_charged_once(engine, api, status):
    engine.script(Raw(status=status), DROP, Raw(status=status), "5")
    assert (answer_in(ask(api)), len(engine.seen)) == ("5", 4)
    assert only_receipt()["cost_micro_usd"] == COST


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Raw(status=400), "upstream_rejected"),
        (Raw(status=401), "upstream_auth"),
        (Raw(status=402), "upstream_quota"),
        (Raw(status=403), "upstream_auth"),
        (Raw(status=404), "upstream_rejected"),
        (Raw(status=501), "upstream_rejected"),
        (Raw({"error": {"type": "insufficient_quota"}}, 429, {"Retry-After": 0}), "upstream_quota"),
    ],
)
def test_a_final_fault_is_not_retried(engine, api, reply, code):
    engine.reply = reply
    assert (code_of(ask(api)), len(engine.seen)) == (code, 1)
    assert nothing_was_spent()


def test_a_call_has_four_attempts_with_growing_waits(engine, api, monkeypatch):
    monkeypatch.setattr(dispatch, "FIRST_BACKOFF_S", 0.04)
    engine.reply = Raw(status=503)
    assert (code_of(ask(api)), nothing_was_spent()) == ("upstream_unavailable", True)
    first, second, third, fourth = (seen.at for seen in engine.seen)
    assert min((second - first) / 0.03, (third - second) / 0.06, (fourth - third) / 0.12) >= 1


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        ({"retry-after-ms": 300, "Retry-After": 9999}, 0.3),
        ({"Retry-After": 1}, 1),
        *(({"Retry-After": junk}, 0) for junk in ("soon", "-5", "nan", "Mon, 01 Jan 2001 00:00:00 GMT")),
    ],
)
def test_retry_after_is_waited_for(engine, api, headers, wait_s):
    engine.script(Raw(status=429, headers=headers), "5")
    assert answer_in(ask(api)) == "5"
    assert engine.seen[1].at - engine.seen[0].at >= wait_s


def test_retry_after_may_be_a_date(engine, api):
    moment = int(time.time()) + 2
    engine.script(Raw(status=503, headers={"Retry-After": formatdate(moment, usegmt=True)}), "5")
    assert (answer_in(ask(api)), time.time() >= moment - 0.01) == ("5", True)


@pytest.mark.parametrize("timeout_s", [120, 3600])
def test_a_wait_beyond_the_retry_budget_fails_the_call(engine, api, timeout_s):
    Engine.objects.update(timeout_s=timeout_s)
    engine.script(busy(121_000), "5")
    assert (code_of(ask(api)), len(engine.seen)) == ("upstream_unavailable", 1)


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_slows_the_whole_run(engine, house, monkeypatch, status):
    Engine.objects.update(concurrency=4)
    publish_suite(roster=["adder"], tasks=sums(12))
    together, heard, slow_down = threading.Barrier(4), threading.Event(), dispatch.Pacer.slow_down
    monkeypatch.setattr(dispatch.Pacer, "slow_down", lambda *a, **k: (slow_down(*a, **k), heard.set()))

    def refuse_one_of_the_first_four(seen):
        if seen in engine.seen[:4] and together.wait(60) == 0:
            return busy(500, status)
        heard.wait(60)
        return add_up(seen)

    engine.reply = refuse_one_of_the_first_four
    assert (run_pass()[0].passed, len(engine.seen)) == (12, 13)
    assert min(seen.at for seen in engine.seen[4:]) - engine.seen[3].at >= 0.5


def admitting(slots, refusal, work_s=0.01):
    free = threading.Semaphore(slots)

    def reply(seen):
        if not free.acquire(blocking=False):
            return refusal
        time.sleep(work_s)
        free.release()
        return add_up(seen)

    return reply


@pytest.mark.parametrize("slots", [1, 3])
@pytest.mark.parametrize("refusal", [Raw(status=429), busy(0), busy(20)], ids=["bare", "now", "soon"])
def test_a_run_completes_on_an_engine_that_admits_a_few_calls_at_a_time(
    engine, house, settings, slots, refusal
):
    settings.SABLE_PATIENCE_S = 300  # the default; calls this quick can meet four refusals on a busy machine
    Engine.objects.update(concurrency=32)
    publish_suite(roster=["adder"], tasks=sums(80))
    engine.reply = admitting(slots, refusal)
    (run,) = run_pass()
    assert (run.status, run.passed, run.cost_micro_usd, check_books()) == ("completed", 80, 80 * COST, [])
    assert 80 < len(engine.seen) <= 160


def test_waiting_behind_a_slowed_run_does_not_use_up_a_calls_time(engine, house, monkeypatch):
    monkeypatch.setattr(dispatch, "RETRY_WINDOW_S", 2)
    Engine.objects.update(concurrency=32, timeout_s=2)
    publish_suite(roster=["adder"], tasks=sums(32))
    engine.reply = admitting(1, busy(0), work_s=0.1)
    assert run_pass()[0].passed == 32


@pytest.mark.parametrize(
    "fault", [DROP, Raw(status=500), Raw(status=401), Raw(status=402), busy(100_000), busy(999_000)]
)
def test_chat_fails_over_at_once_and_the_receipt_names_the_engine_that_served(engine, spare, api, fault):
    engine.reply = fault
    assert (answer_in(ask(api)), len(engine.seen), len(spare.seen)) == ("5", 1, 1)
    assert (only_receipt()["engine"], only_receipt()["cost_micro_usd"]) == ("spare", COST)
    served = spare.seen[0]
    assert (served.model, served.key, served.body["max_completion_tokens"]) == ("adder-on-spare", "", 100)


def test_the_first_route_serves_while_it_can(engine, spare, api):
    assert (answer_in(ask(api)), only_receipt()["engine"], spare.seen) == ("5", "loopback", [])


def test_a_request_that_is_wrong_is_not_sent_along_the_routes(engine, spare, api):
    engine.reply = Raw(status=400)
    assert (code_of(ask(api)), spare.seen) == ("upstream_rejected", [])


def test_routes_share_the_four_attempts(engine, spare, api):
    engine.reply = spare.reply = Raw(status=503)
    assert (code_of(ask(api)), len(engine.seen), len(spare.seen)) == ("upstream_unavailable", 2, 2)


def test_the_route_that_is_ready_first_is_tried_next(engine, spare, api):
    engine.reply = busy(100_000)
    spare.script(busy(10), "5")
    assert (answer_in(ask(api)), len(engine.seen), len(spare.seen)) == ("5", 1, 2)


def test_a_stream_fails_over_only_before_its_first_text(engine, spare, api):
    engine.script(Raw(status=503), events(delta("4"), {"error": {"code": 503}}))
    assert (text_in(stream(api)), text_in(stream(api)), len(spare.seen)) == ("5", "4", 1)


def test_a_public_run_never_leaves_its_contracts_engine(engine, spare, house):
    engine.reply = Raw(status=503)
    publish_suite(roster=["adder"])
    assert (run_pass()[0].error_class, spare.seen) == ("upstream_unavailable", [])
