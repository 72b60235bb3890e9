"""What the deployment's database holds, read with plain SQL so that none of Sable's code has a say."""

import json
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import psycopg

_RUN = "r.id, r.ending, r.error_class, r.passed, c.cost_micro_usd, r.ran_at, c.lease_until"
_CHAIN = "JOIN receipts_chain c ON c.id = r.chain_id"
_RUNS = f"""
    SELECT s.name, s.name, FALSE, {_RUN} FROM evals_run r {_CHAIN} JOIN evals_suite s ON s.id = r.suite_id
    UNION ALL
    SELECT s.slug, k.text, p.slot IS NOT NULL, {_RUN} FROM arena_run r {_CHAIN}
    JOIN arena_suite s ON s.id = r.suite_id
    LEFT JOIN evals_skill k ON k.sha256 = r.skill_id LEFT JOIN arena_pass p ON p.id = r.house_pass_id
"""
_CHARGES = """
    SELECT request_id, username, -amount_micro_usd FROM receipts_ledgerentry e
    JOIN accounts_account a ON a.id = e.account_id WHERE request_id IS NOT NULL
"""
_BALANCES = """
    SELECT username, balance_micro_usd, held_micro_usd FROM receipts_balance b
    JOIN accounts_account a ON a.id = b.account_id
"""
_LAPSING = """
    SELECT h.request_id, h.chain_id FROM receipts_hold h LEFT JOIN receipts_chain c ON c.id = h.chain_id
    WHERE coalesce(h.expires_at, c.lease_until) < '{:%Y-%m-%d %H:%M:%S.%f}'
"""
WATCH_S = 0.25


@dataclass
class Run:
    suite: str  # the tag in its prompts
    order: str | None  # the tag of the client's order; None in a pass
    is_scheduled: bool
    id: str
    ending: str
    error_class: str
    passed: int | None
    cost_micro_usd: int
    opened_at: float
    lease_until: float  # of its last claim


@dataclass
class Records:
    runs: list
    receipts: list  # their payloads
    charges: list  # request id, account, amount
    balances: list  # account, balance, held
    holds: list


def seconds_of(moment):
    """SQLite gives a time as text, in UTC."""
    return datetime.fromisoformat(str(moment)).replace(tzinfo=UTC).timestamp()


class Database:
    def __init__(self, site):
        self._url = site.postgresql and site.postgresql.url
        self._file = site.deployment.home / "sable.sqlite3"
        self.lapsed_holds = {}  # by request id, the hold's chain, or None for chat

    def query(self, statement):
        if self._url:
            connection = psycopg.connect(self._url, autocommit=True, options="-c timezone=UTC")
        else:
            connection = sqlite3.connect(self._file, timeout=30, isolation_level=None)
        with closing(connection):
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def records(self):
        return Records(
            runs=[Run(*row[:-2], *map(seconds_of, row[-2:])) for row in self.query(_RUNS)],
            receipts=[json.loads(row[0]) for row in self.query("SELECT payload FROM receipts_receipt")],
            charges=self.query(_CHARGES),
            balances=self.query(_BALANCES),
            holds=[row[0] for row in self.query("SELECT request_id FROM receipts_hold")],
        )

    def is_at_rest(self):
        return not self.query(
            "SELECT 1 FROM receipts_hold UNION SELECT 1 FROM receipts_chain WHERE NOT closed"
        )

    def tables_with(self, text):
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
        if self._url:
            listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        return [
            name for (name,) in self.query(listing) if text in repr(self.query(f'SELECT * FROM "{name}"'))
        ]

    def watch_holds(self, stopping):
        """Notes the holds that reach the end of their time, since an expired one leaves no trace."""
        while not stopping.wait(WATCH_S):
            with suppress(psycopg.OperationalError):
                soon = datetime.now(UTC) + timedelta(seconds=2 * WATCH_S)
                self.lapsed_holds.update(self.query(_LAPSING.format(soon)))
