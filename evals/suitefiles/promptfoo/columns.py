"""Each pair of a provider and a prompt is a column, and becomes a variant."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from catalogue.providers import split_name
from evals.content import OPTIONS, SuiteDraft, Task
from evals.suitefiles.promptfoo.cases import Case
from evals.suitefiles.promptfoo.prompts import Prompt, distinct_names
from evals.suitefiles.promptfoo.providers import Provider, model_of
from evals.suitefiles.promptfoo.settings import Settings, agreed
from sable.reading.faults import Report

_OF_THE_TASK = ("system", "stop", *OPTIONS)


@dataclass(frozen=True, slots=True)
class Column:
    name: str  # among the columns of its model
    provider: Provider
    prompt_index: int
    settings: Settings


def named_among(providers: list[Provider], models: Collection[str]) -> list[Provider]:
    """The providers whose place the models take: their own, if each is in the config, or else all."""
    wanted = set()
    for model in models:
        with suppress(ValueError):
            model = model_of(model)
        wanted.add(model)
    # A model is the same one on either API, and may be typed without its provider.
    typed = set(map(split_name, wanted))
    named = [
        p for p in providers if p.model and typed & {split_name(p.model), (None, split_name(p.model)[1])}
    ]
    return named if len({split_name(p.model or "") for p in named}) == len(typed) > 0 else providers


def as_one(providers: list[Provider], report: Report) -> Provider:
    """For a model that is chosen elsewhere: one provider's task, and the tuning that all agree on."""
    fullest = max(providers, key=lambda provider: len(provider.settings.keys() & _OF_THE_TASK))
    shared = agreed([provider.settings for provider in providers])
    task = {name: fullest.settings[name] for name in _OF_THE_TASK if name in fullest.settings}
    for name in ("system", "tools"):
        given = {p.settings[name].meaning for p in providers if name in p.settings}
        if len(given) > (name in task):
            advice = "keep one provider, or run the config with its own providers"
            report.add(("providers",), f"they differ in {name}, so one model cannot replace them; {advice}")
    if len({provider.transform for provider in providers}) > 1:
        report.add(
            ("providers",), "they differ in transform, so one model cannot replace them; keep one provider"
        )
    if own := [name for name in task if name not in shared]:
        report.warn(fullest.trail, f"the model gets this provider's {', '.join(own)}, where they differ")
    shared |= task
    differing = dict.fromkeys(name for p in providers for name in p.settings if name not in shared)
    if differing:
        doubt = (
            f"they differ in {', '.join(differing)}, which is left out and no longer tested; "
            "to send one value, give it at the top of the file"
        )
        report.warn(("providers",), doubt)
    lists = [provider.prompts for provider in providers]
    prompts = None if None in lists else [n for names in lists for n in names or ()]
    return Provider(None, "", shared, prompts, transform=fullest.transform)


def columns_of(providers: list[Provider], prompts: list[Prompt], overrides: list[Settings]) -> list[Column]:
    """`overrides` has, for each prompt, the settings that go before a provider's."""
    columns = []
    for model in dict.fromkeys(provider.model for provider in providers):
        alike = [provider for provider in providers if provider.model == model]
        labels = distinct_names([p.label or f"provider {number}" for number, p in enumerate(alike, 1)])
        pairs = [
            (provider, index, [label] * (len(alike) > 1) + [prompt.name] * (len(prompts) > 1))
            for provider, label in zip(alike, labels, strict=True)
            for index, prompt in enumerate(prompts)
            if prompt.is_among(provider.prompts)
        ]
        columns += [
            Column(", ".join(parts), provider, index, provider.settings | overrides[index])
            for provider, index, parts in pairs
        ]
    return columns


def connections_of(columns: list[Column], report: Report) -> dict[str, Any]:
    """By the model's name. One that is reached in the usual way has an empty one."""
    connections: dict[str, Any] = {}
    for provider in (column.provider for column in columns):
        if connections.setdefault(provider.model or "", provider.connection) != provider.connection:
            cause = "repeats a model with another address, key, headers or body; give it a config of its own"
            report.add(provider.trail, cause)
    return connections


def with_code(
    draft: SuiteDraft, columns: list[Column], cases: list[list[Case]], concurrency: int | None
) -> SuiteDraft:
    """Adds what only the command that read the config can run. No suite's own document has keys for it."""

    def completed(tasks: tuple[Task, ...], index: int) -> tuple[Task, ...]:
        provider = columns[index].provider
        own = {"provider": {"id": provider.id, "label": provider.label}, "transform": provider.transform}
        return tuple(
            replace(task, sets=case.sets, promptfoo=case.for_code and case.for_code | own)
            for task, case in zip(tasks, cases[index], strict=True)
        )

    if any(case.sets or case.for_code for each in cases for case in each):
        variants = (
            replace(v, tasks=completed(v.tasks or draft.tasks, i)) for i, v in enumerate(draft.variants)
        )
        draft = replace(draft, tasks=completed(draft.tasks, 0), variants=tuple(variants))
    providers, limit = (column.provider for column in columns), {"concurrency": concurrency}
    applications = {str(each.model): each.application | limit for each in providers if each.application}
    outputs_stand = any(task.output is not None for task in draft.all_tasks)
    return replace(draft, applications=applications, outputs_stand=outputs_stand)
