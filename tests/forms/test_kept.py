import json

import pytest
from django.contrib.auth.models import Group

from arena.models import Run as PublicRun
from arena.models import Suite as PublicSuite
from evals.models import SavedSkill, Suite
from receipts.jobs import expire_holds
from sable.accounts import tokens
from sable.accounts.models import KeptForm, Token
from sable.forms import kept
from tests.admin.browsing import upload
from tests.arena.challenge_helpers import PAGE, publish_challenge
from tests.evals.runs import NDJSON, allow, create, portal_path
from tests.factories import AccountFactory, ModelFactory, publish_suite, sums
from tests.forms.site import PASSWORD, Browser, form_on
from tests.html_forms import address_of

pytestmark = pytest.mark.database

SKILL = {"name": "Mine", "text": "My <b>secret</b> method"}


def interrupted(tab, form, **typed):
    """The page that a person is on once they have signed in again."""
    tab.sign_out()
    return tab.sign_in(tab.send(form, **typed))


def test_what_was_typed_is_stored_encrypted_and_comes_back_to_its_account_alone(tab):
    form = tab.form("/portal/skills")
    tab.sign_out()
    sign_in = tab.send(form, **SKILL)
    assert "Your session has ended" in sign_in.text
    assert "secret" not in KeptForm.objects.get().content
    AccountFactory(username="other", password=PASSWORD)
    page = tab.sign_in(sign_in, name="other")
    assert ("secret" in page.text, "not done" in page.text) == (False, False)
    assert "opened by another account" in tab.send(form, **SKILL).text
    assert not SavedSkill.objects.exists()


def test_a_wrong_password_on_the_way_loses_nothing_and_a_save_forgets_what_was_kept(tab):
    form = tab.form("/portal/skills")
    tab.sign_out()
    page = tab.sign_in(tab.sign_in(tab.send(form, **SKILL), name="nobody"))
    assert (form_on(page)["text"], "no-store" in page["Cache-Control"]) == ([SKILL["text"]], True)
    tab.send(form_on(page))
    assert (SavedSkill.objects.get().text, KeptForm.objects.count()) == (SKILL["text"], 0)
    assert "not done" not in tab.get(address_of(page)).text


def test_what_is_kept_is_bounded_and_expires(tab, later):
    form = tab.form("/portal/skills")
    tab.sign_out()
    for number in range(kept.MOST_KEPT + 2):
        sign_in = tab.send(form, name=str(number), text="Old words")
    assert KeptForm.objects.count() == kept.MOST_KEPT
    later(days=2)
    assert "Old words" not in tab.sign_in(sign_in).text
    expire_holds()
    assert not KeptForm.objects.exists()


def test_an_author_whose_challenge_was_closed_can_copy_what_they_typed(house, model):
    author = AccountFactory(username="author", password=PASSWORD, is_staff=True)
    author.groups.add(Group.objects.get())
    suite = publish_challenge()
    PublicSuite.objects.update(author=author)
    (tab := Browser()).sign_in(name="author")
    form = tab.form(f"/admin/arena/suite/{suite.pk}/change/")
    publish_suite()
    page = tab.send(form, system="Long work")
    assert (page.status_code, "Long work</textarea>" in page.text) == (403, True)


def test_an_upload_comes_back_as_its_preview_and_one_too_large_is_asked_for_again(tab, monkeypatch):
    table = "input,equals\nHi,Hello\n"
    page = interrupted(tab, tab.form("/portal/evals/upload"), file=upload("a.csv", table))
    assert "1 case read" in page.text
    monkeypatch.setattr(kept, "MAX_FILE_BYTES", 5)
    assert "Choose your files again" in interrupted(tab, form_on(page)).text
    assert not Suite.objects.exists()


