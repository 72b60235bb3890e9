"""What Prometheus reads from a real deployment."""

import threading
import time

from prometheus_client.parser import text_string_to_metric_families

from tests.deployment import eventually
from tests.engine import Raw, add_up
from tests.factories import sums
from tests.receipts.chatting import COST, MESSAGES
from tests.system.users import User

TOKEN = "a-secret-for-prometheus"
BEAT = "sable_beat_last_tick_timestamp_seconds"


def scrape(deployment):
    """As Prometheus asks: by an address that is not the site's name."""
    response = deployment.get("/metrics", headers={"authorization": f"Bearer {TOKEN}", "host": "10.0.0.7"})
    families = text_string_to_metric_families(response.text)
    return {" ".join([each.name, *each.labels.values()]): each.value for f in families for each in f.samples}


def test_metrics_add_up_every_process_and_show_the_queue_the_money_and_beat(deployment, loopback):
    deployment.set_up(loopback.url)
    deployment.sable(
        "load_suite", deployment.write("s.json", {"slug": "s", "roster": ["adder"], "tasks": sums(2)})
    )
    user = User(deployment, "ada")
    deployment.env |= {"SABLE_METRICS_TOKEN": TOKEN, "SABLE_LEASE_S": "4"}
    deployment.serve("--web-only", "--processes", "2")
    refused = [{}, {"authorization": "Bearer é"}, {"authorization": f"Basic {TOKEN}"}]
    assert {deployment.get("/metrics", headers=headers).status_code for headers in refused} == {401}

    loopback.script(Raw(status=429, headers={"retry-after": 0}), Raw(status=503), "5")
    for _ in range(6):
        user.send("POST", "/v1/chat/completions", {"model": "adder", "messages": MESSAGES, "max_tokens": 100})
    loopback.reply = add_up
    deployment.sable("arena_pass")
    run_id = user.queue(user.create(3))
    waiting = eventually(lambda: (found := scrape(deployment))["sable_queue_age_seconds"] > 0 and found)
    assert (waiting["sable_queue_depth"], waiting["sable_runs_running"], waiting[BEAT]) == (1, 0, 0)

    released, began_at = threading.Event(), time.time()
    loopback.reply = lambda seen: released.wait(60) and add_up(seen)
    deployment.start("--quiet", "--app", "sable.celery", "worker", module="celery")
    deployment.start("--quiet", "--app", "sable.celery", "beat", module="celery")
    running = eventually(lambda: (found := scrape(deployment))["sable_open_holds"] and found)
    released.set()
    assert [running[f"sable_{name}"] for name in ("open_holds", "queue_depth", "runs_running")] == [3, 0, 1]
    assert running["sable_held_micro_usd"] > 3 * COST

    user.closed(run_id)
    last = eventually(
        lambda: (found := scrape(deployment))["sable_worker_last_sweep_timestamp_seconds"] and found
    )
    assert began_at < last[BEAT] <= time.time()
    assert last.items() >= {
        ("sable_engine_calls_total loopback", 13),
        ("sable_engine_errors_total loopback rate_limited", 1),
        ("sable_engine_errors_total loopback upstream_unavailable", 1),
        ("sable_engine_latency_seconds_count loopback", 11),
        ("sable_engine_cost_micro_usd_total loopback house", 2 * COST),
        ("sable_spent_micro_usd_total", 11 * COST),
        ("sable_house_balance_micro_usd", 100_000_000 - 2 * COST),
        ("sable_open_holds", 0),
        ("sable_database_up", 1),
    }


def test_there_are_no_metrics_until_a_token_is_set(public):
    assert public.get("/metrics", headers={"authorization": "Bearer "}).status_code == 404
