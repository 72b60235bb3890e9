"""What happens to published policies when a later release adds a scorer or a judge's template."""

from dataclasses import replace

import pytest

from arena import contracts, passes
from arena.evidence import audit_own_boards
from evals.scoring import judge
from evals.scoring.scorers import ASSERTIONS_1, SCORERS
from receipts.formats import Payer
from sable.errors import SableError
from tests.evals.runs import create, run
from tests.factories import ModelFactory, finish, publish_suite, run_pass, sums

pytestmark = pytest.mark.usefixtures("model", "house")

JUDGED = [{"prompt": "Greet me.", "assertions": [{"type": "rubric", "value": "Is polite"}]}]
LONGER = judge.JudgeTemplate("Take great care. " * 20 + judge.ONE_RUBRIC.text)


@pytest.fixture
def add_scorer(monkeypatch):
    """Adds a scorer under which nothing is equal."""
    harsh = replace(ASSERTIONS_1, name="harsh/1", own_checks={"equals": lambda answer, value: False})
    return lambda: monkeypatch.setitem(SCORERS, harsh.name, harsh)


def test_a_policy_keeps_its_scorer_until_the_suite_changes_anyway(add_scorer):
    publish_suite(roster=["adder"])
    add_scorer()
    assert publish_suite(name="Renamed").current.version == 1
    [before] = run_pass()
    assert (before.terms["judge"]["scorer"], before.passed) == ("assertions/2", 3)

    assert publish_suite(tasks=sums(4)).current.version == 2
    [after] = run_pass()
    assert (after.terms["judge"]["scorer"], after.passed) == ("harsh/1", 0)
    assert audit_own_boards().ok


def test_an_open_run_is_scored_as_its_contract_says(add_scorer):
    publish_suite(roster=["adder"])
    [opened] = passes.start()[1]
    add_scorer()
    publish_suite(tasks=sums(4))
    assert finish(opened).passed == 3


def test_a_private_run_takes_the_newest_scorer(api, add_scorer):
    add_scorer()
    assert run(api, create(api))["passed"] == 0


def test_a_policy_keeps_its_template_and_holds_follow_it(engine, monkeypatch):
    ModelFactory(id="referee", is_judge=True)
    publish_suite(roster=["adder"], tasks=JUDGED)
    monkeypatch.setitem(judge.TEMPLATES, LONGER.sha256, LONGER)
    [before] = run_pass()
    assert engine.seen[-1].prompt.startswith("You are grading")

    publish_suite(tasks=JUDGED, max_tokens=99)
    [after] = run_pass()
    assert engine.seen[-1].prompt.startswith("Take great care.")
    named = [run.terms["judge"]["llm"]["template_sha256"] for run in (before, after)]
    assert named == [judge.ONE_RUBRIC.sha256, LONGER.sha256]
    assert audit_own_boards().ok


def test_a_scorer_that_this_release_lacks_is_never_swapped_for_another(add_scorer, engine):
    add_scorer()
    policy = publish_suite(roster=["adder"]).current
    [opened] = passes.start()[1]
    del SCORERS["harsh/1"]
    with pytest.raises(SableError) as refusal:
        contracts.resolve(policy, "adder", Payer.HOUSE)
    assert (refusal.value.code, finish(opened).error_class, engine.seen) == ("judge_changed", "abandoned", [])
    assert publish_suite().current.terms["judge"]["scorer"] == "assertions/2"
