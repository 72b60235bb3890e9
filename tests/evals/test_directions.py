"""With samples, a run can do a little worse on most cases and still score higher. Every view agrees."""

import json
import re
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from evals.models import Run
from tests.arena.test_pages import text
from tests.evals.commands import no_server, write  # noqa: F401
from tests.evals.runs import create, passing, portal_path, run, wrong_on
from tests.evals.test_portal_results import words
from tests.factories import ModelFactory, publish_suite, run_pass, sums

pytestmark = pytest.mark.usefixtures("model")

CASES = {"cases": sums(70), "samples": 5}


def steady(task):
    """45.71%"""
    return 4 if task < 40 else 0


def bold(task):
    """77.14%, though it does worse on 40 of the 70 tasks."""
    return 3 if task < 40 else 5


@pytest.fixture
def two_models(engine):
    engine.reply = passing(lambda model, task: (steady if model == "adder" else bold)(task))


def test_head_to_head_names_the_higher_score_as_ahead(two_models, house):
    ModelFactory(id="bold")
    publish_suite(roster=["adder", "bold"], tasks=sums(70), samples=5, max_tokens=16)
    low, high = run_pass()
    assert (low.passed, high.passed) == (160, 270)
    assert "B is ahead by more than chance explains A did better on 40" in text(
        f"/arena/compare?a={low.id}&b={high.id}"
    )
    assert "A is ahead" in text(f"/arena/compare?a={high.id}&b={low.id}")


def test_the_reports_call_the_higher_score_better_and_list_every_disagreement(
    two_models,
    no_server,  # noqa: F811
    engine,
    tmp_path,
):
    models = ("--model", "adder", "--model", "bold", "--base-url", engine.url)
    done = no_server(write(tmp_path, **CASES), *models, "--report", "report.html")
    assert re.search(r"bold +\+31.43 points +30 fixed, 40 broken, p < 0.001 +better", done.out)
    html = (tmp_path / "report.html").read_text()
    assert '<b>+31.43 points</b> <span class="badge good">better</span>' in html
    rows = json.loads(re.search(r'id="data">(.*?)</script>', html)[1])["rows"]
    assert [cell["verdict"] for cell in rows[0]["cells"]] == ["flaky", "flaky"]
    assert [row["disputed"] for row in rows] == [True] * 70


def test_the_portal_and_monitors_see_a_drop_in_which_most_cases_rose(api, portal, engine):
    suite = create(api, **CASES)
    for marks in (bold, steady):
        engine.reply = passing(lambda model, task, marks=marks: marks(task))
        latest = run(api, suite)
    assert (len(latest["fixed"]), len(latest["broken"]), latest["regression"]) == (40, 30, True)
    assert Run.objects.get(pk=latest["run_id"]).is_significant_drop
    page = portal.get(f"{portal_path(suite)}/runs/{latest['run_id']}")
    assert "30 broken and 40 fixed. By their samples, that makes −31.43 points. That is more than" in words(
        page
    )
    assert 'class="notice error"' in page.text


def test_a_run_that_an_earlier_release_compared_says_so(api, portal, engine):
    suite = create(api, 2)
    run(api, suite)
    page = f"{portal_path(suite)}/runs/{run(api, suite)['run_id']}"
    assert "earlier release" not in portal.get(page).text
    Run.objects.update(p_value=0.5)
    assert "An earlier release compared this run" in portal.get(page).text


def test_the_command_explains_a_test_on_unequal_samples(two_models, no_server, engine, tmp_path):  # noqa: F811
    variants = [{"name": "three", "samples": 3}, {"name": "four", "samples": 4}]
    file = write(tmp_path, cases=sums(2), variants=variants)
    done = no_server(file, "--model", "adder", "--base-url", engine.url)
    assert "adder / four: The runs have 3 and 4 samples of each case, so a difference is" in done.out


@pytest.mark.database
def test_an_upgrade_keeps_the_mark_of_an_earlier_significant_drop(api, engine):
    suite = create(api, 7)
    for wrong in ((), (0,), range(7), ()):
        engine.reply = wrong_on(*wrong)
        run(api, suite)
    Run.objects.update(is_significant_drop=False)
    migration = import_module("evals.migrations.0008_significant_drops")
    migration.mark_earlier_drops(apps, SimpleNamespace(connection=connection))
    assert [each.is_significant_drop for each in Run.objects.order_by("number")] == [
        False,
        False,
        True,
        False,
    ]
