"""A finished rerun as `sable rerun` prints it, for people and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from arena.reruns.conclusions import Finding, conclude
from arena.reruns.published import Agreement, Published
from arena.reruns.routes import Routes, described, likeness, named, route_in
from evals.client.backends import RunDocument
from evals.client.outcomes import ModelOutcome
from evals.reports.text import CASES_LISTED, excerpt, table
from evals.results.statistics import p_in_words


@dataclass(frozen=True, slots=True)
class Report:
    published: Published
    rerun: RunDocument
    routes: Routes
    agreement: Agreement
    finding: Finding
    caveats: list[str]

    @classmethod
    def of(cls, published: Published, rerun: RunDocument, routes: Routes) -> "Report":
        model = rerun["model"]
        agreement = published.compare(ModelOutcome(model, rerun).verdicts)
        alike, samples = likeness(published.contract, model, routes.model), published.settings.samples
        finding = conclude(agreement, samples, alike, published=published.passed, rerun=rerun["passed"])
        served = rerun.get("served_models", ())
        caveats = published.caveats(model, rerun["judge"], rerun.get("parameters"), routes, served)
        return cls(published, rerun, routes, agreement, finding, caveats)

    def lines(self) -> Iterator[str]:
        yield from (self.finding.headline, *self.finding.explanation, *self.caveats, "")
        yield from self._differences()
        yield from self._summary()
        yield from self.rerun.get("notes", ())

    def document(self) -> dict[str, Any]:
        published, comparison, found = self.published, asdict(self.agreement), self.finding.reproduction
        for pair in comparison["pairs"] if published.settings.samples == 1 else ():
            del pair["published_passes"], pair["rerun_passes"]  # they would only repeat the verdicts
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
                "passed": published.passed,
                "total": self.rerun["total"],
            },
            "run": self.rerun,
            "tasks": comparison.pop("pairs"),
            **comparison,
            "caveats": self.caveats,
        }

    def _differences(self) -> Iterator[str]:
        differing = [pair for pair in self.agreement.pairs if pair.differs]
        if not differing:
            return
        samples = self.published.settings.samples

        def shown(passes: int) -> str:
            return f"{passes}/{samples}" if samples > 1 else "pass" if passes else "fail"

        rows = [
            (
                str(pair.number),
                shown(pair.published_passes),
                shown(pair.rerun_passes),
                excerpt(self.published.tasks[pair.index].prompt),
            )
            for pair in differing[:CASES_LISTED]
        ]
        yield from table([("Task", "Published", "Rerun", "Prompt"), *rows])
        if len(differing) > len(rows):
            yield f"{len(differing) - len(rows)} more differ. --json lists them all."
        yield ""

    def _summary(self) -> Iterator[str]:
        contract, rerun, agreement = self.published.contract, self.rerun, self.agreement

        def score(passed: int | None) -> str:
            return "no score" if passed is None else f"{passed}/{rerun['total']}"

        then, now = described(route_in(contract)), described(self.routes.model) if self.routes.model else ""
        yield from table(
            [
                ("Published", named(contract["model"]), score(self.published.passed), then),
                ("Rerun", rerun["model"], score(rerun["passed"]), now),
            ]
        )
        yield f"{agreement.agreed} of {agreement.compared} verdicts agree."
        if agreement.agreed < agreement.compared:
            chance = "" if agreement.p_value is None else f" (paired test, {p_in_words(agreement.p_value)})"
            fixed, broken = len(agreement.fixed), len(agreement.broken)
            how = "only" if self.published.settings.samples == 1 else "more often"
            yield f"{fixed} passed {how} in the rerun, and {broken} {how} as published{chance}."
