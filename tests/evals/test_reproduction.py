"""The rule by which a rerun concludes, and how often it concludes rightly."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.results.reproduction import Conclusion, Reproduction
from tests.needs import ROOT

TRIALS = 2000


@pytest.mark.parametrize(
    ("lost", "gained", "tasks", "interval", "conclusion"),
    [  # worked apart from the product, in 40-digit decimals
        (0, 0, 4, (-4620, 4620), "inconclusive"),
        (0, 0, 53, (-504, 504), "inconclusive"),
        (0, 0, 54, (-495, 495), "reproduced"),
        (6, 0, 60, (106, 1829), "differs"),
        (0, 6, 60, (-1829, -106), "differs"),
        (9, 3, 60, (-191, 2126), "inconclusive"),
        (12, 0, 600, (78, 321), "reproduced"),  # it excludes 0, but the margin comes first
        (2.5, 0.75, 20, (-1219, 2810), "inconclusive"),
    ],
)
def test_the_interval_and_its_conclusion(lost, gained, tasks, interval, conclusion):
    found = Reproduction(lost, gained, tasks)
    assert (found.ci95_bps, found.conclusion) == (interval, conclusion)


def test_an_interval_that_is_shown_from_0_does_not_differ():
    found = Reproduction(5, 0, 48)  # before rounding, it starts at 0.59 basis points
    assert (found.ci95_bps[0], found.conclusion) == (0, "inconclusive")


@pytest.mark.parametrize(
    ("lost", "gained", "tasks", "needed", "conclusion"),
    [
        (0, 0, 4, 54, "reproduced"),
        (3, 3, 60, 168, "reproduced"),
        (3, 0, 60, 104, "differs"),  # right at the margin
        (0, 3, 60, 104, "differs"),
    ],
)
def test_how_many_tasks_would_settle_it(lost, gained, tasks, needed, conclusion):
    settled = Reproduction(lost, gained, tasks).settled()
    assert (settled.tasks, settled.conclusion) == (needed, conclusion)


def test_the_noisiest_rerun_can_be_settled_and_one_that_concludes_needs_nothing():
    assert 6000 < Reproduction(41, 39, 80).settled().tasks < 6200
    assert Reproduction(6, 0, 60).settled() is Reproduction(0, 0, 60).settled() is None


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=80))
def test_whatever_is_inconclusive_is_settled_by_more_tasks(changes):
    lost, gained = (sum(max(0, sign * each) for each in changes) / 4 for sign in (1, -1))
    found = Reproduction(lost, gained, len(changes))
    settled = found.settled()
    assert (settled is not None and settled.tasks > found.tasks) == (found.conclusion == "inconclusive")


def simulated(rng, tasks, flip_percent, inflation_points):
    """One published run and its honest rerun, of a model whose true score is 70%."""
    tossed = tasks * 2 * flip_percent // 100  # two tosses of a coin disagree half of the time
    never_passed = tasks * 30 // 100 - tossed // 2
    published, rerun = rng.getrandbits(tossed), rng.getrandbits(tossed)
    lost, gained = (published & ~rerun).bit_count(), (rerun & ~published).bit_count()
    failed = never_passed + tossed - published.bit_count()
    forged = rng.sample(range(failed), tasks * inflation_points // 100)
    hidden = sum(task < gained for task in forged)  # the rerun happens to pass these
    return Reproduction(lost + len(forged) - hidden, gained - hidden, tasks).conclusion


def table():
    yield "| Tasks that flip | Tasks | Published score | `reproduced` | `inconclusive` | `differs` |"
    yield "|---|---|---|---|---|---|"
    rng = random.Random(1)
    for flip_percent in (10, 0):
        trials = TRIALS if flip_percent else 1  # with no noise, each trial is the same
        for tasks in (60, 600, 6000):
            for name, points in (("Honest", 0), ("10 points too high", 10)):
                seen = Counter(simulated(rng, tasks, flip_percent, points) for _ in range(trials))
                order = (Conclusion.REPRODUCED, Conclusion.INCONCLUSIVE, Conclusion.DIFFERS)
                shares = " | ".join(f"{seen[each] / trials:.1%}" for each in order)
                yield f"| {flip_percent}% | {tasks:,} | {name} | {shares} |"


def test_the_manuals_table_is_what_the_simulation_gives():
    computed = "\n".join(table())
    assert computed in (ROOT / "docs" / "rerun.md").read_text(), f"The table should be:\n{computed}"
