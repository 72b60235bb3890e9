"""API keys and session tokens. They are 256 random bits, so a plain hash is enough to store."""

import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Exists, F, ManyToOneRel, OuterRef, Q, QuerySet
from django.utils import timezone

from sable.accounts.models import Account, Token
from sable.canonical import sha256_hex
from sable.db.prepared import prepared

SIGN_IN_LIFETIME = timedelta(days=7)
_SIGN_IN_NAME = "Wallet sign-in"
# A user can give a token this name too, but the portal offers no lifetime this short.
_FROM_SIGN_IN = Q(name=_SIGN_IN_NAME, expires_at__lte=F("created_at") + SIGN_IN_LIFETIME)
_FORGOTTEN_AT_ONCE = 100
_PREFIXES = {Token.Kind.API_KEY: "sk-sable_", Token.Kind.SESSION: "sess_"}


def issue(
    account: Account,
    kind: Token.Kind,
    *,
    name: str = "",
    lifetime: timedelta | None = None,
    monthly_cap_micro_usd: int | None = None,
) -> str:
    """Returns the secret, which cannot be read again."""
    secret = _PREFIXES[kind] + secrets.token_hex(32)
    account.tokens.create(
        kind=kind,
        name=name,
        secret_sha256=sha256_hex(secret),
        hint=f"{_PREFIXES[kind]}…{secret[-4:]}",
        expires_at=timezone.now() + lifetime if lifetime else None,
        monthly_cap_micro_usd=monthly_cap_micro_usd,
    )
    _forget_the_long_dead(account)
    return secret


def issue_for_sign_in(account: Account) -> str:
    """A sign-in is never refused. At the limit on tokens, the oldest sign-in is revoked instead."""
    signed_in = account.tokens.filter(live(), _FROM_SIGN_IN).order_by("-pk")
    oldest = list(signed_in.values_list("pk", flat=True)[max(0, _most() - 1) :])
    Token.objects.filter(pk__in=oldest).update(revoked_at=timezone.now())
    return issue(account, Token.Kind.SESSION, name=_SIGN_IN_NAME, lifetime=SIGN_IN_LIFETIME)


def count_made(account: Account) -> int:
    """The account's live tokens, except those that came from signing in."""
    return account.tokens.filter(live()).exclude(_FROM_SIGN_IN).count()


def _most() -> int:
    return int(settings.SABLE_ALLOWANCES["TOKENS"][0])


def _forget_the_long_dead(account: Account) -> None:
    """Deletes old dead tokens, which would otherwise fill the table. One with spending or a hold is kept."""
    dead = account.tokens.exclude(live()).order_by("-pk")
    for relation in Token._meta.get_fields(include_hidden=True):
        if isinstance(relation, ManyToOneRel):
            rows = relation.field.model._default_manager.filter(**{relation.field.name: OuterRef("pk")})
            dead = dead.exclude(Exists(rows))
    if unused := list(dead.values_list("pk", flat=True)[_most() :][:_FORGOTTEN_AT_ONCE]):
        Token.objects.filter(pk__in=unused).delete()


def live(now: datetime | None = None) -> Q:
    return Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=now or timezone.now()))


def bearer(authorization: str) -> Token | None:
    """The live token in an Authorization header."""
    scheme, _, secret = authorization.partition(" ")
    return find(secret.strip()) if scheme.lower() == "bearer" else None


def find(secret: str) -> Token | None:
    return next(iter(_usable(sha256_hex(secret), timezone.now())), None)


@prepared
def _usable(secret_sha256: str, now: datetime) -> QuerySet[Token]:
    tokens = Token.objects.select_related("account").filter(live(now), account__is_active=True)
    return tokens.filter(secret_sha256=secret_sha256)


def revoke(token: Token) -> None:
    Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now())
