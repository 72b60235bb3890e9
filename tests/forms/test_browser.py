"""Double clicks, Back, reloads and Cancel, in Chromium."""

import time

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from catalogue.models import Engine
from evals.models import Run, Suite
from receipts.ledger.balances import balance_of
from sable.accounts import tokens
from sable.accounts.models import Account, Token
from sable.forms import once
from sable.money import format_usd
from tests.evals.runs import Gate, create, portal_path, suite_body
from tests.forms.site import NAME, PASSWORD

pytestmark = pytest.mark.services
expect.set_options(timeout=30_000)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


def sign_in(page):
    page.get_by_label("Username").fill(NAME)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_label("Password").press("Enter")


@pytest.fixture
def visit(live_server, page, owner):
    page.goto(f"{live_server.url}/portal/sign-in")
    sign_in(page)
    page.wait_for_url("**/portal/evals")
    return lambda path: page.goto(live_server.url + portal_path(path))


@pytest.fixture
def click_twice(page, monkeypatch):
    """130 ms apart, with the first answer held back so that the second click is sure to come before it."""
    result_of = once.result_of
    monkeypatch.setattr(once, "result_of", lambda *given: (time.sleep(0.6), result_of(*given))[1])

    def click(name):
        posts = []
        page.on("request", lambda request: request.method == "POST" and posts.append(request))
        with page.expect_event("load"):
            button(page, name).evaluate("it => { it.click(); setTimeout(() => it.click(), 130); }")
        assert len(posts) == 2

    return click


def test_a_double_click_and_then_back_and_a_third_start_one_run(api, visit, page, click_twice):
    visit(create(api))
    click_twice("Run in the background")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Run 1")
    page.go_back()
    button(page, "Run in the background").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Run 1")
    page.go_back()
    page.reload()
    button(page, "Run in the background").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Run 2")
    assert Run.objects.count() == 2


def test_credit_is_granted_once_by_a_double_click_and_by_back_and_resend(visit, page, click_twice, account):
    visit(f"/admin/accounts/account/{account.pk}/credit/")
    page.get_by_label("Amount in USD").fill("$5")
    page.get_by_label("Note").fill("Welcome")
    click_twice("Write to the ledger")
    expect(page.get_by_text("Changed the credit by $5.00")).to_have_count(1)
    page.go_back()
    expect(page.get_by_label("Note")).to_have_value("Welcome")
    button(page, "Write to the ledger").click()
    expect(page.get_by_text("acted on once")).to_be_visible()
    assert balance_of(account).balance_micro_usd == 15_000_000


def test_a_double_click_and_a_reload_make_one_key_and_show_it(visit, page, click_twice):
    visit("/portal/tokens")
    page.get_by_label("Name").first.fill("Mine")
    click_twice("Create API key")
    secret = page.locator("#secret").inner_text()
    page.reload()
    expect(page.locator("#secret")).to_have_text(secret)
    assert Token.objects.get().hint.endswith(secret[-4:])


def test_a_double_click_on_a_new_password_leaves_its_owner_signed_in(visit, page, click_twice):
    visit("/portal/password")
    for field, text in zip(
        page.locator("[type=password]").all(), [PASSWORD, *["a new long one"] * 2], strict=True
    ):
        field.fill(text)
    click_twice("Change password")
    expect(page.get_by_text("Your password is changed")).to_be_visible()
    visit("/portal/credit")
    expect(page.get_by_role("heading", level=1)).to_have_text("Credit")


def test_a_second_click_that_lands_on_the_next_page_presses_nothing_there(visit, page, owner):
    for name in ("One", "Two"):
        tokens.issue(owner, Token.Kind.API_KEY, name=name)
    visit("/portal/tokens")
    with page.expect_event("load"):
        button(page, "Revoke Two").click()
    button(page, "Revoke One").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.reload()
    assert Token.objects.get(revoked_at=None).name == "One"


def test_back_and_resend_repeats_no_run_after_a_live_one_and_no_key(api, visit, page):
    visit(create(api))
    button(page, "Run now").click()
    expect(page.locator("#ending")).to_contain_text("3 of 3 passed")
    for _ in range(2):
        button(page, "Run in the background").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("Run 2")
        page.go_back()
    visit("/portal/tokens")
    for _ in range(2):
        page.get_by_label("Name").first.fill("Mine")
        button(page, "Create API key").click()
        expect(page.locator("#secret")).to_be_visible()
        page.go_back()
    assert (Run.objects.count(), Token.objects.filter(name="Mine").count()) == (2, 1)


