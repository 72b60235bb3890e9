"""Stands around every page's view, so that a form which is added later needs to do nothing."""

from collections.abc import Callable

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.http import url_has_allowed_host_and_scheme

from sable.errors import SableError
from sable.forms import kept, once
from sable.forms.edits import Stale, edit_of
from sable.forms.once import Result, Sending, Unknown, fingerprint_of
from sable.forms.stamps import Stamp, stamp_in
from sable.pages.refusals import is_for_a_script, refusal

# Signing in and out work for any account, and a repeat does no harm, so their stamps are not checked.
_DOORS = ("sign-in", "wallet-message", "wallet-sign-in", "sign-out", "admin:login", "admin:logout")
_TOLD_BY_THE_PAGE = ("deleted", "forbidden", Stale().code)
# After Back or a reload, a browser would put a form's old values beside the new page's stamp. Django's own
# templates have no place for this attribute. Users' text has its quotes escaped, so it is never matched.
_POSTS, _NOT_RESTORED = b' method="post"', b' autocomplete="off"'
_SENDING = "sable.sending"


class Forms:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.path.startswith("/v1/"):
            return self.get_response(request)
        is_posted = request.method == "POST"
        response = self.get_response(request)
        if sending := request.META.get(_SENDING):
            _settle(request, response, *sending)
        if isinstance(response, HttpResponse) and response.get("Content-Type", "").startswith("text/html"):
            response.content = response.content.replace(_POSTS, _POSTS + _NOT_RESTORED)
        if kept.kept_of(request):
            add_never_cache_headers(response)
        elif is_posted and response.status_code in (200, 400) and (edit := edit_of(request)) and edit.changes:
            response.status_code = 409
        if is_for_a_script(request) and (location := response.get("Location")):
            # A script that followed the redirect itself would use up the messages of the page there.
            return JsonResponse({"location": location}, status=409)
        return response

    def process_view(self, request: HttpRequest, *_: object) -> HttpResponse | None:
        if request.path.startswith("/v1/"):
            return None
        kept.look_up(request)
        stamp = stamp_in(request.POST)
        if stamp is None or stamp.account_id is None or _is_a_door(request):
            return None
        if request.user.pk != stamp.account_id:
            return _interrupted(request, stamp, stamp.account_id)
        sending = Sending(stamp.account_id, fingerprint_of(request))
        try:
            if result := sending.claim():
                return once.repeat(request, result, is_overtaken=sending.is_overtaken())
        except Unknown as error:
            return refusal(request, error, kept.texts_in(request.POST))
        request.META[_SENDING] = sending, stamp
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """A refused form goes back to its page. If that page is gone too, it shows what was typed."""
        if (refused := _as_refusal(error)) is None:
            return None
        if brought := kept.kept_of(request):
            return refusal(request, refused, kept.texts_in(brought.fields))
        if _SENDING not in request.META or (is_for_a_script(request) and refused.status != 409):
            return None
        return kept.send_back(request, "" if refused.code in _TOLD_BY_THE_PAGE else refused.message)


def _as_refusal(error: Exception) -> SableError | None:
    if isinstance(error, Http404) or (isinstance(error, SableError) and error.status == 404):
        message = "It was deleted elsewhere after you opened the page, so nothing was done."
        return SableError("deleted", message, status=409)
    if isinstance(error, PermissionDenied):
        return SableError("forbidden", "Your account may no longer do that, so nothing was done.", status=403)
    return error if isinstance(error, SableError) else None


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Signing in replaces the CSRF secret, so every form that was open before it ends here."""
    kept.look_up(request)
    stamp = stamp_in(request.POST)
    if reason.startswith(("Origin", "Referer")):
        message = (
            "The form did not come from this site's own address, so nothing was done. If it did, the "
            "operator should check SABLE_PUBLIC_URL."
        )
        return refusal(request, SableError("csrf_failed", message, status=403))
    expired = "That page had expired, or this browser refuses cookies, so nothing was done. Try again."
    if stamp is None:
        return refusal(request, SableError("csrf_failed", expired, status=403))
    if stamp.account_id is not None and not _is_a_door(request):
        return _interrupted(request, stamp, stamp.account_id)
    if stamp.account_id is None and request.user.is_authenticated:  # by a first click, or in another tab
        onward = request.POST.get("next", "")
        is_ours = onward.startswith("/") and url_has_allowed_host_and_scheme(onward, None)
        return redirect(onward if is_ours else "portal")
    messages.warning(request, expired)
    return redirect(stamp.page)


def _is_a_door(request: HttpRequest) -> bool:
    return request.resolver_match is not None and request.resolver_match.view_name in _DOORS


def _settle(request: HttpRequest, response: HttpResponseBase, sending: Sending, stamp: Stamp) -> None:
    if (result := once.result_of(request, response)) is None:
        sending.release()
        return
    if result.location and (edit := edit_of(request)):
        edit.note_saved(stamp)
    if stamp.kept_id:
        kept.close(stamp, Result(result.location, messages=result.messages))
    sending.finish(result)  # last, or the two writes above would look like later forms


def _interrupted(request: HttpRequest, stamp: Stamp, account_id: int) -> HttpResponse:
    """The session that was shown this form has ended."""
    is_back = request.user.pk == account_id
    try:
        result = (sending := Sending(account_id, fingerprint_of(request))).earlier_result()
    except Unknown as error:
        return refusal(request, error, kept.texts_in(request.POST))
    if result and (is_back or once.is_from_the_same_browser(request, result)):
        repeated = once.repeat(request, result, is_overtaken=sending.is_overtaken())
        return repeated or redirect(result.location)
    onward = result.location if result else kept.keep(request, stamp)
    if is_back:
        messages.info(request, "You signed in again after that page opened, so it had expired.")
        return redirect(onward)
    why = "That page was opened by another account" if request.user.pk else "Your session has ended"
    then = "That form was acted on before" if result else "Nothing was done, and what you typed is kept"
    messages.warning(request, f"{why}. {then}: sign in to go back to it.")
    in_admin = stamp.page.startswith(reverse("admin:index")) and not request.user.pk
    return redirect_to_login(onward, reverse("admin:login" if in_admin else "sign-in"))
