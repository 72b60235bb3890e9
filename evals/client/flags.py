"""The flags of `sable eval`, declared and checked."""

import os
import re
from argparse import ArgumentParser
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from catalogue.files import MAX_CONCURRENCY, check_model_id, check_omit
from evals.client.gates import Gates
from evals.suitefiles import EXTENSIONS
from sable.errors import InvalidInput
from sable.limits import MAX_SAMPLES
from sable.management.flags import Overridable
from sable.reading.fields import display_name, micro_usd, whole_number

T = TypeVar("T")


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help=f"{', '.join(EXTENSIONS)}, or a promptfoo config"
    )
    add = parser.add_argument_group("models").add_argument
    add("--model", action="append", metavar="M", help="such as openai:gpt-4o-mini; repeat it to compare")
    add_calling_flags(add)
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
    add("--show-output", action="store_true", help="print what the models answered")
    add("--junit", type=Path, metavar="F", help="write JUnit XML to this file")


def add_calling_flags(add: Callable[..., object]) -> None:
    """Those that `sable rerun` has too."""
    add("--base-url", metavar="URL", help="an OpenAI-compatible address, such as http://127.0.0.1:8001/v1")
    add("--api-key-env", metavar="NAME", help="the variable that holds the key for --base-url")
    add("--judge", metavar="M", help="grades rubrics and references; by default SABLE_JUDGE")
    add("--concurrency", action=Overridable, metavar="N", help="calls in flight, with no server")
    add("--omit", action="append", metavar="NAME", help="a parameter that the models refuse, with no server")
    add("--max-cost-usd", action=Overridable, metavar="N", help="the most that the whole command may spend")


@dataclass(frozen=True, slots=True)
class Flags:
    """Those that need checking. The others are read as they were given."""

    models: list[str]
    key_variable: str | None
    judge: str | None
    concurrency: int | None
    omit: list[str]
    max_cost_micro_usd: int | None
    tags: list[str]
    limit: int | None
    samples: int | None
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
            key_variable=one("api_key_env", _variable_name),
            judge=one("judge", check_model_id),
            concurrency=one("concurrency", whole_number(1, MAX_CONCURRENCY)),
            omit=each("omit", check_omit),
            max_cost_micro_usd=one("max_cost_usd", micro_usd),
            tags=each("tag", str),
            limit=one("limit", whole_number(1, 1_000_000_000)),
            samples=one("samples", whole_number(1, MAX_SAMPLES)),
            label=one("label", display_name),
            baseline=one("baseline", _reference),
            gates=Gates.from_flags(options),
        )


def checked_flag(name: str, value: object, check: Callable[[Any], T]) -> T:
    try:
        return check(value)
    except ValueError as error:
        raise InvalidInput.at(f"--{name.replace('_', '-')}", str(error)) from None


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
