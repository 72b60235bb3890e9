"""Version 1, which is released: no byte that it writes may change."""

from collections.abc import Mapping, Sequence
from typing import Any

from arena.seals import Seal
from catalogue.pricing import Price
from catalogue.targets import Target
from evals.asking.requests import text_bytes
from evals.content import RunSettings, Settings, SuiteDraft, Task, finished
from evals.runner.plan import Outcome
from evals.scoring import judge
from evals.scoring.scorers import SCORERS, Marking, newest_marking
from receipts.formats import Payer
from sable.canonical import compact_json, sha256_hex

_MOST_TASKS, _MOST_ASSERTIONS = 20_000, 50


class Version1:
    number = 1
    judges_unanswered = True  # a task with a rubric has a judge's receipt, even with nothing to grade

    def holds(self, draft: SuiteDraft) -> bool:
        """By this version's own limits, which its auditors enforce whatever the product's become."""
        tasks = (finished(task, draft.settings) for task in draft.tasks)
        fits = within_limits(draft.tasks) and self.holds_settings(draft.settings)
        return fits and not draft.sealed_until and all(map(_is_plain, tasks))

    def holds_settings(self, settings: Settings) -> bool:
        return settings.samples == 1 and not (settings.extract or settings.parameters)

    def holds_model(self, target: Target) -> bool:
        """Of a judge, or of a challenge's pinned model."""
        return not target.parameters

    def policy_text(
        self,
        *,
        slug: str,
        version: int,
        tasks_sha256: str,
        total: int,
        settings: Settings,
        judge_model: Target | None,
        challenge: RunSettings | None,
        pinned_model: Target | None,
        marking: Marking | None = None,
        seal: Seal | None = None,
    ) -> str:
        marking = marking or newest_marking(settings.scorer)
        pin = self._pin(pinned_model) if pinned_model else None
        llm = judge_model and self._judge(judge_model, marking)
        return compact_json(
            {
                "type": "sable.policy",
                "v": self.number,
                "suite": slug,
                "policy_version": version,
                **self._tasks(tasks_sha256, seal),
                "total": total,
                "settings": self._settings(settings),
                "judge": {"scorer": marking.scorer.name, "llm": llm},
                "challenge": challenge and _challenge(challenge, pin),
            }
        )

    def contract_text(
        self,
        *,
        policy: dict[str, Any],
        policy_sha256: str,
        target: Target,
        payer: Payer,
        runner_id: str | None,
        settings: Settings,
        judge_price: Price | None,
        ceiling_micro_usd: int,
        judge_ceiling_micro_usd: int,
    ) -> str:
        return compact_json(
            {
                "type": "sable.contract",
                "v": self.number,
                "suite": policy["suite"],
                "policy_version": policy["policy_version"],
                "policy_sha256": policy_sha256,
                "model": target.model,
                **_route(target),
                "payer": payer.value,
                "runner": runner_id,
                "settings": self._settings(settings),
                "judge": self._contracts_judge(policy["judge"]),
                "price": target.price.document(),
                "judge_price": judge_price and judge_price.document(),
                "ceiling_micro_usd": ceiling_micro_usd,
                "judge_ceiling_micro_usd": judge_ceiling_micro_usd,
            }
        )

    def closing_entry(
        self, run_id: str, total: int, outcome: Outcome, *, sealed: bool = False
    ) -> dict[str, Any]:
        return {
            "run_id": run_id,
            "status": "failed" if outcome.error_class else "completed",
            "error_class": outcome.error_class,
            "passed": outcome.passed,
            "total": total,
            "cost_micro_usd": None if sealed else outcome.cost_micro_usd,
            "receipt_count": outcome.receipt_count,
            "chain_head": outcome.chain_head,
        }

    def settings_from(self, terms: Mapping[str, Any], system: str | None) -> Settings:
        stated = terms["settings"]
        return Settings(
            stated["max_tokens"],
            stated["temperature"],
            system or None,
            stated["trim"],
            terms["judge"]["scorer"],
        )

    def marking_from(self, terms: Mapping[str, Any]) -> Marking:
        """Raises KeyError for a scorer or a template that is not in its table."""
        scorer, llm = SCORERS[terms["judge"]["scorer"]], terms["judge"]["llm"]
        if llm is None:
            return Marking(scorer, judge.ONE_RUBRIC)  # no task has a rubric, so any template will do
        return Marking(scorer, judge.TEMPLATES[llm["template_sha256"]], llm["max_tokens"])

    def _tasks(self, tasks_sha256: str, seal: Seal | None) -> dict[str, Any]:
        assert seal is None
        return {"tasks_sha256": tasks_sha256}

    def _settings(self, settings: Settings) -> dict[str, Any]:
        return {
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "trim": settings.trim,
            "system_sha256": sha256_hex(settings.system) if settings.system else None,
            "system_bytes": text_bytes(settings.system),
        }

    def _judge(self, target: Target, marking: Marking) -> dict[str, Any]:
        return {
            "model": target.model,
            **_route(target),
            "max_tokens": marking.judge_max_tokens,
            "template_sha256": marking.template.sha256,
            "template_bytes": marking.template.size_bytes,
        }

    def _contracts_judge(self, policys: dict[str, Any]) -> dict[str, Any]:
        return policys

    def _pin(self, target: Target) -> dict[str, Any]:
        return _route(target)


def within_limits(tasks: Sequence[Task]) -> bool:
    return len(tasks) <= _MOST_TASKS and all(
        len(task.assertions) <= _MOST_ASSERTIONS and all(_is_value(item.value) for item in task.assertions)
        for task in tasks
    )


def _is_plain(task: Task) -> bool:
    return not (task.request or task.id or task.tags) and len(task.rubrics) <= 1


def _is_value(value: object) -> bool:
    if isinstance(value, tuple):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str) or (type(value) is int and value >= 0)


def _route(target: Target) -> dict[str, str]:
    return {"engine": target.endpoints[0].engine, "upstream_model": target.endpoints[0].upstream_model}


def _challenge(challenge: RunSettings, pin: dict[str, Any] | None) -> dict[str, Any]:
    return {
        "mode": challenge.mode.value,
        "models": challenge.models,
        "payer": challenge.payer.value,
        "max_skill_bytes": challenge.max_skill_bytes,
        "pinned_route": pin,
    }
