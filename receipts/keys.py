"""The keys that sign receipts. The newest signs; all of them verify."""

import json
from dataclasses import dataclass, field
from functools import lru_cache

from django.db import transaction
from django.db.models import QuerySet
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from receipts.formats import ReceiptPayload, key_id_of
from receipts.log import store
from receipts.models import ReceiptKey
from sable.canonical import from_base64url, to_base64url
from sable.db.encryption import decrypt, encrypt
from sable.db.prepared import prepared
from sable.errors import SableError


@dataclass(frozen=True, slots=True)
class Signer:
    key_id: str
    key: SigningKey = field(repr=False)

    def sign(self, payload: bytes) -> str:
        return to_base64url(self.key.sign(payload).signature)


@dataclass(frozen=True, slots=True)
class Verification:
    valid: bool
    reason: str | None = None
    payload: ReceiptPayload | None = None


@transaction.atomic
def ensure_keys() -> None:
    store.create_log_key()
    if not ReceiptKey.objects.exists():
        _add_key()
    current_signer()


@transaction.atomic
def rotate_key() -> ReceiptKey:
    current_signer()  # a key encrypted under the wrong secret would stop every other host
    return _add_key()


def current_signer() -> Signer:
    newest = _newest_key()
    if not newest:
        raise SableError("not_set_up", "There is no signing key yet. Run `sable init`.", status=503)
    key_id, encrypted_seed = newest[0]
    return Signer(key_id, _expand(decrypt(encrypted_seed, context=f"receipt-key {key_id}")))


def verify(receipt: str, signature: str) -> Verification:
    try:
        payload, raw_signature = from_base64url(receipt), from_base64url(signature)
        facts = json.loads(payload)
        key_id = facts["key_id"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return Verification(False, "malformed")
    key = next((key for key in ReceiptKey.objects.all() if key.key_id == key_id), None)
    if key is None:
        return Verification(False, "unknown_key")
    try:
        VerifyKey(from_base64url(key.public_key)).verify(payload, raw_signature)
    except CryptoError:
        return Verification(False, "bad_signature")
    return Verification(True, payload=facts)


@prepared
def _newest_key() -> QuerySet[ReceiptKey, tuple[str, str]]:
    return ReceiptKey.objects.order_by("-pk").values_list("key_id", "sealed_seed")[:1]


@lru_cache(maxsize=2)
def _expand(seed: bytes) -> SigningKey:
    return SigningKey(seed)


def _add_key() -> ReceiptKey:
    key = SigningKey.generate()
    key_id, public_key = key_id_of(bytes(key.verify_key)), to_base64url(bytes(key.verify_key))
    store.append("key.added", {"key_id": key_id, "public_key": public_key})
    encrypted_seed = encrypt(bytes(key), context=f"receipt-key {key_id}")
    return ReceiptKey.objects.create(key_id=key_id, public_key=public_key, sealed_seed=encrypted_seed)
