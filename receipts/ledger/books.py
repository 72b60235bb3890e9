"""Reconciles balances, holds, the ledger and receipts."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Sum

from receipts.formats import Payer
from receipts.models import Balance, Chain, Hold, LedgerEntry, Receipt
from sable.db.connections import snapshot


@dataclass(frozen=True, slots=True)
class Discrepancy:
    code: str
    message: str


def check_books() -> list[Discrepancy]:
    with snapshot():
        return [*_balances(), *_receipts(), *_strays()]


def _sums(rows: QuerySet[Hold] | QuerySet[LedgerEntry]) -> dict[int, int]:
    return {
        row["account"]: row["sum"] for row in rows.values("account").annotate(sum=Sum("amount_micro_usd"))
    }


def _balances() -> Iterator[Discrepancy]:
    ledger, holds, balances = (
        _sums(LedgerEntry.objects.all()),
        _sums(Hold.objects.all()),
        Balance.objects.in_bulk(),
    )
    for pk in sorted({*ledger, *holds, *balances}):
        balance = balances.get(pk) or Balance(pk=pk)
        if balance.balance_micro_usd != ledger.get(pk, 0):
            message = f"Account {pk}: balance {balance.balance_micro_usd}, ledger {ledger.get(pk, 0)}."
            yield Discrepancy("balance_mismatch", message)
        if balance.held_micro_usd != holds.get(pk, 0):
            message = f"Account {pk}: held {balance.held_micro_usd}, holds {holds.get(pk, 0)}."
            yield Discrepancy("held_mismatch", message)


def _receipts() -> Iterator[Discrepancy]:
    charge = LedgerEntry.objects.filter(request_id=OuterRef("request_id"), account=OuterRef("account"))
    rows = Receipt.objects.annotate(charged=Subquery(charge.values("amount_micro_usd")))
    totals: dict[str, tuple[int, int]] = {}
    for request_id, chain_id, payload, charged in rows.values_list(
        "request_id", "chain", "payload", "charged"
    ).iterator():
        try:
            facts = json.loads(payload)
            cost = int(facts["cost_micro_usd"])
            due = 0 if facts["payer"] == Payer.RUNNER_KEY else cost
        except (ValueError, TypeError, KeyError, OverflowError):
            yield Discrepancy("receipt_unreadable", f"Receipt {request_id} is not a receipt.")
            continue
        if -(charged or 0) != due:
            message = f"Receipt {request_id} is for {due} micro-USD; the ledger charged {-(charged or 0)}."
            yield Discrepancy("charge_mismatch", message)
        if chain_id:
            count, total = totals.get(chain_id, (0, 0))
            totals[chain_id] = (count + 1, total + cost)
    for chain_id, length, cost in Chain.objects.values_list("pk", "length", "cost_micro_usd").iterator():
        if totals.get(chain_id, (0, 0)) != (length, cost):
            yield Discrepancy("chain_mismatch", f"Chain {chain_id} does not add up to its receipts.")


def _strays() -> Iterator[Discrepancy]:
    receipted = Exists(Receipt.objects.filter(request_id=OuterRef("request_id")))
    for entry in LedgerEntry.objects.filter(~receipted, request_id__isnull=False):
        yield Discrepancy("charge_without_receipt", f"The charge for {entry.request_id} has no receipt.")
    for hold in Hold.objects.filter(Q(receipted) | Q(chain__closed=True) | Q(chain=None, expires_at=None)):
        yield Discrepancy("hold_left", f"The hold for {hold.request_id} outlived its call or run.")
