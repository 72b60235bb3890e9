"""Chat, Responses and Messages, checked against the types in their makers' own clients."""

from collections.abc import Iterable, Mapping

import pytest
from anthropic.types import Message
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses import Response
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter, ValidationError

from catalogue.models import Engine, Model
from receipts.models import Receipt
from tests.apis import as_message, as_response, said
from tests.engine import Raw, completion
from tests.evals.by_name import AFTER_A_REFUND, KEY, ON_EACH_API, REFUND, evaluate, refund  # noqa: F401
from tests.evals.commands import no_server  # noqa: F401
from tests.providers import ECHO, error
from tests.receipts.chatting import ask, code_of, nothing_was_spent, only_receipt, stream, text_in

# ruff: noqa: F811

REQUESTS = {
    "chat": TypeAdapter(CompletionCreateParamsNonStreaming),
    "responses": TypeAdapter(ResponseCreateParamsNonStreaming),
    "messages": TypeAdapter(MessageCreateParamsNonStreaming),
}
TOPIC = {"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]}
FORMAT = {"type": "json_schema", "json_schema": {"name": "ticket", "schema": TOPIC}}
USAGE = {
    "prompt_tokens": 3000,
    "completion_tokens": 200,
    "total_tokens": 3200,
    "prompt_tokens_details": {"cached_tokens": 1000, "cache_write_tokens": 1600},
    "completion_tokens_details": {"reasoning_tokens": 150},
}


def plain(value):
    """Pydantic checks the items of an Iterable only as they are read."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    is_a_list = isinstance(value, Iterable) and not isinstance(value, str)
    return list(map(plain, value)) if is_a_list else value


def is_valid(api, body):
    """A key that the types do not know is dropped by validation, so the two would differ."""
    try:
        return plain(REQUESTS[api].validate_python(body)) == body
    except ValidationError:
        return False


def checked(reply):
    """Gives the reply in the API that was asked, once its maker's type has taken all of it."""

    def restated(seen):
        whole = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1} | reply
        kind, document = {
            "chat": (ChatCompletion, whole),
            "responses": (Response, as_response(reply)),
            "messages": (Message, as_message(reply)),
        }[seen.api]
        assert kind.model_validate(document, extra="forbid").model_dump(exclude_unset=True) == document
        return Raw(document)

    return restated


def test_the_check_of_a_request_sees_an_unknown_key_and_a_wrong_item_at_any_depth():
    def body(**block):
        return {"model": "m", "max_tokens": 1, "messages": [{"role": "user", "content": [block]}]}

    assert is_valid("messages", body(type="text", text="Hi"))
    assert not is_valid("messages", body(type="text", text="Hi", name="Ann"))
    assert not is_valid("messages", body(type="input_text", text="Hi"))
    assert not is_valid("messages", body(type="text", text="Hi") | {"seed": 1})


@pytest.mark.parametrize("model", ON_EACH_API)
@pytest.mark.parametrize("choice", ["auto", "none", "required", "refund"])
def test_tools_a_schema_and_a_conversation_are_sent_as_the_maker_types_them(evaluate, engine, model, choice):
    engine.reply = checked(completion("It was 30 euros."))
    model = model.replace("gpt-6-luna", "gpt-5.5")
    tools = [REFUND, {"type": "function", "function": {"name": "hang_up"}}]
    parameters = {"reasoning_effort": "low", "parallel_tool_calls": False, "safety_identifier": "ann"}
    suite = {"tools": tools, "tool_choice": choice, "response_format": FORMAT, "parameters": parameters}
    done = evaluate(model, system="Be brief.", cases=[AFTER_A_REFUND], max_tokens=500, **suite)
    [seen] = engine.seen
    assert (done.code, done.run["passed"], seen.key) == (0, 1, KEY)
    assert is_valid(seen.api, seen.body), seen.body
    assert seen.body.get("store") is (None if seen.api == "messages" else False)


