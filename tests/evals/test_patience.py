"""Runs that wait for an engine. Waits are asserted from below only."""

import json
import threading
from collections import Counter

import pytest

from arena import jobs as arena_jobs
from arena import passes
from arena.evidence import audit_own_boards
from arena.models import Run
from arena.runs import assignment_for
from catalogue.models import Engine
from evals.runner import driver
from evals.runner.driver import Progress, drive
from receipts import chains
from receipts.gateway.dispatch import MAX_ATTEMPTS
from receipts.ledger.books import check_books
from receipts.models import Chain, Hold
from sable.errors import ErrorClass
from tests.arena.audit.staging import OPEN, enter
from tests.deployment import eventually, free_port
from tests.engine import DROP, Raw, add_up
from tests.evals.runs import NDJSON, create, lines
from tests.evals.test_runner import Background
from tests.factories import AccountFactory, ApiClient, finish, portal_for, publish_suite, sums
from tests.providers import ECHO, error, gemini_busy
from tests.receipts.chatting import COST

TASKS = 6


@pytest.fixture
def run(model, house, settings):
    settings.SABLE_PATIENCE_S = 300
    Engine.objects.update(concurrency=2)
    publish_suite(roster=["adder"], tasks=sums(TASKS))
    return passes.start()[1][0]


class Spell:
    """A reply that answers `after` calls, gives `fault` to the next `calls`, and then answers again."""

    def __init__(self, fault, *, after=2, calls=10**9):
        self.fault, self.after, self.calls = fault, after, calls
        self.answered, self.faults, self._lock = Counter(), 0, threading.Lock()

    def __call__(self, seen):
        with self._lock:
            if self.answered.total() >= self.after and self.faults < self.calls:
                self.faults += 1
                return self.fault
            self.answered[seen.prompt] += 1
        return add_up(seen)


def waiting():
    return Chain.objects.order_by("queued_at").first().waiting


@pytest.mark.parametrize(
    ("fault", "after"), [(error(503), 2), (DROP, 2), (error(429), 0), (gemini_busy("0.01s"), 0)]
)
def test_a_run_outlasts_a_bad_spell_and_pays_for_each_task_once(run, engine, fault, after):
    engine.reply = spell = Spell(fault, after=after, calls=3 * MAX_ATTEMPTS)
    done = finish(run)
    assert (done.passed, done.cost_micro_usd, done.chain.waiting) == (TASKS, TASKS * COST, None)
    assert (spell.faults, set(spell.answered.values()), check_books()) == (spell.calls, {1}, [])


def test_patience_ends(run, engine, settings):
    settings.SABLE_PATIENCE_S = 1
    engine.reply = Spell(error(503))
    done = finish(run)
    assert (done.error_class, done.passed, done.receipt_count) == ("upstream_unavailable", None, 2)
    assert engine.seen[-1].at - engine.seen[2].at >= 0.9


def test_one_prompt_that_always_breaks_the_engine_fails_the_run_in_the_end(run, engine, settings):
    settings.SABLE_PATIENCE_S = 1
    engine.reply = lambda seen: error(500) if seen.prompt == "What is 3 + 1?" else add_up(seen)
    assert finish(run).chain.failed_index == 3


@pytest.mark.parametrize(
    ("reply", "patience_s", "error_class", "attempts"),
    [
        (Raw(status=503), 300, "upstream_unavailable", MAX_ATTEMPTS),  # it has never answered
        (Raw(status=401), 300, "upstream_auth", 1),
        (Raw(status=404), 300, "upstream_rejected", 1),
        (gemini_busy("3600s"), 300, "upstream_unavailable", 1),
        (Raw(status=429), 0, "upstream_unavailable", MAX_ATTEMPTS),
    ],
)
def test_a_run_does_not_wait_where_that_cannot_help(
    run, engine, settings, reply, patience_s, error_class, attempts
):
    settings.SABLE_PATIENCE_S, engine.reply = patience_s, reply
    Engine.objects.update(concurrency=1)
    assert (finish(run).error_class, len(engine.seen)) == (error_class, attempts)


def test_a_run_that_a_rate_limit_ends_says_so(run, engine):
    engine.reply = gemini_busy("3600s")
    assert "the rate of calls, and asks for a wait of 3,600 s" in finish(run).chain.failure_message


