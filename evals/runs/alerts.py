"""What a monitor has to tell its owner: always in the portal, and once by email where that is set up."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.core.mail import send_mail

from evals.models import Alert, CountedEmail, Monitor, Run
from evals.results.statistics import WHOLE_BPS, p_in_words
from receipts.allowances import allowance_of, lock_account
from sable.background.queue import enqueue
from sable.errors import ErrorClass
from sable.templatetags.formats import percent

logger = logging.getLogger(__name__)

SEND_JOB = "evals.jobs.send_alerts"
EMAIL_RETRY = timedelta(minutes=10)
EMAIL_PATIENCE = timedelta(days=1)
# Suites are free and addresses are not confirmed, so an account could otherwise mail anyone without end.
# This bound is for operators and the house. Any other account has its allowance.
EMAILS_A_DAY = settings.SABLE_ALLOWANCES["EMAILS_A_DAY"][0]
# These failures cost nothing and repeat at every slot, so only the first of a series is emailed.
_LASTING = (
    ErrorClass.INSUFFICIENT_CREDIT,
    ErrorClass.CAP_EXCEEDED,
    ErrorClass.GUARDRAIL_BLOCK,
    ErrorClass.CONTEXT_EXCEEDED,
)


def review_run(run: Run, now: datetime) -> None:
    """Called in the transaction that closes a scheduled run, so that each run is reviewed exactly once."""
    monitor = Monitor.objects.filter(pk=run.suite_id).first()
    if monitor is None:
        return
    if run.error_class and run.error_class != ErrorClass.CANCELLED:
        message = f"Run {run.number} failed. {run.shown_failure}"
        _report(monitor, Alert.Kind.FAILED, message, now, run)
    elif run.baseline and (run.is_significant_drop or _has_collapsed(run, run.baseline)):
        message = " ".join([_drop_in_words(run, run.baseline), *run.notes_on_scoring])
        _report(monitor, Alert.Kind.DROP, message, now, run)


def report_once(monitor: Monitor, kind: Alert.Kind, message: str, now: datetime, *, since: datetime) -> None:
    """For a cause that every slot will meet again. The caller holds the suite's lock."""
    if not Alert.objects.filter(suite=monitor.pk, kind=kind, message=message, created_at__gte=since).exists():
        _report(monitor, kind, message, now)


def send_due(now: datetime) -> None:
    for alert in Alert.objects.filter(email_due_at__lte=now).select_related("suite", "run__baseline"):
        # Only the worker whose UPDATE lands sends. A crash just after it loses the email; none is doubled.
        row = Alert.objects.filter(pk=alert.pk)
        if not row.filter(email_due_at=alert.email_due_at).update(email_due_at=None):
            continue
        try:
            _send(alert)
        except Exception:
            logger.exception("The email for alert %d was not sent", alert.pk)
            if now - alert.created_at < EMAIL_PATIENCE:
                row.update(email_due_at=now + EMAIL_RETRY)


def _has_collapsed(run: Run, baseline: Run) -> bool:
    """A small suite can lose most of its cases without the drop being significant."""
    if run.is_by_mean and 2 * ((baseline.mean_points_bps or 0) - (run.mean_points_bps or 0)) <= WHOLE_BPS:
        return False  # there a case is broken by the least loss, so most of the points must go too
    return bool(run.regression) and 2 * (len(run.broken) - len(run.fixed)) > run.total // run.samples


def _drop_in_words(run: Run, baseline: Run) -> str:
    verb, now = "passed", f"{run.passed} of {run.total} {'cases' if run.samples == 1 else 'samples'}"
    then = f"{baseline.passed} of {baseline.total}"
    if run.is_by_mean:
        verb, now = "earned", f"{percent(run.mean_points_bps)} of the points"
        then = percent(baseline.mean_points_bps)
    changes = f"{len(run.broken)} broken, {len(run.fixed)} fixed, {p_in_words(run.p_value or 0)}"
    if change := run.model_change:
        return (
            f"Run {run.number} used another model, {change.after}, which {verb} {now}. "
            f"In run {baseline.number}, {change.before} {verb} {then}: {changes}."
        )
    return f"Run {run.number} {verb} {now}, down from {then}: {changes}."


def _report(monitor: Monitor, kind: Alert.Kind, message: str, now: datetime, run: Run | None = None) -> None:
    is_wanted = monitor.email and settings.SABLE_SENDS_EMAIL and _is_worth_an_email(kind, run)
    email = monitor.email if is_wanted and _count_email(monitor, now) else ""
    Alert.objects.create(
        suite_id=monitor.pk,
        run=run,
        kind=kind,
        message=message,
        created_at=now,
        email=email,
        email_due_at=now if email else None,
    )
    if email:
        enqueue(SEND_JOB)


def _is_worth_an_email(kind: Alert.Kind, run: Run | None) -> bool:
    if run and run.error_class in _LASTING:
        earlier = Run.objects.filter(suite=run.suite_id, slot__isnull=False, number__lt=run.number)
        last = earlier.exclude(ending="").order_by("-number").values_list("error_class", flat=True).first()
        return last != run.error_class
    return kind is not Alert.Kind.BUDGET  # the owner chose the budget, so reaching it is no fault


def _count_email(monitor: Monitor, now: datetime) -> bool:
    """Counts one more email. False if the account has reached its daily limit."""
    account = monitor.suite.account
    lock_account(account.pk)  # the monitors of two suites can alert at once
    counted, allowed = CountedEmail.objects.filter(account=account), allowance_of(account, "EMAILS_A_DAY")
    counted.filter(created_at__lte=now - timedelta(days=1)).delete()
    if counted.count() >= (allowed.most if allowed else EMAILS_A_DAY):
        return False
    CountedEmail.objects.create(account=account, created_at=now)
    return True


def _send(alert: Alert) -> None:
    link = settings.SABLE_PUBLIC_URL + (alert.run or alert.suite).get_absolute_url()
    body = f"Suite: {alert.suite.name}\nModel: {alert.suite.model}\n\n{alert.message}\n\n{link}\n"
    send_mail(f"[Sable] {alert.get_kind_display()}: {alert.suite.name}", body, None, [alert.email])
