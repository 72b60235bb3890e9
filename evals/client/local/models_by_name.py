"""Models called by a name such as `openai:gpt-4o`, with no catalogue.

An address comes only from the table of providers, a flag or the environment, and never from a file of cases.
"""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django.utils import timezone

from catalogue.files import EMBEDDED, check_base_url
from catalogue.pricing import Price
from catalogue.providers import PROVIDERS, Provider, list_price, split_name
from catalogue.targets import Endpoint, Target
from catalogue.upstream import embedded
from sable.environment import setting
from sable.errors import InvalidInput, SableError

TIMEOUT_S = 300
_NO_PRICE = Price(0, 0, 0, 0)
_ANY_ADDRESS = Provider("")
# OpenAI's reasoning models refuse max_tokens and any sampling but their own.
_REASONS = re.compile(r"(o[0-9]|gpt-([5-9]|[1-9][0-9])(?![0-9]))(?!.*-chat)")
_SAMPLES_ITS_OWN_WAY = re.compile(r"\bclaude-[a-z]+-(4[-.][7-9]|[5-9])(?![0-9])")
_SAMPLING = ("temperature", "top_p", "top_k")
_REASONING_JUDGE_TOKENS = 8192
_EMBEDDED_MODELS = {
    name: repo
    for repo in embedded.REVISIONS
    for last in [repo.lower().partition("/")[2]]
    for name in (repo.lower(), last, last.removesuffix("-instruct"))
}


@dataclass(frozen=True, slots=True)
class Habits:
    """What a catalogue would say of how to ask one model. None of it bears on where a call goes."""

    omit: tuple[str, ...] = ()
    parameters: Mapping[str, str] = field(default_factory=dict, hash=False)
    judge_max_tokens: int | None = None


@dataclass(frozen=True, slots=True)
class Reach:
    """What the flags say of how models are reached."""

    base_url: str | None = None
    moved: Collection[str] = ()  # the providers whose models are at `base_url` too
    keyed: Collection[str] = ()  # those of them whose own key goes there
    key_variable: str | None = None  # holds the key for `base_url`, in place of any provider's
    concurrency: int | None = None
    omit: tuple[str, ...] = ()
    habits: Mapping[str, Habits] = field(default_factory=dict, hash=False)  # by the model
    timeout_s: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)
    extra_body: Mapping[str, Any] = field(default_factory=dict, hash=False)
    is_cost_limited: bool = False  # then every call states its token limit, so that its hold covers it


@dataclass(frozen=True, slots=True)
class NamedModel:
    target: Target
    has_price: bool
    key_variables: tuple[str, ...] = ()  # the one that is set, or else those that could be
    address_from: str | None = None  # the flag or variable that gave its address

    @property
    def endpoint(self) -> Endpoint:
        return self.target.endpoints[0]

    def check_key(self) -> None:
        if self.endpoint.api_key is None:
            message = f"{self.target.model} needs a key. Set {' or '.join(self.key_variables)}."
            raise SableError("missing_key", message)


def moved_providers(models: Collection[str]) -> set[str]:
    """--base-url serves the models with no provider's prefix or, if there is none, all of them."""
    providers = {split_name(model)[0] for model in models}
    return set() if None in providers else {name for name in providers if name and name != EMBEDDED}


def keyed_providers(typed: Collection[str], judge: str | None) -> set[str]:
    """Only --model sends a provider's key to --base-url, never a file.

    A judge with no prefix shows that the address is not that provider's proxy alone, so then none goes.
    """
    return set() if judge and not split_name(judge)[0] else moved_providers(typed)


def named_model(model: str, reach: Reach) -> NamedModel:
    prefix, name = split_name(model)
    provider = PROVIDERS[prefix] if prefix else _ANY_ADDRESS
    is_moved = bool(reach.base_url) and (prefix is None or prefix in reach.moved)
    if not (prefix or is_moved):
        raise _needs_a_provider(model)
    address, address_from = (reach.base_url or "", "--base-url") if is_moved else _address_of(provider)
    variables = provider.key_variables if not is_moved or prefix in reach.keyed else ()
    if is_moved and reach.key_variable:
        variables = (reach.key_variable,)
    found = next((variable for variable in variables if os.environ.get(variable, "").strip()), None)
    is_needed = bool(reach.key_variable if is_moved else variables)
    key = os.environ[found].strip() if found else None if is_needed else ""
    reasons = prefix in (None, "openai") and bool(_REASONS.match(name.rpartition("/")[2]))
    endpoint = Endpoint(
        engine=prefix or "base-url",
        upstream_model=_embedded_repo(name) if prefix == EMBEDDED else name,
        base_url=address,
        api_key=key,
        concurrency=reach.concurrency or provider.concurrency,
        timeout_s=TIMEOUT_S,
        limit_field="max_completion_tokens"
        if reasons or address == PROVIDERS["openai"].base_url
        else "max_tokens",
        runner_keys=True,
    )
    listed = list_price(provider.priced_as, name, timezone.now()) if provider.priced_as else None
    refused = _SAMPLING if reasons or _SAMPLES_ITS_OWN_WAY.search(name) else ()
    habits = reach.habits.get(model, Habits())
    target = Target(
        model,
        model,
        (endpoint,),
        listed or _NO_PRICE,
        omit=(*reach.omit, *habits.omit, *refused),
        judge_max_tokens=habits.judge_max_tokens or (_REASONING_JUDGE_TOKENS if reasons else None),
        parameters=habits.parameters,
    )
    return NamedModel(
        target,
        (provider.is_free and not is_moved) or bool(listed),
        (found,) if found else variables,
        address_from,
    )


def api_address(text: str) -> str:
    """As people paste it: with or without the last steps of the chat route. Raises ValueError."""
    if text.strip() == EMBEDDED:
        raise ValueError("expected an http or https URL; for an embedded model, write --model embedded:NAME")
    if "@" in urlsplit(text.strip()).netloc:
        raise ValueError(
            "must not hold a user name or password; for --base-url, name a key with --api-key-env"
        )
    return check_base_url(text)


def _address_of(provider: Provider) -> tuple[str, str | None]:
    variable = provider.address_variable
    if not (variable and os.environ.get(variable, "").strip()):
        return provider.base_url, None
    address = setting(variable, api_address, "")
    is_bare = provider is PROVIDERS["ollama"] and not urlsplit(address).path
    return address + "/v1" * is_bare, variable


def _embedded_repo(name: str) -> str:
    if repo := _EMBEDDED_MODELS.get(name.lower()):
        return repo
    choices = " or ".join(f"embedded:{each}" for each in _EMBEDDED_MODELS if not each.endswith("-instruct"))
    raise SableError("model_not_found", f"There is no embedded model {name}. Choose {choices}.")


def _needs_a_provider(model: str) -> InvalidInput:
    return InvalidInput.at(
        "",
        f"Say where {model} runs: write PROVIDER:{model} (the providers are {', '.join(PROVIDERS)}), "
        "or give --base-url, or set SABLE_SESSION_TOKEN to use a Sable server.",
    )
