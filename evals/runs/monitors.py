"""Drift monitors: a suite run on a schedule, within a monthly budget."""

import logging
from datetime import datetime, timedelta

from cronsim import CronSim
from django.conf import settings
from django.db import transaction

from evals.models import Alert, Monitor, Revision, Suite
from evals.runs import alerts, lifecycle
from evals.suites.budgets import month_start, used_micro_usd
from evals.suites.indexes import quote_revision
from evals.suites.quotes import Quote
from evals.suites.saving import is_unchanged, lock_suite, read_suite
from receipts.allowances import allowance_of, lock_account
from receipts.ledger.holds import shortage_for
from sable.accounts.models import Account
from sable.errors import InvalidInput, RateLimited, SableError
from sable.money import format_usd

logger = logging.getLogger(__name__)

# A suite that runs for longer than its schedule allows skips slots, rather than piling up runs.
MAX_OPEN_RUNS = 3


@transaction.atomic
def save_monitor(
    suite: Suite, now: datetime, *, schedule: str, monthly_budget_micro_usd: int, email: str
) -> Monitor:
    if email and not settings.SABLE_SENDS_EMAIL:
        cause = "this site cannot send email until its operator sets EMAIL_URL; leave the address out"
        raise InvalidInput.at("email", cause)
    suite = lock_suite(suite.pk)
    if not (monitor := Monitor.objects.filter(suite=suite).first()):
        _check_room(suite.account)
        monitor = Monitor(suite=suite)
    if monitor.schedule != schedule:
        monitor.schedule, monitor.next_run_at = schedule, next(CronSim(schedule, now))
    monitor.monthly_budget_micro_usd, monitor.email = monthly_budget_micro_usd, email
    monitor.save()
    return monitor


@transaction.atomic
def remove_monitor(suite: Suite) -> None:
    Monitor.objects.filter(suite=lock_suite(suite.pk)).delete()


def start_due(now: datetime) -> None:
    due = Monitor.objects.filter(next_run_at__lte=now, suite__account__is_active=True)
    for account_id, suite_id in due.order_by("next_run_at").values_list("suite__account", "pk"):
        try:
            if suite := read_suite(account_id, suite_id):
                asked = lifecycle.revision_to_run(suite)
                _take_slot(suite, asked, _quote_or_refusal(suite, asked), now)
        except RateLimited:
            continue  # the account has too many runs open, so the slot stays due until one has closed
        except Exception:  # the others still get their turn
            logger.exception("The monitor of %s stopped on an error", suite_id)


def obstacle_of(suite: Suite, monitor: Monitor, now: datetime) -> str | None:
    """Why its next slot would start no run, or one that fails at once."""
    terms = _quote_or_refusal(suite, lifecycle.revision_to_run(suite))
    if isinstance(terms, SableError):
        return terms.message
    if message := _over_budget(suite, monitor, terms, max(now, monitor.next_run_at)):
        return message
    if shortage_for({suite.account_id: terms.first_case_micro_usd}, now):
        return "Your credit or monthly cap does not cover a run's first case."
    return None


def _over_budget(suite: Suite, monitor: Monitor, terms: Quote, now: datetime) -> str | None:
    budget = monitor.monthly_budget_micro_usd
    cost, limit = f"A run may cost {format_usd(terms.ceiling_micro_usd)}", f"budget of {format_usd(budget)}"
    if not budget or terms.ceiling_micro_usd > budget:
        return f"{cost}, and the whole monthly {limit} allows none. Raise the budget."
    if used_micro_usd(suite, now) + terms.ceiling_micro_usd > budget:
        wait = "Runs wait for next month or a higher budget."
        return f"{cost}, which is more than is left of this month's {limit}. {wait}"
    return None


def _check_room(account: Account) -> None:
    lock_account(account.pk)
    allowed = allowance_of(account, "MONITORS")
    if allowed and (count := Monitor.objects.filter(suite__account=account).count()) >= allowed.most:
        limit = f"The limit on your monitors is {allowed.most}, and you have {count}."
        message = f"{limit} Stop {count + 1 - allowed.most} to make room.{allowed.hint}"
        raise SableError("too_many_monitors", message, status=409)


def _quote_or_refusal(suite: Suite, asked: Revision) -> Quote | SableError:
    try:
        return quote_revision(suite, asked)
    except SableError as error:
        return error


@transaction.atomic
def _take_slot(suite: Suite, asked: Revision, terms: Quote | SableError, now: datetime) -> None:
    # Of two schedulers, the second to get this lock finds that the slot has moved on.
    locked = Suite.objects.select_for_update(no_key=True).filter(pk=suite.pk).first()
    monitor = Monitor.objects.filter(pk=suite.pk, next_run_at__lte=now).first()
    if locked is None or monitor is None:
        return
    if not is_unchanged(locked, suite):  # it was saved after the quote, so the next tick takes the slot
        return
    # Counted from now, so that slots missed in an outage make one run and not a burst.
    slot, monitor.next_run_at = monitor.next_run_at, next(CronSim(monitor.schedule, now))
    monitor.save(update_fields=["next_run_at"])
    scheduled = suite.runs.filter(slot__isnull=False)
    if scheduled.filter(ending="").count() >= MAX_OPEN_RUNS or scheduled.filter(slot=slot).exists():
        return
    if isinstance(terms, SableError):
        alerts.report_once(monitor, Alert.Kind.REFUSED, terms.message, now, since=now - timedelta(days=7))
    elif message := _over_budget(suite, monitor, terms, now):
        alerts.report_once(monitor, Alert.Kind.BUDGET, message, now, since=month_start(now))
    else:
        lifecycle.queue(lifecycle.open_run(suite, terms, now, slot=slot, asked=asked))
