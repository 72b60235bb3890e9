"""Wherever a person types dollars, `$1` is one dollar and a comma is named as the fault."""

import io
import json

import pytest
from django.core.exceptions import ValidationError
from django.core.management import call_command

from catalogue.files import read_catalogue
from catalogue.values import check_price
from evals.client.flags import Flags
from evals.suitefiles import Kind, read_suite
from sable.environment import setting
from sable.errors import InvalidInput
from sable.money import parse_usd
from sable.reading.form_fields import UsdField

TASKS = [{"prompt": "Hi", "assertions": [{"type": "contains", "value": "a"}]}]


def budget(typed):
    suite = {"tasks": TASKS, "challenge": {"mode": "open", "sponsor_budget_usd": typed}}
    return read_suite(json.dumps(suite).encode(), "suite.json", Kind.ARENA).challenge.sponsor_budget_micro_usd


def price(typed):
    prices = {"prompt_usd_per_mtok": typed, "completion_usd_per_mtok": 0}
    catalogue = {"models": [{"id": "m", "routes": [{"engine": "e", "model": "m"}], **prices}]}
    return read_catalogue(json.dumps(catalogue).encode(), "catalogue.json").models[0].prompt_price


def stored_limit(typed):
    [task] = read_suite(f'input,max_cost_usd\nHi,"{typed}"'.encode(), "cases.csv", Kind.EVAL).tasks
    return task.assertions[0].value


def limit(typed):
    return parse_usd(stored_limit(typed))


def flag(typed):
    return Flags.checked({"max_cost_usd": typed}).max_cost_micro_usd


def field(typed):
    return UsdField().clean(typed)


def variable(typed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SABLE_PASS_CEILING_USD", typed)
        return setting("SABLE_PASS_CEILING_USD", parse_usd, "5")


@pytest.mark.parametrize("read", [budget, price, limit, flag, field, variable])
def test_a_dollar_sign_is_taken_once_and_a_comma_is_named(read):
    assert read("$1") == read("1") == read("$ 1.00") == 1_000_000
    for typed, cause in {"$$1": "plain number", "$1,000": "has a comma", "1,5": "has a comma"}.items():
        with pytest.raises((InvalidInput, ValidationError), match=cause):
            read(typed)


def test_credit_is_granted_with_a_dollar_sign(db):
    call_command("account", "ada", "--credit-usd", "$1.5", stdout=(said := io.StringIO()))
    assert "ada has $1.50" in said.getvalue()


@pytest.mark.parametrize(("typed", "stored"), [("$1", "1.00"), ("1", "1.00"), ("$5e-5", "0.00005")])
def test_an_assertions_limit_is_stored_in_one_spelling(typed, stored):
    assert stored_limit(typed) == stored


def test_the_price_of_one_token_is_recognised_after_a_dollar_sign():
    with pytest.raises(ValueError, match="price of one token"):
        check_price("$0.00000015")
