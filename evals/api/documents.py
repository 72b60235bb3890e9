"""Suites, runs, comparisons and monitors as the API and the exports show them."""

from collections.abc import Sequence
from typing import cast

from django.utils import timezone

from catalogue.parameters import UNSTATED
from catalogue.targets import find_target
from evals.api.schema import (
    AlertDocument,
    ComparisonDocument,
    MonitorDocument,
    PairDocument,
    SuiteDocument,
    SuiteSummary,
    SummaryDocument,
)
from evals.content import Settings
from evals.models import Alert, Monitor, Run, Suite
from evals.results.comparison import Pair
from evals.runs.comparisons import RunComparison
from evals.runs.reading import summary_of
from evals.suitefiles import suite_document
from evals.suites import budgets
from evals.suites.indexes import ceiling_of
from evals.suites.quotes import temperature_sent
from sable.canonical import timestamp
from sable.errors import Fault, SableError
from sable.pages.refusals import fault_documents

ALERTS_SHOWN = 20
# The keys that a GET adds to a suite. A PUT ignores them, so that a client can edit what it got and send it.
READ_ONLY_KEYS = (
    *("id", "source", "total", "revision", "created_at", "updated_at", "warnings"),
    *("ceiling_micro_usd", "variant_ceilings_micro_usd"),
)


def suite_summary(suite: Suite) -> SuiteSummary:
    return {
        "id": suite.id,
        "name": suite.name,
        "model": suite.model,
        "source": suite.source or None,
        "total": suite.current.total,
        "revision": suite.current.number,
        "created_at": timestamp(suite.created_at),
        "updated_at": timestamp(suite.updated_at),
    }


def suite_detail(suite: Suite, warnings: Sequence[Fault] = ()) -> SuiteDocument:
    draft = suite.draft
    ceilings = {each.variant: ceiling_of(suite, each) for each in suite.current.each_to_run}
    document = {
        **suite_summary(suite),
        "ceiling_micro_usd": next(iter(ceilings.values())),
        "variant_ceilings_micro_usd": ceilings if draft.variants else {},
        "warnings": fault_documents(warnings),
        "scorer": None,  # a suite cannot choose one; each run says which scored it
        **draft.settings.document(),
        "temperature": temperature_shown(draft.settings, suite.model),
    }
    return cast(SuiteDocument, document | {"variants": [], "allow_unchecked": False} | suite_document(draft))


def temperature_shown(settings: Settings, model: str) -> str | None:
    """The suite's, or else the one that its model is sent."""
    if settings.temperature != UNSTATED:
        return settings.temperature
    try:
        return temperature_sent(settings, find_target(model))
    except SableError:
        return temperature_sent(settings, None)


def run_summary(run: Run) -> SummaryDocument:
    return summary_of(run).document()


def comparison_document(comparison: RunComparison, pairs: Sequence[Pair]) -> ComparisonDocument:
    """`pairs` are those to list. The totals are of all."""
    return {
        "a": run_summary(comparison.a),
        "b": run_summary(comparison.b),
        "metric": comparison.metric,
        "fixed": comparison.fixed,
        "broken": comparison.broken,
        "p_value": comparison.p_value,
        "samples": min(comparison.a.samples, comparison.b.samples),
        "cases": [_pair_document(comparison, pair) for pair in pairs],
        "notes": comparison.notes,
    }


def _pair_document(comparison: RunComparison, pair: Pair) -> PairDocument:
    document: PairDocument = {
        "input": comparison.task_of(pair).prompt,
        "a_index": pair.a_index,
        "b_index": pair.b_index,
        "a_passed": pair.a_passed,
        "b_passed": pair.b_passed,
        "change": pair.change.value,
    }
    if max(comparison.a.samples, comparison.b.samples) > 1:
        document["a_passes"], document["b_passes"] = pair.a_passes, pair.b_passes
    if comparison.is_of_points:
        document["a_points_bps"], document["b_points_bps"] = pair.a_points_bps, pair.b_points_bps
    return document


def monitor_document(monitor: Monitor) -> MonitorDocument:
    return {
        "schedule": monitor.schedule,
        "monthly_budget_micro_usd": monitor.monthly_budget_micro_usd,
        "email": monitor.email or None,
        "next_run_at": timestamp(monitor.next_run_at),
        "month_used_micro_usd": budgets.used_micro_usd(monitor.suite, timezone.now()),
        "alerts": [_alert_document(alert) for alert in monitor.suite.alerts.order_by("-pk")[:ALERTS_SHOWN]],
    }


def _alert_document(alert: Alert) -> AlertDocument:
    return {
        "kind": alert.kind,
        "message": alert.message,
        "run_id": alert.run_id,
        "created_at": timestamp(alert.created_at),
    }
