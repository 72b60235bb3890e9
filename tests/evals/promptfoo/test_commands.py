"""Configs through the commands and the portal: what is sent, what is refused, and the verdicts."""

import json

import pytest

from arena.models import Suite as PublishedSuite
from tests.engine import completion
from tests.evals.commands import either_way, no_server, write  # noqa: F401
from tests.evals.promptfoo.configs import load
from tests.evals.test_portal_results import words
from tests.evals.test_portal_uploads import upload

TWO = [{"type": "contains", "value": "2"}]
APPLICATION = {
    "prompts": ["{{question}}"],
    "providers": [{"id": "https", "config": {"url": "https://shop.test", "body": {"text": "{{prompt}}"}}}],
    "tests": [{"vars": {"question": "1 + 1?"}, "assert": TWO}],
}


@pytest.fixture
def run(no_server, engine, tmp_path):  # noqa: F811
    return lambda **keys: no_server(write(tmp_path, **keys), "--model", "adder", "--base-url", engine.url)


@pytest.mark.parametrize("default", [{}, {"question": "2?"}])
def test_a_misspelt_variable_stops_the_command_before_any_call(run, engine, default):
    tests = [{"vars": {"question": "1 + 1?"}}, {"vars": {"qeustion": "2 + 0?"}}]
    done = run(prompts=["Q: {{question}}"], defaultTest={"vars": default, "assert": TWO}, tests=tests)
    assert (done.code, engine.seen) == (2, [])
    assert "tests[1]: no template uses the variable 'qeustion'; did you mean question?" in done.err


def test_a_number_equals_its_text_in_a_prompt(run, engine):
    prompt = '{% if level == "3" %}Hard{% else %}Easy{% endif %}: 1 + 1?'
    done = run(prompts=[prompt], tests=[{"vars": {"level": level}, "assert": TWO} for level in (3, "3", 1)])
    assert done.code == 0
    assert sorted(seen.prompt[:4] for seen in engine.seen) == ["Easy", "Hard", "Hard"]


def test_a_model_does_not_stand_in_for_an_application(run, engine):
    done = run(**APPLICATION)
    assert (done.code, engine.seen) == (2, [])
    assert "remove this provider" in done.err


def test_an_applications_prompt_is_tested_once_its_provider_is_removed(run, engine):
    turns = [{"role": "system", "content": "Add."}, {"role": "user", "content": "{{question}}"}]
    assert run(**APPLICATION | {"prompts": [json.dumps(turns)], "providers": []}).code == 0
    assert [turn["content"] for turn in engine.seen[0].body["messages"]] == ["Add.", "1 + 1?"]


@pytest.mark.usefixtures("model")
def test_an_application_is_neither_uploaded_nor_published(portal, no_server, tmp_path):  # noqa: F811
    shown = upload(portal, {"promptfooconfig.yaml": json.dumps(APPLICATION)})
    done = no_server(write(tmp_path, **APPLICATION), "--slug", "shop", command="load_suite")
    assert "remove this provider" in words(shown)
    assert "remove this provider" in done.err
    assert not PublishedSuite.objects.exists()


def test_no_report_is_written_over_the_tests_of_a_template_with_logic(no_server, engine, tmp_path):  # noqa: F811
    (tmp_path / "t.csv").write_text(table := "sum,__expected\n1 + 1,2\n")
    name = write(tmp_path, prompts=["{{ sum | trim }}"], tests="t.csv")
    done = no_server(name, "--model", "adder", "--base-url", engine.url, "--junit", "t.csv")
    assert (done.code, (tmp_path / "t.csv").read_text()) == (2, table)


WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
CALL = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Tromsø"}'}}
# Promptfoo 0.126's verdicts on that call alone, and on the call beside a text.
VERDICTS = [
    ("contains", '"name":"weather"', True, True),
    ("icontains", "TROMSØ", True, True),
    ("contains", '"city"', False, False),
    ("contains", "Let me", False, True),
    ("not-contains", "weather", False, False),
    ("is-json", None, True, True),
    ("is-json", {"type": "array"}, True, False),
    ("contains-json", None, True, True),
    ("contains-json", {"required": ["function"]}, True, False),
    ("equals", "Let me look.", False, False),
    ("starts-with", "Let", False, False),
    ("regex", "weather.*Troms", True, True),
    ("word-count", 2, True, False),
]


def test_text_checks_see_calls_as_promptfoos_do(either_way, engine, tmp_path):  # noqa: F811
    engine.reply = lambda seen: completion(
        "Let me look." if seen.prompt == "both" else None, tool_calls=[CALL]
    )
    tests = [
        {"vars": {"reply": reply}, "assert": [{"type": name, "value": value}]}
        for name, value, *_ in VERDICTS
        for reply in ("call", "both")
    ]
    providers = [{"id": "openai:a", "config": {"tools": [WEATHER]}}]
    done = either_way(write(tmp_path, prompts=["{{reply}}"], providers=providers, tests=tests), "--json")
    passed = [result["passed"] for result in json.loads(done.out)["runs"][0]["results"]]
    assert list(zip(passed[::2], passed[1::2], strict=True)) == [row[2:] for row in VERDICTS]


def test_only_cases_that_offer_tools_see_calls_as_text():
    tests = [{"assert": TWO, "options": {"tools": [WEATHER]}}, {"assert": TWO}]
    offering, plain = load(json.dumps({"prompts": ["Hi"], "tests": tests})).tasks
    assert ("calls_as_text" in repr(offering), "calls_as_text" in repr(plain)) == (True, False)
