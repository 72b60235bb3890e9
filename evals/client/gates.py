"""What a completed run must reach for the command to pass."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from evals.reports.words import points_of
from evals.results.comparison import flips
from evals.results.outcomes import BaselineComparison
from evals.results.run_result import RunResult
from sable.errors import InvalidInput

_RATE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(%?)")


@dataclass(frozen=True, slots=True)
class Gates:
    min_pass_rate: Fraction
    fail_on_regression: bool

    @classmethod
    def from_flags(cls, min_pass_rate: str | None, fail_on_regression: bool, has_baseline: bool) -> "Gates":
        if min_pass_rate is None:
            return cls(Fraction(0 if fail_on_regression or has_baseline else 1), fail_on_regression)
        match = _RATE.fullmatch(min_pass_rate.strip())
        if not match or (rate := Fraction(match[1]) / (100 if match[2] else 1)) > 1:
            raise InvalidInput.at("--min-pass-rate", "write a share from 0 to 1, such as 0.8, or 80%")
        return cls(rate, fail_on_regression)

    def faults(self, run: RunResult, baseline: BaselineComparison | None) -> list[str]:
        """Counts are compared, because 0.07 * 100 is above 7 in floats."""
        needed, faults = math.ceil(self.min_pass_rate * run.total), []
        if (run.passed or 0) < needed:
            faults.append(f"{run.passed} of {run.total} passed, and the gate needs {needed}")
        if baseline:
            if baseline.is_significant_drop or (self.fail_on_regression and baseline.difference < 0):
                changes = flips(baseline.fixed, baseline.broken, baseline.p_value)
                faults.append(f"it is lower than {baseline.title}, with {changes} ({points_of(baseline)})")
        elif self.fail_on_regression and run.regression:
            faults.append(f"the pass rate is lower than that of the previous run, {run.baseline_run_id}")
        return faults
