"""Holds the database's records against what the engine saw, what clients were told and the right answers."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.soak import questions
from tests.soak.clients import Order
from tests.soak.records import Records, seconds_of
from tests.soak.site import CHALLENGE, CREDIT_USD, PUBLIC_SUITES

BLOWS_TO_ABANDON = 3  # a run is given up when this many claims in a row settle nothing


@dataclass
class Evidence:
    records: Records
    orders: dict  # by tag
    calls: dict  # that the engine answered, by serial
    chat_answer: str
    interruptions: list  # when a run may have lost its claim

    def order_of(self, run):
        if run.order:
            return self.orders[run.order]
        return Order(
            "scheduled pass" if run.is_scheduled else "pass", "house", PUBLIC_SUITES[run.suite], True
        )


def faults_in(evidence):
    return [fault for check in (_runs, _orders, _calls, _money) for fault in check(evidence)]


def _runs(evidence):
    receipts = defaultdict(list)
    for receipt in evidence.records.receipts:
        receipts[receipt["task"] and receipt["task"]["run_id"]].append(receipt)
    for run in evidence.records.runs:
        order = evidence.order_of(run)
        faults = (
            *_ending(run, order, _blows_since_progress(run, receipts[run.id], evidence.interruptions)),
            *_tasks(run, order, receipts[run.id], evidence.calls),
        )
        yield from (f"{run.id} ({order.kind}) {fault}" for fault in faults)


def _blows_since_progress(run, receipts, interruptions):
    progress_at = max((seconds_of(receipt["issued_at"]) for receipt in receipts), default=run.opened_at)
    return sum(progress_at <= moment <= run.lease_until for moment in interruptions)


def _ending(run, order, blows):
    right = sum(questions.passes(number, order.judged) for number in range(order.total))
    causes = {
        "cancelled": order.kind == "cancelled eval",
        "upstream_rejected": order.kind == "broken eval",
        "abandoned": blows >= BLOWS_TO_ABANDON,
    }
    if not run.ending:
        yield "is still open"
    elif run.ending == "completed" and run.passed != right:
        yield f"scored {run.passed}, and {right} is right"
    elif run.ending == "failed" and run.passed is not None:
        yield "failed, and has a score"
    elif run.ending == "failed" and not causes.get(run.error_class):
        yield f"failed with {run.error_class!r} for no cause"


def _tasks(run, order, receipts, calls):
    charged = Counter((receipt["task"]["index"], receipt["task"]["role"]) for receipt in receipts)
    yield from (
        f"was charged {n} times for the {role} of task {i}" for (i, role), n in charged.items() if n > 1
    )
    needed = {(number, "answer") for number in range(order.total)}
    needed |= {
        (number, "judge") for number in range(order.total) if questions.has_rubric(number, order.judged)
    }
    if run.ending == "completed" and set(charged) != needed:
        yield f"completed with the wrong receipts for {sorted(set(charged) ^ needed)}"
    if run.cost_micro_usd != sum(receipt["cost_micro_usd"] for receipt in receipts):
        yield "states a cost that is not that of its receipts"
    for receipt in receipts:
        task, call = receipt["task"], calls.get(receipt["served_model"])
        if task["passed"] not in (None, questions.passes(task["index"], order.judged)):
            yield f"has the wrong verdict for task {task['index']}"
        if call and (call.tag, call.number, call.role) != (run.suite, task["index"], task["role"]):
            yield f"took the answer to another question for task {task['index']}"


def _orders(evidence):
    """Whatever the site told a client still stands."""
    outcomes = defaultdict(list)
    for run in evidence.records.runs:
        outcomes[run.order].append((run.id, run.error_class or run.passed))
    for receipt in evidence.records.receipts:
        if not receipt["task"] and (call := evidence.calls.get(receipt["served_model"])):
            outcomes[call.tag].append((receipt["request_id"], evidence.chat_answer))
    for tag, order in evidence.orders.items():
        found = outcomes[tag]
        if len(found) > 1:
            yield f"{tag} was asked for once, and done {len(found)} times"
        elif order.told is not None and found != [(order.id, order.told)]:
            yield f"{tag} was told {order.told!r} by {order.id}, and the records have {found}"
        elif order.id and not found and not order.kind.endswith("chat"):
            yield f"{tag} was accepted as {order.id}, which is lost"


def _calls(evidence):
    """Each receipt is for a call of its own that the engine answered, at the cost that the engine counted."""
    receipts = evidence.records.receipts
    uses = Counter(receipt["served_model"] for receipt in receipts)
    yield from (f"The engine's {serial} has {count} receipts" for serial, count in uses.items() if count > 1)
    for receipt in receipts:
        if not (call := evidence.calls.get(receipt["served_model"])):
            yield f"{receipt['request_id']} is for a call that the engine never answered"
        elif receipt["cost_micro_usd"] != call.cost_micro_usd:
            yield f"{receipt['request_id']} cost {receipt['cost_micro_usd']}, not {call.cost_micro_usd}"


def _money(evidence):
    records = evidence.records
    due = Counter(_charges_due(evidence))
    made = Counter(map(tuple, records.charges))
    yield from (f"The charge {charge} has no receipt" for charge in made - due)
    yield from (f"The charge {charge} was never made" for charge in due - made)
    yield from (f"The hold for {request_id} is left" for request_id in records.holds)
    for account, balance, held in records.balances:
        right = CREDIT_USD * 10**6 - sum(amount for _, payer, amount in due.elements() if payer == account)
        if (balance, held) != (right, 0):
            yield f"{account} has {balance} with {held} held, and should have {right} with none"


def _charges_due(evidence):
    runs = {run.id: run for run in evidence.records.runs}
    for receipt in evidence.records.receipts:
        if not (call := evidence.calls.get(receipt["served_model"])):
            continue
        order = (
            evidence.order_of(runs[receipt["task"]["run_id"]])
            if receipt["task"]
            else evidence.orders[call.tag]
        )
        payer = "house" if (call.tag, call.role) == (CHALLENGE, "judge") else order.account
        yield receipt["request_id"], payer, receipt["cost_micro_usd"]
