from collections.abc import Collection

from django.urls import reverse

from evals.models import Run
from receipts.run_names import RunName
from sable.accounts.models import Account


def name_own_runs(run_ids: Collection[str], reader: Account | None) -> dict[str, RunName]:
    if reader is None:
        return {}
    runs = Run.objects.filter(pk__in=run_ids, suite__account=reader, suite__deleted=False)
    return {
        run_id: RunName(f"{name}, run {number}", reverse("eval-run", args=[suite_id, run_id]))
        for run_id, suite_id, name, number in runs.values_list("pk", "suite", "suite__name", "number")
    }
