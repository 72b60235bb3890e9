"""Every button of every posting form, found by walking the site, so that a new form is tried unasked."""

import copy
import re
from itertools import product
from urllib.parse import urlsplit

import pytest
from django.contrib.sessions.models import Session
from django.template import Template

from sable.accounts.models import Account
from tests.forms import site
from tests.forms.finding import Filled, every_way
from tests.forms.site import Browser, route_of, stored, undone
from tests.html_forms import Page, address_of
from tests.needs import ROOT

FAULT = re.compile(r'class="(errorlist|errornote|error"|notice error" role|form-notice)')
# Saving rewrites the suite's rows, with the other tab's case or variant among them.
ADDS_TO_A_SUITE = ("eval-new-case", "eval-new-variant")


def path_of(response):
    return response.request["PATH_INFO"]


def shows(page, filled):
    """Whether the page holds all that was typed, in fields or to copy."""
    texts = [control.value for form in Page(page).forms for control in form.controls]
    return all(value in texts or value in page.text for _, value in filled.typed)


def sent_twice(browser, way):
    filled, cookies = way.open(browser), copy.deepcopy(browser.cookies)
    first = filled.send(browser)
    assert first.status_code == 200
    assert not FAULT.search(first.text), "it was refused: add what it needs to `samples`"
    done, later_cookies = stored(), browser.cookies
    # After a double click the browser never saw the first answer, and after a reload it did.
    for browser.cookies in (cookies, later_cookies):
        again = filled.send(browser)
        assert stored() == done
        assert (again.status_code, path_of(again)) == (200, path_of(first))
        assert not FAULT.search(again.text)
        assert re.findall('id="secret">(.*?)<', again.text) == re.findall('id="secret">(.*?)<', first.text)
        assert browser.get("/portal/credit").status_code == 200


def stale(browser, way):
    """A second tab, or the form that Back shows."""
    older, newer, at_first = way.open(browser, 1), way.open(browser, 2), stored()
    assert not older.form.is_refilled_on_back
    result = newer.send(browser)
    written = {key: row for key, row in stored().items() if at_first.get(key) != row}
    before, page = stored(), older.send(browser)
    assert page.status_code in (200, 400, 409)
    if (after := stored()) != before:
        if way.presses[-1].route in ADDS_TO_A_SUITE:
            listed = browser.get(way.address.removesuffix("/new")).text
            assert ("typed-one" in listed, "typed-two" in listed) == (True, True)
        else:
            assert {key: after.get(key) for key in written} == written
    elif written and path_of(page) != path_of(result):
        assert shows(page, older)
        assert re.search("form-notice|has been deleted|errorlist|notice error", page.text)


def signed_out(browser, way):
    filled = way.open(browser)
    browser.sign_out()
    _comes_back(browser, way, filled, must_sign_in=True)


def expired(browser, way):
    filled = way.open(browser)
    Session.objects.all().delete()
    browser.cookies.clear()
    _comes_back(browser, way, filled, must_sign_in=True)


def signed_in_again_in_another_tab(browser, way):
    filled = way.open(browser)
    browser.sign_out()
    browser.sign_in()
    _comes_back(browser, way, filled, must_sign_in=False)


def _comes_back(browser, way, filled, *, must_sign_in):
    before, page = stored(), filled.send(browser)
    if must_sign_in:
        assert route_of(address_of(page)) in ("sign-in", "admin:login")
        page = browser.sign_in(page)
    assert (page.status_code, path_of(page)) == (200, urlsplit(filled.form.page).path)
    assert stored() == before
    assert "That was not done" in page.text
    assert not any(secret in page.text for secret in filled.secrets)
    assert shows(page, filled) or filled.button.action != filled.form.action
    if len(way.presses) == 1 and filled.button.name != "edit" and "file" not in filled.data:
        assert not FAULT.search(Filled(page, way.presses[-1]).send(browser).text)


@pytest.mark.usefixtures("model", "house")
@pytest.mark.services
def test_every_posting_form_is_sent_twice_stale_and_after_its_session_ended(monkeypatch):
    site.build()
    ways, templates = every_way()
    posting = (
        path for path in ROOT.glob("templates/**/*.html") if 'method="post"' in path.read_text("utf-8")
    )
    unseen = {path.relative_to(ROOT / "templates").as_posix() for path in posting} - templates
    assert unseen == {"accounts/sign_in.html"}, "add what leads to these to `site.build`"
    assert len(ways) > 100
    # The test client copies the context of every template that is drawn, which the trials do not read.
    monkeypatch.setattr(Template, "_render", lambda self, context: self.nodelist.render(context))
    faults, owner = [], Account.objects.get(username=site.NAME)
    for way, trial in product(ways, (sent_twice, stale, signed_out, expired, signed_in_again_in_another_tab)):
        with undone():
            (browser := Browser()).force_login(owner, "django.contrib.auth.backends.ModelBackend")
            try:
                trial(browser, way)
            except (AssertionError, StopIteration) as fault:
                faults.append(f"{trial.__name__}, {way}: {fault!r}"[:600])
    assert not faults, "\n".join(faults)
