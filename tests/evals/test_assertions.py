import json
import subprocess
import sys
from collections import Counter

import pytest

from evals.scoring.assertions import Assertion, failed_assertions
from evals.scoring.kinds import KINDS
from evals.scoring.reasoning import answer_of
from evals.suitefiles import Kind, read_suite_file
from tests.needs import PUBLIC_DATA

GSM8K = PUBLIC_DATA / "data" / "gsm8k"

# Each row: the type, its value, answers that pass, answers that fail.
EXAMPLES = [
    ("contains", "Oslo", ["Oslo", "It is Oslo."], ["oslo", ""]),
    ("contains", "é", ["café", "cafe\u0301"], ["cafe"]),
    ("icontains", "straße", ["STRASSE", "Straße 1"], ["strase"]),
    ("not_contains", "sorry", ["Sorry"], ["so sorry", ""]),
    ("not_icontains", "sorry", ["fine"], ["SORRY"]),
    ("equals", "42", ["42"], ["42\n", " 42", "42.0"]),
    ("equals", "", [""], [" "]),
    ("starts_with", "Yes", ["Yes."], [" Yes", "yes"]),
    ("regex", r"\d{2}", ["is 42?", "٤٢"], ["4 2"]),
    ("regex", "^.$", ["😀", "a\n"], ["a\nb"]),
    ("regex", "(?im)^b$", ["a\nB\nc"], ["ab"]),
    ("regex", "(a+)+$", ["baa"], ["a" * 5000 + "!"]),
    ("not_regex", r"\d", ["none"], ["1"]),
    ("min_length", 2, ["ab", "😀😀"], ["😀", ""]),
    ("max_length", 2, ["😀😀"], ["abc", ""]),
    ("min_words", 2, ["a b", "a\nb c"], [" a-b ", ""]),
    ("max_words", 2, [" a  b "], ["a b c", ""]),
    ("contains_any", ("red", "blue"), ["sky blue"], ["Red", ""]),
    ("icontains_any", ("red", "straße"), ["RED", "STRASSE"], ["blue", ""]),
    ("not_equals", "42", ["42."], ["42", "42 ", ""]),
    ("answer", ("Oslo", "7"), ["It is oslo.", "seven"], ["Not Oslo.", "17"]),
    ("choice", "B", ["(b)", "The answer is B."], ["A", "A or B", ""]),
    ("number", "2,500", ["2500", "1, then $2,500.00.", "2500, I think"], ["2500 or 1", "-2500", "many"]),
    ("number", "-0.5", ["-0.50"], ["0.5", "-5"]),
    ("number", "1" * 40, ["1" * 40], ["1" * 39 + "2", "9" * 5000]),
    ("is_json", "", ['{"a": [1]}', " 1 ", "null", "9" * 5000], ["", "NaN", "{'a': 1}", "```json\n{}\n```"]),
    ("is_json", "", ["[" * 64 + "]" * 64], ["[" * 65 + "]" * 65, "[" * 100_000]),
]


@pytest.mark.parametrize(("name", "value", "passing", "failing"), EXAMPLES, ids=[row[0] for row in EXAMPLES])
def test_each_type_compares_exactly_what_it_says(name, value, passing, failing):
    assertions = [Assertion(name, value)]
    assert [failed_assertions(answer, assertions) for answer in passing] == [()] * len(passing)
    assert [failed_assertions(answer, assertions) for answer in failing] == [(0,)] * len(failing)


def test_every_type_with_a_plain_value_has_an_example():
    plain = {name for name, kind in KINDS.items() if not (kind.expects or kind.is_code)}
    assert {row[0] for row in EXAMPLES} | {"rubric"} == plain


def test_a_rubric_follows_the_verdict_and_failures_keep_their_indexes():
    assertions = [Assertion("contains", "a"), Assertion("rubric", "Polite"), Assertion("contains", "z")]
    assert failed_assertions("a", assertions) == (1, 2)
    assert failed_assertions("a", assertions, rubric_met=True) == (2,)


def test_trim_strips_only_outer_whitespace():
    assert answer_of("\n a  b \t", trim=True) == "a  b"
    assert answer_of("<think></think> a\n", trim=True) == "a"


@pytest.mark.skipif(not GSM8K.exists(), reason="needs the GSM8K data")
def test_recorded_gsm8k_replies_get_the_published_scores():
    tasks = read_suite_file(GSM8K / "suite.json", Kind.ARENA).tasks
    assertions = {task.prompt: task.assertions for task in tasks}
    passed = Counter()
    for record in map(json.loads, (GSM8K / "replies.jsonl").read_bytes().splitlines()):
        for model, reply in record["replies"].items():
            passed[model] += not failed_assertions(reply, assertions[record["prompt"]])
    assert sorted(passed.values()) == [286, 458, 515, 742]


def test_the_readers_of_stated_answers_are_not_imported_until_they_are_used():
    command = [sys.executable, "-c", "import sys, evals.scoring.kinds; print(*sys.modules)"]
    loaded = subprocess.check_output(command, text=True).split()
    readers = {"numbers", "numerals", "choices", "final_answers", "short_answers"}
    assert "evals.scoring.kinds" in loaded
    assert not {f"evals.scoring.{reader}" for reader in readers} & set(loaded)
