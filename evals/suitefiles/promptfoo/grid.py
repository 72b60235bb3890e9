"""Crosses providers with prompts. Each pair that runs is one variant of the suite."""

from dataclasses import dataclass

from evals.suitefiles.promptfoo.prompts import Prompt, distinct_names
from evals.suitefiles.promptfoo.providers import Provider
from evals.suitefiles.promptfoo.settings import Settings, agreed
from sable.reading.faults import Report


@dataclass(frozen=True, slots=True)
class Column:
    name: str  # among the columns of its model
    model: str | None
    prompt_index: int
    settings: Settings


def as_one(providers: list[Provider], report: Report) -> Provider:
    """For a model that is chosen elsewhere: with the settings that all the providers agree on."""
    shared = agreed([provider.settings for provider in providers])
    differing = dict.fromkeys(name for p in providers for name in p.settings if name not in shared)
    if differing:
        doubt = (
            f"they differ in {', '.join(differing)}, which is left out and no longer tested; "
            "to send one value, give it at the top of the file"
        )
        report.warn(("providers",), doubt)
    if any(provider.prompts is not None for provider in providers):
        report.warn(("providers",), "a provider's own list of prompts is not used: every prompt is run")
    return Provider(None, "", shared)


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
            Column(", ".join(parts), model, index, provider.settings | overrides[index])
            for provider, index, parts in pairs
        ]
    return columns
