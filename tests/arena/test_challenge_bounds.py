"""What one runner or one author can take up."""

import json
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.db.models import ProtectedError
from django.utils import timezone

from arena.models import Policy, Run, Suite, TaskList
from catalogue.models import Model
from evals.models import Skill
from receipts.log import store
from tests.admin.browsing import Visitor, upload
from tests.arena.challenge_helpers import (
    API,
    PAGE,
    budget_used,
    new_runner,
    publish_challenge,
    quoted,
    refusal,
    run,
    start,
)
from tests.arena.test_challenge_races import at_once
from tests.factories import AccountFactory, ApiClient, ModelFactory, portal_for, publish_suite, sums

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]


@pytest.fixture
def allow(settings):
    def allow(**bounds):
        settings.SABLE_ALLOWANCES = settings.SABLE_ALLOWANCES | {name: (n, n) for name, n in bounds.items()}

    return allow


@pytest.fixture
def author(db):
    account = AccountFactory(is_staff=True)
    account.groups.add(Group.objects.get(name="authors"))
    return Visitor(account)


def press_start(portal, api, **choice):
    return portal.post(
        f"{PAGE}/start", quoted(api, **choice) | {"policy_version": 1, "log_size": store.size()}
    )


def suite_file(slug, kib=0):
    tasks = [task | {"prompt": "x" * 1024 + task["prompt"]} for task in sums(kib or 1)]
    return upload("suite.json", json.dumps({"slug": slug, "tasks": tasks, "challenge": {"mode": "open"}}))


def add(author, slug, kib=0):
    return author.submit("/admin/arena/suite/add/", file=suite_file(slug, kib))


def edit(author, **changes):
    return author.submit(f"/admin/arena/suite/{Suite.objects.get().pk}/change/", **changes)


def test_a_runner_with_too_many_open_runs_reads_so_on_the_card_until_one_ends(allow, api, portal, jobs):
    allow(OPEN_RUNS=1)
    publish_challenge("open")
    start(api, model=ModelFactory().id)
    choice = {"model": "adder", "payer": "credits"}
    assert [each["code"] for each in api.post(f"{API}/quote", choice).json()["obstacles"]] == [
        "too_many_runs"
    ]
    card = portal.post(f"{PAGE}/run", choice).text
    assert "You have 1 runs open, and may have 1 at once." in card
    assert '<button class="primary" disabled>' in card
    for refused in (start(api), press_start(portal, api)):
        assert (refused.status_code, refused["Retry-After"]) == (429, "30")
    jobs.run()
    assert start(api).status_code == 202


def test_a_sponsored_run_counts_against_its_runner_and_not_its_author_or_the_house(allow, api, author, house):
    allow(OPEN_RUNS=1)
    publish_challenge("open", payer="sponsored")
    Suite.objects.update(author=author.account)
    assert [start(each, payer="sponsor").status_code for each in (api, new_runner())] == [202, 202]
    assert (house.chains.count(), author.account.chains.count()) == (0, 0)
    assert refusal(start(api, model=ModelFactory().id, payer="sponsor")) == (429, "too_many_runs")
    assert start(ApiClient(author.account), payer="sponsor").status_code == 202


def test_the_daily_limit_says_how_long_it_is_until_midnight(api, portal, monkeypatch):
    publish_challenge(runs_per_day=0)
    late = timezone.now().replace(hour=23, minute=0, second=0, microsecond=0)
    monkeypatch.setattr(timezone, "now", lambda: late)
    assert refusal(start(api)) == (429, "daily_limit")
    assert [each["Retry-After"] for each in (start(api), press_start(portal, api))] == ["3600"] * 2


def test_nothing_that_can_be_deleted_or_published_resets_the_days_runs_or_the_budget(api, jobs):
    publish_challenge(payer="sponsored", runs_per_day=1)
    run(api, jobs, payer="sponsor", skill="Add.")
    spent, entry = budget_used(), Run.objects.get()
    for kept in (entry.suite, entry.policy, entry.chain, entry.skill, entry.runner):
        with pytest.raises(ProtectedError):
            kept.delete()
    operator = Visitor(AccountFactory(is_staff=True, is_superuser=True))
    for row in (f"run/{entry.pk}", f"suite/{entry.suite_id}"):
        assert operator.post(f"/admin/arena/{row}/delete/", {"post": "yes"}).status_code == 403
    Skill.objects.update(text="", withdrawn=True)
    Model.objects.all().delete()
    ModelFactory(id="adder")
    publish_suite()  # closes the challenge
    publish_challenge(payer="sponsored", runs_per_day=1, tasks=sums(2))
    assert refusal(start(api, payer="sponsor")) == (429, "daily_limit")
    assert budget_used() == spent > 0


def test_a_runners_entries_a_day_are_bounded_over_all_challenges(allow, account, api):
    allow(ENTRIES_A_DAY=2)
    choice, requests = {"model": "adder", "payer": "credits"}, []
    for slug in "abcde":
        publish_suite(slug=slug, challenge={"mode": "open"})
        path = f"/v1/arena/challenges/{slug}"
        seen = {"contract_sha256": api.post(f"{path}/quote", choice).json()["contract_sha256"]}
        requests.append((ApiClient(account), f"{path}/runs", choice | seen))
    answers = at_once(lambda request: request[0].post(*request[1:]), requests)
    assert sorted(answer.status_code for answer in answers) == [202, 202, 429, 429, 429]
    refused, (_, path, body) = next(
        pair for pair in zip(answers, requests, strict=True) if pair[0].status_code == 429
    )
    assert "allows 2 a day over all its challenges" in refused.json()["error"]["message"]
    assert "You have 0 runs left today" in portal_for(account).get("/arena/challenges/a/run").text
    Run.objects.update(ran_at=timezone.now() - timedelta(days=1))
    assert api.post(path, body).status_code == 202


def test_a_copy_past_the_quota_says_so_and_keeps_the_skill(allow, portal):
    publish_challenge()
    allow(STORAGE_MIB=0)
    form = {"model": "adder", "payer": "credits", "skill": "Carry the one."}
    page = portal.post(f"{PAGE}/copy", form, follow=True).text
    assert ("to make room" in page, "Carry the one.</textarea>" in page) == (True, True)


def test_an_author_has_a_bounded_number_of_challenges_and_may_still_edit_them(allow, author):
    allow(CHALLENGES=1)
    assert add(author, "first").status_code == 200
    refused = add(author, "second")
    assert ("may have 1." in refused.text, "Keep using" in refused.text) == (True, True)
    assert edit(author, max_tokens="9").status_code == 200
    assert Suite.objects.get().current.version == 2


def test_every_version_of_a_challenge_counts_against_its_authors_storage(allow, author):
    allow(STORAGE_MIB=1)
    add(author, "sums", kib=600)
    assert edit(author, max_tokens="9").status_code == 200  # the tasks are shared with the first version
    log_size = store.size()
    refused = edit(author, file=suite_file("sums", kib=601))
    assert ("may take 1 MiB" in refused.text, "Keep using" in refused.text) == (True, True)
    assert (Policy.objects.count(), TaskList.objects.count(), store.size()) == (2, 1, log_size)


def test_a_challenge_from_before_the_bounds_is_still_renamed_and_run(allow, author, api, jobs):
    add(author, "sums")
    allow(STORAGE_MIB=0, CHALLENGES=0)
    edit(author, name="Renamed")
    assert Suite.objects.get().name == "Renamed"
    assert run(api, jobs)["status"] == "completed"
