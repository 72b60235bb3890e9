"""Sign-In with Ethereum for programs."""

from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from typing_extensions import TypedDict

from sable.accounts import tokens, wallets
from sable.api.answers import Answer
from sable.api.bodies import Body
from sable.api.json_types import Time
from sable.api.views import PublicView
from sable.canonical import timestamp
from sable.web.origin import site_origin
from sable.web.rates import caller_address, count_sign_in


class SignInView(PublicView):
    extra_headers = PublicView.extra_headers | {"Cache-Control": "no-store"}

    def check_throttles(self, request: Request) -> None:
        count_sign_in(request)


class NonceDocument(TypedDict):
    nonce: str
    expires_at: Time


class NewNonce(SignInView):
    def get(self, request: Request) -> Answer[NonceDocument]:
        """A nonce for one EIP-4361 message, good for ten minutes."""
        nonce = wallets.new_nonce()
        return Answer({"nonce": nonce.value, "expires_at": timestamp(nonce.expires_at)})


class SignedMessage(Body):
    message = serializers.CharField(trim_whitespace=False)
    signature = serializers.CharField()


class SessionDocument(TypedDict):
    session_token: str
    expires_at: Time
    name: str


class VerifySignIn(SignInView):
    body = SignedMessage

    def post(self, request: Request) -> Answer[SessionDocument]:
        """Exchange a signed EIP-4361 message for a session token that lasts seven days."""
        signed = self.body.read(request)
        account = wallets.signed_in_account(
            signed["message"],
            signed["signature"],
            origin=site_origin(request),
            caller=caller_address(request),
        )
        expires_at = timestamp(timezone.now() + tokens.SIGN_IN_LIFETIME)
        secret = tokens.issue_for_sign_in(account)
        return Answer({"session_token": secret, "expires_at": expires_at, "name": account.username})
