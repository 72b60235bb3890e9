"""The one paired comparison of two runs: for gates, reports, the portal, head to head and reruns.

It takes each task's share of samples passed in both runs. Its direction is the sign of the mean difference,
which on the same tasks is the difference of the two scores.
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
    is_significant,
    p_in_words,
    sign_flip_p_value,
)
from evals.results.tallies import TaskVerdicts, Verdicts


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
    def gain(self) -> int:
        """The rise in its share of samples passed, times both numbers of samples so that it is whole."""
        return sum(self.b) * len(self.a) - sum(self.a) * len(self.b)

    @property
    def change(self) -> Change:
        if self.a_index is None:
            return Change.ADDED
        if self.b_index is None:
            return Change.REMOVED
        if not (self.a and self.b):
            return Change.UNKNOWN
        return Change.FIXED if (gain := self.gain) > 0 else Change.BROKEN if gain else Change.SAME


def pairs_of(a: TaskVerdicts, b: TaskVerdicts, matches: Iterable[Match]) -> list[Pair]:
    return [
        Pair(i, j, () if i is None else a.get(i, ()), () if j is None else b.get(j, ())) for i, j in matches
    ]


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

    @property
    def difference(self) -> Fraction:
        """B's score less A's on the paired tasks, from -1 to 1."""
        return (self.gained - self.lost) / (len(self.paired) or 1)

    @property
    def difference_bps(self) -> int:
        return round(self.difference * WHOLE_BPS)

    @cached_property
    def p_value(self) -> float | None:
        """None unless both runs completed, since what a failed run got through is no fair sample."""
        if not self.is_complete:
            return None
        p_value = sign_flip_p_value(pair.gain for pair in self.paired)
        if all(len(pair.a) == len(pair.b) for pair in self.paired):
            return p_value
        # With unequal samples, the run with fewer usually misses a task's rare failures, and so seems a
        # little better on many tasks. A difference must therefore also show on equal numbers of samples.
        on_equal_samples = [sum(pair.b[: len(pair.a)]) - sum(pair.a[: len(pair.b)]) for pair in self.paired]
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

    @property
    def is_partial(self) -> bool:
        """Whether either run scored a task that the other did not, so that the scores may tell otherwise."""
        return any(bool(pair.a) != bool(pair.b) for pair in self.pairs)

    @property
    def verdict(self) -> str:
        """Of B."""
        if not self.is_significant:
            return "could be chance" if self.differing else "the same"
        return ("better" if self.difference > 0 else "worse") + " on the shared cases" * self.is_partial

    def _in_tasks(self, gain: int) -> Fraction:
        first = self.paired[0] if self.paired else None
        return Fraction(gain, len(first.a) * len(first.b) if first else 1)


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
