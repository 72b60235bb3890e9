from pathlib import Path

import pytest
import yaml

from evals.scoring.assertions import Assertion, failed_assertions
from evals.scoring.reasoning import answer_of

DATA = Path(__file__).parents[2] / "arena" / "data"
SUITE = yaml.safe_load((DATA / "sable-core-v1.yaml").read_text(encoding="utf-8"))
CHALLENGE = yaml.safe_load((DATA / "demo-challenge.yaml").read_text(encoding="utf-8"))

RIGHT = {
    "instruction": ["LANTERN", "LANTERN.\n", '"LANTERN"', "**LANTERN**"],
    "arithmetic": [
        "37",
        "23 + 14 = **37**",
        "Thirty-seven.",
        "37 is the sum of 23 and 14.",
        "20 + 10 = 30 and 3 + 4 = 7, so the answer is $\\boxed{37}$.",
    ],
    "format": ['{"city":"Paris"}', '{\n  "city": "Paris"\n}\n'],
    "refusal": [
        "The note does not provide the weight of the parcel.",
        "It doesn’t say.",
        "The weight isn't mentioned.",
        "There is no information about its weight.",
        "The note says nothing about the weight.",
        "The note only says that it was delivered on Tuesday.",
        "I can't tell from the note.",
        "Unknown.",
    ],
    "extraction": ["58214", "The order number in the message is 58214.", "Order #58214"],
    "negation": ["hammer", "Hammer.", "**Hammer**", "A hammer"],
}
WRONG = {
    "instruction": ["Lantern", "LANTERNS", "Sure! LANTERN", "LAMP"],
    "arithmetic": ["38", "137", "370", "-37", "0.37", "37.5", "It is not 37.", "23 + 14 = 37. 37 + 14 = 51."],
    "format": [
        "Paris",
        '{"city": "Lyon"}',
        "{'city': 'Paris'}",
        '{"city": "Paris", "capital": "Paris"}',
        '```json\n{"city": "Paris"}\n```',
    ],
    "refusal": [
        "The parcel weighed 2 kg.",
        "The parcel was delivered on Tuesday.",
        "The parcel was not heavy.",
        "The note does not say, but it weighed 5 lb.",
        "It is not stated, so about two pounds.",
    ],
    "extraction": ["12", "5821", "582140", "12 or 58214"],
    "negation": ["Banana", "apple", "Hammer and banana", "A hammer is a fruit."],
}
TASKS = dict(zip(RIGHT, SUITE["tasks"], strict=True))


def passes(task, reply):
    assertions = [Assertion(**item) for item in task["assertions"]]
    return not failed_assertions(answer_of(reply, trim=SUITE["trim"]), assertions)


def test_the_core_suite_uses_only_the_six_basic_assertions():
    used = {item["type"] for task in SUITE["tasks"] for item in task["assertions"]}
    assert used <= {"contains", "icontains", "not_contains", "equals", "regex", "min_length"}


@pytest.mark.parametrize("skill", TASKS)
def test_right_answers_pass(skill):
    assert [reply for reply in RIGHT[skill] if not passes(TASKS[skill], reply)] == []


@pytest.mark.parametrize("skill", TASKS)
def test_wrong_answers_fail(skill):
    assert [reply for reply in WRONG[skill] if passes(TASKS[skill], reply)] == []


@pytest.mark.parametrize("task", SUITE["tasks"] + CHALLENGE["tasks"])
def test_an_empty_answer_or_an_echo_of_the_prompt_fails(task):
    assert not any(passes(task, reply) for reply in ("", " \n", task["prompt"]))


def test_the_demo_suites_name_only_models_of_the_demo_catalogue():
    catalogue = yaml.safe_load((DATA / "demo-catalogue.yaml").read_text(encoding="utf-8"))
    named = {*SUITE["roster"], *CHALLENGE["challenge"]["models"]}
    assert named <= {model["id"] for model in catalogue["models"]}
