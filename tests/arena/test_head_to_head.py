"""Two rows compared task by task."""

import pytest

from arena import passes
from tests.arena.page_scenes import failed_run
from tests.arena.test_pages import html, text
from tests.engine import add_up
from tests.factories import ModelFactory, publish_suite, run_pass, sums

pytestmark = pytest.mark.usefixtures("model", "house")


def address(a, b):
    return f"/arena/compare?a={a.id}&b={b.id}"


@pytest.fixture
def pair(engine):
    """Of 40 tasks, `adder` fails the first 30, and `better` the first and the last."""
    ModelFactory(id="better")
    fails = {"adder": range(1, 31), "better": (1, 40)}
    engine.reply = lambda seen: "wrong" if int(add_up(seen)) in fails[seen.model] else add_up(seen)
    publish_suite(roster=["adder", "better"], tasks=sums(40))
    return run_pass()


def test_the_json_has_the_paired_test_and_the_tasks_that_differ(pair, public):
    found = public.get("/v1" + address(*pair)).json()
    assert (found["fixed"], found["broken"]) == (list(range(1, 30)), [39])
    assert found["p_value"] == 2 * (1 + 30) / 2**30
    assert found["tasks"][-1] == {
        "index": 39,
        "id": None,
        "prompt": "What is 39 + 1?",
        "a_passes": 1,
        "b_passes": 0,
    }
    assert (found["a"]["model"], found["notes"]) == ("adder", [])
    assert public.get("/v1" + address(*reversed(pair))).json()["fixed"] == [39]


def test_the_page_says_who_is_ahead_and_lists_the_tasks_by_side(pair):
    assert all(
        f'<option value="{run.id}"' in html(page) for run in pair for page in ("/", "/arena/suites/sums")
    )
    page = text(address(*pair))
    assert "B is ahead by more than chance explains A did better on 1 task, and B on 29" in page
    assert ("What is 1 + 1?" in page, "What is 0 + 1?" in page, "Page 1 of 2" in page) == (True, False, True)
    only_a = text(address(*pair) + "&show=a")
    assert ("What is 39 + 1?" in only_a, "What is 1 + 1?" in only_a) == (True, False)
    assert "the same run twice" in text(address(pair[0], pair[0]))


def test_runs_of_other_settings_compare_by_their_shares_of_samples(engine, public):
    publish_suite(roster=["adder"], samples=2)
    [first] = run_pass()
    engine.reply = "2"
    publish_suite(samples=3, system="Say two.")
    found = public.get("/v1" + address(first, *run_pass())).json()
    assert (found["samples"], found["broken"], found["p_value"]) == (2, [0, 2], 0.5)
    assert "2 and 3 samples" in found["notes"][0]
    assert "system text or skill" in found["notes"][1]


@pytest.mark.parametrize("prefix", ["", "/v1"])
def test_what_cannot_be_compared_is_refused_with_the_reason(pair, engine, public, prefix):
    failed = failed_run(engine)
    engine.reply = add_up
    [other], [still_open] = run_pass(), passes.start()[1]
    for path, status, words in (
        (address(pair[0], other), 400, "different tasks"),
        (address(other, failed), 409, "has no score"),
        (address(still_open, other), 409, "still open"),
        (f"/arena/compare?a={other.id}", 400, "is required"),
        (f"/arena/compare?a={other.id}&b=run_none", 404, ""),
    ):
        response = public.get(prefix + path)
        assert (response.status_code, words in response.text) == (status, True), path
