import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import IntegrityError, connection, transaction

from sable.accounts.models import Account, Token
from sable.db.connections import snapshot

pytestmark = [
    pytest.mark.skipif(connection.vendor != "sqlite", reason="is about SQLite"),
    pytest.mark.usefixtures("db"),
]


def write(name, inside=lambda: None):
    try:
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA busy_timeout = 0")  # so that a writer which had to try again would fail
        with transaction.atomic():
            Account.objects.create(username=name)
            inside()
    finally:
        connection.close()


def test_a_crowd_of_writers_never_meets_sqlites_own_lock():
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(write, map(str, range(64))))
    assert Account.objects.count() == 64


@pytest.mark.parametrize(
    "ending",
    [
        lambda: Account.objects.create(username="first"),
        lambda: Token.objects.create(account_id=-1),
        lambda: connection.close(),
    ],
    ids=["a statement fails", "the commit fails", "the connection closes"],
)
def test_the_next_writer_goes_on_however_a_transaction_ends(ending):
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(write, "first", ending).exception(), IntegrityError | None)
        pool.submit(write, "second").result()
    assert [account.username for account in Account.objects.all()] == ["second"]


def test_a_reader_does_not_wait_for_a_writer():
    began, finish = threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write, "first", lambda: began.set() or finish.wait(60))
        began.wait(60)
        with snapshot():
            count = Account.objects.count()
        finish.set()
    assert (count, Account.objects.count()) == (0, 1)
