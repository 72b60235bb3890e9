"""Requests that overlap at a chosen point."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from django.db import connection


def together(*calls):
    """Each on a thread and a connection of its own. Gives their results in order."""

    def make(call):
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(make, calls))


def meet_after(monkeypatch, module, name):
    """Two callers of this function both get its answer before either goes on, unless a lock keeps one out."""
    function, both = getattr(module, name), threading.Barrier(2)

    def meeting(*args, **kwargs):
        answer = function(*args, **kwargs)
        with suppress(threading.BrokenBarrierError):
            both.wait(1)
        return answer

    monkeypatch.setattr(module, name, meeting)


def interrupted_everywhere(request, interruption, restore):
    """Answers `request` again and again, with `interruption` committed before each of its queries in turn."""
    seen, place = [], 0

    def before_query(execute, *query):
        # In a transaction, or as one begins, the interruption would only wait for its lock.
        if not (connection.in_atomic_block or query[0].startswith("BEGIN")):
            if len(seen) == place:
                together(interruption)
            seen.append(query[0])
        return execute(*query)

    while True:
        seen.clear()
        with connection.execute_wrapper(before_query):
            response = request()
        if len(seen) <= place:
            return
        yield response
        restore()
        place += 1
