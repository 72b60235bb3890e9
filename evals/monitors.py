"""Drift monitors: a suite run on a schedule, within a monthly budget."""

import logging
from datetime import datetime, timedelta

from cronsim import CronSim
from django.db import transaction
from django.db.models import Case, F, Sum, When

from evals import alerts, runs
from evals.models import Alert, Monitor, Suite
from evals.quotes import quote
from evals.suites import lock_suite
from sable.errors import SableError
from sable.money import format_usd

logger = logging.getLogger(__name__)

# A suite that runs for longer than its schedule allows skips slots, rather than piling up runs.
MAX_OPEN_RUNS = 3


@transaction.atomic
def save_monitor(
    suite: Suite, now: datetime, *, schedule: str, monthly_budget_micro_usd: int, email: str
) -> Monitor:
    suite = lock_suite(suite.pk)
    monitor = Monitor.objects.filter(suite=suite).first() or Monitor(suite=suite)
    if monitor.schedule != schedule:
        monitor.schedule, monitor.next_run_at = schedule, next(CronSim(schedule, now))
    monitor.monthly_budget_micro_usd, monitor.email = monthly_budget_micro_usd, email
    monitor.save()
    return monitor


@transaction.atomic
def remove_monitor(suite: Suite) -> None:
    Monitor.objects.filter(suite=lock_suite(suite.pk)).delete()


def used_micro_usd(suite: Suite, now: datetime) -> int:
    """What this month's scheduled runs cost, with each open one at its ceiling."""
    cost = Case(When(ending="", then=F("ceiling_micro_usd")), default=F("chain__cost_micro_usd"))
    scheduled = suite.runs.filter(slot__isnull=False, ran_at__gte=_month_start(now))
    return int(scheduled.aggregate(used=Sum(cost, default=0))["used"])


def start_due(now: datetime) -> None:
    due = Monitor.objects.filter(next_run_at__lte=now, suite__account__is_active=True)
    for suite_id in due.order_by("next_run_at").values_list("pk", flat=True):
        try:
            _take_slot(suite_id, now)
        except Exception:
            logger.exception(
                "The monitor of %s stopped on an error", suite_id
            )  # the others still get their turn


@transaction.atomic
def _take_slot(suite_id: str, now: datetime) -> None:
    # Of two schedulers, the second to get this lock finds that the slot has moved on.
    suite = Suite.objects.select_for_update(no_key=True).filter(pk=suite_id).first()
    monitor = Monitor.objects.filter(pk=suite_id, next_run_at__lte=now).first()
    if suite is None or monitor is None:
        return
    # Counted from now, so that slots missed in an outage make one run and not a burst.
    slot, monitor.next_run_at = monitor.next_run_at, next(CronSim(monitor.schedule, now))
    monitor.save(update_fields=["next_run_at"])
    scheduled = suite.runs.filter(slot__isnull=False)
    if scheduled.filter(ending="").count() < MAX_OPEN_RUNS and not scheduled.filter(slot=slot).exists():
        _start(suite, monitor, slot, now)


def _start(suite: Suite, monitor: Monitor, slot: datetime, now: datetime) -> None:
    try:
        terms = quote(suite.draft_of(runs.revision_to_run(suite)))
    except SableError as error:
        alerts.report_once(monitor, Alert.Kind.REFUSED, error.message, now, since=now - timedelta(days=7))
        return
    budget = monitor.monthly_budget_micro_usd
    if not budget or used_micro_usd(suite, now) + terms.ceiling_micro_usd > budget:
        message = (
            f"A run may cost {format_usd(terms.ceiling_micro_usd)}, which is more than is left of this "
            f"month's budget of {format_usd(budget)}. Runs wait for next month or a higher budget."
        )
        alerts.report_once(monitor, Alert.Kind.BUDGET, message, now, since=_month_start(now))
        return
    runs.queue(runs.open_run(suite, terms, now, slot=slot))


def _month_start(now: datetime) -> datetime:
    return now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
