"""A provider's `config` and `env`, as a suite's settings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evals.content import OPTIONS
from evals.suitefiles.data.jinja import has_tags
from evals.suitefiles.options import PARAMETERS
from evals.suitefiles.promptfoo.files import Folder, is_reference
from evals.suitefiles.promptfoo.javascript import stringified, texts_in, typed
from evals.suitefiles.settings import check_settings
from sable.reading.faults import Report, Trail
from sable.reading.fields import Bare, Fields, is_given, kind_of, without
from sable.reading.terms import current_terms

USE_FLAGS = "run it with --model M --base-url URL"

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
# They change neither the request nor the answer that is scored.
_WITHOUT_EFFECT = re.compile(
    r"show_thinking|include_reasoning|reasoning_format|stream(ing)?|store|metadata|keep_alive"
    r"|max_retries|timeout(_ms)?|api_key_required|api_version|anthropic_version|organization|region"
)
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

    def read(self, trail: Trail, config: Any, *, only_known: bool = False) -> Settings:
        """`only_known` is for a provider that is judged as a whole."""
        settings, only_known = {}, only_known or self.asks_no_model
        for place, key, value in self._entries(trail, config):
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
            else:
                self._object_to(place, key, "is not a setting that Sable can send", "remove it")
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

    def _entries(self, trail: Trail, config: Any) -> Iterator[tuple[Trail, str, Any]]:
        try:
            config = self._folder.loaded(config) if is_reference(config) else config
            if is_given(config) and not isinstance(config, dict):
                raise ValueError(f"expected a mapping of settings, found {kind_of(config)}")
        except ValueError as error:
            self.report.add(trail, f"{error}; write the settings here")
            return
        for written, value in config.items() if is_given(config) else ():
            place, key = (*trail, written), re.sub(r"(?<=[a-z])(?=[A-Z])", "_", written).lower()
            if key in _GROUPS and isinstance(value, dict):
                yield from self._entries(place, value)
            elif key == "reasoning" and isinstance(value, dict) and value.keys() <= {"effort", "summary"}:
                yield from self._entries(place, {"reasoning_effort": value.get("effort")})
            elif key == "response_mime_type" and value == "application/json":
                yield place, "response_format", {"type": "json_object"}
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
