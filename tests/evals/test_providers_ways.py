"""What each provider does in its own way, through `sable eval` with no server."""

import json
import ssl
import threading
from dataclasses import replace

import pytest

from catalogue import families, quirks
from catalogue.upstream import giving_way
from catalogue.upstream.failures import fit_to_show
from evals.client.local.models_by_name import Reach, named_model
from receipts.models import Receipt
from sable.errors import SableError
from tests.deployment import free_port
from tests.engine import USAGE, FakeEngine, Raw, add_up, completion
from tests.evals.by_name import AFTER_A_REFUND, KEY, REFUND, evaluate  # noqa: F401
from tests.evals.commands import no_server  # noqa: F401
from tests.factories import sums
from tests.providers import ECHO, error, small_context
from tests.receipts.test_engine_connections import certify

# ruff: noqa: F811

ONE_BY_ONE = ("--concurrency", "1")
JUDGED = [{"input": "What is 2 + 1?", "assertions": [{"type": "rubric", "value": "Is a number"}]}]


@pytest.fixture(autouse=True)
def nothing_learnt(monkeypatch):
    monkeypatch.setattr(giving_way, "_learnt", {})


def limits(engine):
    return [seen.body.get("max_tokens") for seen in engine.seen]


@pytest.mark.parametrize(
    ("model", "address", "api", "default_limit"),
    [
        ("openai:m", None, "responses", "unsent"),
        ("openai:chat:m", None, "chat", "unsent"),
        ("openai:m", "https://eu.api.openai.com/v1", "responses", "unsent"),
        ("openai:m", "https://llm.example.org/v1", "chat", "unsent"),
        ("anthropic:m", None, "messages", "gives_way"),
        ("deepseek:m", None, "chat", "gives_way"),
        ("m", "https://api.together.xyz/v1", "chat", "gives_way"),
        ("embedded:smollm2-135m", None, "chat", "firm"),
    ],
)
def test_a_name_and_an_address_choose_the_api_and_whether_a_limit_is_sent(
    no_server, model, address, api, default_limit
):
    endpoint = named_model(model, Reach(address, moved=["openai"])).endpoint
    assert (endpoint.api, endpoint.default_limit, endpoint.timeout_s) == (api, default_limit, 3600)


@pytest.mark.parametrize(
    ("model", "variable", "ending", "path"),
    [
        ("anthropic:m", "ANTHROPIC_BASE_URL", "", "/v1/messages"),
        ("anthropic:m", "ANTHROPIC_BASE_URL", "/v1/", "/v1/messages"),
        ("anthropic:m", "ANTHROPIC_BASE_URL", "/gateway", "/gateway/v1/messages"),
        ("openai:responses:m", "OPENAI_BASE_URL", "/v1/responses", "/v1/responses"),
        ("azure:m", "AZURE_OPENAI_ENDPOINT", "/", "/openai/v1/chat/completions"),
        ("azure:responses:m", "AZURE_OPENAI_ENDPOINT", "/openai/v1", "/openai/v1/responses"),
    ],
)
def test_an_address_is_read_as_people_paste_it(evaluate, engine, monkeypatch, model, variable, ending, path):
    monkeypatch.setenv(variable, engine.url.removesuffix("/v1") + ending)
    assert (evaluate(model).run["passed"], engine.seen[0].path, engine.seen[0].model) == (1, path, "m")


