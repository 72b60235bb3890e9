"""The seeded schedule of kills and restarts, and its carrying out."""

import random
import subprocess
import time
from collections import Counter
from dataclasses import dataclass

from tests.deployment import Deployment

_KILLS = ("web", "web", "worker", "worker", "worker", "beat", "pass")
_RESTARTS = (("postgresql", "immediate"), ("redis", "SIGKILL"), ("postgresql", "fast"))
BUSY_WITHIN_S = STOPS_WITHIN_S = 60


@dataclass(frozen=True)
class Blow:
    target: str
    manner: str
    pause_s: float


def schedule(seed, kills, *, has_servers):
    """`kills` SIGKILLs of processes, with the other blows among them. Every round has each target in it."""
    chance, blows = random.Random(seed), []
    for number, done in enumerate(range(0, kills, len(_KILLS))):
        round_ = [(target, "SIGKILL") for target in _KILLS[: kills - done]]
        round_.append((("worker", "web", "beat")[number % 3], "SIGTERM"))
        if has_servers:
            round_ += chance.sample(_RESTARTS, 1 if number else len(_RESTARTS))
        chance.shuffle(round_)
        blows += [Blow(target, manner, chance.uniform(0, 1)) for target, manner in round_]
    return blows


class Striker:
    def __init__(self, site, engine):
        self._site, self._engine = site, engine
        self.dealt, self.calls_in_flight = Counter(), Counter()  # by the blow's name
        self.outages = []  # the server, and when it went down and came up
        self.surprises = []

    def deal(self, blow):
        time.sleep(blow.pause_s)
        self.look_for_deaths()
        strike = self._strike_program if blow.target in self._site.programs else self._restart_server
        name = f"{blow.target} {blow.manner}"
        self.calls_in_flight[name] += strike(blow)
        self.dealt[name] += 1

    def look_for_deaths(self):
        """Only a pass may end by itself."""
        for target, programs in self._site.programs.items():
            for program in programs:
                if target != "pass" and (code := program.process.poll()) is not None:
                    self.surprises.append(f"A {target} process ended by itself, with {code}")
                    program.start()

    def _restart_server(self, blow):
        server, began = getattr(self._site, blow.target), time.time()
        calls = self._once_busy(blow.target, lambda: len(self._engine.calling_ports()))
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

        calls = 0 if blow.target == "beat" else self._once_busy(blow.target, own_calls)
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

    def _once_busy(self, target, count_calls):
        deadline = time.monotonic() + BUSY_WITHIN_S
        while not (calls := count_calls()):
            if time.monotonic() > deadline:
                self.surprises.append(f"No call was made for {BUSY_WITHIN_S} s, so a blow to {target} missed")
                break
            time.sleep(0.1)
        return calls
