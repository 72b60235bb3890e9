"""What is known of a model's family and its provider, so that no setting has to say it.

A name that is not known here is taken to accept everything, and its engine has the last word.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from catalogue import families
from catalogue.families import is_of
from catalogue.parameters import FORWARDED, UNSTATED
from catalogue.providers import PROVIDERS, provider_at
from catalogue.upstream.messages import NO_EFFECT
from sable.errors import InvalidInput, SableError

if TYPE_CHECKING:
    from catalogue.targets import Endpoint, Target

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# What an extra body may not set, on any API: the model, the conversation, the token limit and the transport.
SABLES_OWN = ("model", "messages", "input", *_LIMITS, "n", "stream", "background", "store")

_SAMPLING = ("temperature", "top_p", "top_k")
_PENALTIES = ("presence_penalty", "frequency_penalty", "logit_bias", "logprobs", "top_logprobs")
_ON_BOTH = {"temperature", "top_p", "parallel_tool_calls", "reasoning_effort", "user", "safety_identifier"}
_ON_RESPONSES = _ON_BOTH | {"verbosity", "prompt_cache_key"}
_ON_MESSAGES = _ON_BOTH | {"top_k", "stop"}
_NOT_OPENAIS = ("top_k", "min_p", "repetition_penalty")
# What a provider's chat API refuses, or takes and ignores.
_NOT_ON_CHAT = {
    "openai": _NOT_OPENAIS,
    "anthropic": ("reasoning_effort", "verbosity", "seed", "json_object", "json_schema", *_PENALTIES),
    "mistral": (*_NOT_OPENAIS, "logit_bias", "verbosity"),
    "groq": ("logit_bias", "logprobs", "top_logprobs"),
    "cerebras": ("logit_bias",),
    "deepseek": ("json_schema",),
}
_SPOKEN = {
    "json_object": "a response_format of json_object",
    "json_schema": "a response_format of json_schema",
    "forced_tool_choice": "a tool_choice that forces a call",
}


def has_no_catalogue(endpoint: "Endpoint") -> bool:
    return endpoint.default_limit != "firm"


def provider_of(endpoint: "Endpoint") -> str | None:
    """By its host or, behind a proxy, by the prefix of the model's name. An engine's id proves nothing."""
    is_prefix = has_no_catalogue(endpoint) and endpoint.engine in PROVIDERS
    return provider_at(endpoint.base_url) or (endpoint.engine if is_prefix else None)


def dialect_of(endpoint: "Endpoint") -> str | None:
    """Whose chat API this is. Any engine can stand in for OpenAI's, so there the model's name decides."""
    provider, name = provider_of(endpoint), endpoint.upstream_model
    if provider_at(endpoint.base_url) or provider not in (None, "openai"):
        return provider
    if provider and is_of(r"o\d\b|gpt-\d", name):
        return provider
    return "google" if is_of("gemini", name) else "deepseek" if is_of("deepseek", name) else None


def takes_a_temperature(target: "Target", parameters: Mapping[str, Any] | None = None) -> bool:
    """`parameters` are a suite's, which may turn reasoning on or off."""
    sent = _sent(target, parameters or {})
    return "temperature" not in target.omit and not any(
        "temperature" in _fixed_sampling(endpoint.upstream_model, sent) for endpoint in target.endpoints
    )


def check_settings(target: "Target", stated: Mapping[str, Any], options: Collection[str]) -> None:
    """Refuses by name what the provider would refuse or ignore.

    `stated` has a suite's parameters, and its `temperature` and `max_tokens` if it states them. `options`
    names those of `tools`, `tool_choice` and `response_format` that any task sends, and their `kinds_in`.
    """
    if refused := [name for name in options if name in target.omit]:
        message = f"The suite sends {' and '.join(refused)}, which {target.model} does not take."
        raise SableError("model_not_allowed", f"{message} Choose another model.", param="model")
    own = {} if target.temperature == UNSTATED else {"temperature": target.temperature}
    sent = _sent(target, {"max_tokens": target.max_tokens, **own, **stated})
    if not float(sent.get("temperature") or 0):  # 0 asks for as little chance as the model allows
        sent.pop("temperature", None)
    for endpoint in target.endpoints:
        if fault := next(_faults(endpoint, sent, options), None):
            raise SableError("model_not_allowed", f"{target.model} {fault}.", param="model")
    if key := min(target.extra_body.keys() & {*SABLES_OWN, "temperature"}, default=None):
        advice = "A token limit and a temperature have settings of their own."
        raise InvalidInput.at("extra_body", f"cannot set {key}, which Sable sets itself. {advice}")


def _sent(target: "Target", stated: Mapping[str, Any]) -> dict[str, Any]:
    """With what an extra body says of reasoning, under the name `reasoning_effort` or `thinking`."""
    extra = target.extra_body
    reasoning, thinking = (extra.get(key) for key in ("reasoning", "thinking"))
    effort = reasoning.get("effort") if isinstance(reasoning, dict) else extra.get("reasoning_effort")
    is_thinking = isinstance(thinking, dict) and thinking.get("type") != "disabled"
    sent = {"reasoning_effort": effort, "thinking": thinking if is_thinking else None}
    # For a model and an engine that are not known, an extra body is the way to send anything else.
    if all(map(_is_known, target.endpoints)):
        sent |= {name: extra[name] for name in (*_SAMPLING, *_PENALTIES, "seed") if name in extra}
    sent |= {**target.parameters, **stated}
    return {k: v for k, v in sent.items() if k not in target.omit and v not in (None, NO_EFFECT.get(k))}


