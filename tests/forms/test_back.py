"""Back, followed by an edit, in Chromium: with the page fetched again, and with it taken from memory."""

import json
import re

import pytest
from playwright.sync_api import Error, expect

from arena.models import Suite as PublicSuite
from arena.policies import tasks_of
from catalogue.models import Model, Route
from evals.models import Suite
from sable.accounts import tokens
from sable.accounts.models import Account, Token
from tests.arena.challenge_helpers import publish_challenge
from tests.arena.seals.scenes import in_days
from tests.deployment import eventually
from tests.evals.runs import create, suite_body
from tests.factories import ModelFactory, publish_suite, sums
from tests.forms.site import NAME
from tests.forms.test_browser import button, sign_in, visit  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.services

SPONSORED = {
    "mode": "allowlist",
    "models": ["spare", "adder"],
    "payer": "sponsored",
    "sponsor_budget_usd": "7",
}
NO_UNLOAD = """{
  const listen = addEventListener;
  window.addEventListener = (type, ...rest) => type === "unload" || listen(type, ...rest);
}"""
ADD_SUITE = "/admin/arena/suite/add/"


@pytest.fixture(params=[False, True], ids=["fetched", "from memory"])
def keeps_pages(request):
    return request.param


@pytest.fixture
def back(page, keeps_pages, monkeypatch):
    """Goes back, and checks that the page came in the way that is under test."""
    page.add_init_script("addEventListener('pageshow', (event) => { window.fromMemory = event.persisted })")
    if keeps_pages:
        # Chromium keeps no admin page, which is no-store and listens for its unloading. Other browsers may.
        monkeypatch.setattr("django.views.decorators.cache.add_never_cache_headers", lambda response: None)
        page.add_init_script(NO_UNLOAD)
    else:
        devtools = page.context.new_cdp_session(page)
        devtools.send("Network.enable")
        devtools.send("Network.setCacheDisabled", {"cacheDisabled": True})

    def go(steps=1):
        page.wait_for_load_state()
        page.evaluate("(steps) => { window.fromMemory = null; history.go(-steps) }", steps)
        eventually(lambda: _came_from_memory(page) is not None)
        assert _came_from_memory(page) is keeps_pages

    return go


def _came_from_memory(page):
    try:
        return page.evaluate("window.fromMemory")
    except Error:  # the page is being replaced
        return None


def press(page, name):
    with page.expect_event("load"):
        button(page, name).click()


def notice(page):
    return expect(page.locator("#form-notice"))


def prompts():
    return [task.prompt for task in Suite.objects.get().current.tasks]


def choose_file(page, name, content):
    content = content if isinstance(content, str) else json.dumps(content)
    page.locator("[name=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
    )


def test_a_closed_account_stays_closed(visit, page, back, account):
    row = Account.objects.filter(pk=account.pk)
    row.update(is_superuser=True)
    visit(f"/admin/accounts/account/{account.pk}/change/")
    visit("/admin/")
    row.update(is_active=False, is_superuser=False, name_withdrawn=True)
    back()
    page.get_by_label("Email").fill("new@example.org")
    press(page, "Save")
    notice(page).to_contain_text("Operator: not ticked")
    assert row.get().email == ""
    press(page, "Save")
    assert row.filter(
        email="new@example.org", is_active=False, is_superuser=False, name_withdrawn=True
    ).exists()


def test_a_closed_challenge_stays_closed(visit, page, back):
    visit(f"/admin/arena/suite/{publish_challenge().pk}/change/")
    visit("/admin/")
    publish_suite(roster=["adder"])
    back()
    page.get_by_label("Name").first.fill("Renamed")
    press(page, "Save")
    notice(page).to_contain_text("Not a challenge")
    press(page, "Save")
    suite = PublicSuite.objects.get()
    assert (suite.name, suite.current.terms["challenge"]) == ("Renamed", None)


def test_a_new_judge_stays(visit, page, back):
    visit("/admin/catalogue/model/adder/change/")
    visit("/admin/")
    Model.objects.update(is_judge=True)
    back()
    page.get_by_label("Name").first.fill("Renamed")
    press(page, "Save")
    notice(page).to_contain_text("ticked")
    press(page, "Save")
    assert Model.objects.filter(name="Renamed", is_judge=True).exists()


