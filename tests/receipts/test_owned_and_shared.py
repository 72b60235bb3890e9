"""Who may read a receipt, through the API and on the pages, and the portal's credit and tokens."""

import html
import re
import shutil
import subprocess

import pytest
from django.contrib.sessions.models import Session

from receipts import keys
from receipts.models import Receipt
from sable.accounts.models import Token
from sable.canonical import to_base64url
from tests.factories import AccountFactory, ApiClient, portal_for, publish_suite, run_pass
from tests.guards import guards_lifted
from tests.needs import require

pytestmark = pytest.mark.database

CHAT = {"model": "adder", "messages": [{"role": "user", "content": "1 + 1"}], "max_tokens": 16}


def text_of(response, element_id):
    return html.unescape(re.search(f'id="{element_id}">(.*?)<', response.text, re.DOTALL)[1])


@pytest.fixture
def browser(account):
    return portal_for(account)


@pytest.fixture
def receipt(api, model):
    assert api.post("/v1/chat/completions", CHAT).status_code == 200
    return Receipt.objects.get()


def test_the_owner_reads_their_credit_and_receipts(api, receipt):
    assert api.get("/v1/credit").json() == {"balance_micro_usd": 9_999_950, "held_micro_usd": 0}
    [listed] = api.get("/v1/receipts").json()["data"]
    assert listed["payload"]["cost_micro_usd"] == 50
    assert api.get(f"/v1/receipts/{receipt}").json() == listed | {"shared": False, "shared_url": None}


def test_an_outsider_finds_no_private_receipt_and_cannot_share_it(receipt, public, browser):
    outsider = AccountFactory(is_staff=True)
    their_api, their_browser = ApiClient(outsider), portal_for(outsider)
    answers = [
        their_api.get(f"/v1/receipts/{receipt}"),
        their_api.post(f"/v1/receipts/{receipt}/share"),
        their_browser.post(f"/portal/receipts/{receipt}/share"),
        their_browser.get(f"/receipts/{receipt}"),
        public.get(f"/receipts/{receipt}"),
        public.get(f"/v1/receipts/shared/{receipt}"),
    ]
    assert [answer.status_code for answer in answers] == [404] * 6
    assert their_api.get("/v1/receipts").json()["data"] == []
    for path in ("/portal/receipts", "/portal/credit"):
        assert str(receipt) in browser.get(path).text
        assert str(receipt) not in their_browser.get(path).text
    assert "Private" in browser.get(f"/receipts/{receipt}").text


@pytest.mark.parametrize(("caller", "section"), [("api", "v1"), ("browser", "portal")])
def test_a_shared_receipt_is_public_however_often_it_is_shared(receipt, public, request, caller, section):
    for _ in range(2):
        assert request.getfixturevalue(caller).post(f"/{section}/receipts/{receipt}/share").status_code < 400
    assert public.get(f"/v1/receipts/shared/{receipt}").json()["payload"] == receipt.facts
    assert text_of(public.get(f"/receipts/{receipt}"), "signed") == receipt.payload


def test_a_public_runs_receipts_are_public_but_its_chain_is_the_owners(model, house, api, public):
    publish_suite(roster=["adder"])
    [run] = run_pass()
    chain = ApiClient(house).get(f"/v1/chains/{run.chain_id}").json()
    assert (chain["length"], chain["closed"], chain["head"]) == (3, True, run.chain.head)
    assert f'href="/arena/runs/{run.id}"' in public.get(f"/receipts/{chain['receipt_ids'][0]}").text
    assert api.get(f"/v1/chains/{run.chain_id}").status_code == 404


def test_verify_accepts_a_receipt_of_an_old_key_and_names_what_is_wrong_with_others(receipt, public):
    def reason(**changes):
        return public.post("/v1/receipts/verify", receipt.envelope | changes).json()["reason"]

    keys.rotate_key()
    assert len(public.get("/v1/receipts/pubkey").json()["keys"]) == 2
    assert reason() is None
    assert reason(receipt=to_base64url(receipt.payload.replace("adder", "other").encode())) == "bad_signature"
    assert reason(signature="") == "bad_signature"
    assert reason(receipt=to_base64url(b'{"key_id":"nobody"}')) == "unknown_key"
    assert reason(receipt="not base64!") == "malformed"


