"""Fills in templates. `{{variable}}` needs no engine, and so no process of its own."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evals.suitefiles.data.jinja import has_tags
from evals.suitefiles.promptfoo.javascript import printed
from evals.suitefiles.promptfoo.nunjucks import Logic, NotATemplate, Nunjucks
from evals.suitefiles.promptfoo.report import ConfigReport
from sable.reading.faults import Trail, quoted
from sable.reading.fields import size_bytes

_VARIABLE = re.compile(r"\{\{\s*+(?!(?:true|false|none|null)\b)([^\W\d]\w{0,99}+)\s*+\}\}")
_NEVER_GIVEN = {
    "env": "a template cannot read env, which holds keys; write the value in defaultTest.vars",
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
            try:
                yield literal + printed(values.get(name))
            except ValueError as error:
                raise ValueError(f"the variable {quoted(name)}: {error}") from None
        yield self.literals[-1]


class Renderer:
    """Its methods raise ValueError with the cause. `known` are the variables that some test gives."""

    def __init__(self, report: ConfigReport, known: Collection[str], engine: Nunjucks | None) -> None:
        self._report = report
        self._known = known
        self._engine = engine
        self._compiled: dict[str, Template | Logic] = {}

    def names_in(self, source: str) -> Collection[str]:
        return self._compile(source).variables

    def render(self, source: str, variables: Mapping[str, Any], trail: Trail) -> str:
        if not has_tags(source):
            self._report.spend(len(source))
            return source
        template = self._compile(source)
        for name in template.variables:
            if name not in variables:
                self._note_missing(name, trail, is_printed=isinstance(template, Template))
            elif isinstance(variables[name], Unusable):
                raise ValueError(f"the variable {quoted(name)}: {variables[name].cause}")
        pieces = []
        for piece in template.pieces(variables):
            self._report.spend(size_bytes(piece))
            pieces.append(piece)
        return "".join(pieces)

    def render_variable(self, name: str, variables: Mapping[str, Any], trail: Trail) -> str:
        value: str = variables[name]
        try:
            return self.render(value, variables, trail)
        except NotATemplate:
            self._report.warn(trail, f"the variable {quoted(name)} is no valid template, so it stays text")
            return value

    def _compile(self, source: str) -> Template | Logic:
        if source not in self._compiled:
            parts = _VARIABLE.split(source)
            if not any(map(has_tags, parts[::2])):
                self._compiled[source] = Template(parts[::2], parts[1::2])
            elif self._engine:
                self._compiled[source] = self._engine.compile(source)
            else:
                raise NeedsEngine
        return self._compiled[source]

    def _note_missing(self, name: str, trail: Trail, *, is_printed: bool) -> None:
        if name in _NEVER_GIVEN:
            raise ValueError(_NEVER_GIVEN[name])
        if name not in self._known and is_printed:
            raise ValueError(
                f"the variable {quoted(name)} is undefined; give it in vars, as '' if it is empty"
            )
        if name not in self._known or is_printed:
            self._report.warn(trail, f"gives no variable {quoted(name)}, so it is empty, as in promptfoo")
