"""Calls in flight follow what the engine keeps up with. Time is simulated, or calls are counted."""

import heapq
import random
import resource
import subprocess
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from arena import foreground
from catalogue.models import Engine
from receipts.gateway import dispatch, pacing
from receipts.gateway.pace import rules, ticket
from receipts.gateway.pace.gauge import Gauge
from receipts.gateway.pace.rules import Load
from receipts.gateway.pacing import FIRST_CALLS, Pacer, Shares
from tests.deployment import eventually
from tests.engine import DROP, Raw, add_up
from tests.evals.by_name import evaluate  # noqa: F401
from tests.evals.commands import no_server  # noqa: F401
from tests.evals.test_runner import Background
from tests.factories import sums
from tests.needs import ROOT
from tests.receipts.test_pace import pace_with, runs_of
from tests.receipts.test_retries import admitting, busy

MOST = 256
LENGTHS = {
    "even": lambda number, chance: 1,
    "a hundredfold apart": lambda number, chance: 10 ** chance.uniform(-1, 1),
    "scattered": lambda number, chance: chance.lognormvariate(0, 0.5),
    "minutes": lambda number, chance: chance.uniform(120, 400),
    "a few long": lambda number, chance: 100 if number % 10 == 0 else 1,
    "a few short": lambda number, chance: 0.01 if number % 100 == 0 else 1,
    "short at first": lambda number, chance: 0.01 if number < 30 else 1,
    "ever longer": lambda number, chance: 1 + number / 100,
}


def simulated(length, slots_at, calls=3000, jumping=0, seed=1):
    """One run on an engine that queues. Returns how many calls were in flight as each was sent."""
    gauge, chance, numbers, now = Gauge(), random.Random(seed), count(), 0.0
    queue, serving, in_flight = deque(), [], []
    while len(in_flight) < calls:
        while len(gauge.in_flight) < min(MOST, max(gauge.allowed, 0 if gauge.queues else FIRST_CALLS)):
            queue.insert(0 if chance.random() < jumping else len(queue), gauge.send(now))
            in_flight.append(len(gauge.in_flight))
        while queue and len(serving) < slots_at(len(in_flight)):
            heapq.heappush(serving, (now + length(next(numbers), chance), queue.popleft()))
        now, sent = heapq.heappop(serving)
        gauge.notice_silence(now)
        gauge.end(sent, now, answered=True)
    return in_flight


@pytest.mark.parametrize("length", LENGTHS.values(), ids=LENGTHS)
def test_calls_grow_to_the_most_on_an_engine_that_keeps_up_however_long_its_answers(length):
    later = simulated(length, lambda _: MOST)[1000:]
    assert sum(later) / len(later) > 0.8 * MOST


def test_calls_double_each_round_while_the_engine_keeps_up():
    assert simulated(LENGTHS["even"], lambda _: MOST).index(MOST) < (1 + 2 + 4) * FIRST_CALLS + MOST


@pytest.mark.parametrize("slots", [1, 8, 32])
@pytest.mark.parametrize("length", LENGTHS.values(), ids=LENGTHS)
def test_an_engine_that_queues_is_kept_busy_and_calls_do_not_pile_up(length, slots):
    later = simulated(length, lambda _: slots)[500:]
    assert sum(later) / len(later) <= 4 * max(slots, 8)
    assert sum(calls < slots for calls in later) < 0.1 * len(later)


def test_calls_follow_an_engine_that_narrows_and_widens_again():
    in_flight = simulated(LENGTHS["even"], lambda sent: 8 if 1000 < sent < 3000 else MOST, calls=4000)
    assert (in_flight[999], sum(in_flight[2500:3000]) <= 500 * 3 * 8, in_flight[-1]) == (MOST, True, MOST)


@pytest.mark.parametrize("seed", range(5))
def test_calls_that_jump_a_queue_do_not_hide_it(seed):
    later = simulated(LENGTHS["scattered"], lambda _: 8, jumping=0.05, seed=seed)[500:]
    assert sum(later) / len(later) <= 3 * 8


