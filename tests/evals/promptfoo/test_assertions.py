import json

import pytest

from evals.scoring.assertions import failed_assertions
from tests.evals.promptfoo.configs import (
    ASSERTION,
    TEST,
    config,
    faults,
    load,
    warnings,
    with_assertion,
    with_test,
)
from tests.evals.suitefile_samples import outline

OTHER = {"type": "contains", "value": "y"}


def test_a_config_becomes_cases_with_the_default_assertions_first():
    draft = load(
        """
        description: >
          Price
          checks
        prompts: [{label: only, raw: "Is {{ item }} {{price}}?"}]
        providers: [openai:gpt-4o-mini]
        evaluateOptions: {maxConcurrency: 2}
        defaultTest:
          vars: {item: tea}
          assert: [{type: not-icontains, value: sorry}]
        tests:
          - description: first
            vars: {price: "1.10"}
            assert:
              - {type: contains-all, value: ["{{item}}", no], metric: facts}
              - {type: llm-rubric, value: "Mentions {{price}}"}
              - type: is-json
              - {type: cost, threshold: 0.002}
              - {type: latency, threshold: 3000}
          - vars: {item: jam, price: 2}
        """
    )
    polite = ("not_icontains", "sorry")
    own = [("contains", "tea"), ("contains", "no"), ("rubric", "Mentions 1.10"), ("is_json", "")]
    own += [("max_cost_usd", "0.002"), ("max_latency_ms", 3000)]
    assert outline(draft) == [("Is tea 1.10?", [polite, *own]), ("Is jam 2?", [polite])]
    assert (draft.name, draft.model, draft.variants) == ("Price checks", None, ())
    assert not draft.warnings


@pytest.mark.parametrize(
    ("assertion", "passing", "failing"),
    [
        ("{type: contains, value: 5.0}", "v 5", "v 6"),
        ("{type: icontains-all, value: 'a, b'}", "B A", "a"),
        ("{type: not-contains-any, value: [a, b]}", "c", "b"),
        ("{type: not-icontains-any, value: [a, b]}", "c", "B"),
        ("{type: not-starts-with, value: x.}", "xy x.", "x. y"),
        ("{type: regex, value: '^\\u00e9\\d$'}", "é1", "e1"),
        ("{type: equals, value: {b: [1]}}", '{"b": [1.0]}', '{"b": [2]}'),
        ("{type: is-json, value: {type: object}}", "{}", "```json\n{}\n```"),
        ("{type: is-json, value: false}", "3", "three"),
        ("{type: contains-json}", 'see {"a": 1}', "see [1]"),
        ("{type: contains-json, value: {type: object, required: [a]}}", 'see {"a": 1}', 'see {"b": 1}'),
        ("{type: word-count, value: 2}", " one\ntwo ", "one"),
        ("{type: word-count, value: {max: 2}}", "one", "one two three"),
        ("{type: assert-set, assert: [{type: contains, value: p}, {type: contains, value: q}]}", "pq", "p"),
        ("{type: max-length, value: 2}", "ab", "abc"),
    ],
)
def test_an_assertion_gives_promptfoos_verdicts(assertion, passing, failing):
    [task] = load(f"prompts: [Hi]\ntests: [{{assert: [{assertion}]}}]").tasks
    assert not failed_assertions(passing, task.assertions)
    assert failed_assertions(failing, task.assertions)


@pytest.mark.parametrize("name", ["factuality", "model-graded-closedqa", "g-eval", "not-llm-rubric"])
def test_a_model_graded_type_becomes_a_rubric_with_a_warning(name):
    draft = load(with_assertion(type=name, value="Oslo {is} {{word}}"))
    assert draft.tasks[0].rubrics[0].endswith("Oslo {is} a")
    assert "the grading prompt is not promptfoo's" in warnings(draft)


@pytest.mark.parametrize(
    ("threshold", "weight", "kept"), [(1, 1, None), (0.6, 1, None), (0.5, 1, 0.5), (0.6, 3, 0.6)]
)
def test_a_threshold_is_kept_only_if_it_can_change_a_verdict(threshold, weight, kept):
    [task] = load(with_test(threshold=threshold, **{"assert": [ASSERTION | {"weight": weight}, OTHER]})).tasks
    assert (task.threshold, [item.weight for item in task.assertions]) == (kept, [weight, 1])


def test_an_assertion_that_cannot_fail_is_left_out_with_a_warning():
    draft = load(with_test(**{"assert": [{"type": "javascript", "value": "1", "weight": 0}, OTHER]}))
    assert outline(draft) == [("Say a", [("contains", "y")])]
    assert "weight of 0" in warnings(draft)


@pytest.mark.parametrize(
    ("provider", "value", "loads"),
    [
        ("anthropic:a", '"city":"Oslo"', False),
        ("openai:responses:a", "function_call", False),
        ("anthropic:a", '"name":"add"', True),
        ("openai:a", '"type":"function"', True),
    ],
)
def test_a_check_of_another_providers_form_of_a_call_is_refused(provider, value, loads):
    tools = [{"type": "function", "function": {"name": "add"}}]
    test = TEST | {"assert": [ASSERTION | {"value": value}]}
    content = config(providers=[{"id": provider, "config": {"tools": tools}}], tests=[test])
    assert not load(content).warnings if loads else "own form of a tool call" in faults(content)


