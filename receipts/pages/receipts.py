"""An account's credit and receipts, and the page of one receipt, which is public once it is shared."""

import base64

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from receipts import chains, keys
from receipts.ledger.balances import balance_of, month_of, spent_in
from receipts.models import Receipt, ReceiptKey, Share
from receipts.run_names import purposes_of, receipts_of
from sable.accounts.models import Account
from sable.accounts.pages.signed_in import account_of
from sable.canonical import from_base64url
from sable.limits import WHOLE_PPB

_ED25519_KEY_HEADER = bytes.fromhex("302a300506032b6570032100")  # RFC 8410's DER, up to the raw key
_CHECK = (
    "openssl pkeyutl -verify -pubin -keyform DER -inkey key.der -rawin -in receipt.json -sigfile receipt.sig"
)


@login_required
@require_safe
def credit(request: HttpRequest) -> HttpResponse:
    account, now = account_of(request), timezone.now()
    chains.expire_holds(now)
    balance = balance_of(account)
    spent_micro_usd, cap_micro_usd = spent_in(balance, month_of(now)), account.monthly_cap_micro_usd
    page = Paginator(account.ledger.order_by("-pk"), 50).get_page(request.GET.get("page"))
    purposes = purposes_of(receipts_of(page), account)
    context = {
        "balance": balance,
        "spent_micro_usd": spent_micro_usd,
        "cap_reached": cap_micro_usd is not None and spent_micro_usd >= cap_micro_usd,
        "page": page,
        "rows": [(entry, purposes.get(entry.request_id or "")) for entry in page],
    }
    return render(request, "receipts/credit.html", context)


@login_required
@require_safe
def receipt_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(account_of(request).receipts.order_by("-pk"), 50).get_page(request.GET.get("page"))
    shared = Receipt.objects.filter(Receipt.SHARED, pk__in=[receipt.pk for receipt in page])
    purposes = purposes_of(page, account_of(request))
    rows = [(receipt, receipt.facts, purposes[receipt.request_id]) for receipt in page]
    context = {"page": page, "rows": rows, "shared": set(shared.values_list("pk", flat=True))}
    return render(request, "receipts/list.html", context)


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def share(request: HttpRequest, request_id: str) -> HttpResponse:
    receipt = get_object_or_404(account_of(request).receipts, request_id=request_id)
    if request.method != "POST":
        if receipt.is_shared():
            return redirect("receipt", request_id)
        return render(request, "receipts/share.html", {"receipt": receipt})
    Share.objects.get_or_create(receipt=receipt)
    messages.success(request, "Shared. Anyone who has this page's address can now read the receipt.")
    return redirect("receipt", request_id)


@require_safe
def receipt_detail(request: HttpRequest, request_id: str) -> HttpResponse:
    reader = request.user if isinstance(request.user, Account) else None
    visible = Receipt.SHARED | Q(account=reader) if reader else Receipt.SHARED
    receipt = get_object_or_404(Receipt, visible, request_id=request_id)
    verification = keys.verify(**receipt.envelope)
    context = {
        "receipt": receipt,
        "verification": verification,
        "facts": verification.payload,  # so that nothing unsigned is shown as a fact
        "is_shared": receipt.is_shared(),
    }
    if verification.payload:
        context["name"] = purposes_of([receipt], reader)[request_id]
        task = verification.payload["task"]
        points_ppb = task.get("points_ppb") if task else None
        context["points_bps"] = points_ppb and points_ppb * 10_000 // WHOLE_PPB
        public_key = ReceiptKey.objects.get(key_id=verification.payload["key_id"]).public_key
        context |= {"public_key": public_key, "commands": _openssl_commands(public_key, **receipt.envelope)}
    return render(request, "receipts/detail.html", context)


def _openssl_commands(public_key: str, receipt: str, signature: str) -> str:
    """Shell commands that check one receipt with nothing of ours."""
    files = {
        "key.der": _ED25519_KEY_HEADER + from_base64url(public_key),
        "receipt.sig": from_base64url(signature),
        "receipt.json": from_base64url(receipt),
    }
    lines = [
        f"echo {base64.b64encode(content).decode()} | openssl base64 -d -A > {name}"
        for name, content in files.items()
    ]
    return "\n".join([*lines, _CHECK])
