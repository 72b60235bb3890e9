"""Weights, thresholds and `metric: mean` on boards, pages, comparisons and reruns."""

import json
import re

import pytest
from django.utils.html import strip_tags

from arena.evidence import audit_own_boards
from arena.models import Policy
from arena.pages.standings import current_boards
from evals.results.statistics import wilson_bps
from tests.arena.audit.staging import OPEN, enter
from tests.arena.other_releases import writing_version_2
from tests.arena.test_reruns import result_page
from tests.arena.weighted import ANSWERS, TASKS, reply, weighted_document, weighted_runs
from tests.engine import FakeEngine
from tests.evals.commands import no_server  # noqa: F401
from tests.factories import AccountFactory, finish, publish_suite, run_pass

pytestmark = pytest.mark.usefixtures("model", "house")

FIGURES = ("model", "rank", "metric", "mean_points_bps", "score_bps")


def board(public):
    return public.get("/v1/arena/leaderboard").json()["suites"][0]


def figures(rows):
    return [tuple(row[name] for name in FIGURES) for row in rows]


def words(page):
    return " ".join(strip_tags(getattr(page, "text", page)).split())


def test_a_suite_under_the_mean_is_ranked_by_it_and_says_so(engine, public):
    weighted_runs(engine)
    found = board(public)
    assert figures(found["standings"]) == [
        ("steady", 1, "mean", 7783, 2500),
        ("spiky", 2, "mean", 5500, 5000),
    ]
    assert found["standings"][1]["ci95_bps"] == list(wilson_bps(2.2, 4))
    assert [tag["mean_points_bps"] for tag in found["standings"][0]["tags"]] == [7333, 9800]
    assert found["ordering"].startswith("by the mean of the tasks' points")
    assert "mean_points_bps" in public.get("/v1/arena/leaderboard").json()["ordering"]
    for path in ("/", "/arena/suites/sums"):
        assert "Ranked by mean points, not by tasks passed." in public.get(path).text
        assert "77.83% Mean points 1 of 4 passed" in words(public.get(path))
    assert "v1 77.83% mean points" in words(public.get("/arena/suites/sums"))
    assert [point["model"] for point in current_boards()[0]["plot"]["best_value"]] == ["steady"]
    assert audit_own_boards().ok


def test_the_same_tasks_are_ranked_by_passes_unless_the_suite_opts_out(engine, public):
    weighted_runs(engine, metric="pass")
    rows = board(public)["standings"]
    assert figures(rows) == [("spiky", 1, "pass", 5500, 5000), ("steady", 2, "pass", 7783, 2500)]
    assert rows[0]["ci95_bps"] == list(wilson_bps(2, 4))
    assert "mean" not in words(public.get("/")).replace("means", "").lower()
    assert audit_own_boards().ok


def test_another_metric_is_another_version_whose_runs_are_compared_by_passes(engine, public):
    steady, _ = weighted_runs(engine, metric="pass")
    assert publish_suite(**weighted_document()).current.version == 2
    [spiky] = run_pass(models=["spiky"])
    assert figures(board(public)["superseded"]) == [("steady", None, "pass", 7783, 2500)]
    match = public.get(f"/v1/arena/compare?a={steady.id}&b={spiky.id}").json()
    assert (match["metric"], match["fixed"], match["broken"]) == ("pass", [2, 3], [1])
    assert "compared by passes" in match["notes"][0]
    assert audit_own_boards().ok


def test_a_row_of_an_earlier_format_earned_all_or_nothing_on_each_task(public):
    half_met = [{"type": "equals", "value": "2"}, {"type": "equals", "value": "3"}]
    suite = {"tasks": [{"prompt": "1 + 1?", "assertions": half_met}], "max_tokens": 256, "roster": ["adder"]}
    with writing_version_2():
        publish_suite(**suite)
        run_pass()
    assert figures(board(public)["standings"]) == [("adder", 1, "pass", 0, 0)]
    assert audit_own_boards().ok
    assert [publish_suite(**suite, metric=each).current.version for each in ("pass", "mean")] == [1, 2]


