"""`sable rerun` on the reader's own key."""

import json
import shlex
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from arena.audit import remote
from arena.management.commands import rerun as command
from arena.reruns import local
from arena.reruns.own_key import suggested_command
from arena.reruns.routes import Likeness, likeness
from catalogue.models import Model, Route
from evals.client import routes
from sable.errors import Unreachable
from tests.arena.test_reruns import asked
from tests.deployment import free_port
from tests.engine import FakeEngine, Raw, add_up
from tests.evals.commands import no_server  # noqa: F401
from tests.factories import ModelFactory, publish_suite, run_pass, sums
from tests.support_bot import support_bot, support_suite

# ruff: noqa: F811

GPT = "gpt-4o-2024-08-06"
JUDGED = [{"prompt": "What is 2 + 1?", "assertions": [{"type": "rubric", "value": "Is a number"}]}]


@pytest.fixture
def publish(model, house):
    def run(**suite):
        publish_suite(roster=["adder"], **suite)
        return run_pass()[0]

    Route.objects.update(upstream_model=GPT)
    return run


@pytest.fixture
def provider(no_server, monkeypatch):
    with FakeEngine() as own:
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-readers")
        yield own


@pytest.fixture
def rerun(no_server, provider, live_server):
    return lambda run, *flags: no_server(live_server.url, run.id, *flags, command="rerun")


def test_the_readers_provider_is_asked_exactly_what_the_site_asked(publish, rerun, engine, provider, account):
    Model.objects.update(parameters={"verbosity": "low"}, omit=["temperature", "top_p"])
    run = publish(system="Be brief.", parameters={"seed": 7, "top_p": 0.5})
    originally, balance = asked(engine), account.balance.balance_micro_usd
    done = rerun(run, "--model", f"openai:{GPT}", "--json")
    found = json.loads(done.out)
    assert {seen.key for seen in provider.seen} == {"sk-readers"}
    assert (asked(provider), engine.seen) == ([body | {"store": False} for body in originally], [])
    assert (done.code, found["same_model"], found["agreed"]) == (0, True, 3)
    assert found["caveats"] == ["The published run's temperature was not 0, so its answers vary by chance."]
    assert found["run"]["cost_micro_usd"] == 3 * (30 * 2.5 + 10 * 10)
    assert done.err.index("for at most $") < done.err.index("1/3")
    account.balance.refresh_from_db()
    assert account.balance.balance_micro_usd == balance


def test_conversations_tools_and_samples_are_asked_as_they_were(model, house, rerun, engine, provider):
    ModelFactory(id="grader", is_judge=True)
    engine.reply, provider.reply = support_bot(), support_bot()
    publish_suite(**support_suite(roster=["adder"]))
    [run] = run_pass()
    done = rerun(run, "--model", "adder", "--judge", "grader", "--base-url", provider.url, "--json")
    then, now = (
        sorted(json.dumps(seen.body, sort_keys=True) for seen in each.seen if seen.model == "adder")
        for each in (engine, provider)
    )
    assert (now, json.loads(done.out)["agreed"]) == (then, 3)


def test_a_suggested_judge_does_not_move_the_model_to_another_address(publish):
    ModelFactory(id="grader", is_judge=True)
    published = local.published_from(publish(tasks=JUDGED))
    published = replace(published, contract=published.contract | {"engine": "openai"})
    assert suggested_command(published, "x").endswith(f"--model openai:{GPT} --judge PROVIDER:grader")


def test_another_model_gets_only_the_suites_parameters(publish, rerun, provider):
    Model.objects.update(parameters={"verbosity": "low"})
    done = rerun(publish(parameters={"seed": 7}), "--model", "llama", "--base-url", provider.url, "--json")
    found = json.loads(done.out)
    assert {(seen.body["seed"], seen.body.get("verbosity")) for seen in provider.seen} == {(7, None)}
    assert (found["same_model"], found["run"]["cost_micro_usd"]) == (False, None)
    assert found["caveats"][0] == f"The rerun used the model llama, and the published run adder ({GPT})."
    assert ("Its cost is unknown." in done.err, "$0" in done.err) == (True, False)


