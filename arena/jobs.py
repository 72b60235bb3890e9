from django.utils import timezone

from arena import passes
from arena.models import Run
from arena.runs import RUN_JOB, assignment_for
from arena.seals import reveals
from evals.runner import driver, worker
from sable.background.queue import job
from sable.background.shares import Parties


@job
def execute_run(run_id: str) -> None:
    if run := Run.objects.filter(pk=run_id, ending="").first():
        routes = (run.terms, run.policy.terms["judge"]["llm"])
        engines = frozenset(route["engine"] for route in routes if route)
        worker.take_up(assignment_for(run), RUN_JOB, run_id, Parties(run.runner_id or run.house_id, engines))


@job
def requeue_runs() -> None:
    driver.requeue(Run.objects.all(), RUN_JOB)


@job
def start_scheduled_pass() -> None:
    passes.start_if_due(timezone.now())


@job
def reveal_due_suites() -> None:
    reveals.reveal_due(timezone.now())
