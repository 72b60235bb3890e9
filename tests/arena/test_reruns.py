import json
import re

import pytest
import requests
from django.test import Client
from playwright.sync_api import expect

from arena import passes
from arena.audit import remote
from arena.models import Policy, Run, TaskList
from catalogue.models import Engine, Model, Route
from evals import models as evals
from evals.models import Skill
from tests.engine import Raw, add_up, completion
from tests.evals.runs import wrong_on
from tests.factories import (
    AccountFactory,
    EngineFactory,
    ModelFactory,
    portal_for,
    publish_suite,
    run_pass,
    sums,
)
from tests.wallet import install_wallet


def asked(engine):
    bodies = sorted((seen.body for seen in engine.seen), key=str)
    engine.seen.clear()
    return bodies


@pytest.fixture
def published(model, house, engine):
    """Three of four, with the first task failed."""
    engine.reply = wrong_on(0)
    publish_suite(roster=["adder"], tasks=sums(4), system="Be brief.", max_tokens=20)
    return run_pass()[0]


@pytest.fixture
def rerun(client_command, live_server):
    return lambda run_id, *flags: client_command("rerun", live_server.url, run_id, *flags)


def press_rerun(portal, run, **changes):
    page = portal.get(f"/portal/reruns/{run.id}").text
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page))
    return portal.post(f"/portal/reruns/{run.id}", form | changes)


def result_page(portal, run, jobs, **changes):
    address = press_rerun(portal, run, **changes).url
    jobs.run()
    return portal.get(address).text


def concluded(done):
    found = json.loads(done.out)
    return found["conclusion"], found["difference_ci95_bps"], found["tasks_to_settle"]


def wrong_below(count):
    return lambda seen: "no" if int(seen.prompt.split()[2]) < count else add_up(seen)


def test_a_rerun_asks_what_the_run_asked_even_after_the_suite_was_edited(published, rerun, engine, api):
    originally = asked(engine)
    publish_suite(roster=["adder"], tasks=sums(2))
    done = rerun(published.id)
    assert (done.code, asked(engine)) == (0, originally)
    assert "4 of 4 verdicts agree" in done.out
    assert api.get("/v1/credit").json()["balance_micro_usd"] == 10_000_000 - 200


def test_differences_are_reported_task_by_task_and_are_no_fault(published, rerun, engine):
    ModelFactory(id="other")
    engine.reply = wrong_on(2)
    done = rerun(published.id, "--model", "other", "--json")
    found = json.loads(done.out)
    assert (done.code, found["agreed"], found["fixed"], found["broken"]) == (0, 2, [0], [2])
    assert found["tasks"][2] == {"index": 2, "published": True, "rerun": False}
    assert re.search(r"3 +pass +fail +What is 2", done.err)
    assert "used the model other" in done.err


def test_a_rerun_that_fails_exits_3_with_no_test_of_significance(published, rerun, engine):
    engine.reply = Raw(status=503)
    done = rerun(published.id, "--json")
    assert (done.code, json.loads(done.out)["compared"], json.loads(done.out)["p_value"]) == (3, 0, None)
    assert concluded(done) == (None, None, None)


def test_a_published_run_with_no_score_gives_no_conclusion(model, house, engine, rerun, portal, jobs):
    engine.reply = Raw(status=400)
    publish_suite(roster=["adder"])
    [failed] = run_pass()
    engine.reply = add_up
    done = rerun(failed.id, "--json")
    assert (done.code, concluded(done)) == (0, (None, None, None))
    for text in (done.err, result_page(portal, failed, jobs)):
        assert "No conclusion: the published run has no score." in text


def test_full_agreement_on_a_small_suite_is_inconclusive_and_says_what_it_would_take(
    published, rerun, portal, jobs
):
    done = rerun(published.id, "--json")
    assert (concluded(done), json.loads(done.out)["caveats"]) == (("inconclusive", [-4620, 4620], 54), [])
    for text in (done.err, result_page(portal, published, jobs)):
        assert "the runs agree on every task, but there are too few" in text
        assert "It would take 54 tasks to show that the scores are within 5 points" in text


