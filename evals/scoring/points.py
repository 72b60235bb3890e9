"""From the assertions that hold to a task's points and its verdict."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache

from evals.scoring.assertions import Assertion
from sable.limits import WHOLE_PPB

# The indexes of assertions that hold together if their points reach a threshold. With none, they are
# the parts of one check, and earn their weights only if all hold.
AssertionSet = tuple[Sequence[int], float | None]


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
    sets: Sequence[AssertionSet] = (),
) -> Verdict:
    """`unmet` has the indexes of those that do not hold. `marks` decide for the checks in code."""
    earned: int | Fraction = 0
    possible: int | Fraction = 0
    failed, marks = [], _in_sets(assertions, unmet, marks or {}, sets) if sets else marks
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


def _in_sets(
    assertions: Sequence[Assertion],
    unmet: Collection[int],
    marks: Mapping[int, Mark],
    sets: Sequence[AssertionSet],
) -> dict[int, Mark]:
    each = {i: marks.get(i) or Mark(i not in unmet, Fraction(i not in unmet)) for i in range(len(assertions))}
    for members, threshold in sets:
        if threshold is None:
            credit = min(each[i].credit for i in members)
            each |= {i: replace(each[i], credit=credit) for i in members}
        else:
            is_met = (
                sum(exact(assertions[i].weight) * (each[i].credit - exact(threshold)) for i in members) >= 0
            )
            each |= {i: replace(each[i], holds=is_met or each[i].credit >= 1) for i in members}
    return each


@lru_cache(maxsize=1024, typed=True)
def exact(number: float) -> int | Fraction:
    """As it is written in decimal, so that weights of 0.1 and 0.7 reach a threshold of 0.8."""
    return number if isinstance(number, int) else Fraction(repr(number))
