from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import requests
from axes.models import AccessAttempt
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.utils import timezone
from eth_account import Account as Key
from playwright.sync_api import expect

from sable.accounts.models import Account, Nonce, Token
from tests.factories import AccountFactory, ApiClient
from tests.sable.siwe_messages import write_message
from tests.wallet import install_wallet, sign

HOST = "127.0.0.1:8123"
PASSWORD = "a long enough password"
pytestmark = [pytest.mark.database, pytest.mark.usefixtures("db")]


@pytest.fixture
def key():
    return Key.create()


@pytest.fixture
def member():
    account = AccountFactory(username="member", is_staff=True)
    account.set_password(PASSWORD)
    account.save()
    return account


def signed(key, **changes):
    fields = {"domain": HOST, "address": key.address, "uri": f"http://{HOST}", "issued_at": timezone.now()}
    nonce = ApiClient().get("/v1/auth/nonce").json()["nonce"]
    message = write_message(**fields | {"nonce": nonce} | changes)
    return {"message": message, "signature": sign(key, message)}


def verify(body):
    return ApiClient().post("/v1/auth/verify", body, headers={"host": HOST})


def test_a_new_wallet_gets_an_account_with_no_credit_and_a_token_that_expires(key, client):
    response = verify(signed(key))
    assert response["Cache-Control"] == "no-store"
    bearer = {"authorization": f"Bearer {response.json()['session_token']}"}
    assert client.get("/v1/credit", headers=bearer).json()["balance_micro_usd"] == 0
    token = Token.objects.get()
    assert (token.account.username, token.account.has_usable_password()) == (key.address, False)
    assert token.expires_at <= timezone.now() + timedelta(days=7)


def test_a_server_that_has_checked_a_wallet_still_survives_deep_json(key, deployment):
    deployment.sable("init")
    deployment.serve("--web-only")
    nonce, url = deployment.get("/v1/auth/nonce").json()["nonce"], f"{deployment.url}/v1/auth/verify"
    body = signed(key, nonce=nonce, domain=deployment.url.removeprefix("http://"))
    assert requests.post(url, json=body, timeout=60).status_code == 200
    headers = {"content-type": "application/json"}
    assert requests.post(url, "[" * 1_000_000, headers=headers, timeout=60).status_code == 400


def test_a_wallet_comes_back_to_the_same_account(key):
    assert verify(signed(key)).json()["name"] == verify(signed(key)).json()["name"]
    assert Account.objects.count() == 1


def test_the_operator_can_fund_a_wallet_by_its_address_in_any_case(key):
    verify(signed(key))
    call_command("account", key.address.lower(), "--credit-usd", "1")
    assert Account.objects.get().balance.balance_micro_usd == 1_000_000


def test_a_wallet_never_opens_a_password_account_that_has_its_name(key):
    namesake = AccountFactory(username=key.address)
    assert verify(signed(key)).status_code == 200
    assert Token.objects.get().account != namesake


def test_a_signature_sent_many_times_at_once_signs_in_once(key):
    def send(body):
        try:
            return verify(body).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(send, [signed(key)] * 6)) == [200, 401, 401, 401, 401, 401]


@pytest.mark.parametrize(
    "changes",
    [
        {"domain": "127.0.0.1:8124"},
        {"domain": "127.0.0.1"},
        {"scheme": "https"},
        {"nonce": "neverissued"},
        {"address": "0x" + "1" * 40},
        {"expiration_time": timezone.now() - timedelta(seconds=1)},
    ],
)
def test_a_message_for_another_site_nonce_address_or_time_is_refused(key, changes):
    response = verify(signed(key, **changes))
    assert (response.status_code, response.json()["error"]["code"]) == (401, "invalid_sign_in")
    assert not Account.objects.exists()


def test_an_old_nonce_is_refused_and_then_swept_away(key):
    body = signed(key)
    Nonce.objects.update(expires_at=timezone.now())
    assert verify(body).status_code == 401
    signed(key)
    assert Nonce.objects.count() == 1


def test_the_public_url_decides_the_domain_whatever_the_request_says(key, settings):
    settings.SABLE_PUBLIC_URL = "https://sable.example.org:443"
    assert verify(signed(key)).status_code == 401
    assert verify(signed(key, domain="sable.example.org")).status_code == 200


def test_a_disabled_account_cannot_sign_in_with_its_wallet(key):
    AccountFactory(wallet=key.address, is_active=False)
    assert verify(signed(key)).status_code == 403
    assert not Token.objects.exists()


