"""Scores and how far to trust them."""

import math

WHOLE_BPS = 10_000
SIGNIFICANCE = 0.05
_Z = 1.96


def score_bps(passed: int, total: int) -> int:
    return passed * WHOLE_BPS // total


def wilson_bps(passed: int, total: int, samples: int = 1) -> tuple[int, int]:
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


def is_significant(p: float | None) -> bool:
    return p is not None and p < SIGNIFICANCE


def p_in_words(p_value: float) -> str:
    if p_value < 0.001:
        return "p < 0.001"
    # Rounded up to 0.050, a significant value would seem not to be.
    return f"p = {min(p_value, 0.049) if is_significant(p_value) else p_value:.3f}"


def mcnemar_p_value(fixed: int, broken: int) -> float:
    """The two-sided exact test: how often cases that flip by chance would split at least this unevenly."""
    flipped = fixed + broken
    ways = tail = 1
    for count in range(min(fixed, broken)):
        ways = ways * (flipped - count) // (count + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << flipped))
