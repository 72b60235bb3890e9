"""Where `assertions/1` differs from later scorers. Published policies name it, so no result may change."""

import re
from decimal import Decimal

_NUMBER = re.compile(r"-?[0-9][0-9,]*(?:\.[0-9]+)?")
KINDS = frozenset(
    {"contains", "icontains", "not_contains", "not_icontains", "contains_any", "equals", "starts_with"}
    | {"regex", "not_regex", "min_length", "max_length", "number", "is_json", "rubric"}
)


def is_number(text: str) -> bool:
    """Whether `text` is a number in the form in which a `number` assertion's value is stored."""
    return _NUMBER.fullmatch(text) is not None


def is_last_number(answer: str, expected: str) -> bool:
    numbers = _NUMBER.findall(answer)
    return bool(numbers) and Decimal(numbers[-1].replace(",", "")) == Decimal(expected.replace(",", ""))


def answer_of(reply: str, *, trim: bool) -> str:
    if reply.startswith("<think>"):
        reply = reply.partition("</think>")[2].lstrip()
    return reply.strip() if trim else reply


def read_verdict(reply: str, finish_reason: str, marker: str) -> bool | None:
    """None unless the reply is whole and gives exactly one verdict, on a line of its own, with the marker."""
    text = answer_of(reply, trim=True)
    verdict = rf"VERDICT[:*` ]+{marker}[:*` ]+(PASS|FAIL)"
    mentioned = {word.upper() for word in re.findall(verdict, text, re.IGNORECASE)}
    stated = re.search(rf"^[*`# ]*{verdict}[*`. \r]*$", text, re.IGNORECASE | re.MULTILINE)
    if finish_reason in ("length", "content_filter") or len(mentioned) != 1 or not stated:
        return None
    return mentioned == {"PASS"}
