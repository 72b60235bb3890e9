"""What a board says of its suite, above its rows."""

from datetime import datetime

from arena import seals
from arena.boards.schema import Badge, BoardHeading, SealDocument
from arena.links import suite_url
from arena.models import Policy, Suite
from evals.content import Mode
from sable.canonical import timestamp


def heading_of(suite: Suite, now: datetime) -> BoardHeading:
    policy = suite.current
    return {
        "suite": suite.slug,
        "name": suite.name,
        "tasks_sha256": policy.public_tasks_sha256,
        "suite_url": suite_url(suite.slug),
        "policy_version": policy.version,
        "total": policy.terms["total"],
        "scorer": policy.scorer,
        "metric": policy.metric,
        "distinct_tasks": policy.public_distinct_tasks,
        "sealed": policy.is_sealed,
        "seal": seal_document(policy, now),
    }


def seal_document(policy: Policy, now: datetime) -> SealDocument | None:
    if policy.sealed_until is None:
        return None
    return {
        "status": seals.status_of(policy, now),
        "until": timestamp(policy.sealed_until),
        "commitment": policy.terms["seal"]["commitment"],
        "revealed_at": timestamp(policy.revealed_at) if policy.revealed_at else None,
        "salt": policy.salt if policy.revealed_at else None,
    }


def badge_of(policy: Policy) -> Badge:
    rules = policy.terms["challenge"]
    return "comparable" if rules and rules["mode"] == Mode.PINNED else "mixed_model"
