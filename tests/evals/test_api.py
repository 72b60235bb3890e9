import threading

import pytest

from catalogue.models import Alias, Guardrail, Model
from evals.models import Revision, Run, Suite
from receipts.ledger.balances import balance_of
from receipts.models import Chain, Hold, Receipt
from tests.deployment import eventually
from tests.engine import Raw, add_up
from tests.evals.runs import ASYNC, NDJSON, Gate, create, lines, run, suite_body, wrong_on
from tests.factories import AccountFactory, ApiClient, ModelFactory, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model")]


def test_the_quickstart_creates_runs_lists_and_deletes_a_suite(api, engine, model):
    Alias.objects.create(name="sable", model=model)
    engine.reply = "Your Refund is on its way to you."
    assertions = [{"type": "icontains", "value": "refund"}, {"type": "min_length", "value": 20}]
    cases = [{"input": "A customer asks for a refund. Reply in one sentence.", "assertions": assertions}]
    suite = create(api, cases, name="support-tone", model="sable")

    answer = api.generic("POST", f"{suite}/run").json()  # no body and no content type, as curl sends it

    expected = {"total": 1, "passed": 1, "pass_rate": 1.0, "regression": False, "cost_micro_usd": 50}
    assert answer.items() >= expected.items()
    assert answer["results"][0].items() >= {"index": 0, "passed": True, "failed_assertions": []}.items()
    assert "output" not in answer["results"][0]
    assert [row["pass_rate"] for row in api.get(f"{suite}/runs").json()["data"]] == [1.0]
    assert [(row["name"], row["model"]) for row in api.get("/v1/evals").json()["data"]] == [
        ("support-tone", "sable")
    ]
    assert api.delete(suite).status_code == 204
    assert api.get("/v1/evals").json() == {"data": [], "next": None}
    assert not Revision.objects.exists()
    assert Receipt.objects.count() == 1


def test_suites_are_listed_newest_first_and_filtered(api):
    ModelFactory(id="other")
    for name, model in [("a", "adder"), ("b", "adder"), ("a", "other")]:
        create(api, name=name, model=model)

    def listed(query):
        return [(row["name"], row["model"]) for row in api.get(f"/v1/evals{query}").json()["data"]]

    assert listed("") == [("a", "other"), ("b", "adder"), ("a", "adder")]
    assert listed("?name=a&model=adder") == [("a", "adder")]


def test_a_suite_can_be_sent_back_as_it_was_read(api):
    suite = create(api, system="Be brief.", temperature=0.5, trim=True, max_tokens=9)
    read = api.get(suite).json()
    assert (read["system"], read["temperature"], read["trim"], read["max_tokens"]) == (
        "Be brief.",
        "0.5",
        True,
        9,
    )
    assert (
        api.put(suite, read | {"name": "Renamed"}).json().items()
        >= {"name": "Renamed", "revision": 1}.items()
    )


@pytest.mark.parametrize(
    ("change", "code", "text"),
    [
        ({"model": "missing"}, "model_not_found", "adder"),
        ({"model": None, "name": None}, "invalid_input", "name: is required\nmodel: is required"),
        (
            {"cases": [{"input": "Hi", "assertions": [{"type": "rubric", "value": "Kind"}]}]},
            "no_judge",
            "judge",
        ),
        ({"cases": [{"input": "Hi"}, {"input": "\0"}]}, "invalid_input", "cases[1].input"),
    ],
)
def test_a_faulty_suite_is_refused_on_saving(api, change, code, text):
    suite = create(api)
    for response in (api.post("/v1/evals", suite_body() | change), api.put(suite, suite_body() | change)):
        assert (response.status_code, response.json()["error"]["code"]) == (400, code)
        assert text in response.json()["error"]["message"]
    assert (Suite.objects.count(), Revision.objects.count()) == (1, 1)


@pytest.mark.parametrize("body", ["[1]", '"text"', "null", "{", "7"])
def test_a_body_that_is_no_suite_is_refused(api, body):
    assert api.post("/v1/evals", body).status_code == 400


def test_warnings_come_with_the_saved_suite(api):
    cases = [{"input": "Hi", "assertions": [{"type": "not_contains", "value": " x"}]}]
    warnings = api.post("/v1/evals", suite_body(cases, slug="sums")).json()["warnings"]
    assert [warning["place"] for warning in warnings] == ["cases[0].assertions[0].value", "slug"]


def test_a_regression_is_a_lower_rate_than_the_previous_completed_run(api, engine):
    suite = create(api, 8)
    engine.reply = wrong_on(0)
    first = run(api, suite)
    engine.reply = Raw(status=400)
    failed = run(api, suite)
    engine.reply = wrong_on(1, 2, 3)
    second, same = run(api, suite), run(api, suite)

    assert (first["regression"], first["baseline_run_id"], first["p_value"]) == (False, None, None)
    assert (failed["status"], failed["error_class"]) == ("failed", "upstream_rejected")
    assert {failed[key] for key in ("passed", "pass_rate", "score_bps", "regression")} == {None}
    assert (second["regression"], second["baseline_run_id"]) == (True, first["run_id"])
    assert (second["fixed"], second["broken"], second["p_value"]) == ([0], [1, 2, 3], 0.625)
    assert second["results"][1]["failed_assertions"] == [{"index": 0, "type": "equals", "value": "2"}]
    assert (same["regression"], same["p_value"]) == (False, 1.0)


