"""Fills in templates. `{{variable}}` needs no engine, and so no process of its own."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evals.suitefiles.data.jinja import has_tags
from evals.suitefiles.promptfoo.filters import undefined
from evals.suitefiles.promptfoo.javascript import printed
from evals.suitefiles.promptfoo.nunjucks import Logic, Nunjucks
from evals.suitefiles.promptfoo.report import ConfigReport
from sable.reading.faults import quoted
from sable.reading.fields import size_bytes

PLAIN_TAG = re.compile(r"\{\{\s*+(?!(?:true|false|none|null)\b)([^\W\d]\w{0,99}+)\s*+\}\}")
_NEVER_GIVEN = {
    "env": "a case is stored, so it cannot read env, which holds keys; write the value in defaultTest.vars",
    "_conversation": "_conversation is not supported: cases are independent, so write the earlier turns out",
}


class NeedsEngine(Exception):
    """The config has template logic, which runs only in a confined process."""


@dataclass(frozen=True, slots=True)
class Unusable:
    """A variable that cannot be given. It is a fault only if a template uses it."""

    cause: str


@dataclass(frozen=True, slots=True)
class Template:
    literals: list[str]  # one before each variable, and one after the last
    variables: list[str]

    def pieces(self, values: Mapping[str, object]) -> Iterator[str]:
        """The finished text bit by bit, so that the caller can stop once it grows too large."""
        for literal, name in zip(self.literals, self.variables, strict=False):
            if name not in values:
                undefined(name)
            try:
                yield literal + printed(values[name])
            except ValueError as error:
                raise ValueError(f"the variable {quoted(name)}: {error}") from None
        yield self.literals[-1]


class Renderer:
    """Its methods raise ValueError with the cause."""

    def __init__(self, report: ConfigReport, engine: Nunjucks | None) -> None:
        self.names: set[str] = set()  # of the variables that its templates have looked for
        self._report = report
        self._engine = engine
        self._compiled: dict[str, Template | Logic] = {}

    def names_in(self, source: str) -> Collection[str]:
        return self._compile(source).variables

    def render(self, source: str, variables: Mapping[str, Any]) -> str:
        if not has_tags(source):
            self._report.spend(len(source))
            return source
        template = self._compile(source)
        self.names.update(template.variables)
        for name in template.variables:
            if name in _NEVER_GIVEN and name not in variables:
                raise ValueError(_NEVER_GIVEN[name])
            if isinstance(variables.get(name), Unusable):
                raise ValueError(f"the variable {quoted(name)}: {variables[name].cause}")
        pieces = []
        for piece in template.pieces(variables):
            self._report.spend(size_bytes(piece))
            pieces.append(piece)
        return "".join(pieces)

    def _compile(self, source: str) -> Template | Logic:
        if source not in self._compiled:
            parts = PLAIN_TAG.split(source)
            if not any(map(has_tags, parts[::2])):
                self._compiled[source] = Template(parts[::2], parts[1::2])
            elif self._engine:
                self._compiled[source] = self._engine.compile(source)
            else:
                raise NeedsEngine
        return self._compiled[source]
