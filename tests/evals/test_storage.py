"""The quota of stored bytes."""

import json
from functools import partial

import pytest

from evals.models import SavedSkill, Suite
from evals.suites import storage
from receipts.ledger.balances import add_credit
from sable.limits import KIB, MIB
from tests.evals.html_forms import Form
from tests.evals.races import meet_after, together
from tests.evals.runs import allow, create, portal_path, run, suite_body
from tests.evals.test_portal_uploads import upload
from tests.factories import AccountFactory, ApiClient, ModelFactory, portal_for, publish_suite

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model")]

REFUSAL = "Delete a suite or a skill to make room. A deleted suite counts until its runs have stopped."


def bulky(kib, letter="x"):
    """Cases with this many KiB of text, if the letter is one byte."""
    case = {"input": letter * (100 * KIB), "assertions": [{"type": "min_length", "value": 1}]}
    return [case] * (kib // 100)


def used(account):
    return storage.use_of(account).used_bytes


@pytest.fixture(autouse=True)
def one_mib(settings):
    allow(settings, STORAGE_MIB=1)


def test_the_refusal_gives_the_quota_and_what_is_used_and_credit_raises_it(settings):
    settings.SABLE_ALLOWANCES |= {"STORAGE_MIB": (2, 1)}
    api = ApiClient(AccountFactory(credit=0))
    create(api, bulky(600))
    refused = api.post("/v1/evals", suite_body(bulky(500)))
    assert (refused.status_code, refused.json()["error"]["code"]) == (409, "storage_full")
    assert refused.json()["error"]["message"] == (
        "Your suites and skills take 606 KiB of your quota of 1 MiB. This needs 505 KiB more. "
        f"{REFUSAL} An account that has had credit is allowed more."
    )
    assert Suite.objects.count() == 1
    create(ApiClient(AccountFactory(credit=0)), bulky(500))
    add_credit(api.account, 1)
    create(api, bulky(500))


def test_an_operator_has_no_quota_and_is_shown_none(db):
    operator = AccountFactory(is_superuser=True)
    create(ApiClient(operator), bulky(1200))
    assert "quota" not in portal_for(operator).get("/portal/evals").text


@pytest.mark.parametrize(
    "body",
    [
        suite_body(bulky(600, "é")),
        suite_body(bulky(600), variants=[{"name": "own", "cases": bulky(600, "y")}]),
        suite_body(system="x" * (30 * KIB), variants=[{"name": str(n)} for n in range(40)]),
        suite_body([{"input": "x", "assertions": [{"type": "contains", "value": "x"}]}] * 6000),
    ],
    ids=["bytes and not characters", "a variant's cases", "each variant's settings", "tiny cases"],
)
def test_every_part_of_a_suite_counts(api, body):
    assert api.post("/v1/evals", body).json()["error"]["code"] == "storage_full"


def test_many_tiny_suites_fill_the_quota(api):
    create(api, bulky(900))
    codes = [api.post("/v1/evals", suite_body(1)).status_code for _ in range(30)]
    assert codes == [201] * 28 + [409] * 2


def test_a_revision_counts_while_a_run_keeps_it_and_deleting_frees_it_all(api, account):
    suite = create(api, bulky(400))
    one = used(account)
    api.put(suite, suite_body(bulky(400, "a")))
    assert used(account) == one
    run(api, suite)
    api.put(suite, suite_body(bulky(400, "b")))
    assert used(account) == 2 * one
    run(api, suite)
    refused = api.put(suite, suite_body(bulky(400, "c")))
    assert "since earlier runs keep the cases and settings" in refused.json()["error"]["message"]
    assert api.get(suite).json()["cases"][0]["input"][0] == "b"
    api.delete(suite)
    assert used(account) == 0


def test_every_way_to_store_more_is_refused_in_plain_words(api, portal, account, settings):
    ModelFactory(id="other")
    publish_suite(challenge={"mode": "open"})
    path = create(api)
    suite, longer = portal_path(path), "Longer than it was. " * 10
    portal.post("/portal/skills", {"name": "Brief", "text": "One."})
    before = used(account)
    allow(settings, STORAGE_MIB=0)
    answers = {
        "POST": api.post("/v1/evals", suite_body()),
        "PUT": api.put(path, suite_body(4)),
        "new": Form.at(portal, "/portal/evals/new").fill({"name": "N", "input": "Hi", "value": "x"}).post(),
        "upload": Form(portal, upload(portal, {"a.csv": "input,equals\nHi,Hello\n"})).post(),
        "replace": Form(portal, upload(portal, {"a.json": json.dumps(suite_body(4))})).post(),
        "copy": portal.post(f"{suite}/copy", {"model": "other"}, follow=True),
        "new case": Form.at(portal, f"{suite}/cases/new").fill({"input": "Hi", "value": "x"}).post(),
        "case": Form.at(portal, f"{suite}/cases/0").fill({"input": longer}).post(),
        "settings": Form.at(portal, f"{suite}/settings").fill({"system": longer}).post(),
        "variant": Form.at(portal, f"{suite}/variants/new").fill({"name": "terse"}).post(),
        "new skill": portal.post("/portal/skills", {"name": "Long", "text": longer}),
        "skill": portal.post(f"/portal/skills/{SavedSkill.objects.get().pk}", {"name": "B", "text": longer}),
        "practice": portal.post("/arena/challenges/sums/copy", follow=True),
    }
    assert [way for way, answer in answers.items() if REFUSAL not in answer.text] == []
    assert (used(account), Suite.objects.count(), SavedSkill.objects.count()) == (before, 1, 1)


def test_an_account_that_is_over_can_do_all_that_stores_no_more(api, portal, account, settings):
    path = create(api, 4)
    suite = portal_path(path)
    portal.post("/portal/skills", {"name": "Brief", "text": "One."})
    skill = f"/portal/skills/{SavedSkill.objects.get().pk}"
    allow(settings, STORAGE_MIB=0)

    assert Form.at(portal, f"{suite}/cases/3").post(remove="").status_code == 302
    assert Form.at(portal, f"{suite}/settings").fill({"temperature": "0.5"}).post().status_code == 302
    assert portal.post(skill, {"name": "A longer name", "text": "Two."}).status_code == 302
    assert run(api, path)["passed"] == 3
    assert api.put(path, api.get(path).json() | {"name": "A longer name"}).status_code == 200
    assert len(portal.get(f"{suite}/suite.json").json()["cases"]) == 3
    assert "You can still run, export and delete" in portal.get("/portal/evals").text
    portal.post(f"{suite}/delete"), portal.post(f"{skill}/delete")
    assert used(account) == 0


@pytest.mark.parametrize("page", ["/portal/evals", "/portal/skills"])
def test_the_portal_shows_use_against_the_quota(api, portal, page):
    create(api, bulky(600))
    assert "Your suites and skills take 606 KiB of your quota of 1 MiB.</p>" in portal.get(page).text


@pytest.mark.parametrize("method", ["post", "put"])
def test_two_saves_at_once_cannot_both_take_the_last_of_it(api, account, monkeypatch, method):
    paths = [create(api) if method == "put" else "/v1/evals" for _ in range(2)]
    meet_after(monkeypatch, storage, "use_of")
    saves = [partial(getattr(ApiClient(account), method), path, suite_body(bulky(600))) for path in paths]
    assert sorted(answer.status_code == 409 for answer in together(*saves)) == [False, True]
    assert used(account) <= MIB
