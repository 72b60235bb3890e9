"""A config's providers and their settings. Each pair of a provider and a prompt is a variant."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from catalogue.providers import PROVIDERS, split_name
from catalogue.values import check_model_id
from evals.content import OPTIONS
from evals.suitefiles.data.jinja import has_tags
from evals.suitefiles.promptfoo.applications import ADVICE, program_named
from evals.suitefiles.promptfoo.files import DOCUMENT_EXTENSIONS, Folder, extension_of, is_reference
from evals.suitefiles.promptfoo.keys import entries, one_or_many
from evals.suitefiles.promptfoo.prompts import Prompt, distinct_names
from evals.suitefiles.promptfoo.settings import USE_FLAGS, Settings, SettingsReader, agreed
from evals.suitefiles.tasks import REFUSED
from sable.errors import InvalidInput
from sable.reading.faults import Report, Trail, quoted
from sable.reading.fields import Fields, is_given, without

_MAX_PROVIDERS = 200
_KEYS = ("id", "label", "config", "env", "prompts", "delay", "description")
_BY_ADDRESS = {
    listed.base_url: name for name, listed in PROVIDERS.items() if listed.key_variables and listed.base_url
}
_KEY_FROM_ENV = re.compile(r"(?:\{\{ *env\.|\$\{)(\w+) *\}\}?")
_CHAT_MODES = ("chat", "messages", "responses", "completion", "text-generation")
_OTHER_MODES = re.compile(
    r"(embeddings?|image|video|audio|realtime|live|moderation|transcription|tts|speech|voice"
    r"|feature-extraction|sentence-similarity|(text|token)-classification)(:.*)?"
)
# promptfoo sends a plain openai:NAME these on chat, and Responses has none of them.
_ONLY_ON_CHAT = ("seed", "stop", "presence_penalty", "frequency_penalty", "logit_bias")
_OF_THE_TASK = ("system", "stop", *OPTIONS)


@dataclass(frozen=True, slots=True)
class Provider:
    model: str | None  # None if Sable cannot call it
    label: str
    settings: Settings
    prompts: list[str] | None = None  # None for all
    trail: Trail = ("providers",)
    id: str = ""


def read_providers(config: Fields, folder: Folder, reader: SettingsReader) -> list[Provider]:
    env = config.values.get("env")
    reader.check_env(("env",), env)
    listed = one_or_many(config, config.spelling("providers", "targets"))
    nodes = list(islice(_nodes(listed, folder, reader), _MAX_PROVIDERS + 1))
    if len(nodes) > _MAX_PROVIDERS:
        raise InvalidInput.at("providers", f"more providers than the limit of {_MAX_PROVIDERS}")
    if not nodes:
        return [Provider(None, "", reader.from_env(("env",), env, "openai"))]
    providers = [_provider(trail, node, env, reader) for trail, node in nodes]
    on_chat = {
        f"openai:{name}": f"openai:chat:{name}"
        for each in providers
        for name in [split_name(each.model or "")[1]]
        if each.model == f"openai:{name}" and each.settings.keys() & _ONLY_ON_CHAT
    }
    return [replace(each, model=on_chat.get(each.model or "", each.model)) for each in providers]


def model_of(provider_id: str) -> str:
    """As `--model` writes it. Raises ValueError with the cause."""
    if program := program_named(provider_id):
        raise ValueError(program)
    if has_tags(provider_id):
        raise ValueError(f"{quoted(provider_id)} is a template, and a config cannot read env")
    vendor, _, name = provider_id.partition(":")
    vendor = {"hf": "huggingface", "azureopenai": "azure"}.get(vendor, vendor)
    mode, colon, rest = name.partition(":")
    name = rest if colon and mode in _CHAT_MODES else name
    if vendor not in PROVIDERS:
        raise ValueError(f"Sable cannot call {quoted(vendor)} by itself, only {', '.join(PROVIDERS)}")
    if not name or name in _CHAT_MODES or _OTHER_MODES.fullmatch(name):
        raise ValueError(f"{quoted(provider_id)} names no chat model")
    # The mode is kept where it may choose another API than the provider's usual one.
    is_kept = colon and (vendor, mode) in (
        ("openai", "chat"),
        ("openai", "responses"),
        ("azure", "responses"),
    )
    return check_model_id(f"{vendor}:{mode}:{name}" if is_kept else f"{vendor}:{name}")


def judge_among(
    graders: list[tuple[Trail, Any]], folder: Folder, report: Report, *, can_call: bool
) -> str | None:
    """The first grading provider that Sable can call. Any other is warned of."""
    judge = None
    for trail, entry in graders:
        try:
            if not can_call:
                raise ValueError("the server has its own judge")
            grader = _as_mapping(entry.get("text", entry) if isinstance(entry, dict) else entry)
            if _is_in_a_file(grader):
                grader = _as_mapping(folder.loaded(grader["id"])) | without(grader, "id")
            grader = _without_usual_connection(grader)
            config = grader["config"] if isinstance(grader.get("config"), dict) else {}
            if "env" in grader or any(re.search("(?i)url|host|key|header", key) for key in config):
                raise ValueError("a config cannot choose an address, a key or a header")
            model = model_of(str(grader.get("id", "")))
            if (judge := judge or model) != model:
                raise ValueError(f"a suite has one judge, and that is {judge}")
        except ValueError as error:
            report.warn(trail, f"this grader is not used: {error}; choose one with --judge")
            continue
        if config:
            report.warn(trail, "the grader's own settings are not used")
    return judge


def _nodes(
    listed: list[tuple[Trail, Any]], folder: Folder, reader: SettingsReader
) -> Iterator[tuple[Trail, Any]]:
    for trail, entry in listed:
        node = _as_mapping(entry)
        if not _is_in_a_file(node):
            yield from [] if entry is REFUSED else [(trail, node)]
            continue
        try:
            found = [_as_mapping(item) for _, item in entries((), folder.loaded(node["id"]))]
        except ValueError as error:
            reader.report.add(trail, f"{error}; write the provider in the config")
            continue
        for inner in found:
            own = without(node, "id")
            if isinstance(own.get("config"), dict) and isinstance(inner.get("config"), dict):
                own["config"] = inner["config"] | own["config"]
            yield trail, inner | own


def _is_in_a_file(node: dict[str, Any]) -> bool:
    return is_reference(node.get("id")) and extension_of(node["id"]) in DOCUMENT_EXTENSIONS


def _without_usual_connection(node: dict[str, Any]) -> dict[str, Any]:
    """Drops an address or a key variable that is a listed provider's own, since that chooses nothing."""
    vendor, colon, name = str(node.get("id")).partition(":")
    if vendor not in PROVIDERS or not isinstance(node.get("config"), dict):
        return node
    config = dict(node["config"])
    owner = _BY_ADDRESS.get(str(config.get("apiBaseUrl")).rstrip("/"))
    if owner and vendor in (owner, "openai"):  # openai: is also promptfoo's client for any compatible address
        vendor = owner
        del config["apiBaseUrl"]
    from_env = _KEY_FROM_ENV.fullmatch(str(config.get("apiKey")))
    for key, variable in (("apiKeyEnvar", config.get("apiKeyEnvar")), ("apiKey", from_env and from_env[1])):
        if variable in PROVIDERS[vendor].key_variables:
            del config[key]
    return node | {"id": vendor + colon + name, "config": config}


