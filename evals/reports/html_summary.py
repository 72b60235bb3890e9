"""The top of the HTML report: each run's score, how it compares, and the scores by tag."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evals.client.outcomes import ModelOutcome
from evals.reports.grid import Row, against_first
from evals.reports.text import cost_in_column, duration_of, notes_of, verdict_of
from evals.results.differences import Difference, flips

TAGS_LISTED = 200
_TAGS_UNFOLDED = 8  # more would push the cases off the first screens
_TONES = {"better": "good", "worse": "bad"}


@dataclass(frozen=True, slots=True)
class Comparison:
    headline: str
    detail: str = ""
    verdict: str = ""
    tone: str = ""


@dataclass(frozen=True, slots=True)
class RunLine:
    outcome: ModelOutcome
    score: dict[str, Any] | None  # the run's document, if it has a score
    cost: str
    latency: str
    against_first: Comparison | None
    against_earlier: Comparison | None


@dataclass(frozen=True, slots=True)
class Summary:
    runs: list[RunLine]
    cases: int
    ran_at: str
    earlier: str | None  # what the runs are compared with, if any of them is
    notes: list[tuple[str, list[str]]]  # each with the titles of the runs it is about, unless that is all
    tags: list[tuple[str, list[dict[str, Any] | None]]]
    tags_left_out: int

    @property
    def has_score(self) -> bool:
        return any(line.score for line in self.runs)

    @property
    def has_differences(self) -> bool:
        return any(line.against_first for line in self.runs)

    @property
    def has_few_tags(self) -> bool:
        return len(self.tags) <= _TAGS_UNFOLDED


def summary_of(outcomes: Sequence[ModelOutcome], rows: Sequence[Row]) -> Summary:
    lines = list(map(_line, outcomes, against_first(outcomes, rows) if outcomes else ()))
    earlier = "the baseline" if any(outcome.baseline for outcome in outcomes) else "the previous run"
    began = min((outcome.run.get("ran_at", "") for outcome in outcomes if outcome.run), default="")
    tags = _tag_scores(lines)
    return Summary(
        runs=lines,
        cases=len(rows),
        ran_at=began and f"{began[:10]} {began[11:16]} UTC",
        earlier=earlier if any(line.against_earlier for line in lines) else None,
        notes=_notes(outcomes),
        tags=tags[:TAGS_LISTED],
        tags_left_out=len(tags[TAGS_LISTED:]),
    )


def _line(outcome: ModelOutcome, from_first: Difference | None) -> RunLine:
    run = outcome.run
    score = run if run and run["total"] and not outcome.problem else None
    return RunLine(
        outcome=outcome,
        score=score,
        cost=cost_in_column(run["cost_micro_usd"]) if run else "-",
        latency=duration_of(outcome.latency_ms),
        against_first=_paired(from_first),
        against_earlier=(_paired(outcome.baseline) or _against_previous(score)) if score else None,
    )


def _paired(difference: Difference | None) -> Comparison | None:
    if difference is None or not difference.paired:
        return None
    if not (difference.fixed or difference.broken):
        return Comparison("No change")
    points, verdict = f"{difference.points:+.2f} points".replace("-", "−"), verdict_of(difference)
    changes = flips(difference.fixed, difference.broken, difference.p_value)
    return Comparison(points, changes, verdict, _TONES.get(verdict, ""))


def _against_previous(run: dict[str, Any]) -> Comparison | None:
    if run["baseline_run_id"] is None:
        return None
    is_changed = run["fixed"] or run["broken"]
    changes = flips(run["fixed"], run["broken"], run["p_value"]) if is_changed else ""
    if run["regression"]:
        return Comparison("", changes or "the cases differ", "regression", "bad")
    return Comparison("Changed" if is_changed else "No change", changes)


def _notes(outcomes: Sequence[ModelOutcome]) -> list[tuple[str, list[str]]]:
    about: dict[str, list[str]] = {}
    for outcome in outcomes:
        for note in notes_of(outcome):
            about.setdefault(note, []).append(outcome.title)
    return [(note, titles if len(titles) < len(outcomes) else []) for note, titles in about.items()]


def _tag_scores(lines: Sequence[RunLine]) -> list[tuple[str, list[dict[str, Any] | None]]]:
    by_run = [{each["tag"]: each for each in (line.score or {}).get("tags") or ()} for line in lines]
    return [(tag, [scores.get(tag) for scores in by_run]) for tag in sorted(set().union(*by_run))]
