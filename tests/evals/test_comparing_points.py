import math
import random
import time
from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.content import Task
from evals.results.comparison import Comparison, pairs_of
from evals.results.outcomes import BaselineComparison
from evals.results.pairing import fingerprint, same_places
from evals.results.reproduction import Conclusion, Reproduction
from evals.results.statistics import sign_flip_p_value, wilson_bps
from evals.results.tallies import tag_counts, tag_scores
from evals.scoring.assertions import Assertion

THIRD, HALF = Fraction(1, 3), Fraction(1, 2)


def marked(run):
    """A run is a list of its tasks' points, or of tuples with each sample's."""
    samples = (task if isinstance(task, tuple) else (task,) for task in run)
    points = {i: tuple(math.ceil(each * 10**9) for each in task) for i, task in enumerate(samples)}
    return {i: tuple(each == 10**9 for each in task) for i, task in points.items()}, points


def paired(a, b, matches=None):
    (a_verdicts, a_points), (b_verdicts, b_points) = marked(a), marked(b)
    return pairs_of(a_verdicts, b_verdicts, matches or same_places(len(a)), (a_points, b_points))


def compared(a, b):
    return Comparison(paired(a, b), True)


def gate(a, b, allowed=0, matches=None):
    return BaselineComparison(paired(a, b, matches), True, "main", "run_1", None, Fraction(allowed))


def exact_p(gains):
    sums = [sum(flipped) for flipped in product(*((gain, -gain) for gain in gains))]
    return sum(abs(each) >= abs(sum(gains)) for each in sums) / len(sums)


def test_a_task_is_fixed_or_broken_by_its_points_whatever_its_verdict():
    found = compared([THIRD, HALF, 1], [HALF, 0, 1])
    assert (found.fixed, found.broken, found.difference_bps) == ([0], [1], -1111)
    assert [(pair.a_passed, pair.a_points_bps) for pair in found.pairs[::2]] == [
        (False, 3333),
        (True, 10_000),
    ]


def test_thirds_against_halves_are_no_drop():
    assert not gate([THIRD, 2 * THIRD] * 500, [HALF] * 1000).fails
    assert compared([(THIRD, 2 * THIRD)], [(HALF, HALF)]).differing == []
    assert not gate([THIRD, 2 * THIRD, HALF], [HALF], matches=[(2, 0), (0, None), (1, None)]).fails


def test_a_drop_of_exactly_what_is_allowed_passes():
    assert not gate([THIRD, 2 * THIRD], [HALF, 0], "0.25").fails
    assert gate([THIRD, 2 * THIRD], [HALF, 0], "0.2499999").fails


@pytest.mark.parametrize("others", [[THIRD, 2 * THIRD], [HALF, HALF]])
def test_a_small_drop_in_one_case_of_20_000_is_a_drop(others):
    assert gate([*others * 9999, 1, 1], [*[HALF] * 19_998, 1, Fraction(999, 1000)]).fails


SHARES = st.fractions(0, 1, max_denominator=9)


@given(st.lists(st.tuples(SHARES, SHARES), min_size=1, max_size=8))
def test_rounded_points_compare_as_the_exact_ones_do(tasks):
    found, gains = compared(*zip(*tasks, strict=True)), [b - a for a, b in tasks]
    assert (found.difference > 0, found.difference < 0) == (sum(gains) > 0, sum(gains) < 0)
    assert found.p_value == exact_p(gains)


@pytest.mark.parametrize(("count", "error"), [(3, 0), (12, 0), (18, 0.002)])
def test_a_few_arbitrary_points_are_not_left_to_a_normal_curve(count, error):
    chance = random.Random(count)
    gains = [chance.randint(-(10**9) // 2, 10**9) for _ in range(count)]
    assert sign_flip_p_value(gains) == pytest.approx(exact_p(gains), abs=error)


def test_four_large_drops_among_tiny_changes_could_be_chance():
    assert sign_flip_p_value([-(10**9)] * 4 + [1001, -1000] * 100) > 0.05


def test_the_largest_suite_of_arbitrary_points_is_compared_quickly():
    chance = random.Random(1)
    a, b = ([chance.random() for _ in range(20_000)] for _ in "ab")
    found, drop, began = compared(a, b), compared(a, [each / 2 for each in a]), time.process_time()
    assert (found.is_significant, drop.is_significant_drop) == (False, True)
    assert time.process_time() - began < 3


def test_a_rerun_that_lost_points_but_no_verdict_differs():
    found = compared([Fraction(9, 10)] * 400, [HALF] * 400)
    assert Reproduction(float(found.lost), float(found.gained), 400).conclusion is Conclusion.DIFFERS


def test_a_tags_interval_is_of_its_mean_where_points_are_counted():
    verdicts, points = marked([THIRD, 2 * THIRD])
    [score] = tag_scores(tag_counts([["a"], ["a"]], verdicts, points), 1)
    assert (score["score_bps"], score["mean_points_bps"]) == (0, 5000)
    assert score["ci95_bps"] == list(wilson_bps(1, 2))
    assert tag_counts([["a"], ["a"]], verdicts) == [["a", 0, 2]]


def test_neither_a_weight_nor_a_functions_number_unpairs_a_case():
    def mark(*assertion):
        return fingerprint(Task("Hi", (Assertion(*assertion),)))

    assert mark("python", "polite #2", 3) == mark("python", "polite")
    assert mark("contains", "room #2") != mark("contains", "room")
