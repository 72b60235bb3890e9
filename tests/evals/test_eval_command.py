import json
import signal
import socket
import threading
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from evals.api import live
from evals.client import running, server
from evals.models import Run, Suite
from evals.runs import lifecycle
from sable.errors import RateLimited
from tests.deployment import Deployment, eventually
from tests.engine import FakeEngine, Raw, add_up
from tests.evals.runs import wrong_on
from tests.factories import AccountFactory, ApiClient, ModelFactory, sums

MARKER = "only-the-model-says-this"


@pytest.fixture
def run_eval(client_command, model, tmp_path):
    def run(*flags, **document):
        file = tmp_path / "my sums.json"
        file.write_text(json.dumps({"model": "adder", "cases": sums(4)} | document))
        return client_command("eval", file, *flags)

    return run


def test_a_passing_file_exits_0_with_its_json_alone_on_standard_output(run_eval):
    done = run_eval("--json")
    [run] = json.loads(done.out)["runs"]
    assert (done.code, run["passed"], run["cost_micro_usd"], len(run["results"])) == (0, 4, 200, 4)
    assert "adder: 4/4" in done.err
    assert Suite.objects.get().name == "my sums"


def test_an_edited_file_goes_on_with_the_history_of_its_name_and_model(run_eval):
    first = json.loads(run_eval("--json").out)["runs"][0]
    second = json.loads(run_eval("--json", cases=sums(5)).out)["runs"][0]
    assert (second["baseline_run_id"], second["total"], Suite.objects.count()) == (first["run_id"], 5, 1)


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ((), 1),
        (("--min-pass-rate", "0.75"), 0),
        (("--min-pass-rate", "75%"), 0),
        (("--min-pass-rate", "0.75000000000000000001"), 1),
    ],
)
def test_three_of_four_meets_only_the_gates_that_allow_it(run_eval, engine, flags, code):
    engine.reply = wrong_on(2)
    done = run_eval(*flags)
    assert done.code == code
    assert 'Case 3: What is 2 + 1?\n  adder  FAIL  equals "3"' in done.out
    assert "no idea" not in done.out + done.err


def test_a_gate_counts_exactly_where_floats_would_not(run_eval, engine):
    engine.reply = wrong_on(*range(18))
    assert 0.28 * 25 > 7
    assert run_eval("--min-pass-rate", "0.28", cases=sums(25)).code == 0


def test_models_stand_side_by_side_and_each_has_its_own_suite(run_eval, engine):
    ModelFactory(id="other")
    engine.reply = lambda seen: (wrong_on(1) if seen.model == "other" else add_up)(seen)
    done = run_eval("--model", "adder", "--model", "other", "--model", "adder")
    assert done.code == 1
    assert "  adder  pass\n  other  FAIL" in done.out
    assert sorted(Suite.objects.values_list("model", flat=True)) == ["adder", "other"]
    assert len(engine.seen) == 8


@pytest.mark.parametrize(
    ("flags", "document", "cause"),
    [
        ((), {"cases": [{"input": "a", "assertions": [{"type": "regex", "value": "("}]}]}, "cases[0]"),
        ((), {"cases": [{"input": "a", "assertions": [{"type": "rubric", "value": "kind"}]}]}, "judge"),
        ((), {"model": None}, "--model"),
        (("--model", "adder", "--model", "missing"), {}, "no model 'missing'"),
        (("--model", ""), {}, "--model"),
        (("--min-pass-rate", "80"), {}, "from 0 to 1"),
        (("--min-pass-rate", "nan"), {}, "from 0 to 1"),
        (("--junit", "."), {}, "cannot write"),
    ],
)
def test_a_mistake_exits_2_before_any_call(run_eval, engine, flags, document, cause):
    done = run_eval(*flags, **document)
    assert (done.code, engine.seen) == (2, [])
    assert cause in done.err


