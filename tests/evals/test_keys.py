"""The numbers by which pages address cases."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.results.pairing import fingerprint_of_name
from evals.suites.keys import Keys, places_before


def after(keys, old, new):
    return keys.after(places_before(*([*map(fingerprint_of_name, names)] for names in (old, new))))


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


@given(st.lists(st.text("abcde", max_size=5), min_size=2, max_size=6))
def test_no_key_is_shared_or_comes_back(versions):
    keys, retired = Keys.from_text("", len(versions[0])), set()
    for old, new in pairwise(versions):
        before, keys = keys, Keys.from_text(after(keys, old, new).text, len(new))
        retired |= set(before.each) - set(keys.each)
        assert (len(set(keys.each)), retired & set(keys.each)) == (len(new), set())
