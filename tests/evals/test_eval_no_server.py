"""`sable eval` with no server."""

import json
import os
import signal
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from catalogue.providers import PROVIDERS
from catalogue.quirks import takes_a_temperature
from evals.client.local.models_by_name import Reach, named_model
from receipts import keys
from receipts.models import Receipt
from sable.canonical import to_base64url
from tests.deployment import eventually, free_port
from tests.engine import FakeEngine, Raw, add_up, completion
from tests.evals.commands import no_server, write  # noqa: F401
from tests.factories import sums

# ruff: noqa: F811

MARKER = "only-the-model-says-this"
JUDGED = [{"input": "What is 2 + 1?", "assertions": [{"type": "rubric", "value": "Is a number"}]}]


@pytest.fixture
def file(tmp_path):
    return write(tmp_path, cases=sums(3))


@pytest.fixture
def openai(no_server, engine, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", engine.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-theirs")


def test_a_providers_model_is_metered_at_its_list_price_and_signed_and_nothing_is_debited(
    no_server, openai, engine, file, account
):
    before = account.balance.balance_micro_usd
    done = no_server(file, "--model", "openai:gpt-4o-2024-08-06", "--json")
    [run] = json.loads(done.out)["runs"]
    assert (done.code, run["cost_micro_usd"]) == (0, 3 * (30 * 2.5 + 10 * 10))
    assert {(seen.model, seen.key) for seen in engine.seen} == {("gpt-4o-2024-08-06", "sk-theirs")}
    checked = [keys.verify(to_base64url(r.payload.encode()), r.signature) for r in Receipt.objects.all()]
    assert [(each.valid, each.payload["payer"]) for each in checked] == [(True, "runner_key")] * 3
    account.balance.refresh_from_db()
    assert account.balance.balance_micro_usd == before


def test_a_price_that_is_not_known_is_never_shown_as_zero_or_held_to_a_limit(
    no_server, engine, file, tmp_path
):
    flags = ("--model", "llama3.2:3b", "--base-url", f"{engine.url}/chat/completions")
    done = no_server(file, *flags, "--json")
    [run] = json.loads(done.out)["runs"]
    costs = [run[name] for name in ("cost_micro_usd", "answer_cost_micro_usd", "ceiling_micro_usd")]
    assert [*costs, run["results"][0]["cost_micro_usd"]] == [None] * 4
    assert ("unknown" in done.err, "$0" in done.err) == (True, False)
    assert {(seen.model, seen.key) for seen in engine.seen} == {("llama3.2:3b", "")}
    cheap = write(
        tmp_path, "cheap.json", cases=[{"input": "1", "assertions": [{"type": "max_cost_usd", "value": 1}]}]
    )
    for refused in (no_server(file, *flags, "--max-cost-usd", "5"), no_server(cheap, *flags)):
        assert (refused.code, "is unknown" in refused.err, len(engine.seen)) == (2, True, 3)
    unchecked = no_server(cheap, *flags, "--allow-unchecked")
    assert ("no assertion on cost is checked" in unchecked.err, "Nothing was checked" in unchecked.out) == (
        True,
        True,
    )


def test_a_cost_limit_below_the_first_case_spends_nothing(no_server, openai, engine, file):
    done = no_server(file, "--model", "openai:gpt-4o", "--max-cost-usd", "0.001")
    assert (done.code, engine.seen, "the cost limit leaves $0.001" in done.err) == (2, [], True)


@pytest.mark.parametrize("provider", [name for name, each in PROVIDERS.items() if each.key_variables])
def test_a_missing_key_names_its_variable_before_any_call(no_server, engine, file, provider):
    done = no_server(file, "--model", "local", "--model", f"{provider}:m", "--base-url", engine.url)
    assert (done.code, engine.seen) == (2, [])
    assert f"Set {PROVIDERS[provider].key_variables[0]}" in done.err


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        (Raw({"error": {"message": "sk-theirs is wrong"}}, 401), "refused the key in OPENAI_API_KEY."),
        (Raw({"error": {"code": "model_not_found"}}, 404), "has no model m. Check its name"),
        (Raw(b"<html>Welcome</html>"), "no engine answered at"),
        (Raw({"error": {"param": "temperature"}}, 400), "leave it out with --omit"),
    ],
)
def test_a_wrong_key_model_or_address_gives_one_line_and_exit_2(no_server, openai, engine, file, reply, line):
    engine.reply = reply
    done = no_server(file, "--model", "openai:m")
    [_, message] = done.err.splitlines()
    assert (done.code, done.out, line in message, "sk-theirs" in message) == (2, "", True, False)


def test_a_closed_port_exits_2_and_an_outage_3(no_server, engine, file):
    closed = no_server(file, "--model", "m", "--base-url", f"http://127.0.0.1:{free_port()}/v1")
    assert (closed.code, closed.err.endswith("Check --base-url.\n")) == (2, True)
    engine.reply = Raw(status=503)
    assert no_server(file, "--model", "m", "--base-url", engine.url).code == 3


