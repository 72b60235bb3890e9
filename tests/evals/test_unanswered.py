"""Tasks that get no whole answer, and what a run says about them."""

import json

import pytest
from django.core.management import call_command

from arena.audit import audit
from arena.evidence import audit_own_boards
from catalogue.models import Engine, Model
from evals.scoring import judge
from receipts.ledger.books import check_books
from receipts.models import Chain
from tests.arena.audit.staging import OPEN, Edited, enter, found, put
from tests.engine import USAGE, add_up, completion
from tests.evals.runs import create, portal_path, run
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums
from tests.providers import ECHO, UNANSWERED_TASKS, error, refusing

pytestmark = pytest.mark.usefixtures("model", "house")

TASKS = [*sums(2), *UNANSWERED_TASKS]
ADVICE = "raise the suite&#x27;s max_tokens"
TWO_CHECKS = [{"type": "max_length", "value": 9}, {"type": "rubric", "value": "Is polite"}]


@pytest.fixture
def refused_pass(engine):
    engine.reply = refusing
    publish_suite(roster=["adder"], tasks=TASKS, max_tokens=1024)
    return run_pass()[0]


def counts(document):
    return document["passed"], document["filtered"], document["truncated"]


def test_a_pass_with_refusals_is_scored_and_each_is_a_free_receipt(refused_pass, engine):
    receipts = {r.task_index: r.facts for r in refused_pass.chain.receipts.all()}
    endings = [(receipts[n]["finish_reason"], receipts[n]["cost_micro_usd"]) for n in range(2, 8)]
    assert endings == [*[("content_filter", 0)] * 4, ("length", 0), ("length", 50)]
    assert (refused_pass.passed, len(engine.seen), check_books()) == (2, len(TASKS), [])
    assert audit_own_boards().ok


def test_a_public_runs_counts_are_on_its_board_and_its_pages(refused_pass, public):
    document = public.get(f"/v1/arena/runs/{refused_pass.id}").json()
    [row] = public.get("/v1/arena/leaderboard").json()["suites"][0]["standings"]
    assert counts(document) == counts(row) == (2, 4, 2)
    assert (document["failed_index"], row["scorer"]) == (None, "assertions/3")
    assert all(words in public.get("/").text for words in ("4 filtered", "2 truncated", "assertions/3"))
    assert all(words in public.get("/arena/runs").text for words in ("4 filtered", "2 truncated"))
    assert ADVICE in public.get(f"/arena/runs/{refused_pass.id}").text


def test_a_challenges_rows_have_the_counts(engine, account, public):
    engine.reply = refusing
    finish(enter(publish_suite(tasks=TASKS, challenge=OPEN), account))
    [group] = public.get("/v1/arena/challenges/sums").json()["groups"]
    assert counts(group["standings"][0]) == (2, 4, 2)
    assert audit_own_boards().ok


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/v1/arena/runs/{}", "filtered"),
        ("/v1/arena/runs/{}", "truncated"),
        ("/v1/arena/leaderboard", "suites.0.standings.0.filtered"),
    ],
)
def test_a_hidden_count_is_an_audit_finding(refused_pass, path, field):
    served = Edited({path.format(refused_pass.id): lambda document: put(document, field, 0)})
    assert found(audit(served)) == {("wrong_count", refused_pass.id)}


def test_a_private_run_shows_its_counts_with_advice(engine, api, portal):
    engine.reply = refusing
    done = run(api, suite := create(api, TASKS, max_tokens=1024))
    assert counts(done) == (2, 4, 2)
    assert [result["finish_reason"] for result in done["results"]][1::5] == ["stop", "length"]
    assert "2 answers were truncated at the limit of 1,024 tokens" in done["notes"][0]
    assert ADVICE in portal.get(portal_path(f"{suite}/runs/{done['run_id']}")).text
    assert ECHO not in json.dumps(done)


def test_the_commands_print_the_counts(engine, client_command, tmp_path):
    engine.reply = refusing
    publish_suite(roster=["adder"], tasks=TASKS, max_tokens=1024)
    (file := tmp_path / "suite.json").write_text(
        json.dumps({"model": "adder", "max_tokens": 1024, "cases": TASKS})
    )
    for done in (client_command("arena_pass"), client_command("eval", file)):
        assert "2 answers were truncated" in done.out
        assert "4 answers were filtered" in done.out
    assert 'FAIL  not_contains "sorry" (filtered)' in done.out


