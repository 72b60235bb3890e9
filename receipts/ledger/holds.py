"""Money is held before it is spent. An account's holds change only under the lock on its balance."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from django.db import transaction
from django.db.models import QuerySet, Sum

from receipts.ledger.balances import lock_balances, month_of, save_locked, spent_in
from receipts.models import Balance, Hold, KeySpend, LedgerEntry
from sable.accounts.models import Account, Token
from sable.db.prepared import execute, insert, prepared
from sable.errors import CallFailed, ErrorClass

_LiveHold = tuple[str, int, int | None, int]


@dataclass(frozen=True, slots=True)
class Reservation:
    request_id: str
    account_id: int
    amount_micro_usd: int


class Shortage(CallFailed):
    def __init__(self, error_class: ErrorClass, *, may_pass: bool) -> None:
        super().__init__(error_class)
        self.may_pass = may_pass  # there would be room if the live holds ended unspent


@dataclass(slots=True)
class _Limit:
    """One thing that bounds an account's spending: its credit, its cap, or its key's cap."""

    error_class: ErrorClass
    unspent_micro_usd: int
    held_micro_usd: int

    def shortage(self, amount_micro_usd: int) -> Shortage | None:
        if self.held_micro_usd + amount_micro_usd <= self.unspent_micro_usd:
            return None
        return Shortage(self.error_class, may_pass=amount_micro_usd <= self.unspent_micro_usd)


@transaction.atomic(savepoint=False)
def place(
    groups: Sequence[Sequence[Reservation]],
    *,
    now: datetime,
    token: Token | None = None,
    chain_id: str | None = None,
    expires_at: datetime | None = None,
) -> tuple[int, Shortage | None]:
    """Holds whole groups from the front. Returns how many, and what stopped the next one."""
    balances = lock_balances(item.account_id for group in groups for item in group)
    limits = _limits(balances, token, month_of(now))
    placed, shortage = 0, None
    for group in groups:
        if shortage := _take(group, limits):
            break
        placed += 1
    held = [item for group in groups[:placed] for item in group if item.amount_micro_usd]
    shared = (token.pk if token else None, chain_id, expires_at)
    rows = [(item.request_id, item.account_id, item.amount_micro_usd, *shared) for item in held]
    insert(Hold, "request_id account_id amount_micro_usd token_id chain_id expires_at", rows)
    for account_id in {item.account_id for item in held}:
        balances[account_id].held_micro_usd = limits[account_id][0].held_micro_usd
        save_locked(balances[account_id])
    return placed, shortage


def shortage_for(amounts_micro_usd: Mapping[int, int], now: datetime) -> Shortage | None:
    """Whether accounts could cover these amounts once their live holds end. Holds nothing."""
    found = Balance.objects.in_bulk(amounts_micro_usd)
    limits = _limits({pk: found.get(pk) or Balance(pk=pk) for pk in amounts_micro_usd}, None, month_of(now))
    shortages = (limit.shortage(amount) for pk, amount in amounts_micro_usd.items() for limit in limits[pk])
    return next((shortage for shortage in shortages if shortage and not shortage.may_pass), None)


@transaction.atomic(savepoint=False)
def end(reservations: Sequence[Reservation], charges_micro_usd: Mapping[str, int], now: datetime) -> None:
    """Ends each hold, charging what `charges_micro_usd` lists under its request id and returning the rest."""
    held = [item for item in reservations if item.amount_micro_usd]
    if not held:
        return
    balances = lock_balances(item.account_id for item in held)
    request_ids = [item.request_id for item in held]
    live = _live_one(*request_ids) if len(held) == 1 else list(_live(request_ids))
    if {key for key, amount in charges_micro_usd.items() if amount} - {row[0] for row in live}:
        raise CallFailed(ErrorClass.ABANDONED, "The call outlived its hold, and was not charged.")
    execute(f"DELETE FROM receipts_hold WHERE request_id IN ({', '.join(['%s'] * len(held))})", *request_ids)
    month, entries, by_key = month_of(now), [], Counter[int]()
    for request_id, account_id, token_id, amount_micro_usd in live:
        charge = charges_micro_usd.get(request_id, 0)
        assert 0 <= charge <= amount_micro_usd
        _debit(balances[account_id], amount_micro_usd, charge, month)
        if charge:
            entries.append((account_id, -charge, request_id, "", now))
        if charge and token_id:
            by_key[token_id] += charge
    insert(LedgerEntry, "account_id amount_micro_usd request_id note created_at", entries)
    for balance in balances.values():
        save_locked(balance)
    for token_id, charge in by_key.items():
        _count_against_key(token_id, month, charge)


def release(holds: QuerySet[Hold], now: datetime) -> None:
    rows = holds.values_list("request_id", "account_id", "amount_micro_usd")
    if reservations := [Reservation(*row) for row in rows]:
        end(reservations, {}, now)


def _live(request_ids: Sequence[str]) -> QuerySet[Hold, _LiveHold]:
    holds = Hold.objects.filter(pk__in=request_ids)
    return holds.values_list("request_id", "account_id", "token_id", "amount_micro_usd")


@prepared
def _live_one(request_id: str) -> QuerySet[Hold, _LiveHold]:
    return _live([request_id])


def _count_against_key(token_id: int, month: date, charge_micro_usd: int) -> None:
    add = "UPDATE receipts_keyspend SET spent_micro_usd = spent_micro_usd + %s"
    if not execute(f"{add} WHERE token_id = %s AND month = %s", charge_micro_usd, token_id, month):
        KeySpend.objects.create(token_id=token_id, month=month, spent_micro_usd=charge_micro_usd)


def _debit(balance: Balance, held_micro_usd: int, charge_micro_usd: int, month: date) -> None:
    balance.held_micro_usd -= held_micro_usd
    balance.balance_micro_usd -= charge_micro_usd
    # Hosts' clocks differ, and one that lags must not turn the month back and wipe its count.
    month = max(month, balance.month or month)
    balance.month_spent_micro_usd = spent_in(balance, month) + charge_micro_usd
    balance.month = month


def _take(group: Sequence[Reservation], limits: dict[int, list[_Limit]]) -> Shortage | None:
    needs: dict[int, int] = {}
    for item in group:
        needs[item.account_id] = needs.get(item.account_id, 0) + item.amount_micro_usd
    demands = [(limit, amount) for account_id, amount in needs.items() for limit in limits[account_id]]
    if shortages := [shortage for limit, amount in demands if (shortage := limit.shortage(amount))]:
        return min(shortages, key=lambda shortage: shortage.may_pass)
    for limit, amount in demands:
        limit.held_micro_usd += amount
    return None


def _limits(balances: dict[int, Balance], token: Token | None, month: date) -> dict[int, list[_Limit]]:
    """For each account, its credit first and then its caps."""
    limits = {}
    for pk, balance in balances.items():
        limits[pk] = [
            _Limit(ErrorClass.INSUFFICIENT_CREDIT, balance.balance_micro_usd, balance.held_micro_usd)
        ]
        if (cap := _monthly_cap(pk)[0][0]) is not None:
            limits[pk].append(_cap(cap, spent_in(balance, month), balance.held_micro_usd))
    if token and token.monthly_cap_micro_usd is not None:
        spent = token.spends.filter(month__gte=month).aggregate(sum=Sum("spent_micro_usd", default=0))["sum"]
        held = Hold.objects.filter(token=token).aggregate(sum=Sum("amount_micro_usd", default=0))["sum"]
        limits[token.account_id].append(_cap(token.monthly_cap_micro_usd, spent, held))
    return limits


@prepared
def _monthly_cap(account_id: int) -> QuerySet[Account, tuple[int | None]]:
    return Account.objects.filter(pk=account_id).values_list("monthly_cap_micro_usd")


def _cap(cap_micro_usd: int, spent_micro_usd: int, held_micro_usd: int) -> _Limit:
    # A cap of 0 turns an account or key off, for free models too.
    unspent_micro_usd = cap_micro_usd - spent_micro_usd if cap_micro_usd else -1
    return _Limit(ErrorClass.CAP_EXCEEDED, unspent_micro_usd, held_micro_usd)
