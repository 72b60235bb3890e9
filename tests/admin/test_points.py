"""Weights, thresholds, contexts and the metric, through every way of editing a suite."""

import json

import pytest

from arena.models import Suite
from tests.admin.browsing import errors, upload
from tests.admin.test_suites import ADD, page_of, stored
from tests.arena.challenge_helpers import add_judge
from tests.arena.seals.scenes import in_days
from tests.arena.weighted import TASKS, says, weighted_document
from tests.factories import publish_suite

pytestmark = pytest.mark.usefixtures("unconfined", "model")

AWKWARD = {
    "prompt": "Why?",
    "threshold": 0.0001,
    "context": ["  Two\n\nparagraphs \n", "1e3", "null", "a\r\nb", "[x]", "one\ntwo"],
    "assertions": [
        {"type": "grounded", "weight": 1 / 3},
        says("a", 0),
        says("b", -1_000_000),
        says("c", 0.0001),
    ],
}


@pytest.fixture
def document():
    add_judge()
    return weighted_document(tasks=[*TASKS, AWKWARD], roster=[])


def test_an_edit_of_one_task_keeps_the_metric_and_all_else(operator, document):
    suite, before = publish_suite(**document), stored()
    typed = operator.form(page_of(suite))["tasks"]
    [typed] = typed if isinstance(typed, list) else [typed]
    assert errors(operator.submit(page_of(suite), tasks=typed.replace("Count.", "Count up."))) == {}
    assert (stored().tasks[1:], stored().settings) == (before.tasks[1:], before.settings)
    assert (stored().tasks[0].prompt, stored().settings.metric) == ("Count up.", "mean")


@pytest.mark.parametrize("seal", [{}, {"sealed_until": in_days(9)}], ids=["open", "sealed"])
def test_a_rename_makes_no_version_even_if_its_post_has_no_metric(operator, document, seal):
    suite = publish_suite(**document, **seal)
    for changes in ({"name": "One"}, {"name": "Two", "metric": ""}):
        assert errors(operator.submit(page_of(suite), changes)) == {}
    assert (stored().name, Suite.objects.get().current.version) == ("Two", 1)


def test_another_metric_is_a_new_version(operator, document):
    operator.submit(page_of(publish_suite(**document)), metric="pass")
    assert (stored().settings.metric, Suite.objects.get().current.version) == ("pass", 2)


def test_an_upload_is_previewed_and_published_whole(operator, document):
    file = upload("suite.json", json.dumps(document | {"slug": "sums"}))
    preview = operator.submit(ADD, file=file, _preview="Preview")
    for shown in ("The mean of the tasks’ points", "weight −0.5", "Passes with 0.01%", "Bring the receipt."):
        assert shown in preview.text
    assert errors(operator.send_again(preview)) == {}
    assert publish_suite(**document).current.version == 1


def test_a_check_in_code_is_refused(operator):
    tasks = "- prompt: Hi\n  assertions: [{type: python, value: 'checks.py:polite'}]"
    assert "no server" in errors(operator.submit(ADD, slug="sums", tasks=tasks))["tasks"]
