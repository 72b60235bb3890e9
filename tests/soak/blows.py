"""The seeded schedule of kills and restarts, and its carrying out."""

import random
import subprocess
import time
from collections import Counter
from dataclasses import dataclass

from sable.management.terminal import Exit
from tests.deployment import Deployment

_KILLS = (*("web", "worker", "beat", "pass") * 2, "worker")
_HOLDERS_OF_RUNS = ("web", "worker", "pass")
_RESTARTS = (("postgresql", "immediate"), ("redis", "SIGKILL"), ("postgresql", "fast"))
LONGEST_PAUSE_S = 1
# A pass that has just started may first have to wait for workers that took over its runs.
BUSY_WITHIN_S, STOPS_WITHIN_S = 180, 60


@dataclass(frozen=True)
class Blow:
    target: str
    manner: str
    pause_s: float


def schedule(seed, kills, *, has_servers):
    """`kills` SIGKILLs of processes, with the other blows among them. Four are enough to hit every target."""
    chance, blows = random.Random(seed), []
    for number, done in enumerate(range(0, kills, len(_KILLS))):
        round_ = [(target, "SIGKILL") for target in _KILLS[: kills - done]]
        round_.append((("worker", "web", "beat")[number % 3], "SIGTERM"))
        if has_servers:
            round_ += chance.sample(_RESTARTS, 1 if number else len(_RESTARTS))
        chance.shuffle(round_)
        blows += [Blow(target, manner, chance.uniform(0, LONGEST_PAUSE_S)) for target, manner in round_]
    return blows


class Striker:
    def __init__(self, site, engine):
        self._site, self._engine = site, engine
        self.dealt, self.calls_in_flight = Counter(), Counter()  # by the blow's name
        self.outages = []  # the server, and when it went down and came up
        self.interruptions = []  # the time of each blow that can cost a run its claim
        self.surprises = []

    def deal(self, blow):
        strike = self._strike_program if blow.target in self._site.programs else self._restart_server
        name = f"{blow.target} {blow.manner}"
        self.calls_in_flight[name] += strike(blow)
        self.dealt[name] += 1
        if blow.target == "postgresql" or (blow.manner == "SIGKILL" and blow.target in _HOLDERS_OF_RUNS):
            self.interruptions.append(time.time())

    def look_for_deaths(self):
        """Starts again whatever has ended by itself, as a supervisor would. Passes are meant to end."""
        for target, programs in self._site.programs.items():
            for program in programs:
                if target != "pass" and (code := program.process.poll()) is not None:
                    if not (target == "web" and code == Exit.INCOMPLETE and self._met_no_database(program)):
                        self.surprises.append(f"A {target} process ended by itself, with {code}")
                    program.start()

    def _met_no_database(self, program):
        """`sable serve` says so and ends if it cannot bring the database up to date as it starts."""
        was_down = any(name == "postgresql" and up_at > program.started_at for name, _, up_at in self.outages)
        return was_down and "The database did not answer" in program.log()

    def _restart_server(self, blow):
        calls = self._catch_at_work(blow, lambda: len(self._engine.calling_ports()))
        server, began = getattr(self._site, blow.target), time.time()
        server.stop() if blow.manner == "fast" else server.crash()
        time.sleep(blow.pause_s)
        server.start()
        self.outages.append((blow.target, began, time.time()))
        return calls

    def _strike_program(self, blow):
        programs = self._site.programs[blow.target]
        programs.append(program := programs.pop(0))  # in turn, so that the other has time to start

        def own_calls():
            ports = program.ports()
            return sum(port in ports for port in self._engine.calling_ports())

        if blow.target == "beat":  # it makes no calls
            calls = 0
            time.sleep(blow.pause_s)
        else:
            calls = self._catch_at_work(blow, own_calls)
        with program.lock:
            if blow.manner == "SIGTERM":
                self._terminate(program.process, blow.target)
            Deployment.kill(program.process)
            program.start()
        return calls

    def _terminate(self, process, target):
        process.terminate()
        try:
            code = process.wait(STOPS_WITHIN_S)
        except subprocess.TimeoutExpired:
            self.surprises.append(f"A {target} process outlived SIGTERM by {STOPS_WITHIN_S} s")
            return
        if code and target != "beat":  # which may still have been starting
            self.surprises.append(f"A {target} process ended with {code} on SIGTERM")

    def _catch_at_work(self, blow, count_calls):
        """Without the pause, a process that has just started would always die at its first call."""
        self._once_busy(blow.target, count_calls)
        time.sleep(blow.pause_s)
        return self._once_busy(blow.target, count_calls)

    def _once_busy(self, target, count_calls):
        deadline = time.monotonic() + BUSY_WITHIN_S
        while True:
            self.look_for_deaths()
            if calls := count_calls():
                return calls
            if time.monotonic() > deadline:
                self.surprises.append(f"No call was made for {BUSY_WITHIN_S} s, so a blow to {target} missed")
                return 0
            time.sleep(0.1)
