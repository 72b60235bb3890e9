"""Checks an answer against a task's assertions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

from evals.scoring.answers import Answer
from evals.scoring.calls import unmet_calls
from evals.scoring.kinds import KINDS, TOOL_CALL
from evals.scoring.values import Value


@dataclass(frozen=True, slots=True)
class Assertion:
    type: str
    value: Value


def failed_assertions(
    answer: str | Answer, assertions: Sequence[Assertion], *, rubric_met: bool | Sequence[bool] = False
) -> tuple[int, ...]:
    """The indexes of the assertions that `answer` fails. `rubric_met` has the judge's verdicts, in order."""
    whole = Answer(answer) if isinstance(answer, str) else answer
    verdicts = iter(rubric_met) if isinstance(rubric_met, Sequence) else repeat(rubric_met)
    is_missing = is_no_answer(whole, assertions)
    expected = {index: str(item.value) for index, item in enumerate(assertions) if item.type == TOOL_CALL}
    unmet = unmet_calls(whole, expected) if expected else set()

    def passes(index: int, assertion: Assertion) -> bool:
        if KINDS[assertion.type].rubric:
            return next(verdicts)
        return index not in unmet if index in expected else not is_missing and _holds(assertion, whole)

    return tuple(index for index, assertion in enumerate(assertions) if not passes(index, assertion))


def is_no_answer(answer: Answer, assertions: Sequence[Assertion]) -> bool:
    """Saying nothing is an answer only where a case asks for it, as with `equals: ""` or `max_words: 0`."""
    if not answer.is_empty:
        return False
    asking = (item for item in assertions if not KINDS[item.type].forbids or item.value == 0)
    return answer.is_cut or bool(answer.aside) or not any(_holds(item, answer) for item in asking)


def _holds(assertion: Assertion, answer: Answer) -> bool:
    kind = KINDS[assertion.type]
    return kind.passes is not None and kind.passes(getattr(answer, kind.reads), assertion.value)
