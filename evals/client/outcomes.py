"""What became of each run, and the gates that judge it."""

import math
import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from statistics import median
from typing import Any

from evals.client.selection import title_of
from evals.content import SuiteDraft, Task
from evals.results.differences import Difference, flips
from sable.errors import InvalidInput

_RATE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(%?)")


@dataclass(frozen=True)
class ModelOutcome:
    model: str  # as it was asked for, which may be an alias
    run: dict[str, Any] | None = field(default=None, repr=False)  # the API's document; it may hold outputs
    refusal: str | None = None  # why there is no run, or in plainer words why it failed
    variant: str | None = None
    asked: SuiteDraft | None = field(default=None, repr=False)  # the cases and settings
    baseline: Difference | None = None  # against the run that --baseline names
    is_misconfigured: bool = False  # it failed on a wrong key, model or address

    @property
    def title(self) -> str:
        return title_of(self.model, self.variant)

    @property
    def tasks(self) -> tuple[Task, ...]:
        return self.asked.tasks if self.asked else ()

    @property
    def problem(self) -> str | None:
        """Why there is no score."""
        if self.run and self.run["status"] != "completed" and not self.refusal:
            return f"{self.run['error_class']}: {self.run['error_message']}"
        return self.refusal

    @cached_property
    def samples(self) -> dict[int, list[dict[str, Any]]]:
        """The results of each case."""
        by_case: dict[int, list[dict[str, Any]]] = {}
        for result in self.run["results"] if self.run else ():
            by_case.setdefault(result["index"], []).append(result)
        return by_case

    @cached_property
    def results(self) -> dict[int, dict[str, Any]]:
        """Of each case, the first sample that failed, or else the first."""
        return {index: min(each, key=lambda r: bool(r["passed"])) for index, each in self.samples.items()}

    @property
    def latency_ms(self) -> int | None:
        """The median of its answers. A server of release 0.1.0 sends none."""
        each = [result.get("latency_ms") for result in self.run["results"]] if self.run else []
        return round(median(known)) if (known := [ms for ms in each if ms is not None]) else None

    @property
    def verdicts(self) -> dict[int, bool]:
        """By the index of the call. A server of release 0.1.0 knows no samples."""
        count = self.run.get("samples", 1) if self.run else 1
        results = (result for each in self.samples.values() for result in each)
        return {result["index"] * count + result.get("sample", 0): result["passed"] for result in results}


@dataclass(frozen=True, slots=True)
class Gates:
    min_pass_rate: Fraction
    fail_on_regression: bool

    @classmethod
    def from_flags(
        cls, min_pass_rate: str | None, fail_on_regression: bool, has_baseline: bool = False
    ) -> "Gates":
        if min_pass_rate is None:
            return cls(Fraction(0 if fail_on_regression or has_baseline else 1), fail_on_regression)
        match = _RATE.fullmatch(min_pass_rate.strip())
        if not match or (rate := Fraction(match[1]) / (100 if match[2] else 1)) > 1:
            raise InvalidInput.at("--min-pass-rate", "write a share from 0 to 1, such as 0.8, or 80%")
        return cls(rate, fail_on_regression)

    def faults(self, run: dict[str, Any], baseline: Difference | None = None) -> list[str]:
        """For a completed run. Counts are compared, because 0.07 * 100 is above 7 in floats."""
        passed, total, faults = run["passed"], run["total"], []
        needed = math.ceil(self.min_pass_rate * total)
        if passed < needed:
            faults.append(f"{passed} of {total} passed, and the gate needs {needed}")
        if baseline:
            if baseline.is_significant_drop or (self.fail_on_regression and baseline.gained < 0):
                changes = flips(baseline.fixed, baseline.broken, baseline.p_value)
                faults.append(f"it is lower than {baseline.against}, with {changes}")
        elif self.fail_on_regression and run["regression"]:
            faults.append(f"the pass rate is lower than that of the previous run, {run['baseline_run_id']}")
        return faults
