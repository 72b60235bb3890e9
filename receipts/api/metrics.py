"""GET /metrics, for Prometheus: what this host's processes have counted, and the state of the database."""

import hmac
from collections.abc import Iterator
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import Error as DatabaseError
from django.db.models import Count, Min, Q, Sum
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone

from receipts import chains
from receipts.models import Balance, Chain, Hold, LedgerEntry
from sable.db.connections import snapshot
from sable.monitoring.metrics import host_registry
from sable.web.middleware import Handler

if TYPE_CHECKING:
    from prometheus_client import Metric


def answer_scrapes(get_response: Handler) -> Handler:
    """Comes early, because Prometheus asks each host over plain HTTP and by its address."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path != "/metrics" or not settings.SABLE_METRICS_TOKEN:
            return get_response(request)
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(secret.strip().encode(), settings.SABLE_METRICS_TOKEN.encode())
        if not (is_right and scheme.lower() == "bearer"):
            message = "Send SABLE_METRICS_TOKEN as `Authorization: Bearer …`.\n"
            return HttpResponse(
                message, "text/plain; charset=utf-8", 401, headers={"WWW-Authenticate": "Bearer"}
            )
        return _scrape(request.headers.get("accept", ""))

    return middleware


def _scrape(accept: str) -> HttpResponse:
    registry = host_registry()
    from prometheus_client.exposition import choose_encoder

    registry.register(_Database())
    encode, content_type = choose_encoder(accept)
    return HttpResponse(encode(registry), content_type, headers={"Cache-Control": "no-store"})


class _Database:
    """The same on every host. The engines' figures are still served while it is down."""

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        try:
            with snapshot():
                gauges, spent_micro_usd = [*_queue(), *_money()], _spent_micro_usd()
        except DatabaseError:
            yield GaugeMetricFamily("sable_database_up", "Whether the database answered", 0)
            return
        yield GaugeMetricFamily("sable_database_up", "Whether the database answered", 1)
        yield from (GaugeMetricFamily(*gauge) for gauge in gauges)
        yield CounterMetricFamily("sable_spent_micro_usd", "Charged to all accounts", spent_micro_usd)


def _queue() -> Iterator[tuple[str, str, float]]:
    now = timezone.now()
    is_free = Q(lease_until__lt=now)
    found = Chain.objects.filter(closed=False).aggregate(
        queued=Count("pk", filter=is_free),
        running=Count("pk", filter=~is_free),
        held_up=Count("pk", filter=Q(waiting__isnull=False)),
        oldest=Min("lease_until", filter=is_free),
    )
    # A chain that is opened or given up has its lease set that far in the past.
    age_s = (now - found["oldest"] - chains.lease_length()).total_seconds() if found["oldest"] else 0
    yield "sable_queue_depth", "Open runs that no process holds", found["queued"]
    yield "sable_queue_age_seconds", "How long the oldest of them has waited for its turn", max(0, age_s)
    yield "sable_runs_running", "Open runs that a process holds", found["running"]
    yield "sable_runs_waiting_for_engine", "Open runs that wait out a rate limit or outage", found["held_up"]


def _money() -> Iterator[tuple[str, str, float]]:
    holds = Hold.objects.aggregate(count=Count("pk"), sum=Sum("amount_micro_usd", default=0))
    yield "sable_open_holds", "Calls whose worst-case cost is held", holds["count"]
    yield "sable_held_micro_usd", "The sum of the open holds", holds["sum"]
    for house in Balance.objects.filter(account__username=settings.SABLE_HOUSE_ACCOUNT):
        yield "sable_house_balance_micro_usd", "The house account's credit", house.balance_micro_usd


def _spent_micro_usd() -> int:
    """What was granted less what is left, which spares adding up every charge."""
    granted = LedgerEntry.objects.filter(request_id=None).aggregate(sum=Sum("amount_micro_usd", default=0))
    return int(granted["sum"] - Balance.objects.aggregate(sum=Sum("balance_micro_usd", default=0))["sum"])