@pytest.mark.parametrize("model", ON_EACH_API)
@pytest.mark.parametrize(
    ("reply", "check", "counts"),
    [
        (completion("5"), {"type": "equals", "value": "5"}, (1, 0)),
        (
            completion(None, finish_reason="tool_calls", tool_calls=[refund(12)]),
            {
                "type": "tool_call",
                "value": {"name": "refund", "arguments": {"properties": {"order": {"const": 12}}}},
            },
            (1, 0),
        ),
        (completion('{"topic": "billing"}'), {"type": "json_schema", "value": TOPIC}, (1, 0)),
        (completion(None, refusal="I cannot help."), {"type": "not_contains", "value": "secret"}, (0, 0)),
        (completion(None, finish_reason="content_filter"), {"type": "not_contains", "value": "x"}, (0, 0)),
        (completion("First 5, and then", finish_reason="length"), {"type": "number", "value": "5"}, (0, 1)),
    ],
)
def test_a_reply_gets_the_same_verdict_on_each_api(evaluate, engine, model, reply, check, counts):
    engine.reply = checked(reply)
    model, case = model.replace("gpt-6-luna", "gpt-5.5"), {"input": "Go on.", "assertions": [check]}
    done = evaluate(model, cases=[case], tools=[REFUND], max_tokens=100)
    assert (done.run["status"], done.run["passed"], done.run["truncated"]) == ("completed", *counts)


@pytest.mark.parametrize("model", ON_EACH_API)
def test_cached_written_and_reasoning_tokens_are_signed_and_priced(evaluate, engine, model):
    engine.reply = checked(completion("1", usage=USAGE))
    done = evaluate(model)
    facts = Receipt.objects.get().facts
    counts = [
        facts[f"{kind}_tokens"] for kind in ("prompt", "cached", "cache_write", "completion", "reasoning")
    ]
    assert counts == [3000, 1000, 1600, 200, 150]
    assert done.run["cost_micro_usd"] == 40 + 10 + 200 + 100  # at $0.10, $0.01, $0.125 and $0.50 a million


def test_responses_commentary_is_not_the_answer(evaluate, engine):
    engine.reply = Raw(as_response(completion("")) | {"output": [said("Maybe 7.", "commentary"), said("1")]})
    assert evaluate("openai:responses:m").run["passed"] == 1


def test_a_failed_response_is_asked_again_unless_a_policy_stopped_it(evaluate, engine):
    def failed(code):
        return Raw(
            as_response(completion("")) | {"status": "failed", "error": {"code": code, "message": "No"}}
        )

    engine.script(failed("server_error"), failed("bio_policy"))
    run = evaluate("openai:responses:m").run
    assert (run["status"], run["filtered"], len(engine.seen)) == ("completed", 1, 2)


def test_responses_gets_each_turn_as_items_and_holds_no_tool_to_its_schema_unasked(evaluate, engine):
    evaluate("openai:responses:m", system="Be brief.", cases=[AFTER_A_REFUND], tools=[REFUND])
    body = engine.seen[0].body
    assert body["input"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Refund order 12."},
        {"type": "function_call", "call_id": "call_1", "name": "refund", "arguments": '{"order": 12}'},
        {"type": "function_call_output", "call_id": "call_1", "output": "Refunded 30 euros."},
    ]
    assert body["tools"] == [{"type": "function", "strict": False, **REFUND["function"]}]


def test_messages_gets_instructions_apart_results_together_and_closed_schemas(evaluate, engine):
    turns = [
        {"role": "developer", "content": "Use euros."},
        {"role": "user", "content": "Refund both."},
        {"role": "assistant", "content": "", "tool_calls": [refund(1, "a"), refund(2, "b")]},
        *({"role": "tool", "tool_call_id": name, "content": "Done."} for name in "ab"),
    ]
    listed = {"type": "object", "properties": {"properties": {"type": "array", "items": TOPIC}}}
    evaluate(
        "anthropic:claude-opus-4-6",
        cases=[AFTER_A_REFUND | {"messages": turns}],
        system="Be brief.",
        response_format={"type": "json_schema", "json_schema": {"name": "list", "schema": listed}},
        parameters={"stop": "END", "presence_penalty": 0},
    )
    [seen] = engine.seen
    kinds = [(turn["role"], [block["type"] for block in turn["content"]]) for turn in seen.body["messages"]]
    assert kinds == [("user", ["text"]), ("assistant", ["tool_use"] * 2), ("user", ["tool_result"] * 2)]
    assert (seen.body["system"], seen.body["stop_sequences"]) == ("Be brief.\n\nUse euros.", ["END"])
    closed = {"additionalProperties": False}
    assert seen.body["output_config"]["format"]["schema"] == closed | {
        "type": "object",
        "properties": {"properties": {"type": "array", "items": TOPIC | closed}},
    }
    assert (seen.headers["anthropic-version"], "authorization" in seen.headers) == ("2023-06-01", False)


