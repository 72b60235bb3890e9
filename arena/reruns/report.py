"""A finished rerun beside the published run: for the portal, for the terminal and as JSON."""

from collections.abc import Iterator
from typing import Any

from arena.reruns.conclusions import conclude
from arena.reruns.published import Published
from arena.reruns.routes import Routes, described, likeness, named, route_in
from evals.content import Metric
from evals.reports.text import CASES_LISTED, table
from evals.reports.words import excerpt
from evals.results.comparison import Comparison, Pair, pairs_of
from evals.results.pairing import same_places
from evals.results.run_result import RunSummary
from evals.results.statistics import p_in_words
from evals.results.tallies import TaskPoints, TaskVerdicts, verdicts_by_task


class Report:
    def __init__(
        self,
        published: Published,
        rerun: RunSummary,
        verdicts: TaskVerdicts,
        points: TaskPoints,
        routes: Routes,
    ) -> None:
        self.published, self.rerun, self.routes = published, rerun, routes
        samples, self.is_by_mean = published.settings.samples, published.settings.metric == Metric.MEAN
        earlier = verdicts_by_task(published.verdicts, samples)
        compared = (verdicts_by_task(published.points_ppb, samples), points) if self.is_by_mean else None
        pairs = pairs_of(earlier, verdicts, same_places(len(published.tasks)), compared)
        self.comparison = Comparison(pairs, rerun.passed is not None and published.passed is not None)
        alike = likeness(published.contract, rerun.model, routes.model)
        self.finding = conclude(self.comparison, alike, published=published.passed)
        self.caveats = published.caveats(rerun, routes)

    def lines(self) -> Iterator[str]:
        yield from (self.finding.headline, *self.finding.explanation, *self.caveats, "")
        yield from self._differences()
        yield from self._summary()
        yield from self.rerun.notes

    def document(self) -> dict[str, Any]:
        published, comparison, found = self.published, self.comparison, self.finding.reproduction
        keys = ("suite", "policy_version", "model", "engine", "upstream_model")
        settled = found.settled() if found else None
        return {
            "conclusion": self.finding.conclusion,
            "difference_ci95_bps": list(found.ci95_bps) if found else None,
            "tasks_to_settle": settled.tasks if settled else None,
            "same_model": self.finding.is_same_model,
            "published": {
                "run_id": published.run_id,
                **{key: published.contract[key] for key in keys},
                "metric": published.settings.metric,
                "passed": published.passed,
                "mean_points_bps": published.mean_points_bps,
                "total": self.rerun.total,
            },
            "run": self.rerun.document(),
            "tasks": list(map(self._task, comparison.pairs)),
            "compared": len(comparison.paired),
            "agreed": comparison.agreed,
            "fixed": comparison.fixed,
            "broken": comparison.broken,
            "p_value": comparison.p_value,
            "caveats": self.caveats,
        }

    def _task(self, pair: Pair) -> dict[str, Any]:
        verdicts = {"index": pair.b_index, "published": pair.a_passed, "rerun": pair.b_passed}
        passes = {"published_passes": pair.a_passes, "rerun_passes": pair.b_passes}
        points = {"published_points_bps": pair.a_points_bps, "rerun_points_bps": pair.b_points_bps}
        return verdicts | (passes if self.rerun.samples > 1 else {}) | (points if self.is_by_mean else {})

    def _differences(self) -> Iterator[str]:
        if not (differing := self.comparison.fixed_or_broken):
            return
        samples = self.published.settings.samples

        def shown(passes: int, points_bps: int | None) -> str:
            verdict = f"{passes}/{samples}" if samples > 1 else "pass" if passes else "fail"
            return verdict if points_bps is None else f"{verdict} {_percent(points_bps)}"

        def row(index: int) -> tuple[str, ...]:
            pair, prompt = self.comparison.pairs[index], self.published.tasks[index].prompt
            sides = shown(pair.a_passes, pair.a_points_bps), shown(pair.b_passes, pair.b_points_bps)
            return str(index + 1), *sides, excerpt(prompt)

        rows = list(map(row, differing[:CASES_LISTED]))
        yield from table([("Task", "Published", "Rerun", "Prompt"), *rows])
        if len(differing) > len(rows):
            yield f"{len(differing) - len(rows)} more differ. --json lists them all."
        yield ""

    def _summary(self) -> Iterator[str]:
        contract, rerun, comparison = self.published.contract, self.rerun, self.comparison

        def score(run: Published | RunSummary) -> str:
            if run.passed is None:
                return "no score"
            passes = f"{run.passed}/{rerun.total}"
            return (
                f"mean {_percent(run.mean_points_bps or 0)}, {passes} passed" if self.is_by_mean else passes
            )

        then, now = described(route_in(contract)), described(self.routes.model) if self.routes.model else ""
        yield from table(
            [
                ("Published", named(contract["model"]), score(self.published), then),
                ("Rerun", rerun.model, score(rerun), now),
            ]
        )
        agree = "tasks earned the same points" if self.is_by_mean else "verdicts agree"
        yield f"{comparison.agreed} of {len(comparison.paired)} {agree}."
        if comparison.differing:
            chance = "" if comparison.p_value is None else f" (paired test, {p_in_words(comparison.p_value)})"
            fixed, broken = len(comparison.fixed), len(comparison.broken)
            how = "only" if self.published.settings.samples == 1 else "more often"
            did, how = ("earned", "more") if self.is_by_mean else ("passed", how)
            yield f"{fixed} {did} {how} in the rerun, and {broken} {how} as published{chance}."


def _percent(bps: int) -> str:
    return f"{bps / 100:.2f}%"
