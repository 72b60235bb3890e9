"""What was typed or chosen is what is saved, and what has wider effects asks first."""

import html
import json

import pytest
from django.contrib.auth.models import Group

from arena.models import Suite as PublicSuite
from catalogue.models import Model, Route
from evals.models import Run, Suite
from receipts.ledger.balances import add_credit
from receipts.models import Receipt, Share
from tests.admin.browsing import upload
from tests.arena.challenge_helpers import JUDGED, add_judge, publish_challenge
from tests.arena.seals.scenes import in_days
from tests.evals.runs import create, portal_path, run
from tests.factories import AccountFactory, ModelFactory, publish_suite, run_pass, sums
from tests.forms.site import PASSWORD, Browser, form_on

pytestmark = pytest.mark.database


def page_of(suite):
    return f"/admin/arena/suite/{suite.pk}/change/"


def published():
    return PublicSuite.objects.get()


def words(page):
    return html.unescape(page.text)


def test_a_file_leaves_the_settings_that_it_does_not_state_and_those_that_were_cleared(tab):
    suite = publish_suite(max_tokens=7, temperature="0.5", system="Old", trim=True, roster=["adder"])
    document = {"name": "New", "temperature": 0, "system": "File's", "trim": True, "roster": ["adder"]}
    file = upload("a.json", json.dumps(document | {"tasks": sums(5)}))
    tab.send(tab.form(page_of(suite)), file=file, system="", trim=[], roster=[])
    policy = published().current
    assert policy.terms["settings"].items() >= {"max_tokens": 7, "temperature": "0", "trim": False}.items()
    assert (published().name, policy.system, policy.terms["total"]) == ("New", "", 5)
    assert not published().roster.exists()


def test_a_value_that_is_cleared_in_a_preview_beats_the_file_s(tab):
    document = {"system": "File's", "extract": "(.*)", "parameters": {"seed": 1}, "cases": sums(1)}
    preview = tab.send(tab.form("/portal/evals/upload"), file=upload("a.json", json.dumps(document)))
    tab.send(form_on(preview), system="", extract="", parameters="")
    settings = Suite.objects.get().current.settings
    assert (settings.system, settings.extract, settings.parameters) == (None, None, None)


def test_a_challenge_that_is_closed_and_opened_again_has_its_settings(tab):
    suite = publish_challenge(payer="sponsored", max_skill_bytes=99, runs_per_day=3, sponsor_budget_usd="7")
    rules = suite.current.terms["challenge"]
    tab.send(tab.form(page_of(suite)), mode="")
    assert (published().current.terms["challenge"], tab.form(page_of(suite))["mode"]) == (None, [""])
    tab.send(tab.form(page_of(suite)), mode="pinned")
    assert published().current.terms["challenge"] == rules
    assert (published().runs_per_day, published().sponsor_budget_micro_usd) == (3, 7_000_000)


def test_an_assertion_row_that_was_left_empty_is_ignored_unless_it_needs_no_value(api, tab):
    form = tab.form(f"{portal_path(create(api, 1))}/cases/0")
    tab.send(
        form, type=["contains", "number", "", "contains_any", "is_json"], value=["", "1", " ", "\r\n", ""]
    )
    assert [item.type for item in Suite.objects.get().current.tasks[0].assertions] == ["number", "is_json"]


def test_a_rerun_is_of_the_chosen_model_and_is_listed_under_its_own_run_only(tab):
    ModelFactory(id="other")
    publish_suite(roster=["adder", "other"])
    first, second = (f"/portal/reruns/{each.id}" for each in run_pass())
    quoted = tab.send(tab.form(first), chosen="other")
    assert ("nothing has started" in quoted.text, Run.objects.count()) == (True, 0)
    tab.send(form_on(quoted))
    assert (Run.objects.get().model, Suite.objects.get().name[:23]) == ("other", "Rerun of adder on Sums ")
    assert ["Your past reruns" in tab.get(path).text for path in (first, second)] == [True, False]


