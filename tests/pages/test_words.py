"""Pages use plain words and names, count from 1, and keep their decimals even."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from arena import passes
from arena.reruns import local
from arena.seals.reveals import reveal
from evals.models import Run
from evals.results.statistics import p_in_words
from evals.runs import lifecycle
from receipts import chains
from receipts.formats import Payer
from receipts.models import LedgerEntry, Receipt, Share
from sable.errors import ErrorClass
from sable.money import column_usd
from sable.pages.wording import in_words
from sable.templatetags.formats import percent, short_percent
from tests.arena.audit.staging import OPEN, enter
from tests.arena.challenge_helpers import PAGE
from tests.arena.page_scenes import scored_run
from tests.arena.seals.scenes import publish_sealed, ran
from tests.engine import add_up, completion
from tests.evals.runs import ASYNC, create, portal_path, run, wrong_on
from tests.factories import AccountFactory, finish, portal_for, publish_suite, run_pass, sums
from tests.guards import guards_lifted
from tests.pages.reading import link, words

pytestmark = pytest.mark.usefixtures("model", "house")

CODES = "|".join([*(code for code in ErrorClass if code != "cancelled"), "runner_key", "content_filter"])
LEDGERS = ("/portal/credit", "/portal/receipts")
ADMIN_LEDGERS = ("/admin/receipts/ledgerentry/", "/admin/receipts/receipt/")


@pytest.fixture
def operator(db):
    return portal_for(AccountFactory(is_staff=True, is_superuser=True))


def pages_of_runs_that_ended(error_class, api, portal, operator, engine):
    """A private run, a rerun, a run of the house and a runner's, with each page that heads one of them."""
    published = scored_run(engine, challenge=OPEN)
    run(api, suite := create(api))
    private = Run.objects.get(pk=api.post(f"{suite}/run", headers=ASYNC).json()["run_id"])
    rerun = local.start(api.account, local.published_from(published), "adder", 10**6)
    [of_house], mine = passes.start((), ())[1], enter(published.suite, api.account, payer=Payer.RUNNER_KEY)
    for each in (private, rerun, of_house, mine):
        chains.record_failure(each.chain_id, error_class)
    (
        lifecycle.cancel(private),
        lifecycle.cancel(rerun),
        finish(of_house),
        finish(mine),
    )  # the first failure stands
    paths = (
        *("/portal/evals", portal_path(suite), private.get_absolute_url()),
        *("/arena/runs", "/arena/suites/sums", PAGE, f"/arena/runs/{of_house.id}", f"/arena/runs/{mine.id}"),
        reverse("rerun-choose", args=[published.id]),
    )
    others = (
        reverse("rerun-compare", args=[published.id, rerun.id]),
        link(portal.get(portal_path(suite)), "Compare"),
    )
    records = ("/admin/arena/run/", f"/admin/arena/run/{mine.id.replace('_', '_5F')}/change/")
    return {path: portal.get(path) for path in (*paths, *others)} | {
        path: operator.get(path) for path in records
    }


def test_a_cancelled_run_is_never_called_failed(api, portal, operator, engine):
    for path, page in pages_of_runs_that_ended(ErrorClass.CANCELLED, api, portal, operator, engine).items():
        shown = re.sub("failed or (was |were )?cancelled", "", words(page))  # counts and legends have both
        assert "cancelled" in shown, path
        assert not re.search(
            r"badge failed|>failed\b(?! or| and)|: failed", page.text.replace("✗ failed", "")
        ), path
    assert {each["status"] for each in api.get("/v1/arena/runs").json()["data"]} == {"completed", "failed"}
    counts = [
        operator.get("/admin/arena/run/", {"status": each}).context["cl"].result_count
        for each in ("failed", "cancelled")
    ]
    assert counts == [0, 2]


@pytest.mark.parametrize("error_class", [ErrorClass.UPSTREAM_AUTH, ErrorClass.JUDGE_ERROR])
def test_no_page_shows_an_error_code(error_class, api, portal, operator, engine):
    pages = pages_of_runs_that_ended(error_class, api, portal, operator, engine)
    assert {path: found for path, page in pages.items() if (found := re.findall(CODES, words(page)))} == {}
    assert f"failed: {error_class.label}" in words(pages["/arena/runs"])


def test_every_error_class_and_payer_has_words():
    assert not any("_" in each.label for each in ErrorClass)
    assert all(in_words(payer, "payer") != payer for payer in Payer)


def test_a_receipt_says_in_words_how_its_answer_ended_and_why_it_is_not_valid(api, portal, engine):
    engine.reply = lambda seen: completion(add_up(seen), finish_reason="length")
    path = f"/receipts/{run(api, create(api, 1))['results'][0]['request_id']}"
    assert "Finish The answer reached the token limit, after" in words(portal.get(path))
    with guards_lifted():
        Receipt.objects.update(signature="A" * 86)
    assert "The signature does not match the stored text. Trust nothing" in words(portal.get(path))