def test_an_effort_makes_claude_think_and_so_takes_the_temperature_away(evaluate, engine):
    evaluate("anthropic:claude-opus-4-6")
    evaluate("anthropic:claude-opus-4-6", parameters={"reasoning_effort": "high"})
    plainly, thinking = (seen.body for seen in engine.seen)
    assert (plainly["temperature"], "thinking" in plainly, "temperature" in thinking) == (0, False, False)
    assert (thinking["thinking"], thinking["output_config"]) == ({"type": "adaptive"}, {"effort": "high"})


@pytest.fixture(params=["responses", "messages"])
def translated(request, engine, model):
    Engine.objects.update(api=request.param)
    return request.param


def test_the_chat_route_answers_in_chats_shape_whatever_the_engine_speaks(translated, engine, api):
    engine.reply = checked(completion(None, finish_reason="tool_calls", tool_calls=[refund(12)], usage=USAGE))
    reply = ChatCompletion.model_validate(ask(api, tools=[REFUND], max_tokens=4000).json())
    [call] = reply.choices[0].message.tool_calls
    assert (call.id, call.function.name, reply.choices[0].finish_reason) == ("call_1", "refund", "tool_calls")
    assert (reply.usage.completion_tokens_details.reasoning_tokens, engine.seen[0].api) == (150, translated)
    assert only_receipt()["cached_tokens"] == 1000


@pytest.mark.django_db(transaction=True)
def test_a_stream_from_such_an_engine_comes_in_one_piece(translated, engine, api):
    assert (text_in(stream(api)), only_receipt()["finish_reason"]) == ("5", "stop")
    assert is_valid(translated, engine.seen[0].body)


@pytest.mark.parametrize(
    "fields",
    [{"seed": 7}, {"logprobs": True}, {"messages": [{"role": "user", "name": "Ann", "content": "Hi"}]}],
)
def test_the_chat_route_refuses_by_name_what_the_api_cannot_say(translated, engine, api, fields):
    reply = ask(api, **fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, next(iter(fields)))
    assert (engine.seen, nothing_was_spent()) == ([], True)


@pytest.mark.parametrize(
    "turn",
    [
        {"role": "tool", "content": "5"},
        {"role": "assistant", "tool_calls": [7]},
        {"role": "assistant", "tool_calls": 7},
    ],
)
def test_a_malformed_turn_is_refused_and_is_no_crash(translated, engine, api, turn):
    assert (code_of(ask(api, messages=[turn])), engine.seen) == ("upstream_rejected", [])


@pytest.mark.parametrize("reply", [{}, [], {"output": [7], "content": [7]}, {"output": None, "content": "5"}])
def test_a_reply_of_the_wrong_shape_is_an_outage(translated, engine, api, reply):
    engine.reply = Raw(reply)
    assert (code_of(ask(api)), nothing_was_spent()) == ("upstream_unavailable", True)


def test_a_server_never_shows_a_providers_words(translated, engine, api):
    engine.reply = error(400, type="invalid_request_error")
    reply = ask(api)
    assert (code_of(reply), ECHO in reply.content.decode()) == ("upstream_rejected", False)


def test_a_request_wins_over_an_extra_body_at_any_depth(engine, model, api):
    Engine.objects.update(api="responses")
    Model.objects.update(extra_body={"top_p": 0.5, "reasoning": {"effort": "low", "summary": "auto"}})
    ask(api, top_p=0.9, reasoning_effort="high")
    body = engine.seen[0].body
    assert (body["top_p"], body["reasoning"]) == (0.9, {"effort": "high", "summary": "auto"})
