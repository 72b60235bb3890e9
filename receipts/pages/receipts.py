"""An account's receipts, and the page of one receipt, which is public once it is shared."""

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from receipts import keys
from receipts.models import ReceiptKey, Share
from receipts.openssl import verify_commands
from receipts.run_names import purposes_of
from receipts.sharing import receipts_visible_to, shared_receipts
from sable.accounts.models import Account
from sable.accounts.pages.signed_in import account_of


@login_required
@require_safe
def receipt_list(request: HttpRequest) -> HttpResponse:
    page = Paginator(account_of(request).receipts.order_by("-pk"), 50).get_page(request.GET.get("page"))
    shared = shared_receipts().filter(pk__in=[receipt.pk for receipt in page]).values_list("pk", flat=True)
    purposes = purposes_of(page, account_of(request))
    rows = [(receipt, receipt.facts, purposes[receipt.request_id]) for receipt in page]
    context = {"page": page, "rows": rows, "shared": set(shared)}
    return render(request, "receipts/list.html", context)


@login_required
@require_http_methods(["GET", "HEAD", "POST"])
def share(request: HttpRequest, request_id: str) -> HttpResponse:
    receipt = get_object_or_404(account_of(request).receipts, request_id=request_id)
    if request.method != "POST":
        if shared_receipts().filter(pk=receipt.pk).exists():
            return redirect("receipt", request_id)
        return render(request, "receipts/share.html", {"receipt": receipt})
    Share.objects.get_or_create(receipt=receipt)
    messages.success(request, "Shared. Anyone who has this page's address can now read the receipt.")
    return redirect("receipt", request_id)


@require_safe
def receipt_detail(request: HttpRequest, request_id: str) -> HttpResponse:
    reader = request.user if isinstance(request.user, Account) else None
    receipt = get_object_or_404(receipts_visible_to(reader), request_id=request_id)
    verification = keys.verify(**receipt.envelope)
    context = {
        "receipt": receipt,
        "verification": verification,
        "facts": verification.payload,  # so that nothing unsigned is shown as a fact
        "is_shared": shared_receipts().filter(pk=receipt.pk).exists(),
    }
    if verification.payload:
        context["name"] = purposes_of([receipt], reader)[request_id]
        public_key = ReceiptKey.objects.get(key_id=verification.payload["key_id"]).public_key
        context |= {"public_key": public_key, "commands": verify_commands(public_key, **receipt.envelope)}
    return render(request, "receipts/detail.html", context)
