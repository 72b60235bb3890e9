"""What this host's processes count for Prometheus. Each writes files of its own, and a scrape adds them up.

Nothing is counted, or imported, unless SABLE_METRICS_TOKEN is set.
"""

import os
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

_LATENCIES_S = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_made: list["Meters"] = []
_lock = threading.Lock()


class Meters:
    def __init__(self) -> None:
        # The library reads this variable once, when it is imported.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(_folder())
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        from prometheus_client import Counter, Gauge, Histogram

        self.calls = Counter("sable_engine_calls", "Attempts that have ended", ["engine"], registry=None)
        self.errors = Counter(
            "sable_engine_errors", "Attempts that gave no answer", ["engine", "error"], registry=None
        )
        self.latency = Histogram(
            "sable_engine_latency_seconds", "Of answers", ["engine"], buckets=_LATENCIES_S, registry=None
        )
        self.cost = Counter(
            "sable_engine_cost_micro_usd", "Of answers, by who pays", ["engine", "payer"], registry=None
        )
        self.turned_away = Counter("sable_turned_away", "Answers of 429", ["code"], registry=None)
        self.tick = Gauge(
            "sable_beat_last_tick_timestamp_seconds",
            "When beat last queued a job",
            multiprocess_mode="max",
            registry=None,
        )
        self.sweep = Gauge(
            "sable_worker_last_sweep_timestamp_seconds",
            "When a worker last finished beat's sweep",
            multiprocess_mode="max",
            registry=None,
        )


def meters() -> Meters | None:
    if not settings.SABLE_METRICS_TOKEN:
        return None
    with _lock:
        if not _made:
            _made.append(Meters())
    return _made[0]


def host_registry() -> "CollectorRegistry":
    meters()
    from prometheus_client import CollectorRegistry
    from prometheus_client.multiprocess import MultiProcessCollector

    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return registry


def start_afresh() -> None:
    """Removes the files of ended processes, but only if all have ended: a sum that fell part of the way would
    look to Prometheus like a restart followed by a burst."""
    files = list(_folder().glob("*_[0-9]*.db"))
    if not any(_is_running(int(file.stem.rpartition("_")[2])) for file in files):
        for file in files:
            file.unlink(missing_ok=True)


def _folder() -> Path:
    return Path(os.environ.get("PROMETHEUS_MULTIPROC_DIR") or settings.SABLE_HOME / "metrics")


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
