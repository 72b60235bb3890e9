"""Accounts, their credit and their tokens."""

from typing import Any

from django import forms
from django.apps import apps
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone

from receipts.ledger.balances import add_credit, balance_of, lock_balances
from receipts.models import Balance
from sable.accounts.models import Account, Token
from sable.admin.pages import Link, SableAdmin, admin_url
from sable.errors import SableError
from sable.forms.edits import Edit, Part, locked_for_a_post
from sable.money import column_usd, format_usd
from sable.reading.fields import display_name
from sable.reading.form_fields import CheckedField, MonthlyCapField, UsdField

# There are two roles, operator and author, and the pages are built for those alone.
admin.site.unregister(Group)
apps.get_app_config("axes").verbose_name = "Sign-in lock-outs"

_ROLES: dict[str, dict[str, Any]] = {
    "groups": {
        "widget": forms.CheckboxSelectMultiple,
        "help_text": "Authors sign in here to add and edit their own challenges, within a total budget.",
    },
    "is_superuser": {"label": "Operator", "help_text": "May do everything in the admin."},
    "is_active": {"help_text": "Untick to close the account and stop its tokens. Its history stays."},
}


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


def monthly_cap(spender: Account | Token) -> str:
    return "none" if (cap := spender.monthly_cap_micro_usd) is None else column_usd(cap)


class AccountForm(UserChangeForm):  # type: ignore[type-arg]
    monthly_cap_micro_usd = MonthlyCapField()


@admin.register(Account)
class AccountAdmin(SableAdmin, UserAdmin):  # type: ignore[type-arg]
    form = AccountForm
    actions = None
    filter_horizontal = ()
    list_display = ("username", "credit_balance", "held", monthly_cap, "role", "is_active")
    list_filter = ("groups", "is_active")
    search_fields = ("username", "wallet", "runner_id", "email")
    search_help_text = "A name, wallet, runner id or email address."
    add_fieldsets = (
        (None, {"fields": ("username", "usable_password", "password1", "password2")}),
        ("Role", {"fields": ("is_superuser", "groups")}),
    )
    fieldsets = (
        (None, {"fields": ("username", "password", "email", "wallet", "is_active")}),
        ("Credit", {"fields": ("credit_balance", "held", "monthly_cap_micro_usd")}),
        ("Role", {"fields": ("is_superuser", "groups")}),
        ("On public boards", {"fields": ("runner_id", "name_withdrawn")}),
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Account]:
        return super().get_queryset(request).select_related("balance").prefetch_related("groups")

    def get_readonly_fields(self, request: HttpRequest, obj: Account | None = None) -> list[str]:
        fixed = ["wallet", "runner_id", "credit_balance", "held"]
        if obj and obj.username == settings.SABLE_HOUSE_ACCOUNT:
            fixed.append("username")  # the setting finds the house by name
        if obj == request.user:
            fixed += ["is_active", "is_superuser"]  # so that the last operator cannot lock everyone out
        return fixed

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name in _ROLES:
            return db_field.formfield(**_ROLES[db_field.name])
        return super().formfield_for_dbfield(db_field, request, **options)

    def has_delete_permission(self, request: HttpRequest, obj: Account | None = None) -> bool:
        return False

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        account = form.instance
        account.is_staff = account.is_superuser or account.groups.exists()
        account.save(update_fields=["is_staff"])

    def get_urls(self) -> list[URLPattern]:
        return [self.operator_path("<account_id>/credit/", self.credit), *super().get_urls()]

    def object_links(self, request: HttpRequest, obj: Account) -> list[Link]:
        return [
            ("Add or take back credit", admin_url("accounts_account_credit", obj.pk)),
            ("Ledger", admin_url("receipts_ledgerentry_changelist", account=obj.pk)),
            ("Receipts", admin_url("receipts_receipt_changelist", account=obj.pk)),
            ("Tokens", admin_url("accounts_token_changelist", account=obj.pk)),
        ]

    def credit(self, request: HttpRequest, account_id: str) -> HttpResponse:
        account = self.get_object(request, account_id)
        with locked_for_a_post(request, lambda: lock_balances([account.pk])):
            last = account.ledger.filter(request_id=None).order_by("pk").last()  # the others are charges
            words = f"{format_usd(last.amount_micro_usd)}, “{last.note}”" if last else "none"
            edit = Edit(request, [Part("The latest change of credit", words, last.pk if last else 0)])
            form = CreditForm(edit.typed)
            if edit.may_save and form.is_valid():
                change_micro_usd = form.cleaned_data["direction"] * form.cleaned_data["amount"]
                try:
                    add_credit(account, change_micro_usd, form.cleaned_data["note"])
                except SableError as error:
                    form.add_error("amount", error.message)
                else:
                    change = f"Changed the credit by {format_usd(change_micro_usd)}."
                    self.log_change(request, account, change)
                    messages.success(request, change)
                    return redirect("admin:accounts_account_change", account.pk)
        context = {"title": f"Credit of {account}", "form": form, "balance": balance_of(account)}
        return self.page(request, "admin/accounts/credit.html", **context)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        # Django saves the whole account here, so the lock also keeps it from undoing any other edit.
        with self.saving(request, id):
            edit = Edit(request, [Part("The password", "", self.get_object(request, id).password)])
            if request.method == "POST":
                edit.confirm()
            return super().user_change_password(request, id, form_url)

    @admin.display(description="Balance", ordering="balance__balance_micro_usd")
    def credit_balance(self, account: Account) -> str:
        return column_usd(getattr(account, "balance", Balance()).balance_micro_usd)

    def held(self, account: Account) -> str:
        return column_usd(getattr(account, "balance", Balance()).held_micro_usd)

    def role(self, account: Account) -> str:
        roles = {"house": account.username == settings.SABLE_HOUSE_ACCOUNT, "operator": account.is_superuser}
        held = [role for role, has in roles.items() if has]
        return ", ".join([*held, *(group.name for group in account.groups.all())])


class TokenForm(forms.ModelForm):  # type: ignore[type-arg]
    monthly_cap_micro_usd = MonthlyCapField()


@admin.register(Token)
class TokenAdmin(SableAdmin):
    form = TokenForm
    actions = ("revoke",)
    list_display = ("hint", "name", "account", "kind", monthly_cap, "state", "created_at")
    list_filter = ("kind",)
    list_select_related = ("account",)
    search_fields = ("account__username", "name", "hint")
    readonly_fields = ("hint", "name", "account", "kind", "state", "created_at", "expires_at")

    def get_fields(self, request: HttpRequest, obj: Token | None = None) -> tuple[str, ...]:
        # A session token starts runs, which are billed to the account and meet only its cap.
        is_key = obj is not None and obj.kind == Token.Kind.API_KEY
        return (*self.readonly_fields, "monthly_cap_micro_usd") if is_key else self.readonly_fields

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Token | None = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Token, form: Any, change: bool) -> None:
        obj.save(update_fields=["monthly_cap_micro_usd"])  # a whole save could undo a revocation

    @admin.action(description="Revoke the chosen tokens", permissions=["change"])
    def revoke(self, request: HttpRequest, queryset: QuerySet[Token]) -> None:
        count = queryset.filter(revoked_at=None).update(revoked_at=timezone.now())
        messages.success(request, f"Tokens revoked: {count}.")

    def state(self, token: Token) -> str:
        if token.revoked_at:
            return "revoked"
        return "expired" if token.expires_at and token.expires_at <= timezone.now() else "live"
