"""Reads a catalogue file. Whether its references resolve is for the loader, which can see the database."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from catalogue.parameters import MODELS_OWN, UNSTATED, check_extra_body
from sable.errors import InvalidInput
from sable.limits import MAX_COMPLETION_TOKENS, MAX_ID_CHARS, MAX_NAME_CHARS, MAX_PRICE_MICRO_USD
from sable.money import MICRO, format_usd, plain_usd
from sable.reading.documents import PARSERS, decode_text, read_file
from sable.reading.faults import Report, Trail, path_of, paths_in, quoted
from sable.reading.fields import (
    Fields,
    display_name,
    flag,
    is_url,
    kind_of,
    micro_usd,
    one_of,
    shown,
    text,
    whole_number,
)
from sable.reading.json_values import structure
from sable.reading.patterns import check_pattern, check_spelling
from sable.reading.places import Position, position_of

EMBEDDED = "embedded"
APIS = ("chat", "responses", "messages")
LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
MAX_CONCURRENCY = 256
MAX_TIMEOUT_S = 3600
MAX_URL_CHARS = 500
MAX_CONTEXT_TOKENS = 1_000_000_000
_LOWEST_LIKELY_PRICE = 1000  # a tenth of a cent for a million tokens
_TINY_PRICE = re.compile(r"\$?(?:0?\.0000[0-9]{3,20}|[0-9.]{1,20}[eE]-0?[4-9])")

_CATALOGUE_KEYS = ("engines", "models", "judge", "judge_max_tokens", "guardrails")
ENGINE_KEYS = (
    "id",
    "base_url",
    "api",
    "api_key_env",
    "headers",
    "concurrency",
    "timeout_s",
    "limit_field",
    "runner_keys",
)
_PRICE_KEYS = (
    "prompt_usd_per_mtok",
    "completion_usd_per_mtok",
    "cached_usd_per_mtok",
    "cache_write_usd_per_mtok",
)
_SETTING_KEYS = ("omit", "parameters", "max_tokens", "temperature", "extra_body")
_MODEL_KEYS = ("id", "name", "aliases", "routes", *_PRICE_KEYS, "context_tokens", *_SETTING_KEYS)
_ALWAYS_SENT = ("model", "messages", "stream", *LIMIT_FIELDS)

_MODEL_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/-]*")
_ENGINE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_PARAMETER = re.compile(r"[a-z][a-z0-9_]*")
# Capitals only, because many providers' keys (gsk_…, hf_…) would pass for a name in mixed case.
_ENV_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")
VARIABLE = re.compile(rf"\$\{{({_ENV_NAME.pattern})\}}")  # in a header's value
HEADER_VALUE = re.compile("[ -~]{1,8192}")
_HEADER_NAME = re.compile("[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
_TRANSPORTS_HEADER = re.compile("host|connection|(content|transfer)-.*|accept-encoding", re.IGNORECASE)
_DECIMAL = re.compile(r"(?=\.?[0-9])[0-9]{0,3}(?:\.[0-9]{0,20})?(?:[eE][-+]?0?[0-9])?")


@dataclass(frozen=True, slots=True)
class EngineDraft:
    id: str
    base_url: str
    api_key_env: str = ""
    concurrency: int | None = None
    timeout_s: int = MAX_TIMEOUT_S
    limit_field: str = "max_tokens"
    runner_keys: bool = False
    # At every address: the other two stream in one piece and lack `seed`, so nobody gets them unasked.
    api: str = "chat"
    headers: dict[str, str] = field(default_factory=dict, hash=False, repr=False)


@dataclass(frozen=True, slots=True)
class RouteDraft:
    engine: str
    model: str


@dataclass(frozen=True, slots=True)
class ModelDraft:
    """Prices are in micro-USD per million tokens."""

    id: str
    name: str
    aliases: tuple[str, ...]
    routes: tuple[RouteDraft, ...]
    prompt_price: int
    completion_price: int
    cached_price: int | None = None
    context_tokens: int | None = None
    omit: tuple[str, ...] = ()
    parameters: dict[str, str] = field(default_factory=dict, hash=False)
    cache_write_price: int | None = None
    max_tokens: int | None = None
    temperature: str | None = UNSTATED
    extra_body: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class GuardrailDraft:
    name: str
    pattern: str


@dataclass(frozen=True, slots=True)
class CatalogueDraft:
    engines: tuple[EngineDraft, ...] = ()
    models: tuple[ModelDraft, ...] = ()
    judge: str | None = None
    guardrails: tuple[GuardrailDraft, ...] = ()
    judge_max_tokens: int | None = None
    # Where the file has its keys, by their paths, so that a fault that loading finds is listed in its place.
    positions: Mapping[str, Position] = field(default_factory=dict, compare=False, repr=False)


def read_catalogue_file(path: Path) -> CatalogueDraft:
    return read_catalogue(read_file(path), path.name)


def read_catalogue(data: bytes, filename: str) -> CatalogueDraft:
    parse = PARSERS.get(Path(filename).suffix.lower())
    if parse is None:
        raise InvalidInput.at("", f"{quoted(filename)} must end in one of {', '.join(PARSERS)}")
    document = parse(decode_text(data))
    report = Report(paths_in(document))
    fields = Fields(report, (), document, _CATALOGUE_KEYS)
    draft = CatalogueDraft(
        engines=tuple(map(_engine, fields.children("engines", ENGINE_KEYS))),
        models=tuple(map(_model, fields.children("models", _MODEL_KEYS))),
        judge=fields.optional("judge", check_model_id, None),
        guardrails=tuple(map(_guardrail, fields.children("guardrails", ("name", "pattern")))),
        judge_max_tokens=fields.optional("judge_max_tokens", whole_number(1, MAX_COMPLETION_TOKENS), None),
    )
    _check_names_are_unique(draft, report)
    report.raise_faults()
    return replace(draft, positions=_positions(draft, report))


def _positions(draft: CatalogueDraft, report: Report) -> dict[str, Position]:
    trails: list[Trail] = [(key,) for key in _CATALOGUE_KEYS]
    trails += [("models", i, key) for i in range(len(draft.models)) for key in ("id", "aliases", "routes")]
    return {place: position_of(place) for place in map(report.locate, trails)}


def check_model_id(value: object) -> str:
    return _identifier(value, _MODEL_ID, "letters, digits and . _ : / -")


def check_engine_id(value: object) -> str:
    return _identifier(value, _ENGINE_ID, "letters, digits and . _ -")


def check_env_name(value: object) -> str:
    """The message never repeats the value, which may be the secret itself. Empty means no key."""
    name = text(value)
    if name and (len(name) > MAX_ID_CHARS or not _ENV_NAME.fullmatch(name)):
        raise ValueError(
            "expected the name of an environment variable, in capitals, such as VLLM_KEY; "
            "the key itself belongs in that variable"
        )
    return name


def check_base_url(value: object) -> str:
    """Returns the URL without what Sable adds. The message never repeats it, as it may hold a secret."""
    url = text(value).strip()
    if url == EMBEDDED:
        return url
    if not (url.isprintable() and " " not in url and "\\" not in url and is_url(url, "http", "https")):
        raise ValueError(f"expected an http or https URL such as http://127.0.0.1:8001/v1, or {EMBEDDED}")
    if "@" in urlsplit(url).netloc:
        raise ValueError("must not hold a user name or password; name the key's variable in api_key_env")
    if "?" in url or "#" in url:
        raise ValueError("must not hold a query or a fragment")
    if len(url) > MAX_URL_CHARS:
        raise ValueError(f"has {len(url):,} characters; the limit is {MAX_URL_CHARS}")
    return re.sub("/(chat/completions|responses|messages)$", "", url.rstrip("/"))


def check_header(name: object, value: object) -> tuple[str, str]:
    """The message never repeats the value, which may be a secret, nor a name that may be part of one."""
    name, value = text(name).strip(), text(value).strip()
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError("a header's name is made of letters, digits and - _ .")
    if _TRANSPORTS_HEADER.fullmatch(name):
        raise ValueError(f"Sable sets the header {name} itself")
    if not HEADER_VALUE.fullmatch(value):
        raise ValueError("a header's value is one line of 1 to 8,192 ASCII characters")
    return name, value


def check_headers(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a mapping of names to values, found {kind_of(value)}")
    headers = dict(check_header(*pair) for pair in value.items())
    if len({name.lower() for name in headers}) < len(value):
        raise ValueError("a header is listed twice")
    if any("${" in VARIABLE.sub("", written) for written in headers.values()):
        raise ValueError("a variable is written in capitals, as in ${GATEWAY_KEY}")
    return headers


def check_temperature(value: object) -> str | None:
    """In its shortest decimal form, as a contract has it. None, from `null` or `none`, sends none."""
    written = str(value).strip() if isinstance(value, str | int | float | Decimal) else ""
    if written.lower() in ("null", "none"):
        return None
    if not _DECIMAL.fullmatch(written) or Decimal(written) > 2:
        raise ValueError(
            f"expected a number from 0 to 2, such as 0.7, or null to send none, found {shown(value)}"
        )
    return f"{Decimal(written).normalize():f}"


def read_extra_body(value: object) -> dict[str, Any]:
    return check_extra_body(structure(value))


def check_limit(value: object, context_tokens: int | None) -> int:
    """A model's own `max_tokens`."""
    limit = whole_number(1, MAX_COMPLETION_TOKENS)(value)
    if context_tokens and limit >= context_tokens:
        raise ValueError(f"leaves no room for a prompt in a context of {context_tokens:,} tokens")
    return limit