@pytest.mark.parametrize("cases", [sums(3), sums(2), [*sums(2), sums(2)[1]]], ids=["middle", "last", "twin"])
def test_a_deleted_case_is_offered_as_a_new_one(api, visit, page, back, cases):
    visit(f"{create(api, cases)}/cases/1")
    page.get_by_label("Input").fill("Mine")
    press(page, "Delete case")
    back()
    expect(page.get_by_label("Input")).to_have_value("Mine")
    press(page, "Save case")
    notice(page).to_contain_text("Saving adds this as a new case")
    press(page, "Save case")
    assert prompts() == [*(case["prompt"] for case in (cases[0], *cases[2:])), "Mine"]


def test_a_removed_variant_is_offered_as_a_new_one(api, visit, page, back):
    variants = [{"name": name, "system": name} for name in "abc"]
    visit(f"{(path := create(api, variants=variants))}/variants/1")
    page.get_by_label("System message").fill("Mine")
    press(page, "Remove variant")
    back()
    press(page, "Save variant")
    notice(page).to_contain_text("Saving adds this as a new variant")
    press(page, "Save variant")
    assert api.get(path).json()["variants"] == [variants[0], variants[2], {"name": "b", "system": "Mine"}]


def test_a_case_with_added_rows_is_added_once_and_its_rows_still_work(api, visit, page, back):
    visit(f"{create(api, 1)}/cases/new")
    page.get_by_label("Input").fill("Mine")
    for text in ("one", "two"):
        page.get_by_label("Assertion value").last.fill(text)
        button(page, "Add an assertion").click()
    press(page, "Save case")
    back()
    press(page, "Save case")
    expect(page.get_by_text("acted on once")).to_be_visible()
    back()
    button(page, "Add an assertion").click()
    page.get_by_label("Assertion value").last.fill("three")
    press(page, "Save case")
    saved = [[item.value for item in task.assertions] for task in Suite.objects.get().current.tasks[1:]]
    assert saved == [["one", "two"], ["one", "two", "three"]]


def test_routes_that_were_added_in_the_page_come_back_once(visit, page, back):
    visit("/admin/catalogue/model/adder/change/")
    for position in (1, 2):
        page.get_by_text("Add another Route").click()
        page.locator(f"[name=routes-{position}-engine]").select_option("loopback")
        page.locator(f"[name=routes-{position}-upstream_model]").fill(f"mine-{position}")
        page.locator(f"[name=routes-{position}-position]").fill(str(position))
        if position == 1:
            visit("/admin/")
            back()
    press(page, "Save")
    assert [route.upstream_model for route in Route.objects.all()] == ["adder", "mine-1", "mine-2"]


def test_a_menu_does_not_undo_a_newer_model(api, visit, page, back):
    ModelFactory(id="spare")
    visit(f"{(path := create(api))}/settings")
    visit("/portal/evals")
    api.put(path, suite_body(model="spare"))
    back()
    page.get_by_label("System message").fill("Mine")
    press(page, "Save settings")
    notice(page).to_contain_text("Model: spare")


def test_an_upload_from_the_list_changes_only_the_cases(api, visit, page, back):
    ModelFactory(id="spare")
    settings = {
        "name": "quiz",
        "model": "spare",
        "max_tokens": 77,
        "temperature": "0.5",
        "system": "Hi",
        "samples": 2,
    }
    path = create(api, **settings)
    visit("/portal/evals/upload")
    choose_file(page, "quiz.csv", "input,equals\nMine,1\n")
    press(page, "Preview")
    expect(page.get_by_label("Token limit")).to_have_value("77")
    press(page, "Replace suite")
    assert (prompts(), api.get(path).json().items() >= settings.items()) == (["Mine"], True)


def preview_a_file(visit, page, **keys):
    ModelFactory(id="spare")
    visit(ADD_SUITE)
    choose_file(page, "a.json", {"slug": "mine", "system": "File's", "tasks": sums(2)} | keys)
    press(page, "Preview")