def test_a_wrong_second_model_or_judge_is_named_and_the_first_score_is_kept(
    no_server, engine, file, tmp_path
):
    engine.reply = lambda seen: Raw(status=404) if seen.model == "typo" else add_up(seen)
    done = no_server(file, "--model", "m", "--model", "typo", "--base-url", engine.url)
    assert (done.code, "m      3/3" in done.out, "has no model typo" in done.out) == (2, True, True)
    judged = no_server(
        write(tmp_path, cases=JUDGED), "--model", "m", "--judge", "typo", "--base-url", engine.url
    )
    assert (judged.code, "has no model typo" in judged.out) == (2, True)


@pytest.mark.parametrize("kind", ["rubric", "reference"])
def test_no_model_judges_unless_it_is_named(no_server, engine, tmp_path, monkeypatch, kind):
    cases = [{"input": "What is 2 + 1?", "assertions": [{"type": kind, "value": "It is three"}]}]
    flags = (write(tmp_path, cases=cases), "--model", "m", "--base-url", engine.url)
    unnamed, previewed = no_server(*flags), no_server(*flags, "--dry-run")
    assert (unnamed.code, unnamed.err.startswith("--judge: is required"), engine.seen) == (2, True, [])
    assert (previewed.code, "--judge" in previewed.err, "is unknown" in previewed.out) == (0, True, True)
    monkeypatch.setenv("SABLE_JUDGE", "wise")
    assert [no_server(*flags).code, no_server(*flags, "--judge", "m").code] == [0, 0]
    assert [seen.model for seen in engine.seen] == ["m", "wise", "m", "m"]


def test_a_configs_grader_is_judge_enough(no_server, openai, engine, tmp_path):
    test = {"assert": [{"type": "llm-rubric", "value": "Is a number", "provider": "openai:wise"}]}
    assert no_server(write(tmp_path, prompts=["2 + 1"], providers=["openai:m"], tests=[test])).code == 0
    assert [seen.model for seen in engine.seen] == ["m", "wise"]


@pytest.mark.parametrize(
    ("flags", "keys"),
    [
        (["--model", "m", "--judge", "j"], ["", ""]),
        (["--model", "openai:m", "--judge", "openai:j"], ["sk-theirs", "sk-theirs"]),
        (["--model", "openai:m", "--judge", "j"], ["", ""]),  # the address may be meant for the judge alone
        (["--judge", "openai:j"], ["", ""]),  # only the file names the provider
        (["--model", "m", "--judge", "j", "--api-key-env", "PROXY_KEY"], ["sk-proxy", "sk-proxy"]),
        (["--model", "openai:m", "--judge", "j", "--api-key-env", "PROXY_KEY"], ["sk-proxy", "sk-proxy"]),
        (["--model", "m", "--judge", "openai:j", "--api-key-env", "PROXY_KEY"], ["sk-proxy"]),
    ],
)
def test_an_address_gets_only_the_key_that_is_meant_for_it(
    no_server, openai, engine, tmp_path, monkeypatch, flags, keys
):
    monkeypatch.setenv("PROXY_KEY", "sk-proxy")
    with FakeEngine() as other:
        done = no_server(write(tmp_path, cases=JUDGED, model="openai:m"), "--base-url", other.url, *flags)
    assert (done.code, [seen.key for seen in other.seen]) == (0, keys)
    assert [seen.key for seen in engine.seen] == ["sk-theirs"] * (2 - len(keys))


def test_an_address_that_wants_a_key_names_the_flag_and_a_wrong_flag_repeats_no_key(no_server, engine, file):
    flags = (file, "--model", "m", "--base-url", engine.url)
    for given, cause in (
        ("UNSET_KEY", "Set UNSET_KEY"),
        ("gsk_secret", "not the key itself"),
        ("", "name of"),
    ):
        done = no_server(*flags, "--api-key-env", given)
        assert (done.code, cause in done.err, "secret" in done.err, engine.seen) == (2, True, False, [])
    assert "give that too" in no_server(file, "--model", "openai:m", "--api-key-env", "HOME").err
    engine.reply = Raw(status=401)
    done = no_server(*flags)
    assert (done.code, "wants a key, and was sent none. --api-key-env NAME" in done.err) == (2, True)


def test_a_reasoning_model_is_sent_only_what_it_takes(no_server, openai, engine, tmp_path):
    done = no_server(write(tmp_path, cases=sums(1), max_tokens=99), "--model", "openai:gpt-6-luna")
    assert (done.code, engine.seen[0].body.keys()) == (
        0,
        {"model", "messages", "max_completion_tokens", "store"},
    )


