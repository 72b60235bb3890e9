from datetime import UTC, datetime
from unittest.mock import Mock

import pytest

from catalogue.pricing import Price
from evals.client.local import list_prices
from evals.client.local.list_prices import list_price

NOW = datetime(2026, 1, 1, tzinfo=UTC)
MINI = Price(150_000, 75_000, 600_000, 0)


@pytest.fixture(autouse=True)
def remembered(settings, tmp_path):
    settings.SABLE_HOME = tmp_path
    return tmp_path / "list-prices.json"


@pytest.fixture
def lookups(monkeypatch):
    monkeypatch.setattr(list_prices, "_looked_up", spy := Mock(wraps=list_prices._looked_up))
    return spy


def test_a_price_and_the_lack_of_one_are_looked_up_once(lookups):
    prices = [list_price("openai", model, NOW) for model in ("gpt-4o-mini", "unheard-of") * 2]
    assert (prices, lookups.call_count) == ([MINI, None] * 2, 2)


def test_a_price_that_changes_on_a_date_is_never_remembered():
    before, after = (list_price("openai", "o3", NOW.replace(year=year)) for year in (2025, 2026))
    assert (before.prompt, after.prompt) == (10_000_000, 2_000_000)


def test_an_upgrade_of_the_table_is_noticed(lookups, monkeypatch):
    list_price("openai", "gpt-4o-mini", NOW)
    monkeypatch.setattr(list_prices, "version", lambda _: "999")
    assert (list_price("openai", "gpt-4o-mini", NOW), lookups.call_count) == (MINI, 2)


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-5], lambda _: b"", lambda _: b"[]", lambda _: b"\xff"]
)
def test_a_damaged_memory_is_made_again(remembered, damage):
    list_price("openai", "gpt-4o-mini", NOW)
    whole = remembered.read_bytes()
    remembered.write_bytes(damage(whole))
    assert (list_price("openai", "gpt-4o-mini", NOW), remembered.read_bytes()) == (MINI, whole)


def test_a_home_that_cannot_be_written_still_gives_prices(settings, tmp_path):
    settings.SABLE_HOME = tmp_path / "missing"
    assert list_price("openai", "gpt-4o-mini", NOW) == MINI
