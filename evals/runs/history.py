"""Which earlier run a run is compared with: by its own `regression` and alerts, and by a command's gate."""

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from evals.models import BULKY_REVISION_FIELDS, Revision, Run
from evals.results.pairing import former_variant


def previous_run(run: Run) -> Run | None:
    """Each variant has its own history, which goes on when variants are added, renamed or removed."""
    earlier = Run.objects.filter(suite_id=run.suite_id, number__lt=run.number, ending=Run.Ending.COMPLETED)
    earlier = earlier.filter(resumed_by=None)  # or a run would be compared with its own verdicts
    earlier = earlier.select_related("revision").defer(*BULKY_REVISION_FIELDS).order_by("-number")
    variants = _variants_beside(run)
    if run.variant == variants[0]:  # a monitor runs whichever is first, so the first ones are one history
        ahead = Revision.objects.filter(parent=OuterRef("revision__parent"), pk__lt=OuterRef("revision"))
        return earlier.filter(Q(variant=run.variant) | ~Exists(ahead)).first()
    before_the_edit = earlier.filter(revision__number__lt=run.revision.number).first()
    former = before_the_edit and former_variant(run.variant, variants, _variants_beside(before_the_edit))
    return earlier.filter(variant__in=[run.variant, former]).first()


def latest_accepted(runs: QuerySet[Run], name: str, label: str | None) -> list[Run]:
    """For each suite of this name, the last such run of each variant that the suite then had.

    Suites are in the order in which they ran, which is that of a command's models.
    """
    accepted = runs.filter(suite__name=name, ending=Run.Ending.COMPLETED, is_provisional=False)
    accepted = accepted.filter(label=label) if label else accepted
    later = accepted.filter(
        suite=OuterRef("suite"), variant=OuterRef("variant"), number__gt=OuterRef("number")
    )
    by_suite: dict[str, list[Run]] = {}
    for run in accepted.exclude(Exists(later)).order_by("-ran_at", "-number"):
        by_suite.setdefault(run.suite_id, []).append(run)
    suites = sorted(by_suite.values(), key=lambda own: own[0].ran_at)
    # A model goes last once another has run twice without it, since commands no longer name it.
    if repeated_at := accepted.filter(Exists(later)).aggregate(at=Max("ran_at"))["at"]:
        suites.sort(key=lambda own: own[0].ran_at < repeated_at)
    return [run for own in suites for run in _one_for_each_variant(own)]


def accept(run_id: str) -> None:
    Run.objects.filter(pk=run_id).update(is_provisional=False)


def _one_for_each_variant(newest_first: list[Run]) -> list[Run]:
    """A renamed variant that has no run yet, as after an outage, keeps the run under its former name."""
    by_variant, now = {run.variant: run for run in newest_first}, _variants_beside(newest_first[0])
    older = next((run for run in newest_first if run.revision.number < newest_first[0].revision.number), None)
    before = _variants_beside(older) if older else now
    names = (name if name in by_variant else former_variant(name, now, before) for name in now)
    return [by_variant[name] for name in dict.fromkeys(names) if name in by_variant]


def _variants_beside(run: Run) -> list[str]:
    """The names of the variants that its suite had when it ran. A suite with none has one, named ""."""
    rows = Revision.objects.filter(suite=run.suite_id, number=run.revision.number, parent__isnull=False)
    return list(rows.order_by("pk").values_list("variant", flat=True)) or [""]
