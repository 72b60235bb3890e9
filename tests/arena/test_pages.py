import re
from html import unescape

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from arena import boards, passes
from evals.models import Skill
from receipts.models import Chain
from tests.arena.page_scenes import (
    REFUSAL,
    challenge_run,
    change_stored_tasks,
    failed_run,
    judged_run,
    scored_run,
    wrong_on,
)
from tests.benchmarks.history import grow
from tests.engine import add_up
from tests.factories import ModelFactory, publish_suite, run_pass, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]

MARKUP = "<script>alert(1)</script>\"'"


def html(path):
    response = Client().get(path)
    assert response.status_code == 200
    return response.content.decode()


def text(path):
    return " ".join(unescape(strip_tags(html(path).replace("<", " <"))).split())


def queries(path):
    with CaptureQueriesContext(connection) as captured:
        html(path)
    return len(captured)


def test_an_empty_leaderboard_says_how_to_fill_it_and_how_far_to_trust_it():
    page = text("/")
    assert "sable demo" in page
    assert "sable audit http://testserver" in page
    assert boards.TRUST_MODEL[1:] in page
    assert boards.leaderboard()["ordering"][1:] in page
    assert 'id="trust"' in html("/")


def test_a_suite_with_no_runs_says_how_to_start_one():
    publish_suite(roster=["adder"])
    assert "sable arena_pass --suite sums" in text("/")
    assert "sable arena_pass --suite sums" in text("/arena/suites/sums")
    assert "No such run yet" in text("/arena/runs?suite=sums")


def test_a_row_shows_rank_score_interval_cost_and_attempts(engine):
    failed_run(engine)
    run = scored_run(engine)
    score = "66.66% 2 of 3 95% interval 20.76% to 93.86%"
    assert (
        f"1 adder adder on loopback {run.ran_at:%Y-%m-%d} 2 attempts 1 failed or cancelled {score} $0.000150"
        in text("/")
    )
    assert '<rect class="bar" width="6666"' in html("/")


def test_the_leaderboard_shows_a_suites_top_rows_and_links_the_rest():
    publish_suite(roster=[ModelFactory().id for _ in range(12)], tasks=sums(1))
    run_pass()
    assert html("/").count("data-run-id") == html("/").count("<circle") == 10
    assert "See the whole board, with 2 more" in text("/")
    assert html("/arena/suites/sums").count("data-run-id") == 12


def test_rows_of_an_edited_suite_stand_apart_unranked_under_their_own_hash(engine):
    run = scored_run(engine)
    publish_suite(tasks=sums(4))
    assert f"so they are not ranked. It had other tasks: {run.policy.tasks_id[:12]}" in text("/")
    assert "adder ✓" not in text("/arena/suites/sums")
    old = "/arena/suites/sums?policy_version=1"
    assert 'class="rank"' not in html("/") + html(old)
    assert "adder ✓ ✗ ✓" in text(old)
    assert "This version is superseded" in text(old)
    assert "The suite has a newer policy than this run" in text(f"/arena/runs/{run.id}")
    publish_suite(tasks=sums(4), roster=[ModelFactory().id])
    run_pass()
    assert f"Superseded: version 1 {run.policy.tasks_id[:12]}" in text("/")


def test_a_model_with_only_failed_runs_is_named_without_a_score(engine):
    failed_run(engine)
    assert "No score adder (1 failed or cancelled run)" in text("/")
    assert 'class="score"' not in html("/")
    publish_suite(tasks=sums(2))
    assert "adder (1 failed or cancelled run under version 1)" in text("/")
    run_pass()
    assert "failed run" not in text("/")


def test_a_failed_run_explains_its_error_and_has_no_score(engine):
    path = f"/arena/runs/{failed_run(engine).id}"
    assert "failed: request refused The engine refused the request." in text(path)
    assert 'class="score"' not in html(path)
    assert 'data-passed=""' in html(path)


def test_an_open_run_shows_progress_and_no_verdict(engine):
    run = scored_run(engine)
    type(run).objects.update(ending="", passed=None)
    Chain.objects.update(closed=False, shared=False, verdicts=2)
    path = f"/arena/runs/{run.id}"
    assert "2 of 3 tasks done" in text(path)
    assert not re.search(r'Passed|Failed|/receipts|data-run-id|class="score"', html(path))
    assert run.chain.head not in html(path)


def test_a_queued_run_is_named_on_the_board_and_in_the_list():
    publish_suite(roster=["adder"])
    [run] = passes.start()[1]
    assert "In progress adder" in text("/")
    assert "queued" in text("/arena/runs")
    assert "waiting for a worker" in text(f"/arena/runs/{run.id}")


def test_a_run_shows_each_verdict_with_its_failed_assertion_and_its_evidence(engine):
    run = scored_run(engine)
    path = f"/arena/runs/{run.id}"
    assert "1 What is 0 + 1? equals 1 ✓ Passed" in text(path)
    assert "2 What is 1 + 1? Failed: equals 2 ✗ Failed" in text(path)
    links = [f"/receipts/{receipt.request_id}" for receipt in run.chain.receipts.all()]
    links += [f"/v1{path}", f"/v1{path}/bundle", f"/portal/reruns/{run.id}"]
    assert set(links) <= set(re.findall(r'href="(.*?)"', html(path)))
    assert f"Chain {run.chain_id} Chain head {run.chain.head}" in text(path)
    assert re.findall(r'id="task-(\d)"', html(f"{path}?show=failed")) == ["2"]


