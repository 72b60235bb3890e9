"""The soak's checks pass a small sound record, and each fails when its part of that record is damaged."""

from collections import Counter, defaultdict
from dataclasses import replace

import pytest

from tests.soak import logs, summary
from tests.soak.blows import schedule
from tests.soak.checks import Evidence, faults_in
from tests.soak.clients import KINDS, Order
from tests.soak.engine import Call
from tests.soak.records import Records, Run, seconds_of
from tests.soak.site import CREDIT_USD

NOON = "2030-01-01 12:00:00"
AT = seconds_of(NOON)
COST = 20


@pytest.fixture
def evidence():
    """One eval of four tasks, whose last is answered wrongly, and one chat call."""
    calls = {f"call-{n}": Call("eval", n, "answer", 10, 5) for n in range(4)}
    calls["call-4"] = Call("chat", 0, "answer", 10, 5)
    tasks = [{"run_id": "run", "index": n, "role": "answer", "passed": n != 3} for n in range(4)]
    alike = {"cost_micro_usd": COST, "issued_at": NOON}
    receipts = [
        {"request_id": f"req-{n}", "served_model": f"call-{n}", "task": task, **alike}
        for n, task in enumerate([*tasks, None])
    ]
    records = Records(
        runs=[Run("eval", "eval", False, "run", "completed", "", 3, 4 * COST, AT - 10, AT + 10)],
        receipts=receipts,
        charges=[(receipt["request_id"], "ada", COST) for receipt in receipts],
        balances=[("ada", CREDIT_USD * 10**6 - 5 * COST, 0)],
        holds=[],
    )
    orders = {
        "eval": Order("queued eval", "ada", total=4, id="run", told=3),
        "chat": Order("whole chat", "ada", id="req-4", told="answer"),
    }
    return Evidence(records, orders, calls, "answer", interruptions=[])


def change_run(records, **fields):
    records.runs[0] = replace(records.runs[0], **fields)


def fail_run(records, error_class, passed=None):
    change_run(records, ending="failed", error_class=error_class, passed=passed)


DAMAGES = {
    "scored 4, and 3 is right": lambda r: change_run(r, passed=4),
    "is still open": lambda r: change_run(r, ending=""),
    "failed, and has a score": lambda r: fail_run(r, "abandoned", passed=3),
    "failed with '' for no cause": lambda r: fail_run(r, ""),
    "failed with 'cancelled' for no cause": lambda r: fail_run(r, "cancelled"),
    "failed with 'upstream_rejected' for no cause": lambda r: fail_run(r, "upstream_rejected"),
    "states a cost that is not": lambda r: change_run(r, cost_micro_usd=1),
    "charged 2 times for the answer of task 0": lambda r: r.receipts.append(r.receipts[0]),
    "completed with the wrong receipts": lambda r: r.receipts.pop(0),
    "wrong verdict for task 3": lambda r: r.receipts[3]["task"].update(passed=True),
    "answer to another question": lambda r: r.receipts[0].update(served_model="call-1"),
    "call-4 has 2 receipts": lambda r: r.receipts.append(r.receipts[4]),
    "never answered": lambda r: r.receipts[0].update(served_model="call-9"),
    "cost 21, not 20": lambda r: r.receipts[4].update(cost_micro_usd=21),
    "eval was asked for once, and done 2 times": lambda r: r.runs.append(replace(r.runs[0], id="again")),
    "chat was told 'answer'": lambda r: r.receipts.pop(4),
    "has no receipt": lambda r: r.charges.append(r.charges[0]),
    "was never made": lambda r: r.charges.pop(),
    "The hold for req-9 is left": lambda r: r.holds.append("req-9"),
    "ada has 1 with 0 held": lambda r: r.balances.append(("ada", 1, 0)),
    "with 1 held": lambda r: r.balances.append((*r.balances.pop()[:2], 1)),
}


def test_a_sound_record_has_no_faults(evidence):
    assert faults_in(evidence) == []