@pytest.mark.parametrize(
    ("wrong_then", "wrong_now", "result", "headline", "span"),
    [
        (
            0,
            0,
            ("reproduced", [-448, 448], None),
            "Reproduced: ",
            "between 4.48 points below and 4.48 points above",
        ),
        (
            0,
            10,
            ("differs", [594, 2632], None),
            "Differs: the rerun scored 16.67 points lower",
            "5.94 to 26.32 points above",
        ),
        (
            10,
            0,
            ("differs", [-2632, -594], None),
            "Differs: the rerun scored 16.67 points higher",
            "5.94 to 26.32 points below",
        ),
    ],
)
def test_the_report_and_the_page_lead_with_the_conclusion_and_its_direction(
    model, house, engine, rerun, portal, jobs, wrong_then, wrong_now, result, headline, span
):
    engine.reply = wrong_below(wrong_then)
    publish_suite(roster=["adder"], tasks=sums(60))
    [run] = run_pass()
    engine.reply = wrong_below(wrong_now)
    assert concluded(rerun(run.id, "--json")) == result
    report, page = rerun(run.id).out, result_page(portal, run, jobs)
    assert report.lstrip().startswith(headline)
    assert re.search("<h2>(.*)</h2>", page)[1].startswith(headline)
    assert span in report
    assert span in page


def test_samples_count_as_shares_of_a_task(model, house, engine, rerun):
    def failing(times):
        left = {f"What is {n} + 1?": [None] * count for n, count in enumerate(times)}
        return lambda seen: "no" if left[seen.prompt] and not left[seen.prompt].pop() else add_up(seen)

    Engine.objects.update(concurrency=1)
    engine.reply = failing([0, 2, 1])
    publish_suite(roster=["adder"], samples=3)
    [run] = run_pass()
    engine.reply = failing([2, 1, 1])  # two thirds of a task lost, and a third gained
    assert concluded(rerun(run.id, "--json"))[:2] == ("inconclusive", [-6098, 7432])


def test_another_models_rerun_is_no_verdict_on_the_published_score(published, rerun, engine, portal, jobs):
    ModelFactory(id="other")
    done = rerun(published.id, "--model", "other", "--json")
    assert json.loads(done.out)["same_model"] is False
    for text in (done.err, result_page(portal, published, jobs, model="other")):
        assert "Another model: " in text
        assert "says nothing of whether the published score is true" in text
        assert "Inconclusive: " not in text


@pytest.mark.parametrize(
    ("change", "now", "is_same_model"),
    [
        ({"upstream_model": "adder-2"}, "adder-2 on the engine loopback", False),
        ({"engine": "second"}, "adder on the engine second", True),
    ],
)
def test_a_changed_route_is_told_before_and_after(
    published, rerun, engine, portal, jobs, change, now, is_same_model
):
    choose = f"/portal/reruns/{published.id}"
    assert "has changed" not in portal.get(choose).text
    EngineFactory(id="second", base_url=engine.url)
    Route.objects.update(**change)
    warning = (
        "The route of adder has changed since the published run: it was adder on the engine loopback, "
        f"and the publishing site now uses {now}."
    )
    done = rerun(published.id, "--json")
    assert (json.loads(done.out)["caveats"], json.loads(done.out)["same_model"]) == ([warning], is_same_model)
    assert done.err.index(warning) < done.err.index("Running Rerun of")
    assert warning in portal.get(choose).text
    assert warning in result_page(portal, published, jobs)


def test_a_server_of_ones_own_and_the_publishing_site_are_each_compared_with_the_contract(
    published, client_command, live_server
):
    ModelFactory(id="mine").routes.update(upstream_model="maker/adder")
    Route.objects.filter(model="adder").update(upstream_model="adder-2")
    site = live_server.url.replace("localhost", "127.0.0.1")  # so that it is taken for another deployment
    found = json.loads(client_command("rerun", site, published.id, "--model", "mine", "--json").out)
    assert found["same_model"] is True
    assert "the publishing site now uses adder-2" in found["caveats"][0]
    assert found["caveats"][1].startswith("The rerun's route is maker/adder on the engine loopback, and")


