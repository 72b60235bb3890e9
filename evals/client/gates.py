"""What a completed run must reach for the command to pass."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from evals.reports.words import drop_of
from evals.results.outcomes import AllowedDrop, Outcome
from sable.errors import InvalidInput

_RATE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(%?)")


@dataclass(frozen=True, slots=True)
class Gates:
    min_pass_rate: Fraction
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
        return cls(Fraction(not compares) if rate is None else _share(rate), compares, _allowed(drop))

    def faults(self, outcome: Outcome) -> Iterator[str]:
        """Counts are compared, because 0.07 * 100 is above 7 in floats."""
        if (run := outcome.completed) and (run.passed or 0) < (
            needed := math.ceil(self.min_pass_rate * run.total)
        ):
            yield f"{run.passed} of {run.total} passed, and the gate needs {needed}"
        if (baseline := outcome.baseline) and baseline.fails:
            yield f"it is lower than {baseline.title}, with {drop_of(baseline)}"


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