def test_a_file_cannot_choose_which_key_goes_to_the_callers_address(no_server, engine, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant")
    file = write(tmp_path, cases=sums(1), model="anthropic:m")
    no_server(file, "--base-url", engine.url)
    no_server(file, "--base-url", engine.url, "--model", "anthropic:m")
    assert [seen.key for seen in engine.seen] == ["", "sk-ant"]


def test_a_file_can_neither_add_to_the_typed_models_nor_call_one_free(no_server, engine, tmp_path):
    file = write(tmp_path, cases=sums(1), variants=[{"name": "a", "model": "ollama:gpt-4o"}])
    pinned = no_server(file, "--base-url", engine.url, "--model", "openai:gpt-4o")
    limited = no_server(file, "--base-url", engine.url, "--max-cost-usd", "1")
    assert ("give that model too" in pinned.err, "is unknown" in limited.err, engine.seen) == (True, True, [])


def test_tokens_billed_past_max_tokens_count_in_the_cost_and_against_its_limit(
    no_server, openai, engine, tmp_path
):
    engine.reply = completion("1", usage={"prompt_tokens": 4, "completion_tokens": 2000})
    flags = ("--model", "openai:gpt-4o-2024-08-06", "--concurrency", "1", "--max-cost-usd", "0.03", "--json")
    done = no_server(write(tmp_path, cases=sums(20), max_tokens=10), *flags)
    [run] = json.loads(done.out)["runs"]
    assert (run["error_class"], run["cost_micro_usd"]) == ("cap_exceeded", 20_010 * len(engine.seen))
    assert run["answer_cost_micro_usd"] == run["cost_micro_usd"]
    assert (len(engine.seen) <= 3, "more tokens than max_tokens" in done.err) == (True, True)


@pytest.mark.parametrize(
    ("model", "takes_temperature"),
    [
        ("openai:gpt-4o", True),
        ("openai:gpt-5-chat-latest", True),
        ("openai:o3", False),
        ("anthropic:claude-opus-4-6", True),
        ("anthropic:claude-sonnet-4-20250514", True),
        ("anthropic:claude-opus-4-7", False),
    ],
)
def test_sampling_is_left_to_the_models_that_insist_on_their_own(model, takes_temperature):
    assert takes_a_temperature(named_model(model, Reach()).target) is takes_temperature


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this setting")
def test_a_run_gives_back_the_cores_that_an_embedded_model_would_need_next(no_server, engine, file):
    before = os.sched_getaffinity(0)
    assert no_server(file, "--model", "m", "--base-url", engine.url).code == 0
    assert os.sched_getaffinity(0) == before


def test_each_providers_key_goes_to_its_own_address_over_tls(no_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    for name, provider in PROVIDERS.items():
        for variable in provider.key_variables[:1] if name not in ("openai", "azure") else ():
            monkeypatch.setenv(variable, f"key-of-{name}")
            endpoint = named_model(f"{name}:m", Reach("http://127.0.0.1:2/v1")).endpoint
            assert (endpoint.base_url, endpoint.api_key) == (provider.base_url, f"key-of-{name}")
            assert endpoint.base_url.startswith("https://")


def test_commands_started_together_in_an_empty_home_all_score_and_keep_no_answer(deployment):
    with FakeEngine(lambda seen: f"{MARKER} {add_up(seen)}") as engine:
        commands = []
        for count in (3, 4, 5):  # one name and model, with different cases
            (folder := deployment.folder / str(count)).mkdir()
            (folder / "qa.csv").write_text(
                "question,number\n" + "".join(f"{n} + 1,{n + 1}\n" for n in range(count))
            )
            flags = ("--model", "m", "--base-url", engine.url, "--report", folder / "report.html")
            commands.append(deployment.start("eval", folder / "qa.csv", *flags, SABLE_SECRET_KEY="another's"))
        assert [command.wait(120) for command in commands] == [0, 0, 0], deployment.log.read_text()
    assert all(f"{count}/{count}  " in deployment.log.read_text() for count in (3, 4, 5))
    assert MARKER in (folder / "report.html").read_text()
    assert [path.name for path in deployment.home.iterdir()] == ["eval"]
    assert not any(MARKER.encode() in path.read_bytes() for path in (deployment.home / "eval").iterdir())


def test_a_new_home_has_the_tables_that_the_migrations_make(deployment):
    def layout(path):
        with closing(sqlite3.connect(path)) as database:
            columns = (
                "SELECT m.name, c.name, c.type, c.'notnull' FROM sqlite_master m, pragma_table_info(m.name) c"
            )
            indexes = "SELECT sql FROM sqlite_master WHERE type = 'index'"
            queries = (columns, indexes, "SELECT app, name FROM django_migrations")
            return [set(database.execute(query)) for query in queries]

    file = deployment.write("sums.json", {"cases": sums(1)})
    deployment.sable("eval", file, "--model", "ollama:m", "--baseline", "main", code=2)
    deployment.sable("init", DATABASE_URL="")
    assert layout(deployment.home / "eval" / "sable.sqlite3") == layout(deployment.home / "sable.sqlite3")


def test_ctrl_c_ends_every_run_with_no_score(deployment):
    release = threading.Event()
    with FakeEngine(lambda seen: release.wait(90) and add_up(seen)) as engine:
        file = deployment.write("sums.json", {"cases": sums(500)})
        command = deployment.start("eval", file, "--model", "a", "--model", "b", "--base-url", engine.url)
        eventually(lambda: engine.seen)
        command.send_signal(signal.SIGINT)
        eventually(lambda: "Cancelling the run" in deployment.log.read_text())
        release.set()
        assert command.wait(90) == 3
    assert "a has no score. cancelled" in deployment.log.read_text()
    assert ("b has no score" in deployment.log.read_text(), len(engine.seen) < 500) == (True, True)
