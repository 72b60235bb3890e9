"""The one paired comparison of two runs: for gates, reports, the portal, head to head and reruns.

It takes each task's share of samples passed in both runs, or under `metric: mean` its mean points. Its
direction is the sign of the mean difference, which on the same tasks is the difference of the two scores.

Points are rounded up to a billionth, so a mean of them is less than a billionth too high. A difference that
this could explain counts as none, or a third and two thirds would beat two halves.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property

from evals.results.pairing import Match
from evals.results.statistics import (
    FEWEST_SIGNIFICANT,
    WHOLE_BPS,
    in_common_units,
    is_significant,
    mean_points_bps,
    p_in_words,
    sign_flip_p_value,
)
from evals.results.tallies import Points, TaskPoints, TaskVerdicts, Verdicts
from sable.limits import WHOLE_PPB


class Change(StrEnum):
    SAME = "same"
    FIXED = "fixed"
    BROKEN = "broken"
    ADDED = "added"
    REMOVED = "removed"
    UNKNOWN = "unknown"  # one of the runs has no verdict for it


@dataclass(frozen=True, slots=True)
class Pair:
    """One task in both runs. A side has no verdicts if its run lacks the task, or did not score all of it."""

    a_index: int | None
    b_index: int | None
    a: Verdicts = ()
    b: Verdicts = ()
    # Only where the runs are compared by their points.
    a_points: Points = ()
    b_points: Points = ()

    @property
    def a_passed(self) -> bool | None:
        return all(self.a) if self.a else None

    @property
    def b_passed(self) -> bool | None:
        return all(self.b) if self.b else None

    @property
    def a_passes(self) -> int:
        return sum(self.a)

    @property
    def b_passes(self) -> int:
        return sum(self.b)

    @property
    def a_points_bps(self) -> int | None:
        return mean_points_bps(sum(self.a_points), len(self.a_points)) if self.a_points else None

    @property
    def b_points_bps(self) -> int | None:
        return mean_points_bps(sum(self.b_points), len(self.b_points)) if self.b_points else None

    @property
    def marks(self) -> tuple[Sequence[int], Sequence[int]]:
        """What is compared, on each side."""
        return self.a_points or self.a, self.b_points or self.b

    @property
    def gain(self) -> int:
        """The rise in its mean mark, times both numbers of samples so that it is whole."""
        gain = _gain(*self.marks)
        return gain if abs(gain) >= len(self.a_points) * len(self.b_points) else 0

    @property
    def change(self) -> Change:
        if self.a_index is None:
            return Change.ADDED
        if self.b_index is None:
            return Change.REMOVED
        if not (self.a and self.b):
            return Change.UNKNOWN
        return Change.FIXED if (gain := self.gain) > 0 else Change.BROKEN if gain else Change.SAME


def pairs_of(
    a: TaskVerdicts,
    b: TaskVerdicts,
    matches: Iterable[Match],
    points: tuple[TaskPoints, TaskPoints] | None = None,
) -> list[Pair]:
    """With A's and B's `points`, as under `metric: mean`, those are compared in place of the verdicts."""

    def side(index: int | None, verdicts: TaskVerdicts, earned: TaskPoints) -> tuple[Verdicts, Points]:
        return (
            ((), ()) if index is None or index not in verdicts else (verdicts[index], earned.get(index, ()))
        )

    a_points, b_points = points or ({}, {})
    sides = ((i, j, side(i, a, a_points), side(j, b, b_points)) for i, j in matches)
    return [Pair(i, j, in_a[0], in_b[0], in_a[1], in_b[1]) for i, j, in_a, in_b in sides]


@dataclass(frozen=True)
class Comparison:
    """From run A to run B, on the tasks that both scored. Lists of tasks hold B's indexes."""

    pairs: Sequence[Pair]
    is_complete: bool  # both runs completed

    @cached_property
    def paired(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.a and pair.b]

    @cached_property
    def differing(self) -> list[Pair]:
        return [pair for pair in self.paired if pair.gain]

    @property
    def agreed(self) -> int:
        return len(self.paired) - len(self.differing)

    @cached_property
    def fixed(self) -> list[int]:
        return self.indexes_of(Change.FIXED)

    @cached_property
    def broken(self) -> list[int]:
        return self.indexes_of(Change.BROKEN)

    @property
    def fixed_or_broken(self) -> list[int]:
        return sorted(self.fixed + self.broken)

    def indexes_of(self, change: Change) -> list[int]:
        return [pair.b_index for pair in self.pairs if pair.b_index is not None and pair.change is change]

    @cached_property
    def gained(self) -> Fraction:
        """In tasks. With samples, a task counts for the share of them that it gained."""
        return self._in_tasks(sum(max(0, pair.gain) for pair in self.differing))

    @cached_property
    def lost(self) -> Fraction:
        return self._in_tasks(sum(max(0, -pair.gain) for pair in self.differing))

    @cached_property
    def is_of_points(self) -> bool:
        return any(pair.a_points or pair.b_points for pair in self.pairs)

    @property
    def rounding(self) -> Fraction:
        """Rounding moves `difference` and `rise` by less than this."""
        share = 1 if self.is_partial else Fraction(len(self.differing), len(self.paired) or 1)
        return Fraction(self.is_of_points, WHOLE_PPB) * share

    @cached_property
    def scores(self) -> list[tuple[Fraction, int]]:
        """A's and B's on all that each scored, as the tasks' worth that it earned and the tasks asked."""
        sides = ([marks for pair in self.pairs if (marks := pair.marks[side])] for side in (0, 1))
        return [
            (Fraction(sum(map(sum, side)), len(side[0]) * self._whole if side else 1), len(side))
            for side in sides
        ]

    @property
    def rise(self) -> Fraction | None:
        """Of the whole score, which also counts the tasks that only one run has. None if one has none."""
        if not all(asked for _, asked in self.scores):
            return None
        before, after = (earned / asked for earned, asked in self.scores)
        return self._beyond_rounding(after - before) if self.is_partial else self.difference

    @property
    def difference(self) -> Fraction:
        """B's score less A's on the paired tasks, from -1 to 1."""
        return self._beyond_rounding((self.gained - self.lost) / (len(self.paired) or 1))

    @property
    def difference_bps(self) -> int:
        return round(self.difference * WHOLE_BPS)

    @cached_property
    def p_value(self) -> float | None:
        """None unless both runs completed, since what a failed run got through is no fair sample."""
        if not self.is_complete:
            return None
        marks = [pair.marks for pair in self.paired]
        if self.is_of_points:
            units = in_common_units({points for a, b in marks for points in (*a, *b)})
            marks = [([units[each] for each in a], [units[each] for each in b]) for a, b in marks]
        changed = (each for each, pair in zip(marks, self.paired, strict=True) if pair.gain)
        p_value = sign_flip_p_value(_gain(a, b) for a, b in changed)
        if all(len(pair.a) == len(pair.b) for pair in self.paired):
            return p_value
        # With unequal samples, the run with fewer usually misses a task's rare failures, and so seems a
        # little better on many tasks. A difference must therefore also show on equal numbers of samples.
        on_equal_samples = [sum(b[: len(a)]) - sum(a[: len(b)]) for a, b in marks]
        return max(p_value, sign_flip_p_value(on_equal_samples))

    @property
    def is_significant(self) -> bool:
        return is_significant(self.p_value)

    @property
    def is_significant_drop(self) -> bool:
        return self.difference < 0 and self.is_significant

    @property
    def has_too_few_changes(self) -> bool:
        return len(self.differing) < FEWEST_SIGNIFICANT

    @property
    def notes(self) -> list[str]:
        return [note for pair in self.paired[:1] for note in notes_on_samples(len(pair.a), len(pair.b))]

    @property
    def has_samples(self) -> bool:
        return any(len(pair.a) > 1 or len(pair.b) > 1 for pair in self.pairs)

    @cached_property
    def is_partial(self) -> bool:
        """Whether either run scored a task that the other did not, so that the scores may tell otherwise."""
        return any(bool(pair.a) != bool(pair.b) for pair in self.pairs)

    @property
    def verdict(self) -> str:
        """Of B."""
        if not self.is_significant:
            return "could be chance" if self.differing else "the same"
        return ("better" if self.difference > 0 else "worse") + " on the shared cases" * self.is_partial

    @property
    def _whole(self) -> int:
        return WHOLE_PPB if self.is_of_points else 1

    def _beyond_rounding(self, difference: Fraction) -> Fraction:
        return difference if abs(difference) >= self.rounding else Fraction(0)

    def _in_tasks(self, gain: int) -> Fraction:
        first = self.paired[0] if self.paired else None
        return Fraction(gain, len(first.a) * len(first.b) * self._whole if first else 1)


def _gain(a: Sequence[int], b: Sequence[int]) -> int:
    return sum(b) * len(a) - sum(a) * len(b)


def flips(fixed: Sequence[int], broken: Sequence[int], p_value: float | None) -> str:
    chance = f", {p_in_words(p_value)}" if p_value is not None and (fixed or broken) else ""
    return f"{len(fixed)} fixed, {len(broken)} broken{chance}"


def notes_on_samples(a_samples: int, b_samples: int) -> list[str]:
    if a_samples == b_samples:
        return []
    return [
        f"The runs have {a_samples} and {b_samples} samples of each case, so a difference is significant "
        f"only if it shows on their first {min(a_samples, b_samples)}."
    ]
