"""Sign-In with Ethereum for programs."""

from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from sable.accounts import tokens, wallets
from sable.accounts.models import Token
from sable.api.bodies import Body
from sable.api.views import PublicView
from sable.canonical import timestamp
from sable.origin import site_origin


class SignInView(PublicView):
    @property
    def default_response_headers(self) -> dict[str, str]:
        return {**super().default_response_headers, "Cache-Control": "no-store"}


class NewNonce(SignInView):
    def get(self, request: Request) -> Response:
        """A nonce for one EIP-4361 message, good for ten minutes."""
        nonce = wallets.new_nonce()
        return Response({"nonce": nonce.value, "expires_at": timestamp(nonce.expires_at)})


class SignedMessage(Body):
    message = serializers.CharField(trim_whitespace=False)
    signature = serializers.CharField()


class VerifySignIn(SignInView):
    def post(self, request: Request) -> Response:
        """Exchange a signed EIP-4361 message for a session token that lasts seven days."""
        signed = SignedMessage.read(request)
        account = wallets.signed_in_account(
            signed["message"], signed["signature"], origin=site_origin(request)
        )
        expires_at = timestamp(timezone.now() + wallets.SESSION_LIFETIME)
        secret = tokens.issue(
            account, Token.Kind.SESSION, name="Wallet sign-in", lifetime=wallets.SESSION_LIFETIME
        )
        return Response({"session_token": secret, "expires_at": expires_at, "name": account.username})
