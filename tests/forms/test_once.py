import copy
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from evals.models import Run
from evals.runs import lifecycle
from receipts.jobs import expire_holds
from receipts.ledger.balances import add_credit
from sable.accounts.models import SentForm, Token
from sable.errors import SableError
from sable.forms import once
from tests.evals.runs import NDJSON, create, lines, portal_path
from tests.forms.site import PASSWORD, Browser, form_on, stored

pytestmark = pytest.mark.database


@pytest.fixture
def run_form(api, tab):
    suite = portal_path(create(api))
    return tab.form(suite, f"{suite}/run")


def twin_of(browser):
    (twin := Browser()).cookies = copy.deepcopy(browser.cookies)
    return twin


def at_once(browser, form, **changes):
    def send(twin):
        with connection.temporary_connection():
            return twin, twin.send(form, **changes)

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(send, [twin_of(browser) for _ in range(4)]))


def secret_on(page):
    return re.findall('id="secret">(.*?)<', page.text)


def test_requests_that_overlap_start_one_run_and_all_end_on_it(tab, run_form):
    ends = {page.request["PATH_INFO"] for _, page in at_once(tab, run_form, background="")}
    assert ends == {Run.objects.get().get_absolute_url()}


def test_a_live_run_that_is_asked_for_again_leads_to_its_page(tab, run_form):
    lines(tab.post(run_form.action, run_form.data(), headers=NDJSON))
    again = tab.post(run_form.action, run_form.data(), headers=NDJSON)
    assert again.json() == {"location": Run.objects.get().get_absolute_url()}


def test_other_content_or_a_fresh_page_is_another_errand(tab, run_form):
    tab.send(run_form)
    tab.send(run_form, label="again")
    tab.send(tab.form(run_form.page, run_form.action))
    assert Run.objects.count() == 3


def test_a_resend_of_a_form_that_was_since_undone_does_not_say_saved(api, tab):
    page = f"{portal_path(create(api))}/monitor"
    tab.send(form := tab.form(page), budget="1")
    tab.post(f"{page}/stop", tab.form(page).data(), follow=True)
    again = tab.send(form, budget="1").text
    assert ("Saved" in again, "Nothing was done this time" in again, "monitor is off" in again) == (
        False,
        True,
        True,
    )


def test_a_refused_form_may_be_sent_again_and_keeps_its_label(tab, owner, run_form):
    add_credit(owner, -10_000_000)
    page = tab.send(run_form, label="before the fix").text
    assert ("does not cover" in page, 'value="before the fix"' in page) == (True, True)
    add_credit(owner, 1_000_000)
    tab.send(run_form, label="before the fix")
    assert Run.objects.get().label == "before the fix"


def test_overlapping_changes_of_password_all_stay_signed_in_and_a_thief_does_not(tab):
    thief, new = twin_of(tab), "another long password"
    form = tab.form("/portal/password")
    for twin, page in at_once(tab, form, old_password=PASSWORD, new_password1=new, new_password2=new):
        assert "Your password is changed" in page.text
        assert twin.get("/portal/credit").status_code == 200
    assert thief.get("/portal/credit").status_code == 302


def test_a_new_token_is_shown_again_only_soon_and_to_its_session_and_is_not_stored(tab, later):
    form, name = tab.form("/portal/tokens"), {"session-name": "CI"}
    [secret] = secret_on(tab.send(form, **name))
    assert secret_on(tab.send(form, **name)) == [secret]
    assert secret not in str([stored(), list(SentForm.objects.values())])
    (stranger := Browser()).cookies["csrftoken"] = tab.cookies["csrftoken"].value
    assert secret_on(stranger.send(form, **name)) == []
    later(minutes=11)
    assert secret_on(tab.send(form, **name)) == []
    assert Token.objects.count() == 1


def test_a_form_that_was_acted_on_is_not_offered_again_after_a_sign_in(tab, run_form):
    tab.send(run_form)
    tab.sign_out()
    page = tab.sign_in(tab.send(run_form))
    assert page.request["PATH_INFO"] == Run.objects.get().get_absolute_url()
    assert "not done" not in page.text


def test_a_request_that_failed_part_of_the_way_is_not_repeated(tab, run_form, monkeypatch):
    monkeypatch.setattr(lifecycle, "queue", lambda run: 1 / 0)
    tab.raise_request_exception = False
    assert tab.send(run_form, label="mine").status_code == 500
    again = tab.send(run_form, label="mine")
    assert (again.status_code, "has not been repeated" in again.text, "mine</" in again.text) == (
        409,
        True,
        True,
    )
    assert Run.objects.count() == 1


def test_a_request_whose_process_died_is_not_repeated_or_waited_for_without_end(tab, run_form, later):
    tab.send(run_form)
    SentForm.objects.update(result="")
    later(seconds=once.WAIT_S + 1)
    assert (tab.send(run_form).status_code, Run.objects.count()) == (409, 1)


def test_what_is_remembered_is_bounded(tab, monkeypatch, later):
    monkeypatch.setattr(once, "MOST_REMEMBERED", 2)
    form = tab.form("/portal/skills")
    for name in "abc":
        tab.send(form, name=name, text="x")
    assert SentForm.objects.count() == 2
    for days, left in ((13, 2), (2, 0)):
        later(days=days)
        expire_holds()
        assert SentForm.objects.count() == left


def test_a_form_that_was_done_from_its_kept_page_is_not_done_by_a_resend(tab, run_form):
    tab.sign_out()
    tab.send(form_on(tab.sign_in(tab.send(run_form)), run_form.action))
    assert tab.send(run_form).request["PATH_INFO"] == Run.objects.get().get_absolute_url()


def test_a_refusal_that_is_the_server_s_to_mend_may_be_tried_again(tab, run_form, monkeypatch):
    def unavailable(*_):
        raise SableError("wrong_secret_key", "Use the original one.", status=503)

    with monkeypatch.context() as patch:
        patch.setattr(lifecycle, "quote_revision", unavailable)
        assert tab.post(run_form.action, run_form.data(), headers=NDJSON).status_code == 503
    assert lines(tab.post(run_form.action, run_form.data(), headers=NDJSON))[-1]["status"] == "completed"


def test_a_program_that_sends_no_stamp_is_served_as_before(tab, run_form):
    data = {name: values for name, values in run_form.data().items() if name != "_stamp"}
    tab.post(run_form.action, data)
    tab.post(run_form.action, data)
    assert Run.objects.count() == 2
