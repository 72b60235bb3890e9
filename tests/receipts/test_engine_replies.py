"""What real engines send, and what it must come to."""

import json

import pytest

from catalogue.models import Engine, Model
from tests.engine import USAGE, Raw, completion, delta, events
from tests.factories import publish_suite, run_pass
from tests.receipts.chatting import (
    COST,
    DONE,
    HOLD,
    MESSAGES,
    answer_in,
    ask,
    code_of,
    nothing_was_spent,
    only_receipt,
    stream,
    text_in,
)

pytestmark = pytest.mark.usefixtures("model")


def one_task(assertion_type="contains", value="5", **settings):
    task = {"prompt": "2 3", "assertions": [{"type": assertion_type, "value": value}]}
    publish_suite(roster=["adder"], tasks=[task], **settings)
    return run_pass()[0]


@pytest.mark.parametrize(
    ("reply", "code", "attempts"),
    [
        ({"error": {"code": 401}}, "upstream_auth", 1),
        ({"error": {"code": "402"}}, "upstream_quota", 1),
        ({"error": {"code": "insufficient_quota"}}, "upstream_quota", 1),
        ({"error": {"type": "invalid_request_error"}}, "upstream_rejected", 1),
        ({"object": "error", "code": 400}, "upstream_rejected", 1),
        ({"error": {"code": 429}}, "upstream_unavailable", 4),
        ({"error": {"type": "overloaded_error"}}, "upstream_unavailable", 4),
        ({"error": "it broke"}, "upstream_unavailable", 4),
        (completion("5") | {"error": {"code": 502}}, "upstream_unavailable", 4),
        (completion("5", finish_reason="error"), "upstream_unavailable", 4),
        ({"choices": [{"message": {"content": "5"}, "error": {"code": 403}}]}, "upstream_auth", 1),
    ],
)
def test_an_error_inside_a_200_is_a_failed_call_classed_by_its_inner_code(engine, api, reply, code, attempts):
    engine.reply = reply
    assert (code_of(ask(api)), len(engine.seen)) == (code, attempts)
    assert nothing_was_spent()


def test_text_that_ends_in_an_error_is_never_scored(engine, house):
    engine.reply = completion("5", finish_reason="error")
    run = one_task()
    assert (run.status, run.error_class, run.passed) == ("failed", "upstream_unavailable", None)
    assert nothing_was_spent()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    "broken",
    [
        Raw(b"<html>Sign in</html>", headers={"Content-Type": "text/html"}),
        Raw(json.dumps(completion("5")).encode()[:-20]),
        Raw(b""),
        Raw(b"null"),
        Raw(b"[" * 100_000),
        {"usage": USAGE},
        {"choices": []},
        {"choices": [{}]},
        {"choices": [{"message": {}}]},
        {"choices": [{"message": "5"}]},
        completion(5),
        completion(None, tool_calls=["add"]),
    ],
)
def test_a_200_that_is_no_answer_is_retried(engine, api, broken, streamed):
    engine.script(broken, "5")
    assert (text_in(stream(api)) if streamed else answer_in(ask(api))) == "5"
    assert (len(engine.seen), only_receipt()["cost_micro_usd"]) == (2, COST)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (completion(None, finish_reason="length", reasoning="5", reasoning_content="5"), "length"),
        (completion(None, refusal="I will not say 5"), "stop"),
        ({"choices": [{"finish_reason": "content_filter"}], "usage": USAGE}, "content_filter"),
        (completion([{"type": "thinking", "thinking": "5"}]), "stop"),
    ],
)
def test_reasoning_or_a_refusal_alone_is_a_billed_empty_answer(engine, house, reply, reason):
    engine.reply = reply
    run, receipt = one_task(max_tokens=256), only_receipt()
    assert (run.status, run.passed, run.cost_micro_usd) == ("completed", 0, COST)
    assert receipt["finish_reason"] == reason


