"""The part of a reply that states its answer, for the kinds that read one out of it."""

from typing import NamedTuple

from evals.scoring.answers import Answer
from evals.scoring.run_on import before_next_question


class Stated(NamedTuple):
    text: str
    # The end of a reply that was cut off is somewhere in its working, so only a marked answer counts.
    is_cut: bool = False
    question: str = ""


def stated_in(answer: Answer) -> Stated:
    text = answer.with_boxes or answer.text
    first = before_next_question(text)
    return Stated(first or text, answer.is_cut and not first, answer.question.prompt)
