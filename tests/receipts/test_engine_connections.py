"""Engines that misbehave below the level of JSON."""

import gzip
import itertools
import json
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from catalogue.models import Engine
from catalogue.upstream import transport
from receipts.gateway import dispatch
from tests.certificates import certify
from tests.engine import DROP, FakeEngine, Raw, completion, delta, events
from tests.factories import ApiClient, publish_suite, run_pass, sums
from tests.receipts.chatting import (
    DONE,
    answer_in,
    ask,
    code_of,
    nothing_was_spent,
    only_receipt,
    stream,
    text_in,
)

pytestmark = pytest.mark.usefixtures("model")

FIVE = json.dumps(completion("5")).encode()
CHUNKED = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def impatient(engine, monkeypatch):
    Engine.objects.update(timeout_s=1)
    monkeypatch.setattr(dispatch, "MAX_ATTEMPTS", 1)


def for_ever(piece, pause_s=0.02):
    while True:
        time.sleep(pause_s)
        yield piece


def on_the_wire(opening, rest=()):
    """A reply of exact bytes, after which the connection closes."""

    def reply(seen):
        for piece in itertools.chain([opening], rest):
            seen.connection.sendall(piece)
        return DROP

    return reply


def chunk_of(document):
    event = b"data: %s\n\n" % json.dumps(document).encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


@pytest.mark.parametrize(
    ("opening", "piece"),
    [
        (b"", b""),
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
        (b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n", b" "),
        (CHUNKED, b"3\r\n:\n\n\r\n"),
    ],
    ids=["silence", "headers", "interim replies", "body", "keep-alives"],
)
def test_a_trickle_meets_the_deadline(engine, api, impatient, opening, piece):
    over = threading.Event()
    engine.reply = on_the_wire(opening, itertools.takewhile(lambda _: not over.is_set(), for_ever(piece)))
    started = time.monotonic()
    reply = ask(api, stream=opening == CHUNKED)
    over.set()
    assert (code_of(reply), nothing_was_spent()) == ("upstream_unavailable", True)
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize("streamed", [False, True])
def test_an_endless_reply_meets_the_size_limit(engine, api, monkeypatch, streamed):
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 200_000)
    Engine.objects.update(timeout_s=3600)
    flood = {"Content-Type": "text/event-stream"}
    engine.reply = lambda seen: Raw(for_ever(b"x" * 50_000, 0), headers=flood)
    assert (code_of(ask(api, stream=streamed)), len(engine.seen)) == ("upstream_unavailable", 4)
    assert nothing_was_spent()


@pytest.mark.parametrize("limit", ["time", "size"])
def test_text_that_was_streamed_until_sable_cut_it_off_is_charged(engine, api, monkeypatch, limit):
    if limit == "time":
        Engine.objects.update(timeout_s=1)
    else:
        monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 2000)
    engine.reply = on_the_wire(CHUNKED, for_ever(chunk_of(delta("word")), 0.005))
    *words, last = stream(api)
    receipt = only_receipt()
    assert (last["error"]["code"], len(engine.seen)) == ("upstream_unavailable", 1)
    assert set(last["sable_receipt"]) == {"receipt", "signature"}
    assert (receipt["finish_reason"], receipt["usage_estimated"]) == ("cut_off", True)
    assert receipt["completion_tokens"] == min(len(words), 100) > 0


def test_a_stream_that_the_engine_drops_is_not_charged(engine, api):
    engine.reply = on_the_wire(CHUNKED + chunk_of(delta("5")))
    assert stream(api)[-1]["error"]["code"] == "upstream_unavailable"
    assert nothing_was_spent()


def test_a_finished_answer_stands_when_the_connection_drops_before_its_usage(engine, api):
    engine.reply = on_the_wire(CHUNKED + chunk_of(delta("5", "stop")))
    assert "error" not in stream(api)[-1]
    assert only_receipt()["usage_estimated"] is True


def test_an_engine_that_never_ends_its_reply_after_done_loses_no_answer(engine, api, monkeypatch):
    monkeypatch.setattr(transport, "DRAIN_S", 0.05)
    Engine.objects.update(timeout_s=3600)
    reply = events(delta("5", "stop"), DONE)
    engine.reply = Raw(itertools.chain(reply.body, for_ever(b":\n\n")), headers=reply.headers)
    assert (text_in(stream(api)), only_receipt()["finish_reason"]) == ("5", "stop")


@pytest.mark.parametrize(
    "cut",
    [
        b"",
        b"not HTTP at all\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n" + FIVE,
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 8\r\n\r\nnot gzip",
    ],
    ids=["nothing", "noise", "in the headers", "in the body", "bad gzip"],
)
def test_a_dropped_connection_is_retried(engine, api, cut):
    engine.reply = lambda seen: on_the_wire(cut)(seen) if len(engine.seen) == 1 else "5"
    assert (answer_in(ask(api)), len(engine.seen)) == ("5", 2)


