"""Runs under a seal, and its end."""

import json

import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from arena import jobs as arena_jobs
from arena import passes, seals
from arena.challenges import entries
from arena.models import Policy, Suite, TaskList
from arena.seals.reveals import reveal
from catalogue.models import Model
from receipts.formats import Payer
from receipts.models import LogEntry
from sable.celery import app
from sable.errors import SableError
from tests.arena.seals.scenes import MARKER, SPONSORED, entered, publish_sealed, ran
from tests.factories import finish, publish_suite, run_pass, sums

pytestmark = pytest.mark.database

BOARD = "/v1/arena/challenges/secret"
CHOICE = {"model": "adder", "payer": "sponsor"}


def last_entry():
    return json.loads(LogEntry.objects.latest("index").text)


def code_of(action, *arguments):
    with pytest.raises(SableError) as refused:
        action(*arguments)
    return refused.value.code


def test_every_hold_and_ceiling_follows_from_the_bound(account):
    policy, run = publish_sealed(max_tokens=256).current, ran(account, "Be brief.")
    llm = policy.terms["judge"]["llm"]
    # A micro-dollar a prompt token and two a completion token, with no margin.
    answer = (len("Be brief.") + 512 + 64) + 2 * 256
    judge = (
        max(llm["template_bytes"], llm["list_template_bytes"]) + 512 + 2 * 256 + 64 + 2 * llm["max_tokens"]
    )
    held = {(each.facts["task"]["role"], each.facts["held_micro_usd"]) for each in run.chain.receipts.all()}
    assert held == {("answer", answer), ("judge", judge)}
    assert (run.terms["ceiling_micro_usd"], run.terms["judge_ceiling_micro_usd"]) == (4 * answer, 8 * judge)
    assert (last_entry()["passed"], last_entry()["cost_micro_usd"]) == (3, None)


def test_a_quote_is_the_same_whatever_the_prompts_lengths(api):
    """Also where a skill just overflows the context, by which a runner could measure the longest."""
    Model.objects.update(context_tokens=400)
    for slug, size in (("short", 257), ("long", 512)):
        publish_sealed(slug=slug, max_tokens=256, tasks=[sums(1)[0] | {"prompt": "x" * size}])

    def quote(slug, skill_bytes):
        body = api.post(f"/v1/arena/challenges/{slug}/quote", CHOICE | {"skill": "s" * skill_bytes}).json()
        return body["estimate_micro_usd"], body["ceiling_micro_usd"], body["obstacles"]

    sizes = range(0, 800, 100)
    quotes = [quote("short", size) for size in sizes]
    assert quotes == [quote("long", size) for size in sizes]
    assert {bool(obstacles) for *_, obstacles in quotes} == {False, True}


@pytest.mark.parametrize("payer", ["credits", "runner_key"])
def test_a_runner_may_not_pay(api, payer):
    publish_sealed()
    error = api.post(f"{BOARD}/quote", CHOICE | {"payer": payer}).json()["error"]
    assert error["code"] == "payer_not_allowed"
    assert "sealed" in error["message"]


def test_the_budget_shows_to_the_nearest_tenth_until_the_reveal(public):
    publish_sealed()
    shown = []
    for used in (0, 49_999, 50_001, 949_999, 950_001):
        Suite.objects.update(sponsor_used_micro_usd=used)
        shown.append(public.get(BOARD).json()["sponsor_left_micro_usd"])
    assert shown == [1_000_000, 1_000_000, 900_000, 100_000, 0]
    reveal("secret")
    assert public.get(BOARD).json()["sponsor_left_micro_usd"] == 49_999


def sealed_suite(budget, used):
    policy = Policy(sealed_until="2027-03-01")
    return Suite(policy=policy, sponsor_budget_micro_usd=budget, sponsor_used_micro_usd=used)


@given(st.integers(1, 10**12), st.integers(1, 10**12), st.integers(1, 10**12))
def test_what_may_be_spent_is_there_and_tells_no_more_than_what_is_shown(budget, one, other):
    suites = [sealed_suite(budget, 1 + used % budget) for used in (one, other)]
    shown, usable = (
        list(map(f, suites)) for f in (seals.budget_shown_micro_usd, seals.budget_usable_micro_usd)
    )
    assert shown[0] != shown[1] or usable[0] == usable[1]
    assert 0 <= suites[0].sponsor_left_micro_usd - usable[0] <= budget // 10 + 2


def test_a_refusal_for_the_budget_does_not_give_its_exact_state(api):
    publish_sealed(max_tokens=256, challenge=SPONSORED | {"sponsor_budget_usd": "0.1"})

    def obstacles(used):
        Suite.objects.update(sponsor_used_micro_usd=used)
        return api.post(f"{BOARD}/quote", CHOICE).json()["obstacles"]

    assert obstacles(0) == []
    assert obstacles(85_001) == obstacles(94_999) != []


