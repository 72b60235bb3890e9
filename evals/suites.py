"""Saving and removing an account's suites."""

from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Max, QuerySet

from evals.content import Settings, SuiteDraft, Task, Variant, canonical_tasks
from evals.models import BULKY_REVISION_FIELDS, Monitor, Revision, Run, Suite
from evals.quotes import CATALOGUE, Lineup, Quote, quote
from evals.suitefiles.tasks import task_bytes
from evals.suitefiles.variants import clashes_in
from sable.accounts.models import Account
from sable.canonical import compact_json, sha256_hex
from sable.errors import Fault, InvalidInput, SableError
from sable.ids import new_id
from sable.limits import MAX_SUITE_BYTES, MAX_TASKS
from sable.reading.bounds import TOO_LARGE, TOO_MANY_TASKS
from sable.reading.faults import label


class SuiteChanged(SableError):
    def __init__(self) -> None:
        message = "The suite was changed elsewhere after this page opened. Open it again and redo the edit."
        super().__init__("suite_changed", message, status=409)


def suites_of(account: Account) -> QuerySet[Suite]:
    """Cases can be large, so they are read only when they are used."""
    suites = Suite.objects.filter(account=account, deleted=False)
    return suites.select_related("revision").defer(*BULKY_REVISION_FIELDS)


def lock_suite(suite_id: str) -> Suite:
    for suite in Suite.objects.select_for_update(no_key=True).filter(pk=suite_id, deleted=False):
        return suite
    raise SableError("not_found", "The suite has been deleted.", status=404)


def warnings_of(draft: SuiteDraft) -> tuple[Fault, ...]:
    given = {"slug": draft.slug, "roster": draft.roster, "challenge": draft.challenge}
    unused = (key for key, value in given.items() if value is not None)
    return (*draft.warnings, *(Fault(key, "is for the Arena, and an eval does not use it") for key in unused))


def create_suite(account: Account, draft: SuiteDraft, lineup: Lineup = CATALOGUE) -> Suite:
    name, model = _checked_name_and_model(draft, lineup)
    with transaction.atomic():
        Account.objects.select_for_update(no_key=True).get(pk=account.pk)  # so that no two share a number
        last = account.eval_suites.aggregate(last=Max("number", default=0))["last"]
        suite = Suite.objects.create(
            id=new_id("evl"), account=account, number=last + 1, name=name, model=model
        )
        suite.revision = _revision_for(suite, draft)
        suite.save(update_fields=["revision"])
    return suite


def same_or_new_suite(account: Account, draft: SuiteDraft) -> Suite:
    """A copy that the account has already, unchanged, is not made twice."""
    tasks_sha256 = sha256_hex(canonical_tasks(draft.tasks))
    alike = suites_of(account).filter(name=draft.name, model=draft.model, revision__tasks_sha256=tasks_sha256)
    alike_too = (suite for suite in alike if suite.current.settings == draft.settings)
    same = next((suite for suite in alike_too if not suite.current.each_variant), None)
    return same or create_suite(account, draft)


def named_suite(account: Account, draft: SuiteDraft) -> Suite | None:
    """The one that a file of this name and model replaces."""
    return suites_of(account).filter(name=draft.name, model=draft.model).order_by("-number").first()


def update_suite(
    suite: Suite, draft: SuiteDraft, *, from_revision: int | None = None, lineup: Lineup = CATALOGUE
) -> Suite:
    """An editor passes the revision that it showed, so that it cannot undo an edit made elsewhere."""
    name, model = _checked_name_and_model(draft, lineup)
    with transaction.atomic():
        suite = lock_suite(suite.pk)
        if from_revision not in (None, suite.current.number):
            raise SuiteChanged
        suite.name, suite.model, suite.revision = name, model, _revision_for(suite, draft)
        suite.save()
    return suite


def change_case(suite: Suite, index: int, task: Task | None, *, from_revision: int) -> Suite:
    """Replaces the case at `index`, adds one just past the end, or removes it if `task` is None."""
    if suite.current.is_reworded:
        cause = "This suite's variants word its cases in their own ways. Edit its file, and upload it again."
        raise InvalidInput.at("", cause)
    before = suite.current.tasks
    if task and index < len(before):
        task = replace(task, origin=before[index].origin)
    tasks = (*before[:index], *([task] if task else []), *before[index + 1 :])
    if not tasks:
        raise InvalidInput.at("", "A suite needs at least one case. Add another first, or delete the suite.")
    if len(tasks) > MAX_TASKS:
        raise InvalidInput.at("", f"That would be {TOO_MANY_TASKS}.")
    if sum(map(task_bytes, tasks)) > MAX_SUITE_BYTES:
        raise InvalidInput.at("", f"The suite would be {TOO_LARGE}.")
    return update_suite(suite, replace(suite.draft, tasks=tasks), from_revision=from_revision)


