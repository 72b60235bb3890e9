"""Checks an answer against a task's assertions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evals.scoring.kinds import KINDS, Check
from evals.scoring.values import Value


@dataclass(frozen=True, slots=True)
class Assertion:
    type: str
    value: Value


def failed_assertions(
    answer: str,
    assertions: Sequence[Assertion],
    *,
    rubric_met: bool = False,
    own_checks: Mapping[str, Check] | None = None,
) -> tuple[int, ...]:
    """The indexes of the assertions that `answer` fails.

    `rubric_met` is the judge's verdict, if it was asked. A scorer's `own_checks` go before the table's.
    """

    def passes(assertion: Assertion) -> bool:
        check = (own_checks or {}).get(assertion.type) or KINDS[assertion.type].passes
        return check(answer, assertion.value) if check else rubric_met

    return tuple(index for index, assertion in enumerate(assertions) if not passes(assertion))
