"""A provider's `config` and `env`, as a suite's settings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from evals.content import OPTIONS
from evals.suitefiles.data.jinja import has_tags
from evals.suitefiles.options import PARAMETERS
from evals.suitefiles.promptfoo.files import Folder, is_reference
from evals.suitefiles.promptfoo.javascript import stringified, texts_in, typed
from evals.suitefiles.promptfoo.keys import MISPLACED, NO_EFFECT
from evals.suitefiles.settings import check_settings
from sable.reading.faults import Report, Trail
from sable.reading.fields import Bare, Fields, is_given, kind_of, without
from sable.reading.terms import current_terms

USE_FLAGS = "run it with --model M --base-url URL"
BODY = "body"  # a vendor's own settings, which become the model's extra body

_SUITE_KEYS = ("temperature", "max_tokens", "system", *OPTIONS)
_ALSO_CALLED = {
    "max_tokens": "max_completion_tokens max_output_tokens max_new_tokens num_predict",
    "stop": "stop_sequences",
    "seed": "random_seed",
    "repetition_penalty": "repeat_penalty",
    "system": "instructions system_instruction",
}
_NAMES = {name: name for name in (*_SUITE_KEYS, *PARAMETERS)} | {
    other: name for name, others in _ALSO_CALLED.items() for other in others.split()
}
_GROUPS = ("generation_config", "passthrough")
_JSON_MODE = {"ollama": ("format", "json")}
_BESIDE_SETTINGS = "prefix suffix provider transform config env disable_default_asserts disable_var_expansion"
# They change neither the request nor the answer that is scored.
_WITHOUT_EFFECT = re.compile(
    r"show_thinking|include_reasoning|reasoning_format|stream(ing)?|store|metadata|keep_alive"
    r"|max_retries|timeout(_ms)?|api_key_required|api_version|anthropic_version|organization|region"
    r"|num_(gpu|thread|batch)"
)
# Promptfoo reads these for some provider, so leaving one out would change the request or a verdict.
_READ_ELSEWHERE = re.compile(
    r".*(reason|think|effort|cache_|cost|safe|guard|audio|penal|logprob|miro|azure|vertex|api|base|body).*"
    r"|n|o1|best_of|beta|include|background|truncat.*|modalities|prediction|previous_response_id|service_tier"
    r"|models|provider|route|omit_defaults|deployment_id|typical_p|repeat_last_n|compound_custom|(use|num)_.*"
)
_SEND_ANY_KEY = ("togetherai", "cerebras")
# By vendor, the settings that promptfoo puts in a request's body as they are written.
_IN_THE_BODY = {
    "anthropic": r"extra_body\.\w+|thinking|service_tier|cache_control",
    "openrouter": r"passthrough\.\w+|provider|route|models|transforms|service_tier",
    **dict.fromkeys(("openai", "groq"), r"passthrough\.\w+|service_tier|prompt_cache_retention"),
    **dict.fromkeys(("azure", "deepseek", "xai", "fireworks", *_SEND_ANY_KEY), r"passthrough\.\w+"),
}
# These say what a model is asked or how its answer is read. The rest only tune one model, and go with it.
_OF_THE_TASK = re.compile(
    r"tool|function|mcp|prompt(?!_cache|_template)|system|instruction|preamble|message|document|search"
    r"|data_source|format|schema|grammar|guided|mime|stop|transform|factuality"
)
_CONNECTION = re.compile(r"(.*_)?(url|host|endpoint|proxy|headers|api_key(_envar)?|token)")
_ENV_SAMPLING = re.compile(
    r"([A-Z_]+?)_(TEMPERATURE|TOP_[PK]|MAX_(?:COMPLETION_|NEW_)?TOKENS|[A-Z]+_PENALTY|SEED|STOP|BEST_OF)"
)
_OWN_VARIABLES = ("anthropic", "google", "mistral", "ollama")  # the rest take OpenAI's


@dataclass(frozen=True, slots=True)
class Setting:
    trail: Trail
    value: Any

    @property
    def meaning(self) -> str:
        """Alike for 0 and 0.0."""
        return stringified(typed(self.value))


Settings = dict[str, Setting]


class SettingsReader:
    """With `is_binding` false the model is chosen elsewhere, so tuning that cannot be sent is left out."""

    def __init__(self, folder: Folder, report: Report, *, is_binding: bool) -> None:
        self._folder, self.report, self.is_binding = folder, report, is_binding
        self.asks_no_model = False  # every provider is an application, which may take any option

    def _object_to(self, trail: Trail, key: str, cause: str, advice: str) -> None:
        if self.is_binding or _OF_THE_TASK.search(key):
            self.report.add(trail, f"{cause}; {advice}")
        else:
            self.report.warn(trail, f"{cause}, so it is left out with the model that it tunes")

    def read(self, trail: Trail, config: Any, vendor: str = "", *, only_known: bool = False) -> Settings:
        """`only_known` is for a provider that is judged as a whole. With `vendor`, BODY may be among them."""
        settings, only_known = Settings(), only_known or self.asks_no_model
        for place, key, value in self._entries(trail, config, vendor):
            path = ".".join(map(str, place[len(trail) :]))
            if key in _NAMES:
                try:
                    settings[_NAMES[key]] = Setting(place, self._checked(_NAMES[key], value))
                except ValueError as error:
                    self._object_to(place, key, str(error), "correct it or remove it")
            elif only_known or _WITHOUT_EFFECT.fullmatch(key):
                continue
            elif _CONNECTION.fullmatch(key):
                self._object_to_connection(place, key)
            elif key in ("functions", "function_call"):
                self._object_to(place, key, "is the old form of a tool", "write tools and tool_choice")
            elif self.is_binding and _goes_in_the_body(path, value, vendor):
                if refusal := current_terms().code_refusal():
                    self.report.add(place, f"is sent as it is and may change the price, and that {refusal}")
                settings.setdefault(BODY, Setting(place, {})).value[place[-1]] = typed(value)
            elif "." in path or vendor in _SEND_ANY_KEY or looks_meant(key):
                self._object_to(place, key, "is not a setting that Sable can send", "correct it or remove it")
            else:
                self.report.warn(place, NO_EFFECT)
        return settings

    def from_env(self, trail: Trail, env: Any, vendor: str) -> Settings:
        """The sampling that an `env` gives to this vendor's models."""
        wanted, settings = vendor if vendor in _OWN_VARIABLES else "openai", Settings()
        for name, value in env.items() if isinstance(env, dict) else ():
            if (found := _ENV_SAMPLING.fullmatch(name)) and found[1].lower() == wanted and is_given(value):
                is_number = re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", str(value))
                read = self.read(trail, {found[2].lower(): Bare(value) if is_number else value})
                settings |= {key: Setting((*trail, name), setting.value) for key, setting in read.items()}
        return settings

    def check_env(self, trail: Trail, env: Any) -> None:
        for name in env if isinstance(env, dict) else ():
            if _CONNECTION.fullmatch(name.lower()) and (
                current_terms().code_refusal() or not self.is_binding
            ):
                self._object_to_connection((*trail, name), name.lower())

    def _object_to_connection(self, trail: Trail, key: str) -> None:
        if self.is_binding and (refusal := current_terms().code_refusal()):
            self.report.add(trail, f"chooses an address, a key or a header, which {refusal}")
        elif self.is_binding:
            self.report.add(trail, f"is not a setting of this provider; remove it, or {USE_FLAGS}")
        elif key.endswith(("url", "host", "endpoint")):
            self.report.warn(trail, "is not used, so the server at that address is no longer tested")

    def _entries(self, trail: Trail, config: Any, vendor: str = "") -> Iterator[tuple[Trail, str, Any]]:
        try:
            config = self._folder.loaded(config) if is_reference(config) else config
            if is_given(config) and not isinstance(config, dict):
                raise ValueError(f"expected a mapping of settings, found {kind_of(config)}")
        except ValueError as error:
            self.report.add(trail, f"{error}; write the settings here")
            return
        for written, value in config.items() if is_given(config) else ():
            place, key = (*trail, written), _in_snake_case(written)
            if (key in _GROUPS or (vendor, key) == ("anthropic", "extra_body")) and isinstance(value, dict):
                yield from self._entries(place, value)
            elif key == "reasoning" and isinstance(value, dict) and value.keys() <= {"effort", "summary"}:
                yield from self._entries(place, {"reasoning_effort": value.get("effort")})
            elif (key, value) == _JSON_MODE.get(vendor, ("response_mime_type", "application/json")):
                yield place, "response_format", {"type": "json_object"}
            elif (vendor, key) == ("ollama", "think") and typed(value) in (False, "low", "medium", "high"):
                yield place, "reasoning_effort", typed(value) or "none"
            elif is_given(value):
                yield place, key, value

    def _checked(self, name: str, value: Any) -> Any:
        value = self._folder.with_files(self._folder.with_files(value))  # a format's file may name a schema's
        if any(map(has_tags, texts_in(value))):
            raise ValueError("holds a template, which only a prompt or an assertion may")
        if name == "tools" and isinstance(value, list):
            value = [_tool(tool) for item in value for tool in (item if isinstance(item, list) else [item])]
        if name == "response_format" and isinstance(value, dict) and "schema" in value:
            value = {"type": value.get("type"), "json_schema": {"name": "response"} | without(value, "type")}
        if name == "tool_choice" and isinstance(value, dict):
            value = {"any": "required", "auto": "auto", "tool": value.get("name")}.get(
                str(value.get("type")), value
            )
        document, report = suite_keys({name: Setting((), value)}), Report()
        check_settings(Fields(report, (), document, document))
        if report.count:
            raise ValueError(report.faults[0].cause)
        return value


