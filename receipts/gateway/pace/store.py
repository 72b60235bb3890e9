"""Where processes keep a key's pace: in Redis if there is one, otherwise in a file in SABLE_HOME."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from django.conf import settings

from receipts.gateway.pace.rules import FORGET_AFTER_S, LONGEST_PAUSE_S, Load, Pace
from sable.background import redis

_KEPT_S = LONGEST_PAUSE_S + FORGET_AFTER_S
_LOCK_WAIT_S = 1
_breaker = redis.Breaker("Processes cannot share their pace for now, so each keeps its own")

Change = Callable[[Pace], None]  # it is called again if another process got in first


def update(name: str, change: Change) -> Pace | None:
    """None if the store is out of reach. Calls must go on, so each process then keeps its own pace."""
    if _breaker.allows():
        with _breaker.trying():
            return _update_in_redis(name, change) if settings.REDIS_URL else _update_in_file(name, change)
    return None


def _update_in_redis(name: str, change: Change) -> Pace:
    key = f"pace:{name}"
    client: Any = redis.client()

    def attempt(pipeline: Any) -> Pace:
        change(pace := _read(json.loads(pipeline.get(key) or "{}")))
        pipeline.multi()
        pipeline.set(key, json.dumps(asdict(pace)), ex=_KEPT_S)
        return pace

    pace: Pace = client.transaction(attempt, key, value_from_callable=True)
    return pace


def _update_in_file(name: str, change: Change) -> Pace:
    from filelock import FileLock

    path: Path = settings.SABLE_HOME / "pace.json"
    with FileLock(path.with_suffix(".lock")).acquire(timeout=_LOCK_WAIT_S, poll_interval=0.001):
        now, stored = time.time(), {}
        with suppress(FileNotFoundError, ValueError):  # a process was killed as it wrote
            stored = {key: item for key, item in json.loads(path.read_bytes()).items() if item[0] > now}
        change(pace := _read(stored[name][1] if name in stored else {}))
        path.write_text(json.dumps(stored | {name: (now + _KEPT_S, asdict(pace))}))
        return pace


def _read(stored: dict[str, Any]) -> Pace:
    loads = {process: Load(**load) for process, load in stored.get("loads", {}).items()}
    return replace(Pace(**stored), loads=loads)
