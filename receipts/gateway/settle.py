"""Step three, in one transaction: end the holds, charge, sign, and link the chain."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

from django.db import transaction

from catalogue.pricing import Usage
from receipts import keys
from receipts.formats import ChainLink, Metered, TaskFacts, receipt_payload
from receipts.gateway.admit import MOST_BYTES_A_TOKEN
from receipts.gateway.calls import Call
from receipts.ledger import holds
from receipts.models import Chain, Receipt
from sable.canonical import sha256_hex, timestamp
from sable.db.prepared import insert

MAX_SERVED_MODELS = 5
_SHORTEST_DOUBTED_PROMPT_CHARS = 2000
_COLUMNS = "request_id account_id chain_id seq task_index passed points_ppb payload signature"
_REPEATS = re.compile(r"([\W_])\1++")


@dataclass(frozen=True, slots=True)
class Ending:
    call: Call
    metered: Metered | None = None  # None if the call gave no answer, which costs nothing
    task: TaskFacts | None = None


@transaction.atomic(savepoint=False)
def settle(endings: Sequence[Ending], now: datetime, chain: Chain | None = None) -> list[Receipt]:
    """A run passes its `chain`, locked, and saves it in the same transaction."""
    debited = [ending for ending in endings if ending.call.is_debited]
    charges = {ending.call.request_id: ending.metered.cost_micro_usd for ending in debited if ending.metered}
    holds.end([ending.call.reservation for ending in debited], charges, now)
    if not any(ending.metered for ending in endings):
        return []
    signer, issued_at = keys.current_signer(), timestamp(now)
    receipts = [
        _receipt(ending, ending.metered, signer, issued_at, chain) for ending in endings if ending.metered
    ]
    rows = list(map(attrgetter(*_COLUMNS.split()), receipts))
    for receipt, key in zip(receipts, insert(Receipt, _COLUMNS, rows, key="id"), strict=False):
        receipt.pk = key
    return receipts


def _receipt(
    ending: Ending, metered: Metered, signer: keys.Signer, issued_at: str, chain: Chain | None
) -> Receipt:
    task = ending.task
    link: ChainLink | None = {"id": chain.id, "seq": chain.length, "prev": chain.head} if chain else None
    payload = receipt_payload(metered, key_id=signer.key_id, issued_at=issued_at, chain=link, task=task)
    receipt = Receipt(
        request_id=metered.request_id,
        account_id=ending.call.billing.account_id,
        payload=payload,
        signature=signer.sign(payload.encode()),
    )
    if chain and task:
        receipt.chain_id, receipt.seq = chain.id, chain.length
        receipt.task_index, receipt.passed, receipt.points_ppb = task.index, task.passed, task.points_ppb
        chain.length, chain.head = chain.length + 1, sha256_hex(payload)
        chain.cost_micro_usd += metered.cost_micro_usd
        chain.verdicts += task.passed is not None
        chain.passed += task.passed is True
        chain.points_ppb += task.points_ppb or 0
        chain.claims_without_progress = 0
        if task.role == "answer":
            _count_answer(chain, ending.call, metered)
        else:
            chain.judge_cost_micro_usd += metered.cost_micro_usd
    return receipt


def _count_answer(chain: Chain, call: Call, metered: Metered) -> None:
    chain.reused += call.earlier is not None
    chain.truncated += metered.finish_reason == "length"
    chain.filtered += metered.finish_reason == "content_filter"
    chain.prompts_cut += _seems_cut(call.texts, metered.usage)
    is_new = metered.served_model and metered.served_model not in chain.served_models
    if is_new and len(chain.served_models) < MAX_SERVED_MODELS:
        chain.served_models.append(metered.served_model)


def _seems_cut(texts: Sequence[str], usage: Usage) -> bool:
    """Ollama drops what does not fit its context, and says so only by its count of the prompt's tokens."""
    most_chars = max(_SHORTEST_DOUBTED_PROMPT_CHARS, usage.prompt_tokens * MOST_BYTES_A_TOKEN)
    if usage.estimated or not usage.prompt_tokens or sum(map(len, texts)) <= most_chars:
        return False
    # A run of spaces or dashes can be one token.
    return sum(len(_REPEATS.sub(r"\1", text)) for text in texts) > most_chars
