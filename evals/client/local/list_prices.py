"""Providers' list prices, from the table inside the genai-prices package. Nothing is fetched.

Loading that table is a fifth of a short command's time, so the home remembers what was found in it.
"""

import json
import math
from contextlib import suppress
from dataclasses import astuple
from datetime import datetime
from decimal import Decimal
from importlib.metadata import version
from typing import Any

from django.conf import settings

from catalogue.pricing import Price
from sable.money import MICRO


def list_price(provider_id: str, model: str, now: datetime) -> Price | None:
    """None if the table lacks it. Where long prompts cost more, it is the price of the shortest."""
    path, edition = settings.SABLE_HOME / "list-prices.json", version("genai-prices")
    name, remembered = f"{provider_id}:{model}", {}
    with suppress(OSError, ValueError, LookupError, TypeError):
        remembered = dict(json.loads(path.read_bytes())[edition])
        return None if remembered[name] is None else Price(*remembered[name])
    price, turns_on_the_time = _looked_up(provider_id, model, now)
    if not turns_on_the_time:
        with suppress(OSError):
            path.write_text(json.dumps({edition: remembered | {name: price and astuple(price)}}))
    return price


def _looked_up(provider_id: str, model: str, now: datetime) -> tuple[Price | None, bool]:
    """The price, and whether another date or hour may have another."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, found = get_snapshot().find_provider_model(model, None, provider_id, None)
    except LookupError:
        return None, False
    return _price_of(found.get_prices(now)), isinstance(found.prices, list)


def _price_of(prices: Any) -> Price | None:
    prompt, completion = prices.input_mtok, prices.output_mtok
    if prompt is None or completion is None:
        return None
    cached = prompt if prices.cache_read_mtok is None else prices.cache_read_mtok
    written = None if prices.cache_write_mtok is None else _micro_usd(prices.cache_write_mtok)
    return Price(_micro_usd(prompt), _micro_usd(cached), _micro_usd(completion), 0, cache_write=written)


def _micro_usd(dollars: Any) -> int:
    return math.ceil(Decimal(getattr(dollars, "base", dollars)) * MICRO)