def test_an_arena_edit_keeps_its_file_across_a_sign_in_and_a_fault(tab):
    form = tab.form(f"/admin/arena/suite/{publish_suite().pk}/change/")
    page = interrupted(tab, form, file=upload("a.json", json.dumps({"tasks": sums(5)})))
    faulty = tab.send(form_on(page), max_tokens="many")
    assert PublicSuite.objects.get().current.version == 1
    tab.send(form_on(faulty), max_tokens="9")
    assert PublicSuite.objects.get().current.terms["total"] == 5


def test_a_challenge_s_card_comes_back_unstarted(tab):
    publish_challenge()
    card = tab.send(tab.form(f"{PAGE}/run"), skill="Carry the one.")
    page = interrupted(tab, form_on(card, f"{PAGE}/start"))
    assert ("Read your contract" in page.text, "Carry the one." in page.text) == (True, True)
    assert not PublicRun.objects.exists()


def test_an_admin_list_comes_back_with_its_action_and_rows_chosen(api, tab):
    chosen, _ = (tokens.issue(api.account, Token.Kind.API_KEY) and Token.objects.latest("pk") for _ in "12")
    page = interrupted(
        tab, tab.form("/admin/accounts/token/"), action="revoke", _selected_action=chosen.pk, index=0
    )
    assert (form_on(page)["action"], form_on(page)["_selected_action"]) == (["revoke"], [str(chosen.pk)])
    assert not Token.objects.exclude(revoked_at=None).exists()


def test_a_script_is_told_where_to_sign_in(api, tab):
    suite = portal_path(create(api))
    form = tab.form(suite, f"{suite}/run")
    tab.sign_out()
    onward = tab.post(form.action, form.data() | {"label": "mine"}, headers=NDJSON).json()["location"]
    assert 'value="mine"' in tab.sign_in(tab.get(onward)).text


@pytest.mark.parametrize("stamped", [True, False])
def test_a_form_from_another_site_is_refused_in_words_and_nothing_is_kept(tab, stamped):
    data = tab.form("/portal/skills").data() | SKILL | ({} if stamped else {"_stamp": "forged"})
    page = tab.post("/portal/skills", data, headers={"origin": "https://elsewhere.example"})
    assert (page.status_code, "this site&#x27;s own address" in page.text) == (403, True)
    page = tab.post("/portal/skills", SKILL)
    assert (page.status_code, "Go to the leaderboard" in page.text) == (403, True)
    assert (KeptForm.objects.count(), SavedSkill.objects.count()) == (0, 0)


def test_signing_in_or_out_twice_ends_where_once_does(owner):
    page = (tab := Browser()).get("/portal/sign-in?next=/portal/credit")
    assert [tab.sign_in(page).request["PATH_INFO"] for _ in range(2)] == ["/portal/credit"] * 2
    form = tab.form("/portal/credit", "/portal/sign-out")
    assert [tab.send(form).request["PATH_INFO"] for _ in range(2)] == ["/"] * 2


def test_a_refused_copy_keeps_its_model(api, tab):
    ModelFactory(id="other")
    suite = portal_path(create(api))
    page = tab.send(tab.form(f"{suite}/settings", f"{suite}/copy"), model="adder")
    assert ("You already have" in page.text, form_on(page, f"{suite}/copy")["model"]) == (True, ["adder"])


def test_a_skill_past_the_quota_stays_in_its_form(tab, owner, settings):
    type(owner).objects.update(is_superuser=False)
    allow(settings, STORAGE_MIB=0)
    page = tab.send(tab.form("/portal/skills"), **SKILL)
    assert ("to make room" in page.text, form_on(page)["text"]) == (True, [SKILL["text"]])


def test_leaving_to_add_a_key_keeps_the_skill_being_written(tab):
    publish_challenge()
    keys = tab.send(tab.form(f"{PAGE}/run"), skill="Half writ", save_as="Draft", payer="runner_key", keys="")
    form = form_on(tab.send(form_on(keys), api_key="a-key"))
    assert (form["skill"], form["save_as"], form["payer"]) == (["Half writ"], ["Draft"], ["runner_key"])
