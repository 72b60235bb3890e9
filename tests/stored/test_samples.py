import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import requests

from evals.scoring import scorer
from tests.deployment import Deployment
from tests.engine import FakeEngine

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("*/facts.json"))
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)

READ_THE_RUNNERS_KEY = """
from catalogue.provider_keys import read_key
from catalogue.targets import find_target
from sable.accounts.models import Account
print(read_key(Account.objects.get(username="runner"), find_target("adder").endpoints[0]))
"""


def holds_all_of(now, then):
    """Later releases may add fields, and nothing else."""
    if isinstance(then, dict):
        return all(holds_all_of(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds_all_of, now, then))
    return now == then


def after_init(board):
    """A suite that names an older scorer gets its next version, and its rows lose their ranks."""
    if board.get("scorer") == scorer.NAME:
        return board
    unranked = [row | {"rank": None} for row in board["standings"] + board["superseded"]]
    moved = {"policy_version": board["policy_version"] + 1, "scorer": scorer.NAME}
    return board | moved | {"standings": [], "superseded": unranked}


@each_sample
@pytest.mark.parametrize("bundle", ["boards.jsonl", "run.jsonl"])
def test_a_released_bundle_still_audits(sample, bundle, deployment):
    assert deployment.json("audit", sample / bundle)["ok"]


@pytest.mark.services
@each_sample
def test_a_released_database_migrates_opens_whole_and_goes_on(sample, tmp_path):
    facts = json.loads((sample / "facts.json").read_text())
    with (
        Deployment(tmp_path, DATABASE_URL="", SABLE_SECRET_KEY=facts["secret"]) as deployment,
        FakeEngine() as engine,
    ):
        deployment.home.mkdir()
        with closing(sqlite3.connect(deployment.home / "sable.sqlite3")) as database:
            database.executescript((sample / "database.sql").read_text(encoding="utf-8"))
        deployment.serve("--web-only")
        boards = deployment.get("/v1/arena/leaderboard").json()["suites"]
        assert holds_all_of(boards, list(map(after_init, facts["leaderboard"])))
        shared = deployment.get(f"/v1/receipts/shared/{facts['request_id']}").json()
        assert requests.post(f"{deployment.url}/v1/receipts/verify", json=shared).json()["valid"]
        assert deployment.get("/v1/credit", headers={"authorization": f"Bearer {facts['api_key']}"}).ok
        assert "runner-key" in deployment.sable("shell", "--command", READ_THE_RUNNERS_KEY).stdout

        signed_in = {"authorization": f"Bearer {facts['session_token']}"}
        for path, then in facts.get("private_documents", {}).items():
            assert holds_all_of(deployment.get(path, headers=signed_in).json(), then)

        moved = {"engines": [{"id": "loopback", "base_url": engine.url}]}
        deployment.sable("load_catalogue", deployment.write("moved.json", moved))
        deployment.sable("arena_pass", "--model", "adder", "--suite", "sums")
        rerun = requests.post(f"{deployment.url}/v1/evals/{facts['suite_id']}/run", headers=signed_in).json()
        assert (rerun["passed"], rerun["baseline_run_id"]) == (2, facts["eval_run_id"])
        state = shutil.copy(sample / "audit-state.json", tmp_path)
        assert deployment.json("audit", deployment.url, "--state", state)["ok"]
        assert deployment.json("check_books")["ok"]


def test_there_is_a_sample_of_each_version():
    assert [sample.name for sample in SAMPLES] == ["0.1.0", "0.2.0"]
