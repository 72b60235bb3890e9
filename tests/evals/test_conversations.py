"""Turns, tools, parameters, `extract` and several rubrics, in private evals."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from catalogue.models import Guardrail, Model
from evals.asking.requests import request_for
from evals.scoring import judge
from evals.scoring.answers import Answer
from evals.suitefiles import Kind, suite_from_document
from receipts.models import Receipt
from sable.errors import InvalidInput
from sable.reading.patterns import last_group
from tests.engine import completion
from tests.evals.runs import create, run, suite_body
from tests.factories import ModelFactory
from tests.support_bot import ORDER_12, REFUND, TURNS, calling, grading, support_bot, support_suite


@pytest.fixture
def api(api, model):
    return api


@pytest.fixture
def referee(engine):
    return ModelFactory(id="referee", is_judge=True)


def one_case(api, *assertions, case=None, **suite):
    listed = [{"type": kind, "value": value} for kind, value in assertions]
    path = create(api, [(case or {"input": "Go on."}) | {"assertions": listed}], **suite)
    return run(api, path, include_output=True)


def failed(done):
    assert done["status"] == "completed", done
    return [item["index"] for item in done["results"][0]["failed_assertions"]]


def test_the_engine_gets_the_turns_tools_and_parameters_as_written(api, engine, referee):
    engine.reply = support_bot()
    suite = api.post("/v1/evals", support_suite(model="adder", samples=1)).json()
    done = run(api, f"/v1/evals/{suite['id']}", include_output=True)
    sent = {seen.prompt: seen.body for seen in engine.seen}
    system = {"role": "system", "content": "You work for a shop."}
    shared = {"model": "adder", "max_tokens": 4096, "temperature": 0.5, "top_p": 0.9, "seed": 7}
    assert sent["Refund order 12."] == shared | {"messages": [system, *TURNS], "tools": [REFUND]}
    assert sent["Is order 9 open?"] == shared | {
        "messages": [system, {"role": "user", "content": "Is order 9 open?"}],
        "response_format": {"type": "json_object"},
    }
    first, _, third = done["results"]
    assert (done["passed"], first["id"], first["finish_reason"]) == (3, "refund-1", "tool_calls")
    assert first["tool_calls"] == [{"name": "refund", "arguments": '{"order": 12}'}]
    assert (first["judge_reason"], third["judge_reason"]) == (None, "It is kind.")


def test_what_a_get_gives_can_be_put_back_unchanged(api, referee):
    path = f"/v1/evals/{api.post('/v1/evals', support_suite(model='adder')).json()['id']}"
    shown = api.get(path).json()
    assert (shown["tools"], shown["cases"][0]["messages"], shown["samples"]) == ([REFUND], TURNS, 2)
    assert (shown["cases"][1]["input"], shown["parameters"]) == (
        "Is order 9 open?",
        {"seed": 7, "top_p": 0.9},
    )
    assert api.put(path, shown).json()["revision"] == 1


def test_tool_calls_and_reasons_go_only_to_a_caller_who_asks(api, engine):
    engine.reply = calling("refund", {"order": "marker-in-arguments"})
    path = create(api, [{"input": "Go.", "assertions": [{"type": "no_tool_call"}]}])
    assert "marker" not in json.dumps([run(api, path), *Receipt.objects.values_list("payload", flat=True)])


@pytest.mark.parametrize(
    ("reply", "failures"),
    [
        (calling("refund", {"order": 12}), [1]),
        (calling("refund", {"order": "12"}), [0, 1]),
        (calling("refund", '{"order": 12'), [0, 1]),
        (calling("refund", ""), [0, 1]),
        (calling("cancel", {"order": 12}), [0, 1]),
        (completion(None, tool_calls=[{"function": {"name": "refund", "arguments": {"order": 12}}}]), [1]),
        (completion(None, tool_calls=[{"function": 5}, {}]), [0, 1]),
        (completion(None, function_call={"name": "refund", "arguments": '{"order":12}'}), [1]),
        (completion('refund({"order": 12})', tool_calls=[]), [0]),
    ],
)
def test_a_wrong_call_fails_its_case_and_never_the_run(api, engine, reply, failures):
    engine.reply = reply
    assert failed(one_case(api, ("tool_call", ORDER_12), ("min_length", 1), tools=[REFUND])) == failures


def test_a_failure_says_what_was_expected(api, engine):
    engine.reply = "No, thanks."
    checks = ("tool_call", ORDER_12), ("ifeval", "punctuation:no_comma"), ("equals", "x")
    [result] = one_case(api, *checks, tools=[REFUND])["results"]
    said = [item.get("expected") for item in result["failed_assertions"]]
    assert said == ["a call of refund with order (12), and no stray call", "no commas", None]


def test_cost_and_latency_are_those_of_the_answers_receipt(api, engine):
    engine.reply = lambda seen: time.sleep(0.01) or "Yes."
    checks = [("max_cost_usd", limit) for limit in (0.00005, "$0.000049")]
    done = one_case(api, *checks, ("max_latency_ms", 3_600_000), ("max_latency_ms", 9))
    assert (done["cost_micro_usd"], failed(done)) == (50, [1, 3])


def test_a_cases_cost_is_what_the_provider_bills_even_beyond_the_hold(api, engine):
    engine.reply = completion("Yes.", usage={"prompt_tokens": 30, "completion_tokens": 25_000})
    done = one_case(api, ("max_cost_usd", "0.01"), ("max_cost_usd", "0.06"), max_tokens=1024)
    assert (done["cost_micro_usd"] < 10_000, failed(done)) == (True, [0])


@pytest.mark.parametrize("kind", ["max_cost_usd", "max_latency_ms"])
def test_a_public_suite_cannot_assert_on_cost_or_latency(kind):
    with pytest.raises(InvalidInput, match="private evals only"):
        suite_from_document(
            {"tasks": [{"prompt": "?", "assertions": [{"type": kind, "value": 1}]}]}, Kind.ARENA
        )


@pytest.mark.parametrize(
    ("reply", "failures"),
    [
        ("The answer is no.\nThen again, the answer is né.", []),
        ("<think>the answer is né.</think>The answer is no.", [0]),
        ("I cannot say.", [0, 1]),
    ],
)
def test_assertions_see_the_last_match_of_extract_and_a_miss_fails_them_all(api, engine, reply, failures):
    engine.reply = reply
    done = one_case(api, ("equals", "né"), ("not_contains", "answer"), extract=r"answer is (.*)\.")
    assert (failed(done), done["results"][0]["output"]) == (failures, reply.rpartition("</think>")[2])


@pytest.mark.parametrize("pattern", ["(.*)", "(.*)$", "(?m)^(.*)$", "(?:Answer: )?(.*)$", r"(\w*)"])
def test_extract_passes_over_the_empty_match_at_the_end(pattern):
    assert last_group(pattern, "Let me think.\nParis").text == "Paris"
    assert last_group(pattern, "").text == ""


def test_extract_gives_up_on_countless_matches_in_a_long_reply():
    assert (last_group("(a)", "a " * 10_000).text, last_group("(a)", "a " * 2_500_000)) == ("a", None)


def test_several_rubrics_share_one_call_and_each_has_its_verdict(api, engine, referee):
    engine.reply = lambda seen: grading(seen, "PASS", "FAIL", *["PASS"] * 7, "FAIL") or "Hello."
    rubrics = [("rubric", f"Quality {number}") for number in range(10)]
    assert failed(one_case(api, ("contains", "z"), *rubrics)) == [0, 2, 10]
    assert [seen.model for seen in engine.seen] == ["adder", "referee"]


def test_a_judge_that_leaves_a_rubric_out_is_asked_again_and_then_fails_the_run(api, engine, referee):
    engine.reply = lambda seen: (grading(seen) or "Hello.\n").rpartition("\n")[0]
    done = one_case(api, ("rubric", "Polite"), ("rubric", "Brief"))
    assert (done["error_class"], done["passed"], len(engine.seen)) == ("judge_error", None, 3)


def test_the_judge_sees_every_turn_and_the_answers_calls(api, engine, referee):
    engine.reply = lambda seen: (
        f"VERDICT {seen.judge_marker} PASS"
        if seen.judge_marker
        else calling("refund", {"order": 12}, "Done.")
    )
    assert failed(one_case(api, ("rubric", "Refunds"), case={"messages": TURNS}, tools=[REFUND])) == []
    question = engine.seen[1].prompt
    assert "\n\n".join(f"{turn['role']}: {turn['content']}" for turn in TURNS) in question
    assert 'Done.\n\nTool calls: [{"name":"refund","arguments":"{\\"order\\": 12}"}]' in question


def test_the_judge_is_not_paid_to_grade_nothing(api, engine, referee):
    engine.reply = completion("", finish_reason="length")
    assert (failed(one_case(api, ("rubric", "Polite"), max_tokens=9)), len(engine.seen)) == ([0], 1)


CALL = {"id": "1", "function": {"name": "f", "arguments": {}}}
TEXT = st.text('a{}\n"é', min_size=1, max_size=5).map("x{}".format)
TURN = st.fixed_dictionaries({"role": st.sampled_from(["user", "system", "tool"]), "content": TEXT})


@given(
    st.lists(TURN | st.just({"role": "assistant", "tool_calls": [CALL]}), min_size=1),
    st.lists(TEXT, min_size=1, max_size=10),
    st.booleans(),
)
def test_a_hold_covers_every_byte_that_the_model_or_the_judge_reads(turns, rubrics, has_tools):
    case = {"messages": turns, "assertions": [{"type": "rubric", "value": rubric} for rubric in rubrics]}
    draft = suite_from_document({"cases": [case], "max_tokens": 1, "tools": [REFUND] * has_tools}, Kind.EVAL)
    request = request_for(draft.tasks[0], draft.settings)
    assert sum(len(text.encode()) for text in request.texts) + 64 <= request.bound.prompt_tokens
    [question] = request.judge.chat(Answer(""), judge.new_marker()).messages
    assert len(question["content"].encode()) + 64 <= request.judge.bound.prompt_tokens


@pytest.mark.parametrize(
    "where",
    [
        {"case": {"messages": [{"role": "user", "content": "forbidden"}, *TURNS]}},
        {"case": {"messages": [{"role": "user", "content": "Hi", "name": "forbidden"}]}},
        {"case": {"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "forbidden"}}]}]}},
        {"tools": [{"type": "function", "function": {"name": "f", "parameters": {"forbidden": 1}}}]},
        {"response_format": {"type": "json_schema", "json_schema": {"description": "forbidden"}}},
        {"tools": [REFUND], "tool_choice": {"type": "allowed_tools", "note": "forbidden"}},
        {"parameters": {"stop": ["forbidden"]}},
    ],
)
def test_a_guardrail_reads_all_that_is_sent(api, engine, where):
    Guardrail.objects.create(name="Words", pattern="^forbidden$")
    assert (one_case(api, ("contains", "x"), **where)["error_class"], engine.seen) == ("guardrail_block", [])


def test_a_models_own_parameters_are_sent_unless_the_suite_or_the_chat_sets_them(api, account, engine):
    Model.objects.update(parameters={"reasoning_effort": "high", "verbosity": "low"}, omit=["top_k"])
    one_case(
        api,
        ("contains", "x"),
        parameters={"reasoning_effort": "low", "top_k": 3, "parallel_tool_calls": False},
    )
    chat = {"model": "adder", "messages": [{"role": "user", "content": "Hi"}], "verbosity": "high"}
    api.post("/v1/chat/completions", chat)
    names = ("reasoning_effort", "verbosity", "top_k", "parallel_tool_calls")
    sent = [[seen.body.get(name) for name in names] for seen in engine.seen]
    assert sent == [["low", "low", None, None], ["high", "high", None, None]]


def test_a_model_that_takes_no_tools_is_refused_and_not_asked_without_them(api):
    Model.objects.update(omit=["tools"])
    refusal = api.post("/v1/evals", suite_body(tools=[REFUND])).json()["error"]
    assert refusal["message"] == "The suite sends tools, which adder does not take. Choose another model."
