from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from sable.accounts.models import Token
from sable.admin.pages import SableAdmin
from sable.money import column_usd
from sable.reading.form_fields import MonthlyCapField


class TokenForm(forms.ModelForm):  # type: ignore[type-arg]
    monthly_cap_micro_usd = MonthlyCapField()


@admin.register(Token)
class TokenAdmin(SableAdmin):
    form = TokenForm
    actions = ("revoke",)
    list_display = ("hint", "name", "account", "kind", "monthly_cap", "state", "created_at")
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

    def monthly_cap(self, token: Token) -> str:
        return "none" if (cap := token.monthly_cap_micro_usd) is None else column_usd(cap)

    def state(self, token: Token) -> str:
        if token.revoked_at:
            return "revoked"
        return "expired" if token.expires_at and token.expires_at <= timezone.now() else "live"
