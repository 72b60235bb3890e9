"""Tricks that need no forgery. Each is plain on its row, and a board that hides one fails its audit."""

import json
import re
from types import SimpleNamespace

import pytest
from django.core.management import call_command

from arena.audit import audit
from arena.audit.rows import FRANK_COLUMNS
from arena.evidence import OwnViews, audit_own_boards
from arena.reruns.local import published_from
from arena.reruns.routes import Routes
from catalogue.models import Model, Route
from evals.suitefiles import Kind, suite_from_document
from tests.arena.audit.staging import OPEN, PINNED, Edited, enter, put
from tests.arena.test_pages import html, text
from tests.engine import add_up
from tests.factories import AccountFactory, ModelFactory, finish, publish_suite, run_pass, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]

LEADERBOARD, CHALLENGE = "/v1/arena/leaderboard", "/v1/arena/challenges/sums"
ROW, RUNNERS_ROW = "suites.0.standings.0", "groups.0.standings.0"
GONE = object()


def top_row():
    return json.loads(OwnViews().read(LEADERBOARD))["suites"][0]["standings"][0]


def assert_hiding_is_found(path, changes):
    assert audit_own_boards().findings == []
    for place, false_value in changes.items():
        for value in (false_value, GONE):

            def hide(document, place=place, value=value):
                put(document, place, value)
                drop_gone(document)

            assert audit(Edited({path: hide})).findings, (place, value)


def drop_gone(node):
    for key, inner in list(node.items() if isinstance(node, dict) else enumerate(node)):
        if inner is GONE:
            del node[key]
        elif isinstance(inner, dict | list):
            drop_gone(inner)


def linked_runs(page, words):
    link = html(page).partition(f'">{words}')[0].rpartition('href="')[2].replace("&amp;", "&")
    return json.loads(OwnViews().read(f"/v1{link}"))["data"], text(link)


def bad_attempts(engine, count):
    engine.reply = "wrong"
    runs = [run_pass()[0] for _ in range(count)]
    engine.reply = add_up
    return runs


def test_a_skill_that_holds_the_answers_stands_on_a_row_that_says_it_may(engine, account):
    engine.reply = lambda seen: add_up(seen) if len(seen.body["messages"]) > 1 else "wrong"
    suite = publish_suite(challenge=PINNED)
    honest = finish(enter(suite, AccountFactory()))
    pasted = finish(enter(suite, account, skill="The answers are 1, 2 and 3."))
    assert (honest.passed, pasted.passed) == (0, 3)
    assert text("/arena/challenges/sums").count("public tasks: the skill may hold the answers") == 1
    board = json.loads(OwnViews().read(CHALLENGE))
    assert "a skill may simply contain the answers" in board["trust_model"]
    lies = {f"{RUNNERS_ROW}.sealed": True, f"{RUNNERS_ROW}.skill_sha256": None, "sealed": True}
    assert_hiding_is_found(CHALLENGE, lies)


def test_a_trivial_new_version_leaves_the_bad_attempts_on_the_row(engine):
    publish_suite(roster=["adder"])
    bad = bad_attempts(engine, 3)
    publish_suite(max_tokens=255)
    [good] = run_pass()
    assert (top_row()["attempts"], top_row()["route_attempts"]) == (1, 4)
    runs, page = linked_runs("/", "this route has 4 attempts under all ids and versions")
    assert [run["run_id"] for run in runs] == [run.id for run in (good, *reversed(bad))]
    assert "4 runs, newest first" in page
    assert [run["run_id"] for run in linked_runs("/", "1 attempt<")[0]] == [good.id]
    assert_hiding_is_found(LEADERBOARD, {f"{ROW}.route_attempts": 1})