def test_tasks_that_are_typed_after_a_preview_are_those_that_are_sealed(visit, page, back):
    preview_a_file(visit, page, sealed_until=in_days(9))
    expect(page.locator("[name=tasks]")).to_have_value(re.compile("What is 1 . 1"))
    page.locator("[name=tasks]").fill("- {prompt: Mine, assertions: [{type: equals, value: a}]}")
    for _ in range(2):  # the changed tasks are previewed too
        assert not PublicSuite.objects.exists()
        press(page, "Publish")
    assert [task.prompt for task in tasks_of(PublicSuite.objects.get().current)] == ["Mine"]


def test_a_previewed_challenge_is_shown_in_the_form_and_published_as_it_is_shown(visit, page, back):
    preview_a_file(visit, page, challenge=SPONSORED)
    expect(page.get_by_label("Sponsored: the house pays")).to_be_checked()
    expect(page.get_by_label("Sponsor budget in USD")).to_have_value("7.00")
    page.get_by_label("The runner's key or their credits").check()  # as in a blank form
    page.get_by_label("System message").fill("")
    press(page, "Publish")
    press(page, "Publish")
    policy = PublicSuite.objects.get().current
    rules = policy.terms["challenge"]
    assert (rules["payer"], rules["models"], policy.system) == ("either", ["spare", "adder"], "")


def test_a_reload_shows_a_new_token_only_while_it_is_live(visit, page, back):
    visit("/portal/tokens")
    page.get_by_label("Name").first.fill("Mine")
    press(page, "Create API key")
    page.reload()
    expect(page.locator("#secret")).to_be_visible()
    tokens.revoke(Token.objects.get())
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Tokens")
    assert ("Mine" in page.inner_text("main"), page.locator("#secret").count(), Token.objects.count()) == (
        False,
        0,
        1,
    )


def test_signing_out_forgets_what_was_typed(api, visit, page):
    visit("/portal/evals/new")
    page.get_by_label("Input").fill("A secret")
    visit("/portal/credit")
    assert "A secret" in page.evaluate("JSON.stringify(sessionStorage)")
    press(page, f"Sign out {NAME}")
    assert "A secret" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_signing_out_forgets_what_was_typed_in_other_tabs_and_in_memory(api, visit, page, keeps_pages):
    visit("/portal/evals/new")
    page.get_by_label("Input").fill("A secret")
    visit("/portal/credit")
    (other := page.context.new_page()).goto(page.url)
    press(other, f"Sign out {NAME}")
    eventually(lambda: "A secret" not in page.evaluate("JSON.stringify(sessionStorage)"))
    page.evaluate("history.back()")
    expect(page.get_by_label("Password")).to_be_visible()


@pytest.mark.parametrize("keeps_pages", [False])  # Chromium keeps no page that was posted to its own address
def test_back_past_a_page_of_errors_does_not_undo_a_newer_change(visit, page, back, account):
    row = Account.objects.filter(pk=account.pk)
    visit(f"/admin/accounts/account/{account.pk}/change/")
    page.locator("[name=is_superuser]").check()
    page.get_by_label("Email").fill("wrong@localdomain")
    press(page, "Save")
    page.get_by_label("Email").fill("new@example.org")
    press(page, "Save")
    assert row.get().is_superuser
    row.update(is_superuser=False)
    back(2)
    expect(page.locator("[name=is_superuser]")).to_be_checked()
    page.get_by_label("Email").fill("newer@example.org")
    press(page, "Save")
    notice(page).to_contain_text("Operator: not ticked")
    press(page, "Save")
    assert row.filter(email="newer@example.org", is_superuser=False).exists()


def test_a_form_that_comes_back_with_no_assertion_rows_can_add_one(api, visit, page, back):
    visit(f"{create(api, 1)}/cases/0")
    for _ in range(page.locator("[data-remove]").count()):
        page.locator("[data-remove]").first.click()
    visit("/portal/evals")
    back()
    button(page, "Add an assertion").click()
    page.get_by_label("Assertion value").fill("one")
    press(page, "Save case")
    assert [item.value for item in Suite.objects.get().current.tasks[0].assertions] == ["one"]


def test_choosing_a_file_again_over_typed_tasks_is_an_error(visit, page):
    preview_a_file(visit, page)
    page.locator("[name=tasks]").fill("- {prompt: Mine, assertions: [{type: equals, value: a}]}")
    choose_file(page, "a.json", {"slug": "mine", "system": "File's", "tasks": sums(2)})
    press(page, "Publish")
    expect(page.get_by_text("the file has tasks too")).to_be_visible()