@pytest.mark.parametrize(
    ("budget", "credit", "cause"), [("0.0001", 0, "allows none"), ("1", -(10**7), "Your credit")]
)
def test_a_monitor_that_cannot_pay_for_a_run_does_not_read_on(api, tab, owner, budget, credit, cause):
    page = portal_path(create(api))
    assert "The monitor is on" in tab.send(tab.form(f"{page}/monitor"), budget="1").text
    if credit:
        add_credit(owner, credit)
    shown = tab.send(tab.form(f"{page}/monitor"), budget=budget).text
    assert ("The monitor is set, but cannot run" in shown, cause in shown) == (True, True)
    assert (cause in tab.get(page).text, "next scheduled run" in tab.get(page).text) == (True, False)


def test_deleting_a_model_says_what_follows_alone_or_among_others(api, tab):
    add_judge()
    publish_suite(
        roster=["adder"],
        tasks=JUDGED,
        challenge={"mode": "pinned", "models": ["adder"], "sponsor_budget_usd": 1},
    )
    create(api)
    alone = words(tab.get("/admin/catalogue/model/adder/delete/"))
    chosen = {"action": "delete_selected", "_selected_action": ["adder", "grader"], "index": 0}
    several = tab.send(tab.form("/admin/catalogue/model/"), **chosen)
    for said in (
        "leaves the roster of “Sums”",
        "“Sums” allows only adder",
        "Private suites that name adder (1)",
    ):
        assert (said in alone, said in words(several)) == (True, True)
    assert ("“Sums” is judged by grader" in words(several), "object (" in alone) == (True, False)
    tab.send(form_on(several))
    assert not Model.objects.exists()


def test_a_new_pin_that_breaks_the_roster_asks_its_author_first(house, model):
    ModelFactory(id="other")
    author = AccountFactory(username="author", password=PASSWORD, is_staff=True)
    author.groups.add(Group.objects.get())
    suite = publish_suite(roster=["adder"], challenge={"mode": "pinned", "models": ["adder"]})
    PublicSuite.objects.update(author=author)
    (tab := Browser()).sign_in(name="author")
    asked = tab.send(tab.form(page_of(suite)), models=["other"])
    assert ("Every pass will skip" in asked.text, published().current.version) == (True, 1)
    tab.send(form_on(asked))
    assert published().current.version == 2


def test_a_rename_asks_first_only_if_it_would_start_a_new_policy(tab):
    suite = publish_challenge()
    tab.send(tab.form(page_of(suite)), name="Second")
    Route.objects.update(upstream_model="newer")
    asked = tab.send(tab.form(page_of(suite)), name="Third")
    assert "version 2, because the pinned model's route or settings changed" in words(asked)
    assert (published().name, published().current.version) == ("Second", 1)
    tab.send(form_on(asked))
    assert (published().name, published().current.version) == ("Third", 2)


def test_sharing_a_receipt_asks_first(api, tab):
    run(api, create(api, 1))
    path = f"/portal/receipts/{Receipt.objects.get().request_id}/share"
    assert f'<form action="{path}">' in tab.get("/portal/receipts").text
    assert ("cannot be undone" in tab.get(path).text, Share.objects.count()) == (True, 0)
    tab.send(tab.form(path))
    assert Share.objects.count() == 1


def preview(tab, document, form=None, **typed):
    file = upload("a.json", json.dumps({"slug": "mine", "tasks": sums(2)} | document))
    return form_on(tab.send(form or tab.form("/admin/arena/suite/add/"), file=file, _preview="", **typed))


def test_a_second_file_takes_the_place_of_the_first_and_leaves_what_was_typed(tab):
    first = preview(tab, {"system": "First", "max_tokens": 7, "name": "First"}, temperature="1")
    assert (first["system"], first["max_tokens"], first["temperature"]) == (["First"], ["7"], ["1"])
    second = preview(tab, {"max_tokens": 9, "name": "Second", "tasks": sums(3)}, first, name="Typed")
    shown = [second[name] for name in ("system", "max_tokens", "temperature", "name")]
    assert shown == [[""], ["9"], ["1"], ["Typed"]]
    tab.send(second)
    policy = published().current
    assert (published().name, policy.system, policy.terms["total"]) == ("Typed", "", 3)


