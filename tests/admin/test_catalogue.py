import re

import pytest

from catalogue import provider_keys
from catalogue.models import Engine, Guardrail, Model
from catalogue.targets import find_target
from tests.admin.browsing import errors, upload
from tests.factories import ModelFactory

pytestmark = pytest.mark.database

ADD_MODEL = "/admin/catalogue/model/add/"
LLAMA = {
    "id": "meta/llama_8b",
    "name": "Llama",
    "prompt_price": "0.10",
    "completion_price": "0",
    "routes-0-engine": "loopback",
    "routes-0-upstream_model": "llama",
}


def test_prices_are_typed_in_dollars_and_stored_as_integers(operator, engine):
    aliases = {"aliases-TOTAL_FORMS": 1, "aliases-0-name": "sable"}
    page = operator.submit(ADD_MODEL, LLAMA | aliases, omit="temperature, top_p")
    target = find_target("sable")
    assert (target.price.prompt, target.price.completion) == (100_000, 0)
    assert target.omit == ("temperature", "top_p")
    assert "$0.10" in page.text
    change = "/admin/catalogue/model/meta_2Fllama_5F8b/change/"
    assert operator.form(change)["prompt_price"] == ["0.10"]
    assert errors(operator.submit(change, id="other")) == {}
    assert find_target("sable") == target


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("prompt_price", ""),
        ("completion_price", ""),
        ("prompt_price", "-1"),
        ("cached_price", "0.0000001"),
        ("completion_price", "10001"),
        ("id", "a b"),
        ("id", "adder"),
        ("name", "nul\0"),
        ("omit", "messages"),
        ("context_tokens", "0"),
    ],
)
def test_a_wrong_model_is_refused_beside_the_field(operator, model, field, value):
    assert list(errors(operator.submit(ADD_MODEL, LLAMA | {field: value}))) == [field]
    assert list(Model.objects.values_list("name", flat=True)) == ["Adder"]


def test_a_model_needs_a_route(operator, model):
    unrouted = LLAMA | {"routes-0-engine": "", "routes-0-upstream_model": ""}
    assert "at least one route" in operator.submit(ADD_MODEL, unrouted).text
    page = operator.submit("/admin/catalogue/model/adder/change/", {"routes-0-DELETE": "on"})
    assert "at least one route" in page.text
    assert (Model.objects.count(), model.routes.count()) == (1, 1)


def test_every_control_of_a_route_has_a_name_for_screen_readers(operator, model):
    page = operator.get("/admin/catalogue/model/adder/change/").text
    for name in ("engine", "upstream_model", "position", "DELETE"):
        assert re.search(f'name="routes-0-{name}"[^>]* aria-label="', page), name


def test_an_alias_and_an_id_never_share_a_name(operator, model):
    for name in ("adder", LLAMA["id"]):
        page = operator.submit(ADD_MODEL, LLAMA | {"aliases-TOTAL_FORMS": 1, "aliases-0-name": name})
        assert "This is a model&#x27;s id" in page.text
    model.aliases.create(name="sable")
    assert list(errors(operator.submit(ADD_MODEL, LLAMA, id="sable"))) == ["id"]


def test_a_new_judge_takes_over_from_the_old(operator, model):
    ModelFactory(id="old", is_judge=True)
    operator.submit("/admin/catalogue/model/adder/change/", judge="on")
    assert Model.objects.get(is_judge=True) == model


def test_an_engine_follows_the_rules_of_the_file(operator):
    add = "/admin/catalogue/engine/add/"
    wrong = operator.submit(add, id="a/b", base_url="ftp://x", api_key_env="sk-secret", concurrency="0")
    assert set(errors(wrong)) == {"id", "base_url", "api_key_env", "concurrency"}
    operator.submit(add, id="local", base_url="http://127.0.0.1:8001/v1/")
    operator.submit("/admin/catalogue/engine/local/change/", id="renamed", timeout_s="5")
    saved = Engine.objects.values_list("id", "base_url", "concurrency", "timeout_s").get()
    assert saved == ("local", "http://127.0.0.1:8001/v1", None, 5)


def test_pages_say_whether_a_key_is_set_and_never_show_one(operator, engine, account, monkeypatch):
    provider_keys.save_key(account, Engine.objects.get(), "runner-secret")
    for path in ("", "loopback/change/", "loopback/delete/"):
        text = operator.get(f"/admin/catalogue/engine/{path}").text
        assert "platform-key" not in text
        assert "runner-secret" not in text
    assert "LOOPBACK_KEY is set" in operator.get("/admin/catalogue/engine/").text
    monkeypatch.delenv("LOOPBACK_KEY")
    assert "LOOPBACK_KEY is not set" in operator.get("/admin/catalogue/engine/").text


def test_a_guardrail_must_be_re2(operator):
    add = "/admin/catalogue/guardrail/add/"
    assert "RE2" in errors(operator.submit(add, name="cards", pattern="(?=4)"))["pattern"]
    operator.submit(add, name="cards", pattern=" \\d{16}\r\n")
    assert Guardrail.objects.get().pattern == r" \d{16}"


def test_a_catalogue_file_is_loaded_whole_or_not_at_all(operator):
    text = """
    engines: [{id: local, base_url: "http://127.0.0.1:8001/v1"}]
    models: [{id: m, routes: [{engine: %s, model: m}], prompt_usd_per_mtok: 1, completion_usd_per_mtok: 2}]
    """
    path = "/admin/catalogue/model/upload/"
    refused = operator.submit(path, file=upload("c.yaml", text % "missing"))
    assert "models[0].routes[0].engine" in errors(refused)["file"]
    assert not Engine.objects.exists()
    operator.submit(path, file=upload("c.yaml", text % "local"))
    assert find_target("m").price.completion == 2_000_000
