"""Every page at 320 px, with the longest names that the site takes."""

import pytest
from django.contrib import admin
from django.contrib.admin.utils import quote
from django.urls import reverse

from arena.reruns import local
from catalogue.models import Guardrail
from evals.jobs import execute_run
from evals.models import Skill
from receipts.formats import Payer
from receipts.models import Receipt
from sable.accounts.models import Token
from sable.limits import MAX_ID_CHARS, MAX_NAME_CHARS
from tests.arena.audit.staging import OPEN, enter
from tests.arena.page_scenes import REFUSAL
from tests.engine import add_up
from tests.evals.runs import ASYNC, create, portal_path, run, wrong_on
from tests.factories import (
    AccountFactory,
    ApiClient,
    ModelFactory,
    finish,
    portal_for,
    publish_suite,
    run_pass,
    sums,
)

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("house")]

NAME = "W" + "long_" * (MAX_NAME_CHARS // 5 - 1)
MODEL, OTHER = (letter * min(MAX_ID_CHARS, 60) for letter in "mn")
TAG = "t" * 50
CASES = [case | {"tags": [TAG, "short"], "id": f"{n}{'i' * 50}"} for n, case in enumerate(sums(8))]

FAULTS = """() => {
  const faults = [], width = document.documentElement.clientWidth;
  const name = (node) => `${node.localName}.${node.className}: ${node.innerText?.trim().slice(0, 30)}`;
  if (document.documentElement.scrollWidth > width) {
    const beyond = [...document.querySelectorAll("body *")].filter(
      (node) => node.getBoundingClientRect().right > width || node.scrollWidth > width);
    faults.push(`the page scrolls sideways: ${beyond.slice(-3).map(name)}`);
  }
  for (const table of document.querySelectorAll("table:has(thead th):not(.tag-grid, .verdict-grid)")) {
    if (table.closest("#nav-sidebar, .module:has(caption)")) continue;  // a menu
    const frame = table.parentElement;
    if (frame.scrollWidth > frame.clientWidth + 1) faults.push(`a table scrolls sideways: ${name(table)}`);
    for (const row of [...table.tBodies[0].rows].filter((each) => !each.matches('.empty-form'))) {
      const cells = [...row.cells].filter(
        (cell) => cell.textContent.trim() || cell.querySelector("input:not([type=hidden], .action-select)"));
      for (const cell of cells) if (!cell.checkVisibility()) faults.push(`hidden: ${name(cell)}`);
      const bare = cells.filter((cell) => !cell.matches(".action")
        && !table.tHead.rows[0].cells[cell.cellIndex].checkVisibility()
        && getComputedStyle(cell, "::before").content === "none");
      if (bare.length > 1) faults.push(`no label beside the row's heading: ${bare.map(name)}`);
    }
  }
  return [...new Set(faults)];
}"""


@pytest.fixture
def owner(engine):
    for model in (MODEL, OTHER):
        ModelFactory(id=model, name=NAME)
    return AccountFactory(username="u" * 60, is_staff=True, is_superuser=True)


def public_pages(owner, engine):
    suite = publish_suite(name=NAME, tasks=CASES, roster=[MODEL, OTHER], challenge=OPEN)
    a, b = run_pass()
    mine = finish(enter(suite, owner, MODEL, Payer.RUNNER_KEY, skill=NAME))
    Skill.objects.update(text="", withdrawn=True)
    engine.reply = lambda seen: REFUSAL
    failed = finish(enter(suite, owner, OTHER))
    run_pass()
    engine.reply = add_up
    yield from ("/", "/arena/runs", "/arena/challenges", reverse("api-reference"))
    yield from (reverse(name, args=["sums"]) for name in ("arena-suite", "challenge", "challenge-choose"))
    yield from (f"/arena/runs/{each.id}" for each in (a, mine, failed, enter(suite, owner, MODEL)))
    yield f"/arena/compare?a={a.id}&b={b.id}"
    yield reverse("receipt", args=[Receipt.objects.first().request_id])


def portal_pages(owner, engine):
    api = ApiClient(owner)
    ApiClient(owner, Token.Kind.API_KEY, name=NAME[:100])
    variants = [{"name": NAME[:60]}, {"name": "terse", "system": NAME}]
    suite = create(api, CASES, name=NAME, model=MODEL, variants=variants, samples=2)
    a = run(api, suite, label=NAME[:60])["run_id"]
    engine.reply = wrong_on(*range(7))
    run(api, suite, variant="terse")
    api.put(suite, api.get(suite).json() | {"model": OTHER})
    b = run(api, suite)["run_id"]
    queued = api.post(f"{suite}/run", headers=ASYNC).json()["run_id"]
    tabs = ("", "/cases", "/cases/0", "/variants", "/variants/0", "/monitor", "/settings", "/upload")
    yield from (portal_path(suite) + tab for tab in (*tabs, f"/runs/{b}?show=failures", f"/runs/{queued}"))
    yield f"/portal/evals/compare?a={a}&b={b}&tag={TAG}"
    names = (
        "eval-suites",
        "eval-new",
        "eval-compare",
        "skills",
        "credit",
        "receipts",
        "tokens",
        "provider-keys",
    )
    yield from map(reverse, names)
    yield reverse("receipt", args=[Receipt.objects.first().request_id])
    publish_suite(name=NAME, tasks=CASES, roster=[MODEL])
    [published] = run_pass()
    rerun = local.start(owner, local.published_from(published), OTHER, 10**6)
    execute_run(rerun.id)
    yield reverse("rerun-choose", args=[published.id])
    yield reverse("rerun-compare", args=[published.id, rerun.id])


def admin_pages(owner, engine):
    list(public_pages(owner, engine))
    ApiClient(owner, Token.Kind.API_KEY, name=NAME[:100])
    Guardrail.objects.create(name=NAME[:60], pattern=NAME)
    yield from map(reverse, ("admin:index", "admin:arena_pass_start", "admin:catalogue_model_upload"))
    yield reverse("admin:accounts_account_credit", args=[owner.pk])
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}"
        yield reverse(f"{name}_changelist")
        if row := model.objects.order_by("pk").last():
            yield reverse(f"{name}_change", args=[quote(row.pk)])


@pytest.mark.parametrize("pages", [public_pages, portal_pages, admin_pages])
def test_no_page_scrolls_sideways_and_every_value_keeps_its_label(pages, owner, engine, page, live_server):
    session = portal_for(owner).cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
    page.set_viewport_size({"width": 320, "height": 640})
    faults = {}
    for path in pages(owner, engine):
        assert page.goto(live_server.url + path).ok, path
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        if found := page.evaluate(FAULTS):
            faults[path] = found
        # SHOT
    assert faults == {}
