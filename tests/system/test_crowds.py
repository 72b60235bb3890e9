"""Callers who wait, and clients that are slow, on a real `sable serve`."""

import json
import select
import socket
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from sable.limits import MAX_REQUEST_BYTES, MIB
from tests.deployment import eventually
from tests.engine import add_up
from tests.evals.runs import NDJSON
from tests.factories import sums
from tests.receipts.chatting import MESSAGES
from tests.system.users import User

CALLERS = 200
HEAD = b"POST /v1/receipts/verify HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"


@pytest.fixture
def connect(deployment):
    """Opens a connection to the deployment, and sends it some bytes."""
    with ExitStack() as stack:

        def open_one(data=b"", source="127.0.0.1"):
            address = ("127.0.0.1", urlsplit(deployment.url).port)
            client = stack.enter_context(socket.create_connection(address, 60, (source, 0)))
            client.sendall(data)
            return client

        yield open_one


def until_closed(client):
    received = bytearray()
    with suppress(ConnectionResetError):
        while piece := client.recv(MIB):
            received += piece
    return bytes(received)


def has_answer(*clients):
    return select.select(clients, [], [], 0)[0]


def assert_the_site_answers(deployment):
    paths = ["/healthz", "/", "/v1/arena/leaderboard", "/portal/sign-in"]
    assert [deployment.get(path).status_code for path in paths] == [200] * 4


@pytest.mark.parametrize(
    ("places", "admitted"), [("0", 80), ("1000", CALLERS)], ids=["default", "room for all"]
)
def test_pages_answer_while_200_callers_wait_and_the_excess_is_refused(
    deployment, loopback, places, admitted
):
    deployment.set_up(loopback.url, ["adder", "slow"], concurrency=256)
    released = threading.Event()
    loopback.reply = lambda seen: (seen.model != "slow" or released.wait(120)) and add_up(seen)
    crowding, other = User(deployment, "crowding"), User(deployment, "other")
    deployment.serve("--web-only", "--processes", "1", SABLE_WAITING_CALLERS=places, SABLE_OPEN_RUNS="200")
    suite, chat = crowding.create(1, model="slow"), {"model": "slow", "messages": MESSAGES, "max_tokens": 9}
    kinds = [
        (f"{suite}/run", {}),
        (f"{suite}/run", {}, NDJSON),
        ("/v1/chat/completions", chat),
        ("/v1/chat/completions", chat | {"stream": True}),
    ]
    calls = []
    with ThreadPoolExecutor(CALLERS) as pool:
        try:
            while len(calls) < CALLERS:  # in waves, or a slow machine would refuse some for want of a turn
                calls.extend(pool.submit(crowding.request, "POST", *kind) for kind in kinds * 5)
                eventually(lambda: len(loopback.seen) + sum(call.done() for call in calls) == len(calls))
            assert len(loopback.seen) == admitted
            assert_the_site_answers(deployment)
            other.sign_in()
            assert other.send("POST", f"{other.create(3)}/run", {})["passed"] == 3
        finally:
            released.set()
    answers = [call.result() for call in calls]
    assert Counter(answer.status_code for answer in answers) == Counter(
        {200: admitted, 429: CALLERS - admitted}
    )
    for refused in (answer for answer in answers if not answer.ok):
        assert (refused.json()["error"]["code"], refused.headers["retry-after"]) == ("too_many_waiting", "5")
    runs = crowding.send("GET", f"{suite}/runs?limit=100")["data"]
    assert len(runs) == sum(answer.ok and answer.url.endswith("/run") for answer in answers)
    assert {run["status"] for run in runs} == {"completed"}
    assert crowding.send("POST", f"{suite}/run", {})["passed"] == 1
    assert crowding.send("GET", "/v1/credit")["held_micro_usd"] == 0