def looks_meant(written: str) -> bool:
    """Whether an unknown key is one that promptfoo reads somewhere, or a misspelling or a part of one."""
    key, names = _in_snake_case(written), (*_NAMES, *_GROUPS, *_BESIDE_SETTINGS.split())
    if _OF_THE_TASK.search(key) or any(p.fullmatch(key) for p in (_CONNECTION, _READ_ELSEWHERE, MISPLACED)):
        return True
    is_part = len(key) > 3 and any(key in name or ("_" in name and name in key) for name in names)
    return is_part or bool(get_close_matches(key[:100], names, cutoff=0.75))


def _goes_in_the_body(path: str, value: Any, vendor: str) -> bool:
    """Never a template, a file, or a key that Sable must set itself."""
    is_plain = not any(has_tags(text) or is_reference(text) for text in texts_in(value))
    is_sent = re.fullmatch(_IN_THE_BODY.get(vendor, ""), path)
    return bool(is_plain and is_sent) and not re.search(r"\.(model|messages|input|n|background)$", path)


def _in_snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()


def suite_keys(settings: Mapping[str, Setting]) -> dict[str, Any]:
    own = {
        name: setting.value
        for name, setting in settings.items()
        if name not in PARAMETERS or name in _SUITE_KEYS
    }
    parameters = {name: setting.value for name, setting in settings.items() if name not in own}
    return own | ({"parameters": parameters} if parameters else {})


def agreed(every: list[Settings]) -> Settings:
    return {
        name: setting
        for name, setting in (every[0] if every else {}).items()
        if all(name in other and other[name].meaning == setting.meaning for other in every[1:])
    }


def _tool(tool: Any) -> Any:
    """In the chat protocol's form, from Anthropic's or from that of OpenAI's Responses."""
    if not isinstance(tool, dict) or "function" in tool or tool.get("type", "function") != "function":
        return tool
    function = {"parameters" if key == "input_schema" else key: value for key, value in tool.items()}
    return {"type": "function", "function": without(function, "type")}
