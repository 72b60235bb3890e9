"""The portal's API keys and session tokens. It lives here because it shows what each key has spent."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Q, Sum
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from receipts.allowances import allowance_of, lock_account
from receipts.ledger.balances import month_of
from sable.accounts import tokens
from sable.accounts.models import Account, Token
from sable.accounts.pages.signed_in import account_of
from sable.forms.kept import typed
from sable.forms.once import acted, earlier_secret
from sable.reading.form_fields import MonthlyCapField
from sable.web.origin import site_origin


class ApiKeyForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="So that you can tell your keys apart.")
    monthly_cap = MonthlyCapField()

    def issue(self, account: Account) -> str:
        name, cap = self.cleaned_data["name"], self.cleaned_data["monthly_cap"]
        return tokens.issue(account, Token.Kind.API_KEY, name=name, monthly_cap_micro_usd=cap)


class SessionTokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Such as the repository that will use it.")
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[(30, "In 30 days"), (90, "In 90 days"), (365, "In a year"), ("", "Never")],
        coerce=int,
        initial=365,
        required=False,
    )

    def issue(self, account: Account) -> str:
        lifetime = timedelta(days=days) if (days := self.cleaned_data["days"]) else None
        return tokens.issue(account, Token.Kind.SESSION, name=self.cleaned_data["name"], lifetime=lifetime)


_FORMS: dict[str, type[ApiKeyForm | SessionTokenForm]] = {"api_key": ApiKeyForm, "session": SessionTokenForm}


@login_required
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def token_list(request: HttpRequest) -> HttpResponse:
    account, kind = account_of(request), (sent := typed(request) or QueryDict()).get("kind", "")
    shown = {name: form_class(prefix=name) for name, form_class in _FORMS.items()}
    context: dict[str, Any] = {"forms": shown, "origin": site_origin(request)}
    secret = earlier_secret(request)
    if kind in _FORMS:
        form = _FORMS[kind](sent, prefix=kind)
        if request.method == "POST" and form.is_valid():
            secret = _issue_within_allowance(request, form)
        if not secret:
            shown[kind] = form
    # Shown in this answer, since an address that showed it could be opened again. It may be revoked by now.
    if secret and (token := tokens.find(secret)):
        context |= {"secret": secret, "is_a_key": token.kind == Token.Kind.API_KEY}
    this_month = Q(spends__month=month_of(timezone.now()))
    rows = account.tokens.filter(tokens.live()).annotate(
        spent_micro_usd=Sum("spends__spent_micro_usd", filter=this_month, default=0)
    )
    context["page"] = Paginator(rows.order_by("-pk"), 50).get_page(request.GET.get("page"))
    page = render(request, "receipts/tokens.html", context)
    return acted(page, request.path, secret=secret) if secret else page


@transaction.atomic
def _issue_within_allowance(request: HttpRequest, form: ApiKeyForm | SessionTokenForm) -> str:
    lock_account((account := account_of(request)).pk)
    if (allowed := allowance_of(account, "TOKENS")) and (count := tokens.count_made(account)) >= allowed.most:
        limit = f"Your account's limit on API keys and session tokens is {allowed.most}, and it has {count}."
        messages.error(request, f"{limit} Revoke {count + 1 - allowed.most} to make room.{allowed.hint}")
        return ""
    return form.issue(account)


@login_required
@require_POST
def revoke(request: HttpRequest, token_id: int) -> HttpResponse:
    token = get_object_or_404(account_of(request).tokens, pk=token_id)
    tokens.revoke(token)
    messages.success(request, f"Revoked “{token}”. It no longer works.")
    return redirect("tokens")