def test_no_run_opens_after_the_time_not_even_one_quoted_before(account, later):
    suite, choice = publish_sealed(roster=["adder"]), entries.Choice("adder", Payer.SPONSOR)
    quoted = entries.quote(suite, account, choice)
    later(days=10)
    assert code_of(entries.start, "secret", account, choice, quoted.sha256) == "seal_ended"
    with pytest.raises(SableError, match="seal of secret has ended"):
        passes.start(["secret"])
    publish_suite(roster=["adder"])
    proposal, runs = passes.start()
    assert ([run.suite.slug for run in runs], proposal.skipped) == (["sums"], [])


def test_a_reveal_between_the_quote_and_the_lock_stops_the_run(account, monkeypatch):
    publish_sealed()
    monkeypatch.setattr(entries, "_prompt_refusal", lambda contract: reveal("secret") and None)
    assert code_of(entered, account) == "seal_ended"
    assert last_entry()["type"] == "tasks.revealed"


def test_beat_reveals_when_due_and_only_once_no_run_is_open(account, later, public):
    assert "arena.jobs.reveal_due_suites" in app.conf.beat_schedule
    policy = publish_sealed().current
    later(days=9, hours=23)
    arena_jobs.reveal_due_suites()
    run = entered(account)
    later(hours=2)
    arena_jobs.reveal_due_suites()
    assert code_of(reveal, "secret") == "runs_open"
    assert finish(run).passed == 3
    assert public.get(BOARD).json()["sealed"] is True
    arena_jobs.reveal_due_suites()
    arena_jobs.reveal_due_suites()
    assert LogEntry.objects.filter(text__contains="tasks.revealed").count() == 1
    assert (last_entry()["salt"], last_entry()["tasks_sha256"]) == (policy.salt, policy.tasks_id)
    assert public.get(BOARD).json()["seal"]["status"] == "revealed"


def test_an_early_reveal_is_labelled_and_opens_everything(api, public, portal, capsys):
    publish_sealed(roster=["adder"])
    run, [house_run] = ran(api.account), run_pass()
    call_command("reveal", "secret")
    assert "before its time" in capsys.readouterr().out
    assert "Revealed early" in public.get("/arena/challenges/secret").text
    [row] = public.get(BOARD).json()["groups"][0]["standings"]
    costs = row["cost_micro_usd"], row["answer_cost_micro_usd"]
    assert (row["sealed"], costs, len(row["tags"]), row["distinct_tasks"]) == (False, (250, 200), 4, 4)
    assert len(public.get(f"/v1/arena/runs/{run.id}/receipts").json()["data"]) == 5
    assert api.get(f"/v1/chains/{run.chain_id}").json()["cost_micro_usd"] == 250
    assert MARKER in public.get("/v1/arena/suites/secret").text
    assert public.get(f"/v1/arena/compare?a={run.id}&b={house_run.id}").json()["p_value"] == 1
    assert portal.post("/arena/challenges/secret/copy").status_code == 302
    assert portal.get(f"/portal/reruns/{run.id}").status_code == 200
    assert api.post(f"{BOARD}/quote", CHOICE).json()["error"]["code"] == "seal_ended"


def test_rows_lose_their_rank_48_hours_after_the_time_until_the_reveal(account, later, public):
    publish_sealed(roster=["adder"])
    ran(account), run_pass()

    def ranks():
        [runners] = public.get(BOARD).json()["groups"][0]["standings"]
        [board] = public.get("/v1/arena/leaderboard").json()["suites"]
        return runners["rank"], runners["route_rank"], board["standings"][0]["rank"], board["seal"]["status"]

    later(days=11, hours=23)
    assert ranks() == (1, 1, 1, "sealed")
    later(hours=2)
    assert ranks() == (None, None, None, "overdue")
    page = public.get("/arena/challenges/secret").text
    assert "The reveal is overdue" in page
    assert "Under earlier rules" not in page
    reveal("secret")
    assert ranks() == (1, 1, 1, "revealed_late")


@pytest.mark.parametrize(
    ("table", "damage"), [(TaskList, {"canonical_tasks": "[]"}), (Policy, {"system": "?"})]
)
def test_damaged_text_is_not_revealed_until_the_original_mends_it(table, damage):
    until = publish_sealed(system="Be brief.").current.terms["seal"]["until"]
    table.objects.update(**damage)
    assert code_of(reveal, "secret") == "tasks_changed"
    publish_sealed(sealed_until=until, system="Be brief.")
    assert not reveal("secret").is_sealed


@pytest.mark.parametrize(("slug", "words"), [("sums", "has no seal"), ("nothing", "no suite")])
def test_only_a_sealed_suite_can_be_revealed(slug, words, capsys):
    publish_suite()
    with pytest.raises(SystemExit, match="2"):
        call_command("reveal", slug)
    assert words in capsys.readouterr().err


def test_a_rerun_waits_for_the_reveal(account, client_command, live_server):
    publish_sealed()
    rerun = ("rerun", live_server.url, ran(account).id, "--json")
    refused = client_command(*rerun)
    assert (refused.code, json.loads(refused.out)["error"]["code"]) == (2, "sealed")
    reveal("secret")
    assert json.loads(client_command(*rerun).out)["agreed"] == 4
