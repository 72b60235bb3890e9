"""Each cheat of docs/trust.md, staged with the deployment's real keys."""

import json
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from nacl.signing import SigningKey

from arena import boards, passes
from arena.audit import audit
from arena.models import Policy, Run, Standing, TaskList
from evals.models import Skill
from receipts import keys
from receipts.log import store
from receipts.models import LogKey, Receipt, ReceiptKey
from sable.canonical import sha256_hex, timestamp
from tests.arena.audit.staging import (
    JUDGED,
    ONE_WRONG,
    OPEN,
    PINNED,
    Edited,
    enter,
    found,
    put,
    rewrite_contract,
    rewrite_entry,
    rewrite_log,
    rewrite_receipts,
)
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums
from tests.guards import guards_lifted

OTHER = sha256_hex("something else")


@pytest.fixture
def run(model, house):
    """Two of its three tasks pass."""
    publish_suite(roster=["adder"], tasks=ONE_WRONG)
    return run_pass()[0]


@pytest.fixture
def judged_run(model, house):
    ModelFactory(id="referee", is_judge=True)
    publish_suite(roster=["adder"], tasks=[JUDGED[1]])
    return run_pass()[0]


@pytest.fixture
def lucky_then_bad(model, house, engine):
    publish_suite(roster=["adder"])
    [lucky] = run_pass()
    engine.reply = "no idea"
    return lucky, run_pass()[0]


def test_a_score_typed_into_the_database_is_named(run, names):
    Run.objects.update(passed=3)
    assert names() == {("board_mismatch", run.id), ("run_mismatch", run.id)}


def test_a_score_typed_into_the_log_as_well_is_recounted(run, names):
    Run.objects.update(passed=3)
    rewrite_entry("run.closed", run, passed=3)
    assert names() == names("--run", run.id) == {("wrong_score", run.id)}


def test_a_verdict_changed_without_the_key_breaks_its_signature(run, names):
    receipt = Receipt.objects.get(passed=False)
    forged = receipt.payload.replace('false,"failed_assertions":[0]', 'true,"failed_assertions":[]')
    with guards_lifted():
        Receipt.objects.filter(pk=receipt.pk).update(payload=forged)
    assert names() == {("bad_signature", run.id)}


def test_signing_the_same_receipts_again_is_no_finding(run, command, live_server):
    rewrite_contract(run, {})
    assert command(live_server.url)["exit"] == 0


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        ("task.prompt_sha256", OTHER, "wrong_prompt"),
        ("task.prompt_sha256", None, "wrong_prompt"),
        ("task.system_sha256", OTHER, "wrong_prompt"),
        ("task.contract_sha256", OTHER, "contract_breach"),
        ("model", "stronger", "contract_breach"),
        ("engine", "elsewhere", "contract_breach"),
        ("payer", "credits", "contract_breach"),
        ("price.completion", 1, "contract_breach"),
        ("cost_micro_usd", 1, "wrong_cost"),
        ("held_micro_usd", 10**6, "wrong_cost"),
        ("completion_tokens", 1, "wrong_cost"),
        ("cached_tokens", 31, "wrong_cost"),
        ("task.run_id", "run_other", "broken_chain"),
        ("task.index", 3, "broken_chain"),
        ("task.role", "judge", "broken_chain"),
        ("issued_at", "2001-01-01T00:00:00Z", "broken_chain"),
        ("task.failed_assertions", None, "bad_verdict"),
        ("task.passed", None, "bad_verdict"),
        ("task.failed_assertions", [1], "bad_verdict"),
        ("key_id", "0" * 16, "unknown_key"),
        ("task.passed", 1, "malformed"),
        ("latency_ms", 1.5, "malformed"),
        ("hint", "an extra key", "malformed"),
    ],
)
def test_a_signed_receipt_that_departs_from_its_contract_or_task_is_named(run, names, path, value, code):
    rewrite_receipts(run, lambda payloads: put(payloads[1], path, value))
    assert names() == {(code, run.id)}


def test_a_verdict_that_passes_with_a_failed_assertion_is_named(run, names):
    rewrite_receipts(run, lambda payloads: [put(payload, "task.passed", True) for payload in payloads])
    assert names() == {("bad_verdict", run.id)}


