"""Whether a second run of the same tasks reproduces a score.

`lost` and `gained` count the tasks that passed only in the first run and only in the second. With samples,
each task adds the share of its passes that it lost or gained, so they need not be whole. Under `metric: mean`
it adds the share of its points.
"""

from dataclasses import dataclass
from enum import StrEnum

from evals.results.statistics import paired_difference_bps

MARGIN_BPS = 500
# By then no interval is wider than the margin, so none can hold 0 and also reach past the margin.
_ALWAYS_ENOUGH_TASKS = 6_200


class Conclusion(StrEnum):
    REPRODUCED = "reproduced"
    DIFFERS = "differs"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, slots=True)
class Reproduction:
    lost: float
    gained: float
    tasks: int

    @property
    def ci95_bps(self) -> tuple[int, int]:
        """Of the first score less the second."""
        return paired_difference_bps(self.lost, self.gained, self.tasks)

    @property
    def conclusion(self) -> Conclusion:
        """From the rounded interval, so that a reader who applies the rule to it gets the same answer."""
        low, high = self.ci95_bps
        if low >= -MARGIN_BPS and high <= MARGIN_BPS:
            return Conclusion.REPRODUCED
        return Conclusion.DIFFERS if low > 0 or high < 0 else Conclusion.INCONCLUSIVE

    def settled(self) -> "Reproduction | None":
        """The smallest suite that would conclude, if it lost and gained the same shares of its tasks.

        None if this one concludes. A difference right at the margin never comes to lie within it, but it
        does come to exclude 0, so there is always such a suite.
        """
        if self.conclusion is not Conclusion.INCONCLUSIVE:
            return None
        sizes = range(self.tasks + 1, _ALWAYS_ENOUGH_TASKS + 1)
        scaled = map(self._scaled, sizes)
        return next(each for each in scaled if each.conclusion is not Conclusion.INCONCLUSIVE)

    def _scaled(self, tasks: int) -> "Reproduction":
        return Reproduction(self.lost * tasks / self.tasks, self.gained * tasks / self.tasks, tasks)