def test_back_and_another_edit_undoes_the_first(visit, page, account):
    visit(f"/admin/accounts/account/{account.pk}/change/")
    for is_active in (False, True):
        page.get_by_label("Active").set_checked(is_active)
        button(page, "Save").click()
        expect(page.get_by_text("was changed successfully")).to_be_visible()
        assert Account.objects.get(pk=account.pk).is_active == is_active
        page.go_back()


def test_typing_that_back_puts_into_a_fresh_page_is_known_to_be_old(visit, page, account):
    visit(f"/admin/accounts/account/{account.pk}/change/")
    page.get_by_label("Monthly cap").fill("100")
    visit("/admin/")
    Account.objects.filter(pk=account.pk).update(monthly_cap_micro_usd=0)
    page.go_back()
    expect(page.get_by_label("Monthly cap")).to_have_value("100")
    button(page, "Save").click()
    expect(page.locator("#form-notice")).to_contain_text("Monthly cap in USD: 0.00")


def test_with_no_script_back_shows_what_is_stored_now(visit, page, account):
    page.context.new_cdp_session(page).send("Emulation.setScriptExecutionDisabled", {"value": True})
    visit(f"/admin/accounts/account/{account.pk}/change/")
    visit("/admin/")
    Account.objects.filter(pk=account.pk).update(is_active=False)
    page.go_back()
    expect(page.get_by_label("Active")).not_to_be_checked()


def test_the_balance_follows_a_run_to_its_end(api, visit, page, owner, jobs):
    path = create(api)
    api.post(f"{path}/run", headers={"prefer": "respond-async"})
    visit(path)
    expect(page.locator("#balance")).to_contain_text("$10.00")
    jobs.run()
    expect(page.locator("#balance")).to_contain_text(format_usd(balance_of(owner).balance_micro_usd))


def test_cancel_says_so_when_it_fails_and_works_after_a_sign_in(api, visit, page, engine):
    engine.reply = gate = Gate(free=2)
    Engine.objects.update(concurrency=8)  # so that cases are left to cancel
    visit(create(api, 60))
    button(page, "Run now").click()
    expect(page.get_by_role("article")).to_have_count(2)

    page.route("**/cancel", lambda route: route.abort())
    button(page, "Cancel run").click()
    expect(page.locator("#refusal")).to_contain_text("was not cancelled, and is still being paid for")
    page.unroute("**/cancel")

    Session.objects.all().delete()
    button(page, "Cancel run").click()
    expect(page.locator("#refusal")).to_contain_text("Your session has ended")
    expect(page.locator("#ending")).to_contain_text("Running")
    assert Run.objects.get().chain.failure == ""
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in").click()
    sign_in(opened.value)
    expect(opened.value.get_by_role("heading", level=1)).to_contain_text("Run 1")

    button(page, "Cancel run").click()
    expect(page.locator("#ending")).to_contain_text("Stopping")
    gate.opened.set()
    expect(page.locator("#ending")).to_contain_text("The run was cancelled")


def test_run_now_comes_back_after_a_sign_in_and_says_what_changed_meanwhile(api, visit, page):
    visit(path := create(api))
    page.get_by_label("Label of the run").fill("mine")
    page.context.clear_cookies()
    api.put(path, suite_body(2))
    button(page, "Run now").click()
    sign_in(page)
    expect(page.locator("#form-notice")).to_contain_text("revision 2, with 2 cases")
    button(page, "Run now").click()
    expect(page.locator("#ending")).to_contain_text("2 of 2 passed")
    expect(page.locator("#form-notice")).to_have_count(0)
    assert Run.objects.get().label == "mine"


def test_a_conversation_that_was_built_in_the_page_survives_a_sign_in(api, visit, page):
    visit(f"{create(api, 1)}/cases/0")
    button(page, "Make it a conversation").click()
    for role, text in (("an assistant", "One."), ("a user", "And again?")):
        button(page, f"Add {role} turn").click()
        page.get_by_label("Text of the turn").last.fill(text)
    button(page, "Add an assertion").click()
    Session.objects.all().delete()
    button(page, "Save case").click()
    sign_in(page)
    expect(page.get_by_label("Text of the turn").last).to_have_value("And again?")
    button(page, "Save case").click()
    expect(page.get_by_role("status")).to_contain_text("Saved case 1")
    assert len(Suite.objects.get().current.tasks[0].asked["messages"]) == 3
