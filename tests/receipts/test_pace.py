"""The pace that the calls on one key share. Waits are asserted from below only."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from django.db import connection

from arena import passes
from catalogue.models import Engine
from catalogue.targets import find_target
from catalogue.upstream.messages import UpstreamError
from receipts.gateway.pace import line as lines
from receipts.gateway.pace import rules, store
from receipts.gateway.pace.line import Line, Place, line_for
from receipts.gateway.pace.rules import Load, Pace
from receipts.gateway.pacing import Pacer, Stopped
from receipts.ledger.books import check_books
from receipts.models import Chain
from sable.background.redis import Breaker
from sable.db.ids import new_id
from tests.deployment import eventually
from tests.engine import FakeEngine, Raw, add_up
from tests.evals.test_runner import Background
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums
from tests.providers import error
from tests.receipts.chatting import add_route, answer_in, ask, code_of
from tests.receipts.test_retries import admitting, busy

NEVER = threading.Event()
REFUSAL = UpstreamError(rate_limited=True)


def pace_with(calls, **fields):
    return Pace(loads={"here": Load(calls=calls, seen_at=1000)}, **fields)


def test_the_pace_falls_to_what_was_being_served_in_every_process():
    pace = Pace(loads={"web": Load(calls=4), "worker": Load(calls=5)})
    pace.refused(0, 1, is_retry=False)
    assert (pace.allowed, pace.has_room()) == (8, False)
    pace.answered(1)
    pace.refused(1, 2, is_retry=True)
    assert pace.allowed == 4


def test_the_pace_rises_ever_faster_but_not_while_a_retry_is_outstanding():
    pace, answers_by_step = pace_with(0, allowed=4.0, rounds_a_step=16), {}
    pace.loads["here"].retries = 1
    pace.answered(1000)
    assert pace.allowed == 4
    pace.loads["here"].retries = 0
    while (step := int(pace.allowed)) < 9:
        answers_by_step[step] = answers_by_step.get(step, 0) + 1
        pace.answered(1000)
    assert list(answers_by_step.values()) == sorted(answers_by_step.values(), reverse=True)


@pytest.mark.parametrize(("in_line", "allowed"), [(None, None), ([2, 0, 0], 3)])
def test_an_old_limit_is_forgotten_unless_calls_still_wait_for_it(in_line, allowed):
    pace = pace_with(1, allowed=3, refused_until=1000 - rules.FORGET_AFTER_S - 1)
    pace.loads["here"].first_in_line = in_line
    pace.forget_the_past(1000)
    assert pace.allowed == allowed


def test_the_calls_of_a_process_that_died_stop_counting():
    pace = pace_with(3, allowed=3, refused_until=1000)
    pace.forget_the_past(1000 + rules.SILENT_PROCESS_S)
    assert (pace.allowed, pace.has_room()) == (3, True)


@pytest.fixture(autouse=True)
def no_rise_on_a_slow_machine(request, monkeypatch):
    if "hangs" not in request.node.name:
        monkeypatch.setattr(rules, "QUIET_S", 60)


class OneAtATime:
    """A key whose pace is one call, which is in flight. Each Line stands for a process."""

    def __init__(self, processes=1):
        name, self.order, self.threads = new_id("key"), [], []
        self.lines = [Line(name) for _ in range(processes)]
        self.first, refused = Place(0, Pacer(1)), Place(0, Pacer(1))
        for place in (self.first, refused):
            self.lines[0].enter(place, NEVER, print)
        self.lines[0].slow_down(refused, REFUSAL, 0)
        self.lines[0].leave(refused, answered=False)

    def queue(self, label, account, process=0, is_for_chat=False, is_retry=False):
        line, place = self.lines[process], Place(account, Pacer(1, is_for_chat=is_for_chat), is_retry)

        def call():
            line.enter(place, NEVER, print)
            self.order.append(label)
            line.leave(place, answered=False)
            line.drop_retry(place)

        self.threads.append(threading.Thread(target=call, daemon=True))
        self.threads[-1].start()
        eventually(lambda: place in line._waiting or (place.may_go and place.may_go.is_set()))
        with line._lock:  # by now it has told the other processes
            assert not place.may_go.is_set() or is_for_chat

    def let_them_go(self):
        self.lines[0].leave(self.first, answered=False)
        for thread in self.threads:
            thread.join(60)
        return self.order


def test_chat_goes_first_then_retries_then_each_account_in_turn(monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_COURTESY_S", 60)
    key = OneAtATime()
    for number in range(3):
        key.queue(f"many {number}", account=1)
    key.queue("few", account=2)
    key.queue("retry", account=3, is_retry=True)
    key.queue("chat", account=4, is_for_chat=True)
    assert key.let_them_go() == ["chat", "retry", "many 0", "few", "many 1", "many 2"]


def test_a_call_in_another_process_keeps_its_place_in_line():
    key = OneAtATime(processes=2)
    key.queue("there", account=1, process=1)
    key.queue("here", account=2)
    assert key.let_them_go() == ["there", "here"]


def test_chat_waits_only_so_long_for_a_runs_call(monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_COURTESY_S", 0.3)
    key = OneAtATime()
    key.queue("run", account=1)
    key.queue("chat", account=2, is_for_chat=True)
    assert eventually(lambda: key.order) == ["chat"]
    assert key.let_them_go() == ["chat", "run"]


def test_a_call_that_is_stopped_leaves_the_line():
    key, stop = OneAtATime(), threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        key.lines[0].enter(Place(1, Pacer(1)), stop, print)
    key.queue("next", account=2)
    assert key.let_them_go() == ["next"]


def test_calls_keep_their_own_pace_while_the_store_is_out_of_reach(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_breaker", Breaker("No store"))
    settings.SABLE_HOME = tmp_path / "missing" / "file"
    (tmp_path / "missing").touch()
    key = OneAtATime()
    key.queue("waited", account=1)
    assert key.let_them_go() == ["waited"]


def test_calls_end_while_the_store_is_slow_and_one_report_tells_of_them_all(monkeypatch):
    line, places = Line(new_id("key")), [Place(1, Pacer(1)) for _ in range(9)]
    for place in places:
        line.enter(place, NEVER, print)
    line.slow_down(places[0], REFUSAL, 0)
    update, asked, answer, calls_told = store.update, threading.Event(), threading.Event(), []

    def slow_update(name, change):
        if name != line._name:
            return update(name, change)
        asked.set()
        answer.wait(60)
        calls_told.append((pace := update(name, change)).calls)
        return pace

    monkeypatch.setattr(store, "update", slow_update)
    asked.wait(60)
    for place in places:
        line.leave(place, answered=True)
    assert calls_told == []
    answer.set()
    assert eventually(lambda: len(calls_told) > 1 and calls_told[:2]) == [9, 0]


def test_a_pace_belongs_to_an_address_and_key_and_its_name_shows_neither(model, settings):
    endpoint = find_target("adder").endpoints[0]
    line = line_for(endpoint)
    assert line_for(replace(endpoint, engine="twin", upstream_model="other")) is line
    assert line_for(replace(endpoint, api_key="a runner's")) is not line
    line.enter(place := Place(1, Pacer(1)), NEVER, print)
    line.leave(place, answered=True)
    assert "platform-key" not in (settings.SABLE_HOME / "pace.json").read_text()


def runs_of(count, tasks):
    publish_suite(roster=[ModelFactory().id for _ in range(count)], tasks=sums(tasks), max_tokens=256)
    return passes.start()[1]


@pytest.mark.parametrize("refusal", [Raw(status=429), busy(20)], ids=["bare", "soon"])
def test_sixteen_runs_share_an_engine_that_serves_eight_calls_at_a_time(engine, house, settings, refusal):
    settings.SABLE_PATIENCE_S = 300
    engine.reply = admitting(8, refusal, work_s=0.03)

    def finish_and_close(run):
        try:
            return finish(run).passed
        finally:
            connection.close()

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(finish_and_close, runs_of(16, 20))) == [20] * 16
    assert (len(engine.seen) < 2 * 320, check_books()) == (True, [])


def test_a_wait_that_one_run_is_asked_for_holds_the_others_and_they_say_so(engine, house, settings):
    settings.SABLE_PATIENCE_S = 300
    first, second = runs_of(2, 1)
    engine.script(busy(1500), "1")
    workers = [Background(first)]
    eventually(lambda: Chain.objects.get(pk=first.chain_id).waiting)
    workers.append(Background(second))
    assert eventually(lambda: Chain.objects.get(pk=second.chain_id).waiting or len(engine.seen) == 3)
    [worker.result() for worker in workers]
    assert min(seen.at for seen in engine.seen[1:]) - engine.seen[0].at >= 1.5
    assert Chain.objects.filter(verdicts=1, failure="").count() == 2


def test_a_run_whose_calls_are_always_refused_does_not_hold_up_another(engine, house, settings):
    settings.SABLE_PATIENCE_S = 300
    doomed, other = runs_of(2, 30)
    engine.reply = lambda seen: busy(50) if seen.model == doomed.model else add_up(seen)
    worker = Background(doomed)
    try:
        eventually(lambda: len(engine.seen) > 8)
        assert finish(other).passed == 30
    finally:
        Chain.objects.filter(pk=doomed.chain_id).update(failure="cancelled")
        worker.result()


@pytest.mark.parametrize(("wait_s", "is_retry"), [(30, False), (0.5, True)])
def test_a_model_that_alone_is_refused_for_long_is_set_apart_until_another_is_refused(wait_s, is_retry):
    pace = Pace(allowed=2, paused_until=1001, loads={"here": Load(models=["large"])})
    assert not pace.sets_apart("large", 1000, wait_s, is_retry=is_retry)  # nothing else uses the key
    pace.loads["there"] = Load(models=["small"])
    assert not pace.sets_apart("large", 1000, 0.5, is_retry=False)
    assert pace.sets_apart("large", 1000, wait_s, is_retry=is_retry)
    assert (pace.holds_back(1000), pace.is_apart("small", 1000)) == (False, False)
    assert not pace.sets_apart("small", 1000, wait_s, is_retry=is_retry)
    assert not pace.is_apart("large", 1000)


def test_a_wait_that_one_model_is_asked_for_does_not_hold_the_keys_other_models(engine, house, settings):
    settings.SABLE_PATIENCE_S = 300
    limited, other = runs_of(2, 1)
    endpoint = find_target(other.model).endpoints[0]
    engine.reply = lambda seen: busy(50_000) if seen.model == limited.model else add_up(seen)
    line_for(endpoint).enter(Place(1, Pacer(1), model=endpoint.upstream_model), NEVER, print)
    worker = Background(limited)
    try:
        eventually(lambda: Chain.objects.get(pk=limited.chain_id).waiting)
        eventually(lambda: line_for(find_target(limited.model).endpoints[0]) is not line_for(endpoint))
        assert line_for(endpoint).is_open
        assert finish(other).passed == 1
        assert len(engine.seen) == 2
    finally:
        Chain.objects.filter(pk=limited.chain_id).update(failure="cancelled")
        worker.result()
        line_for(endpoint).leave(Place(1, Pacer(1)), answered=True)


@pytest.mark.parametrize(("retries", "quiet_s"), [(0, 3), (1, 30)])
def test_one_call_that_hangs_does_not_hold_the_key_for_ever(retries, quiet_s):
    pace = Pace(allowed=1, moved_at=1000, loads={"here": Load(1, 1, retries, first_in_line=[2, 0, 0])})
    pace.rise_if_stuck(1000 + quiet_s)
    assert not pace.has_room()
    pace.rise_if_stuck(1001 + quiet_s)
    pace.rise_if_stuck(2000)
    assert pace.allowed == 2


def test_chat_is_served_while_a_run_fills_the_engine(engine, model, house, api):
    Engine.objects.update(concurrency=16)
    engine.reply = admitting(2, busy(0), work_s=0.05)
    (run,) = runs_of(1, 5000)
    worker = Background(run)
    try:
        eventually(lambda: len(engine.seen) > 40)
        assert [answer_in(ask(api)) for _ in range(10)] == ["5"] * 10
    finally:
        Chain.objects.update(failure="cancelled")
        worker.result()


def test_a_call_goes_to_a_spare_route_rather_than_wait_in_line(engine, model, api):
    line = line_for(find_target("adder").endpoints[0])
    line.enter(place := Place(1, Pacer(1)), NEVER, print)
    line.slow_down(place, UpstreamError(rate_limited=True, retry_after_s=50), 50)
    line.leave(place, answered=False)
    with FakeEngine() as spare:
        add_route(model, spare)
        assert (answer_in(ask(api)), engine.seen) == ("5", [])


def test_a_request_above_the_whole_rate_limit_fails_at_once_and_slows_nobody(
    engine, model, house, api, settings
):
    settings.SABLE_PATIENCE_S, started_at = 300, time.time()
    Engine.objects.update(concurrency=1)
    engine.reply = error(429, "Request too large for gpt-4o on tokens per min", code="rate_limit_exceeded")
    publish_suite(roster=["adder"])
    assert (code_of(ask(api)), run_pass()[0].error_class) == ("upstream_rejected", "upstream_rejected")
    assert len(engine.seen) == 2
    assert not line_for(find_target("adder").endpoints[0])._pace.holds_back(started_at)
