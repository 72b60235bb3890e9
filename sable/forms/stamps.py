"""The hidden field that `{% csrf_token %}` adds to a form, Django's own included."""

import secrets
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field

from django.core import signing
from django.http import HttpRequest, QueryDict

FIELD = "_stamp"
_SALT = "sable.forms.stamps"

Digests = Mapping[str, str]  # of the parts of a page, by their labels


@dataclass(frozen=True, slots=True)
class Stamp:
    account_id: int | None
    page: str  # the address that showed the form
    seen: Digests  # of what the page showed
    kept_id: str  # of the typing that the page brought back, if it did
    nonce: str  # tells this showing from any other
    # The showings that led here through errors and previews: what was typed on each, by its nonce.
    earlier: Mapping[str, Digests] = field(default_factory=dict)


def new_stamp(request: HttpRequest, seen: Digests, kept_id: str, earlier: Mapping[str, Digests]) -> str:
    stamp = Stamp(request.user.pk, request.get_full_path(), seen, kept_id, secrets.token_urlsafe(16), earlier)
    return signing.dumps(astuple(stamp), salt=_SALT, compress=True)


def stamp_in(fields: QueryDict) -> Stamp | None:
    """None for a post that a program wrote, which is then simply acted on."""
    try:
        return Stamp(*signing.loads(fields.get(FIELD, ""), salt=_SALT))
    except signing.BadSignature:
        return None
