"""Cache writes and reasoning tokens: priced, held, signed, shown and audited."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena.evidence import audit_own_boards
from catalogue.models import Model
from catalogue.pricing import Price, Usage, answer_bound
from sable.accounts.models import Account
from tests.arena.audit.staging import JUDGED, found, rewrite_receipts
from tests.engine import add_up, completion, delta, events
from tests.factories import ModelFactory, publish_suite, run_pass
from tests.receipts.chatting import DONE, HOLD, ask, body, code_of, only_receipt, stream

USAGE = {
    "prompt_tokens": 40,
    "completion_tokens": 10,
    "prompt_tokens_details": {"cached_tokens": 10, "cache_write_tokens": 20},
    "completion_tokens_details": {"reasoning_tokens": 7},
}
COST = 10 + 1 + 25 + 20  # plain, cached and written prompt tokens, and the completion
rates = st.integers(0, 10**9)


@pytest.fixture
def caching(engine, model):
    ModelFactory(id="referee", is_judge=True)
    Model.objects.update(cached_price=100_000, cache_write_price=1_250_000)
    engine.reply = lambda seen: completion(add_up(seen), usage=USAGE)


@pytest.fixture
def run(caching, house):
    publish_suite(roster=["adder"], tasks=JUDGED)
    return run_pass()[0]


@given(rates, rates, rates, st.none() | rates, st.lists(st.integers(0, 300), min_size=3, max_size=3))
def test_a_hold_covers_whatever_the_cache_does(prompt, cached, answer, written, parts):
    price = Price(prompt, cached, answer, 250, written)
    usage = Usage(sum(parts), 100, parts[0], cache_write_tokens=parts[1])
    assert price.cost_micro_usd(usage) <= price.cost_micro_usd(answer_bound(sum(parts), 100))


def test_a_price_that_was_stored_without_cache_writes_has_them_at_the_prompt_price():
    price = Price(prompt=3_000_000, cached=0, completion=0, margin_bps=0)
    assert price.cost_micro_usd(Usage(5, 0, cache_write_tokens=5)) == 15
    assert price.document()["cache_write"] == 3_000_000


def test_chat_prices_signs_shows_and_passes_on_both_counts(caching, api, account, client):
    usage, facts = ask(api).json()["usage"], only_receipt()
    assert usage == USAGE | {"total_tokens": 50}
    assert [facts[name] for name in ("cache_write_tokens", "reasoning_tokens", "cost_micro_usd")] == [
        20,
        7,
        COST,
    ]
    client.force_login(account)
    page = client.get(f"/receipts/{facts['request_id']}").text
    assert all(words in page for words in ("20 written to", "7 of them reasoning", "$1.25 written to"))


def test_a_stream_passes_them_on_too(caching, engine, api):
    engine.reply = events(delta("5", "stop"), {"choices": [], "usage": USAGE}, DONE)
    assert stream(api, stream_options={"include_usage": True})[-1]["usage"] == USAGE | {"total_tokens": 50}


def test_a_cap_that_a_cache_write_could_pass_refuses_the_call(caching, engine, api):
    worst = HOLD - (-(len(body()) + 64) // 4)
    Account.objects.update(monthly_cap_micro_usd=worst - 1)
    assert (code_of(ask(api)), engine.seen) == ("cap_exceeded", [])
    Account.objects.update(monthly_cap_micro_usd=worst)
    assert (ask(api).status_code, only_receipt()["held_micro_usd"]) == (200, worst)


def test_a_public_run_that_writes_to_the_cache_audits_clean(run):
    assert (run.cost_micro_usd, found(audit_own_boards())) == (3 * COST, set())


@pytest.mark.services
def test_it_also_verifies_in_the_browser(run, verify):
    assert verify()[1] == ["passed"] * 6


@pytest.mark.parametrize(
    "change", [{"cache_write_tokens": 0}, {"cache_write_tokens": 31}, {"reasoning_tokens": 11}]
)
def test_counts_that_do_not_add_up_are_found(run, change):
    rewrite_receipts(run, lambda payloads: payloads[0].update(change))
    assert ("wrong_cost", run.id) in found(audit_own_boards())


def test_a_version_1_receipt_under_a_version_3_contract_is_found(run):
    def as_version_1(payloads):
        first = payloads[0]
        del first["cache_write_tokens"], first["reasoning_tokens"], first["price"]["cache_write"]
        del first["task"]["points_ppb"]
        first["v"] = 1

    rewrite_receipts(run, as_version_1)
    assert ("contract_breach", run.id) in found(audit_own_boards())
