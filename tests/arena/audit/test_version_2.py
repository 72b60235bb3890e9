"""Public runs with turns, tools, samples and parameters: what is written, and what the audit catches."""

import json
from contextlib import nullcontext

import pytest

from arena import passes
from arena.audit import audit
from arena.challenges.practice import copy_to_evals
from arena.evidence import audit_own_boards
from arena.models import Policy, Run, TaskList
from arena.policies import draft_of, publish
from catalogue.models import Model
from receipts.models import LogEntry
from sable.canonical import compact_json, sha256_hex
from tests.arena.audit.staging import (
    JUDGED,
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
from tests.arena.other_releases import writing_version_1, writing_version_2
from tests.engine import Raw, completion
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums
from tests.support_bot import REFUND, TURNS, support_bot, support_suite

pytestmark = pytest.mark.usefixtures("model", "house", "referee")
OWN = {"reasoning_effort": "high", "verbosity": "low"}


@pytest.fixture
def referee(engine):
    return ModelFactory(id="referee", is_judge=True)


@pytest.fixture
def run(engine, model, house, referee):
    engine.reply = support_bot()
    publish_suite(**support_suite(roster=["adder"], challenge=OPEN))
    return run_pass()[0]


def give_parameters(model, parameters):
    Model.objects.filter(pk=model).update(parameters=parameters)


def assert_clean():
    report = audit_own_boards()
    assert (report.ok, report.findings, report.newer) == (True, [], [])
    return report


def test_a_pass_and_a_runners_run_are_scored_by_call_and_by_tag_and_audit_clean(run, public, account):
    finish(enter(run.suite, account, skill="Be kind."))
    [board] = public.get("/v1/arena/leaderboard").json()["suites"]
    [row] = board["standings"]
    assert (board["total"], row["passed"], row["total"], row["ci95_bps"]) == (3, 5, 6, [3099, 9824])
    by_tag = [(score["tag"], score["passed"], score["total"]) for score in row["tags"]]
    assert by_tag == [("billing", 3, 4), ("tone", 2, 2), ("tools", 2, 2)]
    assert public.get(row["run_url"]).json()["tags"] == row["tags"]
    assert assert_clean().counts["receipts"] == 16


def test_a_published_task_has_the_suites_tools_and_its_receipts_sign_them(run, public):
    suite = public.get("/v1/arena/suites/sums").json()
    first, second, third = suite["tasks"]
    assert (first["messages"], first["tools"], first["id"]) == (TURNS, [REFUND], "refund-1")
    assert (second["prompt"], "tools" in second, third["tools"]) == ("Is order 9 open?", False, [REFUND])
    request = compact_json({"messages": TURNS, "tools": [REFUND]})
    signed = run.chain.receipts.get(task_index=1).facts
    assert signed["task"]["prompt_sha256"] == sha256_hex(request)
    assert signed["held_micro_usd"] == 3 * 4096


def test_publishing_the_same_suite_again_makes_no_new_version(run):
    assert publish(draft_of(run.suite)).current == run.policy
    assert (
        publish_suite(**support_suite(challenge=OPEN, parameters={"seed": 7, "top_p": 0.9})).current
        == run.policy
    )


def test_even_a_plain_suite_is_written_in_the_newest_version():
    policy = publish_suite(roster=["adder"]).current
    [run] = run_pass()
    closing = json.loads(LogEntry.objects.latest("index").text)
    assert (policy.terms["v"], run.terms["v"], closing["v"]) == (3, 3, 3)
    assert_clean()


@pytest.mark.parametrize("version", [1, 2])
def test_a_contract_of_either_version_is_held_to_its_version_1_policy(version):
    with writing_version_1(contract_version=version):
        publish_suite(roster=["adder"], tasks=JUDGED)
        [run] = run_pass()
    assert_clean()
    rewrite_contract(run, {"settings.trim": True})
    assert ("contract_breach", run.id) in found(audit_own_boards())


def test_a_models_own_parameters_are_in_its_contract_and_leave_the_policy_alone(engine):
    publish_suite(roster=["adder"], tasks=JUDGED)
    give_parameters("adder", OWN)
    give_parameters("referee", OWN)
    [run] = run_pass()
    assert json.loads(run.terms["settings"]["parameters"]) == OWN
    assert {(seen.model, seen.body.get("verbosity")) for seen in engine.seen} == {
        ("adder", "low"),
        ("referee", None),
    }
    assert_clean()


def test_a_run_sends_what_its_contract_records_whatever_the_catalogue_becomes(engine):
    Model.objects.update(parameters=OWN, omit=["seed"])
    publish_suite(roster=["adder"], tasks=sums(1), parameters={"seed": 1, "reasoning_effort": "low"})
    [run] = passes.start()[1]
    Model.objects.update(parameters={"verbosity": "high"}, omit=["reasoning_effort"])
    finish(run)
    sent = {name: engine.seen[0].body.get(name) for name in ("reasoning_effort", "verbosity", "seed")}
    assert sent == {"reasoning_effort": "low", "verbosity": "low", "seed": None}
    assert run.terms["settings"]["parameters"] == '{"reasoning_effort":"low","verbosity":"low"}'
    assert "No seed was sent to 'adder'; the log does not show why." in assert_clean().unshown


@pytest.mark.parametrize("pinned", [{}, OWN])
def test_a_pin_and_a_judge_keep_the_parameters_that_they_were_published_with(engine, account, pinned):
    Model.objects.update(parameters=pinned)
    suite = publish_suite(tasks=JUDGED, challenge=PINNED)
    Model.objects.update(parameters={"verbosity": "high"})
    run = finish(enter(suite, account))
    assert [seen.body.get("verbosity") for seen in engine.seen] == [pinned.get("verbosity")] * 3
    assert_clean()
    if pinned:
        rewrite_contract(run, {"settings.parameters": '{"verbosity":"low"}'})
        assert ("contract_breach", run.id) in found(audit_own_boards())


@pytest.mark.parametrize(
    ("text", "forged"), [("kettle", "toaster"), ("an order", "any order"), ("tone", "tune")]
)
def test_changing_a_turn_a_tool_or_a_tag_afterwards_is_caught(run, text, forged):
    tasks = run.policy.tasks.canonical_tasks
    TaskList.objects.update(canonical_tasks=tasks.replace(text, forged))
    assert {code for code, _ in found(audit_own_boards())} == {"tasks_changed"}


def test_it_is_caught_by_the_receipts_even_if_the_log_is_rewritten_to_match(run):
    tasks = run.policy.tasks.canonical_tasks.replace("kettle", "kitten")
    policy = run.policy.text.replace(run.policy.tasks_id, sha256_hex(tasks))
    stored = TaskList.objects.create(pk=sha256_hex(tasks), canonical_tasks=tasks)
    Policy.objects.update(text=policy, sha256=sha256_hex(policy), tasks=stored)
    rewrite_log(lambda entries: [entry.update(policy=policy) for entry in entries if "policy" in entry])
    rewrite_contract(run, {"policy_sha256": sha256_hex(policy)})
    assert found(audit_own_boards()) == {("wrong_prompt", run.id)}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("settings.parameters", '{"seed":8,"top_p":0.9}'),
        ("settings.parameters", '{"seed":7,"stop":"x","top_p":0.9}'),
        ("settings.parameters", '{"seed":7,"top_k":null,"top_p":0.9}'),
        ("settings.extract", "(.*)"),
        ("settings.samples", 1),
        ("judge.llm.parameters", '{"verbosity":"low"}'),
        ("judge.llm.list_template_sha256", "0" * 64),
    ],
)
def test_a_contract_with_other_terms_than_its_policys_is_caught(run, path, value):
    rewrite_contract(run, {path: value})
    assert found(audit_own_boards()) == {("contract_breach", run.id)}


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        ("tags.0.passed", 4, "wrong_score"),
        ("tags.0.ci95_bps", [7000, 8000], "wrong_score"),
        ("tags.1.tag", "tune", "wrong_score"),
        ("tags", [], "wrong_score"),
        ("tags", None, "malformed"),
        ("samples", 1, "board_mismatch"),
        ("ci95_bps", [4364, 9700], "board_mismatch"),  # as if the six calls were six tasks
    ],
)
def test_a_row_with_other_figures_is_caught(run, path, value, code):
    source = Edited(
        {"/v1/arena/leaderboard": lambda board: put(board, f"suites.0.standings.0.{path}", value)}
    )
    assert found(audit(source)) == {(code, run.id)}


