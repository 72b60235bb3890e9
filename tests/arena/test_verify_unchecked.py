"""Verify tells evidence that it could not get from evidence that is wrong, in Chromium."""

import pytest
from playwright.sync_api import expect

from arena.models import Run
from tests.arena.page_scenes import scored_run

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("model", "house")]

HTML = {"content_type": "text/html", "body": "<h1>Sign in to this network</h1>"}
PROXIES = [
    *({"status": status, **HTML} for status in (200, 401, 403, 404, 502)),
    {"status": 200, "body": ""},
    {"status": 200, "content_type": "application/json", "body": '{"data": ['},
    {"status": 403, "json": {"message": "Forbidden"}},
    {"status": 404, "json": {"error": {"code": 404, "message": "No route"}}},
]


@pytest.fixture
def board(engine, page, live_server):
    scored_run(engine)
    page.goto(live_server.url)
    return page


def press(page):
    """The dialog's conclusion, and then the button's word."""
    page.locator("button.verify").click()
    conclusion = page.locator("dialog [role=status]:not(.info)").inner_text()
    page.keyboard.press("Escape")
    expect(page.locator("dialog.verification")).to_have_count(0)
    return conclusion, page.locator("button.verify").inner_text()


@pytest.mark.parametrize("routes", ["**/v1/**", "**/receipts?*"])
def test_a_proxys_answer_is_not_checked_and_a_later_press_verifies(board, routes):
    for answer in PROXIES:
        board.route(routes, lambda route, _, answer=answer: route.fulfill(**answer))
        conclusion, word = press(board)
        assert (conclusion.partition(":")[0], word) == ("Not checked", "Not checked"), answer
        board.unroute(routes)
    assert press(board)[1] == "Verified"


def test_offline_is_not_checked_and_a_later_press_verifies(board):
    board.context.set_offline(True)
    conclusion, word = press(board)
    assert "Check your connection" in conclusion
    assert word == "Not checked"
    board.context.set_offline(False)
    assert press(board)[1] == "Verified"


def test_sables_own_refusal_of_a_run_that_the_page_shows_fails(board):
    board.locator("button.verify").evaluate("button => button.dataset.runId += 'x'")
    conclusion, word = press(board)
    assert "answered 404" in conclusion
    assert word == "Failed"


def test_a_false_page_fails_once_the_network_is_back(board):
    Run.objects.update(passed=3)
    board.reload()
    board.context.set_offline(True)
    assert press(board)[1] == "Not checked"
    board.context.set_offline(False)
    assert press(board)[1] == "Failed"


def test_a_browser_that_lacks_what_the_script_uses_fails_no_run(board):
    board.evaluate("delete Map.groupBy")
    conclusion, word = press(board)
    assert "too old" in conclusion
    assert word == "Not checked"


def test_closing_the_dialog_early_leaves_the_button_as_it_was(board):
    board.route("**/v1/**", lambda route: None)
    with board.expect_request("**/v1/**"):
        board.locator("button.verify").click()
    with board.expect_event("requestfailed"):
        board.keyboard.press("Escape")
    assert board.locator("button.verify").inner_text() == "Verify"
