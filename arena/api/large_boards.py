from django.db.models import QuerySet
from django.http import HttpRequest

from arena.models import Standing, Suite
from sable.web.large_reads import HEAVY_BYTES, ROW_BYTES, take_turn_to_read


def take_turn_for_boards(request: HttpRequest, suites: QuerySet[Suite]) -> None:
    """Of challenges, where every runner adds rows."""
    standings = Standing.objects.filter(policy__suite__in=suites, run__isnull=False)
    take_turn_to_read(request, rows=standings[: HEAVY_BYTES // ROW_BYTES].count())
