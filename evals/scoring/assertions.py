"""Checks an answer against a task's assertions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

from evals.scoring.answers import Answer
from evals.scoring.kinds import KINDS, Check
from evals.scoring.values import Value


@dataclass(frozen=True, slots=True)
class Assertion:
    type: str
    value: Value


def failed_assertions(
    answer: str | Answer,
    assertions: Sequence[Assertion],
    *,
    rubric_met: bool | Sequence[bool] = False,
    own_checks: Mapping[str, Check] | None = None,
) -> tuple[int, ...]:
    """The indexes of the assertions that `answer` fails.

    `rubric_met` is the judge's verdict, or one a rubric. A scorer's `own_checks` go before the table's.
    """
    whole = Answer(answer) if isinstance(answer, str) else answer
    verdicts = iter(rubric_met) if isinstance(rubric_met, Sequence) else repeat(rubric_met)

    def passes(assertion: Assertion) -> bool:
        kind = KINDS[assertion.type]
        check = (own_checks or {}).get(assertion.type) or kind.passes
        return check(getattr(whole, kind.reads), assertion.value) if check else next(verdicts)

    return tuple(index for index, assertion in enumerate(assertions) if not passes(assertion))
