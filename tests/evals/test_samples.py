"""Several calls for each case, and scores by tag."""

import json
import random
from collections import Counter

import pytest

from catalogue.models import Engine
from evals.results.statistics import wilson_bps
from receipts.models import Receipt
from tests.engine import Raw, add_up
from tests.evals.runs import NDJSON, create, lines, run, suite_body
from tests.factories import sums


@pytest.fixture
def api(api, model):
    return api


def passing(*counts):
    """A reply that passes each task of `sums` this many times, and then fails it."""
    asked = Counter()

    def reply(seen):
        asked[answer := add_up(seen)] += 1
        return answer if asked[answer] <= counts[int(answer) - 1] else "no idea"

    return reply


@pytest.fixture
def in_order(engine):
    Engine.objects.update(concurrency=1)
    return engine


def tagged(*tags):
    return [task | {"tags": names} for task, names in zip(sums(len(tags)), tags, strict=True)]


def test_each_sample_is_a_call_with_its_own_receipt_and_result(api, in_order):
    in_order.reply = passing(3, 1, 0)
    path = create(api, tagged(["easy", "all"], ["all"], []), samples=3)
    done = run(api, path)
    assert (done["passed"], done["total"], done["samples"], done["flaky"]) == (4, 9, 3, [1])
    places = [(result["index"], result["sample"], result["passed"]) for result in done["results"]]
    assert places == [(case, sample, sample < (3, 1, 0)[case]) for case in range(3) for sample in range(3)]
    assert sorted(receipt.facts["task"]["index"] for receipt in Receipt.objects.all()) == list(range(9))
    assert done["ceiling_micro_usd"] == 3 * api.get(create(api)).json()["ceiling_micro_usd"]
    assert done["tags"] == [
        {"tag": "all", "passed": 4, "total": 6, "score_bps": 6666, "ci95_bps": [1593, 9548]},
        {"tag": "easy", "passed": 3, "total": 3, "score_bps": 10_000, "ci95_bps": [2065, 10_000]},
    ]


def test_repeating_a_task_does_not_narrow_the_interval():
    assert wilson_bps(32 * 7, 32 * 10, 32) == wilson_bps(7, 10) == (3967, 8923)


def test_the_interval_covers_the_true_rate_however_alike_the_samples_are():
    chance = random.Random(1)
    for rates in ((0, 1, 1), (0.5, 0.6, 0.9)):
        truth, covered = 10_000 * sum(rates) / 3, 0
        for _ in range(2000):
            passed = sum(chance.random() < rate for rate in chance.choices(rates, k=50) for _ in range(8))
            low, high = wilson_bps(passed, 400, 8)
            covered += low <= truth <= high
        assert covered >= 0.93 * 2000


def test_the_paired_test_weighs_each_case_by_how_far_it_changed(api, in_order):
    path = create(api, 8, samples=3)
    in_order.reply = passing(3, 3, 3, 3, 2, 2, 1, 2)
    before = run(api, path)
    in_order.reply = passing(2, 2, 0, 1, 1, 0, 2, 2)
    after = run(api, path)
    assert (after["fixed"], after["broken"], after["p_value"]) == ([6], [0, 1, 2, 3, 4, 5], 10 / 128)
    pair = api.get(f"/v1/evals/compare?a={before['run_id']}&b={after['run_id']}").json()["cases"][4]
    assert (pair["a_passes"], pair["b_passes"], pair["change"]) == (2, 1, "broken")


def test_runs_with_unequal_samples_are_compared_by_their_shares(api, in_order):
    path = create(api, 2)
    run(api, path)
    api.put(path, suite_body(2, samples=4))
    in_order.reply = passing(1, 0)
    after = run(api, path)
    assert (after["fixed"], after["broken"]) == ([], [0, 1])
    assert "on their first 1" in after["notes"][0]


def test_a_failed_call_names_its_case_and_leaves_no_score_by_tag(api, in_order):
    in_order.reply = lambda seen: Raw(status=400) if add_up(seen) == "3" else add_up(seen)
    done = run(api, create(api, tagged(["a"], ["a"], ["b"]), samples=4))
    assert (done["failed_index"], done["passed"], done["tags"], done["flaky"]) == (2, None, [], [])
    assert done["error_message"].endswith("It first failed at case 3.")


def test_a_stream_has_each_sample_once_with_its_own_output(api, in_order):
    in_order.reply = passing(1, 2)
    response = api.post(f"{create(api, 2, samples=2)}/run", {"include_output": True}, headers=NDJSON)
    *streamed, final = lines(response)
    for results in (streamed, final["results"]):
        seen = [(result["index"], result["sample"], result["output"]) for result in results]
        assert seen == [(0, 0, "1"), (0, 1, "no idea"), (1, 0, "2"), (1, 1, "2")]


def test_the_command_shows_flaky_cases_and_scores_by_tag(client_command, in_order, tmp_path):
    in_order.reply = passing(2, 1)
    (file := tmp_path / "sums.json").write_text(json.dumps(suite_body(tagged(["a"], ["b"]), samples=2)))
    done = client_command("eval", file, "--junit", tmp_path / "junit.xml")
    assert done.code == 1
    assert 'FAIL  equals "2" [flaky: 1 of 2 samples passed]' in done.out
    assert "b    1/2  50.00% (5.46% to 94.54%)" in done.out
    assert 'tests="2" failures="1"' in (tmp_path / "junit.xml").read_text()
