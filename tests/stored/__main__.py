import json
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import requests

from tests.deployment import Deployment, eventually
from tests.engine import FakeEngine, Raw, add_up
from tests.support_bot import support_bot, support_suite

SECRET = "the-sample's-secret-which-guards-nothing"
SUMS = [{"prompt": f"What is {n} + 1?", "assertions": [{"type": "number", "value": n + 1}]} for n in (1, 2)]
JUDGED = {"prompt": "Say 2 + 2 in words: «ja» ✓", "assertions": [{"type": "rubric", "value": "Is a number"}]}


def call(deployment, token, method, path, body=None):
    response = requests.request(
        method, deployment.url + path, json=body, headers={"authorization": f"Bearer {token}"}
    )
    response.raise_for_status()
    return response.json()


def fill_the_arena(deployment):
    """A completed, a failed, a judged and a superseded run, under two receipt keys."""
    deployment.sable("load_catalogue", deployment.write("judge.json", {"judge": "adder"}))
    for tasks in (SUMS, [*SUMS, JUDGED]):
        suite = {"slug": "sums", "roster": ["adder", "broken"], "system": "Add.", "tasks": tasks}
        deployment.sable("load_suite", deployment.write("suite.json", suite))
        deployment.sable("arena_pass", code=3)
        deployment.sable("rotate_key")
    challenge = {"slug": "duel", "tasks": SUMS, "challenge": {"mode": "pinned", "models": ["adder"]}}
    deployment.sable("load_suite", deployment.write("suite.json", challenge))


def use_version_2(deployment, engine, token):
    """A suite with turns, tools, tags and samples, run in public and, with variants, in private."""
    engine.reply = support_bot()
    suite = support_suite(slug="support", roster=["adder"])
    deployment.sable("load_suite", deployment.write("suite.json", suite))
    deployment.sable("arena_pass", "--suite", "support")
    private = support_suite(model="adder", allow_unchecked=True)
    private["tasks"].append({"prompt": "Good night.", "origin": "row-4"})
    private["variants"] = [{"name": "own", "cases": SUMS}, {"name": "curt", "system": "Be curt."}]
    suite_id = call(deployment, token, "POST", "/v1/evals", private)["id"]
    choices = {"variant": "curt", "label": "main"}
    run_id = call(deployment, token, "POST", f"/v1/evals/{suite_id}/run", choices)["run_id"]
    paths = (f"/v1/evals/{suite_id}", f"/v1/evals/{suite_id}/runs/{run_id}")
    documents = {path: call(deployment, token, "GET", path) for path in paths}
    for key in ("ceiling_micro_usd", "variant_ceilings_micro_usd"):  # they follow the margin of the day
        del documents[paths[0]][key]
    return {"private_documents": documents}


def act_as_a_user(deployment, account):
    def signed_in(*request):
        return call(deployment, account["session_token"], *request)

    signed_in("PUT", "/v1/provider-keys/loopback", {"api_key": "runner-key"})
    choice = {"model": "adder", "payer": "runner_key", "skill": "Add the numbers."}
    quote = signed_in("POST", "/v1/arena/challenges/duel/quote", choice)
    run = signed_in(
        "POST", "/v1/arena/challenges/duel/runs", choice | {"contract_sha256": quote["contract_sha256"]}
    )
    eventually(lambda: deployment.get(f"/v1/arena/runs/{run['run_id']}").json()["status"] == "completed")
    suite_id = signed_in("POST", "/v1/evals", {"name": "sums", "model": "adder", "cases": SUMS})["id"]
    eval_run = signed_in("POST", f"/v1/evals/{suite_id}/run")
    chat = {"model": "adder", "messages": [{"role": "user", "content": "1 + 1"}]}
    request_id = call(deployment, account["api_key"], "POST", "/v1/chat/completions", chat)["id"]
    signed_in("POST", f"/v1/receipts/{request_id}/share")
    return {
        "suite_id": suite_id,
        "eval_run_id": eval_run["run_id"],
        "request_id": request_id,
        "run_id": run["run_id"],
    }


def save(deployment, sample, facts):
    sample.mkdir()
    deployment.sable(
        "audit", deployment.url, "--state", sample / "audit-state.json", "--save", sample / "boards.jsonl"
    )
    (sample / "run.jsonl").write_bytes(deployment.get(f"/v1/arena/runs/{facts['run_id']}/bundle").content)
    facts["leaderboard"] = deployment.get("/v1/arena/leaderboard").json()["suites"]
    (sample / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    with closing(sqlite3.connect(deployment.home / "sable.sqlite3")) as database:
        (sample / "database.sql").write_text("\n".join(database.iterdump()) + "\n", encoding="utf-8")


with (
    tempfile.TemporaryDirectory() as folder,
    FakeEngine(lambda seen: Raw(status=400) if seen.model == "broken" else add_up(seen)) as engine,
    Deployment(Path(folder), DATABASE_URL="", SABLE_SECRET_KEY=SECRET, SABLE_MARGIN_BPS="500") as deployment,
):
    deployment.set_up(engine.url, ["adder", "broken"], runner_keys=True)
    fill_the_arena(deployment)
    deployment.serve()
    account = deployment.json("account", "runner", "--credit-usd", "1", "--session", "--api-key")
    facts = {"secret": SECRET, **{name: account[name] for name in ("session_token", "api_key")}}
    facts |= act_as_a_user(deployment, account) | use_version_2(deployment, engine, account["session_token"])
    save(deployment, Path(__file__).parent / version("sable-arena"), facts)
