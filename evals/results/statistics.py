"""Scores and how far to trust them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from operator import add

from sable.limits import WHOLE_PPB

WHOLE_BPS = 10_000
SIGNIFICANCE = 0.05
FEWEST_SIGNIFICANT = 6  # changed tasks: five that all go one way give p = 0.0625
_Z = 1.96
_MOST_EXACT_STEPS = 2_000_000  # about a tenth of a second
_FLIPPED_ONE_BY_ONE = 16  # tasks, whose 65,536 sums take a few hundredths of a second
_LARGEST_DENOMINATOR = 10_000  # no two such fractions round to the same billionth


def score_bps(passed: int, total: int) -> int:
    return passed * WHOLE_BPS // total


def mean_points_bps(points_ppb: int, total: int) -> int:
    """Rounded down, as a score is. With whole marks the two are equal."""
    return points_ppb * WHOLE_BPS // (total * WHOLE_PPB)


def wilson_bps(passed: float, total: int, samples: int = 1) -> tuple[int, int]:
    """The 95% Wilson interval, rounded outward.

    `passed` and `total` count calls. Repeats of one task are not independent, so only tasks narrow it.
    For the interval on a mean, `passed` is the sum of the calls' points, each from 0 to 1.
    """
    passes, tasks = passed / samples, total // samples
    centre = passes + _Z**2 / 2
    spread = _Z * math.sqrt(passes * (tasks - passes) / tasks + _Z**2 / 4)
    scale = WHOLE_BPS / (tasks + _Z**2)
    low, high = math.floor((centre - spread) * scale), math.ceil((centre + spread) * scale)
    return max(0, low), min(WHOLE_BPS, high)


def paired_difference_bps(lost: float, gained: float, tasks: int) -> tuple[int, int]:
    """The 95% interval of one score less another on the same tasks, rounded outward.

    One task more is counted each way, or a few tasks that all agree would seem to leave no doubt.
    """
    p, q = (lost + 1) / (tasks + 2), (gained + 1) / (tasks + 2)
    spread = _Z * math.sqrt((p + q - (p - q) ** 2) / (tasks + 2))
    return math.floor((p - q - spread) * WHOLE_BPS), math.ceil((p - q + spread) * WHOLE_BPS)


def is_clearly_lower(score: tuple[float, int], other: tuple[float, int]) -> bool:
    """For scores on different tasks, each as tasks passed and asked. It is Newcombe's 95% interval."""
    rate, other_rate = (WHOLE_BPS * passed / tasks for passed, tasks in (score, other))
    return other_rate - rate > math.hypot(wilson_bps(*score)[1] - rate, other_rate - wilson_bps(*other)[0])


def is_significant(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANCE


def p_in_words(p_value: float) -> str:
    if p_value < 0.001:
        return "p < 0.001"
    # Rounded up to 0.050, a significant value would seem not to be.
    return f"p = {min(p_value, 0.049) if is_significant(p_value) else p_value:.3f}"


def sign_flip_p_value(gains: Iterable[int]) -> float:
    """How often the tasks' gains would add up at least this far from zero if chance gave each its sign.

    It is exact, unless so many tasks changed by different amounts that a normal curve is as good for the
    smaller changes.
    """
    changed = [gain for gain in gains if gain]
    unit = math.gcd(*changed) or 1
    sizes = [abs(gain) // unit for gain in changed]
    distance = abs(sum(changed)) // unit
    lesser_side = (sum(sizes) - distance) // 2
    if sum(sizes) == len(sizes):
        return _mcnemar_p_value(len(sizes), lesser_side)
    if len(sizes) * lesser_side > _MOST_EXACT_STEPS:
        # Less 1, because the sum moves in steps of 2.
        return min(1.0, 2 * _chance_of_exceeding(distance - 1, sorted(sizes, reverse=True)))
    chances = [1.0] + [0.0] * lesser_side  # that the flipped sizes add up to 0, to 1, and so on
    for size in sizes:
        chances = [each / 2 for each in map(add, chances, [0.0] * min(size, len(chances)) + chances)]
    return min(1.0, 2 * math.fsum(chances))


def in_common_units(points_ppb: Collection[int]) -> dict[int, int]:
    """Each as a whole number of one unit. Simple fractions are restored, so that two thirds is twice one."""
    restored, denominator = {}, 1
    for points in points_ppb:
        restored[points] = Fraction(points, WHOLE_PPB).limit_denominator(_LARGEST_DENOMINATOR)
        denominator = math.lcm(denominator, restored[points].denominator)
        if denominator > WHOLE_PPB or math.ceil(restored[points] * WHOLE_PPB) != points:
            return {each: each for each in points_ppb}
    return {points: int(share * denominator) for points, share in restored.items()}


def _chance_of_exceeding(bound: int, sizes: Sequence[int]) -> float:
    """The largest sizes, which come first, are flipped one by one: a curve is a poor fit for a few."""
    largest, rest = sizes[:_FLIPPED_ONE_BY_ONE], sizes[_FLIPPED_ONE_BY_ONE:]
    sums = [0]
    for size in largest:
        sums = [each + size for each in sums] + [each - size for each in sums]
    if not rest:
        return sum(each > bound for each in sums) / len(sums)
    spread = math.sqrt(2 * sum(size**2 for size in rest))
    tails = (ways * math.erfc((bound - each) / spread) / 2 for each, ways in Counter(sums).items())
    return math.fsum(tails) / len(sums)


def _mcnemar_p_value(flipped: int, lesser_side: int) -> float:
    """The same test where every task changed by as much, which is cheap to count at any size."""
    ways = tail = 1
    for count in range(lesser_side):
        ways = ways * (flipped - count) // (count + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << flipped))
