"""What anyone needs to check a receipt."""

import json
from typing import Literal

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from typing_extensions import TypedDict

from receipts import keys
from receipts.formats import ReceiptEnvelope, ReceiptPayload
from receipts.models import LogKey, Receipt, ReceiptKey
from receipts.sharing import shared_receipts
from sable.api.answers import Answer
from sable.api.bodies import Body
from sable.api.views import PublicView


class ReceiptDocument(ReceiptEnvelope):
    request_id: str
    payload: ReceiptPayload


class VerificationDocument(TypedDict):
    valid: bool
    reason: str | None
    payload: ReceiptPayload | None


class PublicKey(TypedDict):
    key_id: str
    public_key: str


class PublicKeysDocument(PublicKey):
    scheme: Literal["ed25519"]
    keys: list[PublicKey]
    log_key: str


def receipt_document(receipt: Receipt) -> ReceiptDocument:
    return {"request_id": receipt.request_id, **receipt.envelope, "payload": json.loads(receipt.payload)}


class SharedReceipt(PublicView):
    def get(self, request: Request, request_id: str) -> Answer[ReceiptDocument]:
        """A receipt that its owner shared, or one of a closed public run."""
        return Answer(receipt_document(get_object_or_404(shared_receipts(), request_id=request_id)))


class Envelope(Body):
    receipt = serializers.CharField(allow_blank=True, trim_whitespace=False)
    signature = serializers.CharField(allow_blank=True, trim_whitespace=False)


class VerifyReceipt(PublicView):
    body = Envelope

    def post(self, request: Request) -> Answer[VerificationDocument]:
        """Whether one of this deployment's keys signed a receipt."""
        found = keys.verify(**self.body.read(request))
        return Answer({"valid": found.valid, "reason": found.reason, "payload": found.payload})


class PublicKeys(PublicView):
    def get(self, request: Request) -> Answer[PublicKeysDocument]:
        """The current receipt key, every earlier one, and the key of the log."""
        receipt_keys: list[PublicKey] = list(
            ReceiptKey.objects.order_by("-pk").values("key_id", "public_key")
        )
        log_key = get_object_or_404(LogKey).verifier
        return Answer({"scheme": "ed25519", **receipt_keys[0], "keys": receipt_keys, "log_key": log_key})
