from collections.abc import Iterable
from datetime import date, datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from receipts.models import Balance, LedgerEntry
from sable.accounts.models import Account
from sable.db.prepared import execute, prepared
from sable.errors import SableError
from sable.limits import MAX_AMOUNT_MICRO_USD
from sable.money import format_usd


def lock_balances(account_ids: Iterable[int]) -> dict[int, Balance]:
    """Always in the order of ids, so that two transactions cannot wait for each other."""
    return {pk: (_locked(pk) or _created(pk))[0] for pk in sorted(set(account_ids))}


@prepared
def _locked(account_id: int) -> QuerySet[Balance]:
    return Balance.objects.select_for_update(no_key=True).filter(pk=account_id)


def _created(account_id: int) -> list[Balance]:
    Balance.objects.bulk_create([Balance(pk=account_id)], ignore_conflicts=True)
    return _locked(account_id)


def save_locked(balance: Balance) -> None:
    execute(
        "UPDATE receipts_balance SET balance_micro_usd = %s, held_micro_usd = %s, month = %s,"
        " month_spent_micro_usd = %s WHERE account_id = %s",
        balance.balance_micro_usd,
        balance.held_micro_usd,
        balance.month,
        balance.month_spent_micro_usd,
        balance.pk,
    )


def balance_of(account: Account) -> Balance:
    return Balance.objects.filter(account=account).first() or Balance(account=account)


def month_of(moment: datetime) -> date:
    return moment.date().replace(day=1)


def spent_in(balance: Balance, month: date) -> int:
    # If this host's clock lags, another host may have begun the next month. Its spending counts.
    return balance.month_spent_micro_usd if balance.month and balance.month >= month else 0


@transaction.atomic
def add_credit(account: Account, amount_micro_usd: int, note: str = "Credit") -> None:
    """A negative amount takes credit back, as far as it is not held."""
    balance = lock_balances([account.pk])[account.pk]
    free_micro_usd = balance.balance_micro_usd - balance.held_micro_usd
    if -amount_micro_usd > free_micro_usd:
        raise SableError("invalid_amount", f"Only {format_usd(free_micro_usd)} is free to take back.")
    if balance.balance_micro_usd + amount_micro_usd > MAX_AMOUNT_MICRO_USD:
        raise SableError("invalid_amount", f"A balance is at most {format_usd(MAX_AMOUNT_MICRO_USD)}.")
    if amount_micro_usd:
        balance.balance_micro_usd += amount_micro_usd
        balance.save(update_fields=["balance_micro_usd"])
        LedgerEntry.objects.create(
            account=account, amount_micro_usd=amount_micro_usd, note=note, created_at=timezone.now()
        )
