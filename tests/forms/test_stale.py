"""A form is opened, its subject is changed elsewhere, and the form is sent."""

import html
import json
import re

import pytest
from django.utils import timezone

from arena.admin import suite_form
from arena.models import Run as PublicRun
from arena.models import Suite as PublicSuite
from catalogue.models import Alias, Model, Route
from evals.models import Alert, Monitor, Run, SavedSkill, Suite
from evals.runs import lifecycle
from evals.suites.skills import save_skill
from sable.accounts.models import Account
from tests.admin.browsing import upload
from tests.arena.challenge_helpers import publish_challenge
from tests.evals.runs import create, portal_path, suite_body
from tests.evals.support_bot import REFUND
from tests.factories import ModelFactory, publish_suite, run_pass, sums
from tests.forms.site import form_on

STRICT = REFUND | {"function": REFUND["function"] | {"strict": True}}
OTHER_TOOL = {"type": "function", "function": {"name": "other"}}


def changes(page):
    notice = re.search(r'id="form-notice".*?</div>', page.text, re.S)[0]
    return [html.unescape(re.sub("<.*?>", "", item)) for item in re.findall("<li>(.*?)</li>", notice, re.S)]


def prompts():
    return [task.prompt for task in Suite.objects.get().current.tasks]


def test_a_closed_account_stays_closed_and_the_typed_edit_is_then_saved(tab, account):
    Account.objects.filter(pk=account.pk).update(is_superuser=True)
    form = tab.form(f"/admin/accounts/account/{account.pk}/change/")
    closed = {"is_active": False, "is_superuser": False, "monthly_cap_micro_usd": 0, "name_withdrawn": True}
    Account.objects.filter(pk=account.pk).update(**closed)
    page = tab.send(form, email="new@example.org")
    assert (page.status_code, Account.objects.get(pk=account.pk).email) == (409, "")
    assert set(changes(page)) == {
        "Active: not ticked",
        "Operator: not ticked",
        "Monthly cap in USD: 0.00",
        "Name withdrawn: ticked",
    }
    tab.send(form_on(page))
    assert Account.objects.filter(pk=account.pk, email="new@example.org", **closed).exists()


def test_an_arena_suite_keeps_its_newer_budget_runs_and_roster(tab):
    rules = {"mode": "open", "payer": "sponsored", "sponsor_budget_usd": "50", "runs_per_day": 9}
    form = tab.form(f"/admin/arena/suite/{publish_suite(challenge=rules, roster=['adder']).pk}/change/")
    publish_suite(challenge=rules | {"sponsor_budget_usd": "1", "runs_per_day": 2}, roster=[])
    page = tab.send(form, name="Renamed")
    assert changes(page) == [
        "Roster: empty",
        "Sponsor budget in USD: 1.00",
        "Runs a day: 2",
    ]
    tab.send(form_on(page))
    suite = PublicSuite.objects.get()
    assert (suite.name, suite.sponsor_budget_micro_usd, suite.runs_per_day) == ("Renamed", 1_000_000, 2)
    assert not suite.roster.exists()


def test_a_field_that_both_changed_keeps_what_was_typed_and_says_what_it_would_replace(tab, owner):
    skill = save_skill(owner, "Brief", "First")
    form = tab.form(f"/portal/skills/{skill.pk}")
    save_skill(owner, "Renamed", "Theirs", editing=skill)
    page = tab.send(form, text="Mine")
    assert changes(page)[0] == "Name: Renamed"
    assert changes(page)[1].startswith("Instructions: Theirs (The form still has what you typed")
    tab.send(form_on(page))
    assert list(SavedSkill.objects.values_list("name", "text")) == [("Renamed", "Mine")]


def test_a_form_whose_subject_was_deleted_shows_what_was_typed_and_revives_nothing(tab, owner):
    form = tab.form(f"/portal/skills/{save_skill(owner, 'Brief', 'First').pk}")
    SavedSkill.objects.all().delete()
    page = tab.send(form, text="Long <work>")
    assert ("That has been deleted" in page.text, "Long &lt;work&gt;</textarea>" in page.text) == (True, True)
    assert (page.status_code, SavedSkill.objects.count()) == (409, 0)


