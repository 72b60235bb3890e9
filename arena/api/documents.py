"""Suites, runs and quotes as the public reads them."""

import json
from typing import Any

from arena.api.schema import PublicRun, PublicRunSummary, PublicSuite, QuoteDocument, RunnersRun
from arena.challenges.cards import Card
from arena.links import run_url
from arena.models import Policy, Run
from evals.notes import failure_of, notes_on_answers
from evals.scoring.statistics import score_bps, wilson_bps
from evals.scoring.tallies import tag_scores
from receipts.gateway.patience import wait_in
from receipts.models import Chain
from sable.canonical import sha256_hex, timestamp


def suite_document(policy: Policy) -> PublicSuite:
    canonical = policy.tasks.canonical_tasks
    recomputed = sha256_hex(canonical)
    return {
        "suite": policy.suite.slug,
        "name": policy.suite.name,
        "policy_version": policy.version,
        "policy": policy.text,
        "policy_sha256": policy.sha256,
        "system": policy.system or None,
        "tasks": _stored_tasks(canonical),
        "canonical_tasks": canonical,
        "tasks_sha256": policy.tasks_id,
        "tasks_sha256_recomputed": recomputed,
        "tasks_sha256_matches": recomputed == policy.tasks_id == policy.terms["tasks_sha256"],
    }


def run_summary(run: Run) -> PublicRunSummary:
    """An open run shows no verdict, cost or receipt, since none is shared until it closes."""
    chain = run.chain if run.ending else Chain()
    return {
        "run_id": run.id,
        "suite": run.terms["suite"],
        "model": run.model,
        "status": run.status,
        "error_class": run.error_class or None,
        "score_bps": None if run.passed is None else score_bps(run.passed, run.total),
        "ci95_bps": None if run.passed is None else list(wilson_bps(run.passed, run.total, run.samples)),
        "passed": run.passed,
        "total": run.total,
        "ran_at": timestamp(run.ran_at),
        "cost_micro_usd": run.cost_micro_usd,
        "tasks_sha256": run.policy.tasks_id,
        "policy_version": run.policy.version,
        "payer": run.payer,
        "runner": run.terms["runner"],
        "receipt_count": run.receipt_count,
        "run_chain_id": run.chain_id,
        "chain_head": chain.head,
        "contract": run.contract,
        "contract_sha256": run.contract_sha256,
        "log_index": run.log_index,
        "run_url": run_url(run.id),
        "scorer": run.terms["judge"]["scorer"],
        "truncated": chain.truncated,
        "filtered": chain.filtered,
        "failed_index": chain.failed_index if run.error_class else None,
        "error_message": failure_of(chain, run.error_class, "task"),
        "served_models": chain.served_models,
        "waiting": wait_in(run.chain.waiting),
        "notes": notes_on_answers(chain, run.terms["settings"]["max_tokens"]),
        "samples": run.samples,
        "tags": tag_scores(run.tag_counts, run.samples),
    }


def run_document(run: Run) -> PublicRun | RunnersRun:
    receipt_ids = (
        run.chain.receipts.order_by("seq").values_list("request_id", flat=True) if run.ending else ()
    )
    document: PublicRun = {**run_summary(run), "receipt_ids": list(receipt_ids)}
    if not run.runner:
        return document
    withdrawn = bool(run.skill and run.skill.withdrawn)
    skill = run.skill.text if run.skill and not withdrawn else None
    return RunnersRun(**document, runner_name=run.runner.public_name, skill=skill, skill_withdrawn=withdrawn)


def _stored_tasks(canonical: str) -> Any:
    try:
        return [_spelled_out(task) if "request" in task else task for task in json.loads(canonical)]
    except (ValueError, TypeError, AttributeError):
        return []  # the stored text is damaged, which `tasks_sha256_matches` tells the reader


def _spelled_out(task: dict[str, Any]) -> dict[str, Any]:
    return {**json.loads(task.pop("request")), **task}


def quote_document(card: Card) -> QuoteDocument:
    return {
        "contract": card.contract.text,
        "contract_sha256": card.contract.sha256,
        "estimate_micro_usd": card.estimate_micro_usd,
        "ceiling_micro_usd": card.contract.ceiling_micro_usd,
        "judge_ceiling_micro_usd": card.contract.judge_ceiling_micro_usd,
        "badge": card.badge,
        "button": card.button,
        "obstacles": [{"code": error.code, "message": error.message} for error in card.obstacles],
        "log_size": card.log_size,
        "warnings": [notice] if (notice := card.contract.format_notice) else [],
    }