@pytest.mark.parametrize(
    "usage",
    [
        None,
        {},
        "many",
        {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
        {"prompt_tokens": -30, "completion_tokens": 10},
        {"prompt_tokens": 30, "completion_tokens": -10},
        {"prompt_tokens": "30", "completion_tokens": True},
        {"prompt_tokens": 10**30, "completion_tokens": 0.5},
    ],
)
def test_missing_or_senseless_usage_is_estimated_and_never_free(engine, api, usage):
    engine.reply = completion("word " * 1000, usage=usage)
    ask(api)
    receipt = only_receipt()
    assert (receipt["usage_estimated"], receipt["completion_tokens"]) == (True, 100)
    assert 200 < receipt["cost_micro_usd"] <= HOLD


def test_a_stream_without_usage_is_estimated_from_all_that_it_sent(engine, api):
    engine.reply = events(delta(reasoning_content="x" * 40), delta("y" * 40, "stop"), DONE)
    stream(api)
    assert (only_receipt()["usage_estimated"], only_receipt()["completion_tokens"]) == (True, 20)


@pytest.mark.parametrize(
    ("details", "cached", "cost"),
    [
        (None, 0, 50),
        ({"cached_tokens": None}, 0, 50),
        ({"cached_tokens": 20}, 20, 10 + 2 + 20),
        ({"cached_tokens": 500}, 30, 3 + 20),
    ],
)
def test_cached_tokens_are_part_of_the_prompt_and_priced_once(engine, api, details, cached, cost):
    Model.objects.update(cached_price=100_000)
    engine.reply = completion("5", usage=USAGE | {"prompt_tokens_details": details})
    ask(api)
    receipt = only_receipt()
    assert (receipt["prompt_tokens"], receipt["cached_tokens"], receipt["cost_micro_usd"]) == (
        30,
        cached,
        cost,
    )


def test_thinking_tokens_that_only_the_total_counts_are_billed(engine, api):
    engine.reply = completion("5", usage={"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115})
    ask(api)
    assert (only_receipt()["completion_tokens"], only_receipt()["cost_micro_usd"]) == (105, 220)


@pytest.mark.parametrize("asked", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize("sent", ["max_tokens", "max_completion_tokens"])
def test_an_engine_gets_its_one_limit_field_and_nothing_that_was_not_asked(engine, api, asked, sent):
    Engine.objects.update(limit_field=sent)
    ask(api, **{"max_tokens": None, asked: 7}, n=1, store=False, seed=None, metadata={"team": "a"})
    assert engine.seen[0].body == {"model": "adder", "messages": MESSAGES, sent: 7}


def test_the_charge_stops_at_the_hold_when_an_engine_ignores_the_limit(engine, api):
    engine.reply = completion("5", usage={"prompt_tokens": 30, "completion_tokens": 90_000})
    ask(api)
    receipt = only_receipt()
    assert (receipt["completion_tokens"], receipt["cost_micro_usd"]) == (90_000, HOLD)


def test_parameters_that_a_model_refuses_are_left_out(engine, api):
    Model.objects.update(omit=["temperature", "stream_options"])
    stream(api, temperature=0.5, top_p=0.9)
    assert set(engine.seen[0].body) == {"model", "messages", "max_tokens", "top_p", "stream"}


@pytest.mark.parametrize(("omit", "sent"), [([], 0), (["temperature"], "none")])
def test_a_run_sends_its_temperature_unless_the_model_omits_it(engine, house, omit, sent):
    Model.objects.update(omit=omit)
    assert one_task().passed == 1
    assert engine.seen[0].body.get("temperature", "none") == sent


@pytest.mark.parametrize(
    ("status", "error", "code"),
    [
        (400, [{"error": {"code": 400, "status": "INVALID_ARGUMENT"}}], "upstream_rejected"),
        (200, [{"error": {"code": 403, "status": "PERMISSION_DENIED"}}], "upstream_auth"),
        (429, [{"error": {"code": "insufficient_quota"}}], "upstream_quota"),
        (400, {"error": {"code": "context_length_exceeded"}}, "context_exceeded"),
        (400, {"error": {"code": 400, "type": "exceed_context_size_error"}}, "context_exceeded"),
        (400, {"object": "error", "message": "The maximum context length is 8 tokens"}, "context_exceeded"),
    ],
)
def test_each_providers_error_shape_is_read(engine, api, status, error, code):
    engine.reply = Raw(error, status)
    assert (code_of(ask(api)), len(engine.seen)) == (code, 1)


@pytest.mark.parametrize(
    ("reported", "served"),
    [
        ("/home/operator/models/tiny-q4.gguf", "tiny-q4.gguf"),
        ("C:\\Users\\operator\\tiny.gguf", "tiny.gguf"),
        ("x" * 5000, "x" * 100),
        ("a\0<b>\n", "a__b__"),
        (None, ""),
        ({"name": "tiny"}, ""),
    ],
)
def test_only_a_short_last_segment_of_the_reported_model_is_kept(engine, api, reported, served):
    engine.reply = completion("5", model=reported)
    assert ask(api).json()["model"] == "adder"
    assert (only_receipt()["served_model"], only_receipt()["cost_micro_usd"]) == (served, COST)


@pytest.mark.parametrize("reason", ["words from the answer", {"type": "eos"}])
def test_an_unknown_finish_reason_is_not_signed_as_it_came(engine, api, reason):
    engine.reply = events(delta("5", reason), DONE)
    stream(api)
    assert only_receipt()["finish_reason"] == "other"


def test_a_number_that_json_cannot_spell_does_not_lose_a_paid_answer(engine, api):
    choice = b'{"message":{"content":"5"},"logprobs":{"content":[{"logprob":-Infinity},{"logprob":-1e999}]}}'
    engine.reply = Raw(b'{"choices":[%s]}' % choice)
    assert ask(api).json()["choices"][0]["logprobs"] == {"content": [{"logprob": None}] * 2}


def test_keep_alives_are_skipped(engine, api):
    engine.script(
        events(
            b": PROCESSING\n\n", delta("a"), b":\n\n", b"event: ping\ndata:\n\n", delta("b", "stop"), DONE
        ),
        Raw(iter([b"\n", b"  \n", json.dumps(completion("5")).encode()])),
    )
    assert (text_in(stream(api)), answer_in(ask(api))) == ("ab", "5")


def counted(chunk, tokens):
    return chunk | {"usage": {"prompt_tokens": 30, "completion_tokens": tokens}}


@pytest.mark.parametrize("asked", [False, True])
@pytest.mark.parametrize(
    "chunks",
    [
        [delta("a"), delta("b", "stop"), counted({"choices": []}, 10)],
        [delta("a"), counted(delta("b", "stop"), 10), {"usage": None}],
        [counted(delta("a"), 1), counted(delta("b"), 2), counted(delta(None, "stop"), 10)],
    ],
)
def test_the_last_usage_is_billed_and_forwarded_only_on_request(engine, api, chunks, asked):
    engine.reply = events(*chunks, DONE)
    got = stream(api, stream_options={"include_usage": asked})
    assert [chunk["usage"]["total_tokens"] for chunk in got if "usage" in chunk] == [40] * asked
    assert (text_in(got), only_receipt()["cost_micro_usd"]) == ("ab", COST)
    assert engine.seen[0].body["stream_options"] == {"include_usage": True}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("piece_bytes", [1, 7, 10_000])
def test_a_stream_is_split_only_at_real_line_ends(engine, api, line_end, piece_bytes):
    text = "é\u2028\u2029\x85日本😀"
    chunks = [json.dumps(delta(text), ensure_ascii=False), json.dumps(delta("!", "stop")), "[DONE]"]
    raw = "".join(f"data:{chunk}{line_end * 2}" for chunk in chunks).encode()
    engine.reply = events(*(raw[start : start + piece_bytes] for start in range(0, len(raw), piece_bytes)))
    assert text_in(stream(api)) == text + "!"


def test_lone_surrogates_and_bytes_that_are_not_utf8_are_replaced(engine, api):
    text = b'"\\ud83d \\ud83d\\ude00 \xff \xc3\xa9"'
    engine.script(
        Raw(b'{"choices":[{"message":{"content":%s}}]}' % text, headers={"Content-Type": "text/plain"}),
        events(b'data: {"choices":[{"delta":{"content":%s}}]}\n\n' % text, DONE),
    )
    assert answer_in(ask(api)) == text_in(stream(api)) == "\ufffd 😀 \ufffd é"


def test_a_lone_surrogate_does_not_stop_a_run(engine, house):
    engine.reply = completion("\ud800 5")
    assert one_task("regex", "5$").passed == 1


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        ([{"error": {"code": 402}}, DONE], "upstream_quota"),
        ([delta(None, "error"), DONE], "upstream_unavailable"),
        ([b'error: {"code":400}\n\n'], "upstream_rejected"),
        ([b"data: {cut"], "upstream_unavailable"),
        ([], "upstream_unavailable"),
    ],
)
def test_a_stream_that_fails_after_some_text_ends_in_an_error_and_is_not_repeated(engine, api, ending, code):
    engine.reply = events(delta("5"), *ending)
    chunks = stream(api)
    assert (text_in(chunks), chunks[-1]["error"]["code"], len(engine.seen)) == ("5", code, 1)
    assert nothing_was_spent()


def test_a_stream_that_fails_before_any_text_is_retried(engine, api):
    engine.script(events(delta("", role="assistant"), {"error": {"code": 503}}), "5")
    assert (text_in(stream(api)), len(engine.seen)) == ("5", 2)