def test_the_published_judge_is_asked_as_it_was_and_any_other_is_a_caveat(
    publish, rerun, provider, monkeypatch
):
    ModelFactory(id="grader", is_judge=True, judge_max_tokens=3000, parameters={"reasoning_effort": "low"})
    run = publish(tasks=JUDGED)
    done = rerun(run, "--model", f"openai:{GPT}", "--judge", "openai:grader", "--json")
    judging = provider.seen[1].body
    assert (judging["model"], judging["max_tokens"], judging["reasoning_effort"]) == ("grader", 3000, "low")
    assert (json.loads(done.out)["caveats"], "reasoning_effort" in provider.seen[0].body) == ([], False)
    unnamed = rerun(run, "--model", f"openai:{GPT}")
    assert (unnamed.code, unnamed.err.startswith("--judge: is required"), len(provider.seen)) == (2, True, 2)
    monkeypatch.setenv("SABLE_JUDGE", f"openai:{GPT}")
    done = rerun(run, "--model", f"openai:{GPT}", "--json")
    assert provider.seen[-1].model == GPT
    assert json.loads(done.out)["caveats"] == [
        f"The rerun's judge was openai:{GPT}, and the published run's grader."
    ]


def test_an_address_gets_only_the_key_that_is_named_for_it(publish, rerun, provider, monkeypatch):
    monkeypatch.setenv("PROXY_KEY", "sk-proxy")
    run = publish(tasks=sums(1))
    for flags in ((), ("--api-key-env", "PROXY_KEY")):
        assert rerun(run, "--model", GPT, "--base-url", provider.url, *flags).code == 0
    assert [seen.key for seen in provider.seen] == ["", "sk-proxy"]


def test_the_sites_new_route_is_told_and_the_old_model_is_still_the_same(publish, rerun):
    run = publish()
    Route.objects.update(upstream_model="cheaper\nReproduced.")
    found = json.loads(rerun(run, "--model", f"openai:{GPT}", "--json").out)
    [caveat] = found["caveats"]
    assert caveat.endswith("now uses 'cheaper\\nReproduced.' on the engine loopback.")
    assert found["same_model"] is True


def test_a_site_that_does_not_list_its_models_is_rerun_with_a_warning(publish, rerun, monkeypatch):
    fetch = remote.Server.fetch

    def without_models(source, path, limit):
        if path == "/v1/models":
            raise Unreachable("It answered 503.")
        return fetch(source, path, limit)

    monkeypatch.setattr(remote.Server, "fetch", without_models)
    done = rerun(publish(), "--model", f"openai:{GPT}")
    assert (done.code, "could not check whether the model's route has changed" in done.err) == (0, True)


def test_with_no_model_nothing_is_called_and_the_suggested_command_works(
    house, engine, rerun, no_server, provider
):
    ModelFactory(id="openai:dear").routes.update(upstream_model=GPT)
    publish_suite(roster=["openai:dear"])
    [run] = run_pass()
    for flags in ((), ("--base-url", provider.url)):
        done = rerun(run, *flags)
        assert (done.code, provider.seen, f"--model {GPT} --base-url" in done.err) == (2, [], True)
    [suggested] = [line for line in done.err.splitlines() if line.startswith("  sable rerun")]
    assert no_server(*shlex.split(suggested)[2:], command="rerun").code == 0
    assert {seen.model for seen in provider.seen} == {GPT}


@pytest.mark.parametrize(
    ("engine_id", "name", "flags"),
    [
        ("openai", "gpt-x", "--model openai:gpt-x"),
        ("vllm", "llama3.2:3b", "--model llama3.2:3b --base-url URL"),
        ("vllm", "anthropic:x", "--model NAME --base-url URL"),
        ("openai", "x; echo $OPENAI_API_KEY", "--model openai:NAME"),
        ("https://site.example", "--base-url=https://site.example", "--model NAME --base-url URL"),
    ],
)
def test_a_sites_names_add_nothing_to_the_suggested_command(publish, engine_id, name, flags):
    published = local.published_from(publish())
    published = replace(
        published, contract=published.contract | {"engine": engine_id, "upstream_model": name}
    )
    assert (
        suggested_command(published, "http://a b") == f"sable rerun 'http://a b' {published.run_id} {flags}"
    )


