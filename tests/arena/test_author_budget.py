"""All of one author's challenges together cost the house no more than SABLE_AUTHOR_BUDGET_USD."""

import json

import pytest
from django.core.management import call_command

from arena import passes
from arena.models import Run, Suite
from tests.admin.browsing import Visitor, errors, upload
from tests.admin.conftest import author, operator  # noqa: F401
from tests.arena.challenge_helpers import JUDGED, add_judge, balance, refusal, run, start
from tests.arena.seals.scenes import in_days
from tests.arena.test_challenge_races import at_once
from tests.factories import ModelFactory, publish_suite, sums

# ruff: noqa: F811
pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]

ADD = "/admin/arena/suite/add/"
SPONSORED = {"tasks": json.dumps(sums(3)), "mode": "open", "payer": "sponsored"}
RUN_COST = 150


def add(who, slug, usd, **more):
    return errors(who.submit(ADD, SPONSORED | more, slug=slug, sponsor_budget_usd=usd))


def edit(who, slug, **changes):
    return errors(who.submit(f"/admin/arena/suite/{Suite.objects.get(slug=slug).pk}/change/", **changes))


def budgets():
    return dict(Suite.objects.values_list("slug", "sponsor_budget_micro_usd"))


def test_an_authors_budgets_add_up_to_fifty_dollars_at_most(author):
    assert "may cost the house $50.00" in add(author, "a", "50.000001")["sponsor_budget_usd"]
    assert add(author, "a", "30") == {}
    assert "leaves $20.00" in add(author, "b", "21")["sponsor_budget_usd"]
    rules = {"mode": "open", "payer": "sponsored", "sponsor_budget_usd": "21"}
    file = upload("b.json", json.dumps({"slug": "b", "tasks": sums(1), "challenge": rules}))
    assert list(errors(author.submit(ADD, file=file))) == ["sponsor_budget_usd"]
    assert add(author, "b", "20") == {}
    assert list(edit(author, "a", sponsor_budget_usd="31", max_tokens="9")) == ["sponsor_budget_usd"]
    assert edit(author, "b", sponsor_budget_usd="5") == edit(author, "a", sponsor_budget_usd="45") == {}
    assert budgets() == {"a": 45_000_000, "b": 5_000_000}


def test_what_was_spent_or_is_reserved_stays_counted(author, operator, api, jobs):
    add(author, "sums", "50")
    start(api, payer="sponsor")
    assert edit(author, "sums", sponsor_budget_usd="", payer="either") == {}
    assert list(add(author, "next", "49.99985")) == ["sponsor_budget_usd"]
    jobs.run()
    edit(operator, "sums", mode="")
    assert "leaves $49.99985" in add(author, "next", "50")["sponsor_budget_usd"]
    assert add(author, "next", "49.99985") == {}


def test_a_challenge_that_takes_no_more_runs_gives_back_the_rest_of_its_budget(author, operator):
    add(author, "closed", "20")
    preview = author.submit(ADD, SPONSORED, slug="sealed", sponsor_budget_usd="30", sealed_until=in_days(2))
    author.send_again(preview)
    edit(operator, "closed", mode="")
    assert "leaves $20.00" in add(author, "next", "50", tasks=json.dumps(sums(1)))["sponsor_budget_usd"]
    call_command("reveal", "sealed")
    assert add(author, "next", "50") == {}


def test_the_judge_needs_a_budget_too_and_keeps_within_it(author, api, settings, engine):
    settings.SABLE_AUTHOR_BUDGET_MICRO_USD = 1
    add_judge()
    judged = {"tasks": json.dumps(JUDGED), "payer": "either"}
    for usd in ("", "1"):
        assert list(add(author, "sums", usd, **judged)) == ["sponsor_budget_usd"]
    assert add(author, "sums", "0.000001", **judged) == {}
    assert (refusal(start(api)), len(engine.seen)) == ((402, "budget_exhausted"), 0)


def test_requests_at_once_cannot_share_the_same_dollars(author):
    tabs = [(Visitor(author.account), slug) for slug in "abcd"]
    forms = [
        (tab, tab.form(ADD) | SPONSORED | {"slug": slug, "sponsor_budget_usd": "20"}) for tab, slug in tabs
    ]
    answers = at_once(lambda each: each[0].post(ADD, each[1], follow=True), forms)
    assert sum("leaves $10.00" in answer.text for answer in answers) == 2
    assert list(budgets().values()) == [20_000_000] * 2


def test_an_operator_is_unbound_and_a_budget_over_the_bound_still_runs_but_cannot_grow(
    author, operator, api, jobs
):
    assert add(operator, "sums", "500", author=author.account.pk) == {}
    assert edit(author, "sums", name="Renamed", max_tokens="20") == {}
    assert run(api, jobs, payer="sponsor")["status"] == "completed"
    assert list(edit(author, "sums", sponsor_budget_usd="501")) == ["sponsor_budget_usd"]
    assert edit(author, "sums", sponsor_budget_usd="400") == add(author, "free", "", payer="either") == {}
    assert list(add(author, "next", "1")) == ["sponsor_budget_usd"]


def test_passes_of_an_authors_new_version_count_until_an_operator_accepts_it(
    author, operator, house, settings, capsys
):
    ModelFactory(id="other")
    publish_suite(roster=["adder", "other"], challenge={"mode": "open"})
    Suite.objects.update(author=author.account)
    settings.SABLE_AUTHOR_BUDGET_MICRO_USD = 0
    edit(author, "sums", name="Renamed")
    call_command("arena_pass")
    edit(author, "sums", max_tokens="4000")
    settings.SABLE_AUTHOR_BUDGET_MICRO_USD = 10**6
    settings.SABLE_AUTHOR_BUDGET_MICRO_USD = passes.propose(models=["adder"]).ceiling_micro_usd
    for code in ("3", "2"):  # the first pass has room for one model, and the second for none
        with pytest.raises(SystemExit, match=code):
            call_command("arena_pass")
        assert "Skipped other on sums: Its author published" in capsys.readouterr().err
    assert balance(house) == 10_000_000 - 3 * RUN_COST
    edit(operator, "sums")
    call_command("arena_pass")
    assert (Run.objects.count(), Suite.objects.get().sponsor_used_micro_usd) == (5, 0)


def test_a_pass_and_a_budget_cannot_share_the_same_dollars(author, monkeypatch):
    add(author, "sums", "1")
    Suite.objects.get().roster.add("adder")
    propose = passes.propose

    def overtaken(*arguments):
        proposal = propose(*arguments)
        edit(author, "sums", sponsor_budget_usd="50")
        return proposal

    monkeypatch.setattr(passes, "propose", overtaken)
    with pytest.raises(SystemExit, match="2"):
        call_command("arena_pass")
    assert not Run.objects.exists()
