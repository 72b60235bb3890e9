"""Two public runs of the same tasks, compared task by task."""

from dataclasses import dataclass

from arena.formats import PLAIN_CALL
from arena.models import Run
from arena.runs import points_by_task
from arena.seals import refuse_if_sealed
from arena.stored_tasks import StoredTasks
from evals.content import Metric
from evals.results.comparison import Comparison, pairs_of
from evals.results.pairing import same_places
from evals.results.tallies import verdicts_by_task
from evals.runs.notes import across_runs
from receipts.chains import verdicts_in
from sable.errors import SableError

_SETTINGS_COMPARED = {
    "system_sha256": "system text or skill",
    "max_tokens": "token limit",
    "temperature": "temperature",
    "trim": "trimming",
    "extract": "extract pattern",
    "parameters": "parameters",
    "api": "API",
    "extra_body": "extra body",
}


@dataclass(frozen=True)
class HeadToHead(Comparison):
    a: Run
    b: Run
    tasks: StoredTasks

    @property
    def notes(self) -> list[str]:
        """What else, besides the models, could explain a difference."""
        a, b = self.a.terms, self.b.terms
        notes = across_runs(a["judge"]["scorer"], b["judge"]["scorer"], self.a.samples, self.b.samples)
        in_a, in_b = (PLAIN_CALL | terms | terms["settings"] for terms in (a, b))
        if not (self.a.chain.truncated or self.b.chain.truncated):
            in_a["max_tokens"] = in_b["max_tokens"]  # limits differ by model, and these cut nothing
        unlike = [words for name, words in _SETTINGS_COMPARED.items() if in_a.get(name) != in_b.get(name)]
        judges = {
            (llm["engine"], llm["upstream_model"]) for llm in (a["judge"]["llm"], b["judge"]["llm"]) if llm
        }
        if self.a.model == self.b.model and any(a[name] != b[name] for name in ("engine", "upstream_model")):
            notes.append(f"The id {self.a.model} led to another engine or upstream model in each run.")
        if self.a.policy.metric != self.b.policy.metric:
            notes.append("Only one of the runs is ranked by its mean points, so they are compared by passes.")
        if unlike := unlike + ["judge"] * (len(judges) > 1):
            notes.append(f"The runs also differ in their {', '.join(unlike)}.")
        return notes


def _check_comparable(a: Run, b: Run) -> None:
    for run in (a, b):  # first, or a refusal would say whether sealed tasks are those of another suite
        refuse_if_sealed(run.policy, "A comparison")
    for run in (a, b):
        if run.passed is None:
            cause = "failed, so it has no score" if run.ending else "is still open"
            raise SableError("no_score", f"The run {run.id} {cause}. Compare two completed runs.", status=409)
    if a.policy.tasks_id != b.policy.tasks_id:
        message = f"These runs were asked different tasks, those of {a.policy} and of {b.policy}."
        raise SableError("different_tasks", message)


def head_to_head(a: Run, b: Run) -> HeadToHead:
    _check_comparable(a, b)
    tasks = StoredTasks(a.policy)
    tasks.check()
    in_a, in_b = (verdicts_by_task(verdicts_in(run.chain_id), run.samples) for run in (a, b))
    are_by_mean = a.policy.metric == b.policy.metric == Metric.MEAN
    points = (points_by_task(a), points_by_task(b)) if are_by_mean else None
    return HeadToHead(pairs_of(in_a, in_b, same_places(len(tasks)), points), True, a, b, tasks)
