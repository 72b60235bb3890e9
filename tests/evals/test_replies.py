"""How the scorer reads choices and reasoning."""

import json
import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.scoring.assertions import Assertion, failed_assertions
from evals.scoring.choices import final_choice
from evals.scoring.kinds import KINDS
from evals.scoring.numbers import final_number
from evals.scoring.reasoning import answer_of
from tests.needs import ROOT, public_data

GIVES_B = [
    *(
        "b",
        "B",
        "(B)",
        "B.",
        "**B**",
        " b)\n",
        "Option B",
        "B. Oslo",
        "(B) Oslo",
        "B\n\nOslo is the capital.",
    ),
    *(
        "The answer is B",
        "the answer is b.",
        "Answer: **(B)**",
        "ANSWER: $B$",
        r"\boxed{B}",
        r"\boxed{\text{(B) }5}",
    ),
    *("#### B", '{"answer": "B"}', "<answer>B</answer>", "The correct answer is option B, Oslo.", "答案是B"),
    *(
        "The answer is:\n\nB) Oslo",
        "The answer is Oslo (B).",
        "The correct option is B.",
        "I would choose (B).",
    ),
    "At first (A) looks right, but the answer is **(B)**.",
    "A cat is a mammal, so the answer is B.",
    "The answer is A. Wait, it's B.",
    "The answer is (A). No: the final answer is (B).",
    "The answer is B. Option C is wrong, and so is (D).",
    "The answer is B, and A is wrong.",
    "The answer is B because A is too small. The answer is not C.",
    "Answer: I think that it is clear.\nB",
    "(A) is wrong. (B) is correct. (C) is wrong.",
    "The only one that fits is (B).",
    "A) 3 is odd\nB) 4 is even\n\nB",
    "**Answer: B**\n\n#### A. Bergen\nWrong.\n#### C. Trondheim\nWrong.",
    "Let's analyze each answer choice:\n\nA) Bergen: no.\nB) Oslo: yes.\n\nB is correct.",
    "The answer is B.\n\nExplanation of each answer:\nA. Bergen is a port.\nB. Oslo is the capital.",
    "The answer is B. The second best answer is C. Some might say the answer is A.",
    "The answer is A. Wait, actually B is correct.",
    "**B) Oslo**\n\nOption A is incorrect since Bergen is not the capital.",
    *("The answer is E. coli (B).", "The answer is not A, but B.", "The answer appears to be (B)."),
    *("The correct answer is:\n\n> **B. Oslo**", "**Answer:** ✅ **B. Oslo**", "The answer is definitely B."),
    *("Option B: Oslo", "B - Oslo", "B (Oslo)", "b) Oslo", "Oslo is the capital.\n\n**B. Oslo**"),
    *("The capital is **B) Oslo**.", "This matches option (B).", "So **(B) Oslo** is the correct answer."),
    *("The capital is Oslo (B).", "La respuesta correcta es B.", "答案是B选项。", "故选B。", "答えはBです。"),
    "The most likely diagnosis is **B. Embolism**.\n\nThe surgery points to it.",
    "- (A) Incorrect: it is a port.\n- (B) Correct: it is the capital.",
    *("It is 12, which is option **B**.", "A is too large. That leaves B.", "Choice B best describes it."),
    'The answer is (B). I was to end with "the answer is (X)".',
]
GIVES_NONE = [
    "(a) The speed of the motor is 900 rpm, and so its slip",
    *("Answer:\nA. Bergen\nB. Oslo", "The answer is (A) Bergen and (C) Trondheim.", "The worst option is A."),
    *("I don't think the answer is A.", "I don't think A is correct.", "Next, consider option (C)"),
    *("", "Either A or B.", "A cat is a mammal.", "I am not sure.", "The answer is A or B.", "Answer: A, B"),
    *("The answer is (A) and (C).", "The answer is a cat.", "The answer is B12.", "The answer is C++."),
    *(
        "The answer is not B.",
        "(B) is wrong.",
        "A) 3\nB) 4\nC) 5",
        "A\nB",
        "The answer is either (A) or (B).",
    ),
    *(
        "The answer is (A) 3 or (B) 4.",
        "The answer is A. No, the answer is none of them.",
        "It might be (B).",
    ),
    *(
        "If the answer is B, then 4 is odd.",
        "A is correct. B is correct.",
        "Answer: I don't know",
        "Vitamin B",
    ),
]