def check_omit(value: object) -> str:
    """One parameter that a model refuses."""
    name = _identifier(value, _PARAMETER, "lower-case letters, digits and _")
    if name in _ALWAYS_SENT:
        hint = "; the engine's limit_field chooses which limit is sent" * (name in LIMIT_FIELDS)
        raise ValueError(f"{name} cannot be omitted, since a metered call needs it{hint}")
    return name


def check_level(value: object) -> str:
    """The value of a model's own parameter, such as `low`. Providers add levels, so any word will do."""
    return _identifier(value, _PARAMETER, "lower-case letters, digits and _")


def _identifier(value: object, pattern: re.Pattern[str], alphabet: str) -> str:
    name = text(value)
    if len(name) > MAX_ID_CHARS:
        raise ValueError(f"has {len(name):,} characters; the limit is {MAX_ID_CHARS}")
    if not pattern.fullmatch(name):
        raise ValueError(f"{quoted(name)} must be made of {alphabet} and must not start with punctuation")
    return name


def _engine(fields: Fields) -> EngineDraft:
    usual = EngineDraft("", "")
    return EngineDraft(
        id=fields.required("id", check_engine_id, ""),
        base_url=fields.required("base_url", check_base_url, ""),
        api_key_env=fields.optional("api_key_env", check_env_name, usual.api_key_env),
        concurrency=fields.optional("concurrency", whole_number(1, MAX_CONCURRENCY), usual.concurrency),
        timeout_s=fields.optional("timeout_s", whole_number(1, MAX_TIMEOUT_S), usual.timeout_s),
        limit_field=fields.optional("limit_field", one_of(LIMIT_FIELDS), usual.limit_field),
        runner_keys=fields.optional("runner_keys", flag, usual.runner_keys),
        api=fields.optional("api", one_of(APIS), usual.api),
        headers=fields.optional("headers", check_headers, {}),
    )