def test_a_receipt_counts_from_one_and_its_signed_text_from_zero(api, portal, public, engine):
    engine.reply = wrong_on(13)
    run(api, create(api, 14, samples=2))
    receipt = Receipt.objects.get(task_index=27)
    page = portal.get(path := f"/receipts/{receipt.request_id}")
    for expected in (
        "Run Sums, run 1",
        "Case 14, sample 2 of 2",
        "Failed on assertion 1 ",
        f"Receipt {receipt.seq + 1} of the chain",
    ):
        assert expected in words(page)
    assert "&quot;index&quot;:27" in page.text
    Share.objects.create(receipt=receipt)
    assert "Run A private run" in words(public.get(path))
    assert "Answer 28 of the run" in words(public.get(path))
    assert "Sums" not in public.get(path).text


def test_a_public_receipt_names_its_run_and_task(public):
    publish_suite(roster=["adder"], tasks=sums(14))
    [published] = run_pass()
    page = public.get(f"/receipts/{Receipt.objects.get(task_index=13).request_id}")
    assert link(page, "adder on Sums") == f"/arena/runs/{published.id}"
    assert "Task 14" in words(page)
    assert not re.search(r"(?i)index (in the run )?13", words(page))


def test_ledgers_name_and_link_each_charges_run(account, api, portal, operator):
    private = Run.objects.get(pk=run(api, suite := create(api, name="Plans"))["run_id"])
    entered = finish(enter(publish_suite(challenge=OPEN), account))
    api.post("/v1/chat/completions", {"model": "adder", "messages": [{"role": "user", "content": "1 + 1"}]})
    for page in map(portal.get, LEDGERS):
        assert link(page, "Plans, run 1") == private.get_absolute_url()
        assert link(page, "adder on Sums") == f"/arena/runs/{entered.id}"
        assert " Chat " in words(page)
    entry = LedgerEntry.objects.get(request_id=private.chain.receipts.first().request_id)
    for page in map(operator.get, (*ADMIN_LEDGERS, f"{ADMIN_LEDGERS[0]}{entry.pk}/change/")):
        assert "Plans" not in page.text
        assert operator.get(link(page, "A private run")).context["cl"].result_count == 3
    for page in map(operator.get, (*ADMIN_LEDGERS, "/admin/receipts/logentry/")):
        assert link(page, "adder on Sums") == f"/arena/runs/{entered.id}"
    api.delete(suite)
    assert all("A private run" in words(portal.get(path)) for path in LEDGERS)


def test_ledgers_take_as_many_queries_for_many_runs_as_for_few(account, api, portal, operator):
    def counts():
        run(api, create(api, 2))
        finish(enter(suite, account))
        for reader, paths in ((portal, LEDGERS), (operator, (*ADMIN_LEDGERS, "/admin/receipts/logentry/"))):
            for path in paths:
                with CaptureQueriesContext(connection) as captured:
                    reader.get(path)
                yield len(captured)

    suite = publish_suite(challenge=OPEN)
    assert list(counts()) == list(counts())


def test_a_ledger_ties_no_charge_to_a_sealed_run(account, house):
    publish_sealed(tasks=sums(3))
    sealed, portal = ran(account), portal_for(house)
    for page in map(portal.get, LEDGERS):
        assert "A run under a seal" in words(page)
        assert sealed.id not in page.text
    reveal("secret")
    assert all(link(portal.get(path), "adder on Secret").endswith(sealed.id) for path in LEDGERS)


def test_lists_have_names_in_place_of_ids(account, public, operator):
    entered = finish(enter(publish_suite(name="Small sums", challenge=OPEN), account))
    listed = words(public.get("/arena/runs", {"runner": account.runner_id}))
    assert f"Every run, by {account.username}" in listed
    assert "Small sums v1" in listed
    assert "Small sums v1" in words(public.get("/arena/compare", {"a": entered.id, "b": entered.id}))
    assert "adder on Small sums" in words(operator.get("/admin/arena/run/"))
    assert "Small sums, version 1" in words(operator.get("/admin/arena/policy/"))


def test_scores_and_costs_have_even_decimals():
    assert [percent(bps) for bps in (0, 5000, 6666, 10_000)] == ["0.00%", "50.00%", "66.66%", "100.00%"]
    assert [short_percent(bps) for bps in (0, 1500, 1250)] == ["0%", "15%", "12.50%"]
    assert [column_usd(amount) for amount in (0, -150, 10**7)] == ["$0.000000", "-$0.000150", "$10.000000"]


@pytest.mark.parametrize(
    ("p", "shown"),
    [
        (1, "p = 1.000"),
        (0.5, "p = 0.500"),
        (0.0504, "p = 0.050"),
        (0.0496, "p = 0.049"),
        (0.0009, "p < 0.001"),
    ],
)
def test_a_p_value_has_three_decimals_and_stays_on_its_side_of_significance(p, shown):
    assert p_in_words(p) == shown


def test_every_amount_in_a_table_has_six_decimals(account, api, portal, operator, engine):
    scored_run(engine)
    run(api, suite := create(api))
    pages = [*map(portal.get, (*LEDGERS, "/", "/arena/runs", portal_path(suite)))]
    pages += map(operator.get, (*ADMIN_LEDGERS, "/admin/arena/run/", "/admin/arena/pass/start/"))
    for page in pages:
        cells = " ".join(re.findall(r"<td.*?</td>", page.text))
        assert set(map(len, re.findall(r"\$\d+\.(\d+)", cells))) == {6}, page.request["PATH_INFO"]
