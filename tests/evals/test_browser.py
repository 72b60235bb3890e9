import pytest
from playwright.sync_api import expect

from catalogue.models import Engine
from evals.models import Run, Suite
from receipts.ledger.balances import add_credit
from sable.accounts.models import Account
from tests.deployment import eventually
from tests.engine import add_up
from tests.evals.runs import Gate, create, portal_path, run, wrong_on
from tests.factories import ModelFactory, portal_for, sums
from tests.providers import UNANSWERED_TASKS, gemini_busy, refusing
from tests.wallet import install_wallet

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("model")]
expect.set_options(timeout=30_000)

TABLE = b"input,equals\nWhat is 0 + 1?,1\nWhat is 1 + 1?,2\nWhat is 2 + 1?,3\n"
WRONG = "<b>Two</b>, I think"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.fixture
def visit(live_server, page, account):
    session = portal_for(account).cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
    return lambda path: page.goto(live_server.url + portal_path(path))


def test_a_user_signs_in_uploads_runs_reads_a_failure_and_sees_a_regression(live_server, page, engine):
    address = install_wallet(page)
    page.goto(f"{live_server.url}/portal")
    press(page, "Sign in with a wallet")
    page.get_by_role("link", name="Upload a file").click()
    page.get_by_label("Suite file").set_input_files(
        {"name": "sums.csv", "mimeType": "text/csv", "buffer": TABLE}
    )
    press(page, "Preview")
    expect(page.get_by_text("3 cases read")).to_be_visible()
    press(page, "Save suite")
    press(page, "Run now")
    expect(page.get_by_role("alert")).to_contain_text("your credit does not cover")

    add_credit(Account.objects.get(wallet=address), 1_000_000)
    engine.reply = lambda seen: WRONG if "1 + 1" in seen.prompt else add_up(seen)
    press(page, "Run now")
    expect(page.locator("#ending")).to_contain_text("2 of 3 passed")
    failure = page.get_by_role("article").filter(has_text="Failed")
    expect(failure.locator("pre")).to_have_text(WRONG)
    expect(failure.get_by_role("listitem")).to_have_text("equals 2")

    engine.reply = wrong_on(1, 2)
    press(page, "Run now")
    expect(page.locator("#ending")).to_contain_text("Regression: 1 broken and 0 fixed")
    expect(page.locator("#history")).to_contain_text("Regression")
    page.reload()
    expect(page.get_by_text("no idea")).to_have_count(0)
    page.get_by_role("link", name="1 broken, 0 fixed").click()
    expect(page.locator("tbody tr")).to_contain_text(["What is 2 + 1?"])


def test_a_live_run_shows_cases_as_they_settle_and_can_be_cancelled(api, visit, page, engine):
    engine.reply = gate = Gate(free=2)
    Engine.objects.update(concurrency=8)
    visit(create(api, 60))
    press(page, "Run now")
    expect(page.get_by_role("article")).to_have_count(2)
    press(page, "Cancel run")
    expect(page.locator("#ending")).to_contain_text("Stopping")
    gate.opened.set()
    expect(page.locator("#ending")).to_contain_text("The run was cancelled")


def test_a_live_run_says_what_it_waits_for_and_which_answers_were_cut(api, visit, page, engine, settings):
    settings.SABLE_PATIENCE_S = 300
    engine.reply = lambda seen: gemini_busy("200s") if "+" in seen.prompt else refusing(seen)
    Engine.objects.update(concurrency=1)
    visit(create(api, [*UNANSWERED_TASKS, *sums(1)], max_tokens=1024))
    press(page, "Run now")
    expect(page.locator("#ending")).to_contain_text("is limiting the rate of calls")
    expect(page.locator("[data-ending]")).to_have_text(["filtered"] * 4 + ["truncated"] * 2)
    press(page, "Cancel run")
    expect(page.locator("#ending")).to_contain_text("The run was cancelled")
    expect(page.locator("#notes")).to_contain_text("raise the suite's max_tokens")


def test_the_page_of_a_background_run_follows_it_to_its_end(api, visit, page, jobs):
    visit(create(api))
    press(page, "Run in the background")
    expect(page.get_by_role("heading", level=1)).to_contain_text("queued")
    eventually(lambda: jobs)
    jobs.run()
    expect(page.get_by_role("heading", level=1)).to_contain_text("completed")
    assert Run.objects.get().passed == 3


def test_the_editor_adds_and_removes_assertions(api, visit, page):
    visit(f"{create(api, 1)}/cases/0")
    page.get_by_role("button", name="Remove").first.click()
    press(page, "Add an assertion")
    page.get_by_label("Assertion type").last.select_option("number")
    page.get_by_label("Assertion value").last.fill("7")
    press(page, "Save case")
    expect(page.get_by_role("status")).to_contain_text("Saved case 1")
    assert [(item.type, item.value) for item in Suite.objects.get().current.tasks[0].assertions] == [
        ("number", "7")
    ]


def test_a_live_run_of_another_model_names_both(api, visit, page, engine):
    run(api, suite := create(api, 8))
    api.put(suite, api.get(suite).json() | {"model": ModelFactory(id="other").id})
    engine.reply = wrong_on(*range(8))
    visit(suite)
    press(page, "Run now")
    expect(page.locator("#ending")).to_contain_text("(0.00%). Another model: 8 broken")
    expect(page.locator("#ending")).to_contain_text("This compares two models: other against adder.")
    expect(page.locator("#notes")).to_be_empty()
