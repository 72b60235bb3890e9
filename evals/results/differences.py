"""Two runs' documents, compared case by case."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evals.results.pairing import Change, Match, Pair, indexes_of, pairs_of
from evals.results.statistics import is_significant, mcnemar_p_value, p_in_words
from evals.results.tallies import passes_by_task


@dataclass(frozen=True)
class Difference:
    """From another run to this one, on the cases that both checked. Indexes are this run's."""

    against: str  # what a reader calls the other run
    run_id: str  # of the other run
    pairs: list[Pair]
    samples: int
    ran_at: str | None = None  # of the other run

    @classmethod
    def between(
        cls, against: str, before: dict[str, Any], after: dict[str, Any], matches: Sequence[Match]
    ) -> "Difference":
        samples = min(before.get("samples", 1), after.get("samples", 1))
        pairs = pairs_of(matches, _passes(before, samples), _passes(after, samples), samples)
        return cls(against, before["run_id"], pairs, samples, before.get("ran_at"))

    @cached_property
    def paired(self) -> list[Pair]:
        return [pair for pair in self.pairs if None not in (pair.a_passed, pair.b_passed)]

    @cached_property
    def fixed(self) -> list[int]:
        return indexes_of(self.pairs, Change.FIXED)

    @cached_property
    def broken(self) -> list[int]:
        return indexes_of(self.pairs, Change.BROKEN)

    @cached_property
    def broken_set(self) -> frozenset[int]:
        return frozenset(self.broken)

    @cached_property
    def p_value(self) -> float:
        return mcnemar_p_value(len(self.fixed), len(self.broken))

    @property
    def gained(self) -> int:
        """Passes, counting each sample. It is negative for a drop."""
        return sum(pair.b_passes - pair.a_passes for pair in self.paired)

    @property
    def points(self) -> float:
        return 100 * self.gained / (len(self.paired) * self.samples or 1)

    @property
    def is_significant(self) -> bool:
        return is_significant(self.p_value)

    @property
    def is_significant_drop(self) -> bool:
        return self.gained < 0 and len(self.broken) > len(self.fixed) and self.is_significant

    def count(self, change: Change) -> int:
        return sum(pair.change is change for pair in self.pairs)

    def document(self) -> dict[str, Any]:
        """Under the keys that a run's own document has for its baseline."""
        changes = {"fixed": self.fixed, "broken": self.broken, "p_value": self.p_value}
        return {"baseline_run_id": self.run_id, "regression": self.gained < 0, **changes}


def flips(fixed: Sequence[int], broken: Sequence[int], p_value: float | None) -> str:
    chance = f", {p_in_words(p_value)}" if p_value is not None and (fixed or broken) else ""
    return f"{len(fixed)} fixed, {len(broken)} broken{chance}"


def _passes(run: dict[str, Any], counted: int) -> dict[int, int]:
    samples = run.get("samples", 1)
    checked = (result for result in run["results"] if result["passed"] is not None)
    verdicts = {result["index"] * samples + result.get("sample", 0): result["passed"] for result in checked}
    return passes_by_task(verdicts, samples, counted)
