"""How a change between two runs is worded, coloured and broken down by tag."""

import re
from types import SimpleNamespace

import pytest

from evals.results.comparison import Pair
from evals.runs.comparisons import RunComparison
from tests.evals.runs import create, portal_path, run, wrong_on
from tests.evals.test_portal_results import words
from tests.factories import sums

pytestmark = pytest.mark.usefixtures("model")

COMPARE = "/portal/evals/compare"


@pytest.mark.parametrize(
    ("broken", "fixed", "change_bps", "tone"),
    [
        (6, 0, -6000, "error"),
        (5, 0, -5000, "warning"),
        (1, 0, 2000, "warning"),
        (0, 1, -2000, "warning"),
        (1, 1, 0, ""),
        (0, 1, None, ""),
        (0, 1, 2000, "success"),
    ],
)
def test_a_drop_is_never_shown_as_good(broken, fixed, change_bps, tone):
    pairs = [Pair(0, 0, (True,), (False,))] * broken + [Pair(0, 0, (False,), (True,))] * fixed
    if change_bps:  # cases that only one run has decide the whole score
        pairs += [Pair(1, None, a=(change_bps < 0,)), Pair(None, 1, b=(change_bps > 0,))] * 9
    runs = [SimpleNamespace(model="adder", engine="")] * 2
    assert RunComparison(pairs, change_bps is not None, *runs).tone == tone


def test_a_fall_in_five_cases_is_put_down_to_neither_chance_nor_an_edit(api, portal, engine):
    suite = create(api, 5, samples=3)
    a = run(api, suite)["run_id"]
    engine.reply = wrong_on(*range(5))
    b = run(api, suite)["run_id"]
    for page in (portal.get(f"{portal_path(suite)}/runs/{b}"), portal.get(COMPARE, {"a": a, "b": b})):
        assert "5 broken and 0 fixed. Too few cases changed" in words(page)
        assert not re.search("Chance|edited", page.text)
        assert re.findall(r'class="notice (\w*)', page.text) == ["warning"]
        assert page.text.count('<span class="badge bad">broken</span>') == 5


def test_an_even_split_is_put_down_to_chance_and_an_edit_is_mentioned(api, portal, engine):
    suite = create(api, 6)
    engine.reply = wrong_on(0, 1)
    run(api, suite)
    api.put(suite, api.get(suite).json() | {"system": "Be brief."})
    engine.reply = wrong_on(2, 3, 4, 5)
    shown = words(portal.get(f"{portal_path(suite)}/runs/{run(api, suite)['run_id']}"))
    assert "4 broken and 2 fixed. Chance alone could explain that (p = 0.688). The suite was edited" in shown


def test_a_comparison_has_scores_by_tag_and_both_pages_filter_by_one(api, portal, engine):
    def numbers(path, **query):
        return "".join(re.findall(r"What is (\d) \+ 1", portal.get(path, query).text))

    suite = create(api, [case | {"tags": ["odd" if n % 2 else "even"]} for n, case in enumerate(sums(4))])
    a = run(api, suite)["run_id"]
    engine.reply = wrong_on(1)
    b = run(api, suite)["run_id"]
    scores = "even 100.00% 2/2 100.00% 2/2 0.00 points odd 100.00% 2/2 50.00% 1/2 \N{MINUS SIGN}50.00 points"
    assert scores in words(portal.get(COMPARE, {"a": a, "b": b}))
    assert numbers(COMPARE, a=a, b=b, tag="even") == "02"
    page = f"{portal_path(suite)}/runs/{b}"
    assert (numbers(page, tag="odd"), numbers(page, tag="odd", show="failures")) == ("13", "1")
    assert "No case fits this filter" in portal.get(page, {"tag": "even", "show": "failures"}).text
