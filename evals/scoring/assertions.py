"""Checks an answer against a task's assertions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

from evals.scoring.answers import Answer
from evals.scoring.kinds import KINDS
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

    def passes(assertion: Assertion) -> bool:
        kind = KINDS[assertion.type]
        return kind.passes(getattr(whole, kind.reads), assertion.value) if kind.passes else next(verdicts)

    return tuple(index for index, assertion in enumerate(assertions) if not passes(assertion))