def test_history_stays_truthful_after_an_edit(api, engine):
    tasks = sums(4)
    suite = create(api, tasks[:3])
    engine.reply = wrong_on(0)
    before = run(api, suite)
    api.put(suite, suite_body([tasks[3], tasks[2], tasks[0]]))
    engine.reply = wrong_on(2, 3)
    after = run(api, suite)

    assert (after["regression"], after["fixed"], after["broken"]) == (True, [2], [1])
    assert api.get(f"{suite}/runs/{before['run_id']}").json() == before
    compared = api.get(f"/v1/evals/compare?a={before['run_id']}&b={after['run_id']}").json()
    assert [(case["a_index"], case["b_index"], case["change"]) for case in compared["cases"]] == [
        (None, 0, "added"),
        (2, 1, "broken"),
        (0, 2, "fixed"),
        (1, None, "removed"),
    ]


def test_a_revision_that_no_run_used_is_not_kept(api):
    suite = create(api, 1)
    run(api, suite)
    for count in (2, 3, 4):
        api.put(suite, suite_body(count))
    assert sorted(Revision.objects.values_list("number", "total")) == [(1, 1), (4, 4)]


def test_a_queued_run_keeps_the_cases_and_price_of_its_opening(api, jobs, account):
    suite = create(api)
    ceiling = api.get(suite).json()["ceiling_micro_usd"]
    response = api.post(f"{suite}/run", headers=ASYNC)
    assert (response.status_code, response.json()["status"]) == (202, "queued")
    Model.objects.update(prompt_price=900_000_000)
    api.put(suite, suite_body(5))

    jobs.run()

    done = api.get(response["location"]).json()
    assert (done["status"], done["passed"], done["cost_micro_usd"]) == ("completed", 3, 150)
    facts = [receipt.facts for receipt in Receipt.objects.all()]
    assert sum(fact["held_micro_usd"] for fact in facts) == ceiling == done["ceiling_micro_usd"]
    assert {(fact["payer"], fact["task"]["prompt_sha256"]) for fact in facts} == {("credits", None)}
    assert balance_of(account).balance_micro_usd == 10_000_000 - 150


def test_a_run_that_cannot_begin_is_refused_and_one_that_runs_dry_fails():
    penniless, poor = ApiClient(AccountFactory(credit=0)), ApiClient(AccountFactory(credit=200))
    refused = penniless.post(f"{create(penniless)}/run")
    assert (refused.status_code, refused.json()["error"]["code"]) == (402, "insufficient_credit")
    assert not Chain.objects.exists()

    answer = run(poor, create(poor, 9, max_tokens=10))
    assert (answer["error_class"], answer["pass_rate"], answer["scored"]) == ("insufficient_credit", None, 3)


def test_a_blocked_case_fails_the_run_before_any_spending(api, engine):
    Guardrail.objects.create(name="late", pattern="is 59 ")
    assert run(api, create(api, 60))["error_class"] == "guardrail_block"
    assert engine.seen == []


def test_outputs_are_in_the_waiting_answer_only(api):
    suite = create(api)
    answer = run(api, suite, include_output=True)
    assert [result["output"] for result in answer["results"]] == ["1", "2", "3"]
    assert "output" not in api.get(f"{suite}/runs/{answer['run_id']}").json()["results"][0]


def test_a_run_with_an_option_that_cannot_work_is_refused(api):
    suite = create(api)
    assert api.post(f"{suite}/run", {"include_outputs": True}).status_code == 400
    assert api.post(f"{suite}/run", {"include_output": True}, headers=ASYNC).status_code == 400
    assert not Run.objects.exists()


@pytest.mark.parametrize("include_output", [True, False])
def test_a_stream_gives_a_line_a_case_and_then_the_run(api, engine, include_output):
    engine.reply = wrong_on(1)
    response = api.post(f"{create(api)}/run", {"include_output": include_output}, headers=NDJSON)
    *cases, last = lines(response)
    outputs = ["1", "no idea", "3"] if include_output else [None] * 3
    assert sorted((case["index"], case["passed"], case.get("output")) for case in cases) == list(
        zip(range(3), (True, False, True), outputs, strict=True)
    )
    assert (last["run_id"], last["passed"]) == (response["x-sable-run-id"], 2)


def test_a_run_does_not_wait_for_a_slow_reader(api):
    response = api.post(f"{create(api, 40)}/run", headers=NDJSON)
    next(response.streaming_content)
    eventually(Run.objects.filter(passed=40).exists)
    assert len(lines(response)) == 41


