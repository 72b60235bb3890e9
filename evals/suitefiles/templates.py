"""The part of promptfoo's templates that needs no template engine: `{{variable}}`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from evals.scoring.values import as_written
from sable.reading.faults import quoted
from sable.reading.fields import kind_of

_VARIABLE = re.compile(r"\{\{\s*+([^\W\d]\w{0,99}+)\s*+\}\}")
_LOGIC = re.compile(r"\{[{%#]")


@dataclass(frozen=True, slots=True)
class Template:
    literals: list[str]  # one before each variable, and one after the last
    variables: list[str]

    @classmethod
    def parse(cls, source: str) -> "Template":
        if source.startswith("file://"):
            raise ValueError("file:// is supported only for tests; write the text here")
        parts = _VARIABLE.split(source)
        for literal in parts[::2]:
            if logic := _LOGIC.search(literal):
                found = quoted(literal[logic.start() :])
                raise ValueError(f"template logic is not supported, only {{{{variable}}}}; found {found}")
        return cls(parts[::2], parts[1::2])

    def pieces(self, values: Mapping[str, object]) -> Iterator[str]:
        """The finished text bit by bit, so that the caller can stop once it grows too large."""
        for literal, name in zip(self.literals, self.variables, strict=False):
            yield literal + _variable(name, values.get(name))
        yield self.literals[-1]


def _variable(name: str, value: object) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"the variable {quoted(name)} is {kind_of(value)}; only text is supported")
    try:
        content = as_written(value)
    except ValueError as error:
        cause = error if value else "is undefined"
        raise ValueError(f"the variable {quoted(name)} {cause}") from None
    if content.startswith("file://"):
        raise ValueError(f"the variable {quoted(name)} loads a file (file://), which is not supported")
    if "{{" in content and _VARIABLE.search(content):
        raise ValueError(f"the variable {quoted(name)} holds a template of its own, which is not supported")
    return content
