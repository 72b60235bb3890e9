"""Suites, runs, comparisons and monitors as the API and the exports show them."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from django.utils import timezone

from evals.api.schema import (
    AlertDocument,
    ComparisonDocument,
    FailedAssertion,
    MonitorDocument,
    Outputs,
    PairDocument,
    ResultDocument,
    RunDocument,
    RunSummary,
    SuiteDocument,
    SuiteSummary,
)
from evals.content import Task, json_object
from evals.models import Alert, Monitor, Run, Suite
from evals.results.pairing import Pair
from evals.runner.plan import Result
from evals.runs.comparisons import Comparison
from evals.runs.verdicts import read_verdicts, task_receipts
from evals.scoring.display import expectation
from evals.suitefiles import suite_document
from evals.suites import budgets
from evals.suites.indexes import ceiling_of, entries_of, task_at
from receipts.gateway.patience import wait_in
from sable.canonical import timestamp
from sable.errors import Fault, SableError
from sable.pages.refusals import fault_documents

ALERTS_SHOWN = 20
_UNSEEN: Outputs = {"output": None, "tool_calls": None, "judge_reason": None}
# The keys that a GET adds to a suite. A PUT ignores them, so that a client can edit what it got and send it.
READ_ONLY_KEYS = (
    *("id", "total", "revision", "created_at", "updated_at", "warnings"),
    *("ceiling_micro_usd", "variant_ceilings_micro_usd"),
)


def suite_summary(suite: Suite) -> SuiteSummary:
    return {
        "id": suite.id,
        "name": suite.name,
        "model": suite.model,
        "total": suite.current.total,
        "revision": suite.current.number,
        "created_at": timestamp(suite.created_at),
        "updated_at": timestamp(suite.updated_at),
    }


def suite_detail(suite: Suite, warnings: Sequence[Fault] = ()) -> SuiteDocument:
    draft = suite.draft
    saved = suite_document(draft)
    ceilings = {each.variant: ceiling_of(suite, each) for each in suite.current.each_to_run}
    return {
        **suite_summary(suite),
        "ceiling_micro_usd": next(iter(ceilings.values())),
        "variant_ceilings_micro_usd": ceilings if draft.variants else {},
        "warnings": fault_documents(warnings),
        "max_tokens": saved["max_tokens"],
        "temperature": saved["temperature"],
        "system": saved["system"],
        "trim": saved["trim"],
        "scorer": saved.get("scorer"),
        "samples": saved.get("samples", 1),
        "extract": saved.get("extract"),
        "parameters": saved.get("parameters"),
        "tools": saved.get("tools"),
        "tool_choice": saved.get("tool_choice"),
        "response_format": saved.get("response_format"),
        "variants": saved.get("variants", []),
        "allow_unchecked": saved.get("allow_unchecked", False),
        "cases": saved["cases"],
    }


def run_summary(run: Run) -> RunSummary:
    return {
        "run_id": run.id,
        "total": run.total,
        "passed": run.passed,
        "pass_rate": None if run.passed is None or not run.total else run.passed / run.total,
        "regression": run.regression,
        "cost_micro_usd": run.chain.cost_micro_usd,
        "answer_cost_micro_usd": run.chain.answer_cost_micro_usd,
        "status": run.status,
        "error_class": run.error_class or None,
        "error_message": run.failure,
        "score_bps": run.score_bps,
        "ci95_bps": run.ci95_bps,
        "baseline_run_id": run.baseline_id,
        "fixed": run.fixed,
        "broken": run.broken,
        "p_value": run.p_value,
        "suite_id": run.suite_id,
        "suite_model": run.suite.model,
        "revision": run.revision.number,
        "model": run.model,
        "judge": run.judge or None,
        "scheduled": run.slot is not None,
        "ran_at": timestamp(run.ran_at),
        "scored": run.chain.verdicts,
        "ceiling_micro_usd": run.ceiling_micro_usd,
        "run_chain_id": run.chain_id,
        "scorer": run.scorer,
        "truncated": run.chain.truncated,
        "filtered": run.chain.filtered,
        "failed_index": run.chain.failed_index if run.error_class else None,
        "served_models": run.chain.served_models,
        "waiting": wait_in(run.chain.waiting),
        "notes": run.notes,
        "samples": run.samples,
        "flaky": run.flaky,
        "parameters": json_object(run.parameters),
        "tags": run.tags,
        "variant": run.variant or None,
        "label": run.label or None,
        "unchecked": run.unchecked,
    }


def run_document(run: Run, outputs: Mapping[int, str | Outputs] | None = None) -> RunDocument:
    """`outputs` has what this process saw, by the index of the call. Those that a worker scored are null."""
    results, task_of = [], cache(partial(task_at, run.revision))
    entries = entries_of(run.revision) if run.chain.length else []
    # An open run gains receipts meanwhile. Those that came after its totals were read are left out.
    for verdict in read_verdicts(task_receipts(run).filter(seq__lt=run.chain.length), run.samples):
        index, sample, places = verdict.index, verdict.sample, verdict.failed_assertions
        entry = entries[index]
        failed = [_failed_assertion(task_of(index), place) for place in places]  # only these cases are parsed
        result = _result(index, entry.id, entry.is_checked, failed, verdict.finish_reason, sample)
        result["request_id"], result["fingerprint"] = verdict.request_id, entry.fingerprint
        result["latency_ms"], result["cost_micro_usd"] = verdict.latency_ms, verdict.cost_micro_usd
        if outputs is not None:
            seen = outputs.get(index * run.samples + sample, _UNSEEN)
            result = with_outputs(result, _UNSEEN | {"output": seen} if isinstance(seen, str) else seen)
        results.append(result)
    return {**run_summary(run), "results": results}


def final_document(run: Run, outputs: dict[int, Outputs] | None) -> RunDocument:
    latest = Run.objects.select_related("chain", "suite").filter(pk=run.pk).first()
    if latest is None:
        raise SableError("not_found", "The suite was deleted, which cancelled this run.", status=404)
    latest.revision = run.revision  # the same row, and this copy has its cases read already
    return run_document(latest, outputs)


def result_document(
    index: int, task: Task, failed_assertions: Sequence[int], finish_reason: str = "stop", sample: int = 0
) -> ResultDocument:
    failed = [_failed_assertion(task, place) for place in failed_assertions]
    return _result(index, task.id, bool(task.assertions), failed, finish_reason, sample)


def _result(
    index: int,
    id: str | None,
    is_checked: bool,
    failed: list[FailedAssertion],
    finish_reason: str,
    sample: int,
) -> ResultDocument:
    return {
        "index": index,
        "id": id,
        "sample": sample,
        "passed": not failed if is_checked else None,
        "failed_assertions": failed,
        "finish_reason": finish_reason,
    }


def outputs_of(result: Result) -> Outputs:
    return {
        "output": result.output,
        "tool_calls": [call.document() for call in result.tool_calls],
        "judge_reason": result.judge_reason,
    }


def with_outputs(result: ResultDocument, outputs: Outputs) -> ResultDocument:
    return {**result, **outputs}


def _failed_assertion(task: Task, place: int) -> FailedAssertion:
    kind, value = task.assertions[place].type, task.assertions[place].value
    failed: FailedAssertion = {"index": place, "type": kind, "value": value}
    if expected := expectation(kind, value):
        failed["expected"] = expected
    return failed


def comparison_document(comparison: Comparison) -> ComparisonDocument:
    return {
        "a": run_summary(comparison.a),
        "b": run_summary(comparison.b),
        "fixed": comparison.fixed,
        "broken": comparison.broken,
        "p_value": comparison.p_value,
        "samples": comparison.samples,
        "cases": [_pair_document(comparison, pair) for pair in comparison.pairs],
        "notes": comparison.notes,
    }


def _pair_document(comparison: Comparison, pair: Pair) -> PairDocument:
    document: PairDocument = {
        "input": comparison.task_of(pair).prompt,
        "a_index": pair.a_index,
        "b_index": pair.b_index,
        "a_passed": pair.a_passed,
        "b_passed": pair.b_passed,
        "change": pair.change.value,
    }
    if comparison.samples > 1:
        document["a_passes"], document["b_passes"] = pair.a_passes, pair.b_passes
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