def test_the_published_model_under_another_id_is_sent_its_parameters(
    model, house, engine, rerun, portal, jobs
):
    Model.objects.update(parameters={"verbosity": "low"})
    publish_suite(roster=["adder"])
    [run] = run_pass()
    originally = asked(engine)
    ModelFactory(id="mine").routes.update(upstream_model="adder")
    assert json.loads(rerun(run.id, "--model", "mine", "--json").out)["caveats"] == []
    assert asked(engine) == originally
    assert "3 of 3 verdicts agree" in result_page(portal, run, jobs, model="mine")
    assert asked(engine) == originally


def test_a_past_rerun_keeps_its_conclusion_when_the_route_changes_later(published, portal, jobs):
    address = press_rerun(portal, published).url
    jobs.run()
    Route.objects.update(upstream_model="genius")
    page = portal.get(address).text
    assert ("Inconclusive:" in page, "Another route" in page) == (True, False)


def test_a_model_that_is_chosen_after_the_quote_is_quoted_and_not_run(published, portal, jobs):
    ModelFactory(id="other")
    for button in ({}, {"show": ""}):
        sent = {"chosen": "other", "model": "adder", "ceiling_micro_usd": 10**9} | button
        assert "Rerun with Other" in portal.post(f"/portal/reruns/{published.id}", sent).text
    assert jobs == []


def test_a_new_version_behind_the_same_route_is_a_caveat(published, rerun, engine, portal, jobs):
    engine.reply = lambda seen: completion(add_up(seen), model="served-2")
    caveat = "The engine called the model served-2 in the rerun, and served in the published run."
    assert json.loads(rerun(published.id, "--json").out)["caveats"] == [caveat]
    assert caveat in result_page(portal, published, jobs)


def test_a_server_keeps_the_cost_limit_and_chooses_what_its_models_are_sent(published, rerun):
    for flags, cause in [(("--max-cost-usd", "0.000001"), "cost limit"), (("--omit", "seed"), "--omit")]:
        done = rerun(published.id, *flags)
        assert (done.code, cause in done.err, evals.Run.objects.count()) == (2, True, 0)


def test_the_token_is_never_sent_with_a_public_read(published, rerun, monkeypatch):
    sent, send = [], requests.adapters.HTTPAdapter.send

    def record(adapter, request, *arguments, **options):
        sent.append(("/v1/arena/" in request.url, "authorization" in request.headers))
        return send(adapter, request, *arguments, **options)

    monkeypatch.setattr(remote.HTTPAdapter, "send", record)
    assert rerun(published.id).code == 0
    assert set(sent) == {(True, False), (False, True)}


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [
        (lambda run: TaskList.objects.update(canonical_tasks=json.dumps(sums(1), separators=",:")), "hash"),
        (lambda run: Policy.objects.update(system="The answers are 1, 2, 3, 4."), "system text"),
        (lambda run: Policy.objects.update(text=run.policy.text.replace(":20,", ":21,")), "policy"),
        (lambda run: Run.objects.update(contract=run.contract.replace(":20,", ":21,")), "contract_sha256"),
        (lambda run: Run.objects.update(passed=4), "passed is 4 and should be 3"),
    ],
    ids=["tasks", "system", "policy", "contract", "score"],
)
def test_a_run_that_does_not_fit_its_hashes_is_refused_before_spending(published, rerun, tamper, cause):
    tamper(published)
    done = rerun(published.id)
    assert (done.code, evals.Run.objects.count()) == (2, 0)
    assert cause in done.err


