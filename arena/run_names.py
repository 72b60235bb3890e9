from collections.abc import Collection

from django.urls import reverse

from arena.models import Run
from receipts.run_names import RunName
from sable.accounts.models import Account


def name_public_runs(run_ids: Collection[str], reader: Account | None) -> dict[str, RunName]:
    runs = Run.objects.filter(pk__in=run_ids).select_related("suite", "policy")
    return {
        run.pk: RunName(run.title, reverse("arena-run", args=[run.pk]), run.policy.is_sealed)
        for run in runs.only("model", "suite__name", "policy__sealed_until", "policy__revealed_at")
    }