@pytest.mark.parametrize("reply", GIVES_B)
def test_the_option_that_a_reply_finally_gives_is_read(reply):
    assert final_choice(reply) == "B"


@pytest.mark.parametrize("reply", GIVES_NONE)
def test_no_option_is_guessed(reply):
    assert final_choice(reply) is None


@pytest.mark.parametrize(
    "reply", ["The answer is A.", "The answer is A because it is even.", "A", "Answer: (A) One"]
)
def test_a_is_an_option_where_it_is_no_word(reply):
    assert final_choice(reply) == "A"


@given(st.text("ABab().,*:\n or and the answer is \\boxed{}", max_size=40))
def test_any_text_gives_one_capital_letter_or_none(reply):
    assert re.fullmatch("[A-Z]?", final_choice(reply) or "")


def test_choices_agree_with_what_recorded_mmlu_pro_replies_state():
    rows = map(json.loads, public_data("data/mmlu-pro/replies.jsonl").read_bytes().splitlines())
    replies = [reply.strip() for row in rows for reply in row["replies"].values()]
    stated = {reply: last[1] for reply in replies if (last := re.search(r"answer is \(([A-J])\)\.$", reply))}
    assert len(stated) > 400
    assert [reply for reply, letter in stated.items() if final_choice(reply) != letter] == []


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("<think>41?</think>\n\n42 ", "42 "),
        (" \n<think>a</think>b", "b"),
        ("a</think>b", "b"),
        ("a</think>b</think>c", "c"),
        ("<THINKING>a</THINKING>b", "b"),
        ("<think>a <think> b</think>c", "c"),
        ("<think>a</think>\n<think>b</think>c", "c"),
        ("Sure. <thought>a</thought>b", "Sure. b"),
        ("[THINK]a[/THINK]b", "b"),
        ("◁think▷a◁/think▷b", "b"),
        ("<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b", "b"),
        ("<|channel>thought\n<channel|>b", "b"),
        ("\ufeff<think>a</think>b", "b"),
        ("analysisWe need 7.assistantfinalb", "b"),
        ("\n<think>never ends", ""),
        ("<think>a <reasoning>b</reasoning> and never ends", ""),
        *((text, text) for text in ("Use the </think> tag.", "```xml\n<reasoning>a</reasoning>\n```")),
        ("<think></think>" * 501 + "b", ""),
        *((text, text) for text in (" plain ", "Use <think> and </think> tags.", "It ends with `</think>`.")),
    ],
    ids=lambda text: text[:30],
)
def test_reasoning_is_left_out(reply, answer):
    assert answer_of(reply, trim=False) == answer


def test_the_collected_verdicts_are_right():
    rows = list(map(json.loads, public_data("inputs/verdicts.jsonl").read_bytes().splitlines()))
    assert len(rows) > 30
    for row in rows:
        assertion = Assertion(row["type"], KINDS[row["type"]].value.read(row["value"]))
        answer = answer_of(row["reply"], trim=False)
        assert failed_assertions(answer, [assertion]) == (() if row["passes"] else (0,)), row


@pytest.mark.parametrize(
    ("reply", "value"), [("It is −3", "3"), ("4,2", "42"), ("1/2", "2"), ("-.5", "5"), ("#### 5\n3", "3")]
)
def test_the_last_digits_of_a_reply_are_not_taken_for_its_number(reply, value):
    assert failed_assertions(reply, [Assertion("number", value)]) == (0,)


@pytest.mark.parametrize(
    ("heading", "read", "written"),
    [
        ("Answer", lambda reply: answer_of(reply, trim=False) or None, str),
        ("Number", final_number, Fraction),
        ("Option", final_choice, str),
    ],
)
def test_the_manuals_examples_are_right(heading, read, written):
    table = (ROOT / "docs/assertions.md").read_text().split(f"| Reply | {heading} |\n")[1].split("\n\n")[0]
    examples = re.findall(r"^\| `(.+?)` \| (?:`(.+)`|nothing) \|$", table, re.MULTILINE)
    assert len(examples) == table.count("\n")
    assert [read(reply) for reply, _ in examples] == [written(due) if due else None for _, due in examples]
