"""The chat endpoint, through the official `openai` client and a real server."""

import json
import logging
import threading

import openai
import pydantic
import pytest
from django.apps import apps
from nacl.signing import VerifyKey

from catalogue.models import Alias
from receipts.gateway import single
from receipts.models import Receipt
from sable.accounts import tokens
from sable.accounts.models import Token
from sable.canonical import from_base64url
from sable.monitoring.logs import SafeFormatter
from tests.deployment import eventually
from tests.engine import USAGE, Raw, completion, delta, events
from tests.factories import AccountFactory, ApiClient, ModelFactory
from tests.receipts.chatting import COST, DONE, MESSAGES, ask, hold_for, nothing_was_spent, only_receipt

QUESTION = {"model": "adder", "messages": MESSAGES}
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}
TOOL_CALL = {"id": "call_1", "type": "function", "function": {"name": "add", "arguments": '{"a":2}'}}


class Sum(pydantic.BaseModel):
    total: int


@pytest.fixture
def client(live_server, model, account):
    key = tokens.issue(account, Token.Kind.API_KEY)
    with openai.OpenAI(base_url=f"{live_server.url}/v1", api_key=key) as official:
        yield official


@pytest.fixture
def chat(client):
    return client.chat.completions


def verified(public, receipt, signature):
    key = VerifyKey(from_base64url(public.get("/v1/receipts/pubkey").json()["public_key"]))
    return key.verify(from_base64url(receipt), from_base64url(signature)).decode()


def test_a_whole_answer_is_charged_and_has_its_receipt_in_the_headers(chat, api, public):
    raw = chat.with_raw_response.create(**QUESTION)
    answer = raw.parse()
    facts = json.loads(verified(public, raw.headers["x-sable-receipt"], raw.headers["x-sable-receipt-sig"]))
    assert openai.types.chat.ChatCompletion.model_validate_json(raw.text).choices[0].message.content == "5"
    assert (answer.id, answer.usage.total_tokens) == (facts["request_id"], 40)
    assert raw.headers["x-request-id"] == answer.id
    assert api.get("/v1/credit").json() == {"balance_micro_usd": 10_000_000 - COST, "held_micro_usd": 0}


