import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sable.limits import MAX_AMOUNT_MICRO_USD
from sable.money import format_usd, parse_usd, plain_usd


@pytest.mark.parametrize(
    ("written", "micro_usd"),
    [
        ("0", 0),
        ("5", 5_000_000),
        ("0.10", 100_000),
        (".5", 500_000),
        ("$5", 5_000_000),
        (" $ .5", 500_000),
        ("5.", 5_000_000),
        (" 0.000001 ", 1),
        ("0.290000000", 290_000),
        ("1000000000", MAX_AMOUNT_MICRO_USD),
    ],
)
def test_dollars_are_read_exactly(written, micro_usd):
    assert parse_usd(written) == micro_usd


@pytest.mark.parametrize(
    "written", ["", ".", "-1", "$", "$$5", "-$5", "$-5", "1,5", "1e3", "NaN", "0.0000001", "٥", "1_000"]
)
def test_anything_but_plain_dollars_is_refused(written):
    with pytest.raises(ValueError, match="plain number"):
        parse_usd(written)


@pytest.mark.parametrize("written", ["1,000", "1,5", "$1,000.50"])
def test_a_comma_is_named_as_the_cause(written):
    with pytest.raises(ValueError, match="has a comma"):
        parse_usd(written)


def test_an_amount_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="the most"):
        parse_usd("1000000000.000001")


@pytest.mark.parametrize(
    ("micro_usd", "shown"), [(0, "$0.00"), (7, "$0.000007"), (1_500_000, "$1.50"), (-250_000, "-$0.25")]
)
def test_amounts_are_shown_without_rounding(micro_usd, shown):
    assert format_usd(micro_usd) == shown


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, MAX_AMOUNT_MICRO_USD))
def test_a_written_amount_reads_back(micro_usd):
    assert parse_usd(plain_usd(micro_usd)) == micro_usd
