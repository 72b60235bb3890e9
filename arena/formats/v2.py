"""Version 2: conversations, tools, ids, tags, several rubrics, samples, `extract`, parameters and seals."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from arena.formats.v1 import Version1, within_limits
from arena.seals import Seal
from catalogue.targets import Target
from evals.content import Settings, SuiteDraft, json_text
from evals.scoring import judge
from evals.scoring.scorers import Marking
from sable.canonical import timestamp

_MOST_SAMPLES, _MOST_CALLS = 32, 100_000
# What a judge named by a version 1 policy has for the keys that this version adds.
_FIRST_JUDGE = {"list_template_sha256": None, "list_template_bytes": 0, "parameters": None}


class Version2(Version1):
    number = 2
    judges_unanswered = False

    def holds(self, draft: SuiteDraft) -> bool:
        calls = len(draft.tasks) * draft.settings.samples
        return within_limits(draft.tasks) and self.holds_settings(draft.settings) and calls <= _MOST_CALLS

    def holds_settings(self, settings: Settings) -> bool:
        return settings.samples <= _MOST_SAMPLES

    def holds_model(self, target: Target) -> bool:
        return True

    def settings_from(self, terms: Mapping[str, Any], system: str | None) -> Settings:
        added = {name: terms["settings"][name] for name in ("samples", "extract", "parameters")}
        return replace(super().settings_from(terms, system), **added)

    def marking_from(self, terms: Mapping[str, Any]) -> Marking:
        marking, llm = super().marking_from(terms), terms["judge"]["llm"]
        if not (llm and llm["list_template_sha256"]):
            return marking
        return replace(marking, list_template=judge.LIST_TEMPLATES[llm["list_template_sha256"]])

    def _tasks(self, tasks_sha256: str, seal: Seal | None) -> dict[str, Any]:
        if seal is None:
            return {"tasks_sha256": tasks_sha256, "seal": None}
        terms = {"until": timestamp(seal.until), "commitment": seal.commitment, "task_bytes": seal.task_bytes}
        return {"tasks_sha256": None, "seal": terms}

    def _settings(self, settings: Settings) -> dict[str, Any]:
        added = {"samples": settings.samples, "extract": settings.extract, "parameters": settings.parameters}
        return super()._settings(settings) | added

    def _judge(self, target: Target, marking: Marking) -> dict[str, Any]:
        return super()._judge(target, marking) | {
            "list_template_sha256": marking.list_template.sha256,
            "list_template_bytes": marking.list_template.size_bytes,
            "parameters": json_text(target.parameters),
        }

    def _contracts_judge(self, policys: dict[str, Any]) -> dict[str, Any]:
        llm = policys["llm"]
        return policys | {"llm": llm | _FIRST_JUDGE} if llm and "parameters" not in llm else policys

    def _pin(self, target: Target) -> dict[str, Any]:
        return super()._pin(target) | {"parameters": json_text(target.parameters)}
