"""A deployment that a released commit made and left with work waiting, taken over by this checkout."""

import json
import re
from collections import Counter
from contextlib import ExitStack
from functools import partial

import pytest
import requests

from evals.scoring import scorer
from tests.arena.seals.scenes import in_days
from tests.deployment import Deployment, eventually
from tests.engine import FakeEngine, Raw, add_up, completion
from tests.factories import sums
from tests.needs import ROOT
from tests.servers import Redis
from tests.stored.test_samples import holds_all_of

pytestmark = [pytest.mark.database, pytest.mark.services]

JUDGED = {"prompt": "Say 2 + 2 in words: «ja» ✓", "assertions": [{"type": "rubric", "value": "Is a number"}]}
# assertions/1 read "B-2" as minus two, and later scorers do not.
PART = {"prompt": "Name a part.", "assertions": [{"type": "number", "value": "-2"}]}
# edb4c09 did not count truncated answers, so a migration has to.
CUT_OFF = {"prompt": "Go on.", "assertions": [{"type": "contains", "value": "2"}]}
# It has nothing to grade, and a version 1 contract has a judge's receipt for it all the same.
UNANSWERED = JUDGED | {"prompt": "Think it over."}
TASKS = [*sums(1), CUT_OFF, JUDGED, PART, UNANSWERED]
CHALLENGE = {"mode": "pinned", "models": ["adder"], "sponsor_budget_usd": "1"}
SUITES = [{"slug": "sums", "roster": ["adder", "broken"]}, {"slug": "duel", "challenge": CHALLENGE}]
LEADERBOARD = "/v1/arena/leaderboard"


def reply(seen):
    if seen.model == "broken":
        return Raw(status=400)
    if seen.prompt == CUT_OFF["prompt"]:
        return completion("2, or", finish_reason="length")
    if seen.prompt == UNANSWERED["prompt"]:
        return completion("", finish_reason="length")
    return "Part B-2" if seen.prompt == PART["prompt"] else add_up(seen)


def call(deployment, token, method, path, body=None, **headers):
    headers["authorization"] = f"Bearer {token}"
    response = requests.request(method, deployment.url + path, json=body, headers=headers, timeout=60)
    assert response.ok, response.text
    return response.json()


def publish_and_run(deployment, engine, suites):
    routed = {"routes": [{"engine": "loopback", "model": "adder"}]}
    prices = {"prompt_usd_per_mtok": "1", "completion_usd_per_mtok": "2"}
    broken = {"id": "broken", "routes": [{"engine": "loopback", "model": "broken"}]}
    catalogue = {
        "engines": [{"id": "loopback", "base_url": engine.url, "runner_keys": True}],
        "models": [{"id": "adder", **routed, **prices}, broken | prices],
        "judge": "adder",
    }
    deployment.initialise().sable("load_catalogue", deployment.write("catalogue.json", catalogue))
    for suite in suites:
        deployment.sable("load_suite", deployment.write(f"{suite['slug']}.json", suite | {"tasks": TASKS}))
    deployment.sable("arena_pass", code=3)


def enter(api, slug, payer):
    choice = {"model": "adder", "payer": payer, "skill": "Add the numbers."}
    quote = api("POST", f"/v1/arena/challenges/{slug}/quote", choice)
    agreed = choice | {"contract_sha256": quote["contract_sha256"]}
    return "/v1/arena/runs/" + api("POST", f"/v1/arena/challenges/{slug}/runs", agreed)["run_id"]


def leave_work_waiting(api):
    """Returns the paths of a finished eval run, a queued one, and a queued challenge run."""
    suite = "/v1/evals/" + api("POST", "/v1/evals", {"name": "mine", "model": "adder", "cases": TASKS})["id"]
    finished, queued = api("POST", f"{suite}/run"), api("POST", f"{suite}/run", prefer="respond-async")
    api("PUT", f"{suite}/monitor", {"schedule": "0 0 29 2 *", "monthly_budget_micro_usd": 5})
    api("PUT", "/v1/provider-keys/loopback", {"api_key": "runner-key"})
    return [
        *(f"{suite}/runs/{run['run_id']}" for run in (finished, queued)),
        enter(api, "duel", "runner_key"),
    ]


def records(api, finished):
    """What no upgrade may change."""
    suite = finished.partition("/runs/")[0]
    paths = [suite, f"{suite}/monitor", finished, "/v1/evals", "/v1/credit", "/v1/receipts", "/v1/models"]
    paths += ["/v1/receipts/pubkey", *(f"/v1/arena/suites/{s}?policy_version=1" for s in ("sums", "duel"))]
    for run in api("GET", "/v1/arena/runs")["data"]:
        if run["status"] != "queued":
            paths += [run["run_url"], *[f"{run['run_url']}/receipts"] * (not run.get("sealed"))]
    return {path: api("GET", path) for path in paths}


