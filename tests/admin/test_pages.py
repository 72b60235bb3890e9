import re

import pytest
from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db import connection
from django.test.utils import CaptureQueriesContext

from arena.models import Pass, Policy, Run, Suite
from catalogue.models import Guardrail
from evals.models import Skill
from receipts.models import LedgerEntry, LogEntry, Receipt
from sable.accounts import tokens
from sable.accounts.models import Token
from sable.admin.pages import NewestRows
from sable.canonical import sha256_hex
from tests.factories import AccountFactory, ModelFactory, publish_suite, run_pass

pytestmark = pytest.mark.database

RECORDS = (Run, Pass, Policy, Receipt, LedgerEntry, LogEntry, Skill)
MARKUP = "<script>alert(1)</script>"


def fill(name):
    tokens.issue(AccountFactory(), Token.Kind.API_KEY, name=MARKUP)
    Skill.objects.create(pk=sha256_hex(name), text=MARKUP)
    Guardrail.objects.create(name=name, pattern=MARKUP)
    publish_suite(slug=name, name=MARKUP, system="<style>", roster=[ModelFactory(name=MARKUP).pk])
    run_pass([name])


@pytest.fixture
def filled(engine, house):
    fill("first")


def list_of(model):
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/"


def page_of(row, page="change"):
    return f"{list_of(type(row))}{quote(row.pk)}/{page}/"


def our_models():
    import sable.urls  # noqa: F401  # which registers them

    return [model for model in admin.site._registry if model._meta.app_label != "axes"]


def every_page(house):
    pages = ["/admin/catalogue/model/upload/", "/admin/arena/pass/start/", page_of(house, "credit")]
    pages += [f"/admin/accounts/account/{house.pk}/password/", page_of(Skill.objects.first(), "withdraw")]
    for model in our_models():
        row = model.objects.first()
        pages += [list_of(model), f"{list_of(model)}?q=house", page_of(row), page_of(row, "history")]
        pages += [] if model in (*RECORDS, Token) else [f"{list_of(model)}add/"]
    return pages


def test_every_page_renders_with_nothing_inline_and_its_buttons_lead_somewhere(operator, filled, house):
    buttons = set()
    for path in ["/admin/", *every_page(house)]:
        page = operator.get(path)
        assert page.status_code == 200, path
        assert not re.search(r"<style| style=|<script>", page.text), path
        buttons |= {url for _, url in page.context.get("links") or () if url.startswith("/admin/")}
    assert buttons
    assert dict.fromkeys(buttons, 200) == {url: operator.get(url).status_code for url in buttons}


def test_outsiders_see_no_page_and_authors_only_that_of_suites(author, outsider, client, filled, house):
    for path in every_page(house):
        for stranger in (outsider, client):
            assert stranger.get(path).url.startswith("/admin/login/"), path
        if not path.startswith(list_of(Suite)):
            assert {author.get(path).status_code, author.post(path).status_code} <= {403, 404}, path
    index = author.get("/admin/")
    assert [model["model"] for app in index.context["app_list"] for model in app["models"]] == [Suite]
    assert "house account" not in index.text
    people = "/admin/autocomplete/?app_label=arena&model_name=suite&field_name=author"
    assert author.get(people).status_code == 403


def test_not_even_an_operator_changes_history(operator, filled):
    for model in RECORDS:
        row = model.objects.first()
        for path in (f"{list_of(model)}add/", page_of(row), page_of(row, "delete")):
            assert operator.post(path, {"post": "yes"}).status_code == 403, path
    assert operator.post(page_of(Suite.objects.get(), "delete"), {"post": "yes"}).status_code == 403


def test_no_list_makes_a_query_for_each_row(operator, filled):
    def queries(model):
        with CaptureQueriesContext(connection) as captured:
            operator.get(list_of(model))
        return len(captured)

    before = {model: queries(model) for model in our_models()}
    fill("second")
    assert {model: queries(model) for model in our_models()} == before


def test_a_long_list_stops_counting_and_search_still_reaches_its_oldest_row(operator, filled, monkeypatch):
    monkeypatch.setattr(NewestRows, "limit", 2)
    assert "Only the newest 2 are listed" in operator.get(list_of(Receipt)).text
    oldest = Receipt.objects.earliest("pk")
    assert list(operator.get(list_of(Receipt), {"q": oldest.request_id}).context["cl"].result_list) == [
        oldest
    ]


def test_the_admin_holds_nothing_private():
    assert [model for model in our_models() if model._meta.app_label == "evals"] == [Skill]
    assert not [model for model in our_models() if model.__name__.endswith("Key")]


def test_withdrawing_a_skill_blanks_its_text_after_a_confirmation(operator):
    skill = Skill.objects.create(pk=sha256_hex("rude"), text="rude")
    operator.get(page_of(skill, "withdraw"))
    assert Skill.objects.values_list("text", "withdrawn").get() == ("rude", False)
    operator.submit(page_of(skill, "withdraw"))
    assert Skill.objects.values_list("text", "withdrawn").get() == ("", True)


@pytest.mark.services
def test_an_operator_publishes_a_suite_and_runs_a_pass_in_a_browser(page, live_server, filled, house, jobs):
    AccountFactory(username="operator", password="a long pass phrase", is_staff=True, is_superuser=True)
    page.goto(f"{live_server.url}/admin/")
    page.get_by_label("Username").fill("operator")
    page.get_by_label("Password").fill("a long pass phrase")
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("link", name="Add a suite").click()
    page.get_by_label("Slug").fill("typed")
    page.locator("[name=tasks]").fill("- prompt: What is 1 + 1?\n  assertions: [{type: equals, value: 2}]")
    page.get_by_label("System message").fill("\nBe\nbrief. ")
    page.locator("[name=roster]").check()
    for news in ("Published policy version 1", "stays at version 1"):
        page.get_by_role("button", name="Save and continue editing").click()
        page.get_by_text(news).wait_for()
    page.get_by_role("link", name="Run a pass now").click()
    page.get_by_role("button", name="Start the pass").click()
    page.get_by_text("The pass is queued").wait_for()
    jobs.run()
    page.reload()
    assert page.get_by_text("1 of 1 passed").is_visible()

    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.locator(".theme-toggle").click()
    assert (light, page.evaluate(background)) == ("rgb(255, 255, 255)", "rgb(27, 30, 32)")
    for path in every_page(house):
        assert page.goto(live_server.url + path).ok, path
