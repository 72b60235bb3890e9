import csv
import io
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from catalogue.models import Model
from evals.content import Task
from evals.models import Monitor, Run, Suite
from evals.scoring.assertions import Assertion
from tests.engine import Raw
from tests.evals.runs import NDJSON, create, lines, portal_path, run, wrong_on
from tests.factories import ModelFactory, sums

pytestmark = pytest.mark.usefixtures("model")

SETTINGS = {"name": "Mine", "model": "adder", "max_tokens": "64", "temperature": "0", "system": ""}


def hidden_fields(response):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', response.text))


def preview(portal, text, name="capitals.csv", path="/portal/evals/upload"):
    return portal.post(path, {"file": SimpleUploadedFile(name, text.encode())})


def tasks():
    return Suite.objects.get().current.tasks


def test_a_suite_is_written_in_a_form(portal):
    case = {"input": "One\r\nTwo", "type": ["contains_any", "", "is_json"], "value": ["a\r\nb\r\n", "", ""]}
    response = portal.post("/portal/evals/new", SETTINGS | case)
    assert response["location"] == Suite.objects.get().get_absolute_url()
    assert tasks() == (Task("One\nTwo", (Assertion("contains_any", ("a", "b")), Assertion("is_json", ""))),)


def test_a_form_shows_every_fault_and_keeps_what_was_typed(portal):
    sent = {"temperature": "9", "input": "Kept\0", "type": ["regex", ""], "value": ["(?=a)", "orphan"]}
    response = portal.post("/portal/evals/new", SETTINGS | sent)
    assert (response.status_code, Suite.objects.count()) == (400, 0)
    for text in ("from 0 to 2", "NUL", "RE2", "Unknown type", "orphan", "Kept"):
        assert text in response.text


def test_cases_are_added_changed_and_removed_one_at_a_time(api, portal):
    cases = f"{portal_path(create(api, 2))}/cases"
    case = {"input": "New", "type": "min_length", "value": "3"}
    portal.post(f"{cases}/new", case)
    portal.post(f"{cases}/0", case | {"input": "Changed"})
    portal.post(f"{cases}/1", {"remove": ""})
    assert [task.prompt for task in tasks()] == ["Changed", "New"]
    # Each case keeps its address.
    assert "New</textarea>" in portal.get(f"{cases}/2").text
    assert "That case has been deleted" in portal.get(f"{cases}/1").text
    assert (portal.post(f"{cases}/1", case).status_code, portal.get(f"{cases}/3").status_code) == (404, 404)
    found = portal.get(f"{cases}?q=CHANGED").text
    assert f"{cases}/0" in found
    assert f"{cases}/1" not in found


def test_an_edit_from_a_stale_page_and_removing_the_last_case_are_refused(api, portal):
    cases = f"{portal_path(create(api, 2))}/cases"
    stale = hidden_fields(portal.get(f"{cases}/0"))
    portal.post(f"{cases}/0", {"remove": ""})
    assert portal.post(f"{cases}/0", stale | {"remove": ""}).status_code == 409
    assert "at least one case" in portal.post(f"{cases}/1", {"remove": ""}).text
    assert len(tasks()) == 1


def test_saving_a_case_untouched_changes_nothing(api, portal):
    assertions = [{"type": "contains_any", "value": ["a\nb", "c"]}, {"type": "equals", "value": "x\r"}]
    suite = portal_path(create(api, [{"input": "\nOne\r\nTwo\n", "assertions": assertions}]))
    sent = {
        "input": "\r\nOne\r\nTwo\r\n",
        "type": ["contains_any", "equals"],
        "value": ["a\r\nb\r\nc", "x\r\n"],
    }
    assert portal.post(f"{suite}/cases/0", sent).status_code == 302
    assert Suite.objects.get().current.number == 1


def test_a_cases_form_takes_other_keys_as_yaml_and_several_answers_as_lines(api, portal):
    case = portal_path(create(api, 1)) + "/cases/0"
    sent = {"input": "?", "type": "answer", "value": "Paris, France\r\nParis"}
    assert "The keys are other_calls" in portal.post(case, sent | {"rules": "other: true"}).text
    portal.post(case, sent | {"rules": "other_calls: true"})
    portal.post(case, sent | {"input": "Where?"})
    [task] = Suite.objects.get().current.tasks
    assert (task.prompt, task.rules) == ("Where?", '{"other_calls":true}')
    assert task.assertions[0].value == ("Paris, France", "Paris")


