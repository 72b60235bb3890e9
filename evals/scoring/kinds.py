"""The kinds of assertion. Files, forms, the API and its schema, and every scorer follow this one table."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evals.scoring import values
from evals.scoring.choices import gives_choice
from evals.scoring.json_text import is_json
from evals.scoring.numbers import gives_number
from evals.scoring.values import ValueForm
from sable import patterns
from sable.reading.fields import shown

RUBRIC = "rubric"

Check = Callable[[str, Any], bool]  # takes the answer and the assertion's value


@dataclass(frozen=True, slots=True)
class AssertionKind:
    value: ValueForm
    passes: Check | None  # None for the rubric alone, which the judge decides
    also_called: tuple[str, ...] = ()  # in tables and promptfoo configs


def _has_any_in_any_case(answer: str, texts: tuple[str, ...]) -> bool:
    folded = answer.casefold()
    return any(text.casefold() in folded for text in texts)


KINDS: dict[str, AssertionKind] = {
    "contains": AssertionKind(values.TEXT, lambda answer, text: text in answer),
    "icontains": AssertionKind(values.TEXT, lambda answer, text: text.casefold() in answer.casefold()),
    "not_contains": AssertionKind(values.TEXT, lambda answer, text: text not in answer),
    "equals": AssertionKind(values.TEXT_OR_EMPTY, lambda answer, text: answer == text),
    "regex": AssertionKind(values.PATTERN, lambda answer, pattern: patterns.found(pattern, answer)),
    "min_length": AssertionKind(values.LENGTH, lambda answer, length: len(answer) >= length),
    "not_icontains": AssertionKind(
        values.TEXT, lambda answer, text: text.casefold() not in answer.casefold()
    ),
    "not_regex": AssertionKind(values.PATTERN, lambda answer, pattern: not patterns.found(pattern, answer)),
    "starts_with": AssertionKind(values.TEXT, lambda answer, text: answer.startswith(text)),
    "max_length": AssertionKind(values.LENGTH, lambda answer, length: len(answer) <= length),
    "contains_any": AssertionKind(values.TEXTS, lambda answer, texts: any(text in answer for text in texts)),
    "number": AssertionKind(values.NUMBER, gives_number),
    "is_json": AssertionKind(values.nothing("is_json"), is_json),
    "choice": AssertionKind(values.LETTER, gives_choice),
    "not_equals": AssertionKind(values.TEXT_OR_EMPTY, lambda answer, text: answer != text),
    "icontains_any": AssertionKind(values.TEXTS, _has_any_in_any_case),
    RUBRIC: AssertionKind(values.INSTRUCTIONS, None, also_called=("llm_rubric",)),
}


def value_form(name: str) -> ValueForm:
    """A name that is not in the table, as on a damaged page or from a newer server, counts as plain text."""
    return KINDS[name].value if name in KINDS else values.TEXT


def unknown_type(name: object) -> str:
    return f"unknown type {shown(name)}; the types are {', '.join(KINDS)}"
