"""Which earlier run a run is compared with: by its own `regression` and alerts, and by a command's gate."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from evals.models import BULKY_REVISION_FIELDS, Revision, Run


def previous_run(run: Run) -> Run | None:
    """Each variant has its own history, which goes on when variants are added, renamed or removed."""
    earlier = Run.objects.filter(suite_id=run.suite_id, number__lt=run.number, ending=Run.Ending.COMPLETED)
    earlier = earlier.select_related("revision").defer(*BULKY_REVISION_FIELDS).order_by("-number")
    variants = _variants_beside(run)
    if run.variant == variants[0]:  # a monitor runs whichever is first, so the first ones are one history
        ahead = Revision.objects.filter(parent=OuterRef("revision__parent"), pk__lt=OuterRef("revision"))
        return earlier.filter(Q(variant=run.variant) | ~Exists(ahead)).first()
    if own := earlier.filter(variant=run.variant).first():
        return own
    before_the_edit = earlier.filter(revision__number__lt=run.revision.number).first()
    return before_the_edit if before_the_edit and before_the_edit.variant not in variants else None


def latest_accepted(runs: QuerySet[Run], name: str, label: str | None) -> list[Run]:
    """For each suite of this name, the last such run of each variant that the suite then had.

    The suite that ran last comes first, with its variants in their order.
    """
    accepted = runs.filter(suite__name=name, ending=Run.Ending.COMPLETED, is_provisional=False)
    accepted = accepted.filter(label=label) if label else accepted
    later = accepted.filter(
        suite=OuterRef("suite"), variant=OuterRef("variant"), number__gt=OuterRef("number")
    )
    by_suite: dict[str, dict[str, Run]] = {}
    for run in accepted.exclude(Exists(later)).order_by("-ran_at", "-number"):
        by_suite.setdefault(run.suite_id, {})[run.variant] = run
    return [
        by_variant[variant]
        for by_variant in by_suite.values()
        for variant in _variants_beside(next(iter(by_variant.values())))
        if variant in by_variant
    ]


def accept(run_id: str) -> None:
    Run.objects.filter(pk=run_id).update(is_provisional=False)


def _variants_beside(run: Run) -> list[str]:
    """The names of those that its suite had when it ran. A suite with none has one, named ""."""
    rows = Revision.objects.filter(suite=run.suite_id, number=run.revision.number, parent__isnull=False)
    return list(rows.order_by("pk").values_list("variant", flat=True)) or [""]
