"""The providers that `sable eval` can call with no catalogue, by the prefix of a model's name."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from catalogue.values import EMBEDDED


@dataclass(frozen=True, slots=True)
class Provider:
    base_url: str
    key_variables: tuple[str, ...] = ()  # the first that is set is used
    priced_as: str | None = None  # its id in the genai-prices package
    is_free: bool = False
    concurrency: int | None = None  # stated only where it is known to be narrow
    address_variable: str | None = None  # moves it elsewhere, as in its own client
    apis: tuple[str, ...] = ()  # those that a model's name may choose, as in openai:chat:NAME
    needs_a_limit: bool = False  # given no token limit, it applies a small one of its own


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
        "openai",
        address_variable="OPENAI_BASE_URL",
        apis=("chat", "responses"),
    ),
    "anthropic": Provider(
        "https://api.anthropic.com/v1",
        ("ANTHROPIC_API_KEY",),
        "anthropic",
        address_variable="ANTHROPIC_BASE_URL",
        apis=("messages", "chat"),
        needs_a_limit=True,
    ),
    # Each customer has an address of their own, and a deployment's name says nothing of its price.
    "azure": Provider(
        "", ("AZURE_OPENAI_API_KEY",), address_variable="AZURE_OPENAI_ENDPOINT", apis=("chat", "responses")
    ),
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
    "groq": Provider("https://api.groq.com/openai/v1", ("GROQ_API_KEY",), "groq", needs_a_limit=True),
    "mistral": Provider("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",), "mistral"),
    "deepseek": Provider(
        "https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",), "deepseek", needs_a_limit=True
    ),
    "xai": Provider("https://api.x.ai/v1", ("XAI_API_KEY",), "x-ai"),
    "togetherai": Provider(
        "https://api.together.xyz/v1", ("TOGETHER_API_KEY",), "together", needs_a_limit=True
    ),
    "fireworks": Provider(
        "https://api.fireworks.ai/inference/v1", ("FIREWORKS_API_KEY",), "fireworks", needs_a_limit=True
    ),
    "cerebras": Provider("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",), "cerebras"),
    "huggingface": Provider(
        "https://router.huggingface.co/v1", ("HF_TOKEN", "HF_API_TOKEN"), needs_a_limit=True
    ),
}
_BY_HOST = {urlsplit(each.base_url).hostname: name for name, each in PROVIDERS.items() if each.key_variables}
_BY_HOST |= {"api.together.ai": "togetherai"}
_DOMAINS = {".api.openai.com": "openai"} | dict.fromkeys(
    (".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"), "azure"
)


@lru_cache(maxsize=256)
def provider_at(address: str) -> str | None:
    """The provider whose own host this is."""
    host = urlsplit(address).hostname or ""
    return _BY_HOST.get(host) or next((name for end, name in _DOMAINS.items() if host.endswith(end)), None)


def api_named_in(model: str) -> str | None:
    prefix, _, rest = model.partition(":")
    api, _, name = rest.partition(":")
    return api if name and prefix in PROVIDERS and api in PROVIDERS[prefix].apis else None


def split_name(model: str) -> tuple[str | None, str]:
    """The provider, and its own name for the model. In `llama3.2:3b` the colon is part of that name."""
    prefix, _, name = model.partition(":")
    if api_named_in(model):
        name = name.partition(":")[2]
    return (prefix, name) if name and prefix in PROVIDERS else (None, model)
