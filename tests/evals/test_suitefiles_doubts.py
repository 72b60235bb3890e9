"""Values that load, with a warning, because they seldom mean what their writer meant."""

import json
import re

import pytest

from evals.models import Suite
from evals.scoring.assertions import failed_assertions
from sable.errors import InvalidInput
from tests.evals.runs import create, portal_path
from tests.evals.suitefile_samples import read
from tests.support_bot import REFUND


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
        ("equals", "Zu\u0308rich", "differs from 'Zürich'"),
    ],
)
def test_what_cannot_be_seen_is_shown_and_kept(kind, value, said):
    draft = asserting(kind, value)
    assert said in only_warning(draft)
    assert draft.tasks[0].assertions[0].value in (value, tuple(value))


@pytest.mark.parametrize(("written", "meant"), [("/secret/i", "(?i)secret"), ("/a/b/", "a/b")])
def test_a_pattern_between_slashes_is_refused_with_the_form_that_works(written, meant):
    with pytest.raises(InvalidInput, match=re.escape(f"write {meant}, or")):
        asserting("not_regex", written)
    assert failed_assertions(written, asserting("regex", "\\" + written).tasks[0].assertions) == ()


@pytest.mark.parametrize("kind", ["not_contains", "not_regex", "equals", "contains_any"])
@pytest.mark.parametrize("style", [">", "|"])
def test_the_newline_that_ends_a_yaml_block_is_no_part_of_a_value(kind, style):
    value = f"\n    - {style}\n      sorry" if kind == "contains_any" else f"{style}\n      sorry"
    draft = read(f"- input: {style}\n    Hi\n  assertions:\n  - type: {kind}\n    value: {value}\n", "a.yaml")
    [task] = draft.tasks
    assert (task.prompt, task.assertions[0].value in ("sorry", ("sorry",)), draft.warnings) == (
        "Hi\n",
        True,
        (),
    )


@pytest.mark.parametrize(
    ("assertions", "cause"),
    [
        ([("tool_call", "refnd")], "not among its tools: refund"),
        ([("not_tool_call", "refunds")], "write refund"),
        ([("tool_call", "refund"), ("no_tool_call", None)], "no answer can pass"),
        ([("tool_call", "refund"), ("not_tool_call", "refund")], "no answer can pass"),
        (
            [("tool_call", {"name": "refund", "arguments": {"properties": {"id": {"const": 1}}}})],
            "takes order",
        ),
    ],
)
def test_a_check_of_calls_that_could_only_mislead_is_refused(assertions, cause):
    case = {"input": "?", "assertions": [{"type": kind, "value": value} for kind, value in assertions]}
    with pytest.raises(InvalidInput, match=cause):
        read(json.dumps({"tools": [REFUND], "cases": [case]}), "a.json")


def test_a_conversation_that_ends_with_its_own_answer_is_refused_and_a_start_is_not():
    def ending(text):
        turns = [{"role": "user", "content": "Capital?"}, {"role": "assistant", "content": text}]
        return read(
            json.dumps([{"messages": turns, "assertions": [{"type": "answer", "value": "Oslo"}]}]), "a.json"
        )

    assert "is sent to the model too" in only_warning(ending("The capital is"))
    with pytest.raises(InvalidInput, match="ends with the reply that it expects"):
        ending("It is Oslo.")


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
