"""Deployments to audit, and the tools of an operator who holds the real keys and cheats."""

import json
from datetime import datetime

from django.db import transaction

from arena.challenges import entries
from arena.evidence import OwnViews
from arena.models import Run
from catalogue import provider_keys
from catalogue.models import Engine
from receipts import keys
from receipts.formats import Payer
from receipts.log import store
from receipts.models import Chain, LogEntry, Receipt
from sable.canonical import compact_json, sha256_hex
from sable.db.ids import new_id
from tests.factories import sums
from tests.guards import guards_lifted

RUBRIC_TASK = {"prompt": "Greet me — kindly.", "assertions": [{"type": "rubric", "value": "Is polite"}]}
JUDGED = [*sums(1), RUBRIC_TASK]
ONE_WRONG = [*sums(2), {"prompt": "What is 2 * 3?", "assertions": [{"type": "equals", "value": "6"}]}]
OPEN = {"mode": "open", "payer": "either", "sponsor_budget_usd": "5"}
PINNED = OPEN | {"mode": "pinned", "models": ["adder"]}


def enter(suite, runner, model="adder", payer=Payer.CREDITS, skill=""):
    if payer is Payer.RUNNER_KEY:
        provider_keys.save_key(runner, Engine.objects.get(), "runner-key")
    choice = entries.Choice(model, payer, skill)
    return entries.start(suite.slug, runner, choice, entries.quote(suite, runner, choice).sha256)


def found(report):
    return {(finding.code, finding.run_id) for finding in report.findings}


def put(document, path, value):
    """Sets a dotted path, such as `data.0.status`."""
    *parents, last = (int(step) if step.isdecimal() else step for step in path.split("."))
    for step in parents:
        document = document[step]
    document[last] = value


class Edited(OwnViews):
    """Serves each path in `edits` as its function leaves the document."""

    def __init__(self, edits):
        super().__init__()
        self.edits = edits

    def fetch(self, path, limit_bytes):
        body = super().fetch(path, limit_bytes)
        if path not in self.edits:
            return body
        self.edits[path](document := json.loads(body))
        return json.dumps(document).encode()


def rewrite_log(edit):
    """Rebuilds the log, tree and all, from its entries as `edit` leaves them."""
    entries = [json.loads(entry.text) for entry in LogEntry.objects.order_by("index")]
    edit(entries)
    with guards_lifted(), transaction.atomic():
        LogEntry.objects.all().delete()
        for entry in entries:
            kind, version, at = (entry.pop(name) for name in ("type", "v", "at"))
            store.append(kind, entry, datetime.fromisoformat(at), version=version)


def rewrite_entry(kind, run, **fields):
    def edit(entries):
        [entry] = [entry for entry in entries if (entry["type"], entry.get("run_id")) == (kind, run.id)]
        entry.update(fields)

    rewrite_log(edit)


def rewrite_receipts(run, edit, *, relink=True):
    """Signs a run's receipts again as `edit` leaves them, and makes the log and the run agree with them."""
    payloads, signer = (
        [receipt.facts for receipt in run.chain.receipts.order_by("seq")],
        keys.current_signer(),
    )
    edit(payloads)
    head = None
    with guards_lifted(), transaction.atomic():
        run.chain.receipts.all().delete()
        for seq, payload in enumerate(payloads):
            if relink:
                payload["chain"] = {"id": run.chain_id, "seq": seq, "prev": head}
            text, taken = compact_json(payload), Receipt.objects.filter(request_id=payload["request_id"])
            Receipt.objects.create(
                request_id=new_id("req") if taken.exists() else payload["request_id"],
                account_id=run.house_id,
                chain_id=run.chain_id,
                seq=seq,
                payload=text,
                signature=signer.sign(text.encode()),
            )
            head = sha256_hex(text)
    totals = {"receipt_count": len(payloads), "cost_micro_usd": sum(p["cost_micro_usd"] for p in payloads)}
    Chain.objects.filter(pk=run.chain_id).update(head=head)
    Run.objects.filter(pk=run.pk).update(**totals)
    rewrite_entry("run.closed", run, chain_head=head, **totals)


def rewrite_contract(run, changes):
    """Gives a run another contract everywhere: in the log, in its row and under its receipts' signatures."""
    terms = json.loads(run.contract)
    for path, value in changes.items():
        put(terms, path, value)
    text = compact_json(terms)
    Run.objects.filter(pk=run.pk).update(contract=text, contract_sha256=sha256_hex(text))
    rewrite_entry("run.opened", run, contract=text)
    rewrite_receipts(
        run, lambda payloads: [put(p, "task.contract_sha256", sha256_hex(text)) for p in payloads]
    )