def test_a_judged_task_links_the_answer_and_the_judge():
    assert "It’s four. ✓ Passed Answer receipt Judge receipt" in text(f"/arena/runs/{judged_run().id}")


def test_a_challenge_run_shows_its_runner_and_skill_until_they_are_withdrawn(account):
    path = f"/arena/runs/{challenge_run(account, 'Count on your fingers.').id}"
    assert f"Run by {account.username}" in text(path)
    assert f"Skill Count on your fingers. {boards.SKILL_NOTICE}" in text(path)
    assert "its own board" in text("/arena/suites/sums")
    Skill.objects.update(withdrawn=True)
    type(account).objects.update(name_withdrawn=True)
    assert "has withdrawn this skill’s text" in text(path)
    assert not re.search(f"fingers|{account.username}", html(path) + html("/arena/runs"))


def test_the_grid_and_the_tasks_turn_pages_together(engine):
    engine.reply = wrong_on("What is 26 + 1?")
    publish_suite(roster=["adder"], tasks=sums(28))
    [run] = run_pass()
    page = text("/arena/suites/sums?page=2")
    assert "Model 26 27 28 adder ✓ ✗ ✓" in page
    assert "26 What is 25 + 1? equals 26" in page
    assert re.findall(r'id="task-(\d+)"', html(f"/arena/runs/{run.id}?page=2")) == ["26", "27", "28"]


def test_a_models_history_keeps_its_failed_runs(engine):
    publish_suite(roster=["adder", ModelFactory(id="other").id])
    for engine.reply in (add_up, REFUSAL, add_up):
        run_pass()
    assert "The last 3 runs of adder, of which 1 failed" in html("/arena/suites/sums")
    listed = text("/arena/runs?suite=sums&model=adder")
    assert "3 runs, newest first" in listed
    assert listed.count("failed: request refused") == 1
    assert "other" not in listed


@pytest.mark.parametrize("stored", [None, "not json", "7", '{"a":1}', '[{"prompt":1,"assertions":2}]'])
def test_changed_tasks_get_a_plain_warning(engine, stored):
    paths = ("/arena/suites/sums", f"/arena/runs/{scored_run(engine).id}")
    assert not any("no longer match" in text(path) for path in paths)
    change_stored_tasks(stored)
    assert all("The stored tasks no longer match their hash" in text(path) for path in paths)


def test_users_text_stays_text(engine, account):
    runs = [challenge_run(account, MARKUP)]
    task = {"prompt": MARKUP, "assertions": [{"type": "contains", "value": MARKUP}]}
    runs.append(scored_run(engine, name=MARKUP, system=MARKUP, tasks=[task]))
    paths = ["/", "/arena/suites/sums", f"/arena/runs?model={MARKUP}"]
    for path in paths + [f"/arena/runs/{run.id}" for run in runs]:
        assert "<script>alert" not in html(path)
        assert MARKUP in text(path)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/arena/suites/none", 404),
        ("/arena/suites/sums?policy_version=2", 404),
        ("/arena/suites/sums?policy_version=999999999999999", 404),
        ("/arena/suites/sums?policy_version=x", 400),
        ("/arena/suites/sums?page=-9", 200),
        ("/arena/runs/none", 404),
        ("/arena/runs?suite=none", 404),
        ("/arena/runs?model=%00", 400),
        ("/arena/runs?page=x", 200),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(client, path, status):
    publish_suite()
    response = client.get(path)
    assert (response.status_code, response["Content-Type"]) == (status, "text/html; charset=utf-8")


def test_no_page_asks_more_queries_of_a_larger_board(engine):
    paths = ["/", "/arena/suites/sums", "/arena/runs", f"/arena/runs/{scored_run(engine).id}"]
    paths.append("/arena/suites/sums?policy_version=1")
    publish_suite(tasks=sums(4))
    run_pass()
    before = list(map(queries, paths))
    roster = [ModelFactory().id for _ in range(3)]
    for slug in ("sums", "more"):
        publish_suite(slug=slug, roster=roster, tasks=sums(5))
    for engine.reply in (add_up, REFUSAL):
        run_pass()
    passes.start()
    assert list(map(queries, paths)) == before


@pytest.mark.skipif(connection.vendor != "sqlite", reason="counts the steps of SQLite's virtual machine")
def test_the_leaderboard_reads_no_more_of_a_longer_history(engine):
    def steps():
        counted = []
        connection.connection.set_progress_handler(lambda: counted.append(1), 1)
        html("/")
        connection.connection.set_progress_handler(None, 1)
        return len(counted)

    scored_run(engine)
    html("/")
    before = steps()
    grow(runs_a_row=200)
    assert steps() < before + 100


def test_the_pages_of_the_largest_suite_stay_small(engine):
    engine.reply = REFUSAL
    tasks = sums(20_000)
    tasks[0]["prompt"] = "long " * 50_000
    publish_suite(roster=["adder"], tasks=tasks, max_tokens=4)
    [run] = run_pass()
    for path in ("/", "/arena/suites/sums", "/arena/suites/sums?page=800", f"/arena/runs/{run.id}"):
        assert len(html(path)) < 30_000
    assert "20000 What is 19999 + 1?" in text("/arena/suites/sums?page=800")
