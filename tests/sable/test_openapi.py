import subprocess
import sys

import pytest
from django.urls import get_resolver
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.validation import validate_schema

from arena.challenges import entries
from receipts.formats import Payer
from receipts.models import Receipt
from tests.factories import finish, publish_suite, run_pass, sums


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


def test_the_reference_page_loads_nothing_from_elsewhere(public):
    page = public.get("/api").content.decode()
    assert "/v1/arena/challenges/{slug}/quote" in page
    assert "score_bps: integer" in page
    assert "//" not in page


@pytest.mark.services
def test_generated_requests_find_no_server_error_and_no_answer_outside_the_schema(
    live_server, model, house, api, tmp_path, settings
):
    settings.SABLE_PUBLIC_RATE = settings.SABLE_ACCOUNT_RATE = None
    suite = publish_suite(roster=["adder"], challenge={"mode": "open"})
    [run] = run_pass()
    choice = entries.Choice("adder", Payer.CREDITS, "Add.")
    finish(entries.start("sums", api.account, choice, entries.quote(suite, api.account, choice).sha256))
    suite_id = api.post("/v1/evals", {"name": "sums", "model": "adder", "cases": sums(2)}).json()["id"]
    own_run = api.post(f"/v1/evals/{suite_id}/run").json()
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