def test_tasks_that_are_shown_otherwise_than_they_were_hashed_are_caught(run):
    source = Edited({"/v1/arena/suites/sums": lambda suite: put(suite, "tasks.0.messages.1.content", "Hi")})
    assert found(audit(source)) == {("suite_mismatch", None)}


def test_a_bad_sample_cannot_be_replaced_by_a_second_answer_to_a_good_one(run):
    def swap(payloads):
        [bad] = [payload["task"] for payload in payloads if payload["task"]["passed"] is False]
        bad.update(index=bad["index"] ^ 1, passed=True, failed_assertions=[], points_ppb=10**9)

    rewrite_receipts(run, swap)
    assert found(audit_own_boards()) == {("broken_chain", run.id)}


@pytest.mark.parametrize(
    ("writing", "changes", "reply", "is_allowed"),
    [
        (writing_version_1, {}, completion("", finish_reason="length"), False),
        (writing_version_2, {}, completion("", finish_reason="length"), True),
        (writing_version_2, {"extract": "is (.*)"}, "Hm.", True),
        (writing_version_2, {}, "", False),
        (nullcontext, {}, "", True),
    ],
)
def test_each_version_says_when_there_is_nothing_to_grade(engine, writing, changes, reply, is_allowed):
    engine.reply = reply
    with writing():
        publish_suite(roster=["adder"], tasks=JUDGED[1:], **changes)
        [run] = run_pass()
    assert (run.passed, run.receipt_count) == (0, 1)
    assert found(audit_own_boards()) == (set() if is_allowed else {("bad_verdict", run.id)})


