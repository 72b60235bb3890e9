"""Why a public run has no score, in words that fit its reader, and whose key was at fault."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count

from arena.api.documents import shown_chain
from arena.models import Run
from catalogue.provider_keys import engines_with_key
from evals.runs.notes import KEY_FAULTS, failure_on_site_key, stopped_at
from receipts.formats import Payer
from sable.accounts.models import Account


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    has_key_to_mend: bool = False  # the reader's own, and they have saved no other since


def failure_for(run: Run, reader: object = None) -> Failure | None:
    if not run.error_class:
        return None
    chain, fault = shown_chain(run), KEY_FAULTS.get(run.error_class)
    if not fault or run.payer != Payer.RUNNER_KEY or _failed_at_the_judge(run):
        return Failure(failure_on_site_key(chain, run.error_class, "task") or "")
    runner = reader if isinstance(reader, Account) and reader.pk == run.runner_id else None
    whose = "Your" if runner else "The runner's"
    # Under a seal, to say that the judge was reached would tell something of one task.
    judge = ", or this site's for the judge," if run.policy.is_sealed and run.terms["judge"]["llm"] else ""
    message = f"{whose} key for {run.engine}{judge} {fault}.{stopped_at(chain, 'task')}"
    if runner and _has_newer_key(runner, run):
        return Failure(f"{message} You have saved a key for {run.engine} since this run began.")
    return Failure(message, has_key_to_mend=runner is not None)


def _failed_at_the_judge(run: Run) -> bool:
    """The judge is on this site's key. An answer with no verdict shows that the runner's key did its part."""
    task = shown_chain(run).failed_index
    if task is None or not run.terms["judge"]["llm"]:
        return False
    calls = run.chain.receipts.filter(task_index__range=(task * run.samples, (task + 1) * run.samples - 1))
    return calls.values("task_index").annotate(verdicts=Count("passed")).filter(verdicts=0).exists()


def _has_newer_key(runner: Account, run: Run) -> bool:
    began_by = run.ran_at + timedelta(seconds=1)  # it is rounded down to the second
    newer = runner.provider_keys.filter(engine=run.engine, saved_at__gte=began_by)
    return newer.exists() and run.engine in engines_with_key(runner)
