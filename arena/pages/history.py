"""Past runs, failed ones too."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from arena.api import documents
from arena.boards.scores import score_of
from arena.models import Run, Suite
from arena.pages.charts import HISTORY_SLOTS, history_chart

LISTED_RUNS = 3


def summaries(ids: Sequence[str]) -> list[dict[str, Any]]:
    runs = Run.objects.filter(pk__in=ids).select_related("chain", "policy", "runner").defer("policy__system")
    named = runs.annotate(suite_name=F("suite__name"), skill_withdrawn=F("skill__withdrawn"))
    return [
        {
            **documents.run_summary(run),
            "runner_name": run.runner and run.runner.public_name,
            "suite_name": run.suite_name,
            "skill_withdrawn": run.skill_withdrawn,
        }
        for run in named.order_by("-log_index")
    ]


def by_model(suite: Suite) -> list[dict[str, Any]]:
    """The house's latest closed runs of each model, under every policy."""
    recency = Window(RowNumber(), partition_by="model", order_by="-log_index")
    closed = suite.runs.filter(runner=None).exclude(ending="").annotate(recency=recency)
    fields = (
        "id",
        "model",
        "passed",
        "chain__points_ppb",
        "error_class",
        "ran_at",
        "policy",
        "policy__version",
    )
    recent = closed.filter(recency__lte=HISTORY_SLOTS).order_by("model", "log_index").values(*fields)
    latest = [dict(run) for run in recent]
    policies = suite.policies.only("text", "sealed_until", "revealed_at", "suite").in_bulk(
        {run["policy"] for run in latest}
    )
    for run in latest:
        points_ppb = run.pop("chain__points_ppb")  # under a seal, only `score_of` may show any of it
        if run["passed"] is not None:
            run |= score_of(policies[run["policy"]], run["passed"], points_ppb)
    histories = []
    for model, runs in groupby(latest, lambda run: run["model"]):
        chart = history_chart(list(runs))
        histories.append({"model": model, "chart": chart, "latest": chart["marks"][::-1][:LISTED_RUNS]})
    return histories