def test_a_wrong_address_fails_the_run_without_its_patience(run):
    Engine.objects.update(base_url=f"http://127.0.0.1:{free_port()}/v1")
    waits = []
    drive(assignment_for(run), on_wait=waits.append)
    assert Run.objects.get().error_class == "upstream_unavailable"
    assert not any(wait.gives_up_at for wait in waits if wait)


def test_a_waiting_run_says_why_and_can_be_cancelled(run, engine, public):
    engine.reply = Spell(gemini_busy("200s"))
    worker = Background(run)
    try:
        shown = eventually(lambda: public.get(f"/v1/arena/runs/{run.id}").json()["waiting"])
        assert (shown["reason"], shown["engine"]) == ("rate_limited", "loopback")
        assert shown["since"] < shown["next_try_at"] < shown["gives_up_at"]
        assert "is limiting the rate of calls" in public.get(f"/arena/runs/{run.id}").text
        assert "waiting for its engine" in public.get("/arena/runs").text
        assert ECHO not in json.dumps(waiting())
    finally:
        chains.record_failure(run.chain_id, ErrorClass.CANCELLED)
    assert (worker.result(), Run.objects.get().error_class) == (Progress.CLOSED, "cancelled")
    assert (waiting(), Hold.objects.count(), check_books()) == (None, 0, [])


@pytest.mark.parametrize("by_page", [False, True])
def test_only_its_runner_cancels_a_challenge_run_and_only_while_it_waits(run, engine, api, portal, by_page):
    entered = enter(publish_suite(slug="duel", challenge=OPEN), api.account)
    page, route = f"/arena/runs/{entered.id}", f"/v1/arena/runs/{entered.id}/cancel"
    assert api.post(route).status_code == 409
    engine.reply = gemini_busy("200s")
    drive(assignment_for(entered), should_pause=lambda: Chain.objects.get(pk=entered.chain_id).waiting)

    outsider = AccountFactory()
    assert ["Cancel run" in client.get(page).text for client in (portal, portal_for(outsider))] == [
        True,
        False,
    ]
    assert ApiClient(outsider).post(route).status_code == 404
    assert portal_for(outsider).post(f"{page}/cancel").status_code == 404
    portal.post(f"{page}/cancel") if by_page else api.post(route)
    assert (Run.objects.get(pk=entered.id).error_class, audit_own_boards().ok) == ("cancelled", True)


def test_a_retry_after_is_kept_across_a_pause(run, engine):
    Engine.objects.update(concurrency=1)
    engine.reply = spell = Spell(Raw(status=429, headers={"Retry-After": 2}), calls=1)
    assert drive(assignment_for(run), should_pause=waiting) is Progress.PAUSED
    assert (finish(run).passed, set(spell.answered.values())) == (TASKS, {1})
    assert engine.seen[3].at - engine.seen[2].at >= 2


def test_a_pause_neither_ends_nor_renews_a_runs_patience(run, engine, settings):
    settings.SABLE_PATIENCE_S = 1
    engine.reply = Spell(error(503))
    while drive(assignment_for(run), should_pause=waiting) is Progress.PAUSED:
        assert not Hold.objects.exists()
    assert Run.objects.get().error_class == "upstream_unavailable"
    assert engine.seen[-1].at - engine.seen[2].at >= 0.9


def test_a_waiting_run_gives_its_worker_to_another(run, engine, jobs, monkeypatch):
    monkeypatch.setattr(driver, "SHORTEST_TURN_S", 0)
    engine.reply = gemini_busy("200s")
    publish_suite(slug="short", roster=["adder"])
    passes.start(["short"])
    arena_jobs.execute_run(run.id)
    assert jobs == [("arena.jobs.execute_run", (run.id,))]


@pytest.mark.parametrize("prefer", ["", "wait-notices"])
def test_a_stream_has_lines_about_waits_only_if_they_are_asked_for(run, engine, api, prefer):
    engine.reply = Spell(gemini_busy("0.6s"), calls=1)
    *earlier, last = lines(api.post(f"{create(api)}/run", headers=NDJSON | {"prefer": prefer}))
    assert (last["passed"], any("index" not in line for line in earlier)) == (3, bool(prefer))


def test_the_commands_say_that_they_are_waiting(run, engine, client_command, tmp_path):
    (file := tmp_path / "sums.json").write_text(json.dumps({"model": "adder", "cases": sums(3)}))
    for arguments in (["eval", file], ["arena_pass"]):
        engine.reply = Spell(gemini_busy("0.6s"), calls=1)
        done = client_command(*arguments)
        assert (done.code, "Waiting: the engine loopback is limiting" in done.err) == (0, True)
