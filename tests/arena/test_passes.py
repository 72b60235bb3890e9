import json
import threading
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection

from arena import passes
from arena.models import Pass, Run
from catalogue.models import Guardrail, Model, Route
from receipts.ledger.balances import add_credit, balance_of
from receipts.ledger.books import check_books
from receipts.models import Hold, Receipt
from sable.errors import SableError
from tests.engine import Raw, add_up
from tests.factories import AccountFactory, ModelFactory, finish, publish_suite, run_pass, sums
from tests.needs import public_data

pytestmark = pytest.mark.database

TWO_AM = datetime(2030, 1, 1, 2, tzinfo=UTC)


def refusal_of(action, *arguments, **options):
    with pytest.raises(SableError) as refused:
        action(*arguments, **options)
    return refused.value.code


def test_a_model_name_that_is_not_text_is_an_unknown_model(model, house):
    assert {refusal_of(passes.propose, models=[name]) for name in ("a\0", "caf\udce9")} == {"model_not_found"}


def test_a_pass_is_metered_receipted_and_paid_by_the_house(model, house, engine):
    publish_suite(roster=["adder"], system="Be brief.", temperature="0.50", max_tokens=20)
    [run] = run_pass()
    assert (run.status, run.passed, run.receipt_count, run.cost_micro_usd) == (
        "completed",
        3,
        3,
        3 * (30 + 2 * 10),
    )
    assert balance_of(house).balance_micro_usd == 10_000_000 - 150
    assert min(engine.seen, key=lambda seen: seen.prompt).body == {
        "model": "adder",
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "What is 0 + 1?"},
        ],
        "max_tokens": 20,
        "temperature": 0.5,
    }
    assert check_books() == []


def test_the_ceiling_is_the_sum_of_the_holds_with_the_margin(model, house, settings):
    settings.SABLE_MARGIN_BPS = 1500
    publish_suite(roster=["adder"])
    ceiling = passes.propose().ceiling_micro_usd
    run_pass()
    assert ceiling == 3 * 14_132  # 4,096 tokens each way at 1 and 2 micro-USD, plus 15%, rounded up
    assert ceiling == sum(receipt.facts["held_micro_usd"] for receipt in Receipt.objects.all())


@pytest.mark.parametrize("name", ["", "nobody"])
def test_the_arena_is_off_without_a_house_account_and_stays_readable(model, house, public, settings, name):
    publish_suite(roster=["adder"])
    run_pass()
    settings.SABLE_HOUSE_ACCOUNT = name
    assert refusal_of(passes.start) == "arena_off"
    assert (
        Run.objects.count() == len(public.get("/v1/arena/leaderboard").json()["suites"][0]["standings"]) == 1
    )


def test_a_pass_above_the_ceiling_is_refused_before_any_call(model, house, engine, settings):
    publish_suite(roster=["adder"], max_tokens=256)
    settings.SABLE_PASS_CEILING_MICRO_USD = 3 * 768 - 1
    assert refusal_of(passes.start) == "pass_ceiling_exceeded"
    assert not engine.seen
    assert not Run.objects.exists()
    assert not Pass.objects.exists()
    settings.SABLE_PASS_CEILING_MICRO_USD += 1
    assert run_pass()[0].status == "completed"


@pytest.mark.parametrize(
    ("reply", "error_class"),
    [
        (Raw(status=503), "upstream_unavailable"),
        (Raw(status=400), "upstream_rejected"),
        (Raw(status=401), "upstream_auth"),
        (Raw(status=402), "upstream_quota"),
    ],
)
def test_one_failed_call_leaves_its_run_without_a_score_and_the_others_go_on(
    model, house, engine, public, reply, error_class
):
    ModelFactory(id="broken")
    engine.reply = lambda seen: reply if seen.model == "broken" and "17" in seen.prompt else add_up(seen)
    publish_suite(roster=["adder", "broken"], tasks=sums(40))
    good, bad = (public.get(f"/v1/arena/runs/{run.id}").json() for run in run_pass())
    assert (good["status"], good["score_bps"]) == ("completed", 10_000)
    assert (bad["status"], bad["error_class"], bad["score_bps"], bad["passed"]) == (
        "failed",
        error_class,
        None,
        None,
    )
    assert bad["cost_micro_usd"] == 50 * len(bad["receipt_ids"]) > 0
    assert public.get(f"/v1/receipts/shared/{bad['receipt_ids'][0]}").status_code == 200
    assert [row["model"] for row in public.get("/v1/arena/leaderboard").json()["suites"][0]["standings"]] == [
        "adder"
    ]
    assert not Hold.objects.exists()
    assert check_books() == []


def test_a_guardrail_a_small_context_and_a_cap_each_fail_a_run_by_name(model, house, engine):
    publish_suite(roster=["adder"], max_tokens=256)
    Guardrail.objects.create(name="twos", pattern=r"\b2\b")
    assert run_pass()[0].error_class == "guardrail_block"
    Guardrail.objects.all().delete()
    Model.objects.update(context_tokens=100)
    assert run_pass()[0].error_class == "context_exceeded"
    Model.objects.update(context_tokens=None)
    house.monthly_cap_micro_usd = 0
    house.save()
    assert run_pass()[0].error_class == "cap_exceeded"
    assert not engine.seen
    assert not Hold.objects.exists()


