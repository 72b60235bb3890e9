import hashlib
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.db.models import F, Value
from django.db.models.functions import Replace

from arena import passes
from arena.models import Policy, Run, TaskList
from catalogue.models import Alias, Model, Route
from evals.results.statistics import score_bps, wilson_bps
from sable.errors import InvalidInput
from tests.engine import Raw, add_up
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums

pytestmark = pytest.mark.database


def board(public):
    return public.get("/v1/arena/leaderboard").json()["suites"][0]


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_a_stranger_checks_a_row_from_the_public_routes(model, house, public):
    tasks = [{"prompt": 'é\u2028"1"\n', "assertions": [{"value": 1, "type": "min_length"}]}]
    publish_suite(roster=["adder"], tasks=tasks)
    run_pass()
    [row] = board(public)["standings"]
    suite = public.get(board(public)["suite_url"]).json()
    assert (
        suite["canonical_tasks"]
        == '[{"prompt":"é\u2028\\"1\\"\\n","assertions":[{"type":"min_length","value":1}]}]'
    )
    assert hashlib.sha256(suite["canonical_tasks"].encode()).hexdigest() == row["tasks_sha256"]
    assert (suite["tasks"], suite["tasks_sha256_matches"]) == (tasks, True)
    run = public.get(row["run_url"]).json()
    [shared] = [public.get(f"/v1/receipts/shared/{name}").json() for name in run["receipt_ids"]]
    verdict = public.post(
        "/v1/receipts/verify", {key: shared[key] for key in ("receipt", "signature")}
    ).json()
    assert verdict["valid"]
    assert verdict["payload"]["chain"] == {"id": run["run_chain_id"], "seq": 0, "prev": None}
    assert public.get(f"/v1/chains/{run['run_chain_id']}").status_code == 401


def test_the_leaderboard_states_its_ordering_and_trust_model_to_any_origin(public):
    response = public.get("/v1/arena/leaderboard")
    assert response.json()["ordering"].startswith("within each suite: score_bps descending")
    assert response.json()["trust_model"].startswith("attested: ")
    assert response["Access-Control-Allow-Origin"] == "*"
    assert public.get("/v1/arena/leaderboard", headers={"if-none-match": response["ETag"]}).status_code == 304


def test_no_caller_can_submit_a_suite(api):
    assert api.post("/v1/arena/suites", {"slug": "mine"}).status_code == 404
    assert api.put("/v1/arena/suites/mine", {"slug": "mine"}).status_code == 405


