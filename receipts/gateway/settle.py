"""Step three, in one transaction: end the holds, charge, sign, and link the chain."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction

from receipts import keys
from receipts.formats import ChainLink, Metered, TaskFacts, receipt_payload
from receipts.gateway.calls import Call
from receipts.ledger import holds
from receipts.models import Chain, Receipt
from sable.canonical import sha256_hex, timestamp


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
    return Receipt.objects.bulk_create(
        _receipt(ending, ending.metered, signer, issued_at, chain) for ending in endings if ending.metered
    )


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
        receipt.task_index, receipt.passed = task.index, task.passed
        chain.length, chain.head = chain.length + 1, sha256_hex(payload)
        chain.cost_micro_usd += metered.cost_micro_usd
        chain.verdicts += task.passed is not None
        chain.passed += task.passed is True
        chain.claims_without_progress = 0
    return receipt