@pytest.mark.parametrize("token", ["", "sess_unknown", "sk-sable_secret", "sess_a\nsecret"])
def test_a_missing_or_wrong_token_exits_2_and_is_not_echoed(run_eval, monkeypatch, token):
    monkeypatch.setenv("SABLE_SESSION_TOKEN", token)
    done = run_eval()
    assert done.code == 2
    assert "SABLE_SESSION_TOKEN" in done.err
    assert "secret" not in done.err
    assert ("an API key cannot" in done.err) == token.startswith("sk-")


def test_the_servers_judge_never_stands_in_for_another_that_was_named(
    client_command, model, engine, tmp_path
):
    ModelFactory(id="grader", is_judge=True)

    def run(grader, *flags):
        test = {"assert": [{"type": "llm-rubric", "value": "Is a number", "provider": grader}]}
        config = {"prompts": ["2 + 1"], "providers": ["openai:adder"], "tests": [test]}
        (tmp_path / "config.json").write_text(json.dumps(config))
        return client_command("eval", tmp_path / "config.json", *flags)

    for done in (run("openai:wise"), run("openai:grader", "--judge", "adder")):
        assert (done.code, "give --judge grader" in done.err, engine.seen) == (2, True, [])
    assert [run("openai:grader").code, run("openai:wise", "--judge", "grader").code] == [0, 0]


@pytest.mark.parametrize("listed", ["openai:chat:wise", "openai:wise", "wise"])
def test_a_configs_model_is_found_under_the_catalogues_name(client_command, model, tmp_path, listed):
    ModelFactory(id=listed)
    test = {"assert": [{"type": "equals", "value": "3"}]}
    config = {"prompts": ["2 + 1"], "providers": ["openai:chat:wise"], "tests": [test]}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert client_command("eval", tmp_path / "config.json").code == 0
    assert Run.objects.get().model == listed


def test_no_credit_exits_2_at_first_but_3_once_something_has_run(run_eval, monkeypatch):
    monkeypatch.setenv("SABLE_SESSION_TOKEN", ApiClient(AccountFactory(credit=0)).secret)
    assert json.loads((done := run_eval("--json")).out)["error"]["code"] == "insufficient_credit"
    assert done.code == 2
    ModelFactory(id="free", prompt_price=0, completion_price=0)
    done = run_eval("--model", "free", "--model", "adder", "--json")
    assert (done.code, [run["model"] for run in json.loads(done.out)["runs"]]) == (3, ["free"])


@pytest.mark.parametrize(("refusals", "code"), [(2, 0), (1000, 2)])
def test_a_busy_site_is_asked_again_for_a_while(run_eval, monkeypatch, refusals, code):
    start, waits = lifecycle.start, []

    def busy(*arguments, **choices):
        if len(waits) < refusals:
            raise RateLimited(100, "You have too many runs open.")
        return start(*arguments, **choices)

    monkeypatch.setattr(lifecycle, "start", busy)
    monkeypatch.setattr(server, "shutting_down", SimpleNamespace(wait=waits.append))
    done = run_eval()
    assert (done.code, waits, Run.objects.count()) == (code, [100] * min(refusals, 3), int(code == 0))
    assert "too many runs open" in done.err


def test_an_outage_exits_3_beside_a_low_score_and_is_an_error_in_junit(run_eval, engine, tmp_path):
    ModelFactory(id="down")
    engine.reply = lambda seen: Raw(status=503) if seen.model == "down" else "wrong"
    done = run_eval("--model", "down", "--model", "adder", "--junit", tmp_path / "new" / "junit.xml")
    assert done.code == 3
    assert "down has no score. upstream_unavailable" in done.out
    suites = ElementTree.parse(tmp_path / "new" / "junit.xml").getroot()
    assert [(suite.get("errors"), suite.get("failures")) for suite in suites] == [("4", "0"), ("0", "4")]


