"""The bound on an account's open runs."""

from functools import partial

import pytest

from evals.models import Run
from receipts import chains
from receipts.models import Chain
from tests.evals.races import meet_after, together
from tests.evals.runs import ASYNC, NDJSON, allow, create, portal_path
from tests.factories import AccountFactory, ApiClient

pytestmark = [pytest.mark.database, pytest.mark.usefixtures("model")]

ANY_CEILING = {"ceiling": 10**9, "summed_ceiling": 10**9}
REFUSAL = "You have 2 runs open, and may have 2 at once. Try again in 30 s."


@pytest.fixture
def suite(api, settings):
    allow(settings, OPEN_RUNS=2)
    return create(api, variants=[{"name": name} for name in "abc"])


def queue(api, suite):
    return api.post(f"{suite}/run", headers=ASYNC)


@pytest.mark.parametrize("headers", [ASYNC, NDJSON, {}], ids=["queued", "streamed", "waited for"])
def test_a_run_past_the_bound_gets_429_until_another_closes(api, suite, jobs, headers):
    queue(api, suite), queue(api, suite)
    refused = api.post(f"{suite}/run", headers=headers)
    assert (refused.status_code, refused["retry-after"]) == (429, "30")
    assert refused.json()["error"].items() >= {"code": "too_many_runs", "message": REFUSAL}.items()
    assert (Run.objects.count(), Chain.objects.count()) == (2, 2)
    outsider = ApiClient(AccountFactory())
    assert queue(outsider, create(outsider)).status_code == 202
    jobs.run()
    assert queue(api, suite).status_code == 202


def test_the_portal_says_so_in_plain_words(api, portal, suite):
    queue(api, suite), queue(api, suite)
    start = f"{portal_path(suite)}/run"
    assert REFUSAL in portal.post(start, ANY_CEILING, follow=True).text
    assert portal.post(start, ANY_CEILING, headers=NDJSON).json()["error"]["message"] == REFUSAL


def test_all_variants_start_or_none_does(portal, suite, jobs):
    refused = portal.post(f"{portal_path(suite)}/variants/run", ANY_CEILING, follow=True)
    assert "which makes 3. You have 0 runs open, and may have 2 at once." in refused.text
    assert (Run.objects.count(), jobs) == (0, [])


def test_two_starts_at_once_cannot_both_take_the_last_place(api, suite, monkeypatch):
    queue(api, suite)
    meet_after(monkeypatch, chains, "check_room")
    starts = [partial(queue, ApiClient(api.account), path) for path in (suite, create(api))]
    assert sorted(answer.status_code for answer in together(*starts)) == [202, 429]
