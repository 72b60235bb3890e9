"""Reads a running deployment's pages as its operator, and lists what is broken. `.ci/check-wheel` runs it.

    OPERATOR_PASSWORD=… python -m tests.crawl http://127.0.0.1:8000

It follows links only, so it changes nothing. The checkout's URL patterns tell it which pages are alike.
"""

import os
import re
import sys
from collections import Counter, deque
from html.parser import HTMLParser
from urllib.parse import urldefrag, urljoin, urlsplit

import django
import requests
from django.urls import Resolver404, resolve, reverse

PAGES_A_PATTERN = 2
MAX_REQUESTS = 1000
TIMEOUT_S = 60
STARTS = ("leaderboard", "portal", "admin:index", "api-reference")
# A crawl that missed one of these has lost its way, and would pass for having seen nothing.
MUST_REACH = ("arena-run", "eval-run", "admin:arena_suite_change", "admin:accounts_account_change")

_TOOLBARS = {"object-tools", "submit-row"}
_NAMED_IN = {
    ".css": re.compile(r"""(?:url\(|@import (?!url))["']?([^"')]+)"""),
    ".js": re.compile(r"""(?:\bfrom |\bimport[ (])["'](\.{0,2}/[^"']+)"""),
}


class Page(HTMLParser):
    """What a page links to or loads, and the words of the controls in each of the admin's toolbars."""

    def __init__(self, html):
        super().__init__()
        self.addresses, self.toolbars = [], []
        self._toolbar_tag, self._depth, self._in_control = None, 0, False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.addresses += filter(None, (attrs.get("href"), attrs.get("src")))
        if self._depth:
            self._depth += tag == self._toolbar_tag
        elif _TOOLBARS.intersection((attrs.get("class") or "").split()):
            self._toolbar_tag, self._depth = tag, 1
            self.toolbars.append([])
        if self._depth and tag in ("a", "button"):
            self._in_control = True
            self.toolbars[-1].append("")
        elif self._depth and tag == "input" and attrs.get("type") == "submit":
            self.toolbars[-1].append(attrs.get("value") or "")

    def handle_endtag(self, tag):
        if tag in ("a", "button"):
            self._in_control = False
        if self._depth and tag == self._toolbar_tag:
            self._depth -= 1

    def handle_data(self, data):
        if self._in_control:
            self.toolbars[-1][-1] += data

    @property
    def drawn_twice(self):
        counts = (Counter(" ".join(words.split()) for words in toolbar) for toolbar in self.toolbars)
        return [words for count in counts for words, times in count.items() if times > 1]


class Crawl:
    def __init__(self, site):
        self.site, self.session = site.rstrip("/"), requests.Session()
        self.faults, self.patterns, self.static_files = [], Counter(), 0
        self._seen, self._waiting = set(), deque()

    def sign_in(self, name, password):
        address = self.site + reverse("sign-in")
        form = self.session.get(address, timeout=TIMEOUT_S).text
        token = re.search(r'name="csrfmiddlewaretoken" value="([^"]+)"', form)[1]
        sent = {"username": name, "password": password, "csrfmiddlewaretoken": token}
        answer = self.session.post(address, sent, timeout=TIMEOUT_S, allow_redirects=False)
        if not answer.is_redirect:
            raise SystemExit(f"Could not sign in as {name}: the answer was {answer.status_code}.")

    def follow(self, *paths):
        for path in paths:
            self._note(self.site + path, "the start")
        while self._waiting:
            if len(self._seen) > MAX_REQUESTS:
                raise SystemExit(f"There are more than {MAX_REQUESTS} addresses to read.")
            self._read(*self._waiting.popleft())

    def _note(self, address, source):
        address = urldefrag(address).url
        if address in self._seen or not address.startswith(f"{self.site}/"):
            return
        path = urlsplit(address).path
        if path.startswith("/static/"):
            self.static_files += 1
        elif self.patterns[pattern := _pattern_of(path)] < PAGES_A_PATTERN:
            self.patterns[pattern] += 1
        else:
            return
        self._seen.add(address)
        self._waiting.append((address, source))

    def _read(self, address, source):
        path = address.removeprefix(self.site)
        # Redirects are followed here, so that none can lead off the site.
        answer = self.session.get(address, timeout=TIMEOUT_S, allow_redirects=False)
        found = []
        if answer.is_redirect:
            found = [answer.headers["location"]]
        elif answer.status_code != 200:
            self.faults.append(f"{path} answers {answer.status_code}; it is named in {source}")
        elif answer.headers.get("content-type", "").startswith("text/html"):
            page = Page(answer.text)
            self.faults += [f"{path} draws {words!r} twice" for words in page.drawn_twice]
            found = page.addresses
        elif pattern := next((each for end, each in _NAMED_IN.items() if path.endswith(end)), None):
            found = pattern.findall(answer.text)
        for named in found:
            self._note(urljoin(address, named), path)


def _pattern_of(path):
    try:
        return resolve(path).view_name
    except Resolver404:
        return path


def main(site):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    stranger, operator = Crawl(site), Crawl(site)
    stranger.follow(reverse(STARTS[0]), reverse("admin:login"))
    operator.sign_in("operator", os.environ["OPERATOR_PASSWORD"])
    operator.follow(*map(reverse, STARTS))
    missed = [f"no link led to a page of {name}" for name in MUST_REACH if not operator.patterns[name]]
    faults = dict.fromkeys([*stranger.faults, *operator.faults, *missed])
    pages = stranger.patterns + operator.patterns
    print(
        f"Read {pages.total()} pages of {len(pages)} URL patterns, and {operator.static_files} static files."
    )
    return "\n".join(faults) or None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