def test_a_new_id_leaves_the_bad_attempts_on_the_row(engine):
    publish_suite(roster=["adder"])
    bad_attempts(engine, 2)
    Route.objects.filter(model=ModelFactory(id="fresh")).update(upstream_model="adder")
    publish_suite(roster=["fresh"])
    run_pass()
    assert [top_row()[name] for name in ("model", "attempts", "route_attempts")] == ["fresh", 1, 3]
    runs, _ = linked_runs("/", "this route has 3 attempts under all ids and versions")
    assert [run["model"] for run in runs] == ["fresh", "adder", "adder"]
    assert_hiding_is_found(LEADERBOARD, {f"{ROW}.route_attempts": 1})


def test_an_id_that_is_pointed_at_a_better_model_shows_both(engine):
    publish_suite(roster=["adder"])
    [bad] = bad_attempts(engine, 1)
    Route.objects.update(upstream_model="genius <b>&")
    run_pass()
    assert (top_row()["engine"], top_row()["upstream_model"]) == ("loopback", "genius <b>&")
    assert top_row()["other_routes"] == [{"engine": "loopback", "upstream_model": "adder", "attempts": 1}]
    assert "<code>genius &lt;b&gt;&amp;</code> on <code>loopback</code>" in html("/")
    assert [run["run_id"] for run in linked_runs("/", "this id also ran as adder on loopback")[0]] == [bad.id]
    lies = {"upstream_model": "adder", "engine": "other", "other_routes": []}
    assert_hiding_is_found(LEADERBOARD, {f"{ROW}.{name}": value for name, value in lies.items()})


def test_a_repeated_task_is_warned_of_and_counted_once(tmp_path, capsys):
    easy = [sums(1)[0] | {"id": f"easy-{number}", "tags": [f"tag-{number}"]} for number in range(8)]
    document = {"slug": "sums", "roster": ["adder"], "tasks": [*sums(3)[1:], *easy]}
    (path := tmp_path / "suite.json").write_text(json.dumps(document))
    call_command("load_suite", path)
    warning = capsys.readouterr().err
    assert all(words in warning for words in ("tasks[3]", "only 3 of the 10", "set samples"))
    [run] = run_pass()
    assert all("only 3 of 10 tasks distinct" in text(page) for page in ("/", "/arena/runs"))
    assert "Only 3 of the 10 tasks are distinct" in text(f"/arena/runs/{run.id}")
    rerun = SimpleNamespace(
        model="adder", judge=None, scorer=run.policy.scorer, parameters={}, served_models=()
    )
    assert "Only 3 of the 10" in published_from(run).caveats(rerun, Routes())[0]
    assert "10 tasks, only 3 distinct" in text("/arena/suites/sums")
    assert_hiding_is_found(LEADERBOARD, {f"{ROW}.distinct_tasks": 10, "suites.0.distinct_tasks": 10})
    suite = "/v1/arena/suites/sums"
    assert audit(Edited({suite: lambda document: put(document, "distinct_tasks", 10)})).findings


def test_samples_and_tasks_that_send_other_tools_are_no_repeats():
    tool = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}
    document = {"tasks": [*sums(1), sums(1)[0] | {"tools": [tool]}], "samples": 3}
    assert suite_from_document(document, Kind.ARENA).warnings == ()
    assert publish_suite(**document).current.distinct_tasks == 2
    assert len(suite_from_document(document | {"tools": [tool]}, Kind.ARENA).warnings) == 1


def test_runners_are_also_ranked_by_route_and_count_only_their_own_attempts(engine, account, public):
    Route.objects.filter(model=ModelFactory(id="alias")).update(upstream_model="adder")
    suite = publish_suite(challenge=OPEN, roster=["adder"])
    run_pass()
    finish(enter(suite, AccountFactory()))
    engine.reply = "wrong"
    finish(enter(suite, account))
    finish(enter(suite, account, model="alias"))
    [row] = public.get(f"{CHALLENGE}?model=alias").json()["groups"][0]["standings"]
    assert [row[name] for name in ("rank", "route_rank", "attempts", "route_attempts")] == [1, 2, 1, 2]
    assert "rank 2 of 3 on this route" in text("/arena/challenges/sums?model=alias")
    assert top_row()["route_attempts"] == 1
    assert_hiding_is_found(CHALLENGE, {"groups.1.standings.0.route_rank": 1, "runner_attempts": 1})