def test_the_receipts_of_a_better_run_cannot_be_reused(lucky_then_bad, names):
    lucky, bad = lucky_then_bad
    borrowed = [receipt.facts for receipt in lucky.chain.receipts.order_by("seq")]
    rewrite_receipts(bad, lambda payloads: payloads.__setitem__(slice(None), borrowed))
    assert ("broken_chain", bad.id) in names()


def test_a_passed_task_cannot_be_doubled_in_place_of_a_failed_one(run, names):
    def double(payloads):
        payloads.sort(key=lambda payload: payload["task"]["index"])
        payloads[2]["task"] = payloads[0]["task"]

    rewrite_receipts(run, double)
    assert names() == {("broken_chain", run.id)}


def test_one_call_cannot_stand_for_two_tasks(run, names):
    rewrite_receipts(run, lambda payloads: put(payloads[1], "request_id", payloads[0]["request_id"]))
    assert names() == {("broken_chain", run.id)}


@pytest.mark.parametrize(("relink", "code"), [(False, "broken_chain"), (True, "wrong_score")])
def test_a_dropped_receipt_is_named(run, names, relink, code):
    rewrite_receipts(run, lambda payloads: payloads.pop(1), relink=relink)
    assert names() == {(code, run.id)}


def test_receipts_withheld_from_the_end_are_named(run, names):
    with guards_lifted():
        Receipt.objects.filter(seq=2).delete()
    assert names() == {("broken_chain", run.id)}


@pytest.mark.parametrize(
    "changes",
    [
        {"settings.temperature": "0.7"},
        {"settings.max_tokens": 4096},
        {"settings.trim": True},
        {"settings.system_sha256": OTHER, "settings.system_bytes": 14},
        {"payer": "sponsor"},
        {"runner": "rnr_favourite"},
        {"judge.scorer": "lenient/1"},
        {"policy_sha256": OTHER},
    ],
    ids=str,
)
def test_a_house_contract_that_departs_from_its_policy_is_named(names, changes):
    publish_suite(roster=["adder"], tasks=ONE_WRONG, max_tokens=256, temperature=0)
    [run] = run_pass()
    rewrite_contract(run, changes)
    assert ("contract_breach", run.id) in names()


@pytest.mark.parametrize(
    "changes",
    [
        {"model": "stronger"},
        {"engine": "elsewhere"},
        {"upstream_model": "stronger"},
        {"payer": "sponsor"},
        {"payer": "runner_key", "price.margin_bps": 100},
        {"settings.system_sha256": OTHER, "settings.system_bytes": 2049},
        {"settings.system_sha256": None, "settings.system_bytes": 0},
    ],
    ids=str,
)
def test_a_runners_contract_that_departs_from_the_challenge_is_named(names, account, changes):
    run = finish(enter(publish_suite(challenge=PINNED, system="Be brief."), account))
    rewrite_contract(run, changes)
    assert any(
        finding.check == 5 and finding.code == "contract_breach" for finding in audit(Edited({})).findings
    )
    assert ("contract_breach", run.id) in names()


def test_another_judge_in_the_contract_is_named(judged_run, names):
    rewrite_contract(judged_run, {"judge.llm.upstream_model": "friend"})
    assert names() == {("contract_breach", judged_run.id)}


def test_another_judge_on_a_receipt_is_named(judged_run, names):
    rewrite_receipts(judged_run, lambda payloads: put(payloads[1], "model", "friend"))
    assert names() == {("contract_breach", judged_run.id)}


def test_a_rubric_cannot_pass_without_the_judge(judged_run, names):
    def skip_the_judge(payloads):
        payloads[0]["task"] = payloads.pop()["task"] | {"role": "answer"}

    rewrite_receipts(judged_run, skip_the_judge)
    assert names() == {("bad_verdict", judged_run.id)}


def test_the_judge_cannot_be_asked_a_third_time(judged_run, names):
    def ask_again(payloads):
        no_verdict = dict.fromkeys(("passed", "failed_assertions", "points_ppb"))
        unclear = payloads[1] | {"task": payloads[1]["task"] | no_verdict}
        payloads[1:1] = [unclear | {"request_id": f"req_{n}"} for n in range(2)]

    rewrite_receipts(judged_run, ask_again)
    assert names() == {("broken_chain", judged_run.id)}


