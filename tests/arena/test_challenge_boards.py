import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from arena.pages.challenges import board
from tests.arena.challenge_helpers import API, PAGE, new_runner, publish_challenge, refusal, run
from tests.engine import Raw, add_up
from tests.factories import ModelFactory, publish_suite, run_pass

pytestmark = pytest.mark.usefixtures("model", "house")


@pytest.fixture(autouse=True)
def wrong_on_request(engine):
    """The skill "miss" gets the first task wrong."""
    engine.reply = lambda seen: "no" if "miss" in repr(seen.body) and "0 + 1" in seen.prompt else add_up(seen)
    ModelFactory(id="other")


def ranks(document):
    return {g["model"]: [(row["rank"], row["passed"]) for row in g["standings"]] for g in document["groups"]}


def test_a_pinned_board_is_comparable_and_ties_share_a_rank(public, jobs):
    publish_challenge()
    for skill in ("miss", "", "Be brief."):
        run(new_runner(), jobs, skill=skill)
    document = public.get(API).json()
    assert (document["comparable"], ranks(document)) == (True, {"adder": [(1, 3), (1, 3), (3, 2)]})
    assert public.get("/v1/arena/challenges").json()["data"] == [document]
    text = public.get(PAGE).text
    assert "these scores compare directly" in text
    assert "Mixed-model" not in text


def test_a_mixed_board_says_so_and_ranks_each_model_apart(public, api, jobs):
    publish_challenge("open")
    first, second = run(api, jobs), run(api, jobs, model="other", skill="miss")
    document = public.get(API).json()
    assert (document["comparable"], ranks(document)) == (False, {"adder": [(1, 3)], "other": [(1, 2)]})
    assert ranks(public.get(f"{API}?model=other").json()) == {"other": [(1, 2)]}

    text = public.get(PAGE).text
    assert "do not compare" in text
    assert "Comparable" not in text
    assert text.count(" · platform key · judge assertions/3") == 2
    assert "may simply contain the answers" in text
    filtered = public.get(f"{PAGE}?model=other").text
    assert f"/arena/runs/{second['run_id']}#skill" in filtered
    assert first["run_id"] not in filtered
    assert "No ranked run with this model" in public.get(f"{PAGE}?model=nothing").text


def test_the_latest_completed_run_stands_and_every_attempt_shows(api, engine, jobs):
    publish_challenge()
    run(api, jobs)
    latest = run(api, jobs, skill="miss")
    engine.reply = Raw({}, status=400)
    run(api, jobs)
    [row] = api.get(API).json()["groups"][0]["standings"]
    assert (row["run_id"], row["attempts"], row["failed_attempts"]) == (latest["run_id"], 3, 1)


def test_rows_under_an_old_policy_stand_apart_unranked(api, jobs):
    publish_challenge()
    old = run(api, jobs)
    publish_challenge(models=["other"])
    run(api, jobs, model="other", skill="miss")
    document = api.get(API).json()
    assert (document["comparable"], ranks(document)) == (True, {"other": [(1, 2)]})
    assert [(r["run_id"], r["rank"], r["policy_version"]) for r in document["superseded"]] == [
        (old["run_id"], None, 1)
    ]


def test_house_rows_and_runners_rows_keep_to_their_own_boards(api, jobs):
    publish_suite(roster=["adder"], challenge={"mode": "open"})
    [house_run], own = run_pass(), run(api, jobs)
    [suite] = api.get("/v1/arena/leaderboard").json()["suites"]
    assert [row["run_id"] for row in suite["standings"]] == [house_run.id]
    assert [row["run_id"] for row in api.get(API).json()["groups"][0]["standings"]] == [own["run_id"]]


def test_a_closed_challenge_keeps_its_rows_and_takes_no_runs(api, jobs):
    publish_challenge()
    done = run(api, jobs)
    publish_suite()
    assert refusal(api.post(f"{API}/quote", {"model": "adder", "payer": "credits"})) == (
        400,
        "challenge_closed",
    )
    assert done["run_id"] in api.get(PAGE).text
    assert "Closed" in api.get("/arena/challenges").text


@pytest.mark.parametrize("path", [API, PAGE, "/v1/arena/challenges", "/arena/challenges"])
def test_a_board_takes_a_fixed_number_of_queries(public, jobs, path):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert public.get(path).status_code == 200
        return len(captured)

    publish_challenge()
    run(new_runner(), jobs)
    few = queries()
    publish_challenge("open")
    publish_suite(slug="second", challenge={"mode": "open"})
    for model in ("adder", "other", "other"):
        run(new_runner(), jobs, model=model)
    assert queries() == few


def test_a_long_board_is_paged_and_keeps_its_ranks(public, jobs, monkeypatch):
    monkeypatch.setattr(board, "ROWS_A_PAGE", 2)
    publish_challenge()
    last, *_ = (run(new_runner(), jobs, skill=skill) for skill in ("miss", "", ""))
    [row] = public.get(f"{PAGE}?page=2").context["ranked"]
    assert (row["run_id"], row["rank"]) == (last["run_id"], 3)
