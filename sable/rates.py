"""Rate limits, counted in fixed windows: in Redis when there is one, otherwise in each process."""

import logging
import time

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest

from sable.errors import SableError

logger = logging.getLogger(__name__)


class RateLimited(SableError):
    def __init__(
        self, retry_after_s: int, cause: str = "Too many requests.", code: str = "rate_limited"
    ) -> None:
        super().__init__(code, f"{cause} Try again in {retry_after_s} s.", status=429)
        self.retry_after_s = retry_after_s


def client_address(request: HttpRequest) -> str:
    # Only the entries that our own proxies appended can be trusted.
    forwarded = request.headers.get("x-forwarded-for", "").split(",")
    if 0 < settings.SABLE_PROXY_COUNT <= len(forwarded) and forwarded[0]:
        return forwarded[-settings.SABLE_PROXY_COUNT].strip()
    return str(request.META.get("REMOTE_ADDR", ""))


def count_request(caller: str, rate: tuple[int, int] | None) -> None:
    if rate is None:
        return
    allowed, period_s = rate
    window, elapsed_s = divmod(int(time.time()), period_s)
    key = f"rate:{caller}:{window}"
    try:
        count = 1 if cache.add(key, 1, period_s + 1) else cache.incr(key)
    except Exception:
        # Credit and caps still bound spending, so an outage of the counter need not be ours.
        logger.warning("Rate limits are off while the cache is unreachable")
        return
    if count > allowed:
        raise RateLimited(period_s - elapsed_s)


def count_public_request(request: HttpRequest) -> None:
    count_request(f"address:{client_address(request)}", settings.SABLE_PUBLIC_RATE)