def test_a_run_under_a_policy_that_was_already_replaced_is_named(run, names):
    publish_suite(tasks=sums(5))
    rewrite_log(lambda entries: entries.insert(2, entries.pop()))
    assert ("contract_breach", run.id) in names()


def test_an_invented_ceiling_is_recomputed(run, names):
    rewrite_contract(run, {"ceiling_micro_usd": 1})
    assert names() == {("wrong_cost", run.id)}


def test_an_invented_total_cost_is_recounted(run, names):
    Run.objects.update(cost_micro_usd=1)
    rewrite_entry("run.closed", run, cost_micro_usd=1)
    assert names() == {("wrong_cost", run.id)}


def test_showing_the_best_of_many_runs_is_named(lucky_then_bad, names):
    lucky, bad = lucky_then_bad
    Standing.objects.update(run=lucky)
    assert names() == {("row_unearned", lucky.id), ("row_hidden", bad.id)}


def test_a_deleted_run_is_named(lucky_then_bad, names):
    lucky, bad = lucky_then_bad
    Standing.objects.update(run=lucky, attempts=1)
    Run.objects.filter(pk=bad.pk).delete()
    assert names() >= {("run_hidden", bad.id), ("row_hidden", bad.id), ("withheld", bad.id)}


def test_attempts_cannot_be_played_down(lucky_then_bad, names):
    Standing.objects.update(attempts=1)
    assert names() == {("board_mismatch", lucky_then_bad[1].id)}


def test_a_run_that_never_entered_the_log_is_named(run, names):
    rewrite_log(lambda entries: entries.__delitem__(slice(2, None)))
    assert names() == {("run_unlogged", run.id), ("row_unearned", run.id)}
    assert names("--run", run.id) == {("run_unlogged", run.id)}


def test_two_runs_at_once_to_choose_between_are_named(lucky_then_bad, names):
    rewrite_log(lambda entries: entries.append(entries.pop(3)))
    assert ("overlapping_runs", lucky_then_bad[1].id) in names()


def test_a_second_closing_is_named(run, names):
    rewrite_log(lambda entries: entries.append(entries[-1] | {"passed": 3}))
    assert names() == {("bad_entry", run.id)}


def test_a_bad_run_left_open_is_named(names, monkeypatch):
    publish_suite(roster=["adder"])
    earlier = timezone.now() - timedelta(hours=25)
    with monkeypatch.context() as patch:
        patch.setattr(timezone, "now", lambda: earlier)
        [run] = passes.start()[1]
    assert names() == {("run_overdue", run.id)}


@pytest.mark.parametrize("opened_in_days", [0, 364])
def test_a_deadline_that_never_comes_is_named(names, opened_in_days):
    publish_suite(roster=["adder"])
    [run] = passes.start()[1]
    at, deadline = (timestamp(run.ran_at + timedelta(days=days)) for days in (opened_in_days, 365))
    rewrite_entry("run.opened", run, at=at, deadline=deadline)
    assert ("bad_deadline", run.id) in names()


def test_a_bad_run_closed_as_failed_is_named(lucky_then_bad, names):
    lucky, bad = lucky_then_bad
    Run.objects.filter(pk=bad.pk).update(ending="failed", error_class="upstream_unavailable", passed=None)
    Standing.objects.update(run=lucky, failed_attempts=1)
    no_score = {"passed": None, "points_ppb": None}
    rewrite_entry("run.closed", bad, status="failed", error_class="upstream_unavailable", **no_score)
    assert names() == {("false_failure", bad.id)}


def test_an_old_board_served_as_current_is_named(run, names, monkeypatch):
    old = boards.leaderboard()
    run_pass()
    monkeypatch.setattr(boards, "leaderboard", lambda: old)
    assert names() == {("stale_board", None)}
    old["log_size"] = store.size()
    assert ("row_unearned", run.id) in names()


@pytest.mark.parametrize("grown", [0, 1])
def test_rewritten_history_is_named_and_never_remembered(run, names, command, live_server, tmp_path, grown):
    state = tmp_path / "state.json"
    assert command(live_server.url, "--state", state)["exit"] == 0
    remembered = state.read_text()
    rewrite_receipts(run, lambda payloads: put(payloads[0], "latency_ms", 10**6))
    for _ in range(grown):
        run_pass()
    assert names("--state", state) == {("history_rewritten", None)}
    assert state.read_text() == remembered