def test_an_upload_is_previewed_with_its_warnings_and_then_saved(portal):
    shown = preview(portal, "input,contains,remarks\nCapital of Japan?,Tokyo,\nOf Peru?,Lima,easy\n")
    assert not Suite.objects.exists()
    for text in (
        "2 cases read",
        "Capital of Japan?",
        "left out: remarks",
        'value="capitals"',
    ):
        assert text in shown.text
    refused = portal.post("/portal/evals/upload", hidden_fields(shown) | SETTINGS | {"model": "gone"})
    assert "has no model" in refused.text
    portal.post("/portal/evals/upload", hidden_fields(refused) | SETTINGS)
    assert [task.prompt for task in tasks()] == ["Capital of Japan?", "Of Peru?"]


def test_an_upload_lists_every_fault_by_row(portal):
    response = preview(portal, "input,regex,min_length\nA,(,\nB,,many\nC,,\n")
    assert response.status_code == 400
    assert re.findall(r"<b>(row \d)", response.text) == ["row 2", "row 3", "row 4"]


@pytest.mark.parametrize(
    "sent", [{}, {"packed": "é", "filename": "a.csv"}, {"packed": "AAAA", "filename": "a.csv"}]
)
def test_an_upload_with_no_file_asks_for_one(portal, sent):
    assert "Choose a file" in portal.post("/portal/evals/upload", sent).text


def test_an_exported_suite_can_replace_another_and_a_table_keeps_the_settings(api, portal):
    suite = portal_path(create(api, system="Be brief."))
    exported = portal.get(f"{suite}/suite.json").text
    assert "Be brief." in preview(portal, "input,equals\nA,b", path=f"{suite}/upload").text
    shown = preview(portal, exported, "suite.json", f"{suite}/upload")
    portal.post(f"{suite}/upload", hidden_fields(shown) | SETTINGS)
    assert (Suite.objects.get().name, len(tasks())) == ("Mine", 3)


def test_a_suite_is_renamed_copied_for_another_model_and_deleted(api, portal):
    ModelFactory(id="other")
    suite = portal_path(create(api))
    portal.post(f"{suite}/settings", SETTINGS)
    portal.post(f"{suite}/copy", {"model": "other"})
    portal.post(f"{suite}/delete")
    copy = Suite.objects.get()
    assert (copy.name, copy.model, copy.current.max_tokens, copy.current.total) == ("Mine", "other", 64, 3)


def test_a_run_starts_only_within_the_ceiling_that_the_page_showed(api, portal):
    suite = portal_path(create(api))
    shown = hidden_fields(portal.get(suite))
    *cases, last = lines(portal.post(f"{suite}/run", shown, headers=NDJSON))
    assert {(case["input"], case["output"]) for case in cases} == {
        (f"What is {n} + 1?", str(n + 1)) for n in range(3)
    }
    assert last["ceiling_micro_usd"] == int(shown["ceiling"])

    Model.objects.update(completion_price=3_000_000)
    shown["after"] = last["run_id"]
    assert (
        "ceiling has risen"
        in portal.get(portal.post(f"{suite}/run", shown, headers=NDJSON).json()["location"]).text
    )
    assert "ceiling has risen" in portal.post(f"{suite}/run", shown, follow=True).text
    assert Run.objects.count() == 1


def test_a_background_run_shows_its_progress_and_can_be_cancelled(api, portal):
    suite = portal_path(create(api))
    page = portal.post(f"{suite}/run", hidden_fields(portal.get(suite)))["location"]
    assert "Cancel run" in portal.get(page).text
    assert "queued" in portal.get(f"{page}/progress").text
    assert "The run was cancelled" in portal.post(f"{page}/cancel", follow=True).text


