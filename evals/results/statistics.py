"""Scores and how far to trust them."""

import math
from collections.abc import Iterable
from operator import add

from sable.limits import WHOLE_PPB

WHOLE_BPS = 10_000
SIGNIFICANCE = 0.05
FEWEST_SIGNIFICANT = 6  # changed tasks: five that all go one way give p = 0.0625
_Z = 1.96
_MOST_EXACT_STEPS = 2_000_000  # about a tenth of a second


def score_bps(passed: int, total: int) -> int:
    return passed * WHOLE_BPS // total


def mean_points_bps(points_ppb: int, total: int) -> int:
    """Rounded down, as a score is. With whole marks the two are equal."""
    return points_ppb * WHOLE_BPS // (total * WHOLE_PPB)


def wilson_bps(passed: float, total: int, samples: int = 1) -> tuple[int, int]:
    """The 95% Wilson interval, rounded outward.

    `passed` and `total` count calls. Repeats of one task are not independent, so only tasks narrow it.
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

    It is exact, unless so many tasks changed by different amounts that a normal curve is as good.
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
        return min(1.0, math.erfc((distance - 1) / math.sqrt(2 * sum(size**2 for size in sizes))))
    chances = [1.0] + [0.0] * lesser_side  # that the flipped sizes add up to 0, to 1, and so on
    for size in sizes:
        chances = [each / 2 for each in map(add, chances, [0.0] * size + chances)]
    return min(1.0, 2 * math.fsum(chances))


def _mcnemar_p_value(flipped: int, lesser_side: int) -> float:
    """The same test where every task changed by as much, which is cheap to count at any size."""
    ways = tail = 1
    for count in range(lesser_side):
        ways = ways * (flipped - count) // (count + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << flipped))