def test_a_final_status_stands_when_its_body_is_cut(engine, api):
    engine.reply = on_the_wire(b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 99\r\n\r\n{")
    assert (code_of(ask(api)), len(engine.seen)) == ("upstream_auth", 1)


def test_an_engine_that_is_down_is_unavailable(api):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, and not listening
        Engine.objects.update(base_url=f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
        assert (code_of(ask(api)), nothing_was_spent()) == ("upstream_unavailable", True)


def test_one_connection_serves_whole_streamed_and_refused_calls(engine, api, monkeypatch):
    monkeypatch.setattr(transport, "DRAIN_S", 60)
    engine.script("5", "5", Raw({"error": {}}, 503), "5", Raw(iter([FIVE])), "5")
    answers = [(answer_in(ask(api)), text_in(stream(api))) for _ in range(4)]
    assert (answers, len(engine.seen), len(engine.connections)) == ([("5", "5")] * 4, 9, 1)


def test_a_run_opens_no_more_connections_than_it_has_calls_in_flight(engine, house):
    Engine.objects.update(concurrency=8)
    publish_suite(roster=["adder"], tasks=sums(60))
    assert run_pass()[0].passed == 60
    assert len(engine.connections) <= 8


def test_a_connection_that_the_engine_closed_while_idle_costs_no_attempt(engine, api, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_ATTEMPTS", 1)
    ask(api)
    engine.hang_up()
    assert (answer_in(ask(api)), len(engine.connections)) == ("5", 2)


def test_idle_connections_that_died_unannounced_cost_one_attempt_between_them(engine, account):
    together, clients = threading.Barrier(6), [ApiClient(account) for _ in range(6)]

    def answer_together(seen):
        together.wait(60)
        return "5"

    def call(client):
        try:
            return answer_in(ask(client))
        finally:
            connection.close()

    engine.reply = answer_together
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(call, clients)) == ["5"] * 6
    dead = list(engine.connections)
    engine.reply = lambda seen: DROP if seen.connection in dead else "5"
    assert (answer_in(ask(clients[0])), len(engine.seen)) == ("5", 8)


def test_gzip_is_unpacked_and_the_size_limit_counts_what_it_unpacks_to(engine, api, monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 200_000)
    packed, sse = {"Content-Encoding": "gzip"}, events(delta("5", "stop"), DONE)
    engine.script(
        Raw(gzip.compress(FIVE), headers=packed),
        Raw(gzip.compress(b"".join(sse.body)), headers=packed | sse.headers),
        Raw(gzip.compress(b" " * 1_000_000 + FIVE), headers=packed),
    )
    assert (answer_in(ask(api)), text_in(stream(api))) == ("5", "5")
    assert code_of(ask(api)) == "upstream_unavailable"


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_not_followed(engine, api, status):
    with FakeEngine() as elsewhere:
        engine.reply = Raw(status=status, headers={"Location": f"{elsewhere.url}/chat/completions"})
        assert (code_of(ask(api)), len(engine.seen)) == ("upstream_rejected", 1)
        assert elsewhere.connections == []


def test_the_engine_gets_its_own_key_and_nothing_of_the_callers(engine, api):
    api.post("/v1/chat/completions", {"model": "adder", "messages": [{"role": "user", "content": "1"}]})
    assert engine.seen[0].key == "platform-key"
    assert api.secret not in repr(engine.seen[0])


@pytest.mark.parametrize("key", ["", "two\nlines", "clé"])
def test_a_missing_or_unsendable_key_makes_no_call(engine, api, monkeypatch, key):
    monkeypatch.setenv("LOOPBACK_KEY", key)
    assert (code_of(ask(api)), engine.connections) == ("upstream_auth", [])


@pytest.mark.parametrize(
    ("trusted", "name", "answered"),
    [(True, "IP:127.0.0.1", True), (False, "IP:127.0.0.1", False), (True, "DNS:other.invalid", False)],
)
def test_https_needs_a_trusted_certificate_for_the_engines_name(
    api, tmp_path, monkeypatch, trusted, name, answered
):
    certify(tmp_path, name)
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem") if trusted else "")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    secure = FakeEngine()
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    Engine.objects.update(base_url=secure.url.replace("http:", "https:"))
    with secure:
        if answered:
            assert [answer_in(ask(api)), text_in(stream(api)), answer_in(ask(api))] == ["5"] * 3
            assert len(secure.connections) == 1
        else:
            assert (code_of(ask(api)), secure.seen) == ("upstream_unavailable", [])


def test_a_proxy_from_the_environment_carries_the_call(engine, api, monkeypatch):
    with FakeEngine() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setattr(transport, "_pools", {})
        assert answer_in(ask(api)) == "5"
    assert (proxy.seen[0].headers["host"], engine.seen) == (f"127.0.0.1:{engine.server_port}", [])