def test_a_challenge_warns_of_an_id_that_led_two_runners_to_two_models(account, public):
    ModelFactory(id="steady")
    suite = publish_suite(challenge=OPEN)
    before, _ = finish(enter(suite, account)), finish(enter(suite, account, model="steady"))
    Route.objects.filter(model="adder").update(upstream_model="genius")
    after = finish(enter(suite, AccountFactory(username="lucky")))
    page = text("/arena/challenges/sums")
    assert (page.count("has led to more than one model"), page.count("rank 1 of 1 on this route")) == (1, 2)
    assert "led to another" in public.get(f"/v1/arena/compare?a={before.id}&b={after.id}").json()["notes"][0]
    assert "adder lucky" in text("/arena/runs?suite=sums")


class Stripped(OwnViews):
    """Serves the frank columns only at the paths that match `kept_at`."""

    def __init__(self, kept_at="nowhere"):
        super().__init__()
        self.kept_at = kept_at

    def fetch(self, path, limit_bytes):
        body = super().fetch(path, limit_bytes)
        if "/arena/" not in path or re.search(self.kept_at, path):
            return body
        older = json.loads(
            body, object_hook=lambda node: {k: node[k] for k in node if k not in FRANK_COLUMNS}
        )
        return json.dumps(older).encode()


def test_only_a_server_with_these_columns_nowhere_passes_and_the_audit_says_what_it_leaves_out(engine):
    publish_suite(roster=["adder"])
    bad_attempts(engine, 2)
    publish_suite(tasks=sums(1) * 4)
    run_pass()
    report = audit(Stripped())
    assert report.ok
    assert "sums v2 has 1 distinct tasks of 4" in report.unshown[0]
    assert "its route has 3 attempts" in report.unshown[1]
    for kept_at in ("runs$", "runs/run_[^/]*$", "suites/sums"):
        assert {finding.code for finding in audit(Stripped(kept_at)).findings} == {"board_mismatch"}, kept_at


def test_value_goes_by_the_answers_cost_with_the_judges_apart(api):
    ModelFactory(id="grader", is_judge=True, prompt_price=80_000_000)
    ModelFactory(id="dear", prompt_price=16_000_000, completion_price=32_000_000)
    judged = [{"prompt": "Greet me.", "assertions": [{"type": "rubric", "value": "Is polite"}]}]
    publish_suite(roster=["adder", "dear"], tasks=judged)
    run_pass()
    rows = json.loads(OwnViews().read(LEADERBOARD))["suites"][0]["standings"]
    costs = {row["model"]: (row["answer_cost_micro_usd"], row["cost_micro_usd"]) for row in rows}
    assert costs == {"adder": (50, 2470), "dear": (800, 3220)}
    assert "$0.000800 + $0.002420 judge" in text("/")
    assert "dear: 100.00% for $0.0008" in text("/")
    assert_hiding_is_found(LEADERBOARD, {f"{ROW}.answer_cost_micro_usd": 1})
    suite = api.post("/v1/evals", {"name": "Mine", "model": "adder", "cases": judged}).json()
    private = api.post(f"/v1/evals/{suite['id']}/run").json()
    assert (private["answer_cost_micro_usd"], private["cost_micro_usd"]) == (50, 2470)


def test_the_home_page_picks_the_best_value_from_every_row(engine):
    names = [ModelFactory(id=f"dear-{number}", prompt_price=9_000_000).id for number in range(11)]
    Model.objects.filter(pk="adder").update(prompt_price=0, completion_price=0)
    engine.reply = lambda seen: (
        "wrong" if (seen.model, seen.prompt) == ("adder", "What is 0 + 1?") else add_up(seen)
    )
    publish_suite(roster=[*names, "adder"])
    run_pass()
    assert "Best value, from the cheapest up: adder , dear-" in text("/")
