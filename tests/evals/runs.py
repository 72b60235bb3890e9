"""What the tests of suites, runs, monitors and their pages share."""

import json
import threading
from collections import defaultdict
from itertools import count

from tests.engine import add_up
from tests.factories import sums

NDJSON = {"accept": "application/x-ndjson"}
ASYNC = {"prefer": "respond-async"}


def suite_body(cases=3, **rest):
    return {
        "name": "Sums",
        "model": "adder",
        "cases": sums(cases) if isinstance(cases, int) else cases,
    } | rest


def create(api, cases=3, **rest):
    """Gives the new suite's path."""
    response = api.post("/v1/evals", suite_body(cases, **rest))
    assert response.status_code == 201, response.json()
    return f"/v1/evals/{response.json()['id']}"


def run(api, suite, **body):
    response = api.post(f"{suite}/run", body)
    assert response.status_code == 200, response.json()
    return response.json()


def allow(settings, **bounds):
    """Sets allowances, with or without credit."""
    settings.SABLE_ALLOWANCES = settings.SABLE_ALLOWANCES | {
        name: (most, most) for name, most in bounds.items()
    }


def portal_path(path):
    return path.replace("/v1/", "/portal/")


def lines(response):
    return [json.loads(line) for line in b"".join(response.streaming_content).split(b"\n")[:-1]]


def wrong_on(*numbers):
    """A reply that fails these of the tasks of `sums`."""
    prompts = {f"What is {n} + 1?" for n in numbers}
    return lambda seen: "no idea" if seen.prompt in prompts else add_up(seen)


class Gate:
    """A reply that answers the first `free` tasks of `sums`, and keeps the others waiting until it opens."""

    def __init__(self, free=0):
        self.free, self.reached, self.opened = free, threading.Event(), threading.Event()

    def __call__(self, seen):
        if int(add_up(seen)) > self.free:
            self.reached.set()
            self.opened.wait(60)
        return add_up(seen)


def passing(passes):
    """A reply for `sums`. `passes(model, task)` says how many of a task's first samples are right."""
    asked = defaultdict(count)

    def reply(seen):
        right = add_up(seen)
        return (
            right if next(asked[seen.model, seen.prompt]) < passes(seen.model, int(right) - 1) else "no idea"
        )

    return reply