def test_azure_with_no_address_names_its_variable(evaluate, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    done = evaluate("azure:m")
    assert (done.code, "Set AZURE_OPENAI_ENDPOINT" in done.said) == (2, True)


@pytest.mark.parametrize(
    ("parameter", "words", "refusals"),
    [
        ("max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", 0),
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model.", 1),
        ("max_completion_tokens", "Extra inputs are not permitted: max_completion_tokens", 1),
        ("messages", "Function tools with reasoning_effort are not supported. Use /v1/responses.", 1),
    ],
)
def test_any_azure_deployment_works_with_no_flag(evaluate, engine, parameter, words, refusals):
    engine.reply = lambda seen: error(400, words) if parameter in seen.body else add_up(seen)
    done = evaluate("azure:prod", *ONE_BY_ONE, cases=sums(3), max_tokens=100)
    assert (done.run["passed"], len(engine.seen), engine.seen[0].headers["api-key"]) == (3, 3 + refusals, KEY)
    assert 100 in engine.seen[-1].body.values()
    assert done.run["temperature"] == (None if parameter == "temperature" else "0")


def test_an_azure_deployments_name_neither_refuses_an_effort_nor_lowers_its_limit(evaluate):
    assert evaluate("azure:gpt-4o", parameters={"reasoning_effort": "low"}).code == 0
    assert named_model("azure:gpt-4o", Reach()).target.max_tokens == 32_000


def test_what_a_user_states_never_gives_way(evaluate, engine):
    engine.reply = error(400, "'temperature' does not support 0.7, and max_tokens is too large: at most 4096")
    done = evaluate("azure:prod", temperature=0.7, max_tokens=9000)
    assert (done.code, len(engine.seen)) == (2, 1)


def test_an_unstated_limit_is_sent_only_where_it_is_needed(evaluate, engine):
    for model, *flags in (["m"], ["deepseek:m"], ["anthropic:m"], ["anthropic:claude-3-haiku-20240307"]):
        assert evaluate(model, *flags).code == 0
    assert evaluate("openai:gpt-6-luna", "--max-cost-usd", "1").code == 0
    assert limits(engine)[:4] == [None, 32_000, 32_000, 4096]
    assert engine.seen[4].body["max_completion_tokens"] == 32_000


@pytest.mark.parametrize(
    ("words", "tried"),
    [
        ("max_tokens: 32000 > 8192, which is the maximum for claude-3-5-haiku-20241022", [8192]),
        ("max_tokens is too large: 32000. This model supports at most 8,192 completion tokens", [8192]),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", [8192]),
        ("max_tokens is too large", [16_000, 8000]),
        ("Error code: 400 - max_tokens is too large", [16_000, 8000]),
    ],
)
def test_a_refused_default_limit_is_lowered_once_for_all_calls(evaluate, engine, words, tried):
    engine.reply = lambda seen: error(400, words) if seen.body["max_tokens"] > 8192 else add_up(seen)
    assert evaluate("deepseek:m", *ONE_BY_ONE, cases=sums(3)).run["passed"] == 3
    assert limits(engine) == [32_000, *tried, tried[-1], tried[-1]]


@pytest.mark.parametrize(
    "words",
    [
        "This model's maximum context length is {most} tokens. However, you requested {total} tokens "
        "({prompt} in the messages, {limit} in the completion)",
        "`inputs` tokens + `max_new_tokens` must be <= {most}. Given: {prompt} `inputs` tokens and {limit}",
        "input length and `max_tokens` exceed context limit: {prompt} + {limit} > {most}",
        "Request too large for model m on tokens per minute (TPM): Limit {most}, Requested {total}",
    ],
)
def test_the_little_room_beside_a_long_prompt_does_not_bind_a_short_one(evaluate, engine, words):
    engine.reply = small_context(30_000, words)
    [short] = sums(1)
    long = short | {"prompt": short["prompt"].rjust(20_000, "x")}
    assert evaluate("togetherai:m", *ONE_BY_ONE, cases=[long, short, short]).run["passed"] == 3
    assert limits(engine) == [32_000, 9872, 32_000, 29_858, 29_858]


def test_a_prompt_that_no_limit_makes_fit_fails_as_too_long(evaluate, engine):
    engine.reply = small_context(5, "The maximum context length is {most} tokens")
    assert (evaluate("togetherai:m").run["error_class"], len(engine.seen) < 12) == ("context_exceeded", True)


def test_an_engine_that_requires_a_limit_is_given_one(evaluate, engine):
    engine.reply = lambda seen: (
        add_up(seen) if "max_tokens" in seen.body else error(422, "max_tokens: required")
    )
    assert (evaluate("m").run["passed"], limits(engine)) == (1, [None, 32_000])


def test_a_run_names_the_limit_that_was_sent(evaluate, engine):
    refusal = error(400, "max_tokens must be at most 4096")
    engine.reply = lambda seen: refusal if seen.body["max_tokens"] > 4096 else cut_at(4096)
    run = evaluate("groq:m").run
    assert (run["max_tokens"], "at the engine's limit of 4,096 tokens" in run["notes"][0]) == (4096, True)


@pytest.mark.parametrize("model", ["openai:chat:m", "openai:responses:m", "anthropic:m"])
def test_a_suites_value_wins_over_the_extra_body_even_if_it_has_no_effect(evaluate, engine, model):
    assert evaluate(model, "--extra-body", '{"top_p": 0.3}', parameters={"top_p": 1}).code == 0
    assert engine.seen[0].body.get("top_p", 1) == 1


def test_turning_thinking_off_takes_no_budget_from_the_extra_body(evaluate, engine):
    extra = json.dumps({"thinking": {"type": "enabled", "budget_tokens": 2000}})
    evaluate("anthropic:claude-haiku-4-5", "--extra-body", extra, parameters={"reasoning_effort": "none"})
    assert engine.seen[0].body["thinking"] == {"type": "disabled"}


def test_an_extra_body_is_refused_for_a_setting_that_a_known_model_does_not_take(evaluate, engine):
    flags = ("anthropic:claude-haiku-5-5", "--extra-body", '{"top_k": 5}')
    refused = evaluate(*flags)
    assert (refused.code, "does not take top_k" in refused.said, engine.seen) == (2, True, [])
    assert (evaluate(*flags, "--omit", "top_k").code, "top_k" in engine.seen[0].body) == (0, False)


def test_messages_is_sent_only_the_parts_of_a_schema_that_it_takes(evaluate, engine):
    inner = {"type": "object", "properties": {"minimum": {"type": "integer", "minimum": 1}}}
    schema = {"type": "object", "properties": {"a": {"allOf": [inner]}, "b": {"oneOf": [{"type": "null"}]}}}
    evaluate(
        "anthropic:m", response_format={"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    )
    sent = engine.seen[0].body["output_config"]["format"]["schema"]["properties"]
    described = {"minimum": {"type": "integer", "description": '{"minimum":1}'}}
    assert sent["a"] == {
        "allOf": [{"type": "object", "properties": described, "additionalProperties": False}]
    }
    assert sent["b"] == {"anyOf": [{"type": "null"}]}


def cut_at(tokens):
    return completion(
        "Well,", finish_reason="length", usage={"prompt_tokens": 9, "completion_tokens": tokens}
    )


@pytest.mark.parametrize("own_default", [16, 100, 1023, 1025, 4096])
def test_an_engine_whose_own_default_cuts_an_answer_is_given_sables(evaluate, engine, own_default):
    engine.reply = lambda seen: add_up(seen) if "max_tokens" in seen.body else cut_at(own_default)
    run = evaluate("m", *ONE_BY_ONE, cases=sums(3)).run
    assert (run["passed"], run["truncated"], limits(engine)) == (3, 0, [None, 32_000, 32_000, 32_000])
    billed = sum(receipt.facts["completion_tokens"] for receipt in Receipt.objects.all())
    assert billed == own_default + 3 * USAGE["completion_tokens"]


@pytest.mark.parametrize("tokens", [4087, 32_000, 65_536])
def test_an_answer_that_fills_the_context_or_passes_sables_default_is_not_asked_again(
    evaluate, engine, tokens
):
    engine.reply = cut_at(tokens)
    assert (evaluate("m").run["truncated"], limits(engine)) == (1, [None])


def test_a_judge_has_as_much_room_to_think_as_a_model(evaluate, engine):
    assert evaluate("openai:m", "--judge", "anthropic:claude-opus-5-5", cases=JUDGED).run["passed"] == 1
    assert (limits(engine), "temperature" in engine.seen[1].body) == ([None, 32_000], False)


@pytest.mark.parametrize(
    ("model", "added_to_turn", "added_to_call"),
    [
        ("google:gemini-3.8-flash", set(), {"extra_content"}),
        ("openai:gemini-3.8-flash", set(), {"extra_content"}),
        ("deepseek:deepseek-flash", {"reasoning_content"}, set()),
        ("groq:deepseek-r1-distill-llama-70b", set(), set()),
        ("mistral:mistral-large-latest", set(), set()),
    ],
)
def test_a_written_in_call_has_what_its_provider_needs_and_no_more(
    evaluate, engine, model, added_to_turn, added_to_call
):
    assert evaluate(model, cases=[AFTER_A_REFUND], tools=[REFUND]).run["passed"] == 1
    body = engine.seen[0].body
    _, turn, result = body["messages"]
    [call] = turn["tool_calls"]
    assert turn.keys() - {"role", "content", "tool_calls"} == added_to_turn
    assert call.keys() - {"id", "type", "function"} == added_to_call
    assert (call["id"], "store" in body) == (result["tool_call_id"], False)
    assert len(call["id"]) == (9 if model.startswith("mistral") else len("call_1"))


def test_mistrals_and_togethers_own_words_are_translated(evaluate, engine):
    engine.script(completion("1", finish_reason="model_length"), completion("1", finish_reason="eos"))
    assert evaluate("mistral:m", parameters={"seed": 7}, max_tokens=9).run["truncated"] == 1
    assert (engine.seen[0].body["random_seed"], "seed" in engine.seen[0].body) == (7, False)
    evaluate("togetherai:m")
    assert {receipt.facts["finish_reason"] for receipt in Receipt.objects.all()} == {"length", "stop"}


MALFORMED = "function_call_filter: MALFORMED_FUNCTION_CALL"


@pytest.mark.parametrize(
    ("reply", "filtered"),
    [
        (error(400, code="cyber_policy", type="invalid_request_error"), 1),
        (error(400, code="bio_policy", type="invalid_request_error"), 1),
        (error(400, code="tool_use_failed", failed_generation="<function=refund"), 0),
        ({"choices": [{"index": 0, "finish_reason": MALFORMED}], "usage": USAGE}, 0),
        (completion("I will do that now.", finish_reason=MALFORMED), 0),
    ],
)
def test_a_policy_refusal_or_a_malformed_call_fails_its_case_and_the_run_goes_on(
    evaluate, engine, reply, filtered
):
    engine.reply = lambda seen: reply if seen.prompt == "Do it." else add_up(seen)
    cases = [{"input": "Do it.", "assertions": [{"type": "no_tool_call"}]}, *sums(2)]
    run = evaluate("m", cases=cases, tools=[REFUND]).run
    assert (run["status"], run["passed"], run["filtered"], len(engine.seen)) == ("completed", 2, filtered, 3)


@pytest.mark.parametrize(
    ("model", "suite", "words"),
    [
        (
            "anthropic:m",
            {"parameters": {"seed": 7}},
            "seed on the Messages API. Leave it out, or pass --omit seed",
        ),
        ("anthropic:m", {"temperature": 1.5}, "temperature above 1"),
        ("anthropic:m", {"response_format": {"type": "json_object"}}, "or give a json_schema"),
        ("anthropic:claude-opus-5-5", {"temperature": 0.7}, "does not take temperature."),
        ("anthropic:claude-opus-5-5", {"tools": [REFUND], "tool_choice": "required"}, "forces a call"),
        (
            "anthropic:claude-haiku-4-5",
            {"parameters": {"reasoning_effort": "low"}},
            "give `thinking` a budget",
        ),
        (
            "anthropic:chat:m",
            {"parameters": {"reasoning_effort": "low"}},
            "name the model anthropic:messages:m",
        ),
        ("openai:responses:m", {"parameters": {"stop": "END"}}, "name the model openai:chat:m"),
        ("openai:responses:m", {"max_tokens": 5}, "a max_tokens of 16 or more"),
        ("openai:gpt-6-luna", {"parameters": {"top_p": 0.9}}, "does not take top_p"),
        ("openai:chat:gpt-5.6-sol", {"tools": [REFUND]}, "name the model openai:responses:gpt-5.6-sol"),
        ("google:gemini-3.8-flash", {"temperature": 0.5}, "does not take temperature."),
        ("openai:chat:gpt-5.5-pro", {}, "served only by the Responses API"),
    ],
)
def test_a_setting_that_would_be_refused_or_ignored_is_refused_before_any_call(
    evaluate, engine, model, suite, words
):
    done = evaluate(model, **suite)
    assert (done.code, engine.seen) == (2, [])
    assert words in done.said


@pytest.mark.parametrize(
    ("model", "flags", "suite", "sampling"),
    [
        ("anthropic:m", ["--omit", "seed"], {"parameters": {"seed": 7}}, {"temperature": 0}),
        ("anthropic:claude-opus-5-5", [], {"temperature": 0}, {}),
        ("anthropic:claude-haiku-4-5", [], {"parameters": {"top_p": 0.9}}, {"top_p": 0.9}),
        ("openai:gpt-5.4-mini", [], {"temperature": 0.7}, {"temperature": 0.7}),
        ("openai:gpt-5.4-mini", [], {"parameters": {"reasoning_effort": "low"}}, {}),
        (
            "openai:gpt-6-luna",
            [],
            {"tools": [REFUND], "parameters": {"reasoning_effort": "none"}},
            {"temperature": 0},
        ),
        ("deepseek:deepseek-flash", [], {"temperature": 0.6}, {"temperature": 0.6}),
    ],
)
def test_a_model_is_sent_the_sampling_that_it_takes(evaluate, engine, model, flags, suite, sampling):
    assert evaluate(model, *flags, **suite).code == 0
    assert {k: v for k, v in engine.seen[0].body.items() if k in ("temperature", "top_p", "seed")} == sampling


def test_on_a_server_only_the_host_says_whose_engine_it_is(no_server):
    target = named_model("anthropic:chat:claude-opus-5", Reach()).target
    theirs = replace(target.endpoints[0], default_limit="firm")
    own = replace(target, parameters={"reasoning_effort": "high"})
    quirks.check_settings(
        replace(own, endpoints=(replace(theirs, base_url="https://llm.example.org"),)), {}, ()
    )
    with pytest.raises(SableError, match=r"does not take reasoning_effort.*set `api: messages`"):
        quirks.check_settings(replace(own, endpoints=(theirs,)), {}, ())


def test_the_families_that_reason_unasked_are_known():
    reasoning = """o3 gpt-5-mini gpt-5.5 gpt-5.4-pro gpt-5.1-codex gpt-6.2-sol openai/gpt-oss-120b
        claude-opus-5 us.anthropic.claude-sonnet-5-6 claude-mythos-preview gemini-2.5-pro
        models/gemini-3.8-flash deepseek-r1:8b deepseek-v4-pro Qwen/Qwen3-32B qwq grok-4.7 magistral-small
        zai-org/GLM-5 kimi-k2-thinking MiniMax-M3"""
    plain = """gpt-4.1 gpt-35-turbo gpt-5.4-mini gpt-5-chat-latest claude-opus-4-8 claude-3-5-haiku olmo-2
        qwen-72b-chat
        gemini-2.0-flash deepseek-chat qwen2.5-72b Qwen3-4B-Instruct-2507 grok-4-fast-non-reasoning llama3"""
    assert list(filter(families.reasons_by_default, (reasoning + " " + plain).split())) == reasoning.split()


def test_headers_reach_a_judge_only_at_the_models_address_and_an_extra_body_never(
    evaluate, engine, monkeypatch
):
    flags = (
        "--header",
        "X-Team: secret",
        "--header",
        "authorization: Token t",
        "--extra-body",
        '{"top_k": 3}',
    )
    with FakeEngine() as elsewhere:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", elsewhere.url)
        for judge in ("openai:j", "anthropic:j"):
            assert evaluate("openai:m", "--judge", judge, *flags, cases=JUDGED).code == 0
    calls = [
        (s.model, s.headers.get("x-team"), s.key, s.body.get("top_k")) for s in engine.seen + elsewhere.seen
    ]
    tested = ("m", "secret", "Token t", 3)
    assert calls == [tested, ("j", "secret", "Token t", None), tested, ("j", None, KEY, None)]


@pytest.mark.parametrize("key", ["model", "max_output_tokens", "stream", "store", "temperature"])
def test_an_extra_body_cannot_set_what_sable_does(evaluate, engine, key):
    done = evaluate("openai:responses:m", "--extra-body", json.dumps({key: 1}))
    assert (done.code, key in done.said, engine.seen) == (2, True, [])


@pytest.mark.parametrize(
    "reply",
    [
        error(400, f"No such tier for {KEY}"),
        Raw({"detail": [{"msg": f"No such tier for {KEY}: {ECHO}"}]}, 422),
        Raw(f"No such tier for {KEY}\x1b[2J: {ECHO}".encode(), 400),
        error(200, f"No such tier for {KEY}", code=400),
    ],
)
def test_a_providers_own_words_are_shown_without_the_key(evaluate, engine, reply):
    engine.reply = reply
    done = evaluate("openai:m")
    assert (done.code, "No such tier for [hidden]" in done.said, ECHO in done.said) == (2, True, True)
    assert not any(text in done.said for text in (KEY, "--omit", "\x1b"))


@pytest.mark.parametrize(
    "key",
    [
        "sk-proj-abcdef",
        "ab12****wxyz",
        "ab12...wxyz",
        "AIzaSyAbCdEf",
        "0f" * 16,
        "hunter",
        "correct-horse-ba",
    ],
)
def test_anything_like_a_key_is_taken_out_of_a_providers_words(key):
    secrets = ["Bearer hunter", "correct-horse-battery-staple"]
    kept = "for claude-sonnet-4-5-20250929 at tools[0].input_schema."
    assert fit_to_show(f"Bad key '{key}'\n{kept}", secrets) == f"Bad key '[hidden]' {kept}"
    assert len(fit_to_show("word " * 1000, secrets)) == 501


def test_a_time_out_is_named_with_its_flag(evaluate, engine):
    release = threading.Event()
    engine.reply = lambda seen: release.wait(30) and "1"
    done = evaluate("m", "--timeout", "1")
    release.set()
    assert (done.run["error_class"], len(engine.seen)) == ("upstream_unavailable", 2)
    assert "did not answer in time. Raise --timeout" in done.said


@pytest.mark.parametrize(
    ("file", "code", "words"),
    [
        ("ca.pem", 0, ""),
        (None, 2, "TLS certificate was refused"),
        ("gone.pem", 2, "SSL_CERT_FILE does not name"),
    ],
)
def test_ssl_cert_file_is_trusted_and_a_failed_certificate_is_named(
    evaluate, tmp_path, monkeypatch, file, code, words
):
    certify(tmp_path, "IP:127.0.0.1")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / file) if file else "")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    secure = FakeEngine()
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    with secure:
        done = evaluate("m", "--base-url", secure.url.replace("http:", "https:"))
    assert (done.code, words in done.said, len(secure.seen)) == (code, True, int(not code))


@pytest.mark.parametrize("scheme", ["http", "socks5", "gopher"])
def test_a_failed_proxy_is_named_without_its_password(evaluate, engine, monkeypatch, scheme):
    monkeypatch.setenv("http_proxy", f"{scheme}://ann:hunter2@127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    done = evaluate("m", "--base-url", f"{engine.url}/behind-{scheme}")
    assert (done.code, "The proxy failed" in done.said, "hunter2" in done.said) == (2, True, False)


def test_a_tunnel_through_a_proxy_is_verified_against_the_same_authority(evaluate, tmp_path, monkeypatch):
    certify(tmp_path, "IP:127.0.0.1")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    proxy = FakeEngine()

    class Tunnel(proxy.RequestHandlerClass):
        def do_CONNECT(self):
            self.send_response(200)
            self.end_headers()
            with context.wrap_socket(self.connection.dup(), server_side=True) as inner:
                Tunnel(inner, self.client_address, self.server)

    proxy.RequestHandlerClass = Tunnel
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("https_proxy", proxy.url.removesuffix("/v1"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "")
    with proxy:
        done = evaluate("m", "--base-url", f"https://127.0.0.1:{free_port()}/v1")
    assert (done.code, len(proxy.seen)) == (0, 1)
