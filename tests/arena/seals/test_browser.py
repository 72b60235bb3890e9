"""A sealed challenge from publishing to reveal, in Chromium."""

import json

import pytest
from django.conf import settings
from django.core.management import call_command

from arena.models import Policy, Run, TaskList
from arena.seals.reveals import reveal
from sable.canonical import sha256_hex
from tests.arena.seals.scenes import MARKER, TASKS, in_days, publish_sealed, ran

pytestmark = pytest.mark.services
BOARD = "/arena/challenges/secret"


def test_an_author_a_runner_and_a_reader(page, live_server, author, portal, jobs, verify):
    def become(client):
        page.context.clear_cookies()
        if client:
            session = client.cookies[settings.SESSION_COOKIE_NAME]
            page.context.add_cookies([{"name": session.key, "value": session.value, "url": live_server.url}])

    become(author)
    page.goto(f"{live_server.url}/admin/arena/suite/add/")
    typed = {
        "slug": "secret",
        "sealed_until": in_days(3),
        "tasks": json.dumps(TASKS),
        "sponsor_budget_usd": "1",
    }
    for name, value in typed.items():
        page.fill(f"[name={name}]", value)
    page.check("[name=mode][value=open]")
    page.check("[name=payer][value=sponsored]")
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Publish").click()
    page.get_by_text("The tasks are sealed until").wait_for()

    become(portal)
    page.goto(live_server.url + BOARD)
    page.get_by_role("link", name="Run this challenge").click()
    page.fill("[name=skill]", "Add up.")
    page.get_by_role("button", name="Review the contract").click()
    page.get_by_role("button", name="paid by the sponsor").click()
    page.get_by_text("How far it has got is sealed too").wait_for()
    jobs.run()
    page.get_by_text("3 of 4").wait_for()
    assert MARKER not in page.content()

    become(None)
    conclusion, steps = verify(BOARD)
    assert (conclusion.startswith("Sealed: committed, but not yet checked"), steps) == (True, ["passed"] * 3)
    call_command("reveal", "secret")
    conclusion, steps = verify(BOARD)
    assert (conclusion.startswith("Verified in your browser"), steps) == (True, ["passed"] * 6)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Read the 4 tasks").click()
    page.get_by_text(f"{MARKER} Greet me").wait_for()


def test_a_sealed_score_that_is_not_the_logs_fails(account, verify):
    publish_sealed()
    Run.objects.filter(pk=ran(account).pk).update(passed=4)
    assert verify(BOARD) == (
        "Not verified. The log has 3 of 4, unlike this page.",
        ["passed", "passed", "failed"],
    )


def test_swapped_tasks_fail(account, verify):
    publish_sealed()
    ran(account)
    reveal("secret")
    swapped = TaskList.objects.get().canonical_tasks.replace("six", "6")
    Policy.objects.update(tasks=TaskList.objects.create(sha256=sha256_hex(swapped), canonical_tasks=swapped))
    assert verify(BOARD)[0] == "Not verified. These are not the tasks that were sealed."
