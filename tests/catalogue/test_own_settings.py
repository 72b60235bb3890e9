"""An engine's API and headers, and a model's own settings, from the file or the admin to the engine."""

import json

import pytest
import yaml

from catalogue.files import read_catalogue
from catalogue.loading import load_catalogue
from catalogue.models import Engine, Model
from catalogue.parameters import UNSTATED
from catalogue.targets import find_target
from receipts.formats import Payer
from sable.errors import InvalidInput
from tests.arena.audit.staging import OPEN, enter
from tests.factories import finish, publish_suite
from tests.receipts.chatting import MESSAGES, PATH, ask, code_of, hold_for, only_receipt

pytestmark = pytest.mark.database

SECRET = "s3cret-value"


def load(model="", engine="", route="m"):
    """`model` and `engine` are more keys, in YAML."""
    text = f"""
engines: [{{id: e, base_url: "http://127.0.0.1:8001/v1", {engine}}}]
models: [{{id: m, routes: [{{engine: e, model: {route}}}],
          prompt_usd_per_mtok: 1, completion_usd_per_mtok: 2, {model}}}]
"""
    load_catalogue(read_catalogue(text.encode(), "catalogue.yaml"))
    return find_target("m")


def fault(**keys):
    with pytest.raises(InvalidInput) as refusal:
        load(**keys)
    [only] = refusal.value.faults
    return str(only)


@pytest.mark.parametrize(
    ("keys", "route", "limit"),
    [
        ("", "llama", 4096),
        ("", "openai/gpt-6.1-terra", 32_768),
        ("parameters: {reasoning_effort: low}", "llama", 32_768),
        ("parameters: {reasoning_effort: low}, omit: [reasoning_effort]", "llama", 4096),
        ("extra_body: {thinking: {type: enabled, budget_tokens: 8000}}", "llama", 32_768),
        ("max_tokens: 700", "gpt-6.1-terra", 700),
    ],
)
def test_a_model_that_reasons_has_a_higher_limit_unless_it_states_one(db, keys, route, limit):
    assert load(keys, route=route).max_tokens == limit


@pytest.mark.parametrize(
    ("keys", "kept", "listed"),
    [("", UNSTATED, "absent"), ("temperature: null", None, None), ("temperature: 0.60", "0.6", 0.6)],
)
def test_a_null_temperature_differs_from_none_stated(db, public, keys, kept, listed):
    load("temperature: 1")
    assert load(keys).temperature == kept
    assert public.get("/v1/models/m").json().get("temperature", "absent") == listed


def test_an_extra_body_keeps_its_types_in_one_order(db, public):
    target = load(
        "extra_body: {top_k: 20, min_p: 0.05, chat_template_kwargs: {thinking: true, enable_thinking: false}}"
    )
    written = (
        '{"chat_template_kwargs": {"enable_thinking": false, "thinking": true}, "min_p": 0.05, "top_k": 20}'
    )
    assert json.dumps(target.extra_body) == written
    assert public.get("/v1/models/m").json()["extra_body"] == target.extra_body


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ("extra_body: {n: 4}", "'n'"),
        ("extra_body: {max_tokens: 99999}", "'max_tokens'"),
        ("extra_body: {store: true}", "'store'"),
        ("extra_body: {service_tier: priority}", "'service_tier'"),
        ("extra_body: {reasoning: {mode: pro}}", "'reasoning.mode'"),
        ("extra_body: {chat_template_kwargs: {documents: [a]}}", "'chat_template_kwargs.documents'"),
        ("extra_body: {chat_template_kwargs: {reasoning_effort: Say 42}}", "reasoning_effort must be a word"),
        ("extra_body: {extra_body: {google: {cached_content: x}}}", "'extra_body.google.cached_content'"),
        ("extra_body: {thinking: true}", "thinking must be a mapping"),
        ("extra_body: {top_k: {n: 4}}", "top_k must be a whole number"),
        ("extra_body: [top_k]", "extra_body: must be a mapping"),
        ("temperature: 3", "temperature: expected a number from 0 to 2"),
        ("max_tokens: 2048, context_tokens: 2048", "max_tokens: leaves no room for a prompt"),
        ("cache_write_usd_per_mtok: -1", "cache_write_usd_per_mtok"),
    ],
)
def test_a_setting_that_cannot_be_kept_is_refused_by_name(db, keys, named):
    assert named in fault(model=keys)


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Key": f"{SECRET}\r\nX-Other: 1"},
        {"X-Key": f"{SECRET}é"},
        {"X-Key": f"${{{SECRET}}}"},
        {"X-Key": [SECRET]},
        {"X-Key": ""},
        {"X-Key": SECRET, "x-key": SECRET},
        {f"Bearer {SECRET}": "1"},
        {"Content-Length": SECRET},
        [f"X-Key: {SECRET}"],
    ],
)
def test_a_bad_header_is_refused_without_its_value(db, headers):
    said = fault(engine=f"headers: {yaml.safe_dump(headers, default_flow_style=True, width=999).strip()}")
    assert (said.startswith("engines[0].headers: "), SECRET in said) == (True, False)


def test_a_headers_variable_is_neither_stored_nor_published(db, public, monkeypatch):
    monkeypatch.setenv("GATE", SECRET)
    [endpoint] = load(engine="api: messages, headers: {X-Gate: 'Key ${GATE}', X-Team: blue}").endpoints
    assert (endpoint.api, endpoint.headers) == ("messages", {"X-Gate": f"Key {SECRET}", "X-Team": "blue"})
    shown = public.get("/v1/models").text + repr(endpoint)
    assert not any(word in shown for word in (SECRET, "X-Gate", "blue"))
    assert SECRET not in str(Engine.objects.values().get())


@pytest.mark.parametrize("value", ["", "a\nX-Other: 1", "é"])
def test_no_call_is_made_without_a_fit_value_in_a_headers_variable(engine, model, api, monkeypatch, value):
    monkeypatch.setenv("GATE", value)
    Engine.objects.update(headers={"X-Gate": "${GATE}"})
    assert (code_of(ask(api)), engine.seen) == ("upstream_auth", [])


def test_a_runners_key_goes_with_none_of_the_operators_credentials(engine, model, house, account):
    headers = {"Authorization": f"Bearer {SECRET}", "X-Pass": SECRET, "anthropic-beta": "long"}
    Engine.objects.update(headers=headers)
    finish(enter(publish_suite(challenge=OPEN), account, payer=Payer.RUNNER_KEY))
    assert {(seen.key, seen.headers.get("anthropic-beta")) for seen in engine.seen} == {
        ("runner-key", "long")
    }
    assert SECRET not in str([seen.headers for seen in engine.seen])


def test_chat_takes_the_models_own_settings_and_holds_for_them(engine, model, api):
    Engine.objects.update(headers={"X-Team": "blue"})
    Model.objects.update(max_tokens=9000, temperature="0.6", extra_body={"top_k": 20})
    body = json.dumps({"model": "adder", "messages": MESSAGES})
    api.post(PATH, body)
    [seen] = engine.seen
    assert [seen.body[name] for name in ("max_tokens", "temperature", "top_k")] == [9000, 0.6, 20]
    assert (seen.headers["x-team"], only_receipt()["held_micro_usd"]) == ("blue", hold_for(body, 9000))


def test_a_chat_requests_settings_win_over_the_models(engine, model, api):
    Model.objects.update(max_tokens=9000, temperature="0.6", extra_body={"top_k": 20})
    ask(api, temperature=0, top_k=1)
    assert [engine.seen[0].body[name] for name in ("max_tokens", "temperature", "top_k")] == [100, 0, 1]