def test_faults_mean_a_full_engine_only_while_it_serves_others_and_fails_the_newest_call():
    gauge = Gauge()
    calls = [gauge.send(0) for _ in range(6)]
    assert [gauge.fail(sent, is_retry=False) for sent in calls] == [False] * 5 + [True]
    for sent in calls:
        assert not gauge.is_down
        gauge.end(sent, 1, answered=False)
    assert (gauge.is_down, gauge.fail(gauge.send(1), is_retry=True)) == (True, False)


def test_retries_that_are_refused_in_one_burst_do_not_halve_the_pace():
    pace = pace_with(9)
    for _ in range(5):
        pace.refused(1000, 1000, is_retry=True)
    assert pace.allowed == 8


def test_a_halved_pace_soon_returns_to_what_was_served_and_passes_it_only_after_a_calm():
    pace = pace_with(9)
    pace.refused(1000, 1001, is_retry=False)
    pace.answered(1001)
    pace.refused(1001, 1002, is_retry=True)
    for _ in range(1000):
        pace.answered(1000 + rules.CALM_PAUSES)
    assert pace.allowed == 8
    pace.answered(1001 + rules.CALM_PAUSES)
    assert pace.allowed > 8


def test_a_first_answer_that_takes_half_an_hour_leaves_a_refused_call_an_attempt():
    pace, refusals = pace_with(9), 1
    pace.refused(0, 1, is_retry=False)
    for now in range(1800):
        pace.loads["here"] = Load(calls=8, retries=1, first_in_line=[1, 0, 0])
        pace.rise_if_stuck(now)
        if pace.has_room():
            pace.loads["here"].calls, refusals = 9, refusals + 1
            pace.refused(now, now + 1, is_retry=True)
    assert (refusals, pace.allowed) == (3, 8)


def test_a_run_gets_an_equal_share_and_what_the_others_leave():
    shares, (busy_run, *others) = Shares(), (Pacer(None) for _ in range(4))
    for pacer in others:
        shares.count(pacer, 1)
    assert shares.of(busy_run, 16) == 4
    shares.count(busy_run, 12)
    assert shares.of(busy_run, 16) == 13
    shares.count(others[0], 1)
    assert shares.of(busy_run, 16) == 12


class Counting:
    """Wraps an engine's reply, and notes how many calls were in flight as each arrived."""

    def __init__(self, reply):
        self._reply, self._lock, self._now, self.in_flight = reply, threading.Lock(), 0, []

    def __call__(self, seen):
        with self._lock:
            self._now += 1
            self.in_flight.append(self._now)
        try:
            return self._reply(seen)
        finally:
            with self._lock:
                self._now -= 1


@pytest.fixture
def runs_with(engine, house):
    def make(models, tasks, concurrency=None):
        runs = runs_of(models, tasks)
        Engine.objects.update(concurrency=concurrency)
        return runs

    return make


@pytest.mark.parametrize(("concurrency", "first"), [(None, FIRST_CALLS), (5, 5), (100, 100)])
def test_a_run_starts_high_or_at_its_engines_concurrency(engine, runs_with, concurrency, first):
    (run,), opened = runs_with(1, 250, concurrency), threading.Event()
    engine.reply = counting = Counting(lambda seen: opened.wait(60) and add_up(seen))
    worker = Background(run)
    eventually(lambda: len(engine.seen) >= first)
    seen_at_first = len(engine.seen)
    opened.set()
    worker.result()
    assert (seen_at_first, len(engine.seen)) == (first, 250)
    assert max(counting.in_flight) <= (concurrency or MOST)


@pytest.mark.parametrize(("flags", "most"), [([], pacing.TIMED_CALLS), (["--concurrency", "12"], 12)])
def test_a_suite_that_asserts_a_latency_makes_no_queue_of_its_own(evaluate, engine, flags, most):  # noqa: F811
    together = threading.Barrier(most)
    engine.reply = counting = Counting(lambda seen: (together.wait(60), add_up(seen))[1])
    timed = [case | {"assertions": [{"type": "max_latency_ms", "value": 60_000}]} for case in sums(48)]
    assert (evaluate("m", *flags, cases=timed).run["passed"], max(counting.in_flight)) == (48, most)


