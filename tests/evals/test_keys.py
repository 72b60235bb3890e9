"""The numbers by which pages address cases."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.content import Task
from evals.results.pairing import fingerprint
from evals.suites.keys import Keys, places_before


def after(keys, old, new):
    """Each letter is a case, and a capital is one with an id."""
    cases = ([Task(each, (), id=each if each.isupper() else None) for each in side] for side in (old, new))
    return keys.after(places_before(*([*map(fingerprint, side)] for side in cases)))


@pytest.mark.parametrize(
    ("new", "keys"),
    [
        ("ac", [0, 2]),
        ("cab", [2, 0, 1]),
        ("xabc", [3, 0, 1, 2]),
        ("axc", [0, 1, 2]),
        ("xyz", [0, 1, 2]),
        ("acx", [0, 2, 3]),
        ("ax", [0, 3]),  # it could be either of the two that have gone
    ],
)
def test_an_item_keeps_its_key_when_it_moves_or_is_edited_in_place(new, keys):
    assert after(Keys.from_text("", 3), "abc", new).each == keys


def test_a_case_with_another_id_is_another_case():
    assert after(Keys.from_text("", 3), "ABC", "AXC").each == [0, 3, 2]


@given(st.lists(st.text("abcDE", max_size=5), min_size=2, max_size=6))
def test_no_key_is_shared_or_comes_back(versions):
    keys, retired = Keys.from_text("", len(versions[0])), set()
    for old, new in pairwise(versions):
        before, keys = keys, Keys.from_text(after(keys, old, new).text, len(new))
        retired |= set(before.each) - set(keys.each)
        assert (len(set(keys.each)), retired & set(keys.each)) == (len(new), set())
