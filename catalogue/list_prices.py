"""Providers' list prices, from the table inside the genai-prices package. Nothing is fetched."""

import math
from datetime import datetime
from decimal import Decimal
from typing import Any

from catalogue.pricing import Price
from sable.money import MICRO


def list_price(provider_id: str, model: str, now: datetime) -> Price | None:
    """None if the table lacks it. Where long prompts cost more, it is the price of the shortest."""
    from genai_prices.data_snapshot import get_snapshot  # slow to import

    try:
        _, found = get_snapshot().find_provider_model(model, None, provider_id, None)
    except LookupError:
        return None
    prices = found.get_prices(now)
    prompt, completion = prices.input_mtok, prices.output_mtok
    if prompt is None or completion is None:
        return None
    cached = prompt if prices.cache_read_mtok is None else prices.cache_read_mtok
    return Price(_micro_usd(prompt), _micro_usd(cached), _micro_usd(completion), margin_bps=0)


def _micro_usd(dollars: Any) -> int:
    return math.ceil(Decimal(getattr(dollars, "base", dollars)) * MICRO)
