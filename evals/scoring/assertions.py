"""Checks an answer against a task's assertions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

from evals.scoring.answers import Answer
from evals.scoring.calls import has_call, unmet_calls
from evals.scoring.kinds import KINDS, TOOL_CALL
from evals.scoring.values import Value


@dataclass(frozen=True, slots=True)
class Assertion:
    type: str
    value: Value
    weight: float = 1  # an int where it is whole, so that JavaScript writes it alike

    @property
    def is_penalty(self) -> bool:
        """It describes a fault, and counts against an answer of which it holds."""
        return self.weight < 0


def failed_assertions(
    answer: str | Answer, assertions: Sequence[Assertion], *, rubric_met: bool | Sequence[bool] = False
) -> tuple[int, ...]:
    """The indexes of those that do not hold. `rubric_met` has the judge's verdicts, in order."""
    whole = Answer(answer) if isinstance(answer, str) else answer
    verdicts = iter(rubric_met) if isinstance(rubric_met, Sequence) else repeat(rubric_met)
    is_missing = is_no_answer(whole, assertions)
    calls = ((index, item) for index, item in enumerate(assertions) if item.type == TOOL_CALL)
    expected = {index: str(item.value) for index, item in calls if not item.is_penalty}
    unmet = unmet_calls(whole, expected) if expected else set()

    def passes(index: int, assertion: Assertion) -> bool:
        if KINDS[assertion.type].rubric:
            return next(verdicts)
        if index in expected:
            return index not in unmet
        return not is_missing and _holds(assertion, whole.seen_by(index))

    return tuple(index for index, assertion in enumerate(assertions) if not passes(index, assertion))


def is_no_answer(answer: Answer, assertions: Sequence[Assertion]) -> bool:
    """Saying nothing is an answer only where a case asks for it, as with `equals: ""` or `max_words: 0`."""
    if not answer.is_empty:
        return False
    wanted = (item for item in assertions if item.weight > 0)
    asking = (item for item in wanted if not KINDS[item.type].forbids or item.value == 0)
    return answer.is_cut or bool(answer.aside) or not any(_holds(item, answer) for item in asking)


def _holds(assertion: Assertion, answer: Answer) -> bool:
    kind = KINDS[assertion.type]
    if assertion.type == TOOL_CALL and assertion.is_penalty:
        return has_call(answer, str(assertion.value))
    if kind.passes is None:
        return False
    if assertion.is_penalty and kind.finds:  # as under a negative check, a tool's arguments hide nothing
        return any(kind.passes(text, assertion.value) for text in answer.written)
    return kind.passes(getattr(answer, kind.reads), assertion.value)