def outcomes(api, paths):
    eventually(lambda: all(api("GET", path)["status"] in ("completed", "failed") for path in paths))
    return [run["error_class"] or run["passed"] for run in (api("GET", path) for path in paths)]


class Upgraded:
    """A deployment that `release` made and used, and that this checkout now serves with no worker."""

    def __init__(self, stack, release, folder, suites, *, redis_url="", before=lambda api: None):
        self.engine, self.released = stack.enter_context(FakeEngine(reply)), {"PYTHONPATH": str(release)}
        self.deployment = site = stack.enter_context(Deployment(folder, REDIS_URL=redis_url, **self.released))
        publish_and_run(site, self.engine, suites)
        token = site.json("account", "runner", "--credit-usd", "1", "--session")["session_token"]
        site.env["SABLE_SESSION_TOKEN"] = token
        self.api, old_server = partial(call, site, token), site.serve("--web-only")
        self.finished, *self.queued = leave_work_waiting(self.api)
        self.left = before(self.api)
        site.write("cases.json", {"model": "adder", "cases": [*sums(2), JUDGED]})
        site.write("baseline.json", site.json("eval", "cases.json", SABLE_URL=site.url))
        site.sable("audit", site.url, "--state", "state.json", "--save", "bundle.jsonl")
        self.records = records(self.api, self.finished)
        self.log, self.boards = (self.api("GET", path) for path in ("/v1/log/entries", LEADERBOARD))
        site.kill(old_server)

        site.env["PYTHONPATH"] = str(ROOT)
        hosts = [site.start("init") for _ in range(2)]
        assert [host.wait() for host in hosts] == [0, 0], site.log.read_text()
        site.serve("--web-only")
        site.env["SABLE_URL"] = site.url

    def start_worker(self):
        # With no beat there is no sweep, so only the jobs that the release queued can start its runs.
        self.deployment.start("--quiet", "--app", "sable.celery", "worker", module="celery")

    def new_log_entries(self):
        then, now = self.log["data"], self.api("GET", "/v1/log/entries")["data"]
        assert now[: len(then)] == then
        return list(map(json.loads, now[len(then) :]))

    def assert_opens_whole(self):
        now, suite = records(self.api, self.finished), self.finished.partition("/runs/")[0]
        # It is quoted afresh, and the judge's default limit has risen.
        assert self.records[suite].pop("ceiling_micro_usd") < now[suite]["ceiling_micro_usd"]
        assert [path for path, then in self.records.items() if not holds_all_of(now[path], then)] == []
        assert self.api("PUT", suite, now[suite])["revision"] == 1

    def assert_saved_files_and_the_released_client_work(self):
        site = self.deployment
        assert site.json("audit", "bundle.jsonl")["ok"]
        [run] = site.json("eval", "cases.json", "--baseline", "baseline.json")["runs"]
        [saved] = json.loads((site.folder / "baseline.json").read_text())["runs"]
        assert (run["passed"], run["baseline_run_id"], run["broken"]) == (3, saved["run_id"], [])
        assert re.search(r"adder +3/3", site.sable("eval", "cases.json", **self.released).stdout)
        return run

    def audited_runs(self, **auditor):
        report = self.deployment.json("audit", self.deployment.url, "--state", "state.json", **auditor)
        assert report["ok"]
        return report["counts"]["runs"]

    def assert_books_balance(self):
        assert self.deployment.json("check_books") == {"ok": True, "findings": [], "live_holds": 0}