def test_a_receipt_is_exactly_these_bytes(chat, public, settings):
    settings.SABLE_MARGIN_BPS = 250
    raw = chat.with_raw_response.create(**QUESTION, max_tokens=100)
    payload = verified(public, raw.headers["x-sable-receipt"], raw.headers["x-sable-receipt-sig"])
    facts, held = json.loads(payload), -(-hold_for(raw.http_request.content.decode()) * 1025 // 1000)
    assert payload == (
        f'{{"type":"sable.receipt","v":3,"key_id":"{facts["key_id"]}","request_id":"{facts["request_id"]}",'
        f'"issued_at":"{facts["issued_at"]}","model":"adder","engine":"loopback","served_model":"served",'
        f'"finish_reason":"stop","latency_ms":{facts["latency_ms"]:d},"prompt_tokens":30,"cached_tokens":0,'
        '"completion_tokens":10,"usage_estimated":false,'
        '"price":{"prompt":1000000,"cached":1000000,"completion":2000000,"margin_bps":250,"cache_write":1000000},'
        f'"held_micro_usd":{held},"cost_micro_usd":52,"payer":"credits","chain":null,"task":null,'
        '"cache_write_tokens":0,"reasoning_tokens":0}'
    )


@pytest.mark.parametrize("include_usage", [False, True])
def test_a_stream_has_its_receipt_on_the_last_chunk(chat, engine, public, include_usage):
    engine.reply = "one two three"
    *chunks, last = chat.create(**QUESTION, stream=True, stream_options={"include_usage": include_usage})
    choices = [chunk.choices[0] for chunk in [*chunks, last] if chunk.choices]
    assert [choice.delta.content for choice in choices] == ["one ", "two ", "three", None]
    assert [choice.delta.role for choice in choices] == ["assistant", None, None, None]
    assert [choice.finish_reason for choice in choices] == [None, None, None, "stop"]
    assert (last.usage and last.usage.total_tokens) == (40 if include_usage else None)
    assert json.loads(verified(public, **last.sable_receipt)) == only_receipt()
    assert not any(hasattr(chunk, "sable_receipt") for chunk in chunks)


def held_back(engine, words):
    """The engine sends one word, and the rest only once the returned event is set."""
    go_on = threading.Event()

    def pieces():
        yield from events(delta("first")).body
        if go_on.wait(60):
            yield from events(*[delta(" more")] * words, delta(None, "stop") | {"usage": USAGE}, DONE).body

    engine.reply = Raw(pieces(), headers={"Content-Type": "text/event-stream"})
    return go_on


def test_text_reaches_the_client_while_the_engine_is_still_writing(chat, engine, api):
    go_on = held_back(engine, 1)
    chunks = chat.create(**QUESTION, stream=True)
    assert next(chunks).choices[0].delta.content == "first"
    assert api.get("/v1/credit").json()["held_micro_usd"] > 0
    go_on.set()
    assert list(chunks)[-1].choices[0].finish_reason == "stop"


def test_a_client_that_hangs_up_is_still_metered_and_receipted(chat, engine):
    go_on = held_back(engine, 500)
    with chat.create(**QUESTION, stream=True) as chunks:
        request_id = next(chunks).id
    go_on.set()
    eventually(Receipt.objects.exists)
    receipt = only_receipt()
    assert (receipt["request_id"], receipt["cost_micro_usd"]) == (request_id, COST)


def test_the_stream_and_parse_helpers_work_with_a_response_format(chat, engine):
    engine.reply = '{"total": 5}'
    assert chat.parse(**QUESTION, response_format=Sum).choices[0].message.parsed == Sum(total=5)
    with chat.stream(**QUESTION, response_format=Sum, stream_options={"include_usage": True}) as helper:
        final = helper.get_final_completion()
    assert (final.choices[0].message.parsed, final.usage.total_tokens) == (Sum(total=5), 40)
    assert [seen.body["response_format"]["json_schema"]["name"] for seen in engine.seen] == ["Sum", "Sum"]


def test_a_tool_call_and_its_result_make_the_round_trip(chat, engine):
    engine.script(completion(None, finish_reason="tool_calls", tool_calls=[TOOL_CALL]), "5")
    choice = chat.create(**QUESTION, tools=[TOOL], tool_choice="required").choices[0]
    result = {"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": "5"}
    answer = chat.create(model="adder", messages=[*MESSAGES, choice.message, result], tools=[TOOL])
    assert (choice.finish_reason, answer.choices[0].message.content) == ("tool_calls", "5")
    assert (engine.seen[0].body["tools"], engine.seen[0].body["tool_choice"]) == ([TOOL], "required")
    assert engine.seen[1].body["messages"][1]["tool_calls"] == [TOOL_CALL]


@pytest.mark.parametrize("manner", ["in fragments", "without indexes", "whole"])
def test_streamed_tool_calls_are_joined_by_the_client(chat, engine, manner):
    second = TOOL_CALL | {"id": "call_2"}
    fragments = [
        {"index": 0, **TOOL_CALL, "function": {"name": "add", "arguments": '{"a"'}},
        {"index": 0, "function": {"arguments": ":2}"}},
        {"index": 1, **second},
    ]
    if manner == "without indexes":
        fragments = [{k: v for k, v in fragment.items() if k != "index"} for fragment in fragments]
    chunks = [delta(role="assistant", tool_calls=[fragment]) for fragment in fragments]
    whole = completion(None, finish_reason="tool_calls", tool_calls=[TOOL_CALL, second])
    engine.reply = whole if manner == "whole" else events(*chunks, delta(None, "tool_calls"), DONE)
    with chat.stream(**QUESTION, tools=[openai.pydantic_function_tool(Sum)]) as helper:
        choice = helper.get_final_completion().choices[0]
    calls = [(call.id, call.function.arguments) for call in choice.message.tool_calls]
    assert calls == [("call_1", '{"a":2}'), ("call_2", '{"a":2}')]
    assert (choice.message.role, choice.finish_reason) == ("assistant", "tool_calls")


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("status", "kind", "code", "attempts"),
    [
        (503, openai.InternalServerError, "upstream_unavailable", 4),
        (429, openai.InternalServerError, "upstream_unavailable", 4),
        (401, openai.InternalServerError, "upstream_auth", 1),
        (402, openai.InternalServerError, "upstream_quota", 1),
        (400, openai.BadRequestError, "upstream_rejected", 1),
    ],
)
def test_the_client_does_not_repeat_a_final_failure(chat, engine, status, kind, code, attempts, streamed):
    engine.reply = Raw(status=status)
    with pytest.raises(kind) as raised:
        chat.create(**QUESTION, stream=streamed)
    assert (raised.value.code, len(engine.seen), nothing_was_spent()) == (code, attempts, True)


