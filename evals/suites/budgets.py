"""What a monitor has used of its monthly budget.

A suite that is deleted and made again with its name and model is the same suite to its budget.
"""

from datetime import datetime

from django.db.models import Case, F, Q, Sum, When

from evals.models import CarriedSpend, Run, Suite


def used_micro_usd(suite: Suite, now: datetime) -> int:
    """What this month's scheduled runs cost, with each open one at its ceiling."""
    namesake = {"account": suite.account_id, "name": suite.name, "model": suite.model}
    suites = Suite.objects.filter(Q(pk=suite.pk) | Q(deleted=True, **namesake))
    # The runs first: a suite that is removed between the two reads is then counted twice, and never missed.
    in_runs = _spent_by(list(suites.values_list("pk", flat=True)), now)
    carried = CarriedSpend.objects.filter(month=month_start(now), **namesake)
    return in_runs + int(carried.aggregate(used=Sum("micro_usd", default=0))["used"])


def carry_over(suite: Suite, now: datetime) -> None:
    """In the transaction that removes the suite, when all its runs have closed."""
    if spent := _spent_by([suite.pk], now):
        CarriedSpend.objects.filter(account=suite.account_id, month__lt=month_start(now)).delete()
        CarriedSpend.objects.create(
            account_id=suite.account_id,
            name=suite.name,
            model=suite.model,
            month=month_start(now),
            micro_usd=spent,
        )


def month_start(now: datetime) -> datetime:
    return now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def _spent_by(suite_ids: list[str], now: datetime) -> int:
    cost = Case(When(ending="", then=F("ceiling_micro_usd")), default=F("chain__cost_micro_usd"))
    scheduled = Run.objects.filter(suite__in=suite_ids, slot__isnull=False, ran_at__gte=month_start(now))
    return int(scheduled.aggregate(used=Sum(cost, default=0))["used"])
