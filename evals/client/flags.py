"""The flags of `sable eval`, declared and checked."""

import os
import re
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from catalogue.quirks import SABLES_OWN
from catalogue.values import MAX_CONCURRENCY, check_header, check_model_id, check_omit, check_temperature
from evals.client.gates import Gates
from evals.content import OPTIONS
from evals.suitefiles import EXTENSIONS
from sable.errors import InvalidInput
from sable.limits import MAX_COMPLETION_TOKENS, MAX_SAMPLES
from sable.management.flags import Overridable
from sable.reading.fields import display_name, micro_usd, whole_number
from sable.reading.json_values import structure

T = TypeVar("T")
_LONGEST_TIMEOUT_S = 6 * 3600  # a run lasts a day at most, and a call may be sent twice
_SETTINGS: tuple[tuple[str, Callable[[Any], Any]], ...] = (
    ("samples", whole_number(1, MAX_SAMPLES)),
    ("max_tokens", whole_number(1, MAX_COMPLETION_TOKENS)),
    ("temperature", check_temperature),
)
# Sable signs or checks these, so only the suite and its flags may set them.
_NOT_EXTRA = (*SABLES_OWN, "system", "instructions", "temperature", *OPTIONS)


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help=f"{', '.join(EXTENSIONS)}, or a promptfoo config"
    )
    add = parser.add_argument_group("models").add_argument
    add("--model", action="append", metavar="M", help="such as openai:gpt-6-luna; repeat it to compare")
    add_calling_flags(add)
    add("--max-tokens", action=Overridable, metavar="N", help="the token limit, in place of the file's")
    add("--temperature", action=Overridable, metavar="T", help="in place of the file's; null sends none")
    add("--extra-body", metavar="JSON", help="more keys for each request's body, with no server")
    add = parser.add_argument_group("your own code, with no server").add_argument
    add("--target", action="append", metavar="T", help="test app.py:answer, package.module:answer or a URL")
    add("--allow-code", action="store_true", help="run the checks and targets that FILE names, as you")
    add("--python", metavar="PATH", help="the interpreter for them; by default the python on PATH")
    add = parser.add_argument_group("cases").add_argument
    add(
        "--recipe",
        metavar="NAME_OR_FILE",
        help="read FILE, a folder or a glob as its data; see `sable recipe`",
    )
    add("--tag", action="append", metavar="T", help="only the cases with this tag; repeat it for more")
    add("--limit", action=Overridable, metavar="N", help="only the first N cases")
    add("--samples", action=Overridable, metavar="N", help="ask each case N times")
    add("--allow-unchecked", action="store_true", help="also run cases with no assertions, to be read")
    add(
        "--resume",
        action="store_true",
        help="keep the verdicts of this command's last runs, and ask the rest",
    )
    add("--dry-run", action="store_true", help="show the cases and the most they can cost, and call nothing")
    add = parser.add_argument_group("gates").add_argument
    add("--min-pass-rate", action=Overridable, metavar="R", help="fail below this share, such as 0.8")
    add("--label", metavar="L", help="name these runs, such as main, for a later --baseline")
    add("--baseline", metavar="REF", help="fail on a drop from a --json file, run id or label")
    add(
        "--allow-drop",
        action=Overridable,
        metavar="POINTS",
        help="let --baseline pass a drop of this size; or write chance",
    )
    add("--fail-on-regression", action="store_true", help="fail on a drop from the last accepted run")
    add = parser.add_argument_group("output").add_argument
    add("--report", type=Path, metavar="F.html", help="write one page with every answer")
    add("--answers", type=Path, metavar="F.jsonl", help="keep each answer there, and reuse those that it has")
    add("--show-output", action="store_true", help="print what the models answered")
    add("--junit", type=Path, metavar="F", help="write JUnit XML to this file")


def add_calling_flags(add: Callable[..., object]) -> None:
    """Those that `sable rerun` has too."""
    add("--base-url", metavar="URL", help="an OpenAI-compatible address, such as http://127.0.0.1:8001/v1")
    add("--api-key-env", metavar="NAME", help="the variable that holds the key for --base-url")
    add("--judge", metavar="M", help="grades rubrics and references; by default SABLE_JUDGE")
    add("--judge-max-tokens", action=Overridable, metavar="N", help="its token limit, with no server")
    add("--concurrency", action=Overridable, metavar="N", help="the most calls in flight, with no server")
    add("--timeout", action=Overridable, metavar="S", help="the longest wait for one call, with no server")
    add("--header", action="append", metavar="'NAME: VALUE'", help="sent with each call, with no server")
    add("--omit", action="append", metavar="NAME", help="a parameter that the models refuse, with no server")
    add("--max-cost-usd", action=Overridable, metavar="N", help="the most that the whole command may spend")