def test_a_failure_in_mid_stream_raises_in_the_client(chat, engine):
    engine.reply = events(delta("5"), {"error": {"code": 500}})
    with pytest.raises(openai.APIError) as raised:
        list(chat.create(**QUESTION, stream=True))
    assert raised.value.code == "upstream_unavailable"


def test_refusals_are_the_clients_own_error_types(client, engine):
    def refusal(key=client.api_key, **fields):
        with pytest.raises(openai.APIStatusError) as raised:
            client.with_options(api_key=key).chat.completions.create(**QUESTION | fields)
        error = raised.value
        assert error.request.headers["x-stainless-retry-count"] == "0"
        return type(error), error.status_code, error.code, error.param

    penniless = tokens.issue(AccountFactory(credit=0), Token.Kind.API_KEY)
    assert refusal("sk-sable_wrong") == (openai.AuthenticationError, 401, "invalid_token", None)
    assert refusal(model="absent") == (openai.NotFoundError, 404, "model_not_found", "model")
    assert refusal(n=2) == (openai.BadRequestError, 400, "invalid_input", "n")
    assert refusal(penniless) == (openai.APIStatusError, 402, "insufficient_credit", None)
    assert engine.seen == []


def test_the_rate_limit_is_per_account_across_its_keys(client, engine, api, settings):
    settings.SABLE_ACCOUNT_RATE = (2, 10**10)  # one window that no test outlives
    assert [ask(api).status_code for _ in range(2)] == [200, 200]
    with pytest.raises(openai.RateLimitError) as raised:
        client.with_options(max_retries=0).chat.completions.create(**QUESTION)
    assert int(raised.value.response.headers["retry-after"]) > 0
    assert (ask(ApiClient(AccountFactory())).status_code, len(engine.seen)) == (200, 3)


def test_models_are_listed_and_retrieved_by_id_or_alias(client):
    Alias.objects.create(name="sable", model=ModelFactory(id="meta/llama:8b"))
    assert [model.id for model in client.models.list()] == ["adder", "meta/llama:8b"]
    assert client.models.retrieve("meta/llama:8b") == client.models.retrieve("sable")
    assert client.chat.completions.create(model="sable", messages=MESSAGES).model == "meta/llama:8b"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("absent")


@pytest.mark.parametrize("streamed", [False, True])
def test_no_output_or_upstream_error_text_is_kept_or_shown(model, engine, api, caplog, monkeypatch, streamed):
    caplog.set_level(logging.DEBUG)
    marker, settle = "MARKER-" + "7f3a", single.settle

    def told(reply):
        engine.reply = reply
        response = ask(api, stream=streamed, messages=[{"role": "user", "content": marker}])
        return str(response.headers) + b"".join(response).decode()

    def fail_to_settle(*arguments):
        settle(*arguments)
        raise ValueError(marker)

    assert marker in told(completion(marker, finish_reason=marker, reasoning=marker))
    error = {"error": {"message": marker, "code": marker, "type": marker}}
    failures = [Raw(error, status) for status in (200, 400, 401, 429, 500)]
    shown = [*map(told, failures), told(Raw(marker.encode())), told(lambda seen: events(error))]
    monkeypatch.setattr(single, "settle", fail_to_settle)
    api.raise_request_exception = False
    shown.append(told(completion("5")))
    assert all('"error"' in text and marker not in text for text in shown)
    log = "\n".join(map(SafeFormatter().format, caplog.records))
    assert "ValueError" in log
    assert marker not in log + str([list(table.objects.values_list()) for table in apps.get_models()])
