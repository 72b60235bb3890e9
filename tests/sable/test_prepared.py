from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest
from django.db import connection, transaction
from django.db.transaction import TransactionManagementError
from django.forms.models import model_to_dict
from django.utils import timezone

from catalogue.models import Route
from receipts.ledger.balances import lock_balances, save_locked
from receipts.models import Balance, LedgerEntry
from sable.accounts import tokens
from sable.accounts.models import Account, Token
from sable.db.prepared import execute, insert, prepared
from tests.factories import AccountFactory, ModelFactory

pytestmark = pytest.mark.database


def routes_of(model_id):
    return Route.objects.filter(model_id=model_id).select_related("model", "engine")


def described(route):
    return [
        model_to_dict(route),
        model_to_dict(route.engine),
        model_to_dict(route.model),
        route.model.created_at,
    ]


def test_a_prepared_query_gives_what_the_orm_gives_in_one_query(engine, django_assert_num_queries):
    ModelFactory(id="plain")
    ModelFactory(id="fussy", omit=["temperature"], is_judge=True)
    query = prepared(routes_of)
    for name, count in (("plain", 1), ("fussy", 1), ("it's 100%s", 0)):
        wanted = list(map(described, routes_of(name)))
        with django_assert_num_queries(1):
            assert list(map(described, query(name))) == wanted
        assert len(wanted) == count


def test_a_query_is_built_once_and_its_rows_are_never_kept(account):
    builds = []

    @prepared
    def standing(pk):
        builds.append(pk)
        return Account.objects.filter(pk=pk).values_list("is_active", "username")

    assert standing(account.pk) == [(True, account.username)]
    assert execute("UPDATE accounts_account SET is_active = %s WHERE id = %s", False, account.pk) == 1
    assert standing(account.pk) == [(False, account.username)]
    assert len(builds) == 1


def test_each_thread_asks_on_its_own_connection(account):
    names = prepared(lambda: Account.objects.values_list("username"))

    def elsewhere():
        try:
            return names()
        finally:
            connection.close()

    with transaction.atomic(), ThreadPoolExecutor(1) as pool:
        Account.objects.update(username="uncommitted")
        assert names() == [("uncommitted",)]
        assert pool.submit(elsewhere).result() == [(account.username,)]


def test_a_token_expires_by_the_time_of_each_call(account, monkeypatch):
    secret = tokens.issue(account, Token.Kind.SESSION, lifetime=timedelta(minutes=1))
    assert tokens.find(secret).account == account
    later = timezone.now() + timedelta(minutes=2)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert tokens.find(secret) is None


def test_a_lock_is_refused_outside_a_transaction_every_time(account):
    with transaction.atomic():
        lock_balances([account.pk])
    with pytest.raises(TransactionManagementError):
        lock_balances([account.pk])


def test_saving_a_balance_writes_every_column_of_that_row_alone(account):
    other = AccountFactory(credit=7)
    changed = Balance(account.pk, 30, 20, date(2030, 1, 1), 10)
    save_locked(changed)
    assert model_to_dict(Balance.objects.get(pk=account.pk)) == model_to_dict(changed)
    assert Balance.objects.get(pk=other.pk).balance_micro_usd == 7


def test_an_insert_stores_what_the_orm_would_however_many_rows_it_has(db):
    account, now = AccountFactory(credit=0), timezone.now()
    rows = [(account.pk, -number, None, f"it's {number}%s", now) for number in range(450)]
    keys = insert(
        LedgerEntry, columns := "account_id amount_micro_usd request_id note created_at", rows, "id"
    )
    stored = LedgerEntry.objects.filter(created_at=now).order_by("pk").values_list("pk", *columns.split())
    assert list(stored) == [(key, *row) for key, row in zip(keys, rows, strict=True)]
