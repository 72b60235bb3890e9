"""Signing in to the portal, which gives the browser a session cookie."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth import views as auth_views
from django.contrib.messages.views import SuccessMessageMixin
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, resolve_url
from django.urls import reverse_lazy
from django.views import View
from django.views.decorators.http import require_POST

from sable.accounts import wallets
from sable.errors import SableError
from sable.pages.refusals import error_document
from sable.reading.fields import plain_line_ends
from sable.web.origin import site_origin
from sable.web.rates import caller_address, count_sign_in


class SignIn(auth_views.LoginView):
    template_name = "accounts/sign_in.html"

    def post(self, request: HttpRequest, *args: str, **kwargs: Any) -> HttpResponse:
        count_sign_in(request)
        SessionStore.clear_expired()  # Django leaves this to a job that nobody sets up
        return super().post(request, *args, **kwargs)


@require_POST
def wallet_message(request: HttpRequest) -> JsonResponse:
    """The server writes the message, because its checksum needs Keccak, which browsers lack."""
    chain_id = request.POST.get("chain_id", "")
    try:
        count_sign_in(request)
        message = wallets.message_to_sign(
            request.POST.get("address", ""),
            origin=site_origin(request),
            chain_id=int(chain_id) if chain_id.isdecimal() and len(chain_id) <= 78 else 1,
        )
    except SableError as error:
        return JsonResponse(error_document(error), status=error.status)
    return JsonResponse({"message": message})


class WalletSignIn(auth_views.RedirectURLMixin, View):
    def get_default_redirect_url(self) -> str:
        return resolve_url(settings.LOGIN_REDIRECT_URL)

    def post(self, request: HttpRequest) -> HttpResponse:
        count_sign_in(request)
        message = plain_line_ends(request.POST.get("message", ""))
        try:
            account = wallets.signed_in_account(
                message,
                request.POST.get("signature", ""),
                origin=site_origin(request),
                caller=caller_address(request),
            )
        except SableError as error:
            messages.error(request, error.message)
            return auth_views.redirect_to_login(self.get_success_url())
        SessionStore.clear_expired()
        login(request, account, backend="django.contrib.auth.backends.ModelBackend")
        return redirect(self.get_success_url())


class ChangePassword(SuccessMessageMixin, auth_views.PasswordChangeView):  # type: ignore[type-arg]
    template_name = "accounts/password.html"
    success_url = reverse_lazy("password")
    success_message = "Your password is changed, and your other browsers are signed out."
