"""Finds every posting form by following links, and by sending the forms that lead to more."""

import copy
from collections import Counter, deque
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urldefrag, urlsplit

from django.core.files.uploadedfile import UploadedFile

from tests.forms.site import Browser, route_of, samples, stored, undone
from tests.html_forms import Page

DOORS = ("sign-in", "wallet-sign-in", "sign-out", "admin:login", "admin:logout")
_PAGES_A_ROUTE = 4


@dataclass(frozen=True)
class Press:
    route: str
    words: str  # on the button
    choice: str = ""  # of an admin list's actions, or of a hidden `kind`


@dataclass(frozen=True)
class Way:
    """A page, and the buttons to press from there. The last is the one under test."""

    address: str
    presses: tuple[Press, ...]

    def __str__(self):
        return " > ".join([self.address, *(f"{each.words} {each.choice}".strip() for each in self.presses)])

    def open(self, browser, who=1):
        page = browser.get(self.address, follow=True)
        for press in self.presses[:-1]:
            page = Filled(page, press, who).send(browser)
        return Filled(page, self.presses[-1], who)


class Filled:
    def __init__(self, page, press, who=None):
        """With no `who`, nothing is typed into it but secrets and files, which no page can show."""
        self.form, self.button = next((form, b) for form, b, each in presses_on(page) if each == press)
        self.data, self.typed, self.secrets = self.form.data(), [], []
        given = samples(who or 1, press.route)
        for control in self.form.controls:
            if control.name == "_selected_action":
                self.data |= {"action": press.choice} if press.choice else {}
                self.data.setdefault(control.name, control.value)
            elif control.kind != "hidden" and (value := given.get(control.name)):
                self._type(control, value, only_unseen=who is None)
        if self.button.name:
            self.data[self.button.name] = self.button.value

    def _type(self, control, value, *, only_unseen):
        if only_unseen and control.kind not in ("password", "file"):
            return
        rest = self.data[control.name][1:] if isinstance(self.data.get(control.name), list) else []
        self.data[control.name] = [value, *rest]
        if control.kind == "password":
            self.secrets.append(value)
        elif not isinstance(value, UploadedFile):
            self.typed.append((control.name, value))

    def send(self, browser):
        return browser.post(self.button.action, copy.deepcopy(self.data), follow=True)


@lru_cache(maxsize=16)
def _parsed(response):
    return Page(response)


def presses_on(page):
    for form in _parsed(page).forms:
        actions = [name for each in form.controls if each.name == "action" for name in each.options if name]
        for button in form.buttons if form.posts else ():
            for choice in actions or form["kind"] or [""]:
                words = " ".join(button.words.split()).partition(", for at most")[0]
                yield form, button, Press(route_of(button.action), words, choice)


def every_way():
    """And the names of the templates that were drawn on the way."""
    browser, ways, templates = Browser(), {}, set()
    browser.sign_in()

    def note(page, way):
        templates.update(template.name for template in page.templates)
        for form, button, press in presses_on(page):
            # A second step may have the first's address and button, but carries more.
            carried = frozenset(each.name for each in form.controls if each.kind == "hidden")
            key = (route_of(way.address), press.route, button.name, press.choice, carried)
            if press.route not in DOORS and key not in ways:
                ways[key] = longer = Way(way.address, (*way.presses, press))
                if button.name != "edit":  # which only adds a row to the same form
                    with undone():
                        (tab := Browser()).cookies = copy.deepcopy(browser.cookies)
                        before, answer = stored(), Filled(page, press, 1).send(tab)
                        if stored() == before and not answer.redirect_chain:
                            note(answer, longer)

    for page in _pages(browser):
        note(page, Way(_parsed(page).address, ()))
    return list(ways.values()), templates


def _pages(browser):
    due, seen, counts = deque(["/", "/portal", "/admin/"]), set(), Counter()
    while due:
        address = urldefrag(due.popleft()).url
        route = address.startswith("/") and route_of(address)
        kind = (route, bool(urlsplit(address).query))
        if not route or route.startswith("api-") or address in seen or counts[kind] >= _PAGES_A_ROUTE:
            continue
        seen.add(address)
        counts[kind] += 1
        response = browser.get(address, follow=True)
        assert response.status_code == 200, address
        if response["Content-Type"].startswith("text/html"):
            page = _parsed(response)
            due += [*page.links, *(form.action for form in page.forms if not form.posts)]
            yield response
