"""The receipt, version 3. docs/formats.md specifies it; any change to these bytes must raise `v`."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal, NotRequired

from typing_extensions import TypedDict

from catalogue.pricing import Price, PriceDocument, Usage
from sable.api.json_types import Count, Hash, Keywords, Late, Time
from sable.canonical import compact_json, sha256_hex


class Payer(StrEnum):
    CREDITS = "credits"
    HOUSE = "house"
    SPONSOR = "sponsor"
    RUNNER_KEY = "runner_key"


PayerName = Annotated[str, Late(lambda: Payer)]


@dataclass(frozen=True, slots=True)
class Metered:
    """All that is kept of an answered call."""

    request_id: str
    model: str
    engine: str
    served_model: str
    finish_reason: str
    latency_ms: int
    usage: Usage
    price: Price
    held_micro_usd: int
    payer: Payer
    stated_micro_usd: int | None = None  # what an application says that it spent, which nobody held

    @property
    def cost_micro_usd(self) -> int:
        if self.stated_micro_usd is not None:
            return self.stated_micro_usd
        return min(self.price.cost_micro_usd(self.usage), self.held_micro_usd)


@dataclass(frozen=True, slots=True)
class TaskFacts:
    run_id: str
    index: int
    role: str
    contract_sha256: str | None = None
    prompt_sha256: str | None = None
    system_sha256: str | None = None
    # These are None unless this receipt carries the verdict.
    passed: bool | None = None
    failed_assertions: tuple[int, ...] | None = None
    points_ppb: int | None = None


class ChainLink(TypedDict):
    id: str
    seq: Count
    prev: Hash | None


class SignedTask(TypedDict):
    run_id: str
    index: Count
    role: Annotated[str, Keywords(enum=["answer", "judge"])]
    passed: bool | None
    failed_assertions: Sequence[Count] | None
    contract_sha256: Hash | None
    prompt_sha256: Hash | None
    system_sha256: Hash | None
    points_ppb: NotRequired[Count | None]  # from version 3


class ReceiptPayload(TypedDict):
    type: Literal["sable.receipt"]
    v: Count
    key_id: str
    request_id: str
    issued_at: Time
    model: str
    engine: str
    served_model: str
    finish_reason: str
    latency_ms: Count
    prompt_tokens: Count
    cached_tokens: Count
    completion_tokens: Count
    usage_estimated: bool
    price: PriceDocument
    held_micro_usd: Count
    cost_micro_usd: Count
    payer: PayerName
    chain: ChainLink | None
    task: SignedTask | None
    cache_write_tokens: NotRequired[Count]  # version 1 has neither of these
    reasoning_tokens: NotRequired[Count]


class ReceiptEnvelope(TypedDict):
    receipt: str
    signature: str


def key_id_of(public_key: bytes) -> str:
    return sha256_hex(public_key)[:16]


def receipt_payload(
    call: Metered, *, key_id: str, issued_at: str, chain: ChainLink | None, task: TaskFacts | None
) -> str:
    payload: ReceiptPayload = {
        "type": "sable.receipt",
        "v": 3,
        "key_id": key_id,
        "request_id": call.request_id,
        "issued_at": issued_at,
        "model": call.model,
        "engine": call.engine,
        "served_model": call.served_model,
        "finish_reason": call.finish_reason,
        "latency_ms": call.latency_ms,
        "prompt_tokens": call.usage.prompt_tokens,
        "cached_tokens": call.usage.cached_tokens,
        "completion_tokens": call.usage.completion_tokens,
        "usage_estimated": call.usage.estimated,
        "price": call.price.document(),
        "held_micro_usd": call.held_micro_usd,
        "cost_micro_usd": call.cost_micro_usd,
        "payer": call.payer.value,
        "chain": chain,
        "task": _task_document(task) if task else None,
        "cache_write_tokens": call.usage.cache_write_tokens,
        "reasoning_tokens": call.usage.reasoning_tokens,
    }
    return compact_json(payload)


def _task_document(task: TaskFacts) -> SignedTask:
    return {
        "run_id": task.run_id,
        "index": task.index,
        "role": task.role,
        "passed": task.passed,
        "failed_assertions": task.failed_assertions,
        "contract_sha256": task.contract_sha256,
        "prompt_sha256": task.prompt_sha256,
        "system_sha256": task.system_sha256,
        "points_ppb": task.points_ppb,
    }
