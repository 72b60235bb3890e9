"""The part of a reply that states its answer, for the kinds that read one out of it."""

import re
from typing import NamedTuple

from evals.scoring.answers import Answer
from evals.scoring.marks import REACH
from evals.scoring.run_on import before_next_question

# The end of a cut reply that stops inside a box, a sum or a list.
_UNFINISHED = re.compile(r"\\boxed\{[^}\n]*+$|(?<![^\n.])[^\n.]*?(?:[-+×*/=,]|\b(?:and|or))(?<!\*\*) ?$")


class Stated(NamedTuple):
    text: str
    # The end of a reply that was cut off is somewhere in its working, so only a marked answer counts.
    is_cut: bool = False
    question: str = ""


def stated_in(answer: Answer) -> Stated:
    text = answer.with_boxes or answer.text
    first = before_next_question(text, answer.question.prompt)
    if first or not answer.is_cut:
        return Stated(first or text, False, answer.question.prompt)
    unfinished = _UNFINISHED.search(text, max(0, len(text) - REACH))
    return Stated(text[: unfinished.start()] if unfinished else text, True, answer.question.prompt)
