from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from receipts import chains
from receipts.ledger.balances import balance_of, month_of, spent_in
from receipts.run_names import purposes_of, receipts_of
from sable.accounts.pages.signed_in import account_of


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