def test_history_and_comparison_show_what_broke(api, portal, engine):
    suite = create(api, 4)
    engine.reply = wrong_on(0)
    a = run(api, suite)["run_id"]
    engine.reply = Raw(status=400)
    run(api, suite)
    engine.reply = wrong_on(0, 2)
    b = run(api, suite)["run_id"]

    def numbers(path):
        return re.findall(r"What is (\d) \+ 1", portal.get(path).text)

    overview = portal.get(portal_path(suite)).text
    assert (overview.count("<circle"), overview.count('class="cross"')) == (2, 1)
    assert "Regression" in portal.get("/portal/evals").text
    assert numbers(f"{portal_path(suite)}/runs/{b}?show=failures") == ["0", "2"]
    compared = f"/portal/evals/compare?a={a}&b={b}&show="
    assert [numbers(compared + show) for show in ("all", "failures", "differences")] == [
        list("0123"),
        ["0", "2"],
        ["2"],
    ]
    assert portal.get("/portal/evals/compare").text.count(" selected") == 2


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t=1", "＝1"])
def test_an_export_holds_no_formula(api, portal, text):
    suite = create(api, [{"input": text, "assertions": [{"type": "equals", "value": "=2"}]}])
    run_id = run(api, suite)["run_id"]
    for path in (
        f"{portal_path(suite)}/runs/{run_id}/results.csv",
        f"/portal/evals/compare.csv?a={run_id}&b={run_id}",
    ):
        (row,) = csv.DictReader(io.StringIO(portal.get(path).content.decode("utf-8-sig")))
        assert row["input"] == f"'{text}"
    assert (
        portal.get(f"{portal_path(suite)}/runs/{run_id}/results.json").json()["results"][0]["input"] == text
    )


def test_history_is_exported(api, portal):
    suite = create(api)
    answer = run(api, suite)
    (row,) = csv.DictReader(io.StringIO(portal.get(f"{portal_path(suite)}/history.csv").text))
    assert (row["run_id"], row["pass_rate"], row["regression"]) == (answer["run_id"], "1.0", "false")
    assert portal.get(f"{portal_path(suite)}/history.json").json() == api.get(f"{suite}/runs").json()


def test_users_text_stays_text_in_every_page(api, portal):
    text = "</textarea><script>alert(1)</script>"
    suite = create(
        api, [{"input": text, "assertions": [{"type": "contains", "value": text}]}], name=text, system=text
    )
    run_id, page = run(api, suite)["run_id"], portal_path(suite)
    tails = ("", "/cases", "/cases/0", "/settings", "/monitor", "/upload", f"/runs/{run_id}")
    for path in (
        "/portal/evals",
        f"/portal/evals/compare?a={run_id}&b={run_id}",
        *(page + tail for tail in tails),
    ):
        html = portal.get(path).text
        assert "&lt;script&gt;alert" in html
        assert "<script>alert" not in html


def test_a_monitor_is_set_and_stopped_in_a_form(api, portal):
    page = f"{portal_path(create(api))}/monitor"
    refused = portal.post(page, {"schedule": "daily", "budget": "-1"})
    assert "not a cron schedule" in refused.text
    assert "plain number" in refused.text
    assert (
        "$0.00 of $2.50" in portal.post(page, {"schedule": "0 6 * * *", "budget": "$2.5"}, follow=True).text
    )
    portal.post(f"{page}/stop")
    assert not Monitor.objects.exists()


def test_the_list_and_the_history_take_a_fixed_number_of_queries(api, portal):
    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            portal.get(path)
        return len(captured)

    suite = create(api, 1)
    run(api, suite)
    before = queries("/portal/evals"), queries(portal_path(suite))
    for _ in range(2):
        run(api, suite), run(api, create(api, 1))
    assert (queries("/portal/evals"), queries(portal_path(suite))) == before


def test_a_large_suite_is_shown_a_page_at_a_time(api, portal):
    html = portal.get(f"{portal_path(create(api, sums(120)))}/cases?page=3").text
    assert re.findall(r"What is (\d+)", html) == [str(n) for n in range(100, 120)]


def test_a_form_needs_its_csrf_token(api, account):
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(account)
    assert strict.post(f"{portal_path(create(api))}/run", {"ceiling": 10**9}).status_code == 403


def test_cases_are_numbered_from_one_as_in_the_commands_report(api, portal):
    suite = create(api, 2)
    path, run_id = portal_path(suite), run(api, suite)["run_id"]
    for page in (f"{path}/cases", f"{path}/runs/{run_id}"):
        assert re.findall(r'data-label="Case">(\d+)</td>', portal.get(page).text) == ["1", "2"]
    assert "<h2>Case 1</h2>" in portal.get(f"{path}/cases/0").text
