"""The top of the HTML report: each run's score, how it compares, and the scores by tag."""

from collections.abc import Sequence
from dataclasses import dataclass

from evals.reports.words import BY_MEAN, cost_and_latency, drop_of, notes_of, points_of
from evals.results.comparison import Comparison, flips
from evals.results.outcomes import Outcome, Outcomes
from evals.results.run_result import RunResult
from evals.results.tallies import TagScore

TAGS_LISTED = 200
_TAGS_UNFOLDED = 8  # more would push the cases off the first screens
_TONES = {"better": "good", "worse": "bad"}


@dataclass(frozen=True, slots=True)
class Finding:
    headline: str
    detail: str = ""
    verdict: str = ""
    tone: str = ""


@dataclass(frozen=True, slots=True)
class RunLine:
    outcome: Outcome
    score: RunResult | None  # the run, if it has a score
    cost: str
    latency: str
    against_first: Finding | None
    against_earlier: Finding | None


@dataclass(frozen=True, slots=True)
class Summary:
    runs: list[RunLine]
    cases: int
    ran_at: str
    earlier: str | None  # what the runs are compared with, if any of them is
    notes: list[tuple[str, list[str]]]  # each with the titles of the runs it is about, unless that is all
    tags: list[tuple[str, list[TagScore | None]]]
    tags_left_out: int
    by_mean: str  # what that means, under `metric: mean`

    @property
    def has_score(self) -> bool:
        return any(line.score for line in self.runs)

    @property
    def has_differences(self) -> bool:
        return any(line.against_first for line in self.runs)

    @property
    def columns(self) -> int:
        return 5 + self.has_differences + bool(self.earlier)

    @property
    def has_few_tags(self) -> bool:
        return len(self.tags) <= _TAGS_UNFOLDED


def summary_of(outcomes: Outcomes) -> Summary:
    lines = list(map(_line, outcomes.each, outcomes.against_first))
    earlier = "the baseline" if any(each.baseline for each in outcomes.each) else "the previous run"
    began = min((each.run.ran_at for each in outcomes.each if each.run), default="")
    tags = _tag_scores(lines)
    return Summary(
        runs=lines,
        cases=len(outcomes.rows),
        ran_at=began and f"{began[:10]} {began[11:16]} UTC",
        earlier=earlier if any(line.against_earlier for line in lines) else None,
        notes=_notes(outcomes),
        tags=tags[:TAGS_LISTED],
        tags_left_out=len(tags[TAGS_LISTED:]),
        by_mean=BY_MEAN * outcomes.is_by_mean,
    )


def _line(outcome: Outcome, from_first: Comparison | None) -> RunLine:
    score = run if (run := outcome.completed) and run.total else None
    from_earlier = (_paired(outcome.baseline) or _against_previous(score)) if score else None
    if outcome.baseline and outcome.baseline.fails:
        from_earlier = Finding("", drop_of(outcome.baseline).replace("-", "−"), "regression", "bad")
    return RunLine(outcome, score, *cost_and_latency(outcome), _paired(from_first), from_earlier)


def _paired(comparison: Comparison | None) -> Finding | None:
    if comparison is None or not comparison.paired:
        return None
    if not comparison.differing:
        return Finding("No change")
    changes = flips(comparison.fixed, comparison.broken, comparison.p_value)
    verdict = comparison.verdict
    return Finding(points_of(comparison).replace("-", "−"), changes, verdict, _TONES.get(verdict, ""))


def _against_previous(run: RunResult) -> Finding | None:
    if run.baseline_run_id is None:
        return None
    changes = flips(run.fixed, run.broken, run.p_value) if run.fixed or run.broken else ""
    if run.regression:
        return Finding("", changes or "the cases differ", "regression", "bad")
    return Finding("Changed" if changes else "No change", changes)


def _notes(outcomes: Outcomes) -> list[tuple[str, list[str]]]:
    about: dict[str, list[str]] = {}
    for title, note in notes_of(outcomes):
        about.setdefault(note, []).append(title)
    return [(note, titles if len(titles) < len(outcomes.each) else []) for note, titles in about.items()]


def _tag_scores(lines: Sequence[RunLine]) -> list[tuple[str, list[TagScore | None]]]:
    by_run = [{each["tag"]: each for each in line.score.tags} if line.score else {} for line in lines]
    return [(tag, [scores.get(tag) for scores in by_run]) for tag in sorted(set().union(*by_run))]
