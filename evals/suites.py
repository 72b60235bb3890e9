"""Saving and removing an account's suites."""

from dataclasses import replace

from django.db import transaction
from django.db.models import Max, QuerySet

from evals.content import SuiteDraft, Task, canonical_tasks
from evals.models import BULKY_REVISION_FIELDS, Monitor, Revision, Suite
from evals.quotes import quote
from evals.suitefiles.clashes import check_together
from evals.suitefiles.tasks import task_bytes
from sable.accounts.models import Account
from sable.canonical import sha256_hex
from sable.errors import Fault, InvalidInput, SableError
from sable.ids import new_id
from sable.limits import MAX_SUITE_BYTES, MAX_TASKS
from sable.reading.bounds import TOO_LARGE, TOO_MANY_TASKS
from sable.reading.faults import Report, path_of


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


def create_suite(account: Account, draft: SuiteDraft) -> Suite:
    name, model = _checked_name_and_model(draft)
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
    same = next((suite for suite in alike if suite.current.settings == draft.settings), None)
    return same or create_suite(account, draft)


def update_suite(suite: Suite, draft: SuiteDraft, *, from_revision: int | None = None) -> Suite:
    """An editor passes the revision that it showed, so that it cannot undo an edit made elsewhere."""
    name, model = _checked_name_and_model(draft)
    with transaction.atomic():
        suite = lock_suite(suite.pk)
        if from_revision not in (None, suite.current.number):
            raise SuiteChanged
        suite.name, suite.model, suite.revision = name, model, _revision_for(suite, draft)
        suite.save()
    return suite


def change_case(suite: Suite, index: int, task: Task | None, *, from_revision: int) -> Suite:
    """Replaces the case at `index`, adds one just past the end, or removes it if `task` is None."""
    before = suite.current.tasks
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


def _checked_name_and_model(draft: SuiteDraft) -> tuple[str, str]:
    if not (draft.name and draft.model):
        given = {"name": draft.name, "model": draft.model}
        raise InvalidInput(Fault(key, "is required") for key, value in given.items() if not value)
    report = Report(lambda trail: f"case {trail[-1] + 1}" if isinstance(trail[-1], int) else path_of(trail))
    check_together(draft.settings, draft.tasks, report, "cases")
    report.raise_faults()
    quote(draft)
    return draft.name, draft.model


def _revision_for(suite: Suite, draft: SuiteDraft) -> Revision:
    text, settings, last = canonical_tasks(draft.tasks), draft.settings, suite.revision
    tasks_sha256 = sha256_hex(text)
    if last and (last.tasks_sha256, last.settings) == (tasks_sha256, settings):
        return last
    revision = Revision.objects.create(
        suite=suite,
        number=last.number + 1 if last else 1,
        total=len(draft.tasks),
        tasks_sha256=tasks_sha256,
        canonical_tasks=text,
        **Revision.columns_for(settings),
    )
    if last and not last.runs.exists():
        last.delete()  # or each small edit of a large suite would keep a whole copy of it
    return revision
