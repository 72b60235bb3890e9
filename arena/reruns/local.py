"""Reruns of this deployment's own public runs. A rerun is an ordinary eval run, known by its content."""

from dataclasses import replace

from django.db import transaction
from django.db.models import Q, QuerySet

from arena.models import Run
from arena.policies import tasks_of
from arena.reruns.published import Published, require_closed, settings_for
from arena.reruns.routes import Routes
from arena.seals import refuse_if_sealed
from arena.stored_tasks import StoredTasks
from catalogue.targets import find_target
from evals import models as eval_models
from evals.client.routes import Route
from evals.content import SuiteDraft
from evals.runs import lifecycle
from evals.suites import saving
from evals.suites.quotes import quote
from receipts.chains import points_in, verdicts_in
from sable.accounts.models import Account
from sable.errors import SableError
from sable.limits import MAX_NAME_CHARS


def published_from(run: Run) -> Published:
    return replace(published_unread(run), tasks=tasks_of(run.policy))


def published_unread(run: Run) -> Published:
    """Its tasks are parsed only as they are asked for, and are not checked against their hash."""
    refuse_if_sealed(run.policy, "A rerun")
    require_closed(run.ending)
    settings = settings_for(run.terms, run.policy.terms, run.skill.text if run.skill else run.policy.system)
    verdicts = verdicts_in(run.chain_id)
    return Published(
        run.id,
        run.terms,
        StoredTasks(run.policy),
        settings,
        verdicts,
        points_in(run.chain_id),
        run.chain.served_models,
        run.policy.distinct_tasks,
        run.policy.system or None,
    )


def draft_for(published: Published, model: str) -> SuiteDraft:
    return published.draft(model, _route_today(model))


def routes_today(published: Published, model: str, judge: str | None) -> Routes:
    judges = _route_today(judge) if judge else None
    return Routes(_route_today(model), judges, _route_today(published.contract["model"]))


def routes_of(published: Published, rerun: eval_models.Run) -> Routes:
    today = routes_today(published, rerun.model, rerun.judge)
    return replace(today, model=Route(rerun.model, rerun.engine or None, rerun.upstream_model or None))


def _route_today(model: str) -> Route | None:
    try:
        return Route.of(find_target(model))
    except SableError:
        return None


def reruns_by(account: Account, run: Run, published: Published) -> QuerySet[eval_models.Run]:
    """Its owner may edit the copy. A run made after such an edit asked something else, so it is no rerun."""
    settings = published.settings
    either = settings, published.settings_on(run.model)
    return lifecycle.runs_of(account).filter(
        Q(revision__max_tokens=either[0].max_tokens) | Q(revision__max_tokens=either[1].max_tokens),
        revision__tasks_sha256=run.policy.tasks_id,
        revision__temperature__in={each.temperature or "" for each in either},
        revision__system=settings.system or "",
        revision__trim=settings.trim,
        revision__extract=settings.extract or "",
        revision__parameters__in={each.parameters or "" for each in either},
        revision__options="",
        samples=settings.samples,
    )


def start(account: Account, published: Published, model: str, agreed_micro_usd: int) -> eval_models.Run:
    draft = replace(draft_for(published, model), name=_name_of_copy(published))
    terms = quote(draft).called_as(published.call_on(model, _route_today(model)))
    lifecycle.check_ceiling(terms.ceiling_micro_usd, agreed_micro_usd)
    copy = saving.same_or_new_suite(account, draft)
    with transaction.atomic():
        suite = saving.lock_suite(copy.pk)  # so that a double click starts one run
        if not saving.is_unchanged(suite, copy):
            raise saving.SuiteChanged
        if still_open := suite.runs.filter(ending="", revision=copy.current).first():
            return still_open
        rerun = lifecycle.start_quoted(suite, copy.current, terms)
        lifecycle.queue(rerun)
    return rerun


def mark_of(run: Run) -> str:
    """In the name of each copy that was made to rerun it, by the portal or by `sable rerun`."""
    return run.id[-8:]


def _name_of_copy(published: Published) -> str:
    run = Run.objects.select_related("suite").get(pk=published.run_id)
    ending = f" (…{mark_of(run)})"
    return f"Rerun of {run.model} on {run.suite.name}"[: MAX_NAME_CHARS - len(ending)] + ending
