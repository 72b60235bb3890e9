"""A hostile or broken server gives a finding or a clear error: no pass, crash or request elsewhere."""

import gzip
import itertools
import json
import random
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from arena.audit import audit, remote, report, runs, sources
from arena.audit.bundles import Bundle
from arena.audit.command import main
from sable.errors import SableError
from tests.arena.audit.staging import put
from tests.deployment import free_port
from tests.needs import ROOT

VECTOR = ROOT / "docs/vectors/board.sable.jsonl"
ANSWERS = {line["path"]: line["body"] for line in map(json.loads, VECTOR.read_bytes().splitlines()[1:])}
RECEIPTS = next(path for path in ANSWERS if path.endswith("/receipts"))
OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"


class Replay(ThreadingHTTPServer):
    """Serves the golden board on loopback. `raw` maps a path to a function that yields its reply's bytes."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.answers, self.raw, self.asked = (
            f"http://127.0.0.1:{self.server_port}",
            dict(ANSWERS),
            {},
            [],
        )
        self.over = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.over.set()
        self.shutdown()
        self.server_close()

    def edit(self, path, place, value):
        put(document := json.loads(self.answers[path]), place, value)
        self.answers[path] = json.dumps(document)

    def honest(self, path):
        if path not in self.answers:
            return [b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n"]
        return [OK + b"\r\n" + self.answers[path].encode()]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        reply = self.server.raw.get(self.path.partition("?")[0], self.server.honest)
        with suppress(ConnectionError):
            for piece in itertools.takewhile(lambda _: not self.server.over.is_set(), reply(self.path)):
                self.wfile.write(piece)


@pytest.fixture
def server():
    with Replay() as replay:
        yield replay


@pytest.fixture
def bystander():
    with Replay() as replay:
        yield replay
    assert replay.asked == []


def codes(result):
    assert result["exit"] == 1, result
    return {finding["code"] for finding in result["findings"]}


def test_the_replayed_board_is_clean_until_it_is_tampered_with(server, command):
    assert command(server.url + "/")["exit"] == 0


@pytest.mark.parametrize(
    "body",
    ["", "<html>", "[]", "null", '{"a":NaN}', '{"a":1,"a":2}', "[" * 10**5, '{"a":' + "9" * 10**4 + "}"],
    ids=len,
)
@pytest.mark.parametrize(
    "path", [sources.PUBKEY, sources.LEADERBOARD, RECEIPTS], ids=["key", "board", "receipts"]
)
def test_an_answer_that_is_not_a_document_is_a_finding(server, command, path, body):
    server.answers[path] = body
    assert codes(command(server.url)) == {"malformed"}


def test_no_answer_can_be_withheld(server, command):
    for path in ANSWERS:
        server.answers = {other: body for other, body in ANSWERS.items() if other != path}
        assert command(server.url)["exit"] == (3 if path == sources.CHECKPOINT else 1), path


@pytest.mark.parametrize("start", [OK + b"\r\n", OK + b"Transfer-Encoding: chunked\r\n\r\n-1\r\n"])
def test_an_endless_body_is_cut_off(server, command, start):
    server.raw[sources.LEADERBOARD] = lambda _: itertools.chain([start], itertools.repeat(b" " * 2**20))
    result = command(server.url)
    assert result["exit"] == 3 or codes(result) == {"oversized"}


def test_a_body_that_is_cut_short_is_an_outage_and_not_a_finding(server, command):
    server.raw[sources.LEADERBOARD] = lambda _: [OK + b"Content-Length: 100\r\n\r\n{"]
    assert command(server.url)["exit"] == 3


@pytest.mark.parametrize("start", [OK + b"X-Slow: ", OK + b"\r\n"], ids=["headers", "body"])
def test_a_trickle_is_given_up(server, command, monkeypatch, start):
    def trickle(_):
        yield start
        while not server.over.wait(0.01):
            yield b"a"

    monkeypatch.setattr(remote, "ANSWER_S", 0.2)
    server.raw[sources.CHECKPOINT] = trickle
    result = command(server.url)
    assert (result["exit"], "took too long" in result["error"]["message"]) == (3, True)


def test_a_compressed_answer_is_never_expanded(server, command):
    server.raw[sources.LEADERBOARD] = lambda _: [
        OK + b"Content-Encoding: gzip\r\n\r\n",
        gzip.compress(bytes(10**7)),
    ]
    assert "compressed" in command(server.url)["error"]["message"]


def test_a_redirect_is_not_followed(server, bystander, command):
    server.raw[sources.PUBKEY] = lambda path: [
        f"HTTP/1.1 302 Found\r\nLocation: {bystander.url}{path}\r\n\r\n".encode()
    ]
    result = command(server.url)
    assert (result["exit"], "follows no redirect" in result["error"]["message"]) == (3, True)


@pytest.mark.parametrize(
    "link", ["http://127.1:{port}{path}?start=1", "/admin?start=1", "{path}?start=../x", "//[", 7]
)
@pytest.mark.parametrize(
    "path", [RECEIPTS, sources.RUNS, f"{sources.ENTRIES}?start=0"], ids=["receipts", "runs", "log"]
)
def test_a_link_to_anywhere_else_is_a_finding(server, bystander, command, path, link):
    if isinstance(link, str):
        link = link.format(port=bystander.server_port, path=path.partition("?")[0])
    server.edit(path, "next", link)
    assert codes(command(server.url)) == {"foreign_link"}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_link_to_another_port_is_read_from_the_audited_server(server, bystander, command, host):
    server.edit(RECEIPTS, "next", f"http://{host}:{bystander.server_port}{RECEIPTS}?start=9")
    assert codes(command(server.url)) == {"withheld"}
    assert f"{RECEIPTS}?start=9" in server.asked


@pytest.mark.parametrize("path", [RECEIPTS, sources.RUNS], ids=["receipts", "runs"])
@pytest.mark.parametrize("filling", ["empty", "repeated", "invented"])
def test_endless_pages_come_to_an_end(server, command, monkeypatch, path, filling):
    monkeypatch.setattr(runs, "MAX_UNSETTLED_RUNS", 5)
    numbers = itertools.count()

    def page(_):
        number = next(numbers)
        data = {
            "empty": [],
            "repeated": json.loads(ANSWERS[path])["data"],
            "invented": [{"run_id": f"r{number}"}],
        }
        yield OK + b"\r\n" + json.dumps({"data": data[filling], "next": f"{path}?start={number}"}).encode()

    server.raw[path] = page
    assert command(server.url)["exit"] == 1
    assert next(numbers) < 10


def test_an_id_cannot_change_the_path(server, command):
    server.edit(sources.RUNS, "data.0.run_id", "../../../admin")
    server.edit(sources.CHALLENGES, "data.0.suite", "..")
    assert codes(command(server.url)) == {"malformed"}
    assert set(server.asked) == set(ANSWERS)


def test_the_servers_text_cannot_drive_the_terminal_or_forge_a_line(server, capsys):
    server.edit(sources.LEADERBOARD, "suites.0.standings.0.model", "\x1b[2J\nOK: no findings.")
    assert main([server.url]) == 1
    server.edit(sources.PUBKEY, "log_key", "\x1b[2J\u202e\nOK: no findings.")
    assert main([server.url]) == 1
    output = capsys.readouterr().out
    assert not any(text in output for text in ("\x1b", "\u202e", "\nOK"))


@pytest.mark.parametrize(
    ("retry_after", "refusals", "code", "waits"), [(7, 2, 0, [7, 7]), (7, 99, 3, [7] * 3), (9999, 1, 3, [])]
)
def test_retry_after_is_honoured_within_a_bound(
    server, command, monkeypatch, retry_after, refusals, code, waits
):
    slept, refusal = [], [b"HTTP/1.1 429 Slow\r\nConnection: close\r\nRetry-After: %d\r\n\r\n" % retry_after]
    monkeypatch.setattr(
        remote, "time", type("Clock", (), {"sleep": slept.append, "monotonic": time.monotonic})
    )
    server.raw[sources.PUBKEY] = lambda path: refusal if len(slept) < refusals else server.honest(path)
    assert (command(server.url)["exit"], slept) == (code, waits)


def test_hanging_up_does_not_bury_a_finding(server, command):
    server.edit(sources.LEADERBOARD, "suites.0.standings.0.rank", 9)
    server.raw[RECEIPTS] = lambda _: []
    result = command(server.url)
    assert (codes(result), "connection failed" in result["stopped"]) == ({"board_mismatch"}, True)


def test_findings_are_bounded(server, command):
    server.edit(sources.RUNS, "data", [{"run_id": f"run_{number}"} for number in range(5000)])
    assert len(command(server.url)["findings"]) == report.MAX_FINDINGS


def test_a_failed_audit_leaves_no_file(command, tmp_path):
    result = command(f"http://127.0.0.1:{free_port()}", "--save", tmp_path / "b", "--state", tmp_path / "s")
    assert (result["exit"], list(tmp_path.iterdir())) == (3, [])


@pytest.mark.parametrize(
    "arguments",
    [
        ["no-such-file"],
        ["ftp://127.0.0.1"],
        ["http://"],
        [VECTOR, "--key", "nonsense"],
        [VECTOR, "--key", ""],
        [VECTOR, "--run", "../x"],
        [VECTOR, "--state", VECTOR],
        [VECTOR, "--save", VECTOR.parent],
        [VECTOR, "--state", VECTOR.parent / "same", "--save", VECTOR.parent / "." / "same"],
        [VECTOR, "--save", VECTOR / "below-a-file"],
    ],
)
def test_bad_arguments_exit_2(command, arguments):
    assert command(*arguments)["exit"] == 2


# What the log does not record, so that no auditor can check it.
UNLOGGED = {"name", "runner_name", "runs_per_day", "ordering", "trust_model", "skill_withdrawn"}
UNLOGGED |= {"sponsor_budget_micro_usd", "sponsor_left_micro_usd"}
REPLACEMENTS = [
    None,
    True,
    False,
    0,
    -1,
    1,
    1.0,
    10**30,
    "",
    "\ud800",
    "../x",
    [],
    [[]],
    [None],
    {},
    {"run_id": []},
]


def places(node, trail=()):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield (*trail, str(key)), value
        if isinstance(value, dict | list):
            yield from places(value, (*trail, str(key)))


class Mutated(sources.Source):
    def __init__(self, path, body):
        with VECTOR.open("rb") as file:
            self.host, self.as_of = "localhost", Bundle(file).as_of
        self.answers = ANSWERS | {path: body}

    def fetch(self, path, limit_bytes):
        return self.answers[path].encode() if path in self.answers else None


@pytest.mark.parametrize("path", [path for path in ANSWERS if path != sources.CHECKPOINT])
def test_changing_any_served_value_is_a_finding(path):
    chance, missed = random.Random(path), []
    for trail, value in places(json.loads(ANSWERS[path])):
        others = [other for other in REPLACEMENTS if repr(other) != repr(value)]
        if type(value) is int:
            others = [value + 1, float(value), *others[:2]]
        elif type(value) is str and value:
            at = chance.randrange(len(value))
            others = [value[:at] + chance.choice("0aZ".replace(value[at], "")) + value[at + 1 :]] * 8 + others
        put(document := json.loads(ANSWERS[path]), ".".join(trail), other := chance.choice(others))
        with suppress(SableError):
            if audit(Mutated(path, json.dumps(document))).ok and not UNLOGGED & set(trail):
                missed.append((trail, other))
    assert missed == []
