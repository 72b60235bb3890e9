"""A failed case does not stop a private run, and resuming asks only for what is missing."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from catalogue.models import Engine, Model
from evals.models import Run
from evals.runner.driver import drive
from evals.runs import lifecycle
from receipts import chains
from receipts.gateway import dispatch
from receipts.ledger.books import check_books
from receipts.models import Chain
from sable.errors import ErrorClass
from tests.engine import Raw, add_up, completion
from tests.evals.commands import either_way, no_server, write  # noqa: F401
from tests.evals.runs import ASYNC, Gate, create, portal_path, run, suite_body, wrong_on
from tests.factories import ModelFactory, publish_suite, run_pass, sums

# ruff: noqa: F811

REFUSAL = Raw({"error": {"message": "No."}}, 400)
CUT = completion("", finish_reason="length")


def giving(reply, *numbers, otherwise=add_up):
    return lambda seen: reply if int(add_up(seen)) - 1 in numbers else otherwise(seen)


def asked(engine):
    numbers = sorted(int(add_up(seen)) - 1 for seen in engine.seen)
    engine.seen.clear()
    return numbers


def test_the_command_finishes_a_run_for_its_missing_calls(either_way, engine, tmp_path):
    file = write(tmp_path, cases=[case | {"tags": ["a"]} for case in sums(30)], samples=2)
    engine.reply = giving(REFUSAL, 27, otherwise=wrong_on(3))
    first = either_way(file, "--json")
    [failed] = json.loads(first.out)["runs"]
    assert (first.code, failed["scored"], failed["passed"], failed["failed_index"]) == (3, 58, None, 27)
    assert "58 of 60 are scored" in first.err
    assert "--resume" in first.err
    asked(engine)
    engine.reply = wrong_on(3)
    second = either_way(file, "--json", "--resume")
    [resumed] = json.loads(second.out)["runs"]
    assert (second.code, asked(engine), resumed["reused"]) == (1, [27, 27], 58)
    [unbroken] = json.loads(either_way(file, "--json").out)["runs"]
    for key in ("passed", "total", "score_bps", "ci95_bps", "tags", "flaky", "scored"):
        assert resumed[key] == unbroken[key], key
    assert [each["passed"] for each in resumed["results"]] == [each["passed"] for each in unbroken["results"]]
    assert (unbroken["baseline_run_id"], unbroken["broken"]) == (resumed["run_id"], [])
    assert check_books() == []


def test_a_run_can_be_resumed_again_and_again_and_each_call_is_charged_once(api, model, engine):
    suite = create(api, 12)
    engine.reply = giving(REFUSAL, 2, 9)
    runs = [run(api, suite, label="nightly")]
    for engine.reply in (giving(REFUSAL, 9), add_up):
        runs.append(run(api, suite, resume=runs[-1]["run_id"]))
    assert [(each["scored"], each["reused"]) for each in runs] == [(10, 0), (11, 10), (12, 11)]
    assert (runs[-1]["passed"], runs[-1]["label"], len(runs[-1]["results"])) == (12, "nightly", 12)
    assert sum(each["cost_micro_usd"] for each in runs) == run(api, suite)["cost_micro_usd"]
    again = api.post(f"{suite}/run", {"resume": runs[0]["run_id"]})
    assert (again.status_code, runs[1]["run_id"] in again.json()["error"]["message"]) == (409, True)


def test_resuming_a_finished_run_asks_nothing_and_still_shows_its_drop(either_way, engine, tmp_path):
    file = write(tmp_path, cases=sums(4))
    either_way(file)
    engine.reply = wrong_on(1)
    either_way(file)
    asked(engine)
    [resumed] = json.loads(either_way(file, "--resume", "--json").out)["runs"]
    assert (asked(engine), resumed["passed"], resumed["regression"]) == ([], 3, True)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda api, suite: api.put(suite, suite_body(5)), "cases"),
        (lambda api, suite: api.put(suite, suite_body(4, system="Be brief.")), "settings"),
        (lambda api, suite: api.put(suite, suite_body(4, max_tokens=9)), "max_tokens"),
        (lambda api, suite: Model.objects.update(parameters={"verbosity": "low"}), "settings"),
        (lambda api, suite: Model.objects.get().routes.update(upstream_model="other"), "model"),
        (lambda api, suite: Engine.objects.update(base_url="http://127.0.0.1:9/v1"), "address"),
        (lambda api, suite: Run.objects.update(digests={}), "earlier release"),
    ],
)
def test_a_run_is_not_resumed_under_other_terms(api, model, engine, change, named):
    engine.reply = giving(REFUSAL, 3)
    failed = run(api, suite := create(api, 4))
    change(api, suite)
    refusal = api.post(f"{suite}/run", {"resume": failed["run_id"]})
    assert (refusal.status_code, Run.objects.count()) == (409, 1)
    assert named in refusal.json()["error"]["message"]


def test_only_a_closed_run_of_the_same_suite_is_resumed(api, model):
    suite, other = create(api), create(api, name="Other")
    queued = api.post(f"{suite}/run", headers=ASYNC).json()["run_id"]
    assert api.post(f"{suite}/run", {"resume": queued}).json()["error"]["code"] == "run_open"
    assert api.post(f"{other}/run", {"resume": queued}).status_code == 404


def test_the_command_refuses_to_resume_changed_cases_or_another_model(no_server, engine, tmp_path):
    flags = ["--base-url", engine.url, "--resume", "--model"]
    engine.reply = giving(REFUSAL, 3)
    file = write(tmp_path, cases=sums(4))
    assert no_server(file, *flags, "a").code == 3
    asked(engine)
    other_model = no_server(file, *flags, "b")
    other_cases = no_server(write(tmp_path, cases=sums(5)), *flags, "a")
    assert (other_model.code, other_cases.code, asked(engine)) == (2, 2, [])
    assert "the cases changed" in other_cases.err
    engine.reply = add_up
    assert (no_server(write(tmp_path, cases=sums(4)), *flags, "a").code, asked(engine)) == (0, [3])


def test_the_portal_has_a_button_that_finishes_a_run(api, portal, model, engine, jobs):
    engine.reply = giving(REFUSAL, 3)
    failed = run(api, suite := create(api, 4))
    page = f"{portal_path(suite)}/runs/{failed['run_id']}"
    assert "3 of 4 are scored" in portal.get(page).text
    assert "Run the suite again" not in portal.get(page).text
    engine.reply = add_up
    asked(engine)
    resumed = portal.post(f"{page}/resume", {"ceiling": failed["ceiling_micro_usd"]}).url
    jobs.run()
    assert (asked(engine), "4 of 4" in portal.get(resumed).text) == ([3], True)
    assert len(portal.get(f"{resumed}/results.csv").getvalue().splitlines()) == 5
    assert ">Resume<" not in portal.get(page).text


def test_ten_failed_cases_in_a_row_stop_a_run_and_scattered_ones_do_not(api, model, engine):
    Engine.objects.update(concurrency=1)
    engine.reply = giving(REFUSAL, *range(0, 40, 2))
    assert run(api, create(api, 40))["scored"] == 20
    engine.reply = giving(REFUSAL, *range(5, 15))
    assert run(api, create(api, 40))["scored"] <= 5 + 2  # those that were admitted ahead


def test_a_public_run_stops_at_its_first_failed_task(model, engine, house):
    Engine.objects.update(concurrency=1)
    publish_suite(roster=["adder"], tasks=sums(9))
    engine.reply = giving(REFUSAL, 2)
    assert (run_pass()[0].error_class, asked(engine)) == ("upstream_rejected", [0, 1, 2, 2])


@pytest.mark.parametrize("number", [0, 5])
def test_a_stray_refusal_is_tried_again(api, model, engine, number):
    refused, all_sent = threading.Event(), threading.Barrier(6)

    def reply(seen):
        if not refused.is_set():
            all_sent.wait(10)
        if int(add_up(seen)) - 1 == number and not refused.is_set():
            refused.set()
            return REFUSAL
        refused.wait(10)
        return add_up(seen)

    engine.reply = reply
    assert (run(api, create(api, 6))["passed"], len(engine.seen)) == (6, 7)


def test_a_default_limit_that_cuts_too_many_gives_no_score_until_it_is_raised(either_way, engine, tmp_path):
    file = write(tmp_path, cases=sums(40))
    engine.reply = giving(CUT, 4, 9)
    [within] = json.loads(either_way(file, "--json").out)["runs"]
    assert (within["passed"], within["truncated"]) == (38, 2)
    engine.reply = giving(CUT, 37, 38, 39)
    beyond = either_way(file, "--json")
    [failed] = json.loads(beyond.out)["runs"]
    assert (beyond.code, failed["error_class"], failed["passed"]) == (3, "token_limit", None)
    assert "--max-tokens" in beyond.err
    asked(engine)
    engine.reply = add_up
    [resumed] = json.loads(either_way(file, "--json", "--resume", "--max-tokens", 64000).out)["runs"]
    assert {seen.body["max_tokens"] for seen in engine.seen} == {64000}
    assert (resumed["passed"], resumed["truncated"], asked(engine)[-3:]) == (40, 0, [37, 38, 39])


def test_a_stated_limit_is_part_of_the_test(api, model, engine):
    engine.reply = CUT
    cut = run(api, create(api, 4, max_tokens=50))
    assert (cut["status"], cut["passed"], cut["truncated"]) == ("completed", 0, 4)


def test_a_judge_that_is_cut_is_asked_once_and_gives_no_score(api, model, engine):
    Model.objects.update(is_judge=True)
    engine.reply = lambda seen: CUT if seen.judge_marker else "2"
    judged = run(
        api, create(api, [{"input": "1 + 1?", "assertions": [{"type": "rubric", "value": "Right"}]}])
    )
    assert (judged["error_class"], len(engine.seen)) == ("token_limit", 2)
    assert "judge_max_tokens" in judged["error_message"]


@pytest.mark.parametrize(("holds_allowed", "sent"), [(None, 2), (1.5, 1)])
def test_a_call_that_is_given_up_is_sent_again_once_and_counts_against_a_cost_limit(
    api, model, engine, holds_allowed, sent
):
    Engine.objects.update(timeout_s=1)
    engine.reply = gate = Gate()
    suite = create(api, 1)
    hold = api.get(suite).json()["ceiling_micro_usd"]
    failed = run(api, suite, max_cost_micro_usd=holds_allowed and int(hold * holds_allowed))
    gate.opened.set()
    assert (len(engine.seen), failed["given_up"], failed["given_up_micro_usd"]) == (sent, sent, sent * hold)
    assert (failed["cost_micro_usd"], "given up" in failed["notes"][0]) == (0, True)


def test_a_call_that_breaks_off_after_long_work_is_given_up_too(api, model, engine, monkeypatch):
    monkeypatch.setattr(dispatch, "WORKED_ON_AFTER_S", 0)
    engine.reply = Raw(b"", 504)
    assert (run(api, create(api, 1))["given_up"], len(engine.seen)) == (2, 2)


def judged(cases):
    return [case | {"assertions": [{"type": "rubric", "value": "Is right"}]} for case in cases]


def test_a_judge_that_is_down_stops_a_run_although_some_cases_need_none(api, model, engine):
    Model.objects.update(is_judge=True)
    Engine.objects.update(concurrency=2)
    cases = [case for pair in zip(sums(100), judged(sums(100)), strict=True) for case in pair]
    engine.reply = lambda seen: REFUSAL if seen.judge_marker else add_up(seen)
    failed = run(api, create(api, cases))
    assert sum(not seen.judge_marker for seen in engine.seen) < 40
    assert failed["error_message"].startswith("The judge's call failed. ")


def test_a_mistyped_judge_costs_only_the_answers_in_flight(no_server, engine, tmp_path):
    engine.reply = lambda seen: Raw(status=404) if seen.model == "typo" else add_up(seen)
    flags = (write(tmp_path, cases=judged(sums(50))), "--model", "m", "--base-url", engine.url)
    wrong = no_server(*flags, "--judge", "typo", "--concurrency", 1)
    assert (wrong.code, "has no model typo" in wrong.out, len(engine.seen) <= 4) == (2, True, True)
    assert no_server(*flags, "--judge", "j", "--resume").code == 0


def test_a_cut_judge_is_given_more_room_by_the_flag_that_its_message_names(no_server, engine, tmp_path):
    engine.reply = lambda seen: CUT if seen.judge_marker and "max_tokens" not in seen.body else add_up(seen)
    file = write(tmp_path, cases=[*sums(3), *judged(sums(1))], max_tokens=50)
    flags = (file, "--model", "m", "--judge", "j", "--base-url", engine.url)
    cut = no_server(*flags)
    assert (cut.code, "--judge-max-tokens" in cut.out, "--max-tokens" in cut.out) == (3, True, False)
    engine.seen.clear()
    assert (no_server(*flags, "--resume", "--judge-max-tokens", 64_000).code, len(engine.seen)) == (0, 2)


def test_a_cancelled_run_judges_the_answers_that_it_paid_for(api, model, engine):
    Model.objects.update(is_judge=True)
    Engine.objects.update(concurrency=1)

    suite = create(api, judged(sums(5)))
    run_id = api.post(f"{suite}/run", headers=ASYNC).json()["run_id"]
    engine.reply, gate = lambda seen: add_up(seen) if seen.judge_marker else gate(seen), Gate()
    chain, noticed = Run.objects.get().chain_id, count()

    def cancel_and_then_answer():
        if engine.seen:
            chains.record_failure(chain, ErrorClass.CANCELLED)
            if next(noticed):
                gate.opened.set()
        return False

    drive(lifecycle.assignment_for(Run.objects.get()), should_pause=cancel_and_then_answer)
    stopped = api.get(f"{suite}/runs/{run_id}").json()
    assert (stopped["error_class"], stopped["scored"], len(engine.seen)) == ("cancelled", 1, 2)


def test_a_gated_run_that_is_resumed_is_still_no_baseline(api, model, engine):
    suite = create(api, 3)
    engine.reply = giving(REFUSAL, 2)
    failed = run(api, suite, provisional=True)
    engine.reply = add_up
    assert run(api, suite, resume=failed["run_id"])["provisional"] is True


def test_a_finished_model_is_not_asked_again_after_another_was_resumed_alone(either_way, engine, tmp_path):
    ModelFactory(id="b")
    file = write(tmp_path, cases=sums(5))
    engine.reply = lambda seen: giving(REFUSAL, 3)(seen) if seen.model == "adder" else add_up(seen)
    either_way(file, "--model", "b")
    engine.reply = add_up
    either_way(file, "--resume")
    engine.seen.clear()
    assert (either_way(file, "--model", "b", "--resume").code, engine.seen) == (0, [])


def test_a_try_that_got_nowhere_does_not_hide_the_run_to_resume(either_way, engine, tmp_path):
    file = write(tmp_path, cases=sums(5))
    for engine.reply in (giving(REFUSAL, 3), Raw(status=401)):
        either_way(file)
    engine.reply = add_up
    engine.seen.clear()
    assert (either_way(file, "--resume").code, asked(engine)) == (0, [3])


def test_a_pause_does_not_forget_that_a_call_was_given_up(api, model, engine, monkeypatch):
    monkeypatch.setattr(dispatch, "WORKED_ON_AFTER_S", 0)
    monkeypatch.setattr(dispatch, "FIRST_BACKOFF_S", 30)  # so that the pause comes before any retry
    Engine.objects.update(concurrency=1)
    engine.reply = Raw(b"", 504)
    api.post(f"{create(api, 1)}/run", headers=ASYNC)
    for turn in range(2):
        Chain.objects.update(waiting=None)
        drive(lifecycle.assignment_for(Run.objects.get()), should_pause=lambda: len(engine.seen) > turn)  # noqa: B023
    drive(lifecycle.assignment_for(Run.objects.get()))
    assert (len(engine.seen), Run.objects.get().ending, Chain.objects.get().given_up) == (2, "failed", 2)


def test_time_in_the_engines_queue_does_not_count_against_a_call(no_server, engine, tmp_path):
    with ThreadPoolExecutor(1) as slot:
        engine.reply = lambda seen: slot.submit(time.sleep, 0.1).result() or add_up(seen)
        flags = ("--model", "m", "--base-url", engine.url, "--timeout", 2)
        assert (no_server(write(tmp_path, cases=sums(30)), *flags).code, len(engine.seen)) == (0, 30)
