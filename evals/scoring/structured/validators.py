"""Validates values within an allowance of steps, so that no schema and answer together can take long.

The library has no such limit. So each subschema is put behind a keyword of ours, which charges for the visit
and fails once the allowance is spent. Steps are counted, never timed; one is at most about a microsecond.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NoReturn

from evals.scoring.structured.decoding import decode_shallow
from evals.scoring.structured.intent import as_meant
from evals.scoring.structured.keywords import BOUNDS
from evals.scoring.structured.patterns import engine_options
from evals.scoring.structured.subschemas import Subschema, looks_back, reference, take_apart
from sable.canonical import compact_json
from sable.limits import KIB, MIB
from sable.reading.fields import size_bytes
from sable.reading.sized_cache import SizedCache

_FREE_STEPS = 100_000
_STEPS_PER_ANSWER_CHAR = 20
_MAX_STEPS = 5_000_000

_CHARS_PER_STEP = 200
_MATCHED_BYTES_PER_STEP = 40  # for each unit of the patterns' width
_FORMAT_WIDTH = 4
_ENTRIES_PER_STEP = 4
_STEPS_PER_DIVISION = 50
_STEPS_PER_HUGE_COMPARISON = 50
_STEPS_PER_SPELLING = 3
_SPELLED_CHARS_PER_STEP = 8

# What a compiled schema can hold, measured and rounded up.
_BYTES_PER_PART, _BYTES_PER_CHAR, _BYTES_PER_PATTERN = 8 * KIB, 40, 256 * KIB
_BYTES_OF_COPIES = 16 * MIB  # for `unevaluated…`

# The library compares huge numbers pair by pair, for minutes. The gate checks these keywords with sets.
_COMPARING = ("const", "enum", "uniqueItems")
_spelling = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


class Reading(Enum):
    OF_AN_ANSWER = auto()
    OF_ARGUMENTS = auto()  # in an assertion, which requires all that it lists unless it says otherwise
    OF_A_TOOL = auto()  # written for a provider, so it means just what it says, and may hold any keyword


@dataclass(slots=True)
class _Allowance:
    steps: int
    gates: Sequence["_Gate"] = ()  # of the schema in use


@dataclass(frozen=True, slots=True)
class Compiled:
    is_valid: Callable[[Any], bool]
    gates: Sequence["_Gate"]


_allowance: ContextVar[_Allowance] = ContextVar("allowance")


def fitting(values: Iterable[Any], stored: str, reading: Reading, answer_chars: int) -> Iterator[int]:
    """The places of the values that fit, until the allowance is spent. With no schema, any value fits."""
    if not stored:
        yield from (place for place, _ in enumerate(values))
        return
    schema = compiled(stored, reading)
    allowance = _Allowance(min(_FREE_STEPS + _STEPS_PER_ANSWER_CHAR * answer_chars, _MAX_STEPS), schema.gates)
    for place, value in enumerate(values):
        _allowance.set(allowance)
        fits = schema.is_valid(value)
        if allowance.steps < 0:  # first, since `not` turns a gate's failure into a pass
            return
        if fits:
            yield place


def _sized_schema(stored: str, reading: Reading) -> tuple[Compiled, int]:
    written = decode_shallow(stored)
    parts = take_apart(written, is_lenient=reading is Reading.OF_A_TOOL)  # finds the faults in it as written
    if reading is not Reading.OF_A_TOOL:
        meant = as_meant(written, requires_listed=reading is Reading.OF_ARGUMENTS)
        parts = parts if meant == written else take_apart(meant)
    shapes = [compact_json(_for_library(part)) for part in parts]
    gates = [_Gate(part, parts, len(shape)) for part, shape in zip(parts, shapes, strict=True)]
    patterns = {pattern for part in parts for pattern in part.patterns}
    library_bytes = (
        _BYTES_PER_PART * len(parts)
        + sum(_BYTES_PER_PATTERN + pattern.size_bytes for pattern in patterns)
        + _BYTES_OF_COPIES * any(map(looks_back, parts))
    )
    is_valid = _validators(f"[{','.join(shapes)}]", library_bytes)
    return Compiled(is_valid, gates), library_bytes + _BYTES_PER_CHAR * len(stored)


def _validator(shapes: str) -> Callable[[Any], bool]:
    from jsonschema_rs import Draft202012Validator

    definitions = {
        str(number): {"if": {"gate": number}, "then": rules, "else": False}
        for number, rules in enumerate(json.loads(shapes))
    }
    own_keywords: dict[str, Any] = {"gate": _GateAt}
    return Draft202012Validator(
        {"$defs": definitions, **reference(0)},
        keywords=own_keywords,
        validate_formats=True,
        pattern_options=engine_options(),
        retriever=_refuse_to_fetch,
    ).is_valid


# A suite's schemas often differ only in a const or an enum. Gates check those, so one validator serves them.
_validators = SizedCache(
    lambda shapes, size: (_validator(shapes), size + _BYTES_PER_CHAR * len(shapes)), 64 * MIB
)
compiled = SizedCache(_sized_schema, 256 * MIB)  # raises ValueError for a schema that is refused


def _refuse_to_fetch(address: str) -> NoReturn:
    raise ValueError("nothing is fetched")


def _for_library(part: Subschema) -> dict[str, Any]:
    return {keyword: value for keyword, value in part.rules.items() if keyword not in _COMPARING}


class _GateAt:
    def __init__(self, _parent: object, number: int, _path: object) -> None:
        self._number = number

    def validate(self, value: Any) -> None:
        allowance = _allowance.get()
        allowance.gates[self._number].validate(value, allowance)


def _is_huge(number: float) -> bool:
    return not (1e-15 < abs(number) < 1e15 or number == 0)


def _identity(value: Any, allowance: _Allowance) -> str | tuple[str]:
    """Equal for values that JSON Schema holds equal, which `True` and `1` are not."""
    if type(value) is str:
        allowance.steps -= len(value) // _CHARS_PER_STEP
        return value
    spelled = _spelling(value)
    allowance.steps -= _STEPS_PER_SPELLING + len(spelled) // _SPELLED_CHARS_PER_STEP
    return (spelled,)


def _choices(part: Subschema) -> list[set[str | tuple[str]]]:
    lists = [part.rules["enum"]] if "enum" in part.rules else []
    lists += [[part.rules["const"]]] if "const" in part.rules else []
    return [{_identity(value, _Allowance(0)) for value in values} for values in lists]


class _Gate:
    """The library calls `validate` before each visit to a subschema, and takes any exception as a failure."""

    def __init__(self, part: Subschema, parts: list[Subschema], size_chars: int) -> None:
        rules = part.rules
        self.steps = 1 + size_chars // _CHARS_PER_STEP
        self.width = sum(each.width for each in part.patterns) + _FORMAT_WIDTH * ("format" in rules)
        self.key_steps = len(rules.get("patternProperties", ()))
        bounds = [rules[keyword] for keyword in BOUNDS if keyword in rules]
        self.number_steps = _STEPS_PER_DIVISION * ("multipleOf" in rules)
        self.number_steps += _STEPS_PER_HUGE_COMPARISON * any(map(_is_huge, bounds))
        self.wants_unique = rules.get("uniqueItems", False)
        self.choices = _choices(part)
        # Checked before the library goes into any property. Otherwise a recursive union tries every one of
        # its kinds at every level, and a right answer would spend its allowance.
        self.tags = [
            (name, choices) for name, number in part.properties.items() for choices in _choices(parts[number])
        ]

    def validate(self, value: Any, allowance: _Allowance) -> None:
        if allowance.steps >= 0:
            allowance.steps -= self.steps + self._steps_for(value)
        if allowance.steps < 0:
            raise ValueError("the allowance is spent")
        for choices in self.choices:
            if _identity(value, allowance) not in choices:
                raise ValueError("not one of the choices")
        for name, choices in self.tags if type(value) is dict else ():
            if name in value and _identity(value[name], allowance) not in choices:
                raise ValueError("of another kind")
        if (
            self.wants_unique
            and type(value) is list
            and len({_identity(item, allowance) for item in value}) < len(value)
        ):
            raise ValueError("an item is repeated")

    def _steps_for(self, value: Any) -> int:
        kind = type(value)
        if kind is str:
            return self._steps_for_text(value)
        if kind is dict:
            entries = len(value) * (1 + self.key_steps)
            return self._steps_for_text("".join(value)) + entries // _ENTRIES_PER_STEP
        if kind is list:
            return len(value) // _ENTRIES_PER_STEP
        if kind in (int, float):
            return self.number_steps + _STEPS_PER_HUGE_COMPARISON * _is_huge(value)
        return 0

    def _steps_for_text(self, text: str) -> int:
        matching = self.width and size_bytes(text) * self.width // _MATCHED_BYTES_PER_STEP
        return len(text) // _CHARS_PER_STEP + matching