def test_a_skill_that_was_rewritten_is_not_deleted_unseen(tab, owner):
    skill = save_skill(owner, "Brief", "First")
    form = tab.form(f"/portal/skills/{skill.pk}/delete")
    save_skill(owner, "Brief", "Second", editing=skill)
    assert (changes(tab.send(form)), SavedSkill.objects.count()) == (["Instructions: Second"], 1)


@pytest.mark.parametrize("added", [False, True])
def test_routes_that_were_replaced_are_kept_beside_one_that_is_typed(tab, added):
    form = tab.form("/admin/catalogue/model/adder/change/")
    Route.objects.all().delete()
    Route.objects.create(model_id="adder", engine_id="loopback", upstream_model="newer")
    row = {"TOTAL_FORMS": 2, "1-id": "", "1-engine": "loopback", "1-upstream_model": "mine", "1-position": 1}
    typed = {f"routes-{name}": value for name, value in (row | {"0-DELETE": "on"}).items()} if added else {}
    page = tab.send(form, name="Renamed", **typed)
    assert changes(page)[0].startswith("Routes: newer on loopback")
    assert "errornote" not in page.text
    tab.send(form_on(page))
    assert [route.upstream_model for route in Route.objects.all()] == ["newer", *["mine"] * added]
    assert Model.objects.get().name == "Renamed"


def test_settings_take_the_newer_tools_and_limit_and_a_new_case_is_no_conflict(api, tab):
    path = create(api)
    form = tab.form(f"{portal_path(path)}/settings")
    api.put(path, suite_body(4, max_tokens=77, tools=[REFUND]))
    page = tab.send(form, system="Mine")
    assert changes(page) == ["Token limit: 77", "The list of tools: refund"]
    api.put(path, suite_body(5, max_tokens=77, tools=[REFUND]))
    tab.send(form_on(page))
    saved = api.get(path).json()
    assert (saved["system"], saved["max_tokens"], saved["tools"]) == ("Mine", 77, [REFUND])
    assert len(saved["cases"]) == 5


def test_rows_that_were_left_alone_do_not_undo_newer_ones(tab):
    for position, name in enumerate(("second", "third"), 1):
        Route.objects.create(model_id="adder", engine_id="loopback", upstream_model=name, position=position)
    form = tab.form("/admin/catalogue/model/adder/change/")
    Route.objects.filter(position=1).update(upstream_model="newer")
    Route.objects.filter(position=2).delete()
    tab.send(form_on(tab.send(form, **{"routes-0-upstream_model": "mine"})))
    assert [route.upstream_model for route in Route.objects.all()] == ["mine", "newer"]


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("newer", [[STRICT], [REFUND, OTHER_TOOL], None])
def test_tools_that_were_left_alone_do_not_undo_newer_ones_in_either_view(api, tab, as_json, newer):
    form = tab.form(f"{portal_path(path := create(api, tools=[REFUND]))}/settings")
    if as_json:
        form = form_on(tab.send(form, edit="text tools"))
    api.put(path, suite_body(tools=newer))
    page = tab.send(form, system="Mine", response_format="json_object")
    if page.status_code == 409:  # rows have no field for `strict`, so they could not have undone it
        tab.send(form_on(page))
    assert (api.get(path).json().get("tools"), api.get(path).json()["system"]) == (newer, "Mine")


def test_typed_tasks_outlive_their_suite_becoming_too_large_to_edit(tab, monkeypatch):
    monkeypatch.setattr(suite_form, "MAX_EDITED_CHARS", 1000)
    form = tab.form(f"/admin/arena/suite/{publish_suite().pk}/change/")
    publish_suite(tasks=sums(30))
    tab.send(form_on(tab.send(form, name="Renamed")))
    assert PublicSuite.objects.filter(name="Renamed").get().current.terms["total"] == 30
    assert form_on(tab.send(form, tasks=json.dumps(sums(1))))["tasks"] == [json.dumps(sums(1))]
    form = tab.form(form.page)
    publish_suite(tasks=sums(2))
    tab.send(form_on(tab.send(form, name="Again")))
    assert PublicSuite.objects.filter(name="Again").get().current.terms["total"] == 2


