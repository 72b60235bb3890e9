"""What anyone needs to check a receipt or the log."""

import json
from base64 import b64encode
from typing import Literal

from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.request import Request
from typing_extensions import TypedDict

from receipts import keys
from receipts.formats import ReceiptEnvelope, ReceiptPayload
from receipts.log import store
from receipts.models import LogEntry, LogKey, Receipt, ReceiptKey
from sable.api.answers import Answer, Paged, PlainText
from sable.api.bodies import Body
from sable.api.json_types import Count
from sable.api.paging import page, whole_number
from sable.api.views import PublicView
from sable.errors import InvalidInput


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
        return Answer(receipt_document(get_object_or_404(Receipt, Receipt.SHARED, request_id=request_id)))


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


class Proof(TypedDict):
    proof: list[str]


class Checkpoint(PublicView):
    def get(self, request: Request) -> PlainText:
        """The log's size and root, as a C2SP signed note."""
        return PlainText(store.checkpoint())


class Entries(PublicView):
    def get(self, request: Request) -> Paged[str]:
        """The log's leaves as their exact texts, oldest first."""
        return page(
            request, LogEntry.objects.defer("hashes"), lambda entry: entry.text, order="index", size=1000
        )


class InclusionProof(PublicView):
    required_query = {"index": Count, "size": Count}

    def get(self, request: Request) -> Answer[Proof]:
        """Proof that entry `index` is in the tree of `size` entries."""
        index, size = whole_number(request, "index"), whole_number(request, "size")
        if not index < size <= store.size():
            raise InvalidInput.at("size", "must be above index, and at most the log's size")
        return _proof(store.inclusion_proof(index, size))


class ConsistencyProof(PublicView):
    required_query = {"old": Count, "new": Count}

    def get(self, request: Request) -> Answer[Proof]:
        """Proof that the tree of `new` entries begins with the tree of `old` entries."""
        old, new = whole_number(request, "old"), whole_number(request, "new")
        if not old <= new <= store.size():
            raise InvalidInput.at("new", "must be at least old, and at most the log's size")
        return _proof(store.consistency_proof(old, new))


def _proof(hashes: list[bytes]) -> Answer[Proof]:
    return Answer({"proof": [b64encode(node).decode() for node in hashes]})
