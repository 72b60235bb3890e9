"""From a file and the flags to the runs that one command makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from evals.content import SuiteDraft, Task, Variant, json_object, json_text
from evals.results.outcomes import title_of
from sable.errors import InvalidInput
from sable.limits import MAX_NAME_CHARS
from sable.reading.faults import label, quoted

_TAGS_NAMED = 30


@dataclass(frozen=True, slots=True)
class Column:
    """One run to make: a model, and a variant if the file has any."""

    suite: SuiteDraft  # as it is saved, with every variant of this model
    variant: str | None
    asked: SuiteDraft  # this variant's cases and settings
    resumes: str | None = None  # a run's id

    @property
    def model(self) -> str:
        return self.suite.model or ""

    @property
    def title(self) -> str:
        return title_of(self.model, self.variant)

    @property
    def calls(self) -> int:
        return len(self.asked.tasks) * self.asked.settings.samples


def narrowed(draft: SuiteDraft, tags: Sequence[str], limit: int | None) -> SuiteDraft:
    """The first `limit` cases with any of `tags`. A part has its own name, and so its own history."""
    known = sorted(
        {tag for each in draft.each_variant().values() for task in each.tasks for tag in task.tags}
    )
    if unknown := [tag for tag in tags if tag not in known]:
        listed = ", ".join(map(label, known[:_TAGS_NAMED])) or "none"
        raise InvalidInput.at("--tag", f"no case has the tag {quoted(unknown[0])}; the tags are: {listed}")

    def kept(tasks: tuple[Task, ...]) -> tuple[Task, ...]:
        return tuple(task for task in tasks if not tags or not set(tags).isdisjoint(task.tags))[:limit]

    variants = (replace(each, tasks=each.tasks and kept(each.tasks)) for each in draft.variants)
    tasks = kept(draft.tasks)
    with_cases = tuple(each for each in variants if (tasks if each.tasks is None else each.tasks))
    part = replace(draft, tasks=tasks or with_cases[0].tasks or (), variants=with_cases)
    if part == draft:
        return draft
    how = ", ".join([*(f"tag {tag}" for tag in sorted(set(tags))), *([f"first {limit}"] if limit else ())])
    suffix = f" [{how[: MAX_NAME_CHARS // 2]}]"
    return replace(part, name=(draft.name or "")[: MAX_NAME_CHARS - len(suffix)] + suffix)


def overridden(draft: SuiteDraft, changes: Mapping[str, Any]) -> SuiteDraft:
    """A flag's setting stands in for the file's own, and for each variant's."""

    def without_them(variant: Variant) -> Variant:
        own = {key: value for key, value in json_object(variant.changes).items() if key not in changes}
        return replace(variant, changes=json_text(own))

    settings = replace(draft.settings, **changes)
    return replace(draft, settings=settings, variants=tuple(map(without_them, draft.variants)))


def suites_by_model(draft: SuiteDraft, models: Sequence[str]) -> list[SuiteDraft]:
    """`models` stand in for the file's own. A variant that names a model is for that one alone."""
    for variant in draft.variants if models else ():
        if variant.model not in (None, *models):
            cause = f"the variant {label(variant.name)} is for {variant.model}; give that model too, or none"
            raise InvalidInput.at("--model", cause)
    models = models or ([draft.model] if draft.model else [])
    variants = draft.variants or (Variant(""),)
    if not (models or all(variant.model for variant in variants)):
        raise InvalidInput.at("--model", "is required, because the file names no model; or give a --target")
    by_model: dict[str, list[Variant]] = {model: [] for model in models}
    for variant in variants:
        for model in [variant.model] if variant.model else models:
            by_model.setdefault(model, []).append(replace(variant, model=None))
    return [_suite_of(draft, model, own) for model, own in by_model.items() if own]


def columns_of(suite: SuiteDraft) -> list[Column]:
    return [Column(suite, name or None, asked) for name, asked in suite.each_variant().items()]


def _suite_of(draft: SuiteDraft, model: str, variants: list[Variant]) -> SuiteDraft:
    if len(variants) == 1 and not variants[0].name:
        return replace(draft.as_variant(variants[0]), model=model)
    return replace(draft, model=model, variants=tuple(variants))
