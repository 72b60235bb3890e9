"""Holds, settlement, expiry, caps and credit in any order, against a model that is only lists and sums."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from catalogue.pricing import Price, Usage
from catalogue.targets import Target
from receipts import chains
from receipts.formats import Metered, Payer
from receipts.gateway.admit import admit
from receipts.gateway.calls import Billing, Call
from receipts.gateway.settle import Ending, settle
from receipts.keys import ensure_keys
from receipts.ledger.balances import add_credit, balance_of
from receipts.ledger.books import check_books
from receipts.models import Hold, Receipt
from sable.accounts import tokens
from sable.accounts.models import Token
from sable.errors import CallFailed, SableError
from tests.conftest import wipe_database
from tests.factories import AccountFactory

pytestmark = pytest.mark.database

TARGET = Target("model", "Model", (), Price(0, 0, 1_000_000, 0))  # one micro-USD a token
HOLD_LIFE = timedelta(minutes=3)
accounts, amounts = st.integers(0, 1), st.integers(0, 40)
caps = st.none() | st.integers(0, 90)


@dataclass
class Entry:
    call: Call
    account: object
    key: object
    expires_at: datetime
    is_live: bool = True
    charge: int | None = None
    month: tuple | None = None


class Ledger(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        wipe_database()
        ensure_keys()
        self.now = datetime(2030, 12, 31, 23, 55, tzinfo=UTC)
        self.accounts = [AccountFactory(credit=100) for _ in range(2)]
        self.key = tokens.find(tokens.issue(self.accounts[0], Token.Kind.API_KEY))
        self.credit = dict.fromkeys(self.accounts, 100)
        self.entries = []

    @property
    def month(self):
        return self.now.year, self.now.month

    def of(self, owner):
        return [entry for entry in self.entries if owner in (entry.account, entry.key)]

    def held(self, owner):
        return sum(entry.call.held_micro_usd for entry in self.of(owner) if entry.is_live)

    def balance(self, account):
        return self.credit[account] - sum(entry.charge or 0 for entry in self.of(account))

    def overdrawn(self, account, key):
        """The limits that the model's holds pass."""
        passed = {"insufficient_credit"} if self.held(account) > self.balance(account) else set()
        for owner in filter(None, (account, key)):
            spent = sum(entry.charge for entry in self.of(owner) if entry.month == self.month)
            cap = owner.monthly_cap_micro_usd
            if cap == 0 or (cap and spent + self.held(owner) > cap):
                passed.add("cap_exceeded")
        return passed

    @rule(groups=st.lists(st.lists(st.tuples(accounts, amounts), min_size=1, max_size=2), max_size=3))
    def hold_a_window(self, groups):
        self.hold(groups, None)

    @rule(amount=amounts)
    def hold_with_the_key(self, amount):
        self.hold([[(0, amount)]], self.key)

    def hold(self, wanted, key):
        expires_at = self.now + HOLD_LIFE
        groups = [[self.entry(self.accounts[i], n, key, expires_at) for i, n in group] for group in wanted]
        calls = [[entry.call for entry in group] for group in groups]
        count, refusal = admit(calls, self.now, token=key, expires_at=expires_at)
        for index, group in enumerate(groups):
            self.entries += group
            if reasons := set().union(*(self.overdrawn(entry.account, key) for entry in group)):
                del self.entries[-len(group) :]
                assert (count, refusal.code in reasons) == (index, True)
                return
        assert (count, refusal) == (len(groups), None)

    @staticmethod
    def entry(account, amount, key, expires_at):
        return Entry(
            Call(Billing(TARGET, account.pk, Payer.CREDITS), amount, 1, ()), account, key, expires_at
        )

    @precondition(lambda self: any(entry.is_live for entry in self.entries))
    @rule(data=st.data())
    def settle_some(self, data):
        live = [entry for entry in self.entries if entry.is_live]
        chosen = [live[i] for i in data.draw(st.sets(st.integers(0, len(live) - 1), min_size=1, max_size=3))]
        used = [data.draw(amounts | st.none()) for _ in chosen]
        settle(list(map(ending, chosen, used)), self.now)
        for entry, count in zip(chosen, used, strict=True):
            entry.is_live = False
            if count is not None:
                entry.charge, entry.month = min(count, entry.call.held_micro_usd), self.month

    def ended(self):
        return [entry for entry in self.entries if entry.call.held_micro_usd and not entry.is_live]

    @precondition(ended)
    @rule(data=st.data())
    def end_a_hold_again(self, data):
        entry = self.ended()[data.draw(st.integers(0, len(self.ended()) - 1))]
        assert settle([ending(entry, None)], self.now) == []
        with pytest.raises(CallFailed):
            settle([ending(entry, 1)], self.now)

    @rule(minutes=st.sampled_from([1, 3, 4, 60 * 24 * 20]), sweep=st.booleans())
    def wait(self, minutes, sweep):
        self.now += timedelta(minutes=minutes)
        if sweep:
            chains.expire_holds(self.now)
            for entry in self.entries:
                entry.is_live &= entry.expires_at >= self.now

    @rule(index=st.integers(0, 2), cap=caps)
    def set_a_cap(self, index, cap):
        owner = [*self.accounts, self.key][index]
        owner.monthly_cap_micro_usd = cap
        owner.save()

    @rule(index=accounts, amount=st.integers(-120, 60))
    def change_credit(self, index, amount):
        account = self.accounts[index]
        if self.balance(account) + amount < self.held(account):
            with pytest.raises(SableError):
                add_credit(account, amount)
        else:
            add_credit(account, amount)
            self.credit[account] += amount

    @invariant()
    def balances_match_the_model(self):
        for account in self.accounts:
            row = balance_of(account)
            assert (row.balance_micro_usd, row.held_micro_usd) == (self.balance(account), self.held(account))

    def teardown(self):
        charges = {entry.call.request_id: entry.charge for entry in self.entries if entry.charge is not None}
        assert {row.request_id: row.facts["cost_micro_usd"] for row in Receipt.objects.all()} == charges
        chains.expire_holds(self.now + 2 * HOLD_LIFE)
        assert (check_books(), Hold.objects.count()) == ([], 0)


def ending(entry, token_count):
    call = entry.call
    if token_count is None:
        return Ending(call)
    facts = ("model", "engine", "served", "stop", 1, Usage(1, token_count), TARGET.price)
    return Ending(call, Metered(call.request_id, *facts, call.held_micro_usd, Payer.CREDITS))


def test_the_ledger_follows_a_simple_model(db):
    run_state_machine_as_test(Ledger, settings=settings(max_examples=30, stateful_step_count=40))
