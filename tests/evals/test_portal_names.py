"""The portal never gives an account two suites of one name and model."""

import json

import pytest

from catalogue.models import Alias
from evals.models import Suite
from tests.evals.html_forms import Form
from tests.evals.runs import create, portal_path, run, suite_body
from tests.evals.test_portal_uploads import upload
from tests.factories import AccountFactory, ApiClient, ModelFactory

pytestmark = pytest.mark.usefixtures("model")

TABLE = "input,equals\nHi,Hello\n"


def test_an_upload_replaces_its_namesake_and_keeps_the_history(api, portal):
    suite = create(api)
    first = run(api, suite)["run_id"]
    shown = upload(portal, {"a.json": json.dumps(suite_body(5))})
    assert "Saving replaces that suite, and keeps its history" in shown.text
    assert Form(portal, shown).post()["location"] == portal_path(suite)
    assert (Suite.objects.get().current.total, run(api, suite)["baseline_run_id"]) == (5, first)


def test_a_table_named_as_a_suite_keeps_its_settings(api, portal):
    create(api, system="Be brief.")
    Form(portal, upload(portal, {"Sums.csv": TABLE})).post()
    assert (Suite.objects.get().current.total, Suite.objects.get().current.system) == (1, "Be brief.")


def test_a_name_typed_in_the_preview_replaces_nothing_until_that_has_been_said(api, portal):
    create(api, system="Be brief.")
    warned = Form(portal, upload(portal, {"a.csv": TABLE})).fill({"name": "Sums"}).post()
    assert "Saving replaces that suite" in warned.text
    assert "Be brief.</textarea>" in warned.text
    assert Suite.objects.get().current.total == 3
    Form(portal, warned).post()
    assert (Suite.objects.get().current.total, Suite.objects.get().current.system) == (1, "Be brief.")


def test_a_model_chosen_in_the_preview_brings_its_suites_settings_beside_those_that_were_typed(api, portal):
    ModelFactory(id="other")
    older = create(api, model="other", max_tokens=7, system="Theirs", samples=2)
    create(api, max_tokens=9)
    preview = Form(portal, upload(portal, {"Sums.csv": TABLE}))
    Form(portal, preview.fill({"model": "other", "system": "Mine"}).post()).post()
    saved = api.get(older).json()
    assert [saved[key] for key in ("total", "max_tokens", "samples", "system")] == [1, 7, 2, "Mine"]


def test_another_name_in_the_preview_makes_a_separate_suite(api, portal):
    create(api)
    Form(portal, upload(portal, {"Sums.csv": TABLE})).fill({"name": "Other"}).post()
    assert {(suite.name, suite.current.total) for suite in Suite.objects.all()} == {("Sums", 3), ("Other", 1)}


def test_a_new_suite_a_rename_and_a_copy_are_refused_with_a_link(api, portal):
    name = "<i>Sums</i>"
    taken, other = portal_path(create(api, name=name)), portal_path(create(api, name="Other"))
    refusals = [
        Form.at(portal, "/portal/evals/new").fill({"name": name, "input": "Hi", "value": "x"}).post(),
        Form.at(portal, f"{other}/settings").fill({"name": name}).post(),
        Form(portal, upload(portal, {"a.csv": TABLE}, path=f"{other}/upload")).fill({"name": name}).post(),
        portal.post(f"{taken}/copy", {"model": "adder"}, follow=True),
    ]
    for refused in refusals:
        assert f'You already have <a href="{taken}">“&lt;i&gt;Sums&lt;/i&gt;” on adder</a>' in refused.text
    assert sorted(Suite.objects.values_list("name", flat=True)) == [name, "Other"]


def test_twins_made_by_the_api_can_be_edited_and_anothers_name_is_free(api, portal):
    older, _ = portal_path(create(api)), create(api)
    create(ApiClient(AccountFactory()), name="Theirs")
    assert Form.at(portal, f"{older}/settings").fill({"samples": "2"}).post().status_code == 302
    assert Form.at(portal, f"{older}/settings").fill({"name": "Theirs"}).post().status_code == 302


def test_a_list_of_models_starts_on_one_that_is_not_the_judge(api, portal):
    Alias.objects.create(name="a-grader", model=ModelFactory(id="aaa", is_judge=True))
    assert Form.at(portal, "/portal/evals/new")["model"] == ["adder"]
    assert Form(portal, upload(portal, {"a.csv": TABLE}))["model"] == ["adder"]
    ModelFactory(id="other")
    assert portal.get(f"{portal_path(create(api))}/settings").context["model_of_copy"] == "other"