@pytest.mark.parametrize("fault", DAMAGES)
def test_damage_is_found(evidence, fault):
    DAMAGES[fault](evidence.records)

    assert fault in "\n".join(faults_in(evidence))


def test_an_accepted_run_may_not_vanish(evidence):
    evidence.orders["lost"] = Order("queued eval", "ada", id="gone")

    assert faults_in(evidence) == ["lost was accepted as gone, which is lost"]


@pytest.mark.parametrize(
    ("blows_at", "has_cause"), [((1, 2, 3), True), ((1, 2), False), ((-1, 2, 3), False), ((1, 2, 11), False)]
)
def test_a_run_is_abandoned_only_after_three_blows_since_its_last_receipt(evidence, blows_at, has_cause):
    fail_run(evidence.records, "abandoned")
    evidence.orders["eval"].told = "abandoned"
    evidence.interruptions = [AT + seconds for seconds in blows_at]

    expected = [] if has_cause else ["run (queued eval) failed with 'abandoned' for no cause"]
    assert faults_in(evidence) == expected


@pytest.mark.parametrize(
    ("passes", "resumed", "faults"),
    [
        ({"completed": 5}, 51, []),
        ({"completed": 4}, 51, ["Too little work: 4 pass ended as completed, and 5 should"]),
        ({"completed": 5, "abandoned": 50}, 51, ["Too little work: 50 of 160 runs were abandoned"]),
        ({"completed": 5}, 50, ["Too little was interrupted: 50 runs were resumed and completed"]),
    ],
)
def test_a_soak_fails_if_too_little_was_done_or_interrupted(passes, resumed, faults):
    each = Counter(completed=5, cancelled=5, upstream_rejected=5)
    outcomes = defaultdict(Counter, dict.fromkeys((*KINDS, "scheduled pass"), each))
    outcomes["pass"] = Counter(passes)

    found = list(summary.shortfalls(outcomes, {"runs resumed and completed": resumed}, kills=200))

    assert len(found) == len(faults)
    assert all(map(str.startswith, found, faults))


@pytest.mark.parametrize(
    ("error", "outage", "is_explained"),
    [
        ("django.db.utils.OperationalError", ("postgresql", AT - 1, AT + 1), True),
        ("django.db.utils.OperationalError", ("postgresql", AT + 1, AT + 2), False),
        ("django.db.utils.OperationalError", ("redis", AT - 1, AT + 1), False),
        ("django.db.utils.OperationalError: with its text", ("postgresql", AT - 1, AT + 1), False),
        ("builtins.KeyError", ("postgresql", AT - 1, AT + 1), False),
    ],
)
def test_only_a_restart_of_its_own_server_explains_an_error_in_the_log(error, outage, is_explained):
    log = f'{NOON},000 ERROR django.request: Internal Server Error\n  File "a.py", line 1, in f\n{error}\n'

    assert len(logs.unexplained(log, [outage])) == (0 if is_explained else 1)


@pytest.mark.parametrize(("refused_chats", "left"), [(0, 2), (1, 1), (2, 0)])
def test_a_chat_that_the_engine_kept_refusing_explains_one_bad_gateway(refused_chats, left):
    line = f"{NOON},000 ERROR django.request: Bad Gateway: /v1/chat/completions"

    found = logs.unexplained(f"{line}\n{line}\n", [], refused_chats)

    assert found == ([f"The log has this {left} time(s):\n{line}"] if left else [])


def test_a_seed_fixes_the_blows():
    blows = schedule(1, 200, has_servers=True)

    assert blows == schedule(1, 200, has_servers=True) != schedule(2, 200, has_servers=True)
    assert sum(blow.manner == "SIGKILL" and blow.target != "redis" for blow in blows) == 200


def test_the_short_form_hits_every_process_and_server():
    targets = {blow.target for blow in schedule(1, 4, has_servers=True) if blow.manner != "SIGTERM"}

    assert targets == {"web", "worker", "beat", "pass", "postgresql", "redis"}