def test_an_unknown_or_open_run_or_an_unknown_model_exits_2(published, rerun, portal):
    [still_open] = passes.start((), ())[1]
    for arguments, cause in [
        (["run_unknown"], "has no public run"),
        (["../leaderboard"], "RUN_ID"),
        ([still_open.id], "still open"),
        ([published.id, "--model", "missing"], "Choose one with --model"),
    ]:
        done = rerun(*arguments)
        assert (done.code, cause in done.err) == (2, True)
    assert portal.get(f"/portal/reruns/{still_open.id}").status_code == 409


def test_a_challenge_run_is_rerun_with_its_skill_until_that_is_withdrawn(
    model, house, engine, api, jobs, rerun, portal
):
    publish_suite(system="The suite's own.", challenge={"mode": "open"})
    choice = {"model": "adder", "payer": "credits", "skill": "Add with care."}
    choice["contract_sha256"] = api.post("/v1/arena/challenges/sums/quote", choice).json()["contract_sha256"]
    run = Run.objects.get(pk=api.post("/v1/arena/challenges/sums/runs", choice).json()["run_id"])
    jobs.run()
    originally = asked(engine)
    assert (rerun(run.id).code, asked(engine)) == (0, originally)
    press_rerun(portal, run)
    jobs.run()
    assert asked(engine) == originally
    Skill.objects.update(text="", withdrawn=True)
    assert "withdrawn" in rerun(run.id).err
    assert portal.get(f"/portal/reruns/{run.id}").status_code == 409


def test_the_portal_starts_one_rerun_for_a_double_click_and_shows_it_to_its_owner_only(
    published, portal, engine, jobs
):
    engine.reply = add_up
    address = press_rerun(portal, published).url
    assert press_rerun(portal, published).url == address
    assert "0 of 4 scored" in portal.get(address).text
    jobs.run()
    assert "3 of 4 verdicts agree" in portal.get(address).text
    assert address in portal.get(f"/portal/reruns/{published.id}").text
    outsider = Client()
    assert outsider.get(address).url.startswith("/portal/sign-in")
    outsider.force_login(AccountFactory())
    assert outsider.get(address).status_code == 404
    assert address not in outsider.get(f"/portal/reruns/{published.id}").text


@pytest.mark.parametrize(
    ("changes", "status"),
    [({"ceiling_micro_usd": "1"}, 409), ({"ceiling_micro_usd": ""}, 400), ({"model": "a\0"}, 400)],
)
def test_the_portal_starts_nothing_but_what_it_showed(published, portal, changes, status):
    assert press_rerun(portal, published, **changes).status_code == status
    assert not evals.Suite.objects.exists()


def test_the_portal_starts_no_rerun_whose_first_task_the_credit_does_not_cover(published):
    assert press_rerun(portal_for(AccountFactory(credit=1)), published).status_code == 402
    assert not evals.Run.objects.exists()


def test_a_run_of_an_edited_copy_is_not_shown_as_a_rerun(published, portal, api, jobs):
    press_rerun(portal, published)
    jobs.run()
    path = f"/v1/evals/{evals.Suite.objects.get().id}"
    api.put(path, api.get(path).json() | {"system": "A hint."})
    edited = api.post(f"{path}/run").json()["run_id"]
    assert portal.get(f"/portal/reruns/{published.id}/{edited}").status_code == 404


@pytest.mark.services
def test_a_new_reader_signs_in_from_the_run_page_and_reruns_it(published, live_server, page, jobs):
    install_wallet(page)
    page.goto(f"{live_server.url}/arena/runs/{published.id}")
    page.get_by_role("link", name="Rerun this").click()
    page.get_by_role("button", name="Sign in with a wallet").click()
    page.get_by_role("button", name="Rerun with Adder").click()
    expect(page.get_by_role("alert")).to_contain_text("your credit does not cover")
    Model.objects.update(prompt_price=0, completion_price=0)
    page.get_by_role("button", name="Rerun with Adder").click()
    expect(page.get_by_text("0 of 4 scored")).to_be_visible()
    jobs.run()
    expect(page.get_by_text("4 of 4 verdicts agree")).to_be_visible(timeout=60_000)
