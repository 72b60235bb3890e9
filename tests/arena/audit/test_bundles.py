import gzip
import json
import socket

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from arena import passes
from arena.models import Run
from receipts import keys
from tests.arena.audit.staging import OPEN, enter, put
from tests.engine import Raw
from tests.factories import finish, publish_suite, run_pass, sums


@pytest.fixture
def run(model, house):
    publish_suite(roster=["adder"])
    return run_pass()[0]


@pytest.fixture
def download(public, tmp_path):
    def save(run):
        response = public.get(f"/v1/arena/runs/{run.id}/bundle")
        assert response["Content-Disposition"] == f'attachment; filename="{run.id}.sable.jsonl"'
        (tmp_path / run.id).write_bytes(b"".join(response))
        return tmp_path / run.id

    return save


def lines_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def test_a_runs_bundle_is_checked_with_no_network_and_says_its_limits(run, download, command, monkeypatch):
    bundle = download(run)
    with monkeypatch.context() as patch:
        patch.setattr(socket, "socket", None)
        result = command(bundle)
    assert (result["exit"], result["counts"]["receipts"]) == (0, 3)
    assert any("only the run's own log entries" in limit for limit in result["cannot_show"])


def test_failed_and_challenge_runs_under_later_policies_and_keys_have_bundles(
    run, account, engine, download, command
):
    keys.rotate_key()
    entered = finish(enter(publish_suite(tasks=sums(2), challenge=OPEN), account, skill="Count — slowly."))
    engine.reply = Raw(status=400)
    [failed] = run_pass()
    keys.rotate_key()
    assert [command(download(each))["exit"] for each in (run, entered, failed)] == [0, 0, 0]


def test_a_runs_bundle_does_not_grow_with_the_log(run, download):
    def measure():
        with CaptureQueriesContext(connection) as queries:
            return len(lines_of(download(run))[0]["excerpt"]), len(queries)

    download(run)  # the first also notes where the log has the key
    before = measure()
    for _ in range(3):
        run_pass()
    assert measure() == before


def test_a_bundles_entries_are_found_by_index_with_every_key_up_to_its_close(run, download):
    download(run)
    keys.rotate_key()
    [later] = passes.start()[1]
    keys.rotate_key()
    later = finish(later)
    keys.rotate_key()
    download(later)
    with CaptureQueriesContext(connection) as queries:
        excerpts = [lines_of(download(each))[0]["excerpt"] for each in (run, later)]
    assert not [query for query in queries if "LIKE" in query["sql"]]
    assert [[json.loads(item["entry"])["type"] for item in excerpt] for excerpt in excerpts] == [
        ["key.added", "policy.published", "run.opened", "run.closed"],
        ["key.added", "policy.published", "key.added", "run.opened", "key.added", "run.closed"],
    ]


def test_an_open_or_unknown_run_has_no_bundle(run, public):
    [opened] = passes.start()[1]
    assert public.get(f"/v1/arena/runs/{opened.id}/bundle").json()["error"]["code"] == "run_open"
    assert public.get("/v1/arena/runs/run_nothing/bundle").status_code == 404


def test_a_saved_audit_gives_the_same_result_offline(run, command, live_server, tmp_path):
    [opened] = passes.start()[1]
    live = command(live_server.url, "--save", tmp_path / "all")
    offline = command(tmp_path / "all", "--key", live["log_key"])
    assert (offline["exit"], offline["counts"]) == (0, live["counts"])
    assert command(tmp_path / "all", "--run", run.id, "--save", tmp_path / "all")["exit"] == 2
    for each in (run, opened):
        assert command(tmp_path / "all", "--run", each.id, "--save", tmp_path / "one")["exit"] == 0
        assert command(tmp_path / "one")["counts"]["runs"] == 1
    assert command(tmp_path / "one", "--run", run.id)["error"]["code"] == "run_not_found"
    assert command(live_server.url, "--run", "run_nothing")["exit"] == 2


def test_a_saved_audit_keeps_the_evidence_of_a_cheat(run, command, live_server, tmp_path):
    Run.objects.update(passed=1)
    live = command(live_server.url, "--save", tmp_path / "all")
    assert live["exit"] == 1
    assert command(tmp_path / "all")["findings"] == live["findings"]


def test_an_older_bundle_does_not_turn_the_state_back(run, download, command, live_server, tmp_path):
    state = tmp_path / "state"
    command(live_server.url, "--save", tmp_path / "all")
    bundles = [tmp_path / "all", download(run)]
    run_pass()
    command(live_server.url, "--state", state)
    remembered = state.read_text()
    for bundle in bundles:
        result = command(bundle, "--state", state)
        assert (result["exit"], state.read_text()) == (0, remembered)
        assert "too little of the log" in result["cannot_show"][0]


@pytest.mark.parametrize("change", [{"index": 2}, {"proof": []}, {"proof": ["é"]}, {"entry": "{}"}], ids=str)
def test_an_entry_that_is_not_proved_is_a_finding(run, download, command, change):
    lines = lines_of(bundle := download(run))
    lines[0]["excerpt"][3] |= change
    assert [finding["code"] for finding in command(write(bundle, lines))["findings"]] == ["log_mismatch"]


@pytest.mark.parametrize("field", ["scheme", "key_id", "public_key", "keys.0.key_id", "keys.0.public_key"])
def test_a_changed_key_in_a_runs_bundle_is_a_finding(run, download, command, field):
    keys.rotate_key()
    lines = lines_of(bundle := download(run))
    [line] = [line for line in lines if line.get("path") == "/v1/receipts/pubkey"]
    put(document := json.loads(line["body"]), field, "other")
    line["body"] = json.dumps(document)
    assert [finding["code"] for finding in command(write(bundle, lines))["findings"]] == ["keys_mismatch"]


def test_a_bundle_with_any_line_or_entry_left_out_or_doubled_never_passes(run, download, command):
    lines = lines_of(bundle := download(run))
    for index in range(len(lines)):
        assert command(write(bundle, lines[:index] + lines[index + 1 :]))["exit"] == 2
        assert command(write(bundle, [*lines, lines[index]]))["exit"] == 2
    excerpt = lines[0]["excerpt"]
    for index in range(len(excerpt)):
        header = lines[0] | {"excerpt": excerpt[:index] + excerpt[index + 1 :]}
        assert command(write(bundle, [header, *lines[1:]]))["exit"] in (1, 2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[:-40],
        lambda whole: whole.replace(b'"v":1', b'"v":0', 1),
        lambda whole: whole.replace(b'"body":"', b'"body":"\\ud800', 1),
        lambda whole: gzip.compress(whole + bytes(10**7)),
        lambda whole: b"[" * 10**6,
        lambda whole: whole + b"\x1b[2J\n",
    ],
)
def test_a_damaged_bundle_is_refused(run, download, command, damage):
    bundle = download(run)
    bundle.write_bytes(damage(bundle.read_bytes()))
    result = command(bundle)
    assert (result["exit"], result["ok"], result["error"]["code"]) == (2, False, "bad_bundle")