def test_callers_who_hang_up_keep_their_places_until_their_runs_end(deployment, loopback):
    deployment.set_up(loopback.url)
    released = threading.Event()
    loopback.reply = lambda seen: released.wait(120) and add_up(seen)
    user = User(deployment, "ada")
    deployment.serve("--web-only", "--processes", "1", SABLE_WAITING_CALLERS="4")
    path, statuses = f"{user.create(1)}/run", []
    try:
        for _ in range(4):
            with user.request("POST", path, {}, NDJSON, stream=True) as answer:
                statuses.append(answer.status_code)
    finally:
        released.set()
    assert statuses == [200, 200, 429, 429]
    eventually(lambda: user.request("POST", path, {}).ok)


def test_clients_that_fall_silent_hold_nobody_up_and_are_dropped(deployment, connect):
    deployment.initialise()
    patient = deployment.serve("--web-only", "--threads", "2", SABLE_CLIENT_SILENCE_S="3600")
    starts = [HEAD + b"Content-Length: 100\r\n\r\n{"] * 100
    starts += [HEAD + b"Transfer-Encoding: chunked\r\n\r\n9\r\n{", HEAD]
    silent = [connect(start) for start in starts]
    assert_the_site_answers(deployment)
    assert not has_answer(*silent)
    deployment.kill(patient)

    deployment.serve("--web-only", "--threads", "2", SABLE_CLIENT_SILENCE_S="1")
    silent = [connect(start) for start in (*starts, b"")]
    assert [until_closed(client)[:12] for client in silent] == [b"HTTP/1.1 408"] * 101 + [b""] * 2
    assert "Traceback" not in deployment.log.read_text()


def test_a_client_that_trickles_or_stops_reading_is_dropped(deployment, loopback, connect):
    deployment.set_up(loopback.url)
    user = User(deployment, "ada")
    deployment.serve("--web-only", SABLE_CLIENT_SILENCE_S="1")
    suite = user.create([case | {"prompt": case["prompt"] + " x" * 30_000} for case in sums(200)])
    asking = (
        f"GET {suite} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: {user.headers['authorization']}\r\n\r\n"
    )
    reader, trickler = connect(asking.encode()), connect(HEAD + b"Content-Length: 100000\r\n\r\n")
    eventually(lambda: has_answer(trickler) or not trickler.send(b" "))
    assert until_closed(trickler).startswith(b"HTTP/1.1 408")
    eventually(lambda: reader.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
    assert len(until_closed(reader)) < len(user.request("GET", suite).content)


def test_one_address_cannot_take_every_connection(deployment, connect):
    deployment.initialise()
    small = {"GUNICORN_CMD_ARGS": "--worker-connections 36", "SABLE_WAITING_CALLERS": "4"}
    deployment.serve("--web-only", "--processes", "1", SABLE_CLIENT_SILENCE_S="3600", **small)
    crowd = [connect(source="127.0.0.2") for _ in range(60)]
    for client in crowd[:20]:
        client.sendall(HEAD)
    assert {until_closed(client) for client in crowd[20:]} == {b""}
    assert_the_site_answers(deployment)


def test_a_chunked_body_is_served_within_the_same_size_limit(deployment, loopback):
    deployment.set_up(loopback.url)
    user = User(deployment, "ada")
    deployment.serve("--web-only")

    def send_in_chunks(size):
        body = json.dumps({"model": "adder", "messages": MESSAGES, "max_tokens": 9}).encode().ljust(size)
        chunks = (body[at : at + 50_000] for at in range(0, size, 50_000))
        answer = user.request(
            "POST", "/v1/chat/completions", None, {"content-type": "application/json"}, data=chunks
        )
        assert answer.request.headers["Transfer-Encoding"] == "chunked"
        return answer

    assert send_in_chunks(MAX_REQUEST_BYTES).json()["choices"][0]["message"]["content"] == "5"
    refused = send_in_chunks(MAX_REQUEST_BYTES + 1)
    assert (refused.status_code, "4 MiB" in refused.text) == (413, True)
