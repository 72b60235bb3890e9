"""Assertions as tables and promptfoo spell them: other type names, comma lists and `type: value` cells."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from evals.scoring.kinds import KINDS, RUBRIC, unknown_type, value_form
from sable.limits import MAX_ASSERTIONS
from sable.reading.faults import quoted
from sable.reading.fields import kind_of
from sable.reading.patterns import PLAIN_WEIGHT

_CONTAINS_ALL = "contains_all"  # no kind of its own: it stands for one `contains` for each item
# The other types may be ordinary words at the start of an answer, as in "Reference: ISO 9001".
_SURE_TYPES = frozenset(
    {"contains", "icontains", "not_contains", "not_icontains", "contains_any", "equals", "starts_with"}
    | {"regex", "not_regex", "min_length", "max_length", "number", "is_json", "rubric"}
    | {"min_words", "max_words", "max_latency_ms", "max_cost_usd"}
)

_PROMPTFOO_ONLY = re.compile(
    r"""answer_relevance | assert_set | bleu | classifier | contains_(html|sql|xml)
    | context_(faithfulness|recall|relevance) | conversation_relevance | cost | eval | factuality
    | finish_reason | fn | g_eval | gleu | guardrails | human | icontains_all
    | is_(html|refusal|sql|xml) | is_valid_\w+_call | latency | levenshtein | max_score | meteor
    | model_graded_\w+ | moderation | perplexity(_score)? | pi | rouge_[lns] | ruby | search_rubric
    | select_best | similar | skill_used | tool_call_f1 | trace_(error_spans|span_count|span_duration)
    | trajectory | webhook | word_count""",
    re.VERBOSE,
)
# Promptfoo writes a threshold after the type, as in "similar(0.8)".
_TYPE_LIKE = re.compile(r"([A-Za-z][A-Za-z0-9_ -]{0,39}?) ?(\([0-9.]{1,20}\))?")
_LIST_ITEM = re.compile(r'\s*+(?:"((?:[^"\\]|\\.|"")*+)"\s*+|([^,"][^,]*+|))(,|\Z)', re.DOTALL)
_ESCAPED = re.compile(r'\\(["\\])|"(")')
_CHECKING_WORD = re.compile(
    r"(?:\w+_)?(?:i?contains?|includes?|excludes?|match(?:es)?|exact|(?:begin|end)s_with)"
)
_AS_TEXT = "to compare with this very text, start the cell with 'equals:'"


def spelled(name: str) -> str:
    """A type or column name with its case, hyphens and spaces evened out."""
    return "_".join(name.lower().replace("-", " ").split())


def type_names() -> list[str]:
    return [*KINDS, _CONTAINS_ALL, *(alias for kind in KINDS.values() for alias in kind.also_called)]


def known_type(name: str) -> str | None:
    """The type that `name` means, if it is one of `type_names` in any spelling."""
    name = spelled(name)
    if name in KINDS or name == _CONTAINS_ALL:
        return name
    return next((own for own, kind in KINDS.items() if name in kind.also_called), None)


def _may_be_words(name: str) -> bool:
    return known_type(name) not in (None, _CONTAINS_ALL, *_SURE_TYPES)


def takes_a_list(type_name: str) -> bool:
    return type_name == _CONTAINS_ALL or value_form(type_name).is_list


def type_named(name: str) -> str:
    if known := known_type(name):
        return known
    raise ValueError(_unsupported(name) if is_promptfoo_only(spelled(name)) else unknown_type(name))


def expand(type_name: str, value: Any) -> list[dict[str, Any]]:
    """The assertions, as documents, that a known type stands for."""
    if takes_a_list(type_name) and isinstance(value, str):
        value = comma_list(value)
    if type_name != _CONTAINS_ALL:
        return [{"type": type_name, "value": value}]
    if not isinstance(value, list) or not value:
        raise ValueError(f"contains-all needs a list of texts, found {kind_of(value or None)}")
    if len(value) > MAX_ASSERTIONS:
        raise ValueError(f"makes {len(value):,} assertions; the limit is {MAX_ASSERTIONS} a task")
    return [{"type": "contains", "value": item} for item in value]


def comma_list(written: str) -> list[str]:
    items: list[str] = []
    position = 0
    while match := _LIST_ITEM.match(written, position):
        in_quotes, bare, comma = match.groups()
        if in_quotes is not None:
            items.append(_ESCAPED.sub(r"\1\2", in_quotes))
        elif bare:
            items.append(bare.strip())
        if not comma:
            return items
        position = match.end()
    raise ValueError("an item that opens with a double quote must close with one, before the next comma")


def split_expected(cell: str, warn: Callable[[str], None]) -> tuple[str, str]:
    """The type and value of an `__expected` cell."""
    cell = cell.strip()
    if cell.startswith("file://"):
        raise ValueError(f"an assertion cannot come from a file; {_AS_TEXT}")
    head, colon, value = cell.partition(":")
    match = _TYPE_LIKE.fullmatch(head.rstrip())
    if not match:
        return "equals", cell
    name = spelled(match[1])
    # With no colon, "python" or "is json" is more likely an answer, while "is-json" is surely a type.
    is_bare = not colon and "-" not in head and "_" not in head
    # So are "Tool call: none" and "choice: red wine".
    is_prose = (
        _may_be_words(name)
        and not (colon and re.search("[-_]", head))
        and (match[1] != name or _cannot_take(name, value.strip()))
    )
    if is_bare or is_prose:
        if known_type(name) or is_promptfoo_only(name):
            warn(f"{quoted(cell)} is read as the expected answer, not as a type; {_AS_TEXT}")
        return "equals", cell
    if type_name := _cell_type(match[1], has_threshold=bool(match[2])):
        return type_name, value.strip()
    if colon and (meant := _similar_type(name)):
        raise ValueError(f"{unknown_type(match[1])}. Did you mean {meant}? Or, {_AS_TEXT}")
    if colon and head.islower() and _CHECKING_WORD.fullmatch(name):
        raise ValueError(f"{unknown_type(match[1])}. Or, {_AS_TEXT}")
    if colon and " " not in match[1] and not value.startswith("//"):
        warn(f"{quoted(match[1])} is not a type, so the whole cell is the expected answer; {_AS_TEXT}")
    return "equals", cell


def split_answer(cell: str) -> tuple[str | None, str]:
    """The type that a cell of an `answer` column names, if any, and the rest of the cell."""
    cell = cell.strip()
    head, colon, rest = (part.strip() for part in cell.partition(":"))
    if rest and head != "answer" and spelled(head) in ("answer", "final_answer") and "_" not in head:
        return None, rest
    # People write "Cost: $5" and "Grade: A" as answers, and "e-mail" is no type either.
    is_type = known_type(head) in (_CONTAINS_ALL, *_SURE_TYPES) and spelled(head) != "number"
    if is_type or (head.islower() and (colon or known_type(head))):
        kind, value = split_expected(cell, lambda doubt: None)
        if (kind, value) != ("equals", cell):
            return kind, value
    return None, cell


def _cannot_take(type_name: str, value: str) -> bool:
    form = value_form(type_name)
    try:
        steps = form.compilation
        # A heavy value is no prose, and only the validator has a budget to compile it in.
        if not (steps and steps.weigh(steps.spell(value)) > PLAIN_WEIGHT):
            form.read([value] if form.is_list else value)
    except ValueError:
        return not value.startswith("{")  # that is surely meant as the type's value, so its fault is reported
    return False


def _cell_type(written: str, *, has_threshold: bool) -> str | None:
    name = spelled(written)
    if is_promptfoo_only(name):
        raise ValueError(f"{_unsupported(written)}. Or, {_AS_TEXT}")
    if name in ("grade", "number") and written != name:  # "Grade: A" reads as an answer
        raise ValueError(
            f"{quoted(written)} could be a type or text; write the type in lower case or, {_AS_TEXT}"
        )
    type_name = RUBRIC if name == "grade" else known_type(name)  # promptfoo's older word for a rubric
    if type_name and has_threshold:
        raise ValueError("a threshold is not supported: an assertion passes or fails")
    return type_name


def is_promptfoo_only(name: str) -> bool:
    positive = name.partition(":")[0].removeprefix("not_")
    return not known_type(name) and bool(known_type(positive) or _PROMPTFOO_ONLY.fullmatch(positive))


def _unsupported(name: str) -> str:
    return f"the promptfoo type {quoted(name)} is not supported; the types are {', '.join(KINDS)}"


@lru_cache(maxsize=256)
def _similar_type(name: str) -> str | None:
    # "Choices: a, b" and "Not equal: 3 and 4" are answers.
    unlike_prose = [known for known in type_names() if not _may_be_words(known)]
    return next(iter(get_close_matches(name, unlike_prose, n=1, cutoff=0.8)), None)
