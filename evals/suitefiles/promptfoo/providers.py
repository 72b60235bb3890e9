"""A config's providers and their settings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from catalogue.providers import PROVIDERS, split_name
from catalogue.values import check_model_id
from evals.suitefiles.data.jinja import has_tags
from evals.suitefiles.promptfoo.applications import ECHO, application_of, name_of, program_named
from evals.suitefiles.promptfoo.code import ENV_TAG, require_code, with_env
from evals.suitefiles.promptfoo.connections import connection_in, without_usual_connection
from evals.suitefiles.promptfoo.files import DOCUMENT_EXTENSIONS, Folder, extension_of, is_reference
from evals.suitefiles.promptfoo.javascript import typed
from evals.suitefiles.promptfoo.keys import NO_EFFECT, entries, one_or_many
from evals.suitefiles.promptfoo.prompts import distinct_names
from evals.suitefiles.promptfoo.settings import BODY, USE_FLAGS, Settings, SettingsReader, looks_meant
from evals.suitefiles.tasks import REFUSED
from sable.errors import InvalidInput
from sable.reading.faults import Report, Trail, quoted
from sable.reading.fields import Fields, is_given, without

_MAX_PROVIDERS = 200
_KEYS = ("id", "label", "config", "env", "prompts", "delay", "description", "transform")
_HOLDS_A_SECRET = re.compile("(?i)key|token|secret|pass|auth")
_CHAT_MODES = ("chat", "messages", "responses", "completion", "text-generation")
_OTHER_MODES = re.compile(
    r"(embeddings?|image|video|audio|realtime|live|moderation|transcription|tts|speech|voice"
    r"|feature-extraction|sentence-similarity|(text|token)-classification)(:.*)?"
)
# promptfoo sends a plain openai:NAME these on chat, and Responses has none of them.
_ONLY_ON_CHAT = ("seed", "stop", "presence_penalty", "frequency_penalty", "logit_bias")
_ON_RESPONSES = re.compile(r"gpt-(5\.[6-9]|[6-9])")  # in promptfoo, so their passthrough is written for it


@dataclass(frozen=True, slots=True)
class Provider:
    model: str | None  # None if Sable cannot call it
    label: str
    settings: Settings
    prompts: list[str] | None = None  # None for all
    trail: Trail = ("providers",)
    id: str = ""
    application: dict[str, Any] | None = None
    connection: dict[str, Any] = field(default_factory=dict)
    transform: str | None = None


def read_providers(config: Fields, folder: Folder, reader: SettingsReader) -> list[Provider]:
    env = config.values.get("env")
    reader.check_env(("env",), env)
    listed = one_or_many(config, config.spelling("providers", "targets"))
    nodes = list(islice(_nodes(listed, folder, reader), _MAX_PROVIDERS + 1))
    if len(nodes) > _MAX_PROVIDERS:
        raise InvalidInput.at("providers", f"more providers than the limit of {_MAX_PROVIDERS}")
    if not nodes:
        return [Provider(None, "", reader.from_env(("env",), env, "openai"))]
    providers = [_provider(trail, node, env, folder, reader) for trail, node in nodes]
    names = iter(distinct_names([each.model or "" for each in providers if each.application]))
    providers = [replace(p, model=next(names).replace(" ", "-")) if p.application else p for p in providers]
    on_chat = {
        f"openai:{name}": f"openai:chat:{name}"
        for each in providers
        for name in [split_name(each.model or "")[1]]
        if each.model == f"openai:{name}"
        if each.settings.keys() & _ONLY_ON_CHAT or (BODY in each.connection and not _ON_RESPONSES.match(name))
    }
    return [replace(each, model=on_chat.get(each.model or "", each.model)) for each in providers]


def model_of(provider_id: str, env: Any = None) -> str:
    """As `--model` writes it. Raises ValueError with the cause."""
    if program := program_named(provider_id):
        raise ValueError(program)
    if has_tags(provider_id):
        require_code(f"{quoted(provider_id)} reads the environment")
        if any(map(_HOLDS_A_SECRET.search, ENV_TAG.findall(provider_id))):
            raise ValueError(
                "a model's name is stored, so it cannot come from a variable that may hold a key"
            )
        provider_id = with_env(provider_id, _own_env(env))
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
    graders: list[tuple[Trail, Any]],
    env: Any,
    folder: Folder,
    report: Report,
    connections: dict[str, Any] | None,
) -> str | None:
    """The first grading provider that Sable can call. Any other is warned of.

    `connections` has those of the models under test, and gains the judge's. It is None on a server.
    """
    judge = None
    for trail, entry in graders:
        try:
            if connections is None:
                raise ValueError("the server has its own judge")
            grader = _as_mapping(entry.get("text", entry) if isinstance(entry, dict) else entry)
            if _is_in_a_file(grader):
                grader = _as_mapping(folder.loaded(grader["id"])) | without(grader, "id")
            grader, connection = connection_in(grader, _own_env(env, grader.get("env")))
            config = grader["config"] if isinstance(grader.get("config"), dict) else {}
            model = model_of(str(grader.get("id", "")), env)
            if "env" in grader or any(
                re.search("(?i)url|host|key(?!required)|header", key) for key in config
            ):
                require_code("it chooses an address, a key or a header")
            if unused := [key for key in config if re.search("(?i)url|host", key)]:
                raise ValueError(f"{quoted(unused[0])} is not a setting of this provider")
            if connections.setdefault(model, connection) != connection:
                raise ValueError(f"{model} is also tested, with another address, key or headers")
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


def _own_env(*given: Any) -> dict[str, Any]:
    return {name: value for env in given if isinstance(env, dict) for name, value in typed(env).items()}


def _as_mapping(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        return {"id": entry}
    if len(entry) == 1 and not entry.keys() & _KEYS:  # the older form, with the id as the only key
        [(provider_id, options)] = entry.items()
        if isinstance(options, dict):
            return {"label": options.get("id"), **options, "id": provider_id}
    return entry


def _provider(
    trail: Trail, node: dict[str, Any], env: Any, folder: Folder, reader: SettingsReader
) -> Provider:
    own_env, application, transform = _own_env(env, node.get("env")), None, None
    node, connection = (
        connection_in(node, own_env) if reader.is_binding else (without_usual_connection(node), {})
    )
    provider_id, model = str(node.get("id") or ""), None
    label = str(node["label"]) if is_given(node.get("label")) else ""
    vendor, program = provider_id.partition(":")[0], program_named(provider_id)
    config = node.get("config")
    is_bare = provider_id.partition(":")[2] in ("", *_CHAT_MODES)
    if isinstance(config, dict) and "model" in config and is_bare and not program:
        provider_id, config = f"{provider_id}:{config['model']}", without(config, "model")
    try:
        if program and reader.is_binding:
            application = application_of(provider_id, config, folder) | {"label": label, "env": own_env}
        model = name_of(application, label) if application else model_of(provider_id, own_env)
    except ValueError as error:
        if reader.is_binding:
            is_advised = program or has_tags(provider_id)
            advice = "" if is_advised else f"; name a model such as openai:gpt-6-luna, or {USE_FLAGS}"
            reader.report.add(trail, f"{error}{advice}")
    try:
        transform = folder.code(node["transform"]) if is_given(node.get("transform")) else None
    except ValueError as error:
        reader.report.add((*trail, "transform"), str(error))
    for key in () if program else (key for key in node if key not in _KEYS):
        if key == "model" or looks_meant(key):
            reader.report.add((*trail, key), "is not a provider's key; move a setting under config")
        else:
            reader.report.warn((*trail, key), NO_EFFECT)
    if program and (reader.is_binding or provider_id != ECHO):
        config = None  # it is the program's own
    if "address" in connection and "key" not in connection and PROVIDERS[vendor].key_variables:
        reader.report.warn(
            trail, "no key is sent to its address; if that needs one, name it with apiKeyEnvar"
        )
    if application and "pythonExecutable" in application["config"]:
        reader.report.warn(
            (*trail, "config", "pythonExecutable"), "is not used; --python chooses the interpreter"
        )
    reader.check_env((*trail, "env"), node.get("env"))
    settings = (
        reader.from_env(("env",), env, vendor)
        | reader.from_env((*trail, "env"), node.get("env"), vendor)
        | reader.read((*trail, "config"), config, vendor, only_known=bool(program))
    )
    if BODY in settings:
        connection = connection | {BODY: settings.pop(BODY).value, "env": own_env}
    wanted = node.get("prompts")
    prompts = [str(name) for _, name in entries((), wanted)] if is_given(wanted) else None
    return Provider(model, label, settings, prompts, trail, provider_id, application, connection, transform)
