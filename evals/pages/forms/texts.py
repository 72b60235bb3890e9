"""From stored values to the text of a field, and back."""

from typing import Any

from sable.errors import Fault
from sable.reading.fields import kind_of, plain_line_ends
from sable.reading.json_values import structure

_VERBS = ("is ", "has ", "holds ", "must ", "needs ", "expects ")
_SUBJECTS = {"content": "text", "messages": "conversation", "tool_call_id": "call id"}


def typed_text(sent: str, shown: str = "") -> str:
    """Text that was left alone keeps the line ends that it had, which no form can carry."""
    text = plain_line_ends(sent)
    return shown if text == plain_line_ends(shown) else text


def one_line(text: str | None) -> str:
    """As a browser would send it back from a field of one line."""
    return plain_line_ends(text or "").replace("\n", "")


def schema_in(text: str) -> dict[str, Any] | None:
    """None if the text is blank. Raises ValueError with the cause."""
    schema = structure(text)
    if not isinstance(schema, dict | None):
        raise ValueError(f'expected a JSON Schema such as {{"type": "object"}}, found {kind_of(schema)}')
    return schema


def with_value(mapping: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    """Its other keys keep their order. None takes the key out."""
    return {name: item for name, item in (mapping | {key: value}).items() if name != key or item is not None}


def sentence(fault: Fault, whole: str = "case") -> str:
    """The validator's causes follow a place, which a form shows by where it puts them."""
    if fault.cause.startswith(_VERBS):
        key = whole if fault.place.endswith("]") else fault.place.rpartition(".")[2]
        return f"The {_SUBJECTS.get(key, key)} {fault.cause}."
    return f"{fault.cause[0].upper()}{fault.cause[1:]}."
