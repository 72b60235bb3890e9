from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import timezone

from arena import passes
from arena.models import Pass, Run
from catalogue.models import Model
from sable.money import format_usd
from tests.admin.browsing import Visitor
from tests.factories import publish_suite

pytestmark = pytest.mark.database

START = "/admin/arena/pass/start/"


@pytest.fixture
def suite(model, house):
    return publish_suite(roster=["adder"])


def test_the_ceiling_comes_first_and_confirming_only_queues(operator, suite, engine, jobs):
    assert format_usd(passes.propose().ceiling_micro_usd) in operator.get(START).text
    assert not Pass.objects.exists()
    assert "queued" in operator.submit(START).text
    assert (len(jobs), len(engine.seen)) == (1, 0)
    jobs.run()
    assert "3 of 3 passed" in operator.get("/admin/arena/run/").text


def test_a_pass_of_chosen_suites_leaves_the_others(operator, suite):
    publish_suite(slug="other", roster=["adder"])
    chosen = operator.post("/admin/arena/suite/", {"action": "run_pass", "_selected_action": suite.pk})
    operator.submit(chosen.url)
    assert Run.objects.get().suite == suite


def test_a_double_click_starts_one_pass(operator, suite, jobs):
    form = operator.form(START)

    def click(visitor):
        with connection.temporary_connection():
            return visitor.post(START, form).status_code

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(click, [Visitor(operator.account) for _ in range(3)])) == {302}
    jobs.run()
    assert "acted on once" in operator.post(START, form, follow=True).text
    assert (Pass.objects.count(), Run.objects.count()) == (1, 1)


def test_a_ceiling_that_has_risen_is_shown_again(operator, suite):
    form = operator.form(START)
    Model.objects.update(completion_price=9_000_000)
    page = operator.post(START, form, follow=True).text
    assert f"adder on Sums, for at most {format_usd(passes.propose().ceiling_micro_usd)}" in page
    assert "has risen" in operator.post(START, {"agreed_micro_usd": 1}, follow=True).text
    assert not Pass.objects.exists()


@pytest.mark.parametrize(
    ("setting", "value", "words"),
    [
        ("SABLE_HOUSE_ACCOUNT", "", "The Arena is off"),
        ("SABLE_PASS_CEILING_MICRO_USD", 1, "allows $0.000001"),
    ],
)
def test_a_refusal_is_in_plain_words_and_has_no_button(operator, suite, settings, setting, value, words):
    form = operator.form(START)
    setattr(settings, setting, value)
    page = operator.post(START, form, follow=True).text
    assert words in page
    assert "Start the pass" not in page
    assert not Run.objects.exists()


def test_the_index_says_whether_the_arena_is_on_and_why_a_pass_was_refused(operator, suite, settings):
    Pass.objects.create(slot=timezone.now(), refusal="Over the ceiling.")
    assert "The Arena is on" in operator.get("/admin/").text
    for path in ("/admin/", "/admin/arena/pass/"):
        assert "Over the ceiling." in operator.get(path).text
    settings.SABLE_HOUSE_ACCOUNT = ""
    assert "The Arena is off" in operator.get("/admin/").text


def test_only_an_operator_starts_a_pass(operator, author, outsider, suite):
    form = {"agreed_micro_usd": operator.form(START)["agreed_micro_usd"]}
    assert author.post(START, form).status_code == 403
    assert outsider.post(START, form).url.startswith("/admin/login/")
    assert not Pass.objects.exists()