def test_runners_with_the_same_mean_share_a_rank(engine, public, account, monkeypatch):
    weighted_runs(engine, challenge=OPEN, samples=2)
    suite = Policy.objects.get().suite
    runners = [account, *AccountFactory.create_batch(2)]
    for runner in runners[:2]:
        finish(enter(suite, runner, "steady"))
    monkeypatch.setitem(ANSWERS, "steady", ANSWERS["spiky"])
    finish(enter(suite, runners[2], "steady"))
    found = public.get("/v1/arena/challenges/sums").json()
    ranks = [(row["rank"], row["route_rank"], row["passed"]) for row in found["groups"][0]["standings"]]
    assert (ranks, found["ordering"][:11]) == ([(1, 1, 2), (1, 1, 2), (3, 3, 4)], "by the mean")
    assert "Ranked by mean points" in public.get("/arena/challenges/sums").text
    assert audit_own_boards().ok


def test_pages_show_weights_faults_thresholds_context_and_points(engine, public):
    steady, spiky = weighted_runs(engine)
    suite = public.get("/arena/suites/sums")
    assert "Returns are open for &lt;b&gt;thirty" in suite.text
    assert "Fault: rubric Says leeches weight −0.5 Passes with 80% of its points" in words(suite)
    assert not re.search("Expect[^.]{0,30}refund", words(suite))
    assert "steady✗98 ✓80 ✗66 ✗66" in words(suite)
    assert "Fault found: rubric Says leeches" in words(public.get(f"/arena/runs/{spiky.id}"))
    assert re.search(
        "Failed: rubric Says doctor weight 0.2.{0,90}✓ Passed 80.00% of the points",
        words(public.get(f"/arena/runs/{steady.id}")),
    )
    receipt = steady.chain.receipts.get(task_index=1, passed=True)
    assert "Passed in spite of assertion 3 Points80.00%" in words(
        public.get(f"/receipts/{receipt.request_id}")
    )


def test_head_to_head_goes_by_points(engine, public):
    steady, spiky = weighted_runs(engine)
    query = f"compare?a={steady.id}&b={spiky.id}"
    match = public.get(f"/v1/arena/{query}").json()
    assert (match["metric"], match["fixed"], match["broken"]) == ("mean", [2, 3], [0, 1])
    assert (match["tasks"][0]["a_points_bps"], match["tasks"][0]["b_points_bps"]) == (9800, 0)
    assert "A ✗ Failed 98.00% of the points" in words(public.get(f"/arena/{query}"))


@pytest.fixture
def slipped(engine, monkeypatch):
    """Steady's run. From now on it passes the same tasks, with half as many points on the first."""
    steady, _ = weighted_runs(engine)
    fewer = " ".join(f"w{number}" for number in range(24))
    monkeypatch.setitem(ANSWERS, "steady", [fewer, *ANSWERS["steady"][1:]])
    return steady


def assert_the_slip_is_found(done):
    found = json.loads(done.out)
    assert (found["broken"], found["published"]["mean_points_bps"]) == ([0], 7783)
    assert (found["tasks"][0]["rerun_points_bps"], found["run"]["mean_points_bps"]) == (4800, 6533)
    assert "mean 65.33%, 1/4 passed" in done.err


def test_a_rerun_on_a_server_goes_by_points(slipped, client_command, live_server, portal, jobs):
    assert_the_slip_is_found(client_command("rerun", live_server.url, slipped.id, "--json"))
    page = words(result_page(portal, slipped, jobs))
    assert "3 of 4 tasks earned the same points" in page
    assert "65.33% mean points" in page
    assert "65.33% mean points" in words(portal.get(f"/portal/reruns/{slipped.id}"))


def test_a_rerun_with_no_server_goes_by_points(slipped, client_command, live_server, no_server):  # noqa: F811
    with FakeEngine(reply) as own:
        flags = ("--model", "steady", "--judge", "referee", "--base-url", own.url, "--json")
        assert_the_slip_is_found(client_command("rerun", live_server.url, slipped.id, *flags))


def test_a_cases_output_and_row_are_not_published(engine):
    task = TASKS[1] | {"assertions": [{"type": "equals", "value": "a"}]}
    kept = publish_suite(tasks=[task | {"output": "zq7", "vars": {"zq7": 1}}]).current
    assert "zq7" not in kept.tasks.canonical_tasks
    assert publish_suite(tasks=[task]).current == kept
