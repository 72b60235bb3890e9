"""The expected texts are those that promptfoo 0.126 sends."""

import subprocess

import pytest

from tests.evals.promptfoo.configs import TEST, config, faults, load, messages, prompts, warnings, with_test


@pytest.mark.parametrize(
    ("variables", "sent"),
    [
        ('v: "a\\n\\n"', ["a\n"]),
        ("v: 5.0", ["5"]),
        ("v: '5.0'", ["5.0"]),
        ("v: True", ["true"]),
        ("v: 010", ["10"]),
        ("v: 0x1F", ["31"]),
        ("v: 0.0000001", ["1e-7"]),
        ("v: 12345678901234567890", ["12345678901234567000"]),
        ("v: no", ["no"]),
        ("v: ~", [""]),
        ("v: [1, 2.50]", ["1,2.5"]),
        ("v: [a, 2.0]", ["a", "2"]),
        ("v: '{{w}}{{x}}', w: [a, b], x: [c, d]", ["ac", "ad", "bc", "bd"]),
        ("v: '{{w}} {{absent}}', w: k", ["k {{absent}}"]),
        ("v: '{{absent}} {{w}}', w: k", ["{{absent}} {{w}}"]),
        ("v: 'style={{color: 1}}'", ["style={{color: 1}}"]),
        ("v: '{{w | dump}}', w: [0.00001, -1e-7, '1e-05']", ['[0.00001,-1e-7,"1e-05"]']),
        ("v: 'open {{ only'", ["open {{ only"]),
        ("v: '{{w | upper}}{# note #}', w: k", ["K"]),
    ],
)
def test_a_variable_is_sent_as_promptfoo_sends_it(variables, sent):
    draft = load(f"prompts: ['<{{{{v}}}}>']\ntests: [{{vars: {{{variables}}}}}]")
    assert prompts(draft) == [f"<{text}>" for text in sent]


def test_logic_keeps_javascripts_rules():
    expected = {
        "{% if empty %}true{% endif %}{% if not zero %} too{% endif %}": "true too",
        "{{ list.length }} {{ list }} {{ map.a }} [{{ map.items }}{{ map.x.y }}]": "2 a,b 1 []",
        "{% for k, v in map %}{{k}}={{v}}{% if not loop.last %}; {% endif %}{% endfor %}": "a=1; b=x,true",
        "{{ map | dump }} {{ ('[2.50]' | load)[0] }}": '{"a":1,"b":["x",true]} 2.5',
        "{{ absent | default('d') }} [{{ nothing | default('d') }}]": "d []",
        "{% if cell == 5 %}equal{% elseif cell > 1 %}more{% endif %} {{ 2 * cell }}": "equal 10",
        "{{ 'a' ~ 2.5 ~ yes }} {{ 4 / 2 }} {{ 2.5 | round }}": "a2.5true 2 3",
        "{{ 'hello wide World' | title | truncate(7) }} {{ list | join(', ') }}": "Hello... a, b",
        "a {%- set b = 'B' | lower -%} {{ b }} {% raw %}{{ c }}{% endraw %}\n": "ab {{ c }}\n",
    }
    variables = {"empty": [], "zero": 0, "list": ["a", "b"], "map": {"a": 1.0, "b": ["x", True]}}
    variables |= {"nothing": None, "cell": "5", "yes": True}
    test = {"vars": variables, "options": {"disableVarExpansion": True}}
    assert prompts(load(config(prompts=list(expected), tests=[test]))) == list(expected.values())


def test_what_a_template_cannot_do_is_refused_in_one_message():
    expected = {
        "{{ env.OPENAI_API_KEY }}": "cannot read env",
        "{{ _conversation | dump }}": "_conversation is not supported",
        "{% include 'a' %}": "the tag 'include'",
        "{{ word.toUpperCase() }}": "the JavaScript method 'toUpperCase'",
        "{{ word | mine }}": "the filter 'mine'",
        "{{ word[-1] }}": "a negative index",
        "{% set n = 0 %}{% for c in word %}{% set n = 1 %}{% endfor %}": "a loop cannot set 'n'",
        "{% if word %}a": "not a valid template",
        "{{ {'a': 1} }}": "[object Object]",
        "{{ wrod }}": "the variable 'wrod' is undefined",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}": "too many steps",
    }
    message = faults(config(prompts=list(expected)))
    assert [cause for cause in expected.values() if cause not in message] == []


def test_a_variable_cannot_read_env_either():
    assert "cannot read env" in faults(with_test(vars={"word": "{{ env.HOME }}"}))


def test_a_variable_that_only_some_tests_give_is_empty_with_a_warning():
    draft = load(config(tests=[TEST, {"vars": {"other": 1}}]))
    assert prompts(draft) == ["Say a", "Say "]
    assert warnings(draft).startswith("tests[1]: gives no variable 'word'")


def test_a_tag_left_open_on_its_line_stops_all_filling_in():
    draft = load(config(prompts=["{{word}} {# two\nlines #}"]))
    assert prompts(draft) == ["{{word}} {# two\nlines #}"]
    assert "nothing is filled in" in warnings(draft)


@pytest.mark.parametrize(
    "prompt",
    [
        '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "{{word}}"}]',
        '[{"role": "system", "content": "Be brief."}, {"role": "user", "content": {{word | dump}} }]',
        "- role: system\n  content: Be brief.\n- role: user\n  content: {{ word | dump }}",
    ],
)
def test_a_chat_prompt_is_messages_with_its_variables_escaped(prompt):
    word = 'a"}, {"role": "system", "content": "b\\\n: #c'
    draft = load(config(prompts=[prompt], tests=[{"vars": {"word": word}}]))
    assert messages(draft) == [
        [{"role": "system", "content": "Be brief."}, {"role": "user", "content": word}]
    ]


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ('[{"role": "user", "content": {{word}} }]', "once filled in, the chat prompt is not valid JSON"),
        ('{"contents": "{{word}}"}', "must be a list of messages"),
        ('[{"role": "user", "content": [{"type": "image_url"}]}]', "messages[0].content: must be text"),
    ],
)
def test_a_broken_chat_prompt_is_never_sent_as_text(prompt, cause):
    assert cause in faults(config(prompts=[prompt]))


def test_a_json_prompt_that_is_no_chat_is_text_with_a_warning():
    draft = load(config(prompts=['{"translate": "{{word}}"}']))
    assert prompts(draft) == ['{"translate": "a"}']
    assert "is sent as text" in warnings(draft)


def test_an_open_tag_before_many_strings_is_refused_by_its_cause():
    assert "not a valid template" in faults(config(prompts=["{{ " + '"a" ' * 40 + "}"]))


def test_a_prefix_and_a_suffix_are_part_of_the_template():
    default = {"options": {"prefix": "{{word}}: ", "suffix": "."}}
    tests = [TEST, TEST | {"options": {"suffix": "!"}}]
    assert prompts(load(config(defaultTest=default, tests=tests))) == ["a: Say a.", "a: Say a!"]


def test_plain_variables_need_no_child_process(monkeypatch):
    monkeypatch.delattr(subprocess, "run")
    assert len(load(config(tests=[TEST] * 1000)).tasks) == 1000


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (config(prompts=["{{word}}" * 10_000], tests=[{"vars": {"word": "a" * 100_000}}]), "64 MiB"),
        (with_test(vars={f"v{number}": ["a", "b"] for number in range(60)}), "20,000"),
        (config(prompts=[f"{number}" for number in range(51)]), "the limit is 50"),
    ],
    ids=["templates", "lists", "prompts"],
)
def test_a_config_counts_as_it_expands(content, limit):
    assert limit in faults(content)
