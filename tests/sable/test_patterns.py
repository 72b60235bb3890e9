"""Patterns match as Python's own do, though RE2 runs them."""

import random
import re

import pytest

from sable.reading import patterns

ATOMS = [*re.split(" ", r"\w \W \d \D \s \S . a é w 0 \. \n \x41 (?i:É)")]
ATOMS += [r"[a-z]", r"[^a]", r"[\w.]", r"[^\W\d_]", r"[\s,]", r"[^\s\d]", "[]é]", "[é-ü]"]
ANCHORS = [r"\b", r"\B", "^", r"(?m:^)", r"(?m:$)"]
LETTERS = "aAw0é٣ü_ .,]\n\u2028\u3000\x1c😀"


def random_pattern(rng, depth=0):
    parts = []
    for _ in range(rng.randint(1, 3)):
        if rng.random() < 0.2:
            parts.append(rng.choice(ANCHORS))
        elif rng.random() < 0.15 and not depth:
            parts.append(f"(?:{random_pattern(rng, 1)}|{random_pattern(rng, 1)})")
        else:
            parts.append(rng.choice(ATOMS) + rng.choice(["", "", "+", "*", "?", "{2}", "+?"]))
    return "".join(parts)


@pytest.mark.parametrize("seed", range(3))
def test_a_pattern_is_found_where_python_finds_it(seed):
    rng = random.Random(seed)
    for _ in range(300):
        pattern = random_pattern(rng) + rng.choice(["", "", "$"])
        for _ in range(12):
            text = "".join(rng.choices(LETTERS, k=rng.randint(2, 6)))
            assert patterns.found(pattern, text) is bool(re.search(pattern, text)), (pattern, text)


@pytest.mark.parametrize(
    ("pattern", "text", "group"),
    [
        (r"(\w+)", "from Ås to Tromsø.", "Tromsø"),
        (r"(\w*)", "Ås, Bodø", "Bodø"),
        (r"is\s(.*)$", "It is\u00a0Bodø\n", "Bodø"),
        (r"(?i)ANSWER: (?P<it>\d+)\b", "answer: 1é, answer: ٣ é", "٣"),
        (r"\Qa.é\E(.)", "a.é😀 abé!", "😀"),
        (r"(x)|é ", "é ", None),
    ],
)
def test_the_last_group_is_read_in_any_alphabet(pattern, text, group):
    found = patterns.last_group(pattern, text)
    assert (found and found.text) == group


def test_a_long_count_of_word_characters_needs_no_large_program():
    assert patterns.found(r"^\w{1000}$", "é" * 1000)
    assert not patterns.found(r"^\w{1000}$", "é" * 999)


def test_a_pattern_that_would_backtrack_for_ever_ends():
    assert not patterns.found(r"(\w+\s?)+$", "é" * 50_000 + "!")
