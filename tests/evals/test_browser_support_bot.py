"""A support bot's suite, written, run and read in the portal."""

import json

import pytest
from playwright.sync_api import expect

from catalogue.models import Engine
from evals.models import Suite
from tests.evals.support_bot import LOOKUP, ORDER, REFUND, REFUNDS_12, refunding
from tests.evals.test_browser import press, visit  # noqa: F401
from tests.factories import ModelFactory

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("model")]


def fill_assertion(page, kind, value):
    page.get_by_label("Assertion type").last.select_option(kind)
    page.get_by_label("Assertion value").last.fill(value)


def write_the_conversation(page):
    page.get_by_label("Input", exact=True).fill("Refund it.")
    with page.expect_navigation():
        press(page, "Make it a conversation")
    press(page, "Add an assistant turn")
    press(page, "Add a tool call")
    page.get_by_label("Tool called").fill("find")
    page.get_by_label("Arguments, as JSON").fill('{"name": "Ada"}')
    for button, text in (("Add a user turn", "A mistake"), ("Add a tool’s result", "Order 12")):
        press(page, button)
        page.keyboard.type(text)
    page.get_by_role("button", name="Remove turn").nth(2).click()
    page.get_by_role("button", name="Move turn down").first.click()
    page.keyboard.press("Enter")  # the button keeps the focus, so this moves the same turn again


def test_a_conversation_a_tool_call_and_a_json_answer_are_written_and_run(visit, page, engine):  # noqa: F811
    ModelFactory(id="referee", is_judge=True)
    Engine.objects.update(concurrency=1)
    visit("/v1/evals/new")
    page.get_by_label("Name", exact=True).fill("Support bot")
    page.get_by_label("Model", exact=True).select_option("adder")
    page.get_by_label("Samples").fill("2")
    page.get_by_text("Tools and format of every case").click()
    press(page, "Add a tool")
    page.get_by_label("Tool name").fill("refund")
    page.get_by_label("Description").fill("Refunds an order.")
    page.get_by_label("Schema of its parameters").fill(json.dumps(ORDER))
    write_the_conversation(page)
    fill_assertion(page, "tool_call", json.dumps(REFUNDS_12))
    expect(page.locator("[data-hint]").first).to_contain_text("A tool’s name")
    page.get_by_text("Id and tags").click()
    page.get_by_label("Tags", exact=True).fill("billing")
    page.keyboard.press("Enter")  # saves, though the form has other buttons before its own
    expect(page.get_by_role("heading", level=1)).to_have_text("Support bot")

    draft = Suite.objects.get().draft
    assert json.loads(draft.settings.options) == {"tools": [REFUND]}
    assert draft.tasks[0].asked["messages"] == [
        {"role": "assistant", "content": None, "tool_calls": [LOOKUP | {"id": "call_1"}]},
        {"role": "tool", "content": "Order 12", "tool_call_id": "call_1"},
        {"role": "user", "content": "Refund it."},
    ]

    page.get_by_role("link", name="add more cases").click()
    page.wait_for_url("**/cases/new")
    page.get_by_label("Input", exact=True).fill("Where is my parcel?")
    fill_assertion(page, "json_schema", "required: [status]")
    press(page, "Add an assertion")
    fill_assertion(page, "rubric", "It is polite.")
    page.get_by_text("Tools and format of this case").click()
    page.get_by_label("Response format").select_option("json_schema")
    page.get_by_label("Schema of the response").fill("type: object")
    press(page, "Save case")

    engine.reply = refunding(12, '"<b>13</b>"')
    page.get_by_role("link", name="Runs").click()
    page.wait_for_url("**/evl_*")
    press(page, "Run now")
    expect(page.locator("#ending")).to_contain_text("3 of 4 calls passed (75.00%), with 1 flaky case.")
    refund, status = page.get_by_role("article").all()
    expect(refund.get_by_role("heading", level=3)).to_have_text("Case 1 1/2 passed flaky")
    expect(refund.locator(".turns b")).to_have_text(["assistant", "tool", "user"])
    calls = ['refund({"order": 12})', 'refund({"order": "<b>13</b>"})']
    expect(refund.locator("[data-call]")).to_have_text(calls)
    expect(refund.locator(".assertions li")).to_have_text(
        "Expected a call of refund with order (12), and no stray call"
    )
    expect(status.locator("[data-reason]")).to_contain_text(["It is <i>polite</i>."] * 2)
    expect(page.locator("#live-tags li")).to_contain_text("billing 50.00%")
