"""The first names of what is in `sable.encryption`."""

from sable.encryption import decrypt, encrypt

seal = encrypt


def unseal(sealed: str, *, context: str) -> bytes:
    return decrypt(sealed, context=context)