def _model(fields: Fields) -> ModelDraft:
    model_id = fields.required("id", check_model_id, "")
    context_tokens = fields.optional("context_tokens", whole_number(1, MAX_CONTEXT_TOKENS), None)
    return ModelDraft(
        id=model_id,
        name=fields.optional("name", display_name, model_id),
        aliases=fields.distinct("aliases", check_model_id),
        routes=_routes(fields),
        prompt_price=fields.required("prompt_usd_per_mtok", check_price, 0),
        completion_price=fields.required("completion_usd_per_mtok", check_price, 0),
        cached_price=fields.optional("cached_usd_per_mtok", check_price, None),
        cache_write_price=fields.optional("cache_write_usd_per_mtok", check_price, None),
        context_tokens=context_tokens,
        omit=fields.distinct("omit", check_omit),
        parameters=_own_parameters(fields.child("parameters", MODELS_OWN)),
        max_tokens=fields.optional("max_tokens", lambda value: check_limit(value, context_tokens), None),
        temperature=fields.optional(
            "temperature", check_temperature, None if "temperature" in fields.values else UNSTATED
        ),
        extra_body=fields.optional("extra_body", read_extra_body, {}),
    )


def _own_parameters(fields: Fields) -> dict[str, str]:
    return {name: fields.optional(name, check_level, "") for name in MODELS_OWN if fields.has(name)}


