"""A draft as the suite form's fields hold it."""

from dataclasses import replace
from typing import Any

from arena.admin.task_text import as_yaml
from arena.models import Suite
from arena.pages.shared_options import split_shared
from arena.policies import draft_of
from arena.stored_tasks import StoredTasks
from evals.content import OPTIONS, SuiteDraft, json_object, json_text
from sable.canonical import timestamp
from sable.money import plain_usd

SETTINGS = ("max_tokens", "temperature", "system", "trim", "samples", "metric", "extract", "parameters")
RUN_SETTINGS = ("mode", "models", "payer", "max_skill_bytes", "sponsor_budget_usd", "runs_per_day")
TASKS_SAMPLED = 25


def editable_draft(suite: Suite) -> SuiteDraft:
    """What all its tasks have alike becomes the suite's again. Publishing it gives the same tasks."""
    draft = draft_of(suite)
    shared, tasks = split_shared(draft.tasks)
    return replace(draft, tasks=tasks, settings=replace(draft.settings, options=json_text(shared)))


def draft_with_a_sample(suite: Suite) -> SuiteDraft | None:
    """As `editable_draft`, with only the first tasks. None if they share an option, which all may have."""
    stored = StoredTasks(suite.current)
    stored.check()
    shared, sample = split_shared(stored[:TASKS_SAMPLED])
    return None if shared else draft_of(suite, sample)


def values_of(draft: SuiteDraft) -> dict[str, Any]:
    """The draft by field name, without what it does not give."""
    sealed_until = draft.sealed_until and timestamp(draft.sealed_until)
    named = {"slug": draft.slug, "name": draft.name, "roster": draft.roster, "sealed_until": sealed_until}
    values: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
    values |= {name: getattr(draft.settings, name) for name in SETTINGS}
    values["temperature"] = draft.settings.temperature_text
    structured = json_object(draft.settings.options) | {"parameters": json_object(draft.settings.parameters)}
    for name in ("parameters", *OPTIONS):
        values[name] = as_yaml(structured[name]) if structured.get(name) else ""
    if rules := draft.challenge:
        budget = rules.sponsor_budget_micro_usd
        values |= {name: getattr(rules, name) for name in RUN_SETTINGS if name != "sponsor_budget_usd"}
        values["sponsor_budget_usd"] = "" if budget is None else plain_usd(budget)
    # Numbers as text, or the form would take 256 and "256" for a change.
    return {name: str(value) if type(value) is int else value for name, value in values.items()}
