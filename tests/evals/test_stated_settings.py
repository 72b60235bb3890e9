"""Which settings a file states, and which a suite keeps when the file replaces its cases."""

import json
from dataclasses import replace

import pytest

from evals.content import SETTING_KEYS, Settings
from evals.pages.uploads import with_settings_kept
from evals.suitefiles import Kind, builtin_recipe, read_suite, read_suite_file, read_with_recipe

CASES = "cases: [{input: Hi, assertions: [{type: contains, value: a}]}]\n"
TABLE = b"input,contains\nHi,a\n"
TEMPLATE = "template: {input: '{{ input }}', assertions: [{type: contains, value: a}]}\n"
TESTS = "prompts: ['{{q}}']\ntests: [{vars: {q: Hi}, assert: [{type: equals, value: a}]}]\n"
TOOLS = [{"type": "function", "function": {"name": "look_up"}}]
OPTIONS = {"tools": TOOLS, "tool_choice": "auto", "response_format": {"type": "json_object"}}
KEPT = Settings(77, "0.7", "Be brief.", True, 3, "(.*)").changed({"parameters": {"seed": 7}, **OPTIONS})


def read(text):
    return read_suite(text.encode(), "suite.yaml", Kind.EVAL)


@pytest.mark.parametrize("rest", [CASES, TESTS])
@pytest.mark.parametrize("key", SETTING_KEYS)
def test_a_null_setting_is_stated_and_clears_only_itself(key, rest):
    draft = read(f"{key}:\n{rest}")
    assert draft.stated == {key}
    usual = None if key == "temperature" else read(rest).settings.document()[key]
    assert with_settings_kept(draft, KEPT).settings.document() == KEPT.document() | {key: usual}


def test_default_and_empty_values_are_stated():
    draft = read(f"name: N\nmax_tokens: 1024\ntrim: false\nsystem: ''\ntools: []\n{CASES}")
    assert draft.stated == {"max_tokens", "trim", "system", "tools"}


def test_a_temperature_among_the_parameters_is_stated():
    draft = read(f"parameters: {{temperature: 0.2}}\n{CASES}")
    assert with_settings_kept(draft, KEPT).settings == replace(KEPT, temperature="0.2", parameters=None)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("cases.csv", TABLE),
        ("cases.jsonl", b'{"input": "Hi", "contains": "a"}'),
        ("cases.json", b'[{"input": "Hi", "assertions": [{"type": "contains", "value": "a"}]}]'),
        ("suite.yaml", f"variants: [{{name: a, max_tokens: 5}}, {{name: b}}]\n{CASES}".encode()),
        ("promptfooconfig.yaml", f"providers: [openai:gpt-5-mini]\n{TESTS}".encode()),
    ],
)
def test_a_file_with_no_settings_keeps_them_all(name, data):
    draft = read_suite(data, name, Kind.EVAL)
    assert draft.stated == frozenset()
    assert with_settings_kept(draft, KEPT) == replace(draft, settings=KEPT)


def test_a_recipe_and_a_file_that_names_its_data_state_their_own(tmp_path):
    recipe = ("recipe.yaml", f"samples: 1\n{TEMPLATE}".encode())
    assert read_with_recipe(recipe, [("rows.csv", TABLE)], Kind.EVAL).stated == {"samples"}
    rows = [("rows.jsonl", json.dumps({"question": "1 + 1?", "answer": "#### 2"}).encode())]
    assert not read_with_recipe(builtin_recipe("gsm8k"), rows, Kind.EVAL).stated
    (tmp_path / "rows.csv").write_bytes(TABLE)
    (tmp_path / "suite.yaml").write_text("data: rows.csv\ntrim: no\n")
    assert read_suite_file(tmp_path / "suite.yaml", Kind.EVAL).stated == {"trim"}


def test_a_promptfoo_config_states_what_all_its_providers_set():
    providers = """providers:
      - {id: 'openai:a', config: {temperature: 0, top_p: 0.5, max_tokens: 5}}
      - {id: 'openai:b', config: {temperature: 0, top_p: 0.5, max_tokens: 6}}
    """
    draft = read(f"{providers.strip()}\nevaluateOptions: {{repeat: 2}}\n{TESTS}")
    assert draft.stated == {"temperature", "parameters", "samples"}


def test_what_is_stated_makes_no_suite_differ():
    assert read(f"trim: false\n{CASES}") == read(CASES)
