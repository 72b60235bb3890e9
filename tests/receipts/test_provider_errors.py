"""Each provider's own way to fail, as a caller of the chat endpoint meets it."""

import pytest

from catalogue.upstream.failures import classify, error_in
from receipts.gateway import dispatch
from tests.engine import USAGE, FakeEngine, Raw, completion, delta, events
from tests.providers import ECHO, NO_ROOM, REFUSALS, error, gemini_busy, gemini_error
from tests.receipts.chatting import (
    COST,
    DONE,
    add_route,
    answer_in,
    ask,
    code_of,
    nothing_was_spent,
    only_receipt,
    stream,
    text_in,
)

pytestmark = pytest.mark.usefixtures("model")

ROUTE_FAULTS = [
    (error(400, "Your credit balance is too low", type="invalid_request_error"), "upstream_quota"),
    (gemini_error(400, "INVALID_ARGUMENT", "API key not valid."), "upstream_auth"),
    (gemini_error(400, "INVALID_ARGUMENT", "No.", {"reason": "API_KEY_INVALID"}), "upstream_auth"),
    (error(404, "The model does not exist", code="model_not_found"), "upstream_rejected"),
    (error(400, "The model is gone", code="model_decommissioned"), "upstream_rejected"),
]
TOO_LONG = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        *ROUTE_FAULTS,
        (gemini_error(400, "INVALID_ARGUMENT", TOO_LONG), "context_exceeded"),
        *((reply, "upstream_rejected") for reply in (*REFUSALS.values(), NO_ROOM)),
        (error(400, "Bad JSON near 'Your credit balance is too low'"), "upstream_rejected"),
    ],
)
def test_an_error_has_its_class_and_none_of_its_words(engine, api, caplog, reply, code):
    engine.reply = reply
    answer = ask(api)
    assert (code_of(answer), len(engine.seen), nothing_was_spent()) == (code, 1, True)
    assert ECHO not in answer.text + caplog.text


@pytest.mark.parametrize("reply", [reply for reply, _ in ROUTE_FAULTS])
def test_a_fault_of_one_route_leads_to_the_next(engine, model, api, reply):
    engine.reply = reply
    with FakeEngine() as spare:
        add_route(model, spare)
        assert (answer_in(ask(api)), only_receipt()["engine"]) == ("5", "spare")


def test_a_refused_prompt_is_not_shopped_along_the_routes(engine, model, api):
    engine.reply = REFUSALS["openrouter"]
    with FakeEngine() as spare:
        add_route(model, spare)
        assert ("content filter" in ask(api).json()["error"]["message"], spare.seen) == (True, [])


def test_an_answer_that_the_engine_broke_off_is_asked_again(engine, api):
    engine.script(completion("The sum is", finish_reason="insufficient_system_resource"), "5")
    assert (answer_in(ask(api)), only_receipt()["cost_micro_usd"]) == ("5", COST)


@pytest.mark.parametrize(("param", "is_named"), [("temperature", True), ("top_p", False), (ECHO, False)])
def test_a_refused_parameter_is_named_only_if_it_was_sent(engine, api, param, is_named):
    engine.reply = error(400, "Unsupported value", param=param)
    assert (param in ask(api, temperature=0).json()["error"]["message"]) == is_named


@pytest.mark.parametrize("keep_alive", [b"data: : wait\n\n", b"data: : keepalive\n\n", b": wait\n\n"])
def test_a_keep_alive_is_skipped(engine, api, keep_alive):
    last = delta(None, "stop") | {"usage": USAGE}
    engine.reply = events(keep_alive, delta("Fi"), keep_alive, delta("ve"), last, DONE)
    assert (text_in(stream(api)), len(engine.seen)) == ("Five", 1)


@pytest.mark.parametrize(
    ("reply", "wait_s"),
    [
        (gemini_busy("53s"), 53),
        (gemini_busy("0.25s"), 0.25),
        (gemini_busy("soon"), None),
        (error(429, "Please try again in 1m2.5s"), 62.5),
        (error(429, "Please try again in 20ms"), 0.02),
        (error(429, "Please retry after 6 seconds"), 6),
        (Raw(gemini_busy("53s").body, 429, {"retry-after": "2"}), 2),
    ],
)
def test_a_wait_is_read_from_the_body_if_no_header_gives_it(reply, wait_s):
    assert classify(reply.status, error_in(reply.body), reply.headers).retry_after_s == wait_s


def test_a_wait_in_the_body_is_waited_for(engine, api):
    engine.script(gemini_busy("0.3s"), "5")
    assert (answer_in(ask(api)), engine.seen[1].at - engine.seen[0].at >= 0.3) == ("5", True)


def test_a_429_with_no_wait_spreads_its_tries_over_a_minute(engine, api):
    engine.reply = error(429)
    assert (code_of(ask(api)), len(engine.seen)) == ("upstream_unavailable", 4)
    a_minute = 120 * dispatch.FIRST_BACKOFF_S  # which the fixture has shortened from half a second
    assert engine.seen[-1].at - engine.seen[0].at >= a_minute
