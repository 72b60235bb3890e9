"""Runs Nunjucks templates on MiniJinja. The two look alike, but Nunjucks has JavaScript's rules.

So each tag is rewritten to keep those rules, and what could still come out otherwise is refused.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evals.suitefiles.data.jinja import new_environment
from evals.suitefiles.promptfoo.filters import FILTERS, HELPERS, SHARED_FILTERS, for_engine
from evals.suitefiles.promptfoo.javascript import printed
from sable.reading.faults import label, quoted

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_PIECE = re.compile(
    rf"""\{{%-?\s*raw\s*-?%\}}.*?\{{%-?\s*endraw\s*-?%\}} | \{{\#.*?\#\}}
    | (?P<opening>\{{[{{%]-?) (?P<code>(?>{_STRING}|.)*?) (?P<closing>-?[%}}]\}})""",
    re.VERBOSE | re.DOTALL,
)
_TAGS = ("if", "elif", "else", "endif", "for", "endfor", "set", "endset", "macro", "endmacro")
_TESTS = ("defined", "undefined", "string", "number", "odd", "even", "divisibleby", "mapping")
_LOOP = re.compile(r"\s*for\s+(\w+)((?:\s*,\s*\w+)*)\s+in\b(.*)", re.DOTALL)
_SET = re.compile(r"\s*set\s+(\w+)")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\belseif\b", "elif"),
        (r"(?<![.\w])null\b", "none"),
        (r"(?<![=!])([=!]=)\s*none\b", r"|js_nothing \1 true"),  # an undefined variable equals null
        (r"\.length\b", "|js_length"),
        # Text counts as a number beside one, and every cell of a table is text.
        (r"(?<![=!<>])(==|!=|<=?|>=?)(?=\s*-?\d)", r"|js_number \1"),
        (r"\*\s*+([^\W\d][\w.]*+)(?![\[(])", r"* \1|js_number"),
        (r"\*+", r"|js_number \g<0>"),
        (r"([=!]=)=", r"\1"),
        (r"~\s*+([^\W\d][\w.]*+)(?![\[(])", r"~ \1|string"),  # or true would be joined as True
        (r"~", "|string ~"),
    )
]


class NotATemplate(ValueError):
    """Its braces make no sense as tags, as in JSX's style={{color: 1}}."""


@dataclass(frozen=True, slots=True)
class Logic:
    environment: Any
    name: str
    variables: list[str]

    def pieces(self, values: Mapping[str, object]) -> Iterator[str]:
        context = {name: for_engine(values[name]) for name in self.variables if name in values}
        try:
            yield self.environment.render_template(self.name, **context)
        except MemoryError:
            raise
        except Exception as error:  # a filter's own error comes through as it is
            if getattr(error, "kind", "") == "OutOfFuel":
                raise ValueError("the template takes too many steps for one test") from None
            raise ValueError(f"the template fails: {_detail(error)}") from None


class Nunjucks:
    """Only for a confined process, since a template can take any amount of memory or time."""

    def __init__(self) -> None:
        self._environment = new_environment(
            undefined_behavior="chainable", finalizer=printed, filters=FILTERS | HELPERS, pycompat=False
        )
        self._count = 0

    def compile(self, source: str) -> Logic:
        from minijinja import TemplateError

        self._count += 1
        name = f"text {self._count}"
        try:
            self._environment.add_template(name, _Translation().of(source))
        except TemplateError as error:
            advice = "to send braces as text, put them between {% raw %} and {% endraw %}"
            raise NotATemplate(f"not a valid template: {_detail(error)}; {advice}") from None
        variables = self._environment.undeclared_variables_in_template(name) - {"range", "loop"}
        return Logic(self._environment, name, sorted(variables))


class _Translation:
    def __init__(self) -> None:
        self._set_by_level: list[set[str]] = [set()]  # the template's own, then each open loop's

    def of(self, source: str) -> str:
        return _PIECE.sub(self._piece, source)

    def _piece(self, piece: re.Match[str]) -> str:
        if not piece["opening"]:
            return piece[0]
        parts = re.split(f"({_STRING})", piece["code"], flags=re.DOTALL)
        _check_expression(" '' ".join(parts[::2]))
        code = "".join(part if index % 2 else _rewritten(part) for index, part in enumerate(parts))
        if "%" in piece["opening"]:
            code = self._statement(code)
        return f"{piece['opening']} {code} {piece['closing']}"

    def _statement(self, code: str) -> str:
        tag = re.split(r"\W", code.strip())[0]
        if tag not in _TAGS:
            raise ValueError(f"the tag {quoted(tag)} is not supported; write the text out, or use if and for")
        if loop := _LOOP.match(code):
            self._set_by_level.append(set())
            return f"for {loop[1]}{loop[2]} in ({loop[3]})|{'js_pairs' if loop[2] else 'js_items'}"
        if tag == "endfor" and len(self._set_by_level) > 1:
            self._set_by_level.pop()
        if assigned := _SET.match(code):
            # Nunjucks would change the outer variable, where MiniJinja makes a new one for each turn.
            if any(assigned[1] in names for names in self._set_by_level[:-1]):
                raise ValueError(f"a loop cannot set {quoted(assigned[1])} again; give its value in vars")
            self._set_by_level[-1].add(assigned[1])
        return code


def _check_expression(code: str) -> None:
    if method := re.search(r"\.\s*(\w+)\s*\(", code):
        raise ValueError(f"the JavaScript method {quoted(method[1])} is not supported; use a filter")
    if re.search(r"[\w\])]\[\s*-", code):
        raise ValueError("a negative index finds nothing in promptfoo; use | last")
    for name in re.findall(r"\|\s*(\w+)", code):
        if name not in FILTERS and name not in SHARED_FILTERS:
            raise ValueError(f"the filter {quoted(name)} is not supported; use one of {', '.join(FILTERS)}")
    for name in re.findall(r"\bis\s+(?:not\s+)?+(\w+)", code):
        if name not in _TESTS:
            raise ValueError(f"the test {quoted(name)} is not supported; use one of {', '.join(_TESTS)}")


def _rewritten(code: str) -> str:
    for pattern, replacement in _REWRITES:
        code = pattern.sub(replacement, code)
    return code


def _detail(error: Exception) -> str:
    detail = str(getattr(error, "detail", None) or error)
    return detail[:200] if detail.isprintable() else label(detail)