def test_the_runs_on_a_key_fall_back_together_on_an_engine_that_queues(engine, runs_with):
    with ThreadPoolExecutor(1) as slot:
        engine.reply = counting = Counting(
            lambda seen: slot.submit(time.sleep, 0.01).result() or add_up(seen)
        )
        assert [run.passed for run in foreground.finish(runs_with(2, 200))] == [200, 200]
    assert sorted(counting.in_flight[-200:])[100] < FIRST_CALLS


@pytest.mark.parametrize("refusal", [Raw(status=503), busy(0, 503), DROP], ids=["503", "503 now", "dropped"])
def test_runs_complete_on_a_full_engine_that_gives_no_429(engine, runs_with, settings, monkeypatch, refusal):
    settings.SABLE_PATIENCE_S = 300
    monkeypatch.setattr(dispatch, "FIRST_BACKOFF_S", 0.5)  # or all of a call's attempts fall in one burst
    engine.reply = admitting(8, refusal, work_s=0.1)
    assert [run.passed for run in foreground.finish(runs_with(2, 40))] == [40, 40]


def test_an_engine_that_names_a_wait_is_waited_for_before_its_first_answer(engine, runs_with, settings):
    settings.SABLE_PATIENCE_S = 300
    engine.script(*[busy(0, 503)] * 6, "1")
    assert ([run.passed for run in foreground.finish(runs_with(1, 1))], len(engine.seen)) == ([1], 7)


@pytest.mark.parametrize("refusal", [Raw(status=503), DROP], ids=["503", "dropped"])
def test_a_run_that_others_crowd_out_waits_for_its_turn(engine, runs_with, settings, monkeypatch, refusal):
    settings.SABLE_PATIENCE_S = 300
    monkeypatch.setattr(ticket, "AT_WORK_AFTER_S", 0)
    runs, has_room = runs_with(3, 1), threading.Event()

    def serve_two_until_the_third_is_out_of_attempts(seen):
        if len(engine.seen) > 2 + dispatch.MAX_ATTEMPTS:
            has_room.set()
        return add_up(seen) if has_room.wait(20 * (seen in engine.seen[:2])) else refusal

    engine.reply = serve_two_until_the_third_is_out_of_attempts
    assert [run.passed for run in foreground.finish(runs)] == [1, 1, 1]


def test_a_pass_of_many_models_keeps_to_four_times_a_stated_concurrency(engine, runs_with):
    engine.reply = counting = Counting(lambda seen: time.sleep(0.05) or add_up(seen))
    assert [run.passed for run in foreground.finish(runs_with(12, 3, concurrency=1))] == [3] * 12
    assert max(counting.in_flight) <= 4


def test_a_process_keeps_to_one_bound_over_all_its_runs(engine, runs_with, monkeypatch):
    monkeypatch.setattr(pacing, "MOST_CALLS", 10)
    pacing.most_calls.cache_clear()
    runs, together = runs_with(12, 10), threading.Barrier(10)
    engine.reply = counting = Counting(
        lambda seen: (seen in engine.seen[:10] and together.wait(60), add_up(seen))[1]
    )
    try:
        assert [run.passed for run in foreground.finish(runs)] == [10] * 12
    finally:
        pacing.most_calls.cache_clear()
    assert max(counting.in_flight) == 10


@pytest.mark.parametrize(("hard", "most"), [(256, 85), (2048, 512)])
def test_that_bound_fits_the_most_files_that_the_process_may_open(hard, most):
    if 0 < resource.getrlimit(resource.RLIMIT_NOFILE)[1] < hard:
        pytest.skip("this process may not open that many files")
    program = (
        f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (256, {hard}))\n"
        "from receipts.gateway.pacing import most_calls; print(most_calls())"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == f"{most}\n", done.stderr