@pytest.mark.parametrize("release", ["edb4c09"], indirect=True)
def test_a_deployment_with_the_first_scorer_moves_on_to_the_current_one(release, tmp_path):
    with ExitStack() as stack:
        upgraded = Upgraded(stack, release, tmp_path, SUITES)
        site, api = upgraded.deployment, upgraded.api
        upgraded.assert_opens_whole()
        old = api("GET", upgraded.finished)
        assert (old["scorer"], old["passed"], old["truncated"]) == ("assertions/1", 5, 2)
        logged = sorted((entry["type"], entry["v"]) for entry in upgraded.new_log_entries())
        assert logged == [("policy.published", 1)] * 2 + [("run.closed", 1)]
        said = site.log.read_text()
        assert [said.count(f"{slug} is now at policy version 2") for slug in ("sums", "duel")] == [1, 1]
        assert re.search("cut answers at 256 tokens.*: duel, sums", said)
        [board], [then] = api("GET", LEADERBOARD)["suites"], upgraded.boards["suites"]
        assert (board["policy_version"], board["scorer"], board["standings"]) == (2, scorer.NAME, [])
        assert holds_all_of(board["superseded"], [row | {"rank": None} for row in then["standings"]])
        assert "Version 2 has no scores yet" in site.get("/").text

        asked = len(upgraded.engine.seen)
        assert outcomes(api, upgraded.queued) == ["abandoned"] * 2
        upgraded.start_worker()
        assert outcomes(api, [enter(api, "duel", "runner_key")]) == [3]
        assert len(upgraded.engine.seen) == asked + len(TASKS) + 1  # and none for the two old jobs
        assert site.json("arena_pass", "--model", "adder")["runs"][0]["passed"] == 3
        notes = upgraded.assert_saved_files_and_the_released_client_work()["notes"]
        assert f"The baseline was scored by assertions/1 and this run by {scorer.NAME}" in notes[-1]
        assert site.json("load_suite", "sums.json")["policy_version"] == 3  # it states no token limit
        assert upgraded.audited_runs() == 5
        upgraded.assert_books_balance()


@pytest.mark.parametrize("release", ["bc038af"], indirect=True)
def test_a_deployment_with_the_second_scorer_moves_on_with_its_seals(release, tmp_path):
    def pin_a_suite_and_enter_under_the_seal(api):
        pinned = {"name": "pinned", "model": "adder", "cases": [PART], "scorer": "assertions/1"}
        pinned["variants"] = [{"name": "old", "scorer": "assertions/1", "system": "Sois bref ✓"}]
        suite = "/v1/evals/" + api("POST", "/v1/evals", pinned)["id"]
        queued = api("POST", f"{suite}/run", prefer="respond-async")["run_id"]
        return suite, f"{suite}/runs/{queued}", enter(api, "secret", "sponsor")

    sponsored = CHALLENGE | {"payer": "sponsored"}
    sealed = {"slug": "secret", "roster": ["adder"], "challenge": sponsored, "sealed_until": in_days(9)}
    with ExitStack() as stack:
        options = {
            "redis_url": stack.enter_context(Redis()).url,
            "before": pin_a_suite_and_enter_under_the_seal,
        }
        upgraded = Upgraded(stack, release, tmp_path, [*SUITES, sealed], **options)
        site, api, (pinned, pinned_run, sealed_run) = upgraded.deployment, upgraded.api, upgraded.left
        upgraded.assert_opens_whole()
        logged = Counter(entry["type"] for entry in upgraded.new_log_entries())
        assert logged == {"policy.published": 3, "run.closed": 2}
        for board, then in zip(api("GET", LEADERBOARD)["suites"], upgraded.boards["suites"], strict=True):
            assert (board["policy_version"], board["scorer"], board["sealed"]) == (
                2,
                scorer.NAME,
                then["sealed"],
            )
            assert holds_all_of(board["superseded"], [row | {"rank": None} for row in then["standings"]])
        unpinned = api("GET", pinned)
        assert (unpinned["scorer"], unpinned["variants"]) == (
            None,
            [{"name": "old", "system": "Sois bref ✓"}],
        )
        assert api("PUT", pinned, unpinned)["revision"] == 1
        assert api("POST", f"{pinned}/run")["passed"] == 0

        assert outcomes(api, [*upgraded.queued, sealed_run, pinned_run]) == ["abandoned"] * 4
        upgraded.start_worker()
        assert outcomes(api, [enter(api, "duel", "runner_key"), enter(api, "secret", "sponsor")]) == [3, 3]
        assert sum(seen.key == "runner-key" for seen in upgraded.engine.seen) == len(TASKS)
        limited = site.write(
            "limited.json", json.loads((tmp_path / "sums.json").read_text()) | {"max_tokens": 256}
        )
        assert [site.json("load_suite", file)["policy_version"] for file in (limited, "secret.json")] == [
            2,
            2,
        ]
        assert [run["passed"] for run in site.json("arena_pass", "--model", "adder")["runs"]] == [3, 3]
        upgraded.assert_saved_files_and_the_released_client_work()
        assert upgraded.audited_runs() == 9
        site.sable("reveal", "secret")
        assert upgraded.audited_runs() == 9
        # The released auditor cannot read the new entries, and accuses nobody.
        older = site.json("audit", site.url, code=3, **upgraded.released)
        assert (older["findings"], older["error"]["code"]) == ([], "newer_format")
        upgraded.assert_books_balance()
