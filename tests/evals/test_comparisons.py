from fractions import Fraction
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.content import Task
from evals.results.statistics import mcnemar_p_value
from evals.runs.comparisons import match_cases
from evals.scoring.assertions import Assertion


def cases(letters, expected="x"):
    return [Task(letter, (Assertion("equals", expected),)) for letter in letters]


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