def test_a_server_that_is_down_or_is_not_sable_exits_3(run_eval, engine, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for port in (closed.getsockname()[1], engine.server_port):
            monkeypatch.setenv("SABLE_URL", f"http://127.0.0.1:{port}")
            done = run_eval()
            assert done.code == 3
            assert "Check SABLE_URL" in done.err


def test_text_stays_text_in_the_terminal_and_in_junit_which_holds_no_output(run_eval, engine, tmp_path):
    nasty = '\x1b[2J\x07<a b="&">]]>\uffff\u2028é\r'
    engine.reply = f"{MARKER}{nasty}\n::error::forged"
    case = {"input": f"Say {nasty}", "assertions": [{"type": "equals", "value": nasty}]}
    done = run_eval("--show-output", "--junit", tmp_path / "junit.xml", name="<&>", cases=[case])
    assert f"    | {MARKER}\\x1b[2J" in done.out
    assert "    | ::error::forged" in done.out
    assert not set("\x1b\x07\r") & set(done.out + done.err)
    assert MARKER not in (tmp_path / "junit.xml").read_text()
    assert "]]>" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text


def test_after_a_broken_stream_it_waits_for_the_same_run(run_eval, engine, jobs, monkeypatch):
    def cut_short(run, *_):  # what a client sees when a proxy drops the connection
        lifecycle.queue(run)
        yield '{"index":'

    monkeypatch.setattr(live, "_lines", cut_short)
    monkeypatch.setattr(running.time, "sleep", lambda _: jobs.run())
    done = run_eval()
    assert (done.code, Run.objects.count(), len(engine.seen)) == (0, 1, 4)
    assert "The connection broke" in done.err


def test_it_works_in_another_projects_ci_with_an_ascii_locale(live_server, api, model, deployment):
    file = deployment.write("sums.json", {"model": "adder", "cases": [sums(1)[0] | {"prompt": "Café 2"}]})
    theirs = {"DATABASE_URL": "mysql:///theirs", "PYTHONIOENCODING": "ascii"}
    ours = {"SABLE_URL": live_server.url, "SABLE_SESSION_TOKEN": api.secret}
    assert "Case 1: Caf\\xe9 2" in deployment.sable("eval", file, code=1, **theirs, **ours).stdout
    assert not deployment.home.exists()


@pytest.mark.services
def test_ctrl_c_cancels_the_run_on_a_real_server(tmp_path):
    release = threading.Event()
    with FakeEngine(lambda seen: release.wait(90) and add_up(seen)) as engine, Deployment(tmp_path) as server:
        server.set_up(engine.url, concurrency=2).serve("--web-only")
        token = server.json("account", "me", "--credit-usd", "1", "--session")["session_token"]
        file = server.write("sums.json", {"model": "adder", "cases": sums(500)})
        home = str(tmp_path / "no-database-here")
        client = server.start("eval", file, SABLE_URL=server.url, SABLE_SESSION_TOKEN=token, SABLE_HOME=home)
        eventually(lambda: engine.seen)
        client.send_signal(signal.SIGINT)
        eventually(lambda: "Cancelling the run" in server.log.read_text())
        release.set()
        assert client.wait(90) == 3
        assert "adder has no score. cancelled" in server.log.read_text()
        assert len(engine.seen) < 500
        assert server.json("account", "me")["held_micro_usd"] == 0


def test_a_gate_never_judges_cases_that_another_job_saved(run_eval, api, engine, monkeypatch):
    follow = running.Follower.start

    def after_another_job(follower, *arguments):
        theirs = {"name": "my sums", "model": "adder", "cases": sums(2)}
        assert api.put(f"/v1/evals/{Suite.objects.get().id}", theirs).status_code == 200
        return follow(follower, *arguments)

    monkeypatch.setattr(running.Follower, "start", after_another_job)
    done = run_eval()
    assert (done.code, len(engine.seen)) == (2, 0)
    assert "saved again" in done.err
