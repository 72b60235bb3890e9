"""A task's verdict and points, from its weights and the assertions that a receipt lists as failed."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

WHOLE_PPB = 10**9
BASIS_POINT_PPB = 10**5


def as_written(number: float) -> int | Fraction:
    """The decimal in the canonical text, not the double nearest to it."""
    return number if isinstance(number, int) else Fraction(repr(number))


def mean_bps(points_ppb: int, total: int) -> int:
    return points_ppb // (total * BASIS_POINT_PPB)


@dataclass(frozen=True, slots=True)
class Marking:
    weights: tuple[int | Fraction, ...]
    threshold: int | Fraction | None = None

    def verdict(self, failed: Sequence[int]) -> tuple[bool, int]:
        """Whether it passed, and its points. A failure forfeits a weight, or incurs a penalty."""
        if not failed:
            return True, WHOLE_PPB
        possible = sum(weight for weight in self.weights if weight > 0)
        lost = sum(max(self.weights[index], -self.weights[index]) for index in failed)
        earned = max(0, possible - lost)
        passed = earned >= self.threshold * possible if self.threshold else not lost
        return passed, -(-earned * WHOLE_PPB // possible)

    @property
    def failed_by_silence(self) -> list[int]:
        """No assertion holds of a reply that gives nothing to grade, so it incurs no penalty."""
        return [index for index, weight in enumerate(self.weights) if weight >= 0]
