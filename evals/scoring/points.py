"""From the assertions that hold to a task's points and its verdict."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from evals.scoring.assertions import Assertion
from sable.limits import WHOLE_PPB


@dataclass(frozen=True, slots=True)
class Mark:
    """What a check in code made of an answer."""

    holds: bool
    credit: Fraction  # the share of its weight that counts
    degree: float | None = None  # as the check gave it
    reason: str = field(default="", repr=False)  # it can quote the answer


@dataclass(frozen=True, slots=True)
class Verdict:
    passed: bool
    failed: tuple[int, ...]  # the assertions that do not hold, and the penalties that do
    # In billionths, rounded up, so that a third and two thirds do not add up to less than one.
    points_ppb: int


def verdict_of(
    assertions: Sequence[Assertion],
    unmet: Collection[int],
    threshold: float | None = None,
    marks: Mapping[int, Mark] | None = None,
) -> Verdict:
    """`unmet` has the indexes of those that do not hold. `marks` decide for the checks in code."""
    earned: int | Fraction = 0
    possible: int | Fraction = 0
    failed = []
    for index, assertion in enumerate(assertions):
        mark, weight = marks.get(index) if marks else None, exact(assertion.weight)
        holds = mark.holds if mark else index not in unmet
        earned += weight * (mark.credit if mark else holds)
        possible += max(weight, 0)
        if holds == assertion.is_penalty:
            failed.append(index)
    points = 1 if earned >= possible else 0 if earned <= 0 else Fraction(earned, possible)
    passed = points >= exact(threshold) if threshold else not any(assertions[i].weight for i in failed)
    return Verdict(passed, tuple(failed), math.ceil(points * WHOLE_PPB))


def exact(number: float) -> int | Fraction:
    """As it is written in decimal, so that weights of 0.1 and 0.7 reach a threshold of 0.8."""
    return number if isinstance(number, int) else Fraction(repr(number))
