from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group
from django.db import connection

from receipts.ledger.balances import balance_of
from sable.accounts import tokens
from sable.accounts.models import Account, Token
from tests.admin.browsing import Visitor, errors

pytestmark = pytest.mark.database


def page_of(account, page="change"):
    return f"/admin/accounts/account/{account.pk}/{page}/"


def test_joining_the_authors_group_is_enough_to_reach_the_admin(operator, client):
    password, group = "a long pass phrase", Group.objects.get(name="authors")
    new = {"username": "writer", "password1": password, "password2": password, "groups": group.pk}
    assert errors(operator.submit("/admin/accounts/account/add/", new)) == {}
    client.post("/admin/login/", {"username": "writer", "password": password})
    assert client.get("/admin/arena/suite/add/").status_code == 200
    operator.submit(page_of(Account.objects.get(username="writer")), groups=[])
    assert client.get("/admin/").status_code == 302


def test_credit_is_added_and_taken_back_through_the_ledger(operator, account):
    operator.submit(page_of(account, "credit"), amount="2.50", note="Welcome")
    page = operator.submit(page_of(account, "credit"), direction="-1", amount="0.000001", note="Oops")
    entries = account.ledger.order_by("pk").values_list("amount_micro_usd", "note")
    assert list(entries)[1:] == [(2_500_000, "Welcome"), (-1, "Oops")]
    assert "$12.499999" in page.text


@pytest.mark.parametrize("amount", ["10.01", "0", "-1", "1e3", ""])
def test_a_wrong_amount_moves_nothing(operator, account, amount):
    page = operator.submit(page_of(account, "credit"), direction="-1", amount=amount, note="Back")
    assert list(errors(page)) == ["amount"]
    assert balance_of(account).balance_micro_usd == 10_000_000


def test_a_form_that_is_sent_many_times_credits_once(operator, account):
    path = page_of(account, "credit")
    form = operator.form(path) | {"amount": "1", "note": "Once"}

    def send(visitor):
        with connection.temporary_connection():
            return visitor.post(path, form).status_code

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(send, [Visitor(operator.account) for _ in range(4)])) == {302}
    assert "acted on once" in operator.post(path, form, follow=True).text
    assert balance_of(account).balance_micro_usd == 11_000_000


def test_of_several_credit_pages_that_are_sent_together_only_one_is_saved(operator, account):
    path = page_of(account, "credit")
    forms = [operator.form(path) | {"amount": "1", "note": f"Tab {tab}"} for tab in range(4)]

    def send(visitor, form):
        with connection.temporary_connection():
            return visitor.post(path, form).status_code

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(send, [Visitor(operator.account) for _ in forms], forms)) == [
            302,
            409,
            409,
            409,
        ]
    assert balance_of(account).balance_micro_usd == 11_000_000


def test_credit_that_is_posted_with_no_stamp_is_added_each_time(operator, account):
    for _ in range(2):
        operator.post(page_of(account, "credit"), {"direction": "1", "amount": "1", "note": "Script"})
    assert balance_of(account).balance_micro_usd == 12_000_000


@pytest.mark.parametrize(("typed", "stored"), [("1.5", 1_500_000), ("0", 0), ("", None)])
def test_a_cap_is_typed_in_dollars_and_a_name_can_be_withdrawn(operator, account, typed, stored):
    operator.submit(page_of(account), monthly_cap_micro_usd=typed, name_withdrawn="on")
    operator.submit(page_of(account))
    account.refresh_from_db()
    assert (account.monthly_cap_micro_usd, account.public_name) == (stored, None)


def test_the_house_keeps_its_name_and_no_account_is_deleted(operator, house):
    assert errors(operator.submit(page_of(house), username="renamed")) == {}
    assert operator.post(page_of(house, "delete"), {"post": "yes"}).status_code == 403
    assert Account.objects.get(pk=house.pk).username == "house"


def test_operators_cannot_lock_themselves_out(operator):
    operator.submit(page_of(operator.account), is_superuser=[], is_active=[])
    assert operator.get("/admin/accounts/account/").status_code == 200


def test_a_token_can_be_capped_and_revoked_but_not_read(operator, account):
    secret = tokens.issue(account, Token.Kind.API_KEY)
    token = tokens.find(secret)
    path = f"/admin/accounts/token/{token.pk}/change/"
    shown = operator.get(path).text + operator.submit(path, monthly_cap_micro_usd="3").text
    assert secret not in shown
    assert token.secret_sha256 not in shown
    assert tokens.find(secret).monthly_cap_micro_usd == 3_000_000
    operator.post("/admin/accounts/token/", {"action": "revoke", "_selected_action": token.pk})
    assert tokens.find(secret) is None


def test_a_session_token_is_offered_no_cap_since_its_runs_would_not_meet_it(operator, account):
    token = tokens.find(tokens.issue(account, Token.Kind.SESSION))
    path = f"/admin/accounts/token/{token.pk}/change/"
    assert "monthly_cap_micro_usd" not in operator.get(path).text
    operator.post(path, {"monthly_cap_micro_usd": "0"})
    token.refresh_from_db()
    assert token.monthly_cap_micro_usd is None
