"""The places of a web process."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sable.background.shares import Parties
from sable.errors import RateLimited
from sable.web import rooms
from sable.web.rooms import Room
from tests.deployment import eventually

ADA, BO = Parties("ada"), Parties("bo")


def room_of(size):
    return Room(size, "things", "too_many_things")


def take_all(room, parties):
    places = []
    while True:
        try:
            places.append(room.enter(parties))
        except RateLimited as refusal:
            return places, refusal.message


def test_each_account_takes_half_of_what_the_others_have_left():
    room = room_of(16)
    taken = [take_all(room, Parties(account)) for account in range(6)]
    assert [len(places) for places, _ in taken] == [8, 4, 2, 1, 1, 0]
    assert taken[0][1].startswith("You have too many things")
    assert taken[5][1].startswith("This site has too many things")


def test_many_accounts_on_one_engine_leave_room_for_another_engine():
    room = room_of(16)
    taken = [take_all(room, Parties(account, frozenset({"hangs"}))) for account in range(9)]
    assert sum(len(places) for places, _ in taken) == 12
    assert taken[8][1].startswith("This model's engine has too many things")
    assert take_all(room, Parties(8, frozenset({"works"})))[0]


def test_a_newcomer_does_not_wait_behind_all_of_anothers_line():
    room, served = room_of(1), []
    first = room.enter(ADA)

    def visit(parties):
        place = room.queue(parties, 60)
        served.append(parties.account)
        place.give_back()

    with ThreadPoolExecutor(6) as pool:
        for count, parties in enumerate([ADA] * 5 + [BO], start=1):
            pool.submit(visit, parties)
            eventually(lambda count=count: sum(map(len, room._lines.values())) == count)
        first.give_back()
    assert served == ["ada", "bo", "ada", "ada", "ada", "ada"]


@pytest.mark.parametrize(("longest_line", "wait_s"), [(256, 0), (0, 60)], ids=["waited", "line too long"])
def test_one_who_is_refused_takes_no_place_later(monkeypatch, longest_line, wait_s):
    monkeypatch.setattr(rooms, "LONGEST_LINE", longest_line)
    room = room_of(1)
    first = room.enter(ADA)
    with pytest.raises(RateLimited):
        room.queue(BO, wait_s)
    first.give_back()
    assert len(take_all(room, ADA)[0]) == 1


def test_a_place_is_held_until_the_work_that_it_started_has_ended():
    room, finish = room_of(1), threading.Event()
    place = room.enter(ADA)
    place.start_thread(finish.wait, daemon=True)
    place.give_back()
    assert take_all(room, BO)[0] == []
    finish.set()
    room.queue(BO, 60).give_back()
