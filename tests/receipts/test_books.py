"""`sable check_books` on books that were tampered with."""

import json
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import IntegrityError
from django.db.models import F
from django.utils import timezone

from receipts.models import Balance, Chain, Hold, LedgerEntry, Receipt
from tests.factories import publish_suite, run_pass
from tests.guards import guards_lifted
from tests.receipts.chatting import ask

pytestmark = pytest.mark.database


@pytest.fixture(autouse=True)
def some_spending(model, house, api):
    publish_suite(roster=["adder"])
    run_pass()
    ask(api)


def findings(capsys, exit_code):
    try:
        call_command("check_books", "--json")
    except SystemExit as stop:
        assert stop.code == exit_code  # noqa: PT017
    else:
        assert exit_code == 0
    report = json.loads(capsys.readouterr().out)
    assert report["ok"] == (exit_code == 0)
    return {finding["code"] for finding in report["findings"]}


def chat_receipt():
    return Receipt.objects.filter(chain=None)


def chat_charge():
    return LedgerEntry.objects.filter(request_id=chat_receipt().get().request_id)


def hold(*, counted=True, minutes=5, **fields):
    account = chat_receipt().get().account
    usual = {"request_id": "req_1", "expires_at": timezone.now() + timedelta(minutes=minutes)}
    Hold.objects.create(account=account, amount_micro_usd=7, **usual | fields)
    Balance.objects.filter(account=account).update(held_micro_usd=7 * counted)


FAULTS = [
    (lambda: Balance.objects.update(balance_micro_usd=F("balance_micro_usd") + 1), {"balance_mismatch"}),
    (lambda: Balance.objects.all().delete(), {"balance_mismatch"}),
    (lambda: Balance.objects.update(held_micro_usd=1), {"held_mismatch"}),
    (lambda: hold(counted=False, minutes=-5), {"held_mismatch"}),
    (lambda: chat_charge().update(amount_micro_usd=-1), {"balance_mismatch", "charge_mismatch"}),
    (lambda: chat_charge().update(request_id=None), {"charge_mismatch"}),
    (lambda: chat_receipt().update(account=Chain.objects.get().account), {"charge_mismatch"}),
    (lambda: chat_receipt().delete(), {"charge_without_receipt"}),
    (lambda: chat_receipt().update(payload="[]"), {"receipt_unreadable"}),
    (lambda: Chain.objects.update(cost_micro_usd=1), {"chain_mismatch"}),
    (lambda: Receipt.objects.filter(seq=2).delete(), {"chain_mismatch", "charge_without_receipt"}),
    (lambda: hold(request_id=chat_receipt().get().request_id), {"hold_left"}),
    (lambda: hold(chain=Chain.objects.get(), expires_at=None), {"hold_left"}),
    (lambda: hold(expires_at=None), {"hold_left"}),
]


@pytest.mark.parametrize(("stage", "codes"), FAULTS)
def test_each_kind_of_fault_is_named_and_exits_1(capsys, stage, codes):
    with guards_lifted():
        stage()
    assert findings(capsys, 1) == codes


@pytest.mark.parametrize(("minutes", "left"), [(5, 1), (-5, 0)])
def test_honest_books_balance_and_only_an_expired_hold_is_returned(capsys, minutes, left):
    hold(minutes=minutes)
    assert (findings(capsys, 0), Hold.objects.count()) == (set(), left)


@pytest.mark.parametrize("held", [-1, 10**12])
def test_the_database_keeps_what_is_held_within_the_balance(held):
    with pytest.raises(IntegrityError):
        Balance.objects.update(held_micro_usd=held)