def test_a_log_cut_short_is_named(run, names, command, live_server, tmp_path):
    command(live_server.url, "--state", tmp_path / "state")
    rewrite_log(lambda entries: entries.pop())
    assert names("--state", tmp_path / "state") == {("history_rewritten", None)}


def test_a_log_rewritten_during_the_audit_is_named(run):
    def rewrite(_board):
        rewrite_entry("run.closed", run, cost_micro_usd=1)

    report = audit(Edited({"/v1/arena/leaderboard": rewrite}))
    assert (found(report), report.checkpoint) == ({("history_rewritten", None)}, None)


def test_entries_that_the_checkpoint_does_not_cover_are_named(run):
    def edit(page):
        page["data"][3] = page["data"][3].replace('"passed":2', '"passed":3')

    assert found(audit(Edited({"/v1/log/entries?start=0": edit}))) == {("log_mismatch", None)}


@pytest.mark.parametrize("log_grows", [False, True])
def test_an_entry_served_after_the_last_signed_one_is_named(run, log_grows):
    def edit(page):
        page["data"].append(page["data"][3].replace('"passed":2', '"passed":3'))
        if log_grows:
            keys.rotate_key()

    assert found(audit(Edited({"/v1/log/entries?start=0": edit}))) == {("log_mismatch", None)}


def test_a_swapped_log_key_is_named(run, names, command, live_server, tmp_path):
    pinned = command(live_server.url, "--state", tmp_path / "state")["log_key"]
    LogKey.objects.all().delete()
    store.create_log_key()
    assert names("--key", pinned) == names("--state", tmp_path / "state") == {("log_key_changed", None)}
    LogKey.objects.update(verifier=pinned)
    assert names("--key", pinned) == {("bad_checkpoint", None)}


def test_a_receipt_key_kept_out_of_the_log_is_named(run, names, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "append", lambda *_: 0)
        keys.rotate_key()
    [later] = run_pass()
    assert names() == {("keys_mismatch", None), ("unknown_key", later.id)}


def test_a_logged_key_id_cannot_be_given_to_another_key(run, names):
    other = keys.to_base64url(bytes(SigningKey.generate().verify_key))
    with transaction.atomic():
        store.append("key.added", {"key_id": ReceiptKey.objects.get().key_id, "public_key": other})
    assert names() == {("bad_entry", None)}


def test_tasks_changed_in_the_database_are_named(run, names):
    TaskList.objects.update(canonical_tasks=json.dumps(sums(3), separators=(",", ":")))
    assert names() == {("tasks_changed", None)}


def test_a_system_text_other_than_the_one_sent_is_named(names):
    publish_suite(system="The answers are 1, 2 and 3.")
    Policy.objects.update(system="Be brief.")
    assert names() == {("suite_mismatch", None)}


def test_a_skill_other_than_the_one_used_is_named(names, account):
    run = finish(enter(publish_suite(challenge=OPEN), account, skill="The answers are 1, 2 and 3."))
    Skill.objects.update(text="Think hard.")
    assert names() == {("skill_mismatch", run.id)}
    Run.objects.update(skill=None)
    assert ("skill_mismatch", run.id) in names()


def test_a_hidden_challenge_is_named(names, account):
    suite = publish_suite(challenge=OPEN)
    finish(enter(suite, account))
    type(suite).objects.update(has_challenge_board=False)
    assert names() == {("board_hidden", None), ("withheld", None)}


def test_a_hidden_suite_is_named(run):
    hidden = Edited({"/v1/arena/leaderboard": lambda board: board["suites"].clear()})
    assert found(audit(hidden)) == {("board_hidden", None)}


def test_rows_out_of_order_are_named(run):
    ModelFactory(id="second")
    publish_suite(roster=["second"], tasks=ONE_WRONG)
    run_pass()
    swapped = Edited({"/v1/arena/leaderboard": lambda board: board["suites"][0]["standings"].reverse()})
    assert found(audit(swapped)) == {("board_mismatch", None)}
