import subprocess
import sys

import pytest
from django.db import connection
from django.urls import get_resolver
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema
from jsonschema import Draft202012Validator

from arena.challenges import entries
from evals.api.documents import READ_ONLY_KEYS
from evals.content import RULES
from receipts.formats import Payer
from receipts.models import Receipt
from tests.factories import finish, publish_suite, run_pass, sums
from tests.needs import ROOT

JSON = "application/json"


def test_the_schema_is_valid_and_describes_every_route(public):
    document = public.get("/v1/openapi.json").json()
    validate_schema(document)
    routes = [
        pattern
        for pattern, *_ in (
            get_resolver().reverse_dict[key][1:] for key in get_resolver().reverse_dict if callable(key)
        )
    ]
    assert len(document["paths"]) == sum(route.startswith("v1/") for route in routes)
    assert not GENERATOR_STATS
    assert document["paths"]["/v1/evals"]["post"]["security"] == [{"session": []}]
    assert "security" not in document["paths"]["/v1/arena/leaderboard"]["get"]


def shape_of(document, schema):
    return document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]


def body_of(document, path):
    return shape_of(document, document["paths"][path]["post"]["requestBody"]["content"][JSON]["schema"])


def test_every_route_says_what_it_answers(public):
    operations = [
        op for path in public.get("/v1/openapi.json").json()["paths"].values() for op in path.values()
    ]
    assert [op["operationId"] for op in operations if set(op["responses"]) == {"default"}] == []
    start = next(op for op in operations if op["operationId"] == "post_evals_suite_id_run")
    assert {status: list(answer["content"]) for status, answer in start["responses"].items()} == {
        "200": [JSON, "application/x-ndjson"],
        "202": [JSON],
        "default": [JSON],
    }


def test_bodies_and_queries_are_described_by_what_reads_them(api, model):
    document = api.get("/v1/openapi.json").json()
    refused = api.post("/v1/chat/completions", {"model": "adder", "messages": [{}], "best_of": 2})
    accepted = refused.json()["error"]["message"].partition("The parameters are: ")[2].split(", ")
    assert set(body_of(document, "/v1/chat/completions")["properties"]) == set(accepted)
    assert body_of(document, "/v1/evals/{suite_id}/run")["properties"]["revision"]["minimum"] == 1
    saved = api.post("/v1/evals", {"name": "sums", "model": "adder", "cases": sums(1)}).json()
    # A suite's rules are written into its cases.
    assert set(body_of(document, "/v1/evals")["properties"]) - set(RULES) == set(saved) - set(READ_ONLY_KEYS)
    query = {
        item["name"]: item.get("required")
        for item in document["paths"]["/v1/arena/runs"]["get"]["parameters"]
    }
    assert query == dict.fromkeys(
        ("suite", "model", "engine", "upstream_model", "runner", "policy_version", "status", "start")
    )
    assert all(item["required"] for item in document["paths"]["/v1/log/inclusion"]["get"]["parameters"])


def test_the_schema_takes_the_bodies_that_the_api_takes(api, model):
    document = api.get("/v1/openapi.json").json()
    saved = api.post("/v1/evals", {"name": "sums", "model": "adder", "cases": sums(1)}).json()
    suite, chat = "/v1/evals/{suite_id}", {"model": "adder", "messages": [{"role": "user", "content": "1"}]}
    decimal = [{"input": "Half?", "assertions": [{"type": "number", "value": 0.5}, {"type": "is_json"}]}]
    changes = [{}, {"temperature": None, "trim": None}, {"cases": decimal}, {"cases": []}, {"max_tokens": 0}]
    requests = [("put", suite, saved | change) for change in changes]
    requests += [("post", "/v1/chat/completions", chat | change) for change in ({"n": 1}, {"best_of": 2})]
    monitor = {"schedule": "0 6 * * *", "monthly_budget_micro_usd": 1}
    requests += [("put", f"{suite}/monitor", monitor | {"email": email}) for email in ("", None, 7)]
    for method, path, body in requests:
        schema = document["paths"][path][method]["requestBody"]["content"][JSON]["schema"]
        fits = Draft202012Validator(schema | {"components": document["components"]}).is_valid(body)
        assert fits == (getattr(api, method)(path.format(suite_id=saved["id"]), body).status_code == 200), (
            body
        )


def test_no_library_for_the_schema_loads_with_the_server():
    program = "import sable.wsgi, sable.urls, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert "receipts.api.chat" in loaded
    assert not {"pydantic", "drf_spectacular"} & set(loaded)


def test_the_reference_page_loads_nothing_from_elsewhere(public):
    page = public.get("/api").content.decode()
    assert "/v1/arena/challenges/{slug}/quote" in page
    assert "score_bps: integer" in page
    assert "//" not in page


@pytest.mark.database
def test_generated_requests_find_no_server_error_and_no_answer_outside_the_schema(
    live_server, engine, model, house, api, tmp_path, settings, monkeypatch
):
    monkeypatch.setitem(
        connection.settings_dict, "CONN_MAX_AGE", None
    )  # or most of the time goes to connecting
    settings.SABLE_PUBLIC_RATE = settings.SABLE_ACCOUNT_RATE = None
    suite = publish_suite(roster=["adder"], challenge={"mode": "open"})
    [run] = run_pass()
    choice = entries.Choice("adder", Payer.CREDITS, "Add.")
    finish(entries.start("sums", api.account, choice, entries.quote(suite, api.account, choice).sha256))
    suite_id = api.post("/v1/evals", {"name": "sums", "model": "adder", "cases": sums(2)}).json()["id"]
    own_run = api.post(f"/v1/evals/{suite_id}/run").json()
    engine.reply = "4"  # whatever the messages are
    # Real ids, so that the requests get past the first look-up.
    known = {
        "slug": "sums",
        "run_id": run.id,
        "suite_id": suite_id,
        "engine_id": "loopback",
        "model_id": "adder",
        "chain_id": own_run["run_chain_id"],
        "request_id": Receipt.objects.filter(account=api.account).earliest("pk").request_id,
        "a": own_run["run_id"],
        "b": own_run["run_id"],
    }
    (tmp_path / "schemathesis.toml").write_text(
        "[parameters]\n" + "".join(f'{k} = "{v}"\n' for k, v in known.items())
    )
    options = {
        "header": f"Authorization: Bearer {api.secret}",
        "checks": "not_a_server_error,response_schema_conformance",
        "exclude-operation-id": "delete_evals_suite_id",
        "phases": "coverage,fuzzing",
        "max-examples": 25,
        "seed": 7,
        "generation-database": "none",
        "suppress-health-check": "all",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{live_server.url}/v1/openapi.json"]
    done = subprocess.run(
        [*command, *(f"--{k}={v}" for k, v in options.items())], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "generated" in done.stdout
