"""An account's own credit, receipts and chains."""

from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils import timezone
from rest_framework.request import Request
from typing_extensions import TypedDict

from receipts import chains
from receipts.api.public import ReceiptDocument, receipt_document
from receipts.ledger.balances import balance_of
from receipts.models import Receipt, Share
from sable.api.answers import Answer, Paged
from sable.api.json_types import Count, Hash
from sable.api.paging import page
from sable.api.views import AccountView
from sable.errors import SableError


class CreditDocument(TypedDict):
    balance_micro_usd: Count
    held_micro_usd: Count


class OwnReceipt(ReceiptDocument):
    shared: bool
    shared_url: str | None


class ChainDocument(TypedDict):
    id: str
    head: Hash | None
    length: Count
    closed: bool
    cost_micro_usd: Count
    receipt_ids: list[str]


class Credit(AccountView):
    def get(self, request: Request) -> Answer[CreditDocument]:
        """Your balance, and the part of it that calls in flight are holding."""
        chains.expire_holds(timezone.now())
        balance = balance_of(self.account)
        return Answer(
            {"balance_micro_usd": balance.balance_micro_usd, "held_micro_usd": balance.held_micro_usd}
        )


class ReceiptList(AccountView):
    def get(self, request: Request) -> Paged[ReceiptDocument]:
        """Your receipts, newest first."""
        return page(request, self.account.receipts.all(), receipt_document)


class ReceiptDetail(AccountView):
    def get(self, request: Request, request_id: str) -> Answer[OwnReceipt]:
        """One of your receipts."""
        return Answer(_with_sharing(get_object_or_404(self.account.receipts, request_id=request_id)))


class ShareReceipt(AccountView):
    def post(self, request: Request, request_id: str) -> Answer[OwnReceipt]:
        """Let anyone who has the id read this receipt."""
        receipt = get_object_or_404(self.account.receipts, request_id=request_id)
        Share.objects.get_or_create(receipt=receipt)
        return Answer(_with_sharing(receipt))


class ChainDetail(AccountView):
    def get(self, request: Request, chain_id: str) -> Answer[ChainDocument]:
        """The head of one of your runs' chains, and its receipts' ids in order."""
        chain = get_object_or_404(self.account.chains, pk=chain_id)
        if chain.sealed:
            message = "This run's tasks are sealed. Its receipts and cost are published with them."
            raise SableError("sealed", message, status=409)
        receipt_ids = (
            chain.receipts.filter(seq__lt=chain.length).order_by("seq").values_list("request_id", flat=True)
        )
        return Answer(
            {
                "id": chain.id,
                "head": chain.head,
                "length": chain.length,
                "closed": chain.closed,
                "cost_micro_usd": chain.cost_micro_usd,
                "receipt_ids": list(receipt_ids),
            }
        )


def _with_sharing(receipt: Receipt) -> OwnReceipt:
    shared = receipt.is_shared()
    url = reverse("api-shared-receipt", args=[receipt.request_id]) if shared else None
    return {**receipt_document(receipt), "shared": shared, "shared_url": url}