@pytest.mark.parametrize("between", [{"file": "{broken"}, {"packed": []}], ids=["a broken file", "unticked"])
def test_a_corrected_file_takes_the_place_of_the_first(tab, between):
    form = preview(tab, {"system": "First", "max_tokens": 7})
    if "file" in between:
        form, between = form_on(tab.send(form, file=upload("a.json", between["file"]))), {}
    tab.send(preview(tab, {"max_tokens": 9, "tasks": sums(3)}, form, **between))
    terms = (policy := published().current).terms
    assert (policy.system, terms["settings"]["max_tokens"], terms["total"]) == ("", 9, 3)


@pytest.mark.parametrize("seal", [{}, {"sealed_until": in_days(9)}], ids=["plain", "refused"])
def test_a_file_that_is_unticked_takes_its_values_with_it(tab, seal):
    form = tab.form(page_of(publish_suite(system="Old")))
    form = preview(tab, {"slug": "sums", "system": "New", "tasks": sums(7)} | seal, form, name="Typed")
    form = form_on(tab.send(form, packed=[]))
    assert (form["system"], form["sealed_until"], form["name"]) == (["Old"], [""], ["Typed"])
    tab.send(form)
    assert (published().name, published().current.version) == ("Typed", 1)


@pytest.mark.parametrize(("then", "total"), [({}, 1), ({"tasks": ""}, 2)], ids=["kept", "emptied"])
def test_tasks_that_are_typed_beside_a_new_file_are_not_dropped(tab, then, total):
    typed = json.dumps(sums(1))
    file = upload("a.json", json.dumps({"slug": "mine", "tasks": sums(2)}))
    refused = tab.send(tab.form("/admin/arena/suite/add/"), file=file, tasks=typed)
    assert ("and the file has tasks too" in refused.text, form_on(refused)["tasks"]) == (True, [typed])
    assert not PublicSuite.objects.exists()
    tab.send(form_on(refused), **then)
    assert published().current.terms["total"] == total


def test_a_programs_file_replaces_the_tasks_that_it_posts(tab):
    file = upload("a.json", json.dumps({"slug": "mine", "tasks": sums(2)}))
    tab.send(tab.form("/admin/arena/suite/add/"), file=file, tasks=json.dumps(sums(1)), _stamp=[])
    assert published().current.terms["total"] == 2


def test_a_preview_under_another_name_keeps_the_settings_that_it_shows(api, tab):
    create(api, system="Be brief.", max_tokens=7)
    page = tab.send(tab.form("/portal/evals/upload"), file=upload("Sums.csv", "input,equals\nHi,Hello\n"))
    tab.send(form_on(tab.send(form_on(page), requote="", name="Other")))
    saved = Suite.objects.get(name="Other").current
    assert (saved.system, saved.max_tokens) == ("Be brief.", 7)


@pytest.mark.parametrize("most_chars", [100, 10_000], ids=["tasks too large to show", "tasks shown"])
def test_a_file_that_is_previewed_is_published_exactly(tab, monkeypatch, most_chars):
    monkeypatch.setattr("arena.admin.suite_form.MAX_EDITED_CHARS", most_chars)
    ModelFactory(id="other")
    rules = {"mode": "allowlist", "models": ["other", "adder"]}
    document = {"slug": "sums", "system": "a\r\nb\n", "extract": "(a)\n", "trim": True, "challenge": rules}
    form = preview(tab, document | {"tasks": sums(4)}, tab.form(page_of(publish_suite(tasks=sums(1)))))
    assert ("What is 3" in "".join(form["tasks"])) is (most_chars > 100)
    tab.send(form)
    assert (policy := published().current).version == 2
    assert publish_suite(**document, tasks=sums(4)).current == policy


def test_a_draft_skill_outlives_a_visit_to_the_keys_and_a_reload(tab):
    path = f"/arena/challenges/{publish_challenge().slug}/run"
    tab.send(tab.form(path), skill="My long draft", keys="")
    assert [tab.form(path)["skill"] for _ in range(2)] == [["My long draft"]] * 2
