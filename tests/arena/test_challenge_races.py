"""Only PostgreSQL runs these transactions side by side; SQLite puts them in a queue."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from arena.models import Run, Suite
from catalogue.models import Engine
from tests.arena.challenge_helpers import (
    API,
    add_judge,
    balance,
    budget_used,
    new_runner,
    publish_challenge,
    quoted,
    start,
)
from tests.factories import ApiClient, ModelFactory, finish, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]


def at_once(action, items):
    gate = threading.Barrier(len(items))

    def act(item):
        gate.wait()
        try:
            return action(item)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(act, items))


def start_at_once(requests):
    responses = at_once(lambda request: request[0].post(f"{API}/runs", request[1]), requests)
    return Counter(r.json()["error"]["code"] if r.status_code != 202 else "started" for r in responses)


def sponsor_runs(count):
    publish_challenge(payer="sponsored")
    quote = new_runner().post(f"{API}/quote", {"model": "adder", "payer": "sponsor"}).json()
    Suite.objects.update(sponsor_budget_micro_usd=quote["ceiling_micro_usd"] * count)
    return quote["ceiling_micro_usd"] * count


def test_ten_runners_cannot_overspend_a_budget_for_three(house):
    budget = sponsor_runs(3)
    runners = [new_runner() for _ in range(10)]
    outcomes = start_at_once([(api, quoted(api, payer="sponsor")) for api in runners])
    assert (outcomes, budget_used()) == ({"started": 3, "budget_exhausted": 7}, budget)
    at_once(finish, list(Run.objects.all()))
    assert budget_used() == 10_000_000 - balance(house) == 450


def test_the_budget_adds_up_while_runs_open_and_close_together(house):
    sponsor_runs(8)

    def run_twice(api):
        return [
            finish(Run.objects.get(pk=start(api, payer="sponsor").json()["run_id"])).passed for _ in range(2)
        ]

    assert at_once(run_twice, [new_runner() for _ in range(5)]) == [[3, 3]] * 5
    assert budget_used() == 10_000_000 - balance(house) == 1500


def test_one_runner_cannot_pass_the_daily_limit_with_many_models(account):
    publish_challenge("open", runs_per_day=2)
    clients = {ModelFactory().id: ApiClient(account) for _ in range(8)}
    outcomes = start_at_once([(api, quoted(api, model=model)) for model, api in clients.items()])
    assert (outcomes, Run.objects.count()) == ({"started": 2, "daily_limit": 6}, 2)


def test_runs_that_a_runner_and_the_house_both_pay_for_do_not_deadlock(account):
    add_judge()
    Engine.objects.update(concurrency=1)
    tasks = sums(30)
    for task in tasks[::3]:  # so that some settlements charge the runner alone
        task["assertions"].append({"type": "rubric", "value": "It is right."})
    publish_challenge("open", tasks=tasks, sponsor_budget_usd="5")
    api = ApiClient(account)
    for _ in range(4):
        start(api, model=ModelFactory().id)
    assert [run.passed for run in at_once(finish, list(Run.objects.all()))] == [30] * 4


def test_many_clicks_at_once_start_one_run(account, api):
    publish_challenge()
    outcomes = start_at_once([(ApiClient(account), quoted(api)) for _ in range(6)])
    assert outcomes == {"started": 1, "run_in_progress": 5}