@pytest.mark.parametrize(
    "body", [{}, {"message": "hello", "signature": "0x"}, {"message": ["\0"], "signature": None}]
)
def test_a_malformed_sign_in_is_a_400(body):
    assert verify(body).status_code == 400


@pytest.mark.parametrize(("wanted", "reached"), [("/portal/credit",) * 2, ("//example.org/", "/portal")])
def test_signing_in_goes_on_only_to_a_page_of_this_site(member, key, wanted, reached):
    by_password = {"username": "member", "password": PASSWORD, "next": wanted}
    assert Client().post("/portal/sign-in", by_password).url == reached
    by_wallet = signed(key) | {"next": wanted}
    assert Client().post("/portal/sign-in/wallet", by_wallet, headers={"host": HOST}).url == reached


def test_a_refused_wallet_returns_to_the_page_with_the_reason(key, client):
    response = client.post("/portal/sign-in/wallet", signed(key), follow=True)
    assert "signs in to another site" in response.text
    assert "_auth_user_id" not in client.session


@pytest.mark.parametrize("path", ["sign-in", "sign-in/message", "sign-in/wallet", "sign-out", "password"])
def test_another_site_cannot_post_a_sign_in_form(path):
    assert Client(enforce_csrf_checks=True).post(f"/portal/{path}").status_code == 403


@pytest.mark.parametrize("path", ["/portal/sign-in", "/admin/login/"])
def test_five_wrong_passwords_lock_out_even_the_right_one_until_the_wait_is_over(member, client, path):
    tries = [client.post(path, {"username": "member", "password": "wrong"}) for _ in range(5)]
    assert [response.status_code for response in tries] == [200, 200, 200, 200, 429]
    right = {"username": "member", "password": PASSWORD}
    assert "Too many wrong passwords" in client.post(path, right).text
    assert "_auth_user_id" not in client.session
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert client.post(path, right).status_code == 302


def test_a_gateway_that_forwards_a_port_does_not_defeat_the_lock_out(member, client, settings):
    settings.SABLE_PROXY_COUNT = 1

    def attempt(password, address):
        form = {"username": "member", "password": password}
        return client.post("/portal/sign-in", form, headers={"x-forwarded-for": address}).status_code

    assert [attempt("wrong", f"192.0.2.1:{50000 + n}") for n in range(5)] == [200, 200, 200, 200, 429]
    assert AccessAttempt.objects.get().ip_address == "192.0.2.1"
    assert (attempt(PASSWORD, "192.0.2.1:1"), attempt(PASSWORD, "192.0.2.2:1")) == (429, 302)


def test_one_address_makes_only_so_many_accounts_and_can_still_sign_in_to_them(key, settings):
    settings.SABLE_NEW_ACCOUNT_RATE = (1, 10**9)
    assert [verify(signed(each)).status_code for each in (key, Key.create(), key)] == [200, 429, 200]
    assert Account.objects.count() == 1


@pytest.mark.parametrize("field", ["username", "password", "next"])
def test_a_nul_in_the_sign_in_form_is_not_a_server_error(client, field):
    form = {"username": "member", "password": "wrong"} | {field: "a\0b"}
    assert client.post("/portal/sign-in", form).status_code in (200, 400)


def test_changing_the_password_signs_other_browsers_out(member, client):
    other = Client()
    for browser in (client, other):
        browser.post("/portal/sign-in", {"username": "member", "password": PASSWORD})
    form = {
        "old_password": PASSWORD,
        "new_password1": "quite another one",
        "new_password2": "quite another one",
    }
    assert "Your password is changed" in client.post("/portal/password", form, follow=True).text
    assert other.get("/portal/password").url == "/portal/sign-in?next=/portal/password"


@pytest.mark.services
def test_a_browser_signs_in_with_a_wallet_and_out_again(live_server, page):
    address = install_wallet(page)
    page.goto(f"{live_server.url}/portal/password")
    page.get_by_role("button", name="Sign in with a wallet").click()
    expect(page.get_by_text("it signs in with its wallet")).to_be_visible()
    assert Account.objects.get().wallet == address
    page.get_by_role("button", name="Sign out").click()
    page.goto(f"{live_server.url}/portal/password")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.mark.services
def test_a_browser_with_no_wallet_is_told_so(live_server, page):
    page.goto(f"{live_server.url}/portal/sign-in")
    page.get_by_role("button", name="Sign in with a wallet").click()
    expect(page.get_by_role("alert")).to_contain_text("No wallet was found")