def test_a_suite_that_is_saved_while_it_is_being_deleted_stays(api, tab, monkeypatch):
    page, delete = portal_path(path := create(api)), lifecycle.delete_suite
    monkeypatch.setattr(
        lifecycle,
        "delete_suite",
        lambda *given, **more: (api.put(path, suite_body(4)), delete(*given, **more)),
    )
    tab.send(tab.form(f"{page}/settings", f"{page}/delete"))
    assert len(prompts()) == 4


def test_an_edit_does_not_land_on_the_case_that_took_its_place(api, tab):
    form = tab.form(f"{portal_path(path := create(api))}/cases/1")
    api.put(path, suite_body(others := [sums(4)[place] for place in (0, 2, 3)]))
    tab.send(form_on(tab.send(form, input="Mine")))
    assert prompts() == [*(case["prompt"] for case in others), "Mine"]


def test_a_page_that_back_shows_again_has_no_conflict_with_its_own_save(api, tab):
    page = portal_path(path := create(api, max_tokens=40))
    settings, case = tab.form(f"{page}/settings"), tab.form(f"{page}/cases/0")
    for typed in ("50", "60", "40"):
        tab.send(settings, max_tokens=typed)
        tab.send(case, input=typed)
        assert (api.get(path).json()["max_tokens"], prompts()[0]) == (int(typed), typed)
    api.put(path, suite_body(max_tokens=7))
    assert changes(tab.send(settings, system="Mine")) == ["Token limit: 7"]


def test_a_suite_that_has_grown_is_not_deleted_unseen(api, tab):
    page = portal_path(path := create(api))
    form = tab.form(f"{page}/settings", f"{page}/delete")
    api.put(path, suite_body(4))
    assert (changes(tab.send(form)), len(prompts())) == (["The suite: revision 2, with 4 cases"], 4)


def test_a_case_that_has_moved_is_saved_where_it_is_now(api, tab):
    form = tab.form(f"{portal_path(path := create(api))}/cases/2")
    api.put(path, suite_body(sums(3)[1:]))
    tab.send(form, input="Mine")
    assert prompts() == ["What is 1 + 1?", "Mine"]


@pytest.mark.parametrize("index", [0, 2])
def test_a_case_that_has_gone_comes_back_as_a_new_one_and_replaces_no_other(api, tab, index):
    form = tab.form(f"{portal_path(path := create(api))}/cases/{index}")
    api.put(path, suite_body(others := [case for place, case in enumerate(sums(3)) if place != index]))
    assert "Saving adds this as a new case" in changes(tab.send(form, remove=""))[0]
    tab.send(form_on(tab.send(form, input="Mine")))
    assert prompts() == [*(case["prompt"] for case in others), "Mine"]


def test_a_case_keeps_the_other_tab_s_assertion_beside_the_typed_input(api, tab):
    form = tab.form(f"{portal_path(path := create(api, 1))}/cases/0")
    api.put(
        path, suite_body([sums(1)[0] | {"assertions": [{"type": "number", "value": "1"}], "tags": ["a"]}])
    )
    page = tab.send(form, input="Mine")
    assert changes(page) == ["Assertions: number 1", "Tags: a"]
    tab.send(form_on(page))
    [task] = Suite.objects.get().current.tasks
    assert (task.prompt, task.assertions[0].type, task.tags) == ("Mine", "number", ("a",))


def test_a_variant_is_found_by_its_name_and_not_by_its_place(api, tab):
    variants = [{"name": name, "system": name} for name in "abc"]
    form = tab.form(f"{portal_path(path := create(api, variants=variants))}/variants/1")
    api.put(path, suite_body(variants=variants[1:]))
    tab.send(form, system="Mine")
    assert api.get(path).json()["variants"] == [{"name": "b", "system": "Mine"}, variants[2]]


