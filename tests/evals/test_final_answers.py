"""`final_answer`. The forms of BIG-Bench Hard are tried through its recipe, in test_recipes.py."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.scoring.final_answers import gives_final_answer
from evals.scoring.stated import Stated
from evals.scoring.values import SHORT_ANSWER


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("The answer is Oslo, Norway.", "Oslo Norway", "Oslo"),
        ("The answer is Oslo, because it is the seat of government.", "oslo", "government"),
        ("The answer is Oslo (the capital).", "Oslo", "capital"),
        ("Answer: Let us think.\nIt is not Bergen.\n\n**Oslo**", "Oslo", "Bergen"),
        ("The answer is Bergen. Wait, that's wrong. The answer is Oslo.", "Oslo", "Bergen"),
        ("The answer is Oslo. Actually, it is a lovely town.", "Oslo", "town"),
        ("The answer is C++.", "C++", "C"),
        ("The answer is -5.", "-5", "5"),
        ("The answer is 1.5.", "1.5", "15"),
        (r"So $\boxed{\text{ant, bee}}$", "ant bee", "bee ant"),
        (r"$\boxed{\text{] \} >}}$", "] } >", "] >"),
        ("The answer is:\n```text\n) ]\n```", ") ]", ")"),
        (r"The answer is \(] \} >\)", "] } >", "( ] } > )"),
        (r"\boxed{] \; \} \quad \rangle}", "] } >", "] }"),
        (r"\boxed{\text{ant}\ \text{bee}\,cat}", "ant bee cat", "ant bee"),
        ("The answer is **] } >**, which closes them all.", "] } >", "] }"),
        ("The answer is St. Louis.", "St. Louis", "Louis"),
        ("The answer is .5", ".5", "5"),
        ("The answer is No ❌", "no", "yes"),
        ("The answer is [no] for this question.", "no", "yes"),
        ("The answer is no. Hmm, actually yes.", "yes", "no"),
        ("Die Antwort ist STRASSE.", "Straße", "Weg"),
        ("Yes, at first sight. But he lies. Therefore, the answer is no.", "no", "yes"),
        ("Yes, at first sight. But he lies, so no.", "no", "yes"),
        ("The answer is **Yes** - you return.", "yes", "no"),
        ("The answer is no, since no step is undone.", "no", "yes"),
        ("The answer is valid. This answer is consistent with the premises.", "valid", "invalid"),
        ("not True is False, and False or True is True.", "True", "False"),
    ],
)
def test_a_reply_gives_one_answer_and_not_another(reply, right, wrong):
    assert (gives_final_answer(Stated(reply), right), gives_final_answer(Stated(reply), wrong)) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Yes or no?",
        "The answer is yes, or maybe no",
        "Yes, he is an athlete. The answer is implausible.",
        "I wonder whether it is yes.",
        "The answer is yes. No, the answer is not yes.",
    ],
)
def test_an_unclear_reply_gives_neither(reply):
    assert (gives_final_answer(Stated(reply), "yes"), gives_final_answer(Stated(reply), "no")) == (
        False,
        False,
    )


def test_a_hedge_gives_neither_answer():
    assert not any(
        gives_final_answer(Stated("The answer is Oslo (or Bergen)."), town) for town in ("Oslo", "Bergen")
    )


VOCABULARY = ["ant", "answer", "correction", "o'neil", "u.s", "at&t", "wait"]
WORDS = st.lists(st.sampled_from(VOCABULARY), min_size=1, max_size=6)
FORMS = [
    "So the answer is {}.",
    "**Answer:** {}",
    "{}",
    "Sorted:\n{}",
    r"\boxed{{{}}}",
    "The answer is:\n\n{}\n\nDone.",
]


@given(WORDS, WORDS, st.sampled_from(FORMS), st.sampled_from([" ", ", "]))
def test_a_list_passes_exactly_when_it_is_the_expected_one(given_words, expected, form, between):
    reply = form.format(between.join(given_words))
    assert gives_final_answer(Stated(reply), " ".join(given_words))
    assert gives_final_answer(Stated(reply), " ".join(expected)) is (given_words == expected)


@pytest.mark.parametrize("value", ["", "**", "a " * 400])
def test_a_value_that_no_reply_could_give_is_refused(value):
    with pytest.raises(ValueError, match=r"is empty|only punctuation|at most 600"):
        SHORT_ANSWER.read(value)
