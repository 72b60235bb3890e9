"""Rate limits, counted in fixed windows: in Redis when there is one, otherwise in each process."""

import re
import time
from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest

from sable.background import redis
from sable.errors import RateLimited

_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")
_shared_counts = redis.Breaker("Redis did not answer, so each process counts its own rate limits")


def client_address(request: HttpRequest) -> str:
    """A bare IP address, or empty if there is none, as behind a Unix socket."""
    # Only the entries that our own proxies appended can be trusted.
    forwarded, proxies = request.META.get("HTTP_X_FORWARDED_FOR", "").split(","), settings.SABLE_PROXY_COUNT
    if 0 < proxies <= len(forwarded) and (address := _bare(forwarded[-proxies].strip())):
        return address
    return _bare(request.META.get("REMOTE_ADDR", ""))


def caller_address(request: HttpRequest) -> str:
    """What a stranger is counted by."""
    return subscriber(client_address(request))


def subscriber(address: str) -> str:
    """An IPv6 address counts as its whole /64, since its owner can use any address in that."""
    if ":" in address and ":" in (address := _bare(address)):
        return str(ip_network((address, 64), strict=False))
    return address


def _bare(text: str) -> str:
    if match := _WITH_PORT.fullmatch(text):
        text = match[1] or match[2] or ""
    # Some gateways add a port to an IPv6 address with no brackets.
    for candidate in (text, text.rpartition(":")[0]):
        try:
            address = ip_address(candidate.partition("%")[0])
        except ValueError:
            continue
        return str((isinstance(address, IPv6Address) and address.ipv4_mapped) or address)
    return ""


def count_request(caller: str, rate: tuple[int, int] | None, cause: str = "Too many requests.") -> None:
    if rate is None:
        return
    allowed, period_s = rate
    window, elapsed_s = divmod(int(time.time()), period_s)
    if _count(f"rate:{caller}:{window}", period_s + 1) > allowed:
        raise RateLimited(period_s - elapsed_s, cause)


def _count(key: str, lifetime_s: int) -> int:
    if (shared := redis.client()) and _shared_counts.allows():
        with _shared_counts.trying():
            both = shared.pipeline()
            both.incr(key)
            both.expire(key, lifetime_s)
            return int(both.execute()[0])
    try:
        return 1 if cache.add(key, 1, lifetime_s) else cache.incr(key)
    except ValueError:  # it expired between the two
        return 1


def count_public_request(request: HttpRequest) -> None:
    count_request(f"address:{caller_address(request)}", settings.SABLE_PUBLIC_RATE)


def count_sign_in(request: HttpRequest) -> None:
    """A step of signing in. Each stores something for a stranger: a nonce, an attempt or a session."""
    count_public_request(request)
    count_request(f"sign-in:{caller_address(request)}", settings.SABLE_SIGN_IN_RATE, "Too many sign-ins.")
