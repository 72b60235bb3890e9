"""What a rerun needs of a public run, wherever it was read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from arena import formats
from arena.reruns.routes import Likeness, Routes, judge_caveats, likeness, model_caveats, named
from catalogue.parameters import UNSTATED, check_extra_body
from evals.client.routes import Route
from evals.content import Settings, SuiteDraft, Task, json_object, under_a_skill, with_parameters
from evals.results.run_result import RunSummary
from evals.results.statistics import mean_points_bps
from evals.scoring import scorer
from sable.canonical import compact_json, sha256_hex
from sable.errors import SableError


@dataclass(frozen=True, slots=True)
class Published:
    run_id: str
    contract: dict[str, Any]
    tasks: Sequence[Task]
    settings: Settings
    verdicts: Mapping[int, bool]  # by the index of the call
    points_ppb: Mapping[int, int]  # the same
    served_models: Sequence[str] = ()  # as the engine named them in its answers
    distinct_tasks: int | None = None
    suite_system: str | None = None  # that of `settings`, unless the run had a skill

    @property
    def passed(self) -> int | None:
        is_whole = len(self.verdicts) == len(self.tasks) * self.settings.samples
        return sum(self.verdicts.values()) if is_whole else None

    @property
    def mean_points_bps(self) -> int | None:
        return (
            None
            if self.passed is None
            else mean_points_bps(sum(self.points_ppb.values()), len(self.verdicts))
        )

    @property
    def omitted(self) -> tuple[str, ...]:
        """What the suite sets and the run's model was not sent."""
        sent = json_object(self.contract["settings"].get("parameters"))
        return tuple(sorted(json_object(self.settings.parameters).keys() - sent.keys()))

    def draft(self, model: str, route: Route | None = None) -> SuiteDraft:
        has_skill = self.settings.system != self.suite_system
        tasks = under_a_skill(self.tasks, self.suite_system) if has_skill else tuple(self.tasks)
        return SuiteDraft(tasks, self.settings_on(model, route), f"Rerun of {self.run_id}", model)

    def settings_on(self, model: str, route: Route | None = None) -> Settings:
        """The published model, under any id, gets the settings that it had. Any other uses its own."""
        if likeness(self.contract, model, route) is Likeness.OTHER:
            return self.settings
        stated, sent = self.settings, self.contract["settings"]
        is_the_models = stated.temperature == UNSTATED or sent["temperature"] is None
        temperature = sent["temperature"] if is_the_models else stated.temperature
        filled = replace(stated, max_tokens=stated.max_tokens or sent["max_tokens"], temperature=temperature)
        return with_parameters(filled, sent.get("parameters"))

    def call_on(self, model: str, route: Route | None) -> dict[str, Any]:
        return {} if likeness(self.contract, model, route) is Likeness.OTHER else checked_call(self.contract)

    def warnings(self, model: str, judge: str | None, routes: Routes) -> list[str]:
        """The caveats that are known before anything is spent."""
        notes = list(model_caveats(self.contract, model, routes, ahead=True))
        if judge and (its_judge := self.contract["judge"]["llm"]):
            notes += judge_caveats(its_judge, judge, routes.judge, ahead=True)
        return notes + self._scorer_caveats("will be", scorer.NAME)

    def caveats(self, rerun: RunSummary, routes: Routes) -> list[str]:
        """Reasons to expect differences, other than a false score."""
        model, served_models = rerun.model, rerun.served_models
        notes = list(model_caveats(self.contract, model, routes))
        # An unchanged route can lead to a new version, and a private run can fall back on a second route.
        is_renamed = served_models and self.served_models and set(served_models) != set(self.served_models)
        if is_renamed and likeness(self.contract, model, routes.model) is not Likeness.OTHER:
            now, then = (", ".join(map(named, names)) for names in (served_models, self.served_models))
            notes.append(f"The engine called the model {now} in the rerun, and {then} in the published run.")
        if rerun.judge and (its_judge := self.contract["judge"]["llm"]):
            notes += judge_caveats(its_judge, rerun.judge, routes.judge)
        notes += self._scorer_caveats("was", rerun.scorer)
        its_parameters = json_object(self.contract["settings"].get("parameters"))
        if rerun.parameters != its_parameters:
            now, then = compact_json(rerun.parameters), compact_json(its_parameters)
            notes.append(f"The rerun sent the parameters {now}, and the published run {then}.")
        if (distinct := self.distinct_tasks or len(self.tasks)) < len(self.tasks):
            notes.append(
                f"Only {distinct} of the {len(self.tasks)} tasks are distinct, so the interval is too narrow."
            )
        if self.contract["settings"]["temperature"] != "0":
            notes.append("The published run's temperature was not 0, so its answers vary by chance.")
        return notes

    def _scorer_caveats(self, verb: str, name: str) -> list[str]:
        if name == (its_name := self.contract["judge"]["scorer"]):
            return []
        scorers = f"The rerun {verb} scored by {named(name)}, and the published run was by {named(its_name)}"
        return [f"{scorers}, so the same answer may get another verdict."]


def checked_call(terms: Mapping[str, Any]) -> dict[str, Any]:
    """A stranger's site may name only an extra body that a server would send."""
    call = formats.call_in(terms)
    try:
        return call | {"extra_body": check_extra_body(call["extra_body"])}
    except ValueError as error:
        raise SableError("invalid_input", f"The published extra body is refused: {error}.") from None


def require_closed(status: object) -> None:
    if status not in ("completed", "failed"):
        raise SableError("run_open", "That run is still open. Rerun it once it has closed.", status=409)


def settings_for(contract: dict[str, Any], policy: dict[str, Any], system: str | None) -> Settings:
    """`system` is the runner's skill if the run had one, and otherwise the suite's system text."""
    if (sha256_hex(system) if system else None) != contract["settings"]["system_sha256"]:
        message = "The run's skill or system text is withdrawn, or is not the one that its contract names."
        raise SableError("system_mismatch", message, status=409)
    # The policy's settings are used, because a contract's are adjusted to the one model that it ran.
    return formats.settings_from(policy, system)
