import pytest
from playwright.sync_api import expect

from arena.models import Run
from tests.arena.challenge_helpers import PAGE, publish_challenge
from tests.factories import AccountFactory, ModelFactory

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("model", "house")]

SKILL = '\nAdd the numbers.\n"Only" <digits>. \n'


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_a_runner_adds_a_key_runs_and_finds_their_row_until_the_pin_moves(live_server, engine, jobs, page):
    ModelFactory(id="other")
    publish_challenge()
    AccountFactory(username="runner", password="a long passphrase")
    page.goto(f"{live_server.url}/arena/challenges")
    page.get_by_role("link", name="Sums").click()
    page.get_by_role("link", name="Sign in to run").click()
    page.locator("[name=username]").fill("runner")
    page.locator("[name=password]").fill("a long passphrase")
    page.locator("[name=password]").press("Enter")

    page.get_by_label("My own provider key").check()
    page.get_by_label("Skill", exact=True).fill(SKILL)
    press(page, "Review the contract")
    page.get_by_role("link", name="Add your key").click()
    expect(page.locator("main")).to_contain_text(engine.url)
    page.get_by_label("Your key for loopback").fill("runner-secret")
    press(page, "Save key")
    expect(page.get_by_label("Skill", exact=True)).to_have_value(SKILL)
    press(page, "Review the contract")
    expect(page.locator("main")).to_contain_text("your skill will be public")
    page.get_by_role("button", name="Run with Adder using your key").dblclick()
    page.wait_for_url("**/arena/runs/*")
    jobs.run()
    assert {(seen.key, seen.body["messages"][0]["content"]) for seen in engine.seen} == {
        ("runner-secret", SKILL)
    }
    first = Run.objects.get()

    page.goto(live_server.url + PAGE)
    ranked, apart = page.locator("#board tbody tr"), page.locator("#superseded tbody tr")
    for words in ("You", "100.00%", "Comparable", "adder · runner key · judge assertions/3"):
        expect(ranked).to_contain_text(words)
    expect(ranked.get_by_role("link", name="Skill")).to_have_attribute(
        "href", f"/arena/runs/{first.id}#skill"
    )

    page.get_by_role("link", name="Run this challenge").click()
    press(page, "Review the contract")
    expect(page.get_by_role("button", name="Run with Adder using your credits")).to_be_visible()
    publish_challenge(models=["other"])
    press(page, "Run with Adder using your credits")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was started or spent")
    press(page, "Run with Other using your credits")
    page.wait_for_url("**/arena/runs/*")
    jobs.run()

    page.goto(live_server.url + PAGE)
    expect(ranked).to_contain_text("other · platform key")
    expect(apart).to_contain_text("adder · runner key")
    assert [rows.locator("td").first.inner_text() for rows in (ranked, apart)] == ["1", "v1"]

    press(page, "Copy to my Evals")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Sums (practice)")