def copy_suite(suite: Suite, model: str) -> Suite:
    """Each model gets a suite of its own, so that a regression always compares a model with itself."""
    return create_suite(suite.account, replace(suite.draft, model=model))


@transaction.atomic
def retire(suite: Suite) -> None:
    """Hides the suite and lets no run start. Its rows go now, or when its last open run closes."""
    lock_suite(suite.pk)
    Suite.objects.filter(pk=suite.pk).update(deleted=True)
    Monitor.objects.filter(suite=suite).delete()
    remove_if_retired(suite.pk)


def remove_if_retired(suite_id: str) -> None:
    """The caller holds the suite's lock. Chains and receipts stay, since they account for money."""
    Suite.objects.filter(pk=suite_id, deleted=True).exclude(runs__ending="").delete()


def _checked_name_and_model(draft: SuiteDraft, lineup: Lineup) -> tuple[str, str]:
    checked_quotes(draft, lineup)
    return draft.name or "", draft.model or ""


def checked_quotes(draft: SuiteDraft, lineup: Lineup = CATALOGUE) -> list[Quote]:
    """One for each variant in order. Refuses a suite that could not be saved, or could not run."""
    if not (draft.name and draft.model):
        given = {"name": draft.name, "model": draft.model}
        raise InvalidInput(Fault(key, "is required") for key, value in given.items() if not value)
    for index, variant in enumerate(draft.variants):
        if variant.model not in (None, draft.model):
            cause = "a suite has one model; remove this, or use `sable eval`, which saves a suite for each"
            raise InvalidInput.at(f"variants[{index}].model", cause)
        if not variant.name or any(variant.name == earlier.name for earlier in draft.variants[:index]):
            raise InvalidInput.at(f"variants[{index}].name", "each variant needs a name of its own")
    quotes = []
    for name, asked in draft.each_variant().items():
        if faults := clashes_in(asked):
            raise InvalidInput(Fault(f"variant {label(name)}", str(f)) if name else f for f in faults)
        quotes.append(quote(asked, lineup))
    return quotes


def _revision_for(suite: Suite, draft: SuiteDraft) -> Revision:
    last, own = suite.revision, _columns(draft.tasks, draft.settings)
    variants = [_variant_columns(draft, variant, own) for variant in draft.variants]
    if last and _are_stored([own, *variants], [last, *last.each_variant]):
        return last
    number = last.number + 1 if last else 1
    revision = Revision.objects.create(suite=suite, number=number, **own)
    for columns in variants:
        Revision.objects.create(suite=suite, number=number, parent=revision, **columns)
    if last and not Run.objects.filter(revision__in=[last, *last.each_variant]).exists():
        last.delete()  # or each small edit of a large suite would keep a whole copy of it
    return revision


def _columns(tasks: tuple[Task, ...], settings: Settings) -> dict[str, Any]:
    text, origins = canonical_tasks(tasks), [task.origin for task in tasks]
    return {
        "total": len(tasks),
        "tasks_sha256": sha256_hex(text),
        "canonical_tasks": text,
        "origins": compact_json(origins) if any(origins) else "",
        **Revision.columns_for(settings),
    }


def _variant_columns(draft: SuiteDraft, variant: Variant, parents: dict[str, Any]) -> dict[str, Any]:
    settings = draft.as_variant(variant).settings
    shared = parents | {"canonical_tasks": "", "origins": ""} | Revision.columns_for(settings)
    columns = _columns(variant.tasks, settings) if variant.tasks else shared
    return columns | {"variant": variant.name, "changes": variant.changes or ""}


def _are_stored(wanted: list[dict[str, Any]], rows: list[Revision]) -> bool:
    """A suite that was read and sent back has no origins, and has not changed for that."""
    return len(wanted) == len(rows) and all(
        getattr(row, name) == value
        for columns, row in zip(wanted, rows, strict=True)
        for name, value in columns.items()
        if value or name != "origins"
    )
