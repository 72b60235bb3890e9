"""The portal and the API keep and show weights, thresholds, contexts and the metric."""

import csv
import io

import pytest
from playwright.sync_api import expect

from evals.models import Suite
from tests.evals.html_forms import Form
from tests.evals.runs import create, portal_path, run, suite_body
from tests.evals.test_browser import press, visit  # noqa: F401
from tests.evals.test_points_of_runs import answering, graded, has
from tests.evals.test_portal_uploads import upload
from tests.factories import ModelFactory

pytestmark = pytest.mark.usefixtures("model", "unconfined")

CASE = graded("p", threshold=0.75, context=[" One\r\npassage ", "Two"], tags=["t"])
SCHEMA = {"type": "json_schema", "value": {"type": "object"}, "weight": 0.25}


def kept(api, suite):
    saved = api.get(suite).json()
    return saved["metric"], saved["cases"]


def test_no_edit_copy_upload_or_export_drops_a_key(api, portal):
    case = CASE | {"assertions": [*CASE["assertions"], SCHEMA, {"type": "is_json", "weight": 0}]}
    suite = create(api, [case], metric="mean", variants=[{"name": "a"}, {"name": "b"}])
    before, path = kept(api, suite), portal_path(suite)
    assert (before[0], before[1][0]["context"], before[1][0]["assertions"][3]) == (
        "mean",
        CASE["context"],
        has("X", -3),
    )
    for page in ("cases/0", "settings", "variants/1"):
        assert Form.at(portal, f"{path}/{page}").post().status_code == 302
    assert api.put(suite, api.get(suite).json()).json()["revision"] == 1
    exported = portal.get(f"{path}/suite.json").text
    assert Form(portal, upload(portal, {"suite.json": exported})).post().status_code == 302
    ModelFactory(id="other")
    portal.post(f"{path}/copy", {"model": "other"})
    assert [kept(api, f"/v1/evals/{each.id}") for each in Suite.objects.all()] == [before, before]


def test_weights_are_edited_as_yaml_and_a_fault_is_told_beside_its_field(api, portal):
    suite = create(api, [CASE])
    page = f"{portal_path(suite)}/cases/0"
    wrong = {
        "rules": "assertions: [{type: contains, value: A, weight: heavy}]",
        "type": "regex",
        "value": "(",
    }
    refused = Form.at(portal, page).fill(wrong).post()
    assert "assertion 1 weight: expected 0 or a number" in refused.text
    assert refused.context["case"].rows[0].errors
    assert "<option>python" not in refused.text
    Form.at(portal, page).fill(
        {"rules": "assertions: [{type: contains, value: A, weight: 5}]", "value": "B"}
    ).post()
    assert kept(api, suite)[1][0]["assertions"] == [has("A", 5), {"type": "contains", "value": "B"}]


def test_a_grounded_case_needs_a_context_on_a_server(api):
    ModelFactory(id="judge", is_judge=True)
    case = {"input": "p", "assertions": [{"type": "grounded"}]}
    [fault] = api.post("/v1/evals", suite_body([case])).json()["error"]["faults"]
    assert (fault["place"], "no context" in fault["cause"]) == ("case 1", True)
    assert api.post("/v1/evals", suite_body([case | {"context": "A page."}])).status_code == 201


def test_outputs_are_left_out_with_a_warning(api, portal):
    saved = api.post("/v1/evals", suite_body([graded("p", output="SECRET")]))
    assert [each["place"] for each in saved.json()["warnings"]] == ["output"]
    assert "SECRET" not in saved.text + Suite.objects.get().current.canonical_tasks
    suite = "cases: [{input: p, output: A, assertions: [{type: contains, value: A}]}]"
    assert "outputs are left out" in upload(portal, {"held.yaml": suite}).text


def test_pages_and_exports_show_points_and_a_pass_with_a_failed_assertion(api, portal, engine):
    suite = create(api, [CASE], samples=2)
    answering(engine, p="BC")
    first = run(api, suite)["run_id"]
    api.put(suite, suite_body([CASE], samples=2, metric="mean"))
    answering(engine, p="ABCX")
    second, path = run(api, suite)["run_id"], portal_path(suite)
    assert "Sample 2 passed" in (shown := portal.get(f"{path}/runs/{first}").text)
    assert "83.33% of the points, needs 75%" in shown
    compared = portal.get(f"/portal/evals/compare?a={first}&b={second}").text
    for words in ("mean points of <b>83.33% to 50.00%", "Fault found:", "(weight&nbsp;-3)", "33.33 points"):
        assert words in compared
    assert [point.bps for point in portal.get(path).context["chart"].points] == [8333, 5000]
    row = next(csv.DictReader(io.StringIO(portal.get(f"{path}/runs/{second}/results.csv").text)))
    assert (row["points_bps"], row["expected"]) == ("5000", "fault found: contains X (weight -3)")


@pytest.mark.services
def test_a_live_run_shows_points_and_faults(api, engine, page, visit):  # noqa: F811
    answering(engine, p="ABCX")
    visit(create(api, [CASE], metric="mean"))
    press(page, "Run now")
    expect(page.locator("#ending")).to_contain_text("Mean points: 50.00%. 0 of 1 passed")
    expect(page.locator("#results")).to_contain_text("50.00% of the points, needs 75%")
    expect(page.locator("#results li")).to_have_text("Fault found: contains X (weight -3)")
