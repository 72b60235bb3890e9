"""Which scorer applies to a run, and where that is said."""

import pytest

from arena.evidence import audit_own_boards
from evals import models as evals
from sable.errors import InvalidInput
from tests.arena.test_reruns import press_rerun
from tests.evals.runs import create, portal_path, run, suite_body
from tests.factories import publish_suite, run_pass

FIRST, SECOND = "assertions/1", "assertions/2"
# Only the first scorer takes the 2 of 1/2 for the answer.
TASKS = [{"prompt": "Halve one.", "assertions": [{"type": "number", "value": "2"}]}]


@pytest.fixture(autouse=True)
def half(engine, model, house):
    engine.reply = "1/2"


def scored(document):
    return document["scorer"], document["passed"]


def test_a_private_eval_takes_the_newest_unless_it_names_one_and_a_comparison_says_so(api, portal):
    first = run(api, suite := create(api, TASKS, scorer=FIRST))
    api.put(suite, suite_body(TASKS))
    second = run(api, suite)
    assert (scored(first), scored(second), first["notes"]) == ((FIRST, 1), (SECOND, 0), [])
    said = f"different scorers, {FIRST} and {SECOND}"
    pair = f"compare?a={first['run_id']}&b={second['run_id']}"
    assert said in second["notes"][0]
    assert said in api.get(f"/v1/evals/{pair}").json()["notes"][0]
    assert said in portal.get(portal_path(f"/v1/evals/{pair}")).text


def test_a_published_suite_moves_on_when_its_file_names_the_newer_scorer():
    publish_suite(roster=["adder"], tasks=TASKS, scorer=FIRST)
    assert (publish_suite(tasks=TASKS).current.version, run_pass()[0].passed) == (1, 1)
    assert (publish_suite(tasks=TASKS, scorer=SECOND).current.version, run_pass()[0].passed) == (2, 0)
    assert audit_own_boards().ok


def test_reruns_are_scored_as_the_published_run_was(client_command, live_server, portal, jobs):
    publish_suite(roster=["adder"], tasks=TASKS, scorer=FIRST)
    [published] = run_pass()
    assert client_command("rerun", live_server.url, published.id).code == 0
    press_rerun(portal, published)
    jobs.run()
    assert list(evals.Run.objects.values_list("scorer", "passed")) == [(FIRST, 1)] * 2


@pytest.mark.parametrize(
    ("scorer", "cause"), [(FIRST, "assertions/1 has no choice"), ("assertions/3", "expected one of")]
)
def test_a_scorer_that_cannot_score_the_suite_is_refused(scorer, cause):
    with pytest.raises(InvalidInput, match=f"scorer: {cause}"):
        publish_suite(
            tasks=[{"prompt": "?", "assertions": [{"type": "choice", "value": "B"}]}], scorer=scorer
        )
