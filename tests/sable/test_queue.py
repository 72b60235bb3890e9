import threading
from concurrent.futures import ThreadPoolExecutor

from sable import celery
from sable.background import queue


def test_a_periodic_job_that_is_slow_is_not_started_again_until_it_ends(db, monkeypatch):
    monkeypatch.setattr(celery, "PERIODIC_JOBS", [name := f"{__name__}.slow"])
    began, finish, runs = threading.Event(), threading.Event(), []

    @queue.job
    def slow():
        runs.append(1)
        began.set()
        finish.wait(60)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(celery.app.tasks[name].run)
        began.wait(60)
        celery.app.tasks[name].run()
        finish.set()
    assert runs == [1]
    celery.app.tasks.pop(name).run()
    assert runs == [1, 1]
