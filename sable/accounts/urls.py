from django.contrib.auth.views import LogoutView
from django.urls import path
from django.views.generic import RedirectView

from sable.accounts.api import sign_in as sign_in_api
from sable.accounts.pages import sign_in

urlpatterns = [
    path("v1/auth/nonce", sign_in_api.NewNonce.as_view(), name="api-nonce"),
    path("v1/auth/verify", sign_in_api.VerifySignIn.as_view(), name="api-sign-in"),
    path("portal", RedirectView.as_view(pattern_name="eval-suites"), name="portal"),
    path("portal/sign-in", sign_in.SignIn.as_view(), name="sign-in"),
    path("portal/sign-in/message", sign_in.wallet_message, name="wallet-message"),
    path("portal/sign-in/wallet", sign_in.WalletSignIn.as_view(), name="wallet-sign-in"),
    path("portal/sign-out", LogoutView.as_view(), name="sign-out"),
    path("portal/password", sign_in.ChangePassword.as_view(), name="password"),
]
