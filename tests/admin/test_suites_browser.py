import pytest
from playwright.sync_api import expect

from arena.models import Suite
from tests.admin.test_suites import ADD, page_of, stored
from tests.admin.test_suites_version_2 import RECIPE
from tests.factories import AccountFactory, publish_suite
from tests.support_bot import REFUND, TURNS

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("model", "house")]


@pytest.fixture
def signed_in(live_server, page):
    AccountFactory(username="operator", password="a long passphrase", is_staff=True, is_superuser=True)
    page.goto(live_server.url + ADD)
    page.locator("[name=username]").fill("operator")
    page.locator("[name=password]").fill("a long passphrase")
    page.locator("[name=password]").press("Enter")
    page.wait_for_url(f"**{ADD}")
    return page


def file(name, text):
    return {"name": name, "mimeType": "text/plain", "buffer": text.encode()}


def test_data_files_are_previewed_and_then_published_without_being_chosen_again(signed_in):
    page = signed_in
    data = [file("b.csv", "a,sum,kind\n5,6,odd\n"), file("a.csv", "a,sum,kind\n2,3,even\n")]
    page.locator("[name=file]").set_input_files(data)
    page.get_by_label("Or your own recipe").set_input_files(file("recipe.yaml", RECIPE))
    page.get_by_label("Slug").fill("sums")
    page.locator("[name=_save]").click()
    for words in ("Nothing is published yet", "What is 2 + 1?"):
        expect(page.locator(".preview")).to_contain_text(words)
    page.wait_for_load_state()
    expect(page.get_by_text("Nothing is published yet")).to_be_in_viewport()
    expect(page.get_by_role("button", name="Publish")).not_to_be_focused()
    assert not Suite.objects.exists()
    page.get_by_role("button", name="Publish").click()
    expect(page.locator(".messagelist")).to_contain_text("Published policy version 1")
    assert [task.tags for task in stored().tasks] == [("even",), ("odd",)]


@pytest.mark.parametrize("extract", [" (a) ", "\n(a)\r"])
def test_a_browser_sends_an_untouched_form_back_unchanged(live_server, signed_in, extract):
    task = {"messages": TURNS, "assertions": [{"type": "tool_call", "value": "refund"}]}
    suite = publish_suite(tasks=[task], tools=[REFUND], extract=extract, parameters={"stop": "\n\n"})
    signed_in.goto(live_server.url + page_of(suite))
    signed_in.locator("[name=_save]").click()
    expect(signed_in.locator(".messagelist")).to_contain_text("stays at version 1")
