"""The pages and exports that show conversations, tags and samples."""

import csv
import io
import json
import re
from html import unescape

import pytest

from catalogue.models import Engine
from tests.engine import Raw
from tests.evals.runs import create, portal_path, run
from tests.evals.support_bot import REFUND, REFUND_CASE, STATUS_CASE, TURNS, refunding
from tests.factories import AccountFactory, portal_for


@pytest.fixture
def suite(api, engine, model):
    Engine.objects.update(concurrency=1)  # so that samples are answered in order
    return create(api, [STATUS_CASE, REFUND_CASE], samples=3)


def words(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def rows(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def run_page(api, suite):
    return f"{portal_path(suite)}/runs/{run(api, suite)['run_id']}"


@pytest.mark.parametrize("query", ["KETTLE", "order 12", "Ada", "Refunds an", "refund-1", "tools"])
def test_search_covers_every_turn_the_tools_the_id_and_the_tags(portal, suite, query):
    shown = words(portal.get(f"{portal_path(suite)}/cases", {"q": query}))
    assert "1 found" in shown
    assert "refund-1 billing tools user My kettle arrived broken. assistant calls find(" in shown
    assert "Edit case 2 Expects a call of refund with order (12), and no stray call" in shown


def test_a_run_groups_samples_under_their_case_and_marks_the_flaky(api, portal, engine, suite):
    engine.reply = refunding(12, 13)
    page = run_page(api, suite)
    shown = words(portal.get(page))
    for text in ("Calls passed 5 of 6", "Flaky cases 1 of 2", "2 cases × 3 samples", "tools 66.66% 2 of 3"):
        assert text in shown
    assert "3/3 passed 1 ✓ 2 ✓ 3 ✓" in shown
    assert (
        "2/3 passed flaky 1 ✓ 2 ✗ 3 ✓ Expected a call of refund with order (12), "
        "and no stray call in sample 2" in shown
    )
    assert len(set(re.findall(r'href="(/receipts/[^"]+)"', portal.get(page).text))) == 6


def test_a_case_that_always_fails_is_a_failure_and_not_flaky(api, portal, engine, suite):
    def numbers(page, show):
        return re.findall(r'data-label="Case">(\d+)', portal.get(page, {"show": show}).text)

    engine.reply = refunding(1, 1, 1, 1)
    never, sometimes = run_page(api, suite), run_page(api, suite)
    assert [numbers(never, show) for show in ("all", "failures", "flaky")] == [["1", "2"], ["2"], []]
    assert numbers(sometimes, "flaky") == ["2"]


def test_a_run_that_stopped_within_a_case_says_so(api, portal, engine, suite):
    engine.script('{"status": 1}', Raw(status=400))
    assert "1/1 passed 2 not scored" in words(portal.get(run_page(api, suite)))


def test_progress_counts_calls(portal, suite):
    overview = portal.get(portal_path(suite)).text
    assert 'aria-label="Calls scored" max="6"' in overview
    page = portal.post(f"{portal_path(suite)}/run", {"ceiling": 10**9}, follow=True)
    assert "0 of 6 calls scored" in words(page)


def test_a_comparison_shows_passes_out_of_each_runs_own_samples(api, portal, engine, suite):
    engine.reply = refunding(13)
    a = run(api, suite)["run_id"]
    api.put(suite, api.get(suite).json() | {"samples": 4})
    engine.reply = refunding(12, 12, 12, 13)
    query = {"a": a, "b": run(api, suite)["run_id"], "show": "differences"}
    shown = words(portal.get("/portal/evals/compare", query))
    assert re.search(
        r"My kettle arrived .* fixed 2/3 passed flaky .* 3/4 passed flaky 1 ✓ 2 ✓ 3 ✓ 4 ✗", shown
    )
    [row] = rows(portal.get("/portal/evals/compare.csv", query))
    assert list(row)[:7] == ["input", "a_index", "b_index", "a_passed", "b_passed", "change", "id"]
    assert [row[key] for key in ("a_passes", "a_samples", "b_passes", "b_samples")] == ["2", "3", "3", "4"]
    assert portal.get("/portal/evals/compare.json", query).json()["cases"][0]["messages"] == TURNS


def test_a_runs_export_has_a_row_for_each_sample_with_its_case(api, portal, engine, suite):
    engine.reply = refunding(12, 13)
    page = run_page(api, suite)
    table = rows(portal.get(f"{page}/results.csv"))
    released = ["index", "input", "passed", "failed_assertions", "request_id", "finish_reason"]
    assert list(table[0])[:6] == released
    assert [(row["index"], row["sample"]) for row in table] == [(i, s) for i in "01" for s in "012"]
    [failed] = (row for row in table if row["passed"] == "false")
    assert (failed["id"], failed["number"]) == ("refund-1", "2")
    assert failed["expected"] == "a call of refund with order (12), and no stray call"
    assert (json.loads(failed["messages"]), json.loads(failed["tools"])) == (TURNS, [REFUND])
    result = portal.get(f"{page}/results.json").json()["results"][3]
    assert (result["input"], result["messages"], result["tags"]) == (
        "Refund it.",
        TURNS,
        ["billing", "tools"],
    )


def test_an_export_tells_a_case_with_no_tools_from_one_that_has_the_suites(api, portal, model):
    page = run_page(api, create(api, [STATUS_CASE, STATUS_CASE | {"id": "b", "tools": []}], tools=[REFUND]))
    assert [row["tools"] for row in rows(portal.get(f"{page}/results.csv"))] == ["", "[]"]


def test_only_its_owner_gets_the_cases_of_a_live_run(api, portal, suite):
    path = f"{run_page(api, suite)}/asked?case=1&case=7&case=x"
    assert re.findall(r'data-case="(\d+)"', portal.get(path).text) == ["1"]
    assert portal_for(AccountFactory()).get(path).status_code == 404


def test_users_text_in_turns_tools_and_labels_stays_text(api, portal, model):
    text = '="></textarea><script>alert(1)</script>'
    function = {"name": text, "description": text, "parameters": {text: text}}
    call = {"id": text, "function": {"name": text, "arguments": text}}
    options = {
        "tools": [{"type": "function", "function": function}],
        "tool_choice": {"type": "function", "function": {"name": text}},
        "response_format": {"type": "json_schema", "json_schema": {"schema": {text: text}}},
    }
    turns = [{"role": "assistant", "name": text, "tool_calls": [call]}, {"role": "user", "content": text}]
    assertions = [{"type": "json_schema", "value": {"const": text}}]
    case = {"id": text, "tags": [text], "messages": turns, "assertions": assertions, **options}
    suite = create(api, [case], **options)
    page = run_page(api, suite)
    editors = (portal_path(suite) + tail for tail in ("/cases", "/cases/0", "/settings"))
    for path in (page, f"{page}/asked?case=0", *editors):
        html = portal.get(path).text
        assert "&lt;script&gt;alert" in html
        assert "<script>alert" not in html
    assert rows(portal.get(f"{page}/results.csv"))[0]["id"] == f"'{text}"
