"""A form is acted on once. Sent again from the same page with the same content, it gets the first result."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from typing import TypeVar
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.sessions.backends.db import SessionStore
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.safestring import SafeData, mark_safe

from sable.accounts.models import SentForm
from sable.canonical import sha256_hex
from sable.db.connections import release_connection
from sable.db.encryption import decrypt, encrypt
from sable.errors import SableError

MOST_REMEMBERED = 1000  # for each account
WAIT_S = 60
_POLL_S = 0.05
_MARK, _SECRET = "sable_result", "sable_secret"

Response = TypeVar("Response", bound=HttpResponseBase)
FRESH_S = 600  # for this long, a repeat gets back the page with a new token, or the new session
_ON_PURPOSE = "To repeat it on purpose, reload its page first."
_SENT_TWICE = f"That form was sent twice, and acted on once. {_ON_PURPOSE}"
_SENT_EARLIER = f"Nothing was done this time: that form was acted on earlier. {_ON_PURPOSE}"


@dataclass(frozen=True, slots=True)
class Result:
    location: str  # empty if the first request failed part of the way
    page: str = field(default="", repr=False)  # an answer that no address could show again
    secret: str = field(default="", repr=False)  # for the page at `location` to show
    messages: list[tuple[int, str, bool]] = field(default_factory=list)  # level, text, whether it is HTML
    session_keys: list[str] = field(default_factory=list, repr=False)  # before and after, if they differ
    digests: dict[str, str] = field(default_factory=dict)  # of the parts that were saved; see `edits.py`
    at: float = field(default_factory=lambda: timezone.now().timestamp())


class Unknown(SableError):
    def __init__(self) -> None:
        message = (
            "This form was sent before, and that request is unfinished or ended in an error. It has not been "
            "repeated. See whether it took effect, and if not, fill in a freshly opened page."
        )
        super().__init__("sent_before", message, status=409)


def acted(response: Response, location: str, *, secret: str = "") -> Response:
    """Marks an answer that had an effect though it is no redirect. `location` shows that effect later.

    If it shows a `secret`, a repeat draws the page afresh, as a GET whose view finds it in `earlier_secret`.
    """
    setattr(response, _MARK, location)
    setattr(response, _SECRET, secret)
    return response


def earlier_secret(request: HttpRequest) -> str:
    return str(request.META.get(_SECRET, ""))


def did_nothing(response: Response) -> Response:
    """Marks a redirect that had no effect, so that the same form may be tried again."""
    return acted(response, "")


def _location_of(response: HttpResponseBase) -> str:
    """Empty if the request had no effect, as with a preview or a form with faults."""
    return str(getattr(response, _MARK, response.get("Location", "")))


class Sending:
    """One form with one content, however many requests carry it."""

    def __init__(self, account_id: int, fingerprint: bytes) -> None:
        self._account_id, self._fingerprint = account_id, fingerprint
        self._id = sha256_hex(self._fingerprint)
        self._row = SentForm.objects.filter(pk=self._id)

    def claim(self) -> Result | None:
        """None if this request is to act, and must then `finish` or `release`. Otherwise the result."""
        while True:
            try:
                # Of two requests, only the one whose INSERT lands may act.
                with transaction.atomic():
                    SentForm.objects.create(id=self._id, account_id=self._account_id, sent_at=timezone.now())
            except IntegrityError:
                if result := self.earlier_result():
                    return result
            else:
                return None

    def earlier_result(self) -> Result | None:
        """Waits for a request that is acting now. None if none has had an effect."""
        while row := self._row.first():
            if row.result:
                result = Result(**json.loads(decrypt(row.result, context=self._id, key=self._fingerprint)))
                if result.location:
                    return result
            if row.result or timezone.now() - row.sent_at > timedelta(seconds=WAIT_S):
                raise Unknown
            release_connection()
            time.sleep(_POLL_S)
        return None

    def finish(self, result: Result) -> None:
        # A result may hold a new token. Its key is the request itself, which is stored nowhere.
        encrypted = encrypt(json.dumps(asdict(result)).encode(), context=self._id, key=self._fingerprint)
        if not self._row.update(result=encrypted, sent_at=timezone.now()):
            row = SentForm(id=self._id, account_id=self._account_id, sent_at=timezone.now(), result=encrypted)
            SentForm.objects.bulk_create([row], ignore_conflicts=True)
        SentForm.objects.keep_newest(self._account_id, MOST_REMEMBERED)

    def is_overtaken(self) -> bool:
        """Whether its account has sent another form since, which may have undone it."""
        later = SentForm.objects.filter(account=self._account_id, sent_at__gt=self._row.values("sent_at")[:1])
        return later.exists()

    def release(self) -> None:
        self._row.delete()


def fingerprint_of(request: HttpRequest) -> bytes:
    """The stamp is one of the fields. The CSRF token is left out, since a page fetched again has another."""
    fields = sorted(pair for pair in request.POST.lists() if pair[0] != "csrfmiddlewaretoken")
    digest = hashlib.sha256(json.dumps([request.path, fields]).encode())
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            digest.update(json.dumps([name, upload.name, upload.size]).encode())
            for chunk in upload.chunks():
                digest.update(chunk)
            upload.seek(0)
    return digest.digest()


def result_of(request: HttpRequest, response: HttpResponseBase) -> Result | None:
    """None if the request had no effect."""
    if response.status_code == 500:  # it may have had an effect; any other error comes before one
        return Result("")
    location = _location_of(response)
    if not location or urlsplit(location).path == reverse("admin:login"):  # as when a role was withdrawn
        return None
    keys = [_cookie(request), request.session.session_key or ""]
    if keys[0] != keys[1]:
        request.session.save()  # now, since a repeat may be waiting to use it
    page = response.text if isinstance(response, HttpResponse) and response.status_code == 200 else ""
    said, secret = [] if page else _add_messages(request, []), getattr(response, _SECRET, "")
    return Result(location, "" if secret else page, secret, said, keys if keys[0] != keys[1] else [])


def is_from_the_same_browser(request: HttpRequest, result: Result) -> bool:
    """A new password ends the old session, and after a double click the browser has only that one."""
    return result.session_keys[:1] == [_cookie(request)] and _is_fresh(result)


def repeat(request: HttpRequest, result: Result, *, is_overtaken: bool) -> HttpResponse | None:
    """None if the view is to draw its page again."""
    if is_from_the_same_browser(request, result):
        request.session = SessionStore(result.session_keys[1])
        request.session.modified = True
    if result.secret and _is_fresh(result):
        request.method, request.META[_SECRET] = "GET", result.secret
        return None
    if result.page and _is_fresh(result):
        add_never_cache_headers(response := HttpResponse(result.page))
        return response
    if is_overtaken or not _is_fresh(result):  # "Saved" might no longer be true
        messages.warning(request, _SENT_EARLIER)
    else:
        _add_messages(request, [*result.messages, (messages.INFO, _SENT_TWICE, False)])
    return HttpResponseRedirect(result.location)


def _add_messages(request: HttpRequest, more: list[tuple[int, str, bool]]) -> list[tuple[int, str, bool]]:
    """Returns all that are waiting. None is doubled, whether or not the first answer reached the browser."""
    waiting = [
        (each.level, str(each.message), isinstance(each.message, SafeData))
        for each in messages.get_messages(request)
    ]
    said = list({text: (level, text, is_html) for level, text, is_html in [*waiting, *more]}.values())
    for level, text, is_html in said:
        messages.add_message(request, level, mark_safe(text) if is_html else text)
    return said


def _is_fresh(result: Result) -> bool:
    return timezone.now().timestamp() - result.at < FRESH_S


def _cookie(request: HttpRequest) -> str:
    return request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
