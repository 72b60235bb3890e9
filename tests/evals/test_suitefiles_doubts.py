"""Values that load, with a warning, because they seldom mean what their writer meant."""

import json

import pytest

from evals.models import Suite
from evals.scoring.assertions import failed_assertions
from tests.evals.runs import create, portal_path
from tests.evals.suitefile_samples import read


def asserting(kind, value):
    return read(json.dumps([{"input": "?", "assertions": [{"type": kind, "value": value}]}]), "a.json")


def only_warning(draft):
    [warning] = draft.warnings
    return str(warning)


@pytest.mark.parametrize(
    ("kind", "value", "said"),
    [
        ("equals", "Oslo\n", "'Oslo↵'"),
        ("contains", " Oslo", "'␣Oslo'"),
        ("icontains_any", ["a", "Oslo\t"], "'Oslo⇥'"),
        ("icontains_any", ["tokyo, edo"], "is one text"),
        ("contains", "Zu\u0308rich", "write 'Zürich'"),
    ],
)
def test_what_cannot_be_seen_is_shown_and_kept(kind, value, said):
    draft = asserting(kind, value)
    assert said in only_warning(draft)
    assert draft.tasks[0].assertions[0].value in (value, tuple(value))


@pytest.mark.parametrize(
    ("pattern", "meant", "unmeant"),
    [
        ("/oslo/i", "In OSLO.", "Bergen"),
        (r"\bÅlesund\b", "In Ålesund.", "Ålesunds"),
        (r"^\w+ straße$", "Große straße", "Zu große straße"),
        (r"^[\w-]+é$", "déjà-payé", "déjà payé"),
    ],
)
def test_a_patterns_warning_gives_the_form_that_works(pattern, meant, unmeant):
    written = asserting("regex", pattern)
    mended = asserting("regex", only_warning(written).rpartition("write ")[2])
    assert failed_assertions(meant, written.tasks[0].assertions) == (0,)
    assert [failed_assertions(text, mended.tasks[0].assertions) for text in (meant, unmeant)] == [(), (0,)]
    assert mended.warnings == ()


@pytest.mark.parametrize(
    ("kind", "value"), [("regex", r"\bOslo\b"), ("regex", "a/b/c"), ("contains", "/a/i")]
)
def test_an_ordinary_value_gets_no_warning(kind, value):
    assert asserting(kind, value).warnings == ()


def test_pages_show_space_at_a_values_end_and_the_form_trims_what_is_typed(model, api, portal):
    suite = portal_path(create(api, [{"input": "?", "assertions": [{"type": "equals", "value": "Oslo\n"}]}]))
    assert "Oslo↵" in portal.get(f"{suite}/cases").text
    portal.post(f"{suite}/cases/0", {"input": "?", "type": "equals", "value": " Bergen\r\n"})
    assert Suite.objects.get().revision.tasks[0].assertions[0].value == "Bergen"
