"""On a server, a model that thinks at length gets its right score or none, with no setting touched."""

import pytest

from catalogue.models import Model, Route
from tests.arena.audit.conftest import command  # noqa: F401
from tests.arena.audit.staging import JUDGED, PINNED, enter
from tests.engine import add_up, completion
from tests.evals.runs import create, run
from tests.factories import ModelFactory, finish, publish_suite, run_pass

# ruff: noqa: F811

pytestmark = pytest.mark.usefixtures("model", "house")

THOUGHT_TOKENS = 12_000


def thinks(seen):
    limit = seen.body["max_tokens"]
    thought = min(limit, THOUGHT_TOKENS)
    text, ending = (add_up(seen), "stop") if limit > thought else ("", "length")
    usage = {"prompt_tokens": 30, "completion_tokens": min(limit, thought + 5)}
    usage["completion_tokens_details"] = {"reasoning_tokens": thought}
    return completion(text, finish_reason=ending, usage=usage)


@pytest.fixture(autouse=True)
def thinking(engine):
    engine.reply = thinks


@pytest.mark.parametrize("known_by", ["its reasoning_effort", "its family"])
def test_a_model_that_is_known_to_reason_gets_its_right_score(
    known_by, api, account, engine, live_server, command
):
    ModelFactory(id="referee", is_judge=True)
    if known_by == "its family":
        Route.objects.update(upstream_model="gpt-5.5")
    else:
        Model.objects.update(parameters={"reasoning_effort": "high"})
    private = run(api, create(api, JUDGED))
    suite = publish_suite(roster=["adder"], tasks=JUDGED, challenge=PINNED)
    public_runs = [*run_pass(), finish(enter(suite, account, skill="Think."))]
    assert [private["passed"], *(each.passed for each in public_runs)] == [2, 2, 2]
    assert len(engine.seen) == 3 * 3
    audit = command(live_server.url)
    assert (audit["exit"], audit["findings"]) == (0, [])


def test_any_other_has_no_score_unless_a_runner_ran_it(api, account, public, live_server, command):
    private = run(api, create(api))
    suite = publish_suite(roster=["adder"], challenge=PINNED)
    [of_the_house], of_a_runner = run_pass(), finish(enter(suite, account, skill="Think."))
    assert (private["passed"], private["error_class"]) == (None, "token_limit")
    assert (of_the_house.passed, of_the_house.error_class) == (None, "token_limit")
    assert (of_a_runner.passed, of_a_runner.chain.truncated) == (0, 3)
    assert "Raise max_tokens" in public.get(f"/arena/runs/{of_the_house.id}").text
    assert command(live_server.url)["findings"] == []


def test_a_limit_that_the_suite_states_is_part_of_the_test():
    publish_suite(roster=["adder"], max_tokens=4096)
    assert [(each.passed, each.error_class) for each in run_pass()] == [(0, "")]


def test_a_judge_that_is_cut_leaves_no_score(live_server, command):
    Model.objects.update(parameters={"reasoning_effort": "high"})
    ModelFactory(id="referee", is_judge=True)
    publish_suite(roster=["adder"], tasks=JUDGED)
    assert [(each.passed, each.error_class) for each in run_pass()] == [(None, "token_limit")]
    assert command(live_server.url)["findings"] == []


def test_verify_accepts_a_run_that_a_default_limit_ended(verify):
    publish_suite(roster=["adder"])
    conclusion, steps = verify(f"/arena/runs/{run_pass()[0].id}")
    assert (steps, "it has no score" in conclusion) == (["passed"] * 6, True)
