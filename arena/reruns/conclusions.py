"""What a rerun concludes, in the words that the terminal and the portal share."""

from dataclasses import dataclass

from arena.reruns.routes import Likeness
from evals.results.comparison import Comparison
from evals.results.reproduction import MARGIN_BPS, Conclusion, Reproduction
from evals.results.statistics import WHOLE_BPS

_MARGIN = f"{MARGIN_BPS // 100} points"
_NO_CHECK = {
    Likeness.OTHER: "This compares two models. It says nothing of whether the published score is true.",
    Likeness.REROUTED: (
        "This id leads to a model of another name than was published, so this may compare two models. "
        "If so, it says nothing of whether the published score is true."
    ),
}


@dataclass(frozen=True, slots=True)
class Finding:
    reproduction: Reproduction | None  # None unless both runs have a score
    likeness: Likeness
    headline: str
    explanation: list[str]

    @property
    def conclusion(self) -> Conclusion | None:
        return self.reproduction.conclusion if self.reproduction else None

    @property
    def is_same_model(self) -> bool:
        return self.likeness is Likeness.SAME


def conclude(comparison: Comparison, likeness: Likeness, *, published: int | None) -> Finding:
    """`published` is that run's score. What a failed run got through is no fair sample."""
    if not comparison.is_complete:
        unscored = "the published run" if published is None else "the rerun"
        return Finding(None, likeness, f"No conclusion: {unscored} has no score.", [])
    found = Reproduction(float(comparison.lost), float(comparison.gained), len(comparison.pairs))
    headline = _of_one_model(found) if likeness is Likeness.SAME else _of_two_models(found, likeness)
    explanation = [_NO_CHECK.get(likeness), _interval(found), _what_would_settle(found, likeness)]
    if likeness is Likeness.SAME and found.conclusion is Conclusion.DIFFERS:
        explanation.append(
            "That alone does not prove the score false: a changed engine can do it, and at times chance."
        )
    return Finding(found, likeness, headline, list(filter(None, explanation)))


def _of_one_model(found: Reproduction) -> str:
    if found.conclusion is Conclusion.REPRODUCED:
        return f"Reproduced: the rerun's score is within {_MARGIN} of the published one."
    if found.conclusion is Conclusion.DIFFERS:
        return f"Differs: the rerun scored {_gap(found)} than the published run."
    if not (found.lost or found.gained):
        return "Inconclusive: the runs agree on every task, but there are too few tasks to confirm the score."
    return "Inconclusive: this rerun neither confirms the published score nor contradicts it."


def _of_two_models(found: Reproduction, likeness: Likeness) -> str:
    other = "Another model" if likeness is Likeness.OTHER else "Another route"
    if found.conclusion is Conclusion.REPRODUCED:
        return f"{other}: its score is within {_MARGIN} of the published one."
    if found.conclusion is Conclusion.DIFFERS:
        return f"{other}: its score differs, and is {_gap(found)} than the published one."
    return f"{other}: the comparison with the published score is inconclusive."


def _gap(found: Reproduction) -> str:
    gap_bps = round(abs(found.lost - found.gained) * WHOLE_BPS / found.tasks)
    return f"{_points(gap_bps)} points {'lower' if found.lost > found.gained else 'higher'}"


def _interval(found: Reproduction) -> str:
    # On a handful of tasks the formula passes 100 points, which no two scores can be apart.
    low, high = (max(-WHOLE_BPS, min(WHOLE_BPS, end)) for end in found.ci95_bps)
    if low >= 0:
        span = f"{_points(low)} to {_points(high)} points above"
    elif high <= 0:
        span = f"{_points(-high)} to {_points(-low)} points below"
    else:
        span = f"between {_points(-low)} points below and {_points(high)} points above"
    return f"With 95% confidence, the published score is {span} the rerun's."


def _what_would_settle(found: Reproduction, likeness: Likeness) -> str | None:
    if not (settled := found.settled()):
        return None
    has_changes = found.lost or found.gained
    if settled.conclusion is Conclusion.DIFFERS:
        outcome = "show that the scores differ"
    else:
        outcome = f"show that the scores are within {_MARGIN}"
    assumed = "if the same shares of them changed each way" if has_changes else "if they all agreed too"
    settles = (
        f"It would take {settled.tasks:,} tasks to {outcome}, {assumed}; this suite has {found.tasks:,}."
    )
    if likeness is Likeness.SAME and not has_changes:
        return f"Nothing here counts against the published score. {settles}"
    return settles


def _points(bps: int) -> str:
    """To the last basis point, since 5.01 rounded to 5 would seem to be within the margin."""
    return f"{bps / 100:.2f}"
