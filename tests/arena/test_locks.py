"""Suites are read and quoted before any lock is taken, and what was read is confirmed under it."""

import json
import sys
from contextlib import contextmanager

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from arena import contracts, passes, policies
from arena.admin import suites as suite_admin
from arena.challenges import entries
from arena.models import Pass, Run, Suite
from catalogue.files import read_catalogue
from evals import content, task_documents
from evals.asking import requests
from evals.suitefiles import suite_from_document
from evals.suites import quotes
from receipts.models import Receipt
from sable.errors import SableError
from tests.admin.browsing import Visitor, upload
from tests.arena.challenge_helpers import API, JUDGED, add_judge, publish_challenge, quoted, refusal, start
from tests.arena.test_reruns import press_rerun
from tests.factories import AccountFactory, finish, publish_suite, run_pass, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]

PARSING = (task_documents.tasks_from_canonical, Receipt.facts.fget, suite_from_document, read_catalogue)
QUOTING = (
    task_documents.canonical_tasks,
    content.finished,
    requests.request_for,
    quotes.quote,
    contracts.resolve,
)
SUITE = {"slug": "sums", "roster": ["adder"], "tasks": sums(3), "challenge": {"mode": "open"}}


@contextmanager
def never_in_a_transaction(functions=PARSING + QUOTING):
    """On SQLite any transaction locks the database. Calls are seen however a function was imported."""
    watched, calls = {function.__code__ for function in functions}, set()

    def note(frame, event, _):
        if event == "call" and frame.f_code in watched:
            calls.add((frame.f_code.co_name, connection.in_atomic_block))

    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(None)
    assert calls
    assert [name for name, is_locked in calls if is_locked] == []


def after_the_first(monkeypatch, module, name, change):
    original = getattr(module, name)

    def then_change(*args, **options):
        monkeypatch.setattr(module, name, original)
        result = original(*args, **options)
        change()
        return result

    monkeypatch.setattr(module, name, then_change)


@pytest.fixture
def operator(db):
    return Visitor(AccountFactory(is_staff=True, is_superuser=True))


@pytest.fixture
def slot(settings):
    settings.SABLE_PASS_SCHEDULE = "0 * * * *"
    return timezone.now().replace(minute=0, second=0, microsecond=0)


def test_the_guard_sees_a_suite_parsed_in_a_transaction():
    policy = publish_suite().current
    with pytest.raises(AssertionError, match="tasks_from"), never_in_a_transaction(), transaction.atomic():
        policies.tasks_of(policy)


def test_publishing_reads_no_task_under_a_lock(operator, tmp_path):
    (tmp_path / "sums.json").write_text(json.dumps(SUITE))
    with never_in_a_transaction():
        call_command("load_suite", tmp_path / "sums.json")
        operator.submit(f"/admin/arena/suite/{Suite.objects.get().pk}/change/", max_tokens="9")
        operator.submit("/admin/arena/suite/add/", file=upload("b.json", json.dumps(SUITE | {"slug": "b"})))
    assert [suite.current.version for suite in Suite.objects.all()] == [1, 2]


def test_a_catalogue_is_read_before_its_lock(operator, tmp_path):
    text = json.dumps({"guardrails": [{"name": "secrets", "pattern": "sk-"}]})
    (tmp_path / "catalogue.json").write_text(text)
    with never_in_a_transaction():
        call_command("load_catalogue", tmp_path / "catalogue.json")
        assert "Loaded" in operator.submit("/admin/catalogue/model/upload/", file=upload("c.json", text)).text


@pytest.mark.parametrize("starter", ["command", "admin", "schedule"])
def test_a_pass_is_quoted_before_its_locks(starter, operator, slot):
    publish_suite(**SUITE)
    with never_in_a_transaction():
        {
            "command": passes.start,
            "admin": lambda: operator.submit("/admin/arena/pass/start/"),
            "schedule": lambda: passes.start_if_due(slot),
        }[starter]()
    assert Run.objects.count() == 1


def test_an_entry_is_quoted_before_its_lock_and_closes_with_no_parsing(api):
    add_judge()
    publish_challenge(tasks=[JUDGED[0] | {"tags": ["easy"]}])
    with never_in_a_transaction():
        assert start(api).status_code == 202
    with never_in_a_transaction(PARSING):
        run = finish(Run.objects.get())
    assert run.tag_counts
    assert 0 < Suite.objects.get().sponsor_used_micro_usd < run.cost_micro_usd


def test_a_rerun_is_quoted_before_its_locks(portal):
    publish_suite(**SUITE)
    [run] = run_pass()
    with never_in_a_transaction():
        assert press_rerun(portal, run).status_code == 302


def test_an_entry_is_refused_if_the_policy_changes_while_it_is_quoted(api, monkeypatch):
    publish_challenge()
    body = quoted(api)
    after_the_first(monkeypatch, entries, "quote", lambda: publish_challenge(tasks=sums(4)))
    assert refusal(api.post(f"{API}/runs", body)) == (409, "contract_changed")
    assert not Run.objects.exists()


def test_a_repeated_entry_gets_the_run_that_began_while_it_was_quoted(api, monkeypatch):
    publish_challenge()
    body = quoted(api) | {"quoted_log_size": 0}
    after_the_first(monkeypatch, entries, "quote", lambda: api.post(f"{API}/runs", body))
    assert api.post(f"{API}/runs", body).json() == {"run_id": Run.objects.get().id}


def test_a_pass_is_quoted_again_if_the_policy_changes_meanwhile(monkeypatch):
    publish_suite(roster=["adder"])
    after_the_first(monkeypatch, passes, "propose", lambda: publish_suite(tasks=sums(5)))
    assert [(run.policy.version, run.passed) for run in run_pass()] == [(2, 5)]


def test_a_pass_does_not_run_a_model_that_left_the_roster_meanwhile(monkeypatch):
    publish_suite(roster=["adder"])
    after_the_first(monkeypatch, passes, "propose", Suite.objects.get().roster.clear)
    with pytest.raises(SableError, match="nothing to run"):
        passes.start()


def test_a_pass_takes_up_the_run_that_another_opened_meanwhile(monkeypatch):
    publish_suite(roster=["adder"])
    after_the_first(monkeypatch, passes, "propose", passes.start)
    assert passes.start()[1] == [Run.objects.get()]


def test_a_slot_that_another_scheduler_used_meanwhile_is_left_alone(monkeypatch, slot, jobs):
    publish_suite(roster=["adder"])
    after_the_first(monkeypatch, passes, "propose", lambda: (passes.start_if_due(slot), jobs.run()))
    passes.start_if_due(slot)
    assert (Pass.objects.get().refusal, Run.objects.count(), jobs) == ("", 1, [])


def test_a_form_does_not_publish_over_a_policy_that_came_while_it_was_read(monkeypatch, operator):
    suite = publish_suite()
    after_the_first(monkeypatch, suite_admin, "prepare", lambda: publish_suite(tasks=sums(5)))
    page = operator.submit(f"/admin/arena/suite/{suite.pk}/change/", max_tokens="9")
    assert ("The policy</strong>: version 2" in page.text, 'value="9"' in page.text) == (True, True)
    assert Suite.objects.get().current.terms["total"] == 5