@pytest.mark.parametrize(
    ("content", "start"),
    [
        (with_test(options={"transform": "x"}), "tests[0].options.transform: is code, which works"),
        (with_test(options={"repeat": 2}), "tests[0].options.repeat: is not supported"),
        (with_test(options={"temperature": 1}), "tests[0].options.temperature: cannot differ between tests"),
        (with_test(asserts=[]), "tests[0].asserts: unknown key"),
        (with_test(assertions=[]), "tests[0].assertions: is not supported"),
        (with_test(expected="b"), "tests[0].expected: promptfoo would skip it"),
        (config(**{"assert": [OTHER]}), "assert: promptfoo would skip it"),
        (with_assertion(ignoreCase=True), "tests[0].assert[0].ignoreCase: promptfoo would skip it"),
        (with_test(vars={}, word="b"), "tests[0].word: is skipped by promptfoo here"),
        (with_test(providers=["a"]), "tests[0].providers: a test cannot choose its provider"),
        (with_test(prompts=["Say*", "Sya"]), "tests[0].prompts: names no prompt"),
        (with_test(threshold=0), "tests[0].threshold: must be above 0"),
        (with_test(transform="x"), "tests[0].transform: promptfoo would skip it"),
        (with_assertion(type="context-recall"), "tests[0].assert[0]: needs a variable named context"),
        (with_assertion(type="assert-set", weight=0), "tests[0].assert[0]: a set of weight 0"),
        (with_assertion(type="javascript"), "tests[0].assert[0]: a javascript check is code, which works"),
        (with_assertion(type="has"), "tests[0].assert[0].type: unknown type 'has'"),
        (with_assertion(type="regex", value="("), "tests[0].assert[0]: not a valid RE2"),
        (with_assertion(type="latency"), "tests[0].assert[0]: latency needs a threshold"),
        (with_assertion(value="{{other}}"), "tests[0].assert[0]: the variable 'other' is undefined"),
        (
            with_assertion(type="assert-set", threshold=0.5, **{"assert": [ASSERTION, OTHER]}),
            "tests[0]: needs `sable eval` with no server",
        ),
        (with_assertion(type="assert-set", value=[OTHER]), "tests[0].assert[0]: an assert-set needs"),
        (with_assertion(**{"assert": [OTHER]}), "tests[0].assert[0]: has assertions indented under it"),
        (config(tests=None, redteam={"plugins": ["pii"]}), "redteam: is not supported"),
        (with_test(vars={}), "tests[0]: the variable 'word' is undefined"),
        (config(tests=[{"vars": {"word": "a"}}]), "tests[0]: has no assertions"),
        (config(tests=[{"vars": {"word": "a", "assert": [ASSERTION]}}]), "tests[0]: has no assertions"),
        (config(tests=[]), "tests: a suite needs cases"),
        (config(prompts=[]), "prompts: is required"),
        (config(prompts=[{"id": "a", "content": "Hi"}]), "prompts[0]: a prompt needs its text under raw"),
        (config(commandLineOptions={"filterFirstN": 1}), "commandLineOptions.filterFirstN: is not supported"),
        (config(env={"PROMPTFOO_DISABLE_TEMPLATING": "1"}), "env.PROMPTFOO_DISABLE_TEMPLATING: is not"),
    ],
    ids=lambda value: value[:40],
)
def test_whatever_would_change_the_score_is_refused_by_name(content, start):
    assert faults(content).startswith(start)


def test_the_tests_beside_a_red_team_run_with_a_warning():
    draft = load(config(redteam={"plugins": ["pii"]}))
    assert len(draft.tasks) == 1
    assert warnings(draft).startswith("redteam: no attacks are generated")


def test_a_fault_that_every_test_repeats_hides_no_other():
    scripted = TEST | {"assert": [{"type": "javascript", "value": "true"}]}
    last = TEST | {"assert": [{"type": "similar", "value": "a"}, {"type": "regex", "value": "("}]}
    lines = faults(config(prompts=["a", "b"], tests=[*[scripted] * 300, last], extensions=["a.js"])).split(
        "\n"
    )
    assert [line.partition(":")[0] for line in lines] == [
        "tests[0].assert[0]",
        "tests[300].assert[0].type",
        "tests[300].assert[1]",
        "extensions",
    ]
    assert lines[0].endswith("--allow-code (the same at tests[1].assert[0] and 298 more)")


def test_references_are_followed_but_a_schemas_own_are_kept():
    schema = {"$defs": {"n": {"type": "number"}}, "$ref": "#/$defs/n"}
    test = {"assert": [{"$ref": "#/assertionTemplates/short"}, {"type": "is-json", "value": schema}]}
    [task] = load(config(prompts=["Hi"], tests=[test], assertionTemplates={"short": OTHER})).tasks
    assert (task.assertions[0].value, json.loads(task.assertions[2].value)) == ("y", schema)


@pytest.mark.parametrize(
    ("reference", "cause"),
    [("#/absent", "there is no 'absent'"), ("#/tests", "leads back to itself"), ("https://a.test/b", "not")],
)
def test_a_reference_that_leads_nowhere_is_refused(reference, cause):
    assert cause in faults(with_test(**{"assert": [{"$ref": reference}]}))


def test_a_scenario_runs_its_tests_with_each_of_its_configs():
    configs = [{"vars": {"language": "fr"}, "assert": [ASSERTION]}, {"vars": {"language": "de"}}]
    scenario = {"config": configs, "tests": [{"vars": {"word": "in {{language}}"}, "assert": [OTHER]}]}
    assert outline(load(config(tests=[], scenarios=[scenario]))) == [
        ("Say in fr", [("contains", "x"), ("contains", "y")]),
        ("Say in de", [("contains", "y")]),
    ]
