"""The runs that the page of comparisons offers: one suite's, and then those of its copies."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, Q, QuerySet

from evals.models import Run, Suite
from evals.runs.lifecycle import runs_of
from evals.suites.saving import suites_of
from sable.accounts.models import Account

Group = tuple[Suite, list[Run]]


def suites_with_runs(account: Account) -> QuerySet[Suite]:
    closed = Run.objects.filter(suite=OuterRef("pk")).exclude(ending="")
    return suites_of(account).filter(Exists(closed)).order_by("-number")


def offered_for(suite: Suite, most: int, chosen: Sequence[Run] = ()) -> list[Group]:
    """Each suite's runs, newest first. An address may name any runs, so the `chosen` are always there."""
    closed = runs_of(suite.account).exclude(ending="").order_by("-ran_at", "-number")
    is_alike = Q(suite__name=suite.name) | Q(suite__revision__tasks_sha256=suite.current.tasks_sha256)
    own, copies = closed.filter(suite=suite), closed.filter(is_alike).exclude(suite=suite)
    groups: dict[Suite, list[Run]] = {}
    for run in dict.fromkeys([*own[:most], *copies[:most], *chosen]):
        groups.setdefault(run.suite, []).append(run)
    return list(groups.items())


def likeliest_pair(groups: Sequence[Group]) -> tuple[Run, Run] | None:
    """The suite's latest run, after its previous one or else a copy's. A run with a score goes first."""
    runs = [run for _, its_runs in groups for run in its_runs]
    runs.sort(key=lambda run: (run.suite_id != groups[0][0].pk, bool(run.error_class)))
    return (runs[1], runs[0]) if len(runs) > 1 else None
