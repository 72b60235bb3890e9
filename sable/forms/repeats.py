"""A request's answer as a result to remember, and that result as the answer to a repeat."""

from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.safestring import SafeData, mark_safe

from sable.forms.once import Result, location_of

FRESH_S = 600  # for so long a repeat gets a page that showed a new token, or the session of a new password
_ON_PURPOSE = "To repeat it on purpose, reload its page first."
_SENT_TWICE = f"That form was sent twice, and acted on once. {_ON_PURPOSE}"
_SENT_EARLIER = f"Nothing was done this time: that form was acted on earlier. {_ON_PURPOSE}"


def result_of(request: HttpRequest, response: HttpResponseBase) -> Result | None:
    """None if the request had no effect."""
    if response.status_code == 500:  # any other is a refusal, which comes before the effect
        return Result("")
    location = location_of(response)
    if not location or urlsplit(location).path == reverse("admin:login"):  # as when a role was withdrawn
        return None
    keys = [_cookie(request), request.session.session_key or ""]
    if keys[0] != keys[1]:
        request.session.save()  # now, since a repeat may be waiting to use it
    page = response.text if isinstance(response, HttpResponse) and response.status_code == 200 else ""
    said = [] if page else _add_messages(request, [])
    return Result(location, page, said, keys if keys[0] != keys[1] else [])


def is_from_the_same_browser(request: HttpRequest, result: Result) -> bool:
    """A new password ends the old session, and after a double click the browser has only that one."""
    return result.session_keys[:1] == [_cookie(request)] and _is_fresh(result)


def repeat(request: HttpRequest, result: Result, *, is_overtaken: bool) -> HttpResponse:
    if is_from_the_same_browser(request, result):
        request.session = SessionStore(result.session_keys[1])
        request.session.modified = True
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
