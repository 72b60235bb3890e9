"""Version 1, which is released: no byte that it writes may change."""

from collections.abc import Iterable, Mapping
from typing import Any

from catalogue.pricing import Price
from catalogue.targets import Target
from evals.asking import text_bytes
from evals.content import RunSettings, Settings, SuiteDraft, Task, canonical_tasks
from evals.runner.plan import Outcome
from evals.scoring import judge
from evals.scoring.kinds import RUBRIC
from evals.scoring.scorers import SCORERS, Marking, newest_marking
from receipts.formats import Payer
from sable.canonical import compact_json, sha256_hex

_MOST_TASKS, _MOST_ASSERTIONS = 20_000, 50


class Version1:
    number = 1

    def holds(self, draft: SuiteDraft) -> bool:
        """By this version's own limits, which its auditors enforce whatever the product's become."""
        return len(draft.tasks) <= _MOST_TASKS and all(map(_fits, draft.tasks))

    def tasks_text(self, tasks: Iterable[Task]) -> str:
        """This version has no place for ids and tags."""
        return canonical_tasks(Task(task.prompt, task.assertions) for task in tasks)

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
    ) -> str:
        marking = marking or newest_marking(settings.scorer)
        return compact_json(
            {
                "type": "sable.policy",
                "v": self.number,
                "suite": slug,
                "policy_version": version,
                "tasks_sha256": tasks_sha256,
                "total": total,
                "settings": _settings(settings),
                "judge": {"scorer": marking.scorer.name, "llm": judge_model and _judge(judge_model, marking)},
                "challenge": challenge and _challenge(challenge, pinned_model),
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
                "settings": _settings(settings),
                "judge": policy["judge"],
                "price": target.price.document(),
                "judge_price": judge_price and judge_price.document(),
                "ceiling_micro_usd": ceiling_micro_usd,
                "judge_ceiling_micro_usd": judge_ceiling_micro_usd,
            }
        )

    def closing_entry(self, run_id: str, total: int, outcome: Outcome) -> dict[str, Any]:
        return {
            "run_id": run_id,
            "status": "failed" if outcome.error_class else "completed",
            "error_class": outcome.error_class,
            "passed": outcome.passed,
            "total": total,
            "cost_micro_usd": outcome.cost_micro_usd,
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


def _fits(task: Task) -> bool:
    return (
        len(task.assertions) <= _MOST_ASSERTIONS
        and sum(item.type == RUBRIC for item in task.assertions) <= 1
        and all(_is_plain(item.value) for item in task.assertions)
    )


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple):
        return all(isinstance(item, str) for item in value)
    return isinstance(value, str) or (type(value) is int and value >= 0)


def _settings(settings: Settings) -> dict[str, Any]:
    return {
        "max_tokens": settings.max_tokens,
        "temperature": settings.temperature,
        "trim": settings.trim,
        "system_sha256": sha256_hex(settings.system) if settings.system else None,
        "system_bytes": text_bytes(settings.system),
    }


def _route(target: Target) -> dict[str, str]:
    return {"engine": target.endpoints[0].engine, "upstream_model": target.endpoints[0].upstream_model}


def _judge(target: Target, marking: Marking) -> dict[str, Any]:
    return {
        "model": target.model,
        **_route(target),
        "max_tokens": marking.judge_max_tokens,
        "template_sha256": marking.template.sha256,
        "template_bytes": marking.template.size_bytes,
    }


def _challenge(challenge: RunSettings, pinned_model: Target | None) -> dict[str, Any]:
    return {
        "mode": challenge.mode.value,
        "models": challenge.models,
        "payer": challenge.payer.value,
        "max_skill_bytes": challenge.max_skill_bytes,
        "pinned_route": pinned_model and _route(pinned_model),
    }
