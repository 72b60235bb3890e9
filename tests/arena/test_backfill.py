"""What later migrations work out for the suites and runs of a release."""

import json
import sqlite3
from contextlib import closing

import pytest
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from arena.audit.command import main
from arena.models import KeyEntry, Policy, RouteRecord, Run
from catalogue.models import Route
from receipts import keys
from receipts.models import Chain
from tests.arena.audit.staging import RUBRIC_TASK
from tests.arena.challenge_helpers import add_judge
from tests.deployment import Deployment
from tests.factories import publish_suite, run_pass, sums
from tests.stored.test_samples import each_sample


@pytest.mark.services
@each_sample
def test_a_released_runs_bundle_has_the_entries_that_it_had(sample, tmp_path):
    secret = json.loads((sample / "facts.json").read_text())["secret"]
    then = json.loads((sample / "run.jsonl").read_bytes().splitlines()[0])
    with Deployment(tmp_path, DATABASE_URL="", SABLE_SECRET_KEY=secret) as deployment:
        deployment.home.mkdir()
        with closing(sqlite3.connect(deployment.home / "sable.sqlite3")) as database:
            database.executescript((sample / "database.sql").read_text(encoding="utf-8"))
        deployment.serve("--web-only")
        bundle = deployment.get(f"/v1/arena/runs/{then['run_id']}/bundle").content
    # Only the proofs may differ, since `init` can add to the log.
    now = json.loads(bundle.splitlines()[0])
    assert [each | {"proof": []} for each in now["excerpt"]] == [
        each | {"proof": []} for each in then["excerpt"]
    ]
    (tmp_path / "bundle").write_bytes(bundle)
    assert main([str(tmp_path / "bundle")]) == 0


@pytest.mark.usefixtures("model", "house")
def test_the_migration_finds_what_is_now_noted_as_it_happens(public):
    add_judge()
    for count in (2, 3, 2):
        Route.objects.filter(model="adder").update(upstream_model=f"adder-{count}")
        publish_suite(roster=["adder"], tasks=[RUBRIC_TASK] * count + sums(count))
        keys.rotate_key()
        [run] = run_pass()
    public.get(f"/v1/arena/runs/{run.id}/bundle").close()

    def noted():
        return [
            set(Policy.objects.values_list("pk", "log_index", "tasks_bytes", "distinct_tasks")),
            set(Run.objects.values_list("pk", "closed_log_index", "engine", "upstream_model")),
            set(KeyEntry.objects.values_list()),
            set(RouteRecord.objects.values_list("suite", "runner", "model", "upstream_model", "attempts")),
            set(Chain.objects.values_list("judge_cost_micro_usd")),
        ]

    before = noted()
    assert list(map(len, before)) == [3, 3, 4, 2, 2]
    try:
        MigrationExecutor(connection).migrate([("arena", "0002_samples_and_parameters")])
        MigrationExecutor(connection).migrate([("receipts", "0003_count_earlier_answers")])
    finally:
        executor = MigrationExecutor(connection)
        executor.migrate(executor.loader.graph.leaf_nodes())
    assert noted() == before
