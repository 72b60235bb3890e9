"""What a completed run must reach for the command to pass."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from evals.reports.words import drop_of, share_in_words
from evals.results.outcomes import AllowedDrop, Outcome
from evals.results.run_result import RunResult
from sable.errors import InvalidInput
from sable.limits import WHOLE_PPB
from sable.templatetags.formats import percent

_RATE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(%?)")


@dataclass(frozen=True, slots=True)
class Gates:
    min_pass_rate: Fraction | None  # under `metric: mean`, the least mean of the points
    compares: bool  # with --baseline, or else with the last accepted run
    allowed_drop: AllowedDrop

    @classmethod
    def from_flags(cls, options: Mapping[str, Any]) -> "Gates":
        rate, drop = options.get("min_pass_rate"), options.get("allow_drop")
        has_baseline, fails_any_drop = bool(options.get("baseline")), bool(options.get("fail_on_regression"))
        if drop is not None and fails_any_drop:
            raise InvalidInput.at("--allow-drop", "contradicts --fail-on-regression, which fails any drop")
        if drop is not None and not has_baseline:
            raise InvalidInput.at("--allow-drop", "needs --baseline")
        compares = has_baseline or fails_any_drop
        return cls(None if rate is None else _share(rate), compares, _allowed(drop))

    def faults(self, outcome: Outcome) -> Iterator[str]:
        if run := outcome.completed:
            yield from self._shortfall(run)
        if (baseline := outcome.baseline) and baseline.fails:
            measure = " in mean points" * baseline.is_of_points
            yield f"it is lower than {baseline.title}{measure}, with {drop_of(baseline)}"

    def _shortfall(self, run: RunResult) -> Iterator[str]:
        """Counts are compared, because 0.07 * 100 is above 7 in floats. With no gate, all must pass."""
        rate = Fraction(not self.compares) if self.min_pass_rate is None else self.min_pass_rate
        if run.is_by_mean and self.min_pass_rate is not None:
            if sum(map(sum, run.points.values())) < rate * run.total * WHOLE_PPB:
                mean = percent(run.mean_points_bps)
                yield f"its mean points are {mean}, and the gate needs {share_in_words(float(rate))}"
        elif (run.passed or 0) < (needed := math.ceil(rate * run.total)):
            advice = ". To gate on its mean points, give --min-pass-rate" * run.is_by_mean
            yield f"{run.passed} of {run.total} passed, and the gate needs {needed}{advice}"


def _share(text: str) -> Fraction:
    match = _RATE.fullmatch(text.strip())
    if not match or (share := Fraction(match[1]) / (100 if match[2] else 1)) > 1:
        raise InvalidInput.at("--min-pass-rate", "write a share from 0 to 1, such as 0.8, or 80%")
    return share


def _allowed(text: str | None) -> AllowedDrop:
    if text is None:
        return Fraction(0)
    if text.strip().lower() == "chance":
        return "chance"
    match = _RATE.fullmatch(text.strip())
    if not match or (share := Fraction(match[1]) / 100) > 1:
        raise InvalidInput.at("--allow-drop", "write points from 0 to 100, such as 2.5, or chance")
    return share