def test_a_worker_finishes_the_run_of_a_caller_who_went_away(api, engine, jobs):
    engine.reply = gate = Gate(free=1)
    response = api.post(f"{create(api, 200)}/run", {"include_output": True}, headers=NDJSON)
    next(chunk for chunk in response.streaming_content if chunk.strip())
    response.close()
    gate.opened.set()

    eventually(lambda: jobs)
    assert (Run.objects.get().ending, Hold.objects.count()) == ("", 0)
    jobs.run()
    assert (Run.objects.get().passed, len(engine.seen)) == (200, 200)


def test_cancelling_a_queued_run_closes_it_at_once(api, engine, jobs):
    path = api.post(f"{create(api)}/run", headers=ASYNC)["location"]
    answer = api.post(f"{path}/cancel").json()
    jobs.run()
    assert (answer["status"], answer["error_class"], engine.seen) == ("failed", "cancelled", [])


def test_cancelling_a_running_run_charges_the_calls_in_flight_and_no_more(api, engine):
    engine.reply = gate = Gate()
    suite = create(api, 200)
    response = api.post(f"{suite}/run", headers=NDJSON)
    next(response.streaming_content)
    assert gate.reached.wait(60)
    assert api.post(f"{suite}/runs/{response['x-sable-run-id']}/cancel").json()["status"] == "running"
    gate.opened.set()

    last = lines(response)[-1]
    assert (last["error_class"], last["cost_micro_usd"]) == ("cancelled", 50 * len(engine.seen))
    assert len(engine.seen) < 200
    assert not Hold.objects.exists()


def test_cancelling_a_completed_run_changes_nothing(api):
    suite = create(api)
    answer = run(api, suite)
    assert api.post(f"{suite}/runs/{answer['run_id']}/cancel").json() == answer


def test_deleting_a_suite_with_open_runs_leaves_no_hold_chain_or_row(api, engine, account):
    engine.reply = gate = Gate()
    suite = create(api, 200)
    api.post(f"{suite}/run", headers=ASYNC)
    response = api.post(f"{suite}/run", headers=NDJSON)
    next(response.streaming_content)
    assert gate.reached.wait(60)

    assert api.delete(suite).status_code == 204
    assert api.get(suite).status_code == api.post(f"{suite}/run").status_code == 404
    gate.opened.set()

    assert lines(response)[-1]["error"]["code"] == "not_found"
    assert list(Chain.objects.values_list("closed", flat=True)) == [True, True]
    assert (Suite.objects.count(), Revision.objects.count(), Hold.objects.count()) == (0, 0, 0)
    assert balance_of(account).held_micro_usd == 0


def test_runs_started_at_once_each_get_a_place_in_the_history(api, engine):
    engine.reply, suite = add_up, create(api)
    callers = [threading.Thread(target=run, args=(ApiClient(api.account), suite)) for _ in range(4)]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert sorted(Run.objects.values_list("number", "passed")) == [(n, 3) for n in (1, 2, 3, 4)]


def test_a_suite_whose_model_has_gone_stays_readable(api, jobs):
    suite = create(api)
    path = api.post(f"{suite}/run", headers=ASYNC)["location"]
    Model.objects.all().delete()
    jobs.run()
    assert api.get(path).json()["error_class"] == "abandoned"
    assert api.get(suite).json()["ceiling_micro_usd"] is None
    assert api.post(f"{suite}/run").json()["error"]["code"] == "model_not_found"


def test_a_provisional_run_is_a_baseline_only_once_it_has_ended_and_is_accepted(api, model, jobs):
    suite = create(api)
    opened = api.post(f"{suite}/run", {"provisional": True, "label": "main"}, headers=ASYNC).json()
    accept = f"{suite}/runs/{opened['run_id']}/accept"
    assert (opened["provisional"], api.post(accept).status_code) == (True, 409)
    jobs.run()
    assert api.get("/v1/evals/runs?name=Sums").json()["data"] == []
    accepted = api.post(accept).json()
    assert (accepted["provisional"], api.get("/v1/evals/runs?name=Sums&label=main").json()["data"]) == (
        False,
        [accepted],
    )


def test_a_file_replaces_only_its_callers_own_suite(api, model):
    theirs = ApiClient(AccountFactory()).post("/v1/evals", suite_body()).json()["id"]
    body = suite_body(source="example.org/a/shop/sums.json", replaces=[theirs])
    first, again = (api.post("/v1/evals/from-file", body).json()["id"] for _ in "12")
    assert first == again != theirs
    for fault in ({"source": "\0"}, {"source": "x" * 2001}, {"replaces": "all"}, {"replaces": [{}]}):
        assert api.post("/v1/evals/from-file", body | fault).status_code == 400
    assert api.post("/v1/evals/from-file", [body]).status_code == 400
