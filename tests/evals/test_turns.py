"""Which runs a worker takes up, and in what order."""

import random

import pytest

from evals.runner.fair_order import Turn, Turns
from sable.background.shares import Parties, Shares


def turn(account, engine, number=0):
    return Turn("job", f"{account} {engine} {number}", Parties(account, frozenset([engine])), None)


def begun(turns, account, engine, count):
    offered = [turn(account, engine, number) for number in range(count)]
    return [each for each in offered if turns.begin(each)]


def test_each_account_takes_half_of_what_the_others_leave():
    turns = Turns(16)
    assert [len(begun(turns, name, f"{name}'s", 36)) for name in "abcdef"] == [8, 4, 2, 1, 1, 0]


def test_many_accounts_on_one_engine_leave_room_for_other_engines():
    turns = Turns(16)
    assert sum(len(begun(turns, account, "hangs", 36)) for account in range(100)) == 12
    assert turns.begin(turn("other", "works"))


@pytest.mark.parametrize(("size", "taken"), [(16, [8, 2, 1, 1, 0]), (160, [80, 26, 9, 3, 1])])
def test_two_accounts_do_not_take_all_of_an_engines_share(size, taken):
    turns = Turns(size)
    assert [len(begun(turns, name, "shared", size)) for name in "abcde"] == taken


def test_an_accounts_runs_on_an_engine_that_hangs_do_not_hold_up_its_run_on_another():
    turns = Turns(16)
    begun(turns, "house", "hangs", 36)
    assert len(begun(turns, "house", "works", 36)) == 1


def test_a_share_of_100_percent_is_no_bound(settings):
    settings.SABLE_ACCOUNT_SHARE_PERCENT = settings.SABLE_ENGINE_SHARE_PERCENT = 100
    assert len(begun(Turns(16), "a", "e", 36)) == 16


def test_a_place_goes_to_the_account_with_the_fewest_and_then_to_the_run_that_came_first():
    turns = Turns(2)
    (a,), (b,) = begun(turns, "a", "e", 3), begun(turns, "b", "f", 1)
    begun(turns, "c", "g", 2)
    assert turns.end(b) == [turn("c", "g", 0)]
    assert turns.end(a) == [turn("a", "e", 1)]


def test_a_run_gives_way_only_if_that_would_let_another_begin():
    turns = Turns(16)
    many, (lone,) = begun(turns, "a", "hangs", 36), begun(turns, "b", "works", 1)
    assert not turns.is_in_the_way(lone)
    assert turns.end(lone) == []
    assert turns.is_in_the_way(many[0])


def test_a_job_that_comes_twice_makes_one_turn():
    turns, first, second = Turns(1), turn("a", "e", 0), turn("a", "e", 1)
    assert [turns.begin(each) for each in (first, first, second, second)] == [True, False, False, False]
    assert (turns.end(first), turns.end(second)) == ([second], [])


@pytest.mark.parametrize("seed", range(20))
def test_every_run_gets_one_turn_and_no_more_go_at_once_than_there_are_places(seed):
    chance = random.Random(seed)
    turns = Turns(size := chance.randint(1, 20))
    offered = [turn(chance.randrange(4), chance.choice("xyz"), number) for number in range(80)]
    running, ended = [each for each in offered if turns.begin(each)], []
    while running:
        assert len(running) <= size
        ended.append(running.pop(chance.randrange(len(running))))
        running += turns.end(ended[-1])
    assert sorted(each.run_id for each in ended) == sorted(each.run_id for each in offered)


def test_a_run_counts_against_its_judges_engine_too():
    shares = Shares(4)
    for account in range(3):
        shares.take(Parties(account, frozenset([f"answers {account}", "judge"])))
    assert shares.shortage(Parties(9, frozenset(["fresh", "judge"]))) == "engine"
    assert shares.shortage(Parties(9, frozenset(["fresh"]))) is None
