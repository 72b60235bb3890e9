"""Secrets in the database are encrypted under SABLE_SECRET_KEY, so a copy of the database opens nothing.

The columns that hold them (`sealed`, `sealed_seed`) keep their released names. They have nothing to do with
sealed suites.
"""

import base64
import hashlib

from django.conf import settings
from nacl.exceptions import CryptoError
from nacl.secret import Aead

from sable.errors import SableError


def encrypt(secret: bytes, *, context: str, key: bytes = b"") -> str:
    """`context` names the row, so a value copied to another row does not open. Nor does it without `key`."""
    return base64.b64encode(_box(key).encrypt(secret, context.encode())).decode()


def decrypt(encrypted: str, *, context: str, key: bytes = b"") -> bytes:
    try:
        return _box(key).decrypt(base64.b64decode(encrypted), context.encode())
    except CryptoError:
        message = "SABLE_SECRET_KEY is not the key that this database was set up with. Use the original one."
        raise SableError("wrong_secret_key", message, status=503) from None


def _box(key: bytes) -> Aead:
    return Aead(hashlib.sha256(b"sable.seal.v1\n" + settings.SECRET_KEY.encode() + key).digest())