def _as_mapping(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        return {"id": entry}
    if len(entry) == 1 and not entry.keys() & _KEYS:  # the older form, with the id as the only key
        [(provider_id, options)] = entry.items()
        if isinstance(options, dict):
            return {"label": options.get("id"), **options, "id": provider_id}
    return entry


def _provider(trail: Trail, node: dict[str, Any], env: Any, reader: SettingsReader) -> Provider:
    node = _without_usual_connection(node)
    provider_id, model = str(node.get("id") or ""), None
    vendor, program = provider_id.partition(":")[0], program_named(provider_id)
    config = node.get("config")
    if isinstance(config, dict) and "model" in config and provider_id.partition(":")[2] in ("", *_CHAT_MODES):
        provider_id = provider_id if program else f"{provider_id}:{config['model']}"
        config = without(config, "model")
    try:
        model = model_of(provider_id)
    except ValueError as error:
        if reader.is_binding:
            advice = ADVICE if program else f"name a model such as openai:gpt-6-luna, or {USE_FLAGS}"
            reader.report.add(trail, f"{error}; {advice}")
    for key in () if program else (key for key in node if key not in _KEYS):
        if key == "transform":
            reader.report.add((*trail, key), "is code; put extract: 'PATTERN' or trim: true at the top")
        else:
            reader.report.add((*trail, key), "is not a provider's key; move a setting under config")
    reader.check_env((*trail, "env"), node.get("env"))
    settings = (
        reader.from_env(("env",), env, vendor)
        | reader.from_env((*trail, "env"), node.get("env"), vendor)
        | reader.read((*trail, "config"), config, only_known=bool(program))
    )
    wanted = node.get("prompts")
    prompts = [str(name) for _, name in entries((), wanted)] if is_given(wanted) else None
    label = str(node["label"]) if is_given(node.get("label")) else ""
    return Provider(model, label, settings, prompts, trail, provider_id)


@dataclass(frozen=True, slots=True)
class Column:
    name: str  # among the columns of its model
    model: str | None
    prompt_index: int
    settings: Settings


def named_among(providers: list[Provider], models: Collection[str]) -> list[Provider]:
    """The providers whose place the models take: their own, if each is in the config, or else all."""
    wanted = set()
    for model in models:
        with suppress(ValueError):
            model = model_of(model)
        wanted.add(model)
    # A model is the same one on either API, and may be typed without its provider.
    typed = set(map(split_name, wanted))
    named = [
        p for p in providers if p.model and typed & {split_name(p.model), (None, split_name(p.model)[1])}
    ]
    return named if len({split_name(p.model or "") for p in named}) == len(typed) > 0 else providers


def as_one(providers: list[Provider], report: Report) -> Provider:
    """For a model that is chosen elsewhere: one provider's task, and the tuning that all agree on."""
    fullest = max(providers, key=lambda provider: len(provider.settings.keys() & _OF_THE_TASK))
    shared = agreed([provider.settings for provider in providers])
    task = {name: fullest.settings[name] for name in _OF_THE_TASK if name in fullest.settings}
    for name in ("system", "tools"):
        given = {p.settings[name].meaning for p in providers if name in p.settings}
        if len(given) > (name in task):
            advice = "keep one provider, or run the config with its own providers"
            report.add(("providers",), f"they differ in {name}, so one model cannot replace them; {advice}")
    if own := [name for name in task if name not in shared]:
        report.warn(fullest.trail, f"the model gets this provider's {', '.join(own)}, where they differ")
    shared |= task
    differing = dict.fromkeys(name for p in providers for name in p.settings if name not in shared)
    if differing:
        doubt = (
            f"they differ in {', '.join(differing)}, which is left out and no longer tested; "
            "to send one value, give it at the top of the file"
        )
        report.warn(("providers",), doubt)
    lists = [provider.prompts for provider in providers]
    return Provider(None, "", shared, None if None in lists else [n for names in lists for n in names or ()])


def columns_of(providers: list[Provider], prompts: list[Prompt], overrides: list[Settings]) -> list[Column]:
    """`overrides` has, for each prompt, the settings that go before a provider's."""
    columns = []
    for model in dict.fromkeys(provider.model for provider in providers):
        alike = [provider for provider in providers if provider.model == model]
        labels = distinct_names([p.label or f"provider {number}" for number, p in enumerate(alike, 1)])
        pairs = [
            (provider, index, [label] * (len(alike) > 1) + [prompt.name] * (len(prompts) > 1))
            for provider, label in zip(alike, labels, strict=True)
            for index, prompt in enumerate(prompts)
            if prompt.is_among(provider.prompts)
        ]
        columns += [
            Column(", ".join(parts), model, index, provider.settings | overrides[index])
            for provider, index, parts in pairs
        ]
    return columns
