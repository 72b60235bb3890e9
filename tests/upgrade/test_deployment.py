"""A deployment that a released commit made and left with work waiting, taken over by this checkout."""

import re
from contextlib import ExitStack
from functools import partial

import pytest
import requests

from tests.deployment import Deployment, eventually
from tests.engine import FakeEngine, Raw, add_up, completion
from tests.factories import sums
from tests.needs import ROOT
from tests.providers import UNANSWERED_TASKS, refusing
from tests.servers import Redis
from tests.stored.test_samples import holds_all_of

pytestmark = pytest.mark.services

JUDGED = {"prompt": "Say 2 + 2 in words: «ja» ✓", "assertions": [{"type": "rubric", "value": "Is a number"}]}
# The first scorer reads "B-2" as minus two. Whatever was opened or published under it must go on doing so.
AS_FIRST_SCORED = {"prompt": "Name a part.", "assertions": [{"type": "number", "value": "-2"}]}
# The release did not count truncated answers, so a migration has to.
CUT_OFF = {"prompt": "Go on.", "assertions": [{"type": "contains", "value": "2"}]}
TASKS = [*sums(1), CUT_OFF, JUDGED, AS_FIRST_SCORED]
CHALLENGE = {"mode": "pinned", "models": ["adder"], "sponsor_budget_usd": "1"}


def reply(seen):
    if seen.model == "broken":
        return Raw(status=400)
    if seen.prompt == CUT_OFF["prompt"]:
        return completion("2, or", finish_reason="length")
    return "Part B-2" if seen.prompt == AS_FIRST_SCORED["prompt"] else add_up(seen)


def call(deployment, token, method, path, body=None, **headers):
    headers["authorization"] = f"Bearer {token}"
    response = requests.request(method, deployment.url + path, json=body, headers=headers, timeout=60)
    assert response.ok, response.text
    return response.json()


def code_in_use(deployment):
    return deployment.sable("shell", "-v", "0", "-c", "import arena; print(arena.__path__[0])").stdout.strip()


def publish_and_run(deployment):
    deployment.sable("load_catalogue", deployment.write("judge.json", {"judge": "adder"}))
    for suite in ({"slug": "sums", "roster": ["adder", "broken"]}, {"slug": "duel", "challenge": CHALLENGE}):
        deployment.sable("load_suite", deployment.write(f"{suite['slug']}.json", suite | {"tasks": TASKS}))
    deployment.sable("arena_pass", code=3)


def leave_work_waiting(api):
    """Returns the paths of a finished eval run, a queued one, and a queued challenge run."""
    suite = "/v1/evals/" + api("POST", "/v1/evals", {"name": "mine", "model": "adder", "cases": TASKS})["id"]
    finished, queued = api("POST", f"{suite}/run"), api("POST", f"{suite}/run", prefer="respond-async")
    api("PUT", f"{suite}/monitor", {"schedule": "0 0 29 2 *", "monthly_budget_micro_usd": 5})
    api("PUT", "/v1/provider-keys/loopback", {"api_key": "runner-key"})
    choice = {"model": "adder", "payer": "runner_key", "skill": "Add the numbers."}
    quote = api("POST", "/v1/arena/challenges/duel/quote", choice)
    entered = api(
        "POST", "/v1/arena/challenges/duel/runs", choice | {"contract_sha256": quote["contract_sha256"]}
    )
    return [
        *(f"{suite}/runs/{run['run_id']}" for run in (finished, queued)),
        f"/v1/arena/runs/{entered['run_id']}",
    ]


def everything_served(api, finished):
    suite = finished.partition("/runs/")[0]
    paths = [
        suite,
        f"{suite}/monitor",
        finished,
        "/v1/evals",
        "/v1/credit",
        "/v1/receipts",
        "/v1/receipts/pubkey",
    ]
    paths += [
        "/v1/models",
        "/v1/log/entries",
        "/v1/arena/runs",
        "/v1/arena/suites/sums",
        "/v1/arena/suites/duel",
    ]
    paths += [
        run["run_url"] + part for run in api("GET", "/v1/arena/runs")["data"] for part in ("", "/receipts")
    ]
    boards = {path: api("GET", path) for path in ("/v1/arena/leaderboard", "/v1/arena/challenges/duel")}
    for board in boards.values():
        del board["ordering"], board["trust_model"]  # prose, which a release may reword
    return {path: api("GET", path) for path in paths} | boards


