"""How a template uses its fields as operands.

Jinja finds "3" unequal to 3 and "FALSE" true, and repeats a text that is multiplied, all without a word.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evals.suitefiles.data.values import Label, Spelled
from sable.reading.faults import quoted

_NAME = r"(?<![\w.])(?<!\|)(?<!\| )[^\W\d]\w*+"
_OPERAND = rf"""(?:{_NAME}|(?<![\w.])-?[0-9][0-9.]*+|"[^"]{{0,40}}"|'[^']{{0,40}}')"""
_OPERATION = re.compile(
    rf"(?=({_OPERAND}) *+(?:([=!<>]=|[<>+*])|(?:not )?in *+[\[(]) *+({_OPERAND})(?! *+[|.(\[]))"
)
_TESTED = re.compile(rf"\b(?:if|elif|not) ++({_NAME}) *+(?=-?[%}}]}}|\)|(?:else|and|or)\b)")
_COUNTED = re.compile(rf"\[ *+({_NAME}) *+\]|({_NAME}) *+\| *+(?:int|float)\b|({_NAME}) *+- *+[0-9]")
_NUMERAL = re.compile(r"-?[0-9]+(?:\.[0-9]+)?|true|false", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Operands:
    operations: tuple[tuple[str, str, str], ...]
    tested: frozenset[str]
    numbers: frozenset[str]  # the names that are used as only a number can be

    @classmethod
    def of(cls, code: str) -> "Operands":
        operations, tested = tuple(_OPERATION.findall(code)), frozenset(_TESTED.findall(code))
        pairs = [pair for left, _, right in operations for pair in ((left, right), (right, left))]
        numbers = {name for name, other in pairs if other.lstrip("-")[0].isdigit()}
        return cls(operations, tested, tested.union(numbers, map("".join, _COUNTED.findall(code))))

    def check(self, values: Mapping[str, Any]) -> None:
        """Raises ValueError where text that spells a number or a truth value would be taken for one."""
        for name in self.tested:
            if isinstance(value := values.get(name), str) and value.lower() in ("false", "0"):
                raise ValueError(
                    f"{name} is the text {quoted(value)}, which counts as true; compare it with =="
                )
        for left, operator, right in self.operations:
            texts = [_is_text(side, values) for side in (left, right)]
            fields = [side for side in (left, right) if side in values]
            is_ordered = operator not in ("", "==", "!=") and len(fields) == 2
            if fields and None not in texts and (texts[0] != texts[1] or (texts[0] and is_ordered)):
                raise ValueError(
                    f"`{left} {operator or 'in'} {right}` takes text, such as a table's cell, for a number "
                    "or a truth value; add `| float`, `| int` or `| string`, or join texts with ~"
                )


def _is_text(operand: str, values: Mapping[str, Any]) -> bool | None:
    """None unless it is a number or a truth value, or text that spells one."""
    if operand not in values and _NUMERAL.fullmatch(operand):
        return False
    value = operand[1:-1] if operand[0] in "'\"" else values.get(operand)
    if isinstance(value, str | Spelled) and not isinstance(value, Label):
        return True if _NUMERAL.fullmatch(str(value)) else None
    return False if isinstance(value, int | float) else None