@dataclass(frozen=True, slots=True)
class Flags:
    """Those that need checking. The others are read as they were given."""

    models: list[str]
    targets: list[str] = field(repr=False)
    key_variable: str | None
    judge: str | None
    judge_max_tokens: int | None
    concurrency: int | None
    timeout_s: int | None
    headers: dict[str, str] = field(repr=False)
    extra_body: dict[str, Any]
    omit: list[str]
    max_cost_micro_usd: int | None
    tags: list[str]
    limit: int | None
    settings: dict[str, Any]  # those that stand in for the file's
    label: str | None
    baseline: str | None
    gates: Gates

    @classmethod
    def checked(cls, options: Mapping[str, Any]) -> "Flags":
        def one(name: str, check: Callable[[Any], T]) -> T | None:
            return None if options.get(name) is None else checked_flag(name, options[name], check)

        def each(name: str, check: Callable[[Any], T]) -> list[T]:
            return list(dict.fromkeys(checked_flag(name, value, check) for value in options.get(name) or ()))

        if options.get("api_key_env") is not None and options.get("base_url") is None:
            raise InvalidInput.at("--api-key-env", "names the key for --base-url, so give that too")
        return cls(
            models=each("model", check_model_id),
            targets=each("target", str.strip),
            key_variable=one("api_key_env", _variable_name),
            judge=one("judge", check_model_id),
            judge_max_tokens=one("judge_max_tokens", whole_number(1, MAX_COMPLETION_TOKENS)),
            concurrency=one("concurrency", whole_number(1, MAX_CONCURRENCY)),
            timeout_s=one("timeout", whole_number(1, _LONGEST_TIMEOUT_S)),
            headers=_distinct(each("header", _header)),
            extra_body=one("extra_body", _extra_body) or {},
            omit=each("omit", check_omit),
            max_cost_micro_usd=one("max_cost_usd", micro_usd),
            tags=each("tag", str),
            limit=one("limit", whole_number(1, 1_000_000_000)),
            settings={name: one(name, check) for name, check in _SETTINGS if options.get(name) is not None},
            label=one("label", display_name),
            baseline=one("baseline", _reference),
            gates=Gates.from_flags(options),
        )


def checked_flag(name: str, value: object, check: Callable[[Any], T]) -> T:
    try:
        return check(value)
    except ValueError as error:
        raise InvalidInput.at(f"--{name.replace('_', '-')}", str(error)) from None


def _header(text: str) -> tuple[str, str]:
    """A refusal never repeats the text, which may hold a key."""
    name, colon, value = text.partition(":")
    if not colon:
        raise ValueError("write a name, a colon and a value, as in 'X-Team: search'")
    return check_header(name, value)


def _distinct(headers: list[tuple[str, str]]) -> dict[str, str]:
    if len({name.lower() for name, _ in headers}) < len(headers):
        raise InvalidInput.at("--header", "one name has two values; join them with a comma, or remove one")
    return dict(headers)


def _extra_body(text: str) -> dict[str, Any]:
    if not isinstance(body := structure(text), dict):
        raise ValueError('expected a JSON object, such as {"top_k": 20}')
    if taken := [key for key in body if key in _NOT_EXTRA]:
        raise ValueError(f"cannot set {taken[0]}, which comes from the suite file or has a flag of its own")
    return body


def _variable_name(text: str) -> str:
    """A refusal never repeats the text, which may be the key itself."""
    if not (re.fullmatch("[A-Z_][A-Z0-9_]*", text) or text in os.environ):
        raise ValueError(
            "write the name of a variable that is set, such as PROXY_KEY, and not the key itself"
        )
    return text


def _reference(text: str) -> str:
    """An unset variable in a CI job gives an empty one, which must not switch the gate off."""
    if not text.strip():
        raise ValueError("is blank; give a file saved from --json, a run's id or a label")
    if not text.isprintable():
        raise ValueError("must be one line of printable text")
    return text.strip()
