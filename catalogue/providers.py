"""The providers that `sable eval` can call with no catalogue, by the prefix of a model's name.

Their list prices come from the table inside the genai-prices package. Nothing is fetched.
"""

import math
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from catalogue.files import EMBEDDED
from catalogue.pricing import Price
from sable.money import MICRO


@dataclass(frozen=True, slots=True)
class Provider:
    base_url: str
    key_variables: tuple[str, ...] = ()  # the first that is set is used
    priced_as: str | None = None  # its id in the genai-prices package
    is_free: bool = False
    concurrency: int = 8
    address_variable: str | None = None  # moves it elsewhere, as in its own client


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1", ("OPENAI_API_KEY",), "openai", address_variable="OPENAI_BASE_URL"
    ),
    "anthropic": Provider("https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",), "anthropic"),
    "google": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "google",
    ),
    "openrouter": Provider("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",), "openrouter"),
    "ollama": Provider(
        "http://127.0.0.1:11434/v1", is_free=True, concurrency=2, address_variable="OLLAMA_BASE_URL"
    ),
    "embedded": Provider(EMBEDDED, is_free=True, concurrency=1),
    "groq": Provider("https://api.groq.com/openai/v1", ("GROQ_API_KEY",), "groq"),
    "mistral": Provider("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), "mistral"),
    "deepseek": Provider("https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",), "deepseek"),
    "xai": Provider("https://api.x.ai/v1", ("XAI_API_KEY",), "x-ai"),
    "togetherai": Provider("https://api.together.xyz/v1", ("TOGETHER_API_KEY",), "together"),
    "fireworks": Provider("https://api.fireworks.ai/inference/v1", ("FIREWORKS_API_KEY",), "fireworks"),
    "cerebras": Provider("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",), "cerebras"),
    "huggingface": Provider("https://router.huggingface.co/v1", ("HF_TOKEN", "HF_API_TOKEN")),
}


def split_name(model: str) -> tuple[str | None, str]:
    """The provider, and its own name for the model. In `llama3.2:3b` the colon is part of that name."""
    prefix, _, name = model.partition(":")
    return (prefix, name) if name and prefix in PROVIDERS else (None, model)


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
