"""`sable load_catalogue`, and what /v1/models then says."""

import json

import pytest
from django.core.management import call_command

from catalogue.models import Alias, Engine, Guardrail, Model, Route
from catalogue.targets import find_judge, find_target
from tests.needs import ROOT
from tests.receipts.chatting import answer_in, ask

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("db")]

ENGINE = {"id": "local", "base_url": "http://127.0.0.1:8001/v1", "api_key_env": "LOCAL_KEY"}
EXAMPLE = ROOT / "docs" / "examples" / "catalogue.yaml"


def model(model_id, engine="local", **fields):
    prices = {"prompt_usd_per_mtok": "0.10", "completion_usd_per_mtok": "0.40"}
    return {"id": model_id, "routes": [{"engine": engine, "model": f"org/{model_id}"}], **prices, **fields}


def rows():
    return [list(table.objects.values()) for table in (Engine, Model, Route, Alias, Guardrail)]


@pytest.fixture
def load(tmp_path):
    def run(**document):
        (tmp_path / "catalogue.json").write_text(json.dumps(document))
        call_command("load_catalogue", tmp_path / "catalogue.json")

    run(engines=[ENGINE], models=[model("small", aliases=["sable"]), model("large")], judge="sable")
    return run


def test_the_model_list_shows_prices_and_no_address_or_key(load, public, settings):
    settings.SABLE_MARGIN_BPS = 100
    listing = public.get("/v1/models").json()
    assert (listing["object"], [entry["id"] for entry in listing["data"]]) == ("list", ["large", "small"])
    assert listing["data"][1] == public.get("/v1/models/sable").json()
    assert listing["data"][1] | {"created": 0} == {
        "id": "small",
        "object": "model",
        "created": 0,
        "owned_by": "local",
        "name": "small",
        "aliases": ["sable"],
        "engines": [{"id": "local", "upstream_model": "org/small", "runner_keys": False, "api": "chat"}],
        "max_tokens": 4096,
        "context_tokens": None,
        "price": {
            "prompt": 100_000,
            "cached": 100_000,
            "completion": 400_000,
            "margin_bps": 100,
            "cache_write": 100_000,
        },
        "judge": True,
    }


def test_a_second_file_updates_what_it_names_and_leaves_the_rest(load):
    load(models=[model("large", aliases=["sable"], prompt_usd_per_mtok="0")], judge="large")
    assert (find_target("sable").model, find_judge().model) == ("large", "large")
    assert [find_target(name).price.prompt for name in ("large", "small")] == [0, 100_000]
    assert (Route.objects.count(), Engine.objects.count()) == (2, 1)


def test_routes_keep_the_order_of_the_file(load):
    routes = [{"engine": name, "model": "m"} for name in ("spare", "local")]
    load(engines=[ENGINE | {"id": "spare"}], models=[model("small", routes=routes)])
    assert [endpoint.engine for endpoint in find_target("small").endpoints] == ["spare", "local"]


@pytest.mark.parametrize(
    ("wrong", "rest", "message"),
    [
        (model("new", "absent"), {}, "models[1].routes[0].engine: there is no engine 'absent'"),
        (model("new", aliases=["small"]), {}, "models[1].aliases: 'small' is a model's id"),
        (model("sable"), {}, "models[1].id: 'sable' is another model's alias"),
        (model("new", prompt_usd_per_mtok=None), {}, "models[1].prompt_usd_per_mtok: is required"),
        (model("new", price="1"), {}, "models[1].price: unknown key"),
        (model("new"), {"judge": "absent"}, "judge: there is no model 'absent'"),
        (
            model("new"),
            {"guardrails": [{"name": "g", "pattern": "(?=a)"}]},
            "guardrails[0].pattern: not an RE2",
        ),
    ],
)
def test_a_wrong_file_is_refused_whole_with_place_and_cause(load, capsys, wrong, rest, message):
    before = rows()
    with pytest.raises(SystemExit, match="2"):
        load(engines=[ENGINE | {"timeout_s": 5}], models=[model("large", name="Renamed"), wrong], **rest)
    assert message in capsys.readouterr().err
    assert rows() == before


def test_a_failure_while_writing_leaves_nothing_behind(load, monkeypatch):
    before = rows()
    monkeypatch.setattr(Guardrail.objects, "update_or_create", lambda **_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        load(models=[model("small"), model("new")], guardrails=[{"name": "g", "pattern": "a"}])
    assert rows() == before


def test_a_key_that_is_not_set_is_pointed_out(load, capsys, monkeypatch):
    monkeypatch.delenv("LOCAL_KEY", raising=False)
    load(engines=[ENGINE])
    assert "LOCAL_KEY is not set" in capsys.readouterr().err


def test_every_model_of_the_example_catalogue_can_be_called(engine, api):
    call_command("load_catalogue", EXAMPLE)
    Engine.objects.update(base_url=engine.url, api_key_env="LOOPBACK_KEY")  # no provider is ever called
    providers = {"openai", "anthropic", "gemini", "openrouter", "ollama", "vllm", "llama-cpp"}
    assert set(Route.objects.values_list("engine", flat=True)) == providers
    for name in Model.objects.values_list("pk", flat=True):
        assert answer_in(ask(api, model=name, temperature=0)) == "5"
    sent = {seen.model: set(seen.body) - {"model", "messages"} for seen in engine.seen}
    assert sent["gpt-6.1-terra"] == {"input", "max_output_tokens", "store"}
    assert sent["llama3.2:3b"] == {"max_tokens", "temperature"}
