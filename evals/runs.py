"""Opening, stopping and closing the runs of a suite."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from catalogue.pricing import Price
from catalogue.targets import find_target
from evals import alerts, suites
from evals.comparisons import compare
from evals.models import BULKY_REVISION_FIELDS, Run, Suite
from evals.quotes import Quote, as_sent, quote
from evals.runner.driver import Assignment, drive
from evals.runner.plan import Outcome, Plan
from evals.scoring.scorers import newest_marking
from evals.scoring.tallies import flaky_tasks, tag_counts
from evals.verdicts import passes_by_case
from receipts import chains
from receipts.formats import Payer
from receipts.gateway.admit import screen
from receipts.gateway.calls import Billing
from receipts.ledger.holds import shortage_for
from sable.accounts.models import Account
from sable.errors import CallFailed, ErrorClass, SableError
from sable.ids import new_id
from sable.money import format_usd
from sable.queue import enqueue

RUN_JOB = "evals.jobs.execute_run"


def runs_of(account: Account) -> QuerySet[Run]:
    runs = Run.objects.filter(suite__account=account, suite__deleted=False)
    runs = runs.select_related("chain", "suite", "revision", "baseline")
    return runs.defer(
        *BULKY_REVISION_FIELDS, *(f"baseline__{name}" for name in ("fixed", "broken", "flaky", "tag_counts"))
    )


@transaction.atomic
def start(suite: Suite, *, agreed_micro_usd: int | None = None, revision: int | None = None) -> Run:
    """The caller then follows the run or queues it.

    A page passes the ceiling that it showed, and a program the revision that it saved.
    """
    suite = suites.lock_suite(suite.pk)
    if revision not in (None, suite.current.number):
        message = f"The suite was saved again after revision {revision}, so this run was not started."
        raise SableError("suite_changed", message, status=409, param="revision")
    terms = quote(suite.draft)
    if agreed_micro_usd is not None and terms.ceiling_micro_usd > agreed_micro_usd:
        ceiling = format_usd(terms.ceiling_micro_usd)
        message = f"The ceiling has risen to {ceiling} since this page opened. Nothing was spent; reload it."
        raise SableError("ceiling_changed", message, status=409)
    run = open_run(suite, terms, timezone.now())
    _check_first_case_is_covered(run)
    return run


def open_run(suite: Suite, terms: Quote, now: datetime, *, slot: datetime | None = None) -> Run:
    """The caller has locked `suite`."""
    return Run.objects.create(
        id=new_id("run"),
        suite=suite,
        number=suite.runs.aggregate(last=Max("number", default=0))["last"] + 1,
        revision=suite.current,
        chain=chains.open_chain(suite.account, now),
        model=terms.target.model,
        price=terms.target.price.document(),
        parameters=as_sent(suite.current.settings, terms.target).parameters or "",
        judge=terms.judge.model if terms.judge else "",
        judge_price=terms.judge.price.document() if terms.judge else None,
        judge_max_tokens=terms.marking.judge_max_tokens,
        scorer=terms.marking.scorer.name,
        ceiling_micro_usd=terms.ceiling_micro_usd,
        total=suite.current.total * suite.current.samples,
        samples=suite.current.samples,
        slot=slot,
        ran_at=now,
    )


def queue(run: Run) -> None:
    enqueue(RUN_JOB, run.id)


def cancel(run: Run) -> None:
    """A run that nobody holds closes here. Otherwise its holder closes it, after the calls in flight."""
    chains.record_failure(run.chain_id, ErrorClass.CANCELLED)
    drive(assignment_for(run))


def delete_suite(suite: Suite) -> None:
    suites.retire(suite)
    # Only after that commit, because closing a run locks its chain before its suite.
    for run in suite.runs.filter(ending=""):
        cancel(run)


def assignment_for(run: Run) -> Assignment:
    return Assignment(
        run.chain_id, run.total, public=False, plan=partial(_screened_plan, run), record=partial(_close, run)
    )


def _check_first_case_is_covered(run: Run) -> None:
    """Most runs cost far less than their ceiling, so only one that could not even begin is refused."""
    needed = sum(call.held_micro_usd for call in _plan(run).calls_for(0))
    if shortage := shortage_for({run.chain.account_id: needed}, run.ran_at):
        limit = "credit" if shortage.error_class is ErrorClass.INSUFFICIENT_CREDIT else "monthly cap"
        message = f"The first case may cost {format_usd(needed)}, which your {limit} does not cover."
        raise CallFailed(shortage.error_class, message)


def _screened_plan(run: Run) -> Plan:
    """A blocked case would fail the run anyway, so it is looked for before the others are paid for."""
    plan = _plan(run)
    if not run.chain.length:
        index, refusal = screen(plan.calls_by_task())
        if refusal:
            chains.record_failure(run.chain_id, refusal.error_class, index)
            raise refusal
    return plan


def _plan(run: Run) -> Plan:
    judge = _billing(run, run.judge, run.judge_price) if run.judge_price else None
    answers, marking = _billing(run, run.model, run.price), newest_marking(run.scorer, run.judge_max_tokens)
    answers = replace(answers, target=replace(answers.target, parameters={}))
    settings = replace(run.revision.settings, parameters=run.parameters or None)
    return Plan(run.id, run.revision.tasks, settings, answers, judge, marking=marking)


def _billing(run: Run, model: str, price: dict[str, int]) -> Billing:
    try:
        target = find_target(model)
    except SableError:
        raise CallFailed(ErrorClass.ABANDONED) from None
    if target.model != model:  # the model has gone, and its id is now another's alias
        raise CallFailed(ErrorClass.ABANDONED)
    return Billing(replace(target, price=Price(**price)), run.chain.account_id, Payer.CREDITS)


def _close(run: Run, outcome: Outcome) -> None:
    if outcome.passed is not None:
        _tally(run)
    # Under this lock, of two runs that close at once the second sees the first.
    Suite.objects.select_for_update(no_key=True).get(pk=run.suite_id)
    run.ending = Run.Ending.FAILED if outcome.error_class else Run.Ending.COMPLETED
    run.error_class, run.passed = outcome.error_class or "", outcome.passed
    if outcome.passed is not None:
        _compare_with_baseline(run, outcome.passed)
    run.save(force_update=True)
    if run.slot:
        alerts.review_run(run, timezone.now())
    suites.remove_if_retired(run.suite_id)


def _tally(run: Run) -> None:
    tags = [task.tags for task in run.revision.tasks]
    if run.samples > 1 or any(tags):
        passes = passes_by_case(run)
        run.flaky, run.tag_counts = flaky_tasks(passes, run.samples), tag_counts(tags, passes, run.samples)


def _compare_with_baseline(run: Run, passed: int) -> None:
    earlier = Run.objects.filter(suite_id=run.suite_id, number__lt=run.number, ending=Run.Ending.COMPLETED)
    run.baseline, run.regression = earlier.order_by("-number").first(), False
    if baseline := run.baseline:
        assert baseline.passed is not None
        run.regression = passed * baseline.total < baseline.passed * run.total  # exact, unlike two floats
        comparison = compare(baseline, run)
        run.fixed, run.broken, run.p_value = comparison.fixed, comparison.broken, comparison.p_value
