"""How much one account may keep, or have under way.

Anyone with a wallet can have an account, so one that has never had credit is allowed far less.
"""

from dataclasses import dataclass

from django.conf import settings

from receipts.models import LedgerEntry
from sable.accounts.models import Account


@dataclass(frozen=True, slots=True)
class Allowance:
    most: int
    most_with_credit: int

    @property
    def hint(self) -> str:
        """To end a refusal with."""
        return " An account that has had credit is allowed more." if self.most < self.most_with_credit else ""


def has_bounds(account: Account) -> bool:
    return not (account.is_superuser or account.username == settings.SABLE_HOUSE_ACCOUNT)


def allowance_of(account: Account, name: str) -> Allowance | None:
    """`name` is a key of SABLE_ALLOWANCES. None for operators and the house, who have no bound."""
    if not has_bounds(account):
        return None
    funded, unfunded = settings.SABLE_ALLOWANCES[name]
    has_had_credit = LedgerEntry.objects.filter(account=account).exists()  # any ledger begins with a grant
    return Allowance(funded if has_had_credit else min(funded, unfunded), funded)


def lock_account(account_id: int) -> None:
    """Keeps two requests from both taking the last of an allowance. Take it after any suite's lock."""
    Account.objects.select_for_update(no_key=True).only("pk").get(pk=account_id)
