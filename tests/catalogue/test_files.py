import json

import pytest

from catalogue.files import (
    CatalogueDraft,
    EngineDraft,
    GuardrailDraft,
    ModelDraft,
    RouteDraft,
    read_catalogue,
    read_catalogue_file,
)
from catalogue.values import check_base_url
from sable.errors import InvalidInput

ENGINE = {"id": "local", "base_url": "http://127.0.0.1:8001/v1"}
ROUTE = {"engine": "local", "model": "org/Model"}
MODEL = {"id": "m", "routes": [ROUTE], "prompt_usd_per_mtok": 0, "completion_usd_per_mtok": 0}


def read(document):
    return read_catalogue(json.dumps(document).encode(), "catalogue.json")


def faults(document):
    with pytest.raises(InvalidInput) as raised:
        read(document)
    return [str(fault) for fault in raised.value.faults]


def engine(**keys):
    return {"engines": [ENGINE | keys]}


def model(**keys):
    return {"models": [MODEL | keys]}


def test_every_key_is_read(tmp_path):
    (tmp_path / "catalogue.yaml").write_text(r"""
        engines:
          - {id: local, base_url: "http://127.0.0.1:8001/v1/", api_key_env: VLLM_KEY, concurrency: 32,
             timeout_s: 5, limit_field: max_completion_tokens, runner_keys: true}
        models:
          - id: org/llama-3.1:8b
            name: Llama
            aliases: [sable]
            routes: [{engine: local, model: /models/llama 8b.gguf}]
            prompt_usd_per_mtok: 0.29
            completion_usd_per_mtok: "0.40"
            cached_usd_per_mtok: 0
            context_tokens: 131072
            omit: [temperature]
        judge: sable
        guardrails: [{name: cards, pattern: '\b\d{16}\b'}]
    """)
    routes = (RouteDraft("local", "/models/llama 8b.gguf"),)
    llama = ModelDraft(
        "org/llama-3.1:8b", "Llama", ("sable",), routes, 290_000, 400_000, 0, 131072, ("temperature",)
    )
    assert read_catalogue_file(tmp_path / "catalogue.yaml") == CatalogueDraft(
        (EngineDraft("local", ENGINE["base_url"], "VLLM_KEY", 32, 5, "max_completion_tokens", True),),
        (llama,),
        "sable",
        (GuardrailDraft("cards", r"\b\d{16}\b"),),
    )


def test_optional_keys_have_defaults():
    draft = read(engine() | model())
    assert draft.engines == (EngineDraft("local", ENGINE["base_url"], "", None, 3600, "max_tokens", False),)
    assert draft.models == (ModelDraft("m", "m", (), (RouteDraft(**ROUTE),), 0, 0, None, None, ()),)


def test_references_outside_the_file_are_left_to_the_loader():
    assert read(model() | {"judge": "elsewhere"}).judge == "elsewhere"


@pytest.mark.parametrize("url", ["embedded", "https://example.com", "http://[::1]:8000/v1"])
def test_a_base_url_is_http_or_embedded(url):
    assert check_base_url(url) == url


@pytest.mark.parametrize(
    "url",
    ["", "localhost:8000", "ftp://a", "http://", "http://a:port", "http://a b", "http://[", "http://a/?"],
)
def test_any_other_base_url_is_refused(url):
    assert faults(engine(base_url=url))[0].startswith("engines[0].base_url: ")


@pytest.mark.parametrize(
    "keys",
    [
        {"api_key_env": "sk-hunter2"},
        {"api_key_env": "gsk_hunter2"},
        {"api_key": "hunter2"},
        {"base_url": "https://user:hunter2@example.com"},
        {"base_url": "https://example.com/v1?key=hunter2"},
    ],
)
def test_a_pasted_secret_is_refused_and_not_repeated(keys):
    [fault] = faults(engine(**keys))
    assert "hunter2" not in fault


@pytest.mark.parametrize(
    ("document", "start"),
    [
        ([], "expected a mapping"),
        ({"model": []}, "model: unknown key; the keys here are engines, models"),
        (engine(id="a/b"), "engines[0].id: "),
        (engine(concurrency=257), "engines[0].concurrency: expected a whole number from 1 to 256"),
        (engine(timeout_s=0), "engines[0].timeout_s: expected a whole number from 1 to 3600"),
        (engine(limit_field="limit"), "engines[0].limit_field: expected one of max_tokens"),
        (model(id="a" * 101), "models[0].id: has 101 characters"),
        (model(routes=[]), "models[0].routes: a model needs at least one route"),
        (model(routes=[{"engine": "a"}]), "models[0].routes[0].model: is required"),
        (model(routes=[ROUTE, ROUTE]), "models[0].routes[1]: "),
        (model(prompt_usd_per_mtok=None), "models[0].prompt_usd_per_mtok: is required"),
        (model(prompt_usd_per_mtok=-1), "models[0].prompt_usd_per_mtok: write dollars"),
        (model(cached_usd_per_mtok=10_001), "models[0].cached_usd_per_mtok: the highest price"),
        *((model(omit=[name]), "models[0].omit[0]: ") for name in ("model", "stream", "max_tokens")),
        ({"engines": [ENGINE, ENGINE]}, "engines[1].id: 'local' is already used at engines[0].id"),
        ({"models": [MODEL, MODEL | {"id": "n", "aliases": ["m"]}]}, "models[1].aliases: 'm' is already"),
        ({"guardrails": [{"name": "a", "pattern": "(?=a)"}]}, "guardrails[0].pattern: not an RE2"),
        ({"guardrails": [{"name": "a", "pattern": ""}]}, "guardrails[0].pattern: is empty"),
        ({"guardrails": [{"name": "a", "pattern": "\b1"}]}, "guardrails[0].pattern: holds a backspace"),
    ],
)
def test_one_mistake_gives_one_fault(document, start):
    [fault] = faults(document)
    assert fault.startswith(start)


def test_every_fault_is_reported_at_once():
    assert len(faults(engine(id="", concurrency=0) | model(omit="x"))) == 3


def test_the_extension_must_be_known():
    with pytest.raises(InvalidInput, match="must end in"):
        read_catalogue(b"{}", "catalogue.toml")


def test_an_address_may_end_in_what_sable_adds():
    [found] = read(engine(base_url="http://127.0.0.1:8001/v1/chat/completions/")).engines
    assert found.base_url == "http://127.0.0.1:8001/v1"


@pytest.mark.parametrize("price", ["0.00000015", "1.5e-07", "0.000003", "0.0006"])
def test_a_price_too_small_for_a_million_tokens_is_refused_as_one_per_token(price):
    assert "price of one token" in faults(model(prompt_usd_per_mtok=price))[0]
