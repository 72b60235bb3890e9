"""Counts each attempt at an engine for Prometheus."""

from catalogue.upstream.messages import UpstreamError
from receipts.formats import Metered
from sable.monitoring.metrics import meters


def count_answer(metered: Metered) -> None:
    if counted := meters():
        counted.calls.labels(metered.engine).inc()
        counted.latency.labels(metered.engine).observe(metered.latency_ms / 1000)
        counted.cost.labels(metered.engine, metered.payer.value).inc(metered.cost_micro_usd)


def count_failure(engine: str, error: UpstreamError) -> None:
    if counted := meters():
        counted.calls.labels(engine).inc()
        counted.errors.labels(engine, "rate_limited" if error.rate_limited else error.error_class.value).inc()
