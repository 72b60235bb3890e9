import json
import re

import pytest
import requests
from django.test import Client
from playwright.sync_api import expect

from arena import passes
from arena.audit import remote
from arena.models import Policy, Run, TaskList
from catalogue.models import Model
from evals import models as evals
from evals.models import Skill
from tests.engine import Raw, add_up
from tests.evals.runs import wrong_on
from tests.factories import AccountFactory, ModelFactory, portal_for, publish_suite, run_pass, sums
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