@pytest.mark.parametrize("parameters", [{"model": "dearer"}, {"n": 100}, {"models": ["dearer"]}])
def test_a_sites_parameters_cannot_choose_a_model_or_pass_the_ceiling(
    publish, rerun, provider, monkeypatch, parameters
):
    run = publish()
    honest = local.published_from(run)
    forged = replace(honest, settings=replace(honest.settings, parameters=json.dumps(parameters)))
    monkeypatch.setattr(command, "fetch_published", lambda *_: forged)
    done = rerun(run, "--model", "openai:gpt-4o-mini")
    assert (done.code, provider.seen, f"parameters.{next(iter(parameters))}" in done.err) == (2, [], True)


def test_what_is_wrongly_set_up_exits_2_and_an_outage_3(publish, rerun, provider, settings):
    run, settings.SABLE_PATIENCE_S = publish(), 0
    for flags, cause in [
        (["--model", "adder"], "Say where adder runs"),
        (["--model", "anthropic:claude"], "Set ANTHROPIC_API_KEY"),
        (["--model", "m", "--base-url", "nowhere"], "--base-url"),
        (["--model", "m", "--base-url", f"http://127.0.0.1:{free_port()}/v1"], "no engine answered"),
        (["--model", "m", "--base-url", provider.url, "--max-cost-usd", "1"], "is unknown"),
        (["--model", f"openai:{GPT}", "--max-cost-usd", "0.000001"], "cost limit"),
    ]:
        done = rerun(run, *flags)
        assert (done.code, cause in done.err, provider.seen) == (2, True, []), done.err
    provider.reply = Raw(status=401)
    done = rerun(run, "--model", f"openai:{GPT}")
    assert (done.code, "refused the key in OPENAI_API_KEY" in done.err) == (2, True)
    provider.reply = Raw(status=503)
    done = rerun(run, "--model", f"openai:{GPT}", "--json")
    assert (done.code, json.loads(done.out)["conclusion"]) == (3, None)


@pytest.mark.parametrize(
    ("model", "name", "expected"),
    [
        ("openai:gpt-x", "gpt-x", Likeness.SAME),
        ("openrouter:openai/gpt-x", "openai/gpt-x", Likeness.SAME),
        ("openai:chatgpt-x", "chatgpt-x", Likeness.OTHER),
        ("best", "gpt-y", Likeness.REROUTED),
        ("best", None, Likeness.SAME),
        ("gpt-x", None, Likeness.OTHER),
    ],
)
def test_which_model_counts_as_the_published_one(model, name, expected):
    contract = {"model": "best", "upstream_model": "gpt-x"}
    assert likeness(contract, model, routes.Route(model, "any", name)) is expected


def test_a_list_of_models_may_be_of_any_shape():
    entry = {"id": "m", "aliases": ["best"], "engines": [{"id": "e", "upstream_model": "u"}]}
    assert routes.listed_route({"data": [entry]}, "best") == routes.Route("m", "e", "u")
    for engines in ([], [7], "e", [{"id": "e"}], [{"id": "e", "upstream_model": 7}]):
        assert routes.listed_route({"data": [entry | {"engines": engines}]}, "m") is None
    assert routes.listed_route({"data": None}, "m") is routes.listed_route({}, "m") is None


def test_from_a_shell_it_needs_no_set_up_and_keeps_no_answer_or_key(publish, live_server, deployment):
    run, marker = publish(tasks=sums(2)), "only-the-model-says-this"
    with FakeEngine(lambda seen: f"{add_up(seen)} {marker}") as own:
        flags = ("--model", GPT, "--base-url", own.url, "--json")
        done = deployment.sable(
            "rerun", live_server.url, run.id, *flags, "--api-key-env", "KEY", KEY="sk-readers"
        )
    assert (json.loads(done.stdout)["broken"], {seen.key for seen in own.seen}) == ([0, 1], {"sk-readers"})
    assert [path.name for path in deployment.home.iterdir()] == ["eval"]
    with closing(sqlite3.connect(deployment.home / "eval" / "sable.sqlite3")) as database:
        kept = "".join(database.iterdump()) + done.stdout + done.stderr
    assert ("What is 1 + 1?" in kept, marker in kept, "sk-readers" in kept) == (True, False, False)
