"""Signing in with a wallet: the nonce, the message to sign, and the account that a signature opens."""

import secrets
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.utils import timezone

from sable.accounts import siwe
from sable.accounts.models import Account, Nonce
from sable.errors import SableError
from sable.web.rates import count_request

NONCE_LIFETIME = timedelta(minutes=10)


def new_nonce() -> Nonce:
    now = timezone.now()
    Nonce.objects.filter(expires_at__lte=now).delete()  # anyone may ask, so the table must not only grow
    return Nonce.objects.create(value=secrets.token_hex(16), expires_at=now + NONCE_LIFETIME)


def message_to_sign(address: str, *, origin: str, chain_id: int) -> str:
    nonce = new_nonce()
    return siwe.compose_message(
        address,
        domain=_domain_of(origin),
        uri=origin,
        chain_id=chain_id,
        nonce=nonce.value,
        issued_at=timezone.now(),
        expires_at=nonce.expires_at,
    )


def signed_in_account(text: str, signature: str, *, origin: str, caller: str) -> Account:
    """`caller` is the address that a new account is counted against."""
    now = timezone.now()
    message = siwe.verify_message(text, signature, domain=_domain_of(origin), now=now)
    if message.scheme and message.scheme.lower() != urlsplit(origin).scheme:
        raise SableError("invalid_sign_in", f"The message must sign in to {origin}.", status=401)
    # Of two requests with one signature, only the one whose DELETE lands gets in.
    deleted, _ = Nonce.objects.filter(value=message.nonce, expires_at__gt=now).delete()
    if not deleted:
        raise SableError("invalid_sign_in", "The nonce is unknown, used or too old. Sign again.", status=401)
    if not Account.objects.filter(wallet=message.address).exists():
        # Wallets are free, and each account has allowances of its own.
        cause = "Too many new accounts have come from your address."
        count_request(f"new-account:{caller}", settings.SABLE_NEW_ACCOUNT_RATE, cause)
    account = _account_of(message.address)
    if not account.is_active:
        raise SableError("account_disabled", "The operator has disabled this account.", status=403)
    return account


def _domain_of(origin: str) -> str:
    parts = urlsplit(origin)
    return parts.netloc.removesuffix(":443" if parts.scheme == "https" else ":80")  # as a browser writes it


def _account_of(address: str) -> Account:
    # Only the wallet column says whose account it is: a name that looks like an address shows nothing.
    taken = Account.objects.filter(username__iexact=address).exists()
    username = f"{address}-{secrets.token_hex(3)}" if taken else address
    defaults = {"username": username, "password": make_password(None)}
    return Account.objects.get_or_create(wallet=address, defaults=defaults)[0]
