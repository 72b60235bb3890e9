"""A runner's key in a run. Saving and forgetting keys is tested with the catalogue."""

import logging

import pytest
from django.apps import apps
from django.core import serializers

from catalogue.models import Engine, Route
from tests.arena.challenge_helpers import (
    API,
    balance,
    new_runner,
    publish_challenge,
    refusal,
    run,
    save_key,
    start,
)
from tests.engine import FakeEngine, Raw
from tests.factories import EngineFactory

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]

OWN_KEY = {"model": "adder", "payer": "runner_key"}


def only_run(api):
    [summary] = api.get("/v1/arena/runs").json()["data"]
    return summary


def test_a_refused_key_fails_the_run_and_is_kept_nowhere_readable(api, account, house, engine, jobs, caplog):
    caplog.set_level(logging.DEBUG)
    publish_challenge()
    save_key(api)
    engine.reply = Raw({"error": {"message": "Incorrect API key: runner-secret"}}, status=401)
    done = run(api, jobs, payer="runner_key")

    assert (done["status"], done["error_class"], done["passed"]) == ("failed", "upstream_auth", None)
    assert {seen.key for seen in engine.seen} == {"runner-secret"}
    assert balance(account) == balance(house) == 10_000_000
    assert api.get(API).json()["groups"] == []
    api.force_login(account)
    pages = [
        api.get(path).text
        for path in ("/portal/provider-keys", "/arena/challenges/sums", "/arena/challenges/sums/run")
    ]
    tables = [serializers.serialize("json", table.objects.all()) for table in apps.get_models()]
    assert "runner-secret" not in repr([pages, tables, caplog.text, done])


def test_a_key_forgotten_before_the_run_begins_is_not_replaced(api, engine, jobs):
    publish_challenge()
    save_key(api)
    start(api, payer="runner_key")
    assert api.delete("/v1/provider-keys/loopback").status_code == 204
    jobs.run()
    assert (only_run(api)["error_class"], engine.seen) == ("upstream_auth", [])


def test_a_key_stays_behind_when_its_engine_moves(api, jobs):
    publish_challenge()
    save_key(api)
    start(api, payer="runner_key")
    with FakeEngine() as moved:
        Engine.objects.update(base_url=moved.url)
        jobs.run()
        assert (only_run(api)["error_class"], moved.seen) == ("upstream_auth", [])
        assert refusal(api.post(f"{API}/quote", OWN_KEY)) == (400, "provider_key_missing")
        save_key(api, "agreed-again")
        run(api, jobs, payer="runner_key")
    assert {seen.key for seen in moved.seen} == {"agreed-again"}


def test_a_key_goes_to_its_own_engine_and_does_not_fail_over(api, engine, model, jobs):
    with FakeEngine(Raw({}, status=503)) as second:
        EngineFactory(id="second", base_url=second.url, runner_keys=True)
        Route.objects.create(model=model, engine_id="second", upstream_model="adder", position=1)
        publish_challenge("open")
        save_key(api, engine="second")
        assert run(api, jobs, payer="runner_key")["error_class"] == "upstream_unavailable"
    assert ({seen.key for seen in second.seen}, engine.seen) == ({"runner-secret"}, [])


def test_one_runners_key_is_no_use_to_another(api):
    publish_challenge()
    save_key(api)
    assert refusal(new_runner().post(f"{API}/quote", OWN_KEY)) == (400, "provider_key_missing")


def test_an_engine_that_stops_taking_keys_gets_none(api):
    publish_challenge()
    save_key(api)
    Engine.objects.update(runner_keys=False)
    assert refusal(api.post(f"{API}/quote", OWN_KEY)) == (400, "payer_not_allowed")
