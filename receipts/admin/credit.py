from django import forms
from django.db import transaction

from receipts.ledger.balances import add_credit, lock_balances
from sable.accounts.models import Account
from sable.reading.fields import display_name
from sable.reading.form_fields import CheckedField, UsdField


def last_adjustment(account: Account) -> int:
    """The id of the newest ledger entry that an operator made."""
    return account.ledger.filter(request_id=None).order_by("pk").values_list("pk", flat=True).last() or 0


class CreditForm(forms.Form):
    direction = forms.TypedChoiceField(
        label="Change",
        choices=[(1, "Add credit"), (-1, "Take credit back")],
        coerce=int,
        initial=1,
        widget=forms.RadioSelect,
    )
    amount = UsdField(label="Amount in USD")
    note = CheckedField(display_name, help_text="The account's owner sees it in their ledger.")

    def clean_amount(self) -> int:
        amount_micro_usd: int = self.cleaned_data["amount"]
        if not amount_micro_usd:
            raise forms.ValidationError("Enter more than 0.")
        return amount_micro_usd

    @property
    def change_micro_usd(self) -> int:
        return int(self.cleaned_data["direction"] * self.cleaned_data["amount"])

    @transaction.atomic
    def apply(self, account: Account) -> bool:
        """False if there has been an adjustment since the one that its sender, or else its view, saw last."""
        lock_balances([account.pk])
        seen = self.data.get("seen_adjustment", self.initial.get("seen_adjustment"))
        if str(last_adjustment(account)) != str(seen):
            return False
        add_credit(account, self.change_micro_usd, self.cleaned_data["note"])
        return True
