"""Most suites, runs and boards are small. A request that reads a large one waits among the heavy ones."""

from django.db.models import QuerySet
from django.http import HttpRequest

from arena.evidence import OWN_READ
from arena.models import Standing, Suite
from sable.front.visits import visit_of
from sable.limits import KIB, MIB

HEAVY_BYTES = MIB
ROW_BYTES = KIB  # roughly, of a receipt or a board's row


def take_turn_to_read(request: HttpRequest, *, size_bytes: int = 0, rows: int = 0) -> None:
    if size_bytes + rows * ROW_BYTES >= HEAVY_BYTES and not request.META.get(OWN_READ):
        visit_of(request).take_heavy_turn(request.user.pk if request.user else None)


def take_turn_for_boards(request: HttpRequest, suites: QuerySet[Suite]) -> None:
    """Of challenges, where every runner adds rows."""
    standings = Standing.objects.filter(policy__suite__in=suites, run__isnull=False)
    take_turn_to_read(request, rows=standings[: HEAVY_BYTES // ROW_BYTES].count())
