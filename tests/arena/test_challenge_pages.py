import pytest
from django.test import Client

from arena.models import Run, Suite
from evals.models import SavedSkill, Skill
from evals.suites.saving import suites_of
from evals.suites.skills import save_skill
from sable.accounts.models import Account
from tests.arena.challenge_helpers import PAGE, footprint, publish_challenge, quoted, raise_price, save_key
from tests.factories import AccountFactory, ModelFactory, publish_suite

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model", "house")]

CHOICE = {"model": "adder", "payer": "credits", "skill": ""}


def review(portal, **fields):
    return portal.post(f"{PAGE}/run", CHOICE | fields)


def hidden_fields(response):
    card, choice = response.context["card"], response.context["choice"]
    return {
        "model": choice.model,
        "payer": choice.payer.value,
        "skill": choice.skill,
        "contract_sha256": card.contract.sha256,
        "policy_version": card.contract.policy.version,
        "log_size": card.log_size,
    }


def test_the_card_shows_the_deal_and_spends_nothing(portal, api, account, engine):
    publish_challenge()
    save_key(api)
    before = footprint(engine, account)
    text = review(portal, payer="runner_key", skill="<b>Be brief.</b>").text
    for words in (
        "Comparable",
        "Your own key",
        "Estimated cost",
        "Worst case",
        "assertions/3",
        "skill will be public",
    ):
        assert words in text
    assert '<button class="primary">Run with Adder using your key</button>' in text
    assert "<b>" not in text
    assert (footprint(engine, account), Skill.objects.count()) == (before, 0)


def test_a_browsers_line_ends_give_the_contract_that_the_api_gives(portal, api):
    publish_challenge(max_skill_bytes=6)
    fields = hidden_fields(review(portal, skill="\r\na\r\nb \r\n"))
    assert fields["contract_sha256"] == quoted(api, skill="\na\nb \n")["contract_sha256"]
    portal.post(f"{PAGE}/start", fields | {"skill": "\r\na\r\nb \r\n"})
    assert Run.objects.get().skill.text == "\na\nb \n"


@pytest.mark.parametrize("finished", [False, True])
def test_a_double_click_starts_one_run(portal, jobs, finished):
    publish_challenge()
    fields = hidden_fields(review(portal))
    first = portal.post(f"{PAGE}/start", fields)
    if finished:
        jobs.run()
    assert portal.post(f"{PAGE}/start", fields).url == first.url == f"/arena/runs/{Run.objects.get().id}"
    jobs.run()
    portal.post(f"{PAGE}/start", hidden_fields(review(portal)))
    assert Run.objects.count() == 2


@pytest.mark.parametrize(
    ("move", "button"),
    [
        (raise_price, "Run with Adder using your credits"),
        (lambda: publish_challenge(models=["other"]), "Run with Other using your credits"),
        (lambda: publish_challenge(payer="sponsored"), "Run with Adder paid by the sponsor"),
    ],
)
def test_a_stale_card_spends_nothing_and_gives_way_to_the_new_one(portal, account, engine, move, button):
    ModelFactory(id="other")
    publish_challenge()
    stale = hidden_fields(review(portal))
    move()
    before = footprint(engine, account)
    response = portal.post(f"{PAGE}/start", stale)
    assert (response.status_code, footprint(engine, account)) == (409, before)
    assert "changed after you read the card" in response.text
    assert button in response.text
    portal.post(f"{PAGE}/start", fresh := hidden_fields(response))
    assert Run.objects.get().contract_sha256 == fresh["contract_sha256"] != stale["contract_sha256"]


