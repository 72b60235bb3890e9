"""A public run's score as its row, its document and the charts give it, and the figure that ranks it."""

from collections.abc import Mapping
from typing import Any, cast

from arena.boards.schema import Score
from arena.formats import logged_points_ppb, signs_points
from arena.models import Policy, Run
from evals.content import Metric
from evals.results.statistics import mean_points_bps, score_bps, wilson_bps
from sable.limits import WHOLE_PPB


def score_of(policy: Policy, passed: int, points_ppb: int) -> Score:
    """Of a completed run under `policy`. The interval is that of the figure that ranks."""
    samples = policy.terms["settings"].get("samples", 1)
    total, earned = policy.terms["total"] * samples, float(passed)
    if not signs_points(policy.terms):
        points_ppb = passed * WHOLE_PPB
    if policy.metric == Metric.MEAN:
        # From what the log holds, so that under a seal the interval tells no more than the mean does.
        earned = cast(int, logged_points_ppb(policy, total, points_ppb)) / WHOLE_PPB
    is_withheld = policy.is_sealed and policy.metric != Metric.MEAN
    return {
        "metric": policy.metric,
        "score_bps": score_bps(passed, total),
        "mean_points_bps": None if is_withheld else mean_points_bps(points_ppb, total),
        "ci95_bps": list(wilson_bps(earned, total, samples)),
    }


def score_of_run(run: Run) -> Score | None:
    return None if run.passed is None else score_of(run.policy, run.passed, run.chain.points_ppb)


def ranking_bps(scored: Mapping[str, Any]) -> int:
    """Of a row or a completed run. Or of a tag, which names no metric and has a mean only if that ranks."""
    is_by_mean = "mean_points_bps" in scored and scored.get("metric") != Metric.PASS
    return int(scored["mean_points_bps" if is_by_mean else "score_bps"])


def shown_receipt_count(policy: Policy, count: int) -> int | None:
    """A skill decides which answers reach the judge. Seals before version 3 logged the count all the same."""
    return None if policy.is_sealed and signs_points(policy.terms) else count