@pytest.mark.parametrize("failed", [[], [0, 1]])
def test_a_whole_answers_rubrics_still_need_the_judge(run, failed):
    def drop_the_judge(payloads):
        judged = next(payload for payload in payloads if payload["task"]["role"] == "judge")
        payloads[payloads.index(judged) - 1]["task"].update(passed=not failed, failed_assertions=failed)
        payloads.remove(judged)

    rewrite_receipts(run, drop_the_judge)
    assert ("bad_verdict", run.id) in found(audit_own_boards())


def test_a_failed_run_names_its_task_and_has_no_scores_by_tag(engine, public):
    bot = support_bot()
    engine.reply = lambda seen: Raw(status=400) if seen.prompt == "Hello." else bot(seen)
    publish_suite(**support_suite(roster=["adder"]))
    shown = public.get(f"/v1/arena/runs/{run_pass()[0].id}").json()
    assert (shown["failed_index"], shown["passed"], shown["tags"]) == (2, None, [])
    assert_clean()


@pytest.mark.parametrize("changes", [{"cost_micro_usd": None}, {"receipt_count": None}, {"v": 1}])
def test_a_closing_needs_its_cost_and_its_contracts_version(run, changes):
    rewrite_entry("run.closed", run, **changes)
    if "v" in changes:
        rewrite_log(lambda entries: [entry.pop("points_ppb", None) for entry in entries])
    assert ("bad_entry", run.id) in found(audit_own_boards())


def test_a_rerun_and_a_practice_copy_ask_exactly_what_the_run_asked(engine, client_command, live_server, api):
    engine.reply = support_bot()
    give_parameters("adder", OWN)
    suite = publish_suite(**support_suite(roster=["adder"], challenge=OPEN))
    run_pass()

    def asked():
        bodies = sorted(
            json.dumps(seen.body, sort_keys=True) for seen in engine.seen if seen.model == "adder"
        )
        engine.seen.clear()
        return bodies

    published = asked()
    api.post(f"/v1/evals/{copy_to_evals(suite, api.account, 'adder')}/run")
    assert asked() == published
    give_parameters("adder", {})
    rerun = json.loads(client_command("rerun", live_server.url, Run.objects.get().id, "--json").out)
    assert asked() == published
    assert (rerun["compared"], rerun["agreed"], rerun["tasks"][1]["rerun_passes"]) == (3, 3, 1)


def test_what_a_policy_fixes_is_sent_and_audits_clean_although_the_catalogue_now_omits_it(engine, account):
    Model.objects.update(parameters={"reasoning_effort": "low"})
    suite = publish_suite(tasks=JUDGED[1:], challenge=PINNED, parameters={"reasoning_effort": "high"})
    Model.objects.update(omit=["reasoning_effort"])
    finish(enter(suite, account))
    assert [seen.body["reasoning_effort"] for seen in engine.seen] == ["high", "low"]
    assert_clean()


def test_practice_takes_a_pins_parameters_and_a_rerun_says_when_it_sent_others(
    engine, api, client_command, live_server
):
    give_parameters("adder", {"verbosity": "low"})
    suite = publish_suite(tasks=sums(1), roster=["adder"], challenge=PINNED)
    [run] = run_pass()
    give_parameters("adder", {"verbosity": "high", "reasoning_effort": "high"})
    practice = api.post(f"/v1/evals/{copy_to_evals(suite, api.account)}/run").json()
    assert practice["parameters"]["verbosity"] == engine.seen[-1].body["verbosity"] == "low"
    assert json.loads(client_command("rerun", live_server.url, run.id, "--json").out)["caveats"] == [
        'The rerun sent the parameters {"reasoning_effort":"high","verbosity":"low"}, '
        'and the published run {"verbosity":"low"}.'
    ]
