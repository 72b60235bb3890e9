import random
from fractions import Fraction
from itertools import product
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.content import Task
from evals.results import statistics
from evals.results.comparison import Comparison, pairs_of
from evals.results.pairing import fingerprint, match_fingerprints, same_places
from evals.results.reproduction import Conclusion, Reproduction
from evals.results.statistics import FEWEST_SIGNIFICANT, is_significant, sign_flip_p_value
from evals.scoring.assertions import Assertion


def cases(letters, expected="x"):
    return [Task(letter, (Assertion("equals", expected),)) for letter in letters]


def match_cases(a, b):
    return match_fingerprints(list(map(fingerprint, a)), list(map(fingerprint, b)))


def mcnemar_p_value(fixed, broken):
    return sign_flip_p_value([1] * fixed + [-1] * broken)


def compared(a, b):
    """Each run is a list of its tasks' verdicts."""
    return Comparison(pairs_of(dict(enumerate(a)), dict(enumerate(b)), same_places(len(a))), True)


def score(run):
    return Fraction(sum(map(sum, run)), sum(map(len, run)))


@st.composite
def two_runs(draw):
    """Tasks come in groups that do alike, so that many small gains often stand against a few large losses."""
    a, b = (st.tuples(*[st.booleans()] * draw(st.integers(1, 6))) for _ in "ab")
    groups = draw(st.lists(st.tuples(a, b, st.integers(1, 40)), min_size=1, max_size=4))
    return [[group[side] for group in groups for _ in range(group[2])] for side in (0, 1)]


@given(two_runs())
def test_no_comparisons_direction_contradicts_the_scores(runs):
    a, b = runs
    found, back, rise = compared(a, b), compared(b, a), score(b) - score(a)
    assert found.difference == rise == -back.difference
    assert (found.p_value, found.fixed) == (back.p_value, back.broken)
    assert found.verdict != "better" or rise > 0
    assert found.verdict != "worse" or rise < 0
    assert not found.is_significant_drop or rise < 0
    assert rise or found.p_value == 1
    rerun = Reproduction(float(found.lost), float(found.gained), len(a))
    assert rerun.conclusion is not Conclusion.DIFFERS or (rerun.ci95_bps[0] > 0) == (rise < 0)


@given(st.lists(st.integers(-6, 6), max_size=9))
def test_the_paired_test_is_the_share_of_sign_flips_that_stray_as_far(gains):
    sums = [sum(flipped) for flipped in product(*((gain, -gain) for gain in gains))]
    assert sign_flip_p_value(gains) == sum(abs(each) >= abs(sum(gains)) for each in sums) / len(sums)


@pytest.mark.parametrize("lean", [0, 1, 2])
def test_the_normal_curve_is_close_to_the_exact_test(lean, monkeypatch):
    chance = random.Random(lean)
    gains = [chance.choice([-3, -2, -1, -1, 1, 1, 2, 3] * 6 + [2] * lean) for _ in range(400)]
    exact = sign_flip_p_value(gains)
    monkeypatch.setattr(statistics, "_MOST_EXACT_STEPS", 0)
    assert sign_flip_p_value(gains) == pytest.approx(exact, abs=0.002)


def test_unequal_samples_of_one_model_seldom_seem_to_differ():
    chance = random.Random(1)

    def run(samples):
        return [tuple(chance.random() < 0.9 for _ in range(samples)) for _ in range(20)]

    assert sum(compared(run(1), run(10)).is_significant for _ in range(400)) <= 20


def test_a_verdict_says_when_it_is_only_of_the_shared_cases():
    a, b = dict.fromkeys(range(6), (False,)), dict.fromkeys(range(7), (True,))
    pairs = pairs_of(a, b, [*same_places(6), (None, 6)])
    assert Comparison(pairs, True).verdict == "better on the shared cases"


def test_the_test_needs_the_six_changed_cases_that_pages_say():
    assert [is_significant(mcnemar_p_value(0, n)) for n in (5, FEWEST_SIGNIFICANT)] == [False, True]
    assert FEWEST_SIGNIFICANT == 6


@pytest.mark.parametrize(
    ("fixed", "broken", "p"),
    [(0, 0, 1), (0, 1, 1), (3, 3, 1), (0, 5, 0.0625), (6, 0, 0.03125), (1, 9, 22 / 1024)],
)
def test_the_paired_test_has_its_textbook_values(fixed, broken, p):
    assert mcnemar_p_value(fixed, broken) == p


@given(st.integers(0, 60), st.integers(0, 60))
def test_the_paired_test_is_the_share_of_splits_that_are_at_least_as_uneven(fixed, broken):
    n = fixed + broken
    ways = sum(comb(n, k) for k in range(n + 1) if abs(2 * k - n) >= abs(fixed - broken))
    assert mcnemar_p_value(fixed, broken) == float(Fraction(ways, 2**n))


def test_the_paired_test_takes_the_largest_suite():
    assert mcnemar_p_value(9_861, 10_139) == pytest.approx(0.05, abs=0.001)
    assert mcnemar_p_value(0, 20_000) == 0
    assert sign_flip_p_value([*range(-32, 33)] * 300 + [1]) == 1


def test_duplicates_pair_by_occurrence():
    assert match_cases(cases("abaa"), cases("aacb")) == [(0, 0), (2, 1), (None, 2), (1, 3), (3, None)]


def test_a_case_with_other_assertions_is_another_case():
    assert match_cases(cases("a"), cases("a", expected="y")) == [(None, 0), (0, None)]


@given(st.text("abc", max_size=8), st.text("abc", max_size=8))
def test_every_case_appears_once_and_pairs_only_with_its_like(a, b):
    matches = match_cases(cases(a), cases(b))
    assert sorted(i for i, _ in matches if i is not None) == list(range(len(a)))
    assert [j for _, j in matches if j is not None] == list(range(len(b)))
    paired = [a[i] == b[j] for i, j in matches if None not in (i, j)]
    assert paired == [True] * sum(min(a.count(letter), b.count(letter)) for letter in "abc")
