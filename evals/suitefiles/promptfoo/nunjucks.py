"""Runs Nunjucks templates on MiniJinja. The two look alike, but Nunjucks has JavaScript's rules.

So each tag is rewritten to keep those rules, and what could still come out otherwise is refused.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evals.suitefiles.data.jinja import new_environment
from evals.suitefiles.promptfoo.filters import FILTERS, HELPERS, SHARED_FILTERS, for_engine, undefined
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
_TOKEN = re.compile(rf"{_STRING}|for\s[\w\s,]*?\sin\b|not\s+in\b|\w+|[=!]==|[=!<>]=|.", re.DOTALL)
_COMPARISON = re.compile(r"[=!]==?|[<>]=?|(not\s+)?in")
_BETWEEN_OPERANDS = re.compile(r"and|or|not|if|elif|else|for\s.*|[,:=(\[{]", re.DOTALL)
_CLOSING = (")", "]", "}")
_PRINTED = re.compile(r"\s*([^\W\d]\w*(?:\.\w+|\[[\w'\"]+\])*)")
_ALLOWS_UNDEFINED = re.compile(r"\b(?:if|or|and|not|is)\b|\|\s*d(?:efault)?\b")
_SWITCH = re.compile(r"\b(?:if|elif|not|and|or)[\s(]+(\w+)\s*(?=$|\)|and\b|or\b|else\b)")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\belseif\b", "elif"),
        (r"(?<![.\w])null\b", "none"),
        (r"\.length\b", "|js_length"),
        # Text counts as a number beside one, and every cell of a table is text.
        (r"\*\s*+([^\W\d][\w.]*+)(?![\[(])", r"* \1|js_number"),
        (r"\*+", r"|js_number \g<0>"),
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
    switches: list[str]  # the variables that are tested for truth, and never printed

    def pieces(self, values: Mapping[str, object]) -> Iterator[str]:
        for name in self.switches:
            if isinstance(value := values.get(name), str) and value.strip().lower() in ("false", "no", "0"):
                raise ValueError(
                    f"the variable {quoted(name)} is the text {quoted(value)}, which promptfoo takes for "
                    f"true; leave it empty, or compare it, as in {{% if {name} != {quoted(value)} %}}"
                )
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
    """A template can take any amount of memory or time, so confine one that may not run code anyway."""

    def __init__(self, on_undefined: Callable[[str], str] = undefined) -> None:
        filters = FILTERS | HELPERS | {"js_undefined": on_undefined}
        self._environment = new_environment(
            undefined_behavior="chainable", finalizer=printed, filters=filters, pycompat=False
        )
        self._count = 0

    def compile(self, source: str) -> Logic:
        from minijinja import TemplateError

        self._count += 1
        name, translation = f"text {self._count}", _Translation()
        try:
            self._environment.add_template(name, translation.of(source))
        except TemplateError as error:
            advice = "to send braces as text, put them between {% raw %} and {% endraw %}"
            raise NotATemplate(f"not a valid template: {_detail(error)}; {advice}") from None
        variables = self._environment.undeclared_variables_in_template(name) - {"range", "loop"}
        return Logic(
            self._environment, name, sorted(variables), sorted(translation.tested - translation.printed)
        )


class _Translation:
    def __init__(self) -> None:
        self._set_by_level: list[set[str]] = [set()]  # the template's own, then each open loop's
        self.tested: set[str] = set()
        self.printed: set[str] = set()

    def of(self, source: str) -> str:
        return _PIECE.sub(self._piece, source)

    def _piece(self, piece: re.Match[str]) -> str:
        if not piece["opening"]:
            return piece[0]
        parts = re.split(f"({_STRING})", piece["code"], flags=re.DOTALL)
        _check_expression(bare := " '' ".join(parts[::2]))
        self.tested.update(_SWITCH.findall(bare))
        code = "".join(part if index % 2 else _rewritten(part) for index, part in enumerate(parts))
        code, shown = _with_comparisons(code), _PRINTED.match(code)
        if "%" in piece["opening"]:
            code = self._statement(code)
        elif shown:
            self.printed.add(shown[1])
            if not _ALLOWS_UNDEFINED.search(bare):
                code = f"{shown[1]!r}|js_undefined if {shown[1]} is undefined else ({code})"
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


def _with_comparisons(code: str) -> str:
    """Each comparison as a call of `js_compare`, since MiniJinja never takes text for a number."""
    tokens = [""]
    starts, is_comparing = [0], [False]  # for each open bracket: the token before its current operand
    for token in (*_TOKEN.findall(code), ","):
        is_boundary = bool(_BETWEEN_OPERANDS.fullmatch(token))
        if token in ("(", "[", "{"):
            starts.append(0)
            is_comparing.append(False)
        if (is_boundary or token in _CLOSING) and is_comparing[-1]:
            tokens[-1] += ")"
            is_comparing[-1] = False
        if token in _CLOSING and len(starts) > 1:
            del starts[-1], is_comparing[-1]
        if _COMPARISON.fullmatch(token):
            if is_comparing[-1] or (tokens[starts[-1]] == "not" and not token.endswith("in")):
                raise ValueError(
                    "promptfoo misreads a comparison that follows not or another comparison; "
                    "write not (a == b), or a < b and b < c"
                )
            tokens[starts[-1]] += " ("
            token, is_comparing[-1] = f")|js_compare({' '.join(token.split())!r},", True
        elif is_boundary:
            starts[-1] = len(tokens)
        tokens.append(token)
    return "".join(tokens[:-1])


def _rewritten(code: str) -> str:
    for pattern, replacement in _REWRITES:
        code = pattern.sub(replacement, code)
    return code


def _detail(error: Exception) -> str:
    detail = str(getattr(error, "detail", None) or error)
    return detail[:200] if detail.isprintable() else label(detail)