@pytest.mark.parametrize("broker", ["folder", "redis"])
def test_a_released_deployment_is_upgraded_opens_whole_and_serves_released_clients(release, broker, tmp_path):
    released = {"PYTHONPATH": str(release)}
    with ExitStack() as stack:
        redis_url = stack.enter_context(Redis()).url if broker == "redis" else ""
        engine = stack.enter_context(FakeEngine(reply))
        deployment = stack.enter_context(Deployment(tmp_path, REDIS_URL=redis_url, **released))
        assert code_in_use(deployment.set_up(engine.url, ["adder", "broken"], runner_keys=True)) == str(
            release / "arena"
        )
        publish_and_run(deployment)
        token = deployment.json("account", "runner", "--credit-usd", "1", "--session")["session_token"]
        api, old_server = partial(call, deployment, token), deployment.serve("--web-only")
        finished, *queued = leave_work_waiting(api)
        deployment.sable("audit", deployment.url, "--state", "state.json")
        before = everything_served(api, finished)
        deployment.kill(old_server)

        deployment.env["PYTHONPATH"] = str(ROOT)
        deployment.serve("--web-only")
        assert code_in_use(deployment) == str(ROOT / "arena")
        now = everything_served(api, finished)
        assert [path for path in before if not holds_all_of(now[path], before[path])] == []
        assert (now[finished]["scorer"], now[finished]["truncated"]) == ("assertions/1", 1)
        assert [api("GET", path)["status"] for path in queued] == ["queued", "queued"]

        # With no beat there is no sweep, so only the jobs that the release queued can start these runs.
        deployment.start("--quiet", "--app", "sable.celery", "worker", module="celery")
        eventually(lambda: all(api("GET", path)["status"] in ("completed", "failed") for path in queued))
        assert [api("GET", path)["passed"] for path in queued] == [4, 4]
        assert sum(seen.key == "runner-key" for seen in engine.seen) == len(TASKS)
        assert deployment.json("load_suite", "sums.json")["policy_version"] == 1
        assert deployment.json("arena_pass", "--model", "adder")["runs"][0]["passed"] == 4

        client = {"SABLE_URL": deployment.url, "SABLE_SESSION_TOKEN": token, **released}
        cases = deployment.write("cases.json", {"model": "adder", "cases": [*sums(2), JUDGED]})
        assert re.search(r"adder +3/3", deployment.sable("eval", cases, **client).stdout)
        for auditor in (released, {}):
            report = deployment.json("audit", deployment.url, "--state", "state.json", **auditor)
            assert (report["ok"], report["counts"]["runs"], report["counts"]["receipts"]) == (True, 4, 15)
        assert deployment.json("check_books") == {"ok": True, "findings": [], "live_holds": 0}


def test_a_released_auditor_passes_a_run_with_refusals(release, deployment):
    judged = UNANSWERED_TASKS[0] | {"assertions": JUDGED["assertions"]}
    chosen = {"prompt": "0 + 1", "assertions": [{"type": "not_equals", "value": "2"}]}
    suite = {"slug": "refused", "roster": ["adder"], "tasks": [chosen, judged, *UNANSWERED_TASKS]}
    with FakeEngine(refusing) as engine:
        deployment.set_up(engine.url)
        deployment.sable("load_catalogue", deployment.write("judge.json", {"judge": "adder"}))
        deployment.sable("load_suite", deployment.write("refused.json", suite))
        [run] = deployment.json("arena_pass")["runs"]
    assert (run["passed"], run["filtered"], run["truncated"]) == (1, 5, 2)
    deployment.serve("--web-only")
    for source in (release, ROOT):
        report = deployment.json("audit", deployment.url, PYTHONPATH=str(source))
        assert (report["ok"], report["counts"]["receipts"]) == (True, 9)
