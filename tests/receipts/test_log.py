"""The log as rows and routes. Its tree and its note have tests of their own."""

import json
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import DatabaseError, connection, transaction
from django.test.utils import CaptureQueriesContext

from arena import passes
from arena.models import Policy, Run, Standing
from receipts.append_only import TABLES
from receipts.log import merkle, note, store
from receipts.models import LogEntry, Receipt
from tests.factories import finish, publish_suite, run_pass
from tests.receipts.consistency import verify_consistency

pytestmark = pytest.mark.database


class Crash(Exception):
    pass


def crash(*_, **__):
    raise Crash


def append(count):
    with transaction.atomic():
        for number in range(count):
            store.append("test", {"number": number})


def kinds():
    return [json.loads(entry.text)["type"] for entry in LogEntry.objects.order_by("index")]


def checkpoint(public):
    log_key = public.get("/v1/receipts/pubkey").json()["log_key"]
    return note.open_checkpoint(public.get("/v1/log/checkpoint").text, log_key)


def leaves(public):
    texts, url = [], "/v1/log/entries"
    while url:
        page = public.get(url).json()
        texts, url = texts + page["data"], page["next"]
    return [merkle.leaf_hash(text) for text in texts]


def root_of(hashes):
    tree = merkle.Frontier()
    for leaf in hashes:
        tree.append(leaf)
    return tree.root()


def proof(public, route, **query):
    return [b64decode(node) for node in public.get(f"/v1/log/{route}", query).json()["proof"]]


def test_a_run_is_in_the_log_before_its_first_call(model, house, engine):
    publish_suite(roster=["adder"])
    [run] = passes.start()[1]
    assert (kinds(), engine.seen) == (["key.added", "policy.published", "run.opened"], [])
    finish(run)
    assert kinds()[3:] == ["run.closed"]


def test_an_entry_rolls_back_with_its_fact(model, house, monkeypatch):
    publish_suite(roster=["adder"])
    monkeypatch.setattr(Run, "save", crash)
    monkeypatch.setattr(Policy, "save", crash)
    for change in (passes.start, lambda: publish_suite(max_tokens=9)):
        with pytest.raises(Crash):
            change()
    assert kinds() == ["key.added", "policy.published"]


def test_a_fact_rolls_back_with_its_entry(model, house, monkeypatch):
    publish_suite(roster=["adder"])
    [run] = passes.start()[1]
    monkeypatch.setattr(LogEntry, "save", crash)
    with pytest.raises(Crash):
        finish(run)
    assert (Run.objects.get().ending, Run.objects.get().chain.closed, Standing.objects.count()) == (
        "",
        False,
        0,
    )


def test_concurrent_appends_and_rollbacks_leave_no_gap_or_fork(public):
    def work(worker):
        try:
            seen = []
            for number in range(12):
                with suppress(Crash), transaction.atomic():
                    store.append("test", {"worker": worker, "number": number})
                    if number % 3 == 0:
                        raise Crash
                seen.append(store.checkpoint())
            return seen
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        signed = [text for seen in pool.map(work, range(6)) for text in seen]
    assert sorted(LogEntry.objects.values_list("index", flat=True)) == list(range(1 + 6 * 8))
    hashes, log_key = leaves(public), public.get("/v1/receipts/pubkey").json()["log_key"]
    for each in (note.open_checkpoint(text, log_key) for text in signed):
        assert root_of(hashes[: each.size]) == each.root


def test_the_routes_prove_every_entry_and_every_earlier_size(public):
    append(10)
    latest, hashes = checkpoint(public), leaves(public)
    for index, leaf in enumerate(hashes):
        path = proof(public, "inclusion", index=index, size=latest.size)
        assert merkle.verify_inclusion(leaf, index, latest.size, path, latest.root)
        path = proof(public, "consistency", old=index, new=latest.size)
        assert verify_consistency(index, latest.size, root_of(hashes[:index]), latest.root, path)


@pytest.mark.parametrize(
    "query",
    [
        "inclusion?index=1&size=1",
        "inclusion?index=0&size=2",
        "inclusion?index=-1&size=1",
        "consistency?old=1",
        "consistency?old=1&new=0",
        f"consistency?old=0&new={10**30}",
        "entries?start=x",
    ],
)
def test_a_proof_outside_the_log_is_refused(public, query):
    assert public.get(f"/v1/log/{query}").status_code == 400


def test_appending_and_proving_read_a_logarithmic_number_of_rows(public, monkeypatch):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            append(1)
            store.checkpoint()
            store.inclusion_proof(1, store.size())
            store.consistency_proof(3, store.size())
        return len(captured)

    append(6)
    few = queries()
    append(1015)
    asked, lookup = [], store._lookup
    monkeypatch.setattr(store, "_lookup", lambda subtrees: asked.append(len(subtrees)) or lookup(subtrees))
    assert (queries(), store.size()) == (few, 1024)
    assert max(asked) <= 2 * 10
    assert root_of(leaves(public)) == checkpoint(public).root


@pytest.mark.parametrize("table", TABLES)
def test_the_database_refuses_to_change_history(model, house, table):
    publish_suite(roster=["adder"])
    run_pass()
    column = '"index"' if table == "receipts_logentry" else "id"
    statements = [f"UPDATE {table} SET {column} = {column}", f"DELETE FROM {table}"]
    if connection.vendor == "postgresql":
        statements.append(f"TRUNCATE {table} CASCADE")
    for statement in statements:
        with pytest.raises(DatabaseError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(statement)


def test_rotating_logs_the_new_key_and_old_receipts_still_verify(model, house, public):
    publish_suite(roster=["adder"])
    run_pass()
    call_command("rotate_key", "--json", stdout=(output := StringIO()), stderr=StringIO())
    new, logged = json.loads(output.getvalue()), json.loads(LogEntry.objects.latest("index").text)
    run_pass()
    served = public.get("/v1/receipts/pubkey").json()
    assert (logged["type"], logged["public_key"], served["key_id"]) == (
        "key.added",
        new["public_key"],
        new["key_id"],
    )
    receipts = Receipt.objects.order_by("pk")
    assert [each.facts["key_id"] for each in receipts] == [served["keys"][1]["key_id"]] * 3 + [
        new["key_id"]
    ] * 3
    assert all(public.post("/v1/receipts/verify", each.envelope).json()["valid"] for each in receipts)
