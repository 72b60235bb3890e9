"""A rerun sends what the contract records, whatever the catalogue says by then."""

import json

import pytest

from catalogue.models import Engine, Model
from evals.models import Run
from tests.arena.audit.staging import JUDGED, rewrite_contract
from tests.arena.test_own_settings import LATER, OWN, sent
from tests.arena.test_reruns import asked, result_page
from tests.engine import FakeEngine
from tests.evals.commands import no_server  # noqa: F401
from tests.evals.runs import create, run
from tests.factories import ModelFactory, publish_suite, run_pass

# ruff: noqa: F811


@pytest.fixture
def published(model, house, engine):
    Model.objects.update(**OWN)
    publish_suite(roster=["adder"])
    [public_run] = run_pass()
    Model.objects.update(**LATER | {"omit": []})
    Engine.objects.update(api="messages")
    return public_run


def test_the_portal_sends_what_the_run_sent(published, engine, portal, jobs):
    originally = asked(engine)
    assert "Inconclusive" in result_page(portal, published, jobs)
    assert (asked(engine), Run.objects.get().passed) == (originally, 3)


def test_a_server_sends_what_the_run_sent(published, engine, client_command, live_server):
    originally = asked(engine)
    assert client_command("rerun", live_server.url, published.id).code == 0
    assert asked(engine) == originally


def test_another_model_is_sent_its_own(published, engine, portal, jobs):
    Engine.objects.update(api="chat")
    ModelFactory(id="other")
    engine.seen.clear()
    portal.post(f"/portal/reruns/{published.id}", {"model": "other", "ceiling_micro_usd": 10**6})
    jobs.run()
    assert sent(engine) == {("other", 4096, 0, None)}


@pytest.mark.parametrize("body", [{"api": "batch"}, {"extra_body": {"n": 5}}, {"extra_body": "top_k"}])
def test_a_server_refuses_an_api_or_an_extra_body_that_a_catalogue_could_not_have(api, engine, model, body):
    response = api.post(f"{create(api)}/run", body)
    assert (response.status_code, response.json()["error"]["param"], engine.seen) == (400, *body, [])


def test_no_caller_can_turn_on_thinking_that_no_hold_covers(api, engine, model):
    Model.objects.update(extra_body={"enable_thinking": False, "top_k": 5})
    run(api, create(api, 1), extra_body={})
    assert (engine.seen[0].body["enable_thinking"], "top_k" in engine.seen[0].body) == (False, False)


def test_with_no_server_the_model_and_the_judge_are_asked_as_they_were(model, house, no_server, live_server):
    ModelFactory(id="grader", is_judge=True)
    Model.objects.update(**OWN)
    publish_suite(roster=["adder"], tasks=JUDGED)
    [public_run] = run_pass()
    with FakeEngine() as own:
        flags = "--model", "adder", "--judge", "grader", "--base-url", own.url, "--json"
        done = no_server(live_server.url, public_run.id, *flags, command="rerun")
    assert json.loads(done.out)["agreed"] == 2
    assert sent(own) == {("adder", 700, 0.6, 20), ("grader", 700, 0.6, 20)}


@pytest.mark.parametrize("body", ['{"service_tier":"priority"}', '{"enable_thinking":true}'])
def test_a_strangers_extra_body_is_refused_before_any_call(published, no_server, live_server, body):
    rewrite_contract(published, {"extra_body": body})
    with FakeEngine() as own:
        flags = "--model", "adder", "--base-url", own.url
        done = no_server(live_server.url, published.id, *flags, command="rerun")
    assert (done.code, own.seen) == (2, [])
    assert "extra body" in done.err.replace("_", " ")