@pytest.mark.parametrize(
    ("text", "passed"), [("", 0), (" \n", 0), ("<think>Let me see", 0), ("<think>Hm</think>", 0), ("Well", 1)]
)
@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_an_answer_that_is_cut_short_is_counted_and_is_scored_only_if_it_has_text(
    engine, api, reason, text, passed
):
    engine.reply = completion(text, finish_reason=reason)
    done = run(api, create(api, UNANSWERED_TASKS[:1], max_tokens=9))
    assert counts(done) == (passed, reason == "content_filter", reason == "length")


@pytest.mark.parametrize("reason", ["content_filter", "content_filter: SAFETY"])
@pytest.mark.parametrize("message", [{}, {"message": {"role": "assistant"}}])
def test_a_refusal_with_status_200_is_free_too(engine, api, reason, message):
    engine.reply = {"choices": [{"finish_reason": reason, **message}], "usage": {"prompt_tokens": 9}}
    done = run(api, create(api, 1))
    assert (done["filtered"], done["cost_micro_usd"]) == (1, 0)


def test_an_empty_answer_fails_unjudged_and_a_refusal_is_for_the_judge_to_grade(engine, api):
    ModelFactory(id="referee", is_judge=True)
    replies = {"empty": completion(""), "refused": completion(None, refusal="I will not.")}
    engine.reply = lambda seen: replies.get(seen.prompt) or add_up(seen)
    done = run(api, create(api, [{"prompt": prompt, "assertions": TWO_CHECKS} for prompt in replies]))
    assert [[item["index"] for item in result["failed_assertions"]] for result in done["results"]] == [
        [0, 1],
        [0],
    ]
    assert ["I will not." in seen.prompt for seen in engine.seen if seen.judge_marker] == [True]


def test_a_failed_run_names_the_task_that_failed_it(engine, api, public):
    Engine.objects.update(concurrency=1)
    refusal = error(400, "Unsupported value", param="temperature")
    engine.reply = lambda seen: refusal if seen.prompt == "What is 1 + 1?" else add_up(seen)
    publish_suite(roster=["adder"])
    [failed] = run_pass()
    for document in (run(api, create(api)), public.get(f"/v1/arena/runs/{failed.id}").json()):
        assert (document["error_class"], document["failed_index"]) == ("upstream_rejected", 1)
        assert "refused the parameter temperature" in document["error_message"]
    assert "It stopped at task 2." in public.get(f"/arena/runs/{failed.id}").text
    assert ECHO not in str(list(Chain.objects.values()))


def test_a_run_says_when_several_models_served_it(engine, api):
    engine.reply = lambda seen: completion(add_up(seen), model="new" if "2" in seen.prompt else "old")
    done = run(api, create(api))
    assert (sorted(done["served_models"]), "several models" in done["notes"][0]) == (["new", "old"], True)


@pytest.mark.parametrize(
    ("prompt", "counted", "is_doubted"),
    [("word " * 20_000, 4096, True), ("word " * 20_000, 20_000, False), ("-" * 100_000, 2000, False)],
    ids=["cut", "whole", "cheap in tokens"],
)
def test_a_run_says_when_the_engine_counted_only_part_of_a_prompt(engine, api, prompt, counted, is_doubted):
    engine.reply = completion("1", usage=USAGE | {"prompt_tokens": counted, "total_tokens": counted + 10})
    notes = run(api, create(api, [sums(1)[0] | {"prompt": prompt}]))["notes"]
    assert ["context size" in note for note in notes] == [True] * is_doubted


def test_a_reasoning_judge_needs_judge_max_tokens_and_is_held_for_them(engine, api, tmp_path):
    def reasons_at_length(seen):
        is_cut = seen.judge_marker and seen.body["max_tokens"] < 7000
        return completion("", finish_reason="length") if is_cut else add_up(seen)

    engine.reply = reasons_at_length
    Model.objects.update(is_judge=True)
    suite = create(api, tasks := [{"prompt": "1 1", "assertions": TWO_CHECKS}])
    before = run(api, suite)
    assert (before["error_class"], before["truncated"]) == ("token_limit", 0)
    assert "judge_max_tokens" in before["error_message"]

    (file := tmp_path / "judge.yaml").write_text("judge: adder\njudge_max_tokens: 7096")
    call_command("load_catalogue", file)
    after = run(api, suite)
    more = judge.TRIES * 3000 * 2  # at two micro-USD a token
    assert after["results"][0]["finish_reason"] == "stop"
    assert (after["passed"], after["ceiling_micro_usd"]) == (1, before["ceiling_micro_usd"] + more)
    publish_suite(roster=["adder"], tasks=tasks)
    assert (run_pass()[0].passed, audit_own_boards().ok) == (1, True)
