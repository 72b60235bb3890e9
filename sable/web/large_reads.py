"""Most suites, runs and boards are small. A request that reads a large one waits among the heavy ones."""

from django.http import HttpRequest

from sable.limits import KIB, MIB
from sable.web.visits import visit_of

HEAVY_BYTES = MIB
ROW_BYTES = KIB  # roughly, of a receipt or a board's row
# Marks a request that the site makes of itself. It is part of another's work, and so takes no turn.
OWN_READ = "sable.own_read"


def take_turn_to_read(request: HttpRequest, *, size_bytes: int = 0, rows: int = 0) -> None:
    if size_bytes + rows * ROW_BYTES >= HEAVY_BYTES and not request.META.get(OWN_READ):
        visit_of(request).take_heavy_turn(request.user.pk if request.user else None)