def test_a_run_uses_all_the_credit_that_can_be_held_before_it_fails(model):
    house = AccountFactory(username="house", credit=768 + 4 * 50)
    publish_suite(roster=["adder"], tasks=sums(6), max_tokens=256)
    [run] = run_pass()
    assert (run.error_class, run.receipt_count) == ("insufficient_credit", 5)
    add_credit(house, 5 * 50 + 50)
    assert run_pass()[0].status == "completed"


def test_a_run_keeps_its_contracts_route_and_price_whatever_the_catalogue_says_later(model, house, engine):
    publish_suite(roster=["adder"])
    [run] = passes.start()[1]
    Model.objects.update(prompt_price=9_000_000, omit=["temperature"])
    Route.objects.update(upstream_model="another")
    assert finish(run).cost_micro_usd == 150
    assert {(seen.model, seen.body["temperature"]) for seen in engine.seen} == {("adder", 0)}


def test_a_model_that_omits_temperature_says_so_in_its_contract(engine, house):
    ModelFactory(id="reasoner", omit=["temperature"])
    publish_suite(roster=["reasoner"])
    assert run_pass()[0].terms["settings"]["temperature"] is None
    assert "temperature" not in engine.seen[0].body


def test_an_unfinished_run_is_finished_and_not_opened_again(model, house):
    publish_suite(roster=["adder"])
    [interrupted] = passes.start()[1]
    assert [run.id for run in run_pass()] == [interrupted.id]
    assert Run.objects.count() == 1


def test_a_pass_can_be_narrowed_to_a_suite_and_a_model(model, house):
    ModelFactory(id="other")
    for slug in ("a", "b"):
        publish_suite(slug=slug, roster=["adder", "other"])
    assert [(run.suite.slug, run.model) for run in run_pass(["b"], ["other"])] == [("b", "other")]
    assert refusal_of(passes.start, ["c"]) == "suite_not_found"
    assert refusal_of(passes.start, [], ["nobody"]) == "model_not_found"


def test_a_slot_gets_one_pass_with_one_job_a_run_however_many_schedulers_tick(model, house, jobs):
    ModelFactory(id="other")
    publish_suite(roster=["adder", "other"])

    def tick(late_s):
        passes.start_if_due(TWO_AM + timedelta(seconds=late_s))
        connection.close()

    schedulers = [threading.Thread(target=tick, args=(late_s,)) for late_s in range(6)]
    for scheduler in schedulers:
        scheduler.start()
    for scheduler in schedulers:
        scheduler.join()
    assert (len(jobs), Pass.objects.get().slot) == (2, TWO_AM)
    jobs.run()
    passes.start_if_due(TWO_AM + timedelta(minutes=1))
    assert [run.status for run in Run.objects.all()] == ["completed"] * 2
    passes.start_if_due(TWO_AM + timedelta(days=1))
    assert Run.objects.count() == 4


@pytest.mark.parametrize("offset", [timedelta(seconds=-1), timedelta(hours=3)])
def test_no_pass_starts_away_from_its_slot(model, house, offset):
    publish_suite(roster=["adder"])
    passes.start_if_due(TWO_AM + offset)
    assert not Pass.objects.exists()


def test_a_refused_scheduled_pass_records_why(model, house, settings, jobs):
    publish_suite(roster=["adder"])
    settings.SABLE_PASS_CEILING_MICRO_USD = 1
    passes.start_if_due(TWO_AM)
    assert "SABLE_PASS_CEILING_USD" in Pass.objects.get().refusal
    assert not jobs


@pytest.mark.services
def test_replaying_gsm8k_gives_its_published_labels_task_for_task(engine, house, settings, public):
    settings.SABLE_PASS_CEILING_MICRO_USD = 20_000_000
    records = list(map(json.loads, public_data("data/gsm8k/replies.jsonl").read_bytes().splitlines()))
    replies = {record["prompt"]: record["replies"] for record in records}
    engine.reply = lambda seen: replies[seen.prompt][seen.model]
    document = json.loads(public_data("data/gsm8k/suite.json").read_bytes())
    for name in document["roster"]:
        ModelFactory(id=name)
    publish_suite(**document)
    for run in run_pass():
        verdicts = run.chain.receipts.order_by("task_index").values_list("passed", flat=True)
        assert list(verdicts) == [record["correct"][run.model] for record in records]
    [board] = public.get("/v1/arena/leaderboard").json()["suites"]
    scores = [(row["passed"], row["score_bps"]) for row in board["standings"]]
    assert scores == [(742, 5625), (515, 3904), (458, 3472), (286, 2168)]
    assert board["tasks_sha256"] == "a4ac54ac1e70ec412ea88eb0da4139f4f3a504a67c3f9e921f8aa1ddd7950e0b"