def _is_known(endpoint: "Endpoint") -> bool:
    name = endpoint.upstream_model
    is_its_makers = families.is_gpt_5_or_later(name) or is_of(families.CLAUDE, name)
    return is_its_makers or bool(provider_of(endpoint) and dialect_of(endpoint))


def _gpt_reasons(name: str, sent: Mapping[str, Any]) -> bool:
    usual = "some" if is_of(families.GPT_THINKS, name) else "none"
    return families.is_gpt_5_or_later(name) and sent.get("reasoning_effort", usual) != "none"


def _fixed_sampling(name: str, sent: Mapping[str, Any]) -> tuple[str, ...]:
    """The settings that a model keeps to itself, when it is sent these others."""
    if _gpt_reasons(name, sent):
        return *_SAMPLING, *_PENALTIES
    if not is_of(families.CLAUDE, name):
        return _SAMPLING if is_of(families.GEMINI_IGNORING_SAMPLING, name) else ()
    is_asked_to_think = "thinking" in sent or sent.get("reasoning_effort", "none") != "none"
    if is_asked_to_think or is_of(families.CLAUDE_4_7_ON, name):
        return _SAMPLING
    return ("temperature",) if "top_p" in sent else ()


def _faults(endpoint: "Endpoint", sent: Mapping[str, Any], options: Collection[str]) -> Iterator[str]:
    name, refusal = endpoint.upstream_model, partial(_refusal, endpoint)
    yield from _FAULTS_ON[endpoint.api](endpoint, sent, options)
    for setting in filter(sent.__contains__, _fixed_sampling(name, sent)):
        if (setting, str(sent[setting])) != ("temperature", "1"):  # such a model's own is 1
            yield refusal(setting, "" if setting in _fixed_sampling(name, {}) else " with these settings")
    if "forced_tool_choice" in options and is_of(families.CLAUDE_NEVER_FORCED, name):
        yield refusal("forced_tool_choice")
    if "reasoning_effort" in sent and is_of(r"gpt-[34]", name) and provider_of(endpoint) != "azure":
        yield refusal("reasoning_effort")
    budget = sent.get("thinking", {}).get("budget_tokens")
    if isinstance(budget, int) and budget >= sent["max_tokens"]:
        yield f"needs a max_tokens above its thinking.budget_tokens of {budget:,}. Raise max_tokens"


def _chat_faults(endpoint: "Endpoint", sent: Mapping[str, Any], options: Collection[str]) -> Iterator[str]:
    name, provider = endpoint.upstream_model, provider_of(endpoint)
    if provider == "openai" and dialect_of(endpoint) != provider:
        return  # another engine, reached as if it were OpenAI
    if provider == "openai" and is_of(families.ONLY_ON_RESPONSES, name):
        yield f"is served only by the Responses API, so {_moved(endpoint, 'responses')}"
    if (
        provider == "openai"
        and "tools" in options
        and is_of(families.GPT_PICKY_ON_CHAT, name)
        and _gpt_reasons(name, sent)
    ):
        yield _refusal(endpoint, "tools", " on the chat API while it reasons", "responses")
    for setting in _NOT_ON_CHAT.get(provider or "", ()):
        if setting in sent or setting in options:
            is_on_messages = provider == "anthropic" and setting in ("reasoning_effort", "json_schema")
            yield _refusal(endpoint, setting, " on its provider's chat API", "messages" * is_on_messages)


def _responses_faults(endpoint: "Endpoint", sent: Mapping[str, Any], _: Collection[str]) -> Iterator[str]:
    for setting in sorted((sent.keys() & FORWARDED) - _ON_RESPONSES):
        yield _refusal(endpoint, setting, " on the Responses API", "" if setting in _NOT_OPENAIS else "chat")
    if sent["max_tokens"] < 16:
        yield "needs a max_tokens of 16 or more on the Responses API. Raise it, or " + _moved(
            endpoint, "chat"
        )


def _messages_faults(
    endpoint: "Endpoint", sent: Mapping[str, Any], options: Collection[str]
) -> Iterator[str]:
    name, effort, refusal = endpoint.upstream_model, sent.get("reasoning_effort"), partial(_refusal, endpoint)
    for setting in sorted((sent.keys() & FORWARDED) - _ON_MESSAGES):
        yield refusal(setting, " on the Messages API")
    if "json_object" in options:
        yield refusal("json_object", " on the Messages API") + ", or give a json_schema"
    if float(sent.get("temperature", 0)) > 1:
        yield refusal("temperature", " above 1")
    if (
        effort not in (None, "none")
        and is_of(families.CLAUDE, name)
        and not is_of(families.CLAUDE_WITH_EFFORT, name)
    ):
        yield refusal("reasoning_effort") + ", or give `thinking` a budget in its extra body"
    if effort == "minimal":
        yield refusal("reasoning_effort", " minimal") + ", or ask for low"


_FAULTS_ON = {"chat": _chat_faults, "responses": _responses_faults, "messages": _messages_faults}


def _refusal(endpoint: "Endpoint", setting: str, where: str = "", other_api: str = "") -> str:
    ways = ["Leave it out"]
    if setting in FORWARDED and setting != "tools":
        ways.append(
            f"pass --omit {setting}" if has_no_catalogue(endpoint) else "list it under the model's omit"
        )
    if other_api:
        ways.append(_moved(endpoint, other_api))
    return f"does not take {_SPOKEN.get(setting, setting)}{where}. {', or '.join(ways)}"


def _moved(endpoint: "Endpoint", api: str) -> str:
    if not has_no_catalogue(endpoint):
        return f"set `api: {api}` on its engine"
    return f"name the model {provider_of(endpoint) or 'openai'}:{api}:{endpoint.upstream_model}"
