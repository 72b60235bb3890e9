"""Cases with no assertions are never shown as passed, though their receipts say so."""

import re

import pytest

from evals.models import Suite
from tests.evals.html_forms import Form
from tests.evals.runs import create, portal_path, run
from tests.evals.test_portal_results import rows, words
from tests.factories import sums

pytestmark = pytest.mark.usefixtures("model")

UNCHECKED = {"input": "What is 7 + 1?", "tags": ["read"]}


def test_a_run_shows_and_exports_an_unchecked_case_as_such(api, portal):
    suite = create(api, [*sums(2), UNCHECKED], allow_unchecked=True)
    done = run(api, suite)
    page = f"{portal_path(suite)}/runs/{done['run_id']}"
    assert "Passed 2 of 2" in words(portal.get(page))
    assert "What is 7 + 1? Not checked" in words(portal.get(page))
    assert re.findall(r"What is (\d)", portal.get(page, {"show": "unchecked"}).text) == ["7"]
    assert "100.00% 2/2 1 not checked" in words(portal.get(portal_path(suite)))
    table = rows(portal.get(f"{page}/results.csv"))
    assert [(row["passed"], row["verdict"]) for row in table[1:]] == [("true", "passed"), ("", "not checked")]
    receipts = [words(portal.get(f"/receipts/{result['request_id']}")) for result in done["results"]]
    assert ["Verdict Not checked" in receipt for receipt in receipts] == [False, False, True]


@pytest.mark.parametrize("samples", [1, 2])
def test_a_suite_with_no_assertions_has_no_score_on_any_page(api, portal, samples):
    variants = [{"name": "a"}, {"name": "b"}]
    suite = create(api, [UNCHECKED], allow_unchecked=True, samples=samples, variants=variants)
    a, b = (run(api, suite)["run_id"] for _ in range(2))
    run(api, suite, variant="b")
    suite, compared = portal_path(suite), f"/portal/evals/compare?a={a}&b={b}"
    for path in (
        "/portal/evals",
        suite,
        f"{suite}/variants",
        f"{suite}/cases",
        f"{suite}/runs/{b}",
        compared,
    ):
        page = portal.get(path)
        assert "not checked" in words(page).lower()
        assert not re.search(r"Passed|\d passed|✓|0/0|unknown|No regression|<circle", page.text), path
    assert "There are no differences" in portal.get(f"{compared}&show=differences").text
    [row] = rows(portal.get("/portal/evals/compare.csv", {"a": a, "b": b}))
    assert (row["a_passed"], row["a_verdict"], row["b_verdict"]) == ("", "not checked", "not checked")
    assert rows(portal.get(f"{suite}/history.csv"))[0]["pass_rate"] == ""


def test_progress_counts_unchecked_calls_too(api, portal):
    suite = portal_path(create(api, [*sums(1), UNCHECKED], allow_unchecked=True))
    page = portal.post(f"{suite}/run", {"ceiling": 10**9}, follow=True)
    assert 'max="2"' in page.text
    assert "0 of 2 cases answered" in words(page)


def test_only_a_suite_that_has_unchecked_cases_may_be_given_one_in_the_editor(api, portal):
    lax = portal_path(create(api, [UNCHECKED], allow_unchecked=True))
    Form.at(portal, f"{lax}/cases/0").fill({"input": "Changed", "type": ""}).post()
    assert [(task.prompt, task.assertions) for task in Suite.objects.get().current.tasks] == [("Changed", ())]
    strict = portal_path(create(api))
    assert "has no assertions" in portal.post(f"{strict}/cases/new", {"input": "Hi"}).text