def test_a_file_does_not_replace_cases_or_settings_that_came_after_its_preview(api, tab):
    form = tab.form(f"{portal_path(path := create(api))}/upload")
    preview = tab.send(form, file=upload("a.csv", "input,equals\nHi,Hello\n"))
    api.put(path, suite_body(4, system="Theirs"))
    page = tab.send(form_on(preview))
    assert changes(page) == [
        "System message: Theirs",
        "The suite: revision 2, with 4 cases. Saving replaces those cases, and any edit of them.",
    ]
    assert len(prompts()) == 4
    tab.send(form_on(page))
    assert (prompts(), api.get(path).json()["system"]) == (["Hi"], "Theirs")


def test_a_stopped_monitor_stays_stopped(api, tab):
    path = create(api)
    api.put(f"{path}/monitor", {"schedule": "0 * * * *", "monthly_budget_micro_usd": 10**6})
    form = tab.form(f"{portal_path(path)}/monitor")
    api.delete(f"{path}/monitor")
    page = tab.send(form, budget="$2")
    assert (changes(page), Monitor.objects.count()) == (
        ["The monitor: stopped. Saving would start it again."],
        0,
    )
    assert (form_on(page)["schedule"], form_on(page)["budget"]) == (["0 * * * *"], ["$2"])


def test_dismissing_alerts_leaves_one_that_came_later(api, tab):
    page = portal_path(create(api))
    alert = {"suite": Suite.objects.get(), "kind": "failed", "created_at": timezone.now()}
    Alert.objects.create(**alert, message="Read")
    form = tab.form(page, f"{page}/alerts/dismiss")
    Alert.objects.create(**alert, message="Unread")
    tab.send(form)
    assert Alert.objects.get(dismissed=False).message == "Unread"


@pytest.mark.parametrize("action", ["run", "variants/run"])
@pytest.mark.parametrize("change", ["model", "alias", "route", "cases"])
def test_a_run_is_of_what_its_page_quoted_even_if_the_change_is_cheaper(api, tab, change, action):
    ModelFactory(id="cheap", prompt_price=1, completion_price=1)
    Alias.objects.create(name="usual", model_id="adder")
    body = {"model": "usual", "variants": [{"name": "a"}, {"name": "b"}]}
    page = portal_path(path := create(api, **body))
    data = tab.form(page, f"{page}/run").data() | {"label": "mine"}
    {
        "model": lambda: api.put(path, suite_body(**body | {"model": "cheap"})),
        "alias": lambda: Alias.objects.update(model="cheap"),
        "route": lambda: Route.objects.update(upstream_model="other"),
        "cases": lambda: api.put(path, suite_body(1, **body)),
    }[change]()
    again = tab.post(f"{page}/{action}", data, follow=True)
    [said] = changes(again)
    assert said.startswith("The suite:" if change == "cases" else "The model:")
    assert not Run.objects.exists()
    tab.post(f"{page}/{action}", form_on(again, f"{page}/run").data())
    assert set(Run.objects.values_list("label", flat=True)) == {"mine"}


def test_a_rerun_is_of_the_route_that_its_page_quoted(tab):
    publish_suite(roster=["adder"])
    form = tab.form(f"/portal/reruns/{run_pass()[0].id}")
    Route.objects.update(upstream_model="other")
    assert changes(tab.send(form)) == ["The route of adder: adder (other on loopback)"]
    assert not Run.objects.exists()


def test_a_pass_runs_no_model_that_its_preview_did_not_list(tab):
    ModelFactory(id="free", prompt_price=0, completion_price=0)
    publish_suite(roster=["adder"])
    form = tab.form("/admin/arena/pass/start/")
    publish_suite(roster=["adder", "free"])
    page = tab.send(form)
    assert ("free on Sums" in changes(page)[0], PublicRun.objects.count()) == (True, 0)
    tab.send(form_on(page))
    assert PublicRun.objects.count() == 2


def test_a_model_that_was_pinned_after_the_question_is_not_deleted(tab):
    form = tab.form("/admin/catalogue/model/adder/delete/")
    publish_challenge()
    assert ("Nothing was deleted" in (page := tab.send(form).text), "allows only adder" in page) == (
        True,
        True,
    )
    assert Model.objects.exists()


def test_the_api_still_takes_a_put_with_no_revision(api):
    path = create(api)
    assert [api.put(path, suite_body(count)).json()["revision"] for count in (4, 5)] == [2, 3]
