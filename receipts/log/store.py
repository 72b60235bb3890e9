"""The append-only log, as rows."""

import secrets
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.utils import timezone
from nacl.signing import SigningKey

from receipts.log import merkle, note
from receipts.models import LogEntry, LogKey
from sable.canonical import compact_json, timestamp
from sable.db.encryption import decrypt, encrypt


def create_log_key() -> None:
    if LogKey.objects.exists():
        return
    # The suffix tells apart two logs that have lived at one address.
    origin = f"{urlsplit(settings.SABLE_PUBLIC_URL).netloc or 'localhost'}/sable/{secrets.token_hex(4)}"
    key = SigningKey.generate()
    LogKey.objects.create(
        origin=origin,
        verifier=note.format_log_key(origin, bytes(key.verify_key)),
        sealed_seed=encrypt(bytes(key), context="log-key"),
    )


def append(kind: str, fields: dict[str, Any], at: datetime | None = None, *, version: int = 1) -> int:
    """Adds an entry to the caller's transaction, so it commits with its fact or not at all."""
    assert transaction.get_connection().in_atomic_block
    # The lock lasts until commit. The next writer thus sees this entry, and there is no gap or fork.
    LogKey.objects.select_for_update().values("pk").get()
    index = size()
    text = compact_json({"type": kind, "v": version, "at": timestamp(at or timezone.now()), **fields})
    hashes = merkle.hashes_to_store(index, merkle.leaf_hash(text), _lookup)
    LogEntry.objects.create(index=index, text=text, hashes=b"".join(hashes))
    return index


def size() -> int:
    last: int | None = LogEntry.objects.aggregate(last=Max("index"))["last"]
    return 0 if last is None else last + 1


def checkpoint() -> str:
    # Inside a transaction this could sign an entry that is later rolled back.
    assert not transaction.get_connection().in_atomic_block
    key, tree_size = LogKey.objects.get(), size()
    signer = SigningKey(decrypt(key.sealed_seed, context="log-key"))
    return note.sign_checkpoint(
        note.Checkpoint(key.origin, tree_size, merkle.root(tree_size, _lookup)), signer
    )


def inclusion_proof(index: int, tree_size: int) -> list[bytes]:
    return merkle.inclusion_proof(index, tree_size, _lookup)


def consistency_proof(old: int, new: int) -> list[bytes]:
    return merkle.consistency_proof(old, new, _lookup)


def _lookup(subtrees: Sequence[merkle.Subtree]) -> dict[merkle.Subtree, bytes]:
    rows = dict(
        LogEntry.objects.filter(index__in={last for last, _ in subtrees}).values_list("index", "hashes")
    )
    return {
        (last, level): bytes(rows[last][level * merkle.HASH_BYTES : (level + 1) * merkle.HASH_BYTES])
        for last, level in subtrees
    }
