"""The templates that show a task and scores by tag, which public pages include too."""

import json

import pytest
from django.template.loader import render_to_string
from django.utils.html import strip_tags

from evals.content import Task
from evals.pages.asked import pretty_json
from evals.results.tallies import tag_scores


def words(template, **context):
    return " ".join(strip_tags(render_to_string(template, context).replace("<", " <")).split())


def asked(**given):
    return words("evals/asked.html", task=Task.asking(given, ()))


def test_a_conversation_is_shown_turn_by_turn_as_text():
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    turns = [
        {"role": "user", "content": "<b>Hi"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "Found", "tool_call_id": "c1"},
    ]
    assert asked(messages=turns) == "user &lt;b&gt;Hi assistant calls find({}) as c1 tool answers c1 Found"


def test_a_long_conversation_keeps_its_start_and_its_end():
    shown = asked(messages=[{"role": "user", "content": f"t{number}"} for number in range(30)])
    assert shown.startswith("user t0 user t1 20 more turns user t22 ")
    assert shown.endswith("t29")


@pytest.mark.parametrize(
    "odd", [{}, {"description": None, "parameters": None}, {"description": [1], "parameters": "items"}]
)
def test_a_tool_needs_only_a_name(odd):
    tool = {"type": "function", "function": {"name": "refund", **odd}}
    shown = asked(prompt="Hi", tools=[tool], tool_choice=tool, response_format={"type": "json_object"})
    assert shown.startswith("Hi Tools refund ")
    assert shown.endswith("Tool choice refund Format json_object")
    assert "None" not in shown


def test_a_case_that_declines_its_suites_tools_says_so():
    assert asked(prompt="Hi", tools=[]) == "Hi Tools None"


def test_pretty_json_keeps_short_parts_on_one_line_and_loses_nothing():
    schema = {"type": "object", "properties": {"order": {"const": None}}, "required": ["é" * 70], "x": {}}
    assert '\n  "properties": {"order": {"const": null}},\n' in pretty_json(schema)
    assert json.loads(pretty_json(schema)) == schema


def test_scores_by_tag_give_every_figure_as_text_and_fold_after_sixty():
    tags = tag_scores([[f"tag{number}", 3, 4] for number in range(62)], samples=1)
    shown = words("evals/tag_scores.html", tags=tags)
    assert "tag0 75.00% 3 of 4 passed, 95% interval 30.06% to 95.45%" in shown
    assert shown.index("tag59") < shown.index("The other tags (2)") < shown.index("tag60")
    assert words("evals/tag_scores.html", tags=[]) == ""
