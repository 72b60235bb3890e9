"""Weights, penalties, thresholds and `metric: mean`, through the API, the command and the reports."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from evals.content import Settings, SuiteDraft, Task
from evals.models import Alert
from evals.reports import html_report, json_report, junit, text
from evals.results.outcomes import Outcome, Outcomes
from evals.results.run_result import RunResult
from evals.results.statistics import wilson_bps
from evals.scoring.assertions import Assertion
from tests.engine import Raw
from tests.evals.commands import either_way, no_server, write  # noqa: F401
from tests.evals.runs import NDJSON, create, lines, run, suite_body
from tests.evals.test_monitors import MONITOR, clock, tick  # noqa: F401

pytestmark = pytest.mark.usefixtures("model", "unconfined")

# ruff: noqa: F811


def has(word, weight=1):
    return {"type": "contains", "value": word, "weight": weight}


def graded(name, **rest):
    """Of its six points, A earns one, B two and C three. X takes three away."""
    return {"input": name, "assertions": [has("A"), has("B", 2), has("C", 3), has("X", -3)], **rest}


def answering(engine, **answers):
    engine.reply = lambda seen: answers.get(seen.prompt, "ABC")


def test_a_run_and_its_results_have_points_and_an_unchecked_case_has_none(api, engine):
    cases = [
        graded("p", threshold=0.5, tags=["t"]),
        graded("q", tags=["t"]),
        {"input": "r", "assertions": []},
    ]
    suite = create(api, cases, metric="mean", allow_unchecked=True)
    answering(engine, p="ABCX", q="A")
    *streamed, done = lines(api.post(f"{suite}/run", {}, headers=NDJSON))
    expected = [(0, True, 5000), (1, False, 1666), (2, None, None)]
    for results in (streamed, done["results"]):
        assert sorted((each["index"], each["passed"], each["points_bps"]) for each in results) == expected
    assert (done["metric"], done["score_bps"], done["mean_points_bps"]) == ("mean", 5000, 3333)
    assert done["ci95_bps"] == done["tags"][0]["ci95_bps"] == list(wilson_bps(2 / 3, 2))
    assert done["results"][0]["failed_assertions"] == [{"index": 3, **has("X", -3)}]


@pytest.mark.parametrize(("metric", "broken"), [("mean", [0]), ("pass", [])])
def test_lost_points_are_a_regression_only_under_the_mean(api, engine, metric, broken):
    suite = create(api, [graded("p"), graded("q")], metric=metric)
    answering(engine, p="BC")
    run(api, suite)
    answering(engine, p="C")
    later = run(api, suite)
    assert (later["regression"], later["broken"], later["mean_points_bps"]) == (bool(broken), broken, 7500)


def test_the_later_runs_metric_applies_whichever_way_round_they_are_compared(api, engine):
    suite = create(api, [graded("p")])
    answering(engine, p="BC")
    first = run(api, suite)
    api.put(suite, suite_body([graded("p")], metric="mean"))
    answering(engine, p="C")
    second = run(api, suite)
    assert second["regression"]
    assert "compared by mean points" in second["notes"][0]
    back = api.get(f"/v1/evals/compare?a={second['run_id']}&b={first['run_id']}").json()
    assert (back["metric"], back["fixed"], back["cases"][0]["b_points_bps"]) == ("mean", [0], 8333)


def test_a_resumed_run_takes_over_the_points(api, engine):
    suite = create(api, [graded("p"), graded("q")], metric="mean")
    engine.reply = lambda seen: "B" if seen.prompt == "p" else Raw(400)
    failed = run(api, suite)
    assert (failed["status"], failed["mean_points_bps"], failed["scored"]) == ("failed", None, 1)
    answering(engine, q="AC")
    done = run(api, suite, resume=failed["run_id"])
    assert (done["mean_points_bps"], [each["points_bps"] for each in done["results"]]) == (5000, [3333, 6666])


@pytest.mark.parametrize(("cases", "answer", "alerts"), [(6, "BC", 1), (3, "BC", 0), (3, "A", 1)])
def test_a_monitor_tells_of_a_significant_or_large_loss_of_points(
    api, engine, tick, jobs, cases, answer, alerts
):
    suite = create(api, [graded(f"p{n}", threshold=0.1) for n in range(cases)], metric="mean")
    api.put(f"{suite}/monitor", MONITOR)
    answering(engine)
    tick()
    jobs.run()
    engine.reply = lambda seen: answer
    tick()
    jobs.run()
    assert ["% of the points, down from 100.00%" in each.message for each in Alert.objects.all()] == [
        True
    ] * alerts


def test_gates_use_the_exact_mean_and_with_none_every_case_must_pass(either_way, engine, tmp_path):
    file = write(tmp_path, metric="mean", cases=[graded("p"), graded("q")])
    answering(engine, p="B", q="AC")
    assert either_way(file, "--min-pass-rate", "0.5").code == 0
    assert (
        "mean points are 50.00%, and the gate needs 50.001%"
        in either_way(file, "--min-pass-rate", "0.50001").out
    )
    assert "0 of 2 passed, and the gate needs 2" in either_way(file).out
    answering(engine, p="AC", q="AC")
    assert either_way(file, "--min-pass-rate", "0.66666").code == 0


def test_a_saved_baseline_gates_on_points_and_rounding_decides_nothing(either_way, engine, tmp_path):
    file = write(tmp_path, metric="mean", cases=[graded("p"), graded("q")])
    answering(engine, p="B", q="AC")
    [saved] = json.loads(either_way(file, "--json").out)["runs"]
    gated = (file, "--baseline", write(tmp_path, "main.json", **saved))
    assert "0 fixed, 0 broken" in either_way(*gated).out
    answering(engine, p="C", q="C")
    assert either_way(*gated).code == 0
    answering(engine, p="C", q="-")
    assert "in mean points, with 1 fixed, 1 broken" in either_way(*gated).out
    assert [either_way(*gated, "--allow-drop", drop).code for drop in ("25", "24.9")] == [0, 1]


def test_a_baseline_from_before_points_earned_all_for_a_pass(either_way, engine, tmp_path):
    file = write(tmp_path, metric="mean", cases=[graded("p"), graded("q")])
    answering(engine, p="BC")
    [saved] = json.loads(either_way(file, "--json").out)["runs"]
    for document in (saved, *saved["results"]):
        for key in ("metric", "mean_points_bps", "points_bps", "points_ppb"):
            document.pop(key, None)
    answering(engine, p="B", q="AC")
    [later] = json.loads(either_way(file, "--json", "--baseline", write(tmp_path, "m.json", **saved)).out)[
        "runs"
    ]
    assert (later["fixed"], later["broken"]) == ([0], [1])


def test_reports_show_points_weights_and_faults(either_way, engine, tmp_path):
    file = write(tmp_path, cases=[graded("p", threshold=0.8), graded("q", threshold=0.8)])
    answering(engine, p="ACX", q="BC")
    shown = either_way(file, "--junit", "out.xml").out
    failure = (
        'contains "B" (weight 2); fault found: contains "X" (weight -3) [16.66% of the points, needs 80%]'
    )
    assert f"FAIL  {failure}" in shown
    assert "95% interval     Mean points" in shown
    assert "Case 2" not in shown
    first, second = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    assert (first.find("failure").get("message"), second.find("failure")) == (failure, None)
    assert second.findtext("system-out") == '83.33% of the points, needs 80%\nmissed: contains "A"'


def test_a_plain_suite_is_shown_no_points(either_way, engine, tmp_path):
    answering(engine, p="A")
    file = write(tmp_path, cases=[{"input": "p", "assertions": [has("A"), has("B")]}])
    assert "points" not in either_way(file, "--junit", "out.xml").out + (tmp_path / "out.xml").read_text()


def test_contexts_reasons_and_tracebacks_are_shown_only_where_outputs_are(api):
    done = run(api, create(api, 1), include_output=True)
    assert (done["results"][0]["context"], done["results"][0]["checks"]) == (None, [])
    check = Assertion("python", json.dumps({"file": "checks.py:polite", "config": {"hidden": 1}}))
    done["results"][0] |= {
        "context": ["SECRET page"],
        "checks": [{"index": 0, "degree": 0.4, "reason": "SECRET\nb"}],
    }
    outcome = Outcome(
        "app", None, SuiteDraft((Task("Hi", (check,)),), Settings()), RunResult.from_document(done)
    )
    outcomes = Outcomes(
        "Shop", [outcome, replace(outcome, run=None, refusal="No.", traceback="SECRET <line>")]
    )
    shown = list(text.case_lines(outcomes, show_output=True))
    assert shown[3:6] == [
        "    | context: SECRET page",
        "    | the check checks.py:polite gave 0.4: SECRET",
        "    | b",
    ]
    page = html_report.document(outcomes)
    assert (page.count("SECRET"), "SECRET &lt;line&gt;</pre>" in page, "config" in page) == (3, True, False)
    quiet = (junit.document(outcomes), json_report.document(outcomes, show_output=False), outcome)
    assert "SECRET" not in repr(quiet) + "".join(text.case_lines(outcomes, show_output=False))
    assert json_report.document(outcomes, show_output=True)["runs"][0]["results"] == done["results"]