def test_the_commands_on_the_page_verify_the_receipt_with_openssl(receipt, browser, tmp_path):
    version = shutil.which("openssl") and subprocess.check_output(["openssl", "version"], text=True)
    require(version and not version.startswith(("LibreSSL", "OpenSSL 1")), "OpenSSL 3")
    keys.rotate_key()
    commands = text_of(browser.get(f"/receipts/{receipt}"), "commands")
    assert b"Verified Successfully" in subprocess.check_output(["sh", "-ec", commands], cwd=tmp_path)
    assert (tmp_path / "receipt.json").read_text() == receipt.payload
    (tmp_path / "receipt.json").write_text(receipt.payload.replace("adder", "other"))
    assert subprocess.run(["sh", "-c", commands.splitlines()[-1]], cwd=tmp_path).returncode == 1


def test_a_receipt_changed_in_the_database_shows_no_facts(receipt, browser):
    with guards_lifted():
        Receipt.objects.update(payload=receipt.payload.replace("adder", "other"))
    page = browser.get(f"/receipts/{receipt}").text
    assert "Signature not valid" in page
    assert "The cost" not in page


@pytest.mark.parametrize("path", ["/portal/credit", "/portal/receipts", "/portal/tokens"])
def test_the_portal_sends_a_stranger_to_sign_in(db, client, path):
    assert client.get(path).url == f"/portal/sign-in?next={path}"


def test_the_credit_page_says_what_to_do_with_no_credit_or_a_reached_cap(db):
    assert "--credit-usd" in portal_for(AccountFactory(credit=0)).get("/portal/credit").text
    capped = portal_for(AccountFactory(monthly_cap_micro_usd=0))
    assert "reached your monthly cap" in capped.get("/portal/credit").text


def test_a_new_key_is_shown_once_and_its_cap_and_spend_are_real(browser, model):
    form = {"kind": "api_key", "api_key-name": "<b>mine</b>", "api_key-monthly_cap": "0.001"}
    created = browser.post("/portal/tokens", form)
    secret = text_of(created, "secret")
    assert "no-store" in created["Cache-Control"]
    assert secret not in str([session.get_decoded() for session in Session.objects.all()])

    def chat(**changes):
        bearer = {"authorization": f"Bearer {secret}"}
        return ApiClient().post("/v1/chat/completions", CHAT | changes, headers=bearer).status_code

    assert [chat(), chat(max_tokens=1000)] == [200, 402]
    page = browser.get("/portal/tokens").text
    assert all(part in page for part in ("$0.00005", "of $0.001", "&lt;b&gt;mine"))
    assert secret not in page


@pytest.mark.parametrize(("name", "cap"), [("", ""), ("a\0", ""), ("a", "-1"), ("a", "1,5"), ("a" * 101, "")])
def test_a_wrong_key_form_issues_nothing(browser, name, cap):
    form = {"kind": "api_key", "api_key-name": name, "api_key-monthly_cap": cap}
    assert "errorlist" in browser.post("/portal/tokens", form).text
    assert not Token.objects.exists()


def test_a_session_token_works_until_its_owner_and_nobody_else_revokes_it(browser, public):
    created = browser.post("/portal/tokens", {"kind": "session", "session-name": "CI", "session-days": "30"})
    bearer, token = {"authorization": f"Bearer {text_of(created, 'secret')}"}, Token.objects.get()
    assert (token.kind, round((token.expires_at - token.created_at).total_seconds() / 86400)) == (
        "session",
        30,
    )
    outsider = portal_for(AccountFactory())
    assert token.hint not in outsider.get("/portal/tokens").text
    assert outsider.post(f"/portal/tokens/{token.pk}/revoke").status_code == 404
    assert public.get("/v1/credit", headers=bearer).status_code == 200
    assert token.hint not in browser.post(f"/portal/tokens/{token.pk}/revoke", follow=True).text
    assert public.get("/v1/credit", headers=bearer).status_code == 401