def _routes(model: Fields) -> tuple[RouteDraft, ...]:
    if model.lacks_items("routes"):
        model.refuse("routes", "a model needs at least one route: {engine: ID, model: ITS NAME THERE}")
    routes = tuple(
        RouteDraft(
            route.required("engine", check_engine_id, ""), route.required("model", check_upstream_name, "")
        )
        for route in model.children("routes", ("engine", "model"))
    )
    names = (f"{route.model} on {route.engine}" if route.engine and route.model else "" for route in routes)
    _refuse_repeats((((*model.trail, "routes", i), name) for i, name in enumerate(names)), model.report)
    return routes


def check_upstream_name(value: object) -> str:
    """An engine may name a model in any way, even by a file's path."""
    name = text(value)
    if not name.strip() or len(name) > MAX_NAME_CHARS or not name.isprintable():
        raise ValueError(f"expected the engine's name for the model, in 1 to {MAX_NAME_CHARS} characters")
    return name


def check_price(value: object) -> int:
    try:
        price = micro_usd(value)
    except ValueError as error:
        hint = "; this looks like the price of one token, so multiply it by a million"
        raise ValueError(f"{error}{hint if _TINY_PRICE.fullmatch(str(value)) else ''}") from None
    if 0 < price < _LOWEST_LIKELY_PRICE:  # every cost, cap and budget would be a million times out
        raise ValueError(
            f"looks like the price of one token; for a million, write {plain_usd(price * MICRO)}"
        )
    if price > MAX_PRICE_MICRO_USD:
        raise ValueError(f"the highest price is {format_usd(MAX_PRICE_MICRO_USD)} per million tokens")
    return price


def _guardrail(fields: Fields) -> GuardrailDraft:
    return GuardrailDraft(
        fields.required("name", display_name, ""), fields.required("pattern", check_guardrail_pattern, "")
    )


def check_guardrail_pattern(value: object) -> str:
    pattern = text(value)
    if not pattern:
        raise ValueError("is empty, so it would block every prompt")
    check_spelling(pattern)
    try:
        check_pattern(pattern)
    except ValueError as error:
        reason = quoted(str(error))
        raise ValueError(f"not an RE2 pattern (RE2 has no lookaround or backreferences): {reason}") from None
    return pattern


def _check_names_are_unique(draft: CatalogueDraft, report: Report) -> None:
    model_names: list[tuple[Trail, str]] = []
    for index, model in enumerate(draft.models):
        model_names.append((("models", index, "id"), model.id))
        model_names += [(("models", index, "aliases"), alias) for alias in model.aliases]
    _refuse_repeats(((("engines", i, "id"), engine.id) for i, engine in enumerate(draft.engines)), report)
    _refuse_repeats(model_names, report)
    _refuse_repeats(
        ((("guardrails", i, "name"), rail.name) for i, rail in enumerate(draft.guardrails)), report
    )


def _refuse_repeats(names: Iterable[tuple[Trail, str]], report: Report) -> None:
    first_use: dict[str, Trail] = {}
    for trail, name in names:
        if name and first_use.setdefault(name, trail) != trail:
            report.add(trail, f"{quoted(name)} is already used at {path_of(first_use[name])}")
