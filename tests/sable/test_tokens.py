from datetime import timedelta

import pytest
from django.utils import timezone

from sable.accounts import tokens
from sable.accounts.models import Account, Token
from sable.canonical import sha256_hex
from tests.factories import ApiClient
from tests.receipts.chatting import MESSAGES

pytestmark = pytest.mark.database


@pytest.mark.parametrize(
    ("kind", "prefix"), [(Token.Kind.API_KEY, "sk-sable_"), (Token.Kind.SESSION, "sess_")]
)
def test_only_the_hash_of_a_token_is_stored(account, kind, prefix):
    secret = tokens.issue(account, kind)
    row = Token.objects.values().get()
    assert secret.startswith(prefix)
    assert row["secret_sha256"] == sha256_hex(secret)
    assert secret.removeprefix(prefix)[:16] not in str(row)
    assert tokens.find(row["secret_sha256"]) is None


@pytest.mark.parametrize(
    "end",
    [
        lambda: tokens.revoke(Token.objects.get()),
        lambda: Token.objects.update(expires_at=timezone.now()),
        lambda: Account.objects.update(is_active=False),
    ],
    ids=["revoked", "expired", "account disabled"],
)
def test_a_token_stops_working_at_once(account, end):
    api = ApiClient(account, lifetime=timedelta(days=1))
    assert api.get("/v1/credit").status_code == 200
    end()
    assert api.get("/v1/credit").json()["error"]["code"] == "invalid_token"


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer sess_unknown", "Basic abc", "Bearer é\0"])
def test_neither_a_bad_header_nor_a_portal_cookie_opens_the_api(account, client, header):
    client.force_login(account)
    response = client.get("/v1/credit", headers={"authorization": header})
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


def test_an_api_key_reads_credit_but_is_refused_where_a_session_is_needed(account):
    api = ApiClient(account, Token.Kind.API_KEY)
    assert api.get("/v1/credit").status_code == 200
    assert api.delete("/v1/provider-keys/any").json()["error"]["code"] == "session_required"


@pytest.fixture
def two_tokens(settings):
    """Or one, for an account that has never had credit."""
    settings.SABLE_ALLOWANCES = settings.SABLE_ALLOWANCES | {"TOKENS": (2, 1)}


def test_an_account_makes_only_so_many_tokens_and_a_revoked_one_makes_room(account, portal, two_tokens):
    form = {"kind": "api_key", "api_key-name": "CI"}
    tokens.issue_for_sign_in(account)
    pages = [portal.post("/portal/tokens", form) for _ in range(3)]
    assert ["secret" in page.context for page in pages] == [True, True, False]
    assert "session tokens is 2, and it has 2. Revoke 1 to make room" in pages[2].text
    tokens.revoke(account.tokens.last())
    assert "secret" in portal.post("/portal/tokens", form).context


def test_signing_in_again_and_again_ends_the_oldest_sessions_and_fills_no_table(account, two_tokens):
    made = tokens.issue(account, Token.Kind.SESSION, name="Wallet sign-in")
    secrets = [tokens.issue_for_sign_in(account) for _ in range(10)]
    assert [bool(tokens.find(secret)) for secret in (made, *secrets)] == [True] + [False] * 8 + [True] * 2
    assert account.tokens.count() == 5


def test_a_dead_token_that_has_spent_is_never_forgotten(account, api, model, two_tokens):
    assert api.post("/v1/chat/completions", {"model": "adder", "messages": MESSAGES}).status_code == 200
    tokens.revoke(spent := account.tokens.get())
    for _ in range(10):
        tokens.issue_for_sign_in(account)
    assert account.tokens.filter(pk=spent.pk).exists()
