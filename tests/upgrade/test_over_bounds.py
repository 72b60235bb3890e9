"""An account that was over every bound before there were any keeps all that it has."""

from datetime import timedelta

import pytest
from django.core import mail
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from evals.models import Run
from evals.runs import monitors
from evals.suitefiles import Kind, suite_from_document
from evals.suites import saving, storage
from evals.task_documents import canonical_tasks
from sable.canonical import sha256_hex
from tests.engine import Raw
from tests.evals.runs import allow, portal_path, run, suite_body
from tests.factories import ApiClient, sums

RELEASED = ("evals", "0004_variants_and_labels")  # the last of commit 66f2336
LONG = {"input": "é" * 100_000, "assertions": [{"type": "min_length", "value": 1}]}
DRAFT = suite_from_document(
    suite_body([*sums(2), LONG, LONG], system="Sois bref ✓", variants=[{"name": "plain"}]), Kind.EVAL
)


def migrate(*targets):
    executor = MigrationExecutor(connection)
    return executor.migrate(list(targets) or executor.loader.graph.leaf_nodes()).apps


def store_as_released(apps, account):
    def create(name, /, **columns):
        return apps.get_model("evals", name).objects.create(**columns)

    now, text = timezone.now(), canonical_tasks(DRAFT.tasks)
    common = {"number": 1, "total": 4, "tasks_sha256": sha256_hex(text), "system": DRAFT.settings.system}
    common |= {"max_tokens": 1024, "temperature": "0", "trim": DRAFT.settings.trim}
    for number in (1, 2, 3):
        suite = create(
            "Suite", id=f"evl_{number}", account_id=account.pk, number=number, name="Old", model="adder"
        )
        suite.revision = create("Revision", suite=suite, canonical_tasks=text, **common)
        suite.save()
        create("Revision", suite=suite, parent=suite.revision, variant="plain", **common)
        watch = {"schedule": "* * * * *", "monthly_budget_micro_usd": 10**7, "email": "owner@example.org"}
        create("Monitor", suite=suite, next_run_at=now, **watch)
    for age in (timedelta(hours=1), timedelta(days=2)):
        create("Alert", suite=suite, kind="failed", message="", created_at=now - age, email=watch["email"])
    create("SavedSkill", account_id=account.pk, name="Brief", text="Sois bref ✓")


@pytest.fixture
def upgraded(model, account, settings):
    """`account` has three monitored suites of 400 KB, a skill, three tokens, and an email today."""
    try:
        store_as_released(migrate(RELEASED), account)
    finally:
        migrate()
    clients = [ApiClient(account) for _ in range(3)]
    allow(settings, STORAGE_MIB=1, MONITORS=1, TOKENS=1, EMAILS_A_DAY=2)
    settings.SABLE_SENDS_EMAIL = True
    return clients


def test_it_can_open_run_export_and_delete_what_it_has(upgraded, account, portal, jobs):
    api = upgraded[0]
    assert api.post("/v1/evals", suite_body()).json()["error"]["code"] == "storage_full"
    refused = portal.post("/portal/tokens", {"kind": "session", "session-name": "More"})
    assert "Revoke 3 to make room" in refused.text
    monitors.start_due(timezone.now())
    jobs.run()
    assert list(Run.objects.values_list("passed", flat=True)) == [4, 4, 4]

    for number, api in enumerate(upgraded, start=1):
        suite = f"/v1/evals/evl_{number}"
        page, ran = portal_path(suite), run(api, suite)
        assert (ran["passed"], ran["ceiling_micro_usd"]) == (4, api.get(suite).json()["ceiling_micro_usd"])
        tabs = ("", "/cases", "/settings", "/variants", "/monitor", "/history.csv", f"/runs/{ran['run_id']}")
        assert {portal.get(page + tab).status_code for tab in tabs} == {200}
        assert len(portal.get(f"{page}/runs/{ran['run_id']}/results.json").json()["results"]) == 4
        exported = portal.get(f"{page}/suite.json").json()
        assert suite_from_document(exported, Kind.EVAL).tasks == DRAFT.tasks
        assert api.put(suite, exported).json()["revision"] == 1
        assert api.put(f"{suite}/monitor", api.get(f"{suite}/monitor").json()).status_code == 200
        assert api.delete(suite).status_code == 204
    portal.post(f"/portal/skills/{account.saved_skills.get().pk}/delete")
    for token in account.tokens.all():
        portal.post(f"/portal/tokens/{token.pk}/revoke")
    assert (storage.use_of(account).used_bytes, api.get("/v1/evals").status_code) == (0, 401)


def test_what_it_had_is_counted_as_a_save_would_count_it_and_so_are_its_emails(
    upgraded, account, engine, jobs
):
    suite_bytes = sum(row.stored_bytes for row in saving.prepare(DRAFT).rows)
    assert storage.use_of(account).used_bytes == 3 * suite_bytes + storage.row_bytes(["Sois bref ✓"])
    engine.reply = Raw(status=401)
    monitors.start_due(timezone.now())
    jobs.run()
    assert (Run.objects.filter(ending="failed").count(), len(mail.outbox)) == (3, 1)