def test_equal_scores_share_a_rank_and_are_listed_by_time_then_model(engine, house, public):
    names = ["b-old", "c-new", "a-old", "worse"]
    for name in names:
        ModelFactory(id=name)
    engine.reply = lambda seen: "no" if seen.model == "worse" and "0" in seen.prompt else add_up(seen)
    publish_suite(roster=names)
    run_pass()
    Run.objects.filter(model__endswith="old").update(ran_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert columns(board(public)["standings"], "rank", "model", "score_bps") == [
        (1, "c-new", 10_000),
        (1, "a-old", 10_000),
        (1, "b-old", 10_000),
        (4, "worse", 6666),
    ]


def test_a_row_is_the_latest_completed_run_and_counts_every_attempt(model, house, engine, public):
    publish_suite(roster=["adder"])
    run_pass()
    engine.reply = "1"
    [latest] = run_pass()
    engine.reply = Raw(status=400)
    run_pass()
    rows = board(public)["standings"]
    assert columns(rows, "run_id", "passed", "attempts", "failed_attempts") == [(latest.id, 1, 3, 1)]
    assert columns(public.get("/v1/arena/runs").json()["data"], "passed") == [(None,), (1,), (3,)]
    assert len(public.get("/v1/arena/runs?suite=sums&model=adder&status=failed").json()["data"]) == 1


def test_after_an_edit_old_rows_stand_apart_under_their_own_hash(model, house, public):
    ModelFactory(id="other")
    old_hash = publish_suite(roster=["adder", "other"]).policy.tasks_id
    run_pass()
    new_hash = publish_suite(tasks=sums(4)).policy.tasks_id
    run_pass(models=["other"])
    names = ("model", "rank", "policy_version", "tasks_sha256", "attempts")
    assert columns(board(public)["standings"], *names) == [("other", 1, 2, new_hash, 1)]
    assert columns(board(public)["superseded"], *names) == [("adder", None, 1, old_hash, 1)]
    assert public.get("/v1/arena/suites/sums?policy_version=1").json()["tasks_sha256_recomputed"] == old_hash
    assert public.get("/v1/arena/suites/sums?policy_version=3").status_code == 404


def test_a_run_that_is_open_during_an_edit_ends_under_the_policy_it_began_with(model, house, public):
    publish_suite(roster=["adder"])
    [run] = passes.start()[1]
    assert public.get(f"/v1/arena/runs/{run.id}").json()["status"] == "queued"
    publish_suite(tasks=sums(5))
    finish(run)
    assert (board(public)["standings"], columns(board(public)["superseded"], "total")) == ([], [(3,)])


@pytest.mark.parametrize("change", [("What", "Who"), ("[{", "{")])
def test_tasks_changed_in_the_database_are_reported_and_never_run(model, house, public, change):
    publish_suite(roster=["adder"])
    TaskList.objects.update(canonical_tasks=Replace(F("canonical_tasks"), *map(Value, change)))
    assert public.get("/v1/arena/suites/sums").json()["tasks_sha256_matches"] is False
    assert "no longer matches" in passes.propose().skipped[0]
    publish_suite()
    assert public.get("/v1/arena/suites/sums").json()["tasks_sha256_matches"] is True


@pytest.mark.parametrize(
    ("change", "version"),
    [
        ({}, 1),
        ({"name": "Renamed", "roster": ["adder"], "temperature": "default"}, 1),
        ({"max_tokens": 5}, 2),
        ({"temperature": "1"}, 2),
        ({"system": "Hint"}, 2),
        ({"trim": True}, 2),
        ({"challenge": {"mode": "open"}}, 2),
    ],
)
def test_only_what_decides_a_score_makes_a_new_policy(model, change, version):
    publish_suite()
    assert publish_suite(**change).policy.version == version


def test_a_policy_copies_the_judges_route_until_it_is_published_again(model):
    Model.objects.update(is_judge=True)
    tasks = [{"prompt": "Hello", "assertions": [{"type": "rubric", "value": "Polite"}]}]
    publish_suite(tasks=tasks)
    Route.objects.update(upstream_model="newer")
    publish_suite(tasks=tasks)
    judges = [policy.terms["judge"]["llm"]["upstream_model"] for policy in Policy.objects.order_by("version")]
    assert judges == ["adder", "newer"]


def test_a_roster_is_drawn_from_the_catalogue(model):
    Alias.objects.create(name="sable", model=model)
    assert list(publish_suite(roster=["sable", "adder"]).roster.all()) == [model]
    with pytest.raises(InvalidInput, match=r"roster\[1\]: The catalogue has no model 'ghost'"):
        publish_suite(roster=["adder", "ghost"], max_tokens=9)
    assert Policy.objects.count() == 1


def test_the_leaderboards_queries_do_not_grow_with_it(model, house, public, django_assert_max_num_queries):
    ModelFactory(id="other")
    for number in range(4):
        publish_suite(slug=f"suite-{number}", roster=["adder", "other"], tasks=sums(1))
    run_pass()
    most = 8 if connection.vendor == "postgresql" else 7  # it spends one on taking its snapshot
    with django_assert_max_num_queries(most):
        assert len(public.get("/v1/arena/leaderboard").json()["suites"]) == 4


@pytest.mark.parametrize(
    ("passed", "total", "score", "interval"),
    [
        (0, 6, 0, (0, 3904)),
        (5, 6, 8333, (4364, 9700)),
        (6, 6, 10_000, (6096, 10_000)),
        (742, 1319, 5625, (5356, 5891)),
    ],
)
def test_scores_round_down_and_intervals_outward(passed, total, score, interval):
    assert (score_bps(passed, total), wilson_bps(passed, total)) == (score, interval)
