"""Credit and caps, alone and in a crowd."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import requests
from django.db import OperationalError, connection
from django.utils import timezone

from catalogue.models import Engine, Model
from receipts import chains
from receipts.gateway import single
from receipts.ledger.balances import add_credit, balance_of
from receipts.ledger.books import check_books
from receipts.models import Hold
from sable.accounts.models import Account, Token
from tests.deployment import eventually
from tests.engine import FakeEngine, completion
from tests.factories import AccountFactory, ApiClient, publish_suite, run_pass, sums
from tests.receipts.chatting import (
    COST,
    HOLD,
    PATH,
    answer_in,
    ask,
    body,
    code_of,
    nothing_was_spent,
    only_receipt,
)

pytestmark = pytest.mark.database

COSTLY = completion("5", usage={"prompt_tokens": 30, "completion_tokens": 10_000})  # costs its whole hold


def capped(where, cap_micro_usd, account=None):
    account = account or AccountFactory(monthly_cap_micro_usd=cap_micro_usd if where == "account" else None)
    return ApiClient(
        account, Token.Kind.API_KEY, monthly_cap_micro_usd=cap_micro_usd if where == "key" else None
    )


def stampede(engine, calls):
    """Makes the calls at once. The engine answers only when every caller has reached it or been refused."""
    start, go_on = threading.Barrier(len(calls)), threading.Event()

    def call(make):
        start.wait(120)
        try:
            return make().status_code
        finally:
            connection.close()

    engine.reply = lambda seen: go_on.wait(120) and COSTLY
    with ThreadPoolExecutor(len(calls)) as pool:
        futures = [pool.submit(call, make) for make in calls]
        try:
            eventually(lambda: len(engine.seen) + sum(future.done() for future in futures) >= len(calls))
        finally:
            go_on.set()
    return Counter(future.result() for future in futures)


def test_a_call_needs_credit_for_its_whole_hold(model, engine):
    api = ApiClient(AccountFactory(credit=HOLD - 1))
    refusal = ask(api)
    assert (refusal.status_code, code_of(refusal), engine.seen) == (402, "insufficient_credit", [])
    add_credit(api.account, 1)
    assert (answer_in(ask(api)), balance_of(api.account).balance_micro_usd) == ("5", HOLD - COST)


@pytest.mark.parametrize("limit", ["credit", "account", "key"])
def test_room_for_one_call_and_ten_callers_admits_one(model, engine, limit):
    room = 2 * HOLD - 1
    first = ApiClient(AccountFactory(credit=room)) if limit == "credit" else capped(limit, room)
    clients = [ApiClient() for _ in range(10)]
    headers = {"authorization": f"Bearer {first.secret}"}
    calls = [lambda client=client: client.post(PATH, body(), headers=headers) for client in clients]
    assert stampede(engine, calls) == {200: 1, 402: 9}
    assert only_receipt()["cost_micro_usd"] == HOLD


def test_two_hundred_callers_with_credit_for_twenty_never_overspend(deployment):
    with FakeEngine() as engine:
        deployment.set_up(engine.url)
        owner = deployment.json("account", "ann", "--credit-usd", f"0.{20 * HOLD:06}", "--api-key")
        deployment.serve("--web-only", "--processes", "2", "--threads", "24")
        headers = {"authorization": f"Bearer {owner['api_key']}", "content-type": "application/json"}
        calls = [lambda: requests.post(deployment.url + PATH, body(), headers=headers, timeout=300)] * 200
        assert (stampede(engine, calls), len(engine.seen)) == ({200: 20, 402: 180}, 20)
    assert deployment.get("/v1/credit", headers=headers).json() == {
        "balance_micro_usd": 0,
        "held_micro_usd": 0,
    }
    assert len(deployment.get("/v1/receipts", headers=headers).json()["data"]) == 20
    assert deployment.json("check_books") == {"ok": True, "findings": [], "live_holds": 0}


@pytest.mark.parametrize("where", ["account", "key"])
@pytest.mark.parametrize("price", [0, 1_000_000])
def test_a_cap_of_zero_refuses_and_only_null_is_unlimited(model, where, price):
    Model.objects.update(prompt_price=price, completion_price=price)
    refusal = ask(capped(where, 0))
    assert (refusal.status_code, code_of(refusal)) == (402, "cap_exceeded")
    assert answer_in(ask(capped(where, None))) == "5"


@pytest.mark.parametrize("where", ["account", "key"])
def test_a_cap_counts_this_months_charges(model, monkeypatch, where):
    api, new_year = capped(where, HOLD + COST), datetime(2031, 1, 1, tzinfo=UTC)

    def statuses(moment, count):
        monkeypatch.setattr(timezone, "now", lambda: moment)
        return [ask(api).status_code for _ in range(count)]

    assert statuses(new_year - timedelta(seconds=1), 3) == [200, 200, 402]
    assert statuses(new_year, 3) == [200, 200, 402]
    assert statuses(new_year - timedelta(seconds=1), 1) == [402]  # a host whose clock lags


def test_a_keys_cap_binds_that_key_and_an_accounts_cap_binds_them_all(model):
    first = capped("key", HOLD)
    second = capped("key", None, first.account)
    assert [ask(api).status_code for api in (first, first, second)] == [200, 402, 200]
    Account.objects.update(monthly_cap_micro_usd=HOLD + 2 * COST - 1)
    assert code_of(ask(second)) == "cap_exceeded"


def test_a_model_priced_at_zero_runs_on_an_empty_balance(model):
    Model.objects.update(prompt_price=0, completion_price=0)
    assert answer_in(ask(ApiClient(AccountFactory(credit=0)))) == "5"
    assert (only_receipt()["held_micro_usd"], only_receipt()["cost_micro_usd"]) == (0, 0)


def test_a_runs_cost_is_the_sum_of_its_receipts(model, engine, house):
    engine.reply = lambda seen: completion(
        "1", usage={"prompt_tokens": len(seen.prompt), "completion_tokens": 1}
    )
    publish_suite(roster=["adder"], tasks=sums(12))
    (run,) = run_pass()
    costs = [receipt.facts["cost_micro_usd"] for receipt in house.receipts.all()]
    assert run.cost_micro_usd == sum(costs) == 10_000_000 - balance_of(house).balance_micro_usd
    assert (len(costs), len(set(costs))) == (12, 2)


def test_a_dead_process_keeps_its_hold_only_until_one_lease_after_the_deadline(model, monkeypatch):
    api, began = ApiClient(AccountFactory(credit=HOLD)), timezone.now()
    Engine.objects.update(timeout_s=120)
    monkeypatch.setattr(timezone, "now", lambda: began)
    with monkeypatch.context() as dead:
        dead.setattr(single, "settle", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            ask(api)
    monkeypatch.setattr(timezone, "now", lambda: began + timedelta(seconds=120 + 60))
    assert code_of(ask(api)) == "insufficient_credit"
    monkeypatch.setattr(timezone, "now", lambda: began + timedelta(seconds=120 + 61))
    assert (answer_in(ask(api)), only_receipt()["cost_micro_usd"]) == ("5", COST)


def test_an_answer_that_outlived_its_hold_is_neither_charged_nor_given(model, engine, api):
    def answer_late(seen):
        chains.expire_holds(timezone.now() + timedelta(days=1))
        connection.close()
        return "5"

    engine.reply = answer_late
    reply = ask(api)
    assert (reply.status_code, code_of(reply), nothing_was_spent()) == (504, "abandoned", True)


@pytest.mark.parametrize("committed", [False, True])
def test_a_call_is_charged_once_when_the_database_drops_out_as_it_settles(model, api, monkeypatch, committed):
    settle = single.settle

    def lose_the_connection(*arguments):
        monkeypatch.setattr(single, "settle", settle)
        if committed:
            settle(*arguments)
        raise OperationalError

    monkeypatch.setattr(single, "settle", lose_the_connection)
    assert (answer_in(ask(api)), only_receipt()["cost_micro_usd"]) == ("5", COST)
    assert (check_books(), Hold.objects.count()) == ([], 0)
