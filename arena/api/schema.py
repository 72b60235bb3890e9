"""The types of the Arena's suites, runs and quotes. Those of its boards are in `arena.boards.schema`."""

from typing import NotRequired

from typing_extensions import TypedDict

from arena.boards.schema import Badge
from evals.api.schema import AnyRun, AssertionDocument, Options, Turn
from receipts.formats import PayerName
from sable.json_types import Count, Hash


class PublicTask(Options):
    """It has `prompt` or `messages`."""

    prompt: NotRequired[str]
    messages: NotRequired[list[Turn]]
    assertions: list[AssertionDocument]
    id: NotRequired[str]
    tags: NotRequired[list[str]]


class PublicSuite(TypedDict):
    suite: str
    name: str
    policy_version: Count
    policy: str
    policy_sha256: Hash
    system: str | None
    tasks: list[PublicTask]
    canonical_tasks: str
    tasks_sha256: Hash
    tasks_sha256_recomputed: Hash
    tasks_sha256_matches: bool


class PublicRunSummary(AnyRun):
    suite: str
    tasks_sha256: Hash
    policy_version: Count
    payer: PayerName
    runner: str | None
    receipt_count: Count
    chain_head: Hash | None
    contract: str
    contract_sha256: Hash
    log_index: Count
    run_url: str


class PublicRun(PublicRunSummary):
    receipt_ids: list[str]


class RunnersRun(PublicRun):
    runner_name: str | None
    skill: str | None
    skill_withdrawn: bool


class Obstacle(TypedDict):
    code: str
    message: str


class QuoteDocument(TypedDict):
    contract: str
    contract_sha256: Hash
    estimate_micro_usd: Count
    ceiling_micro_usd: Count
    judge_ceiling_micro_usd: Count
    badge: Badge
    button: str
    obstacles: list[Obstacle]
    log_size: Count
    warnings: list[str]


class StartedRun(TypedDict):
    run_id: str
