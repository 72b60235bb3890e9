import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalogue.pricing import Bound, Price, Usage, answer_bound, chat_bound, judge_bound
from sable.limits import MAX_PRICE_MICRO_USD

LLAMA = Price(prompt=100_000, cached=50_000, completion=400_000, margin_bps=0)
rates, counts = st.integers(0, MAX_PRICE_MICRO_USD), st.integers(0, 10**9)


@pytest.mark.parametrize(
    ("price", "usage", "cost"),
    [
        (LLAMA, Usage(31, 9), 7),
        (LLAMA, Usage(1_000_000, 1_000_000), 500_000),
        (LLAMA, Usage(1_000_000, 0, cached_tokens=400_000), 80_000),
        (Price(1, 1, 1, 0), Usage(1, 1), 1),
        (Price(1_000_000, 0, 0, 1), Usage(10_000, 0), 10_001),
        (Price(0, 0, 0, 5000), Usage(500, 500), 0),
    ],
)
def test_known_costs(price, usage, cost):
    assert price.cost_micro_usd(usage) == cost


@given(rates, rates, rates, st.integers(0, 100_000), counts, counts, counts)
def test_a_cost_is_the_exact_amount_rounded_up_once(prompt, cached, completion, margin, fresh, old, written):
    exact = Fraction(fresh * prompt + old * cached + written * completion, 10**6) * (
        1 + Fraction(margin, 10**4)
    )
    usage = Usage(fresh + old, written, old)
    assert Price(prompt, cached, completion, margin).cost_micro_usd(usage) == math.ceil(exact)


def test_each_kind_of_call_has_its_own_bound():
    assert chat_bound(body_bytes=100, max_tokens=500) == Bound(164, 500)
    assert answer_bound(310, max_tokens=256) == Bound(374, 256)
    assert answer_bound(16, max_tokens=256) == Bound(256, 256)
    assert judge_bound(746, answer_max_tokens=256, judge_max_tokens=99) == Bound(1322, 99)
    assert LLAMA.cost_micro_usd(answer_bound(16, 256)) == 128


@given(rates, rates, st.integers(0, 10**6), st.integers(1, 10**6), st.data())
def test_a_hold_covers_any_usage_within_its_bound(prompt, completion, body_bytes, max_tokens, data):
    price = Price(prompt, data.draw(st.integers(0, prompt)), completion, 250)
    read = data.draw(st.integers(0, body_bytes + 64))
    usage = Usage(read, data.draw(st.integers(0, max_tokens)), data.draw(st.integers(0, read)))
    assert price.cost_micro_usd(usage) <= price.cost_micro_usd(chat_bound(body_bytes, max_tokens))