@pytest.mark.parametrize(
    ("forged", "reason"),
    [
        ({"model": "other"}, "allows only: adder"),
        ({"payer": "sponsor"}, "is paid for by"),
        ({"payer": "house"}, "valid choice"),
        ({"payer": "runner_key"}, "Save your key for loopback"),
        ({"skill": "x" * 3000}, "limit is 2048"),
        ({"skill": "\0"}, "Null characters"),
        ({"model": "\0"}, "Null characters"),
    ],
)
def test_a_forged_form_is_refused_with_its_reason(portal, account, engine, forged, reason):
    ModelFactory(id="other")
    publish_challenge()
    fields, before = hidden_fields(review(portal)) | forged, footprint(engine, account)
    for step in ("run", "start"):
        response = portal.post(f"{PAGE}/{step}", fields)
        assert response.status_code == 400
        assert reason in response.text
    assert footprint(engine, account) == before


def test_every_obstacle_shows_before_the_click_with_what_to_do(portal, account):
    publish_challenge()
    run_url = portal.post(f"{PAGE}/start", hidden_fields(review(portal))).url
    Suite.objects.update(runs_per_day=1)
    Account.objects.filter(pk=account.pk).update(monthly_cap_micro_usd=0)
    card = review(portal)
    for words in (f'href="{run_url}"', "after midnight UTC", "See your credit", " disabled>Run with"):
        assert words in card.text
    assert portal.post(f"{PAGE}/start", hidden_fields(card)).status_code == 409


def test_the_houses_shortage_is_not_blamed_on_the_runner(portal, house):
    publish_challenge(payer="sponsored")
    Account.objects.filter(pk=house.pk).update(monthly_cap_micro_usd=0)
    assert "Only the operator can mend this" in review(portal, payer="sponsor").text


def test_a_skill_is_saved_on_the_way_and_reused(portal, account):
    publish_challenge()
    written = review(portal, skill="Be brief.", save_as="Brief")
    saved = SavedSkill.objects.get(account=account, name="Brief")
    assert hidden_fields(review(portal, saved=saved.pk)) == hidden_fields(written)
    theirs = save_skill(AccountFactory(), "Theirs", "Private.")
    for fields, place in [
        ({"saved": theirs.pk}, "saved"),
        ({"saved": saved.pk, "skill": "Other."}, "saved"),
        ({"save_as": "Brief", "skill": "Other."}, "save_as"),
        ({"save_as": "Empty"}, "save_as"),
    ]:
        assert list(review(portal, **fields).context["form"].errors) == [place]


def test_changing_choices_returns_to_the_filled_form(portal):
    publish_challenge()
    assert "\nBe brief.</textarea>" in review(portal, skill="Be brief.", change="").text


def test_a_copy_is_private_and_has_the_skill_as_its_system_text(portal, api, account, engine):
    publish_suite(system="The author's.", max_tokens=32, challenge={"mode": "open"})
    before = footprint(engine, account)
    urls = [
        portal.post(f"{PAGE}/copy", fields).url for fields in ({}, {"skill": "a\r\nb"}, {"skill": "a\r\nb"})
    ]
    plain, skilled = suites_of(account).order_by("number")
    assert urls == [f"/portal/evals/{copy.id}" for copy in (plain, skilled, skilled)]
    assert (plain.draft.settings.system, plain.draft.settings.max_tokens) == ("The author's.", 32)
    assert (footprint(engine, account), Skill.objects.count()) == (before, 0)
    assert api.post(f"/v1/evals/{skilled.id}/run").json()["passed"] == 3
    assert engine.seen[0].body["messages"][0] == {"role": "system", "content": "a\nb"}


@pytest.mark.parametrize("step", ["run", "start", "copy"])
def test_a_step_needs_a_sign_in_and_a_csrf_token(account, step):
    publish_challenge()
    assert Client().post(f"{PAGE}/{step}", CHOICE).url.startswith("/portal/sign-in")
    (forger := Client(enforce_csrf_checks=True)).force_login(account)
    assert forger.post(f"{PAGE}/{step}", CHOICE).status_code == 403
    assert forger.get(f"{PAGE}/{step}", follow=True).status_code == 200
    assert forger.get(f"/arena/challenges/nothing/{step}").status_code == 404


def test_an_empty_list_says_how_to_make_a_challenge(client):
    assert "No challenges yet" in client.get("/arena/challenges").text
