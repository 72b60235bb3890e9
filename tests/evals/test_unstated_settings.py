"""A token limit or a temperature that a private suite leaves to its model."""

import pytest

from arena import passes
from catalogue.models import Engine, Model, Route
from evals.content import Settings
from evals.models import Suite
from evals.suitefiles import Kind, builtin_recipe, read_suite, suite_document, suite_from_document
from evals.suitefiles.data.recipes import recipe_names
from sable.errors import InvalidInput
from tests.evals.html_forms import Form
from tests.evals.runs import create, portal_path, run, suite_body
from tests.factories import ModelFactory, publish_suite, sums

CASES = "cases: [{input: Hi, assertions: [{type: contains, value: a}]}]\n"
RUBRIC = [{"input": "1 + 1?", "assertions": [{"type": "rubric", "value": "Is right."}]}]


def sent(seen):
    return seen.body["max_tokens"], seen.body.get("temperature", "none")


@pytest.mark.parametrize(
    ("written", "settings"),
    [
        ("", Settings()),
        ("max_tokens: null\n", Settings()),
        ("temperature: default\n", Settings()),
        ("temperature: null\n", Settings(temperature=None)),
        ("temperature: none\n", Settings(temperature=None)),
        ("temperature: 0\nmax_tokens: 9\n", Settings(9, "0")),
        ("parameters: {temperature: 0}\n", Settings(temperature="0")),
    ],
)
def test_a_file_and_the_body_made_from_it_state_only_what_was_written(written, settings):
    draft = read_suite((written + CASES).encode(), "suite.yaml", Kind.EVAL)
    assert draft.settings == settings
    assert suite_from_document(suite_document(draft), Kind.EVAL).settings == settings


@pytest.mark.parametrize("name", recipe_names())
def test_no_recipe_states_a_token_limit(name):
    assert b"\nmax_tokens" not in builtin_recipe(name)[1]


@pytest.mark.parametrize(
    ("stated", "expected", "shown"),
    [
        ({}, (4096, 0), (None, "0")),
        ({"samples": 2}, (4096, "none"), (None, None)),
        ({"temperature": None}, (4096, "none"), (None, None)),
        ({"samples": 2, "temperature": 0, "max_tokens": 9}, (9, 0), (9, "0")),
    ],
)
def test_what_is_sent_is_what_the_api_shows(api, engine, model, stated, expected, shown):
    path = create(api, 1, **stated)
    run(api, path)
    assert {sent(seen) for seen in engine.seen} == {expected}
    document = api.get(path).json()
    assert (document["max_tokens"], document["temperature"]) == shown
    assert api.put(path, document).json()["revision"] == 1


def test_a_variant_can_give_back_to_the_model_what_its_suite_states(api, engine, model):
    variants = [{"name": "own", "max_tokens": None, "temperature": "default"}]
    run(api, create(api, 1, max_tokens=9, temperature=1, variants=variants), variant="own")
    assert sent(engine.seen[0]) == (4096, 0)


@pytest.mark.parametrize("prompt_bytes", [10, 1500, 6000, 12_000])
def test_a_default_limit_leaves_room_for_the_longest_prompt(api, engine, model, prompt_bytes):
    Model.objects.update(context_tokens=2048)
    cases = [{"input": text, "assertions": [{"type": "equals", "value": "0"}]} for text in "ab"]
    cases[1]["input"] *= prompt_bytes
    path = create(api, cases)
    assert run(api, path)["passed"] == 2
    [limit] = {seen.body["max_tokens"] for seen in engine.seen}
    assert limit >= 2048 - prompt_bytes - 64


def test_a_judges_default_limit_leaves_room_for_the_answer(api, engine, model):
    ModelFactory(id="judge", is_judge=True, context_tokens=4096)
    assert run(api, create(api, RUBRIC))["passed"] == 1
    assert 1024 <= engine.seen[1].body["max_tokens"] <= 2048


def test_a_blank_field_is_the_models_own_and_none_sends_no_temperature(api, portal, model):
    path = portal_path(create(api, max_tokens=9, temperature=1))
    for typed, settings, words in [
        ("none", Settings(temperature=None), "may have 4,096 tokens, and no temperature is sent"),
        ("", Settings(), "may have 4,096 tokens, at temperature 0."),
    ]:
        form = Form.at(portal, f"{path}/settings").fill({"max_tokens": "", "temperature": typed})
        assert form.post().status_code == 302
        assert Suite.objects.get().current.settings == settings
        assert Form.at(portal, f"{path}/settings")["temperature"] == [typed]
        assert words in portal.get(path).text


def test_a_suites_own_parameters_decide_whether_its_model_takes_a_temperature(api, engine, model):
    Route.objects.update(upstream_model="gpt-5.2")
    for effort in ("none", "high"):
        run(api, create(api, 1, parameters={"reasoning_effort": effort}))
    assert [sent(seen)[1] for seen in engine.seen] == [0, "none"]


def test_a_kind_of_format_that_the_api_lacks_is_refused_though_only_a_later_case_has_it(api, house, model):
    Engine.objects.update(api="messages")
    formats = ({"type": "text"}, {"type": "json_object"})
    cases = [case | {"response_format": kind} for case, kind in zip(sums(2), formats, strict=True)]
    assert "json_object" in api.post("/v1/evals", suite_body(cases)).json()["error"]["message"]
    publish_suite(roster=["adder"], tasks=cases)
    assert "json_object" in passes.propose().skipped[0]


def test_a_judge_that_could_not_be_asked_is_refused_before_any_answer(api, model):
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
    ModelFactory(id="judge", is_judge=True, judge_max_tokens=2000, extra_body=thinking)
    assert "budget_tokens" in api.post("/v1/evals", suite_body(RUBRIC)).json()["error"]["message"]
    with pytest.raises(InvalidInput, match="budget_tokens"):
        publish_suite(tasks=RUBRIC)
