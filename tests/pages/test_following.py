"""Each page that shows an open run keeps up with it, also when it is reached by Back."""

import pytest
from django.urls import reverse
from playwright.sync_api import Error

from arena import passes
from arena.reruns import local
from receipts.models import Chain
from tests.arena.challenge_helpers import PAGE, publish_challenge, start
from tests.arena.page_scenes import scored_run
from tests.deployment import eventually
from tests.evals.runs import ASYNC, create, portal_path
from tests.factories import portal_for, publish_suite

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("model", "house")]


def queued(api, suite):
    return api.post(f"{suite}/run", headers=ASYNC).json()["run_id"]


def private_run(api, engine):
    suite = create(api)
    return f"{portal_path(suite)}/runs/{queued(api, suite)}", "2 of 3 cases scored", "Passed 3 of 3"


def history(api, engine):
    queued(api, suite := create(api))
    return portal_path(suite), "2 of 3 scored", "3/3"


def suites(api, engine):
    queued(api, create(api))
    return "/portal/evals", "2 of 3 scored", "3/3"


def variants(api, engine):
    queued(api, suite := create(api, variants=[{"name": "plain"}, {"name": "terse", "system": "Be terse."}]))
    return f"{portal_path(suite)}/variants", "2 of 3 scored", "3/3"


def public_run(api, engine):
    publish_suite(roster=["adder"])
    passes.queue_runs(runs := passes.start((), ())[1])
    return f"/arena/runs/{runs[0].id}", "2 of 3 tasks done", "Signed receipts"


def rerun(api, engine):
    run = scored_run(engine)
    mine = local.start(api.account, local.published_from(run), "adder", 10**6)
    return reverse("rerun-compare", args=[run.id, mine.id]), "2 of 3 scored", "3 of 3 verdicts agree"


def challenge(api, engine):
    publish_challenge()
    start(api)
    return PAGE, "queued", "Run of"


class Tab:
    def __init__(self, page, server, account):
        self.page, self.url = page, server.url
        session = portal_for(account).cookies["sessionid"].value
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": server.url}])
        self._devtools = page.context.new_cdp_session(page)

    def ask(self, script):
        """Playwright loses track of a page that comes out of the back/forward cache. DevTools does not."""
        try:
            return self._devtools.send("Runtime.evaluate", {"expression": script})["result"].get("value")
        except Error:  # between two pages
            return None

    def shows(self, words):
        eventually(lambda: words in " ".join((self.ask("document.body.innerText") or "").split()), 30)

    def open(self, path):
        self.page.goto(self.url + path)

    def leave(self):
        self.open("/portal/skills")

    def go_back(self):
        self.ask("history.back()")


@pytest.fixture(params=[False, True], ids=["loaded again", "kept in memory"])
def keeps_pages(request):
    return request.param


@pytest.fixture
def tab(page, live_server, account):
    return Tab(page, live_server, account)


@pytest.mark.parametrize("scene", [private_run, history, suites, variants, public_run, rerun, challenge])
def test_a_page_that_is_reached_by_back_follows_its_run_to_the_end(scene, tab, api, engine, jobs):
    path, midway, ended = scene(api, engine)
    tab.open(path)
    tab.leave()
    tab.go_back()
    tab.shows("queued")
    Chain.objects.filter(closed=False).update(verdicts=2)
    tab.shows(midway)
    Chain.objects.filter(closed=False).update(verdicts=0)
    jobs.run()
    tab.shows(ended)


@pytest.mark.parametrize("path", ["/portal/evals", "{}", "{}/variants"])
def test_a_page_that_is_reached_by_back_shows_a_run_that_began_since(path, tab, api):
    suite = create(api, variants=[{"name": "plain"}, {"name": "terse", "system": "Be terse."}])
    tab.open(path.format(portal_path(suite)))
    tab.leave()
    queued(api, suite)
    tab.go_back()
    tab.shows("0 of 3 scored")


@pytest.mark.parametrize("keeps_pages", [True])
def test_the_second_browser_does_keep_pages_in_memory(tab, api, engine):
    tab.open(suites(api, engine)[0])
    tab.ask("window.mark = 'kept'")
    tab.leave()
    tab.go_back()
    eventually(lambda: tab.ask("window.mark") == "kept", 30)


@pytest.mark.parametrize("keeps_pages", [False])
def test_following_keeps_the_focus_and_says_when_it_cannot_go_on(tab, api, engine):
    tab.open(history(api, engine)[0])
    tab.page.get_by_role("link", name="Run 1").focus()
    Chain.objects.update(verdicts=2)
    tab.shows("2 of 3 scored")
    assert tab.ask("document.activeElement.textContent") == "Run\N{NO-BREAK SPACE}1"
    tab.page.context.clear_cookies()
    tab.shows("This is no longer kept up to date")
