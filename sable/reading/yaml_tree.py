"""Builds a tree from YAML's event stream.

PyYAML's own loaders would turn `no` into False and `010` into 8, keep the last of two equal keys, and recurse
without a bound. Working from events avoids all three, and lets aliases be measured without expanding them.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NoReturn

import yaml

from sable.errors import InvalidInput
from sable.limits import MAX_NESTING, MAX_SUITE_BYTES, MAX_TASKS
from sable.reading.bounds import MAX_VALUES, TOO_DEEP, TOO_LARGE, TOO_MANY_TASKS, TOO_MANY_VALUES
from sable.reading.faults import Report, Trail, quoted
from sable.reading.fields import Bare, Null, Numeral, size_bytes, unstorable
from sable.reading.yaml_wrapping import why_not_wrapped

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
# A leading zero, as in a postcode, makes text.
_NUMBER_OR_FLAG = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?|true|True|TRUE|false|False|FALSE"
)
_NUMERAL = re.compile(r"[-+]?0[0-9]++(?:\.[0-9]*+)?|0x[0-9A-Fa-f]{1,100}|0o[0-7]{1,100}")
_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "map", "seq"))
# Where a file's tasks can be. YAML is slow to parse, so too many are refused before the rest is read.
_TASK_LISTS = ((), ("tasks",), ("cases",), ("tests",))
_INNER_VALUES_PER_CHAR, _INNER_BYTES_PER_CHAR = 4, 100
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")


class _MergeKey(str):
    __slots__ = ()


@dataclass(frozen=True, slots=True)
class _Anchored:
    node: Any
    size_bytes: int
    values: int
    height: int
    scalar: Any = None  # its event


@dataclass(slots=True)
class _Open:
    """A list or mapping whose end has not come yet, with the builder's totals at its start."""

    node: Any
    anchor: str | None = None
    size_bytes: int = 0
    values: int = 0
    height: int = 1
    key: str | None = None  # read, and waiting for its value
    merged: list[dict[str, Any]] = field(default_factory=list)
    wrapped: dict[str, Any] = field(default_factory=dict)  # the events of checks' values of several lines


def build_tree(text: str, *, is_inner: bool = False) -> Any:
    _check_characters(text)
    builder = _Builder(text, len(text) if is_inner else None)
    try:
        for event in yaml.parse(text, Loader=_LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        raise InvalidInput.at(_position(error.problem_mark), _syntax_cause(error, text)) from None
    return builder.finish()


def _check_characters(text: str) -> None:
    if size_bytes(text) > MAX_SUITE_BYTES:
        raise InvalidInput.at("", f"the document is {TOO_LARGE}")
    if match := _FORBIDDEN.search(text):
        line = text.count("\n", 0, match.start()) + 1
        cause = unstorable(match[0]) or f"holds the control character U+{ord(match[0]):04X}; remove it"
        raise InvalidInput.at(f"line {line}", cause)


def _position(mark: Any) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}" if mark else ""


def _syntax_cause(error: yaml.MarkedYAMLError, text: str) -> str:
    # Built from the parts, since the whole message quotes the line, which could hold a pasted secret.
    cause = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if "nesting depth" in cause:  # libyaml reads ahead, so its own limit on depth can come before ours
        return TOO_DEEP
    if "Unicode character escape" in cause:
        return f"{cause}; a surrogate is half of a character, so write the character itself"
    if "escape" in cause:
        return f"{cause}; put text with backslashes in single quotes"
    number = error.problem_mark.line if error.problem_mark else 0
    nearby = text.split("\n", number + 1)[max(number - 1, 0) : number + 1]
    if any(line.lstrip(" ").startswith("\t") for line in nearby):
        return "not valid YAML: indent with spaces, not tabs"
    if any("\u00a0" in line for line in nearby):
        return f"{cause}; this line or the one above holds a no-break space (U+00A0), so retype its spaces"
    return f"{cause}; check the indentation, and put text with punctuation in quotes"


class _Builder:
    def __init__(self, text: str, inner_chars: int | None) -> None:
        self._lines = cache(text.splitlines)
        self._inner_chars = inner_chars
        self._documents: list[Any] = []
        self._stack = [_Open(self._documents)]
        self._anchors: dict[str, _Anchored] = {}
        self._report = Report()
        self._size_bytes = 0
        self._values = 0

    def take(self, event: Any) -> None:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            self._scalar(event)
        elif kind is yaml.MappingStartEvent:
            self._open({}, event)
        elif kind is yaml.SequenceStartEvent:
            self._open([], event)
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            self._close(event)
        elif kind is yaml.AliasEvent:
            self._alias(event)

    def finish(self) -> Any:
        self._report.raise_faults()
        return self._documents[0] if self._documents else None

    def _scalar(self, event: Any) -> None:
        value = event.value
        if event.tag:
            self._check_tag(event)
        elif not event.style:
            value = _unquoted(value)
        # The file's own characters are checked already, but an escape in double quotes can spell a NUL.
        if event.style == '"' and (cause := unstorable(value)):
            self._report.add(self._trail(), cause)
        size = size_bytes(value)
        self._count(size, 1, event)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, size, 1, 0, event)
        self._attach(self._as_checked(value, event), event)

    def _as_checked(self, value: Any, scalar: Any) -> Any:
        """A check's value loses the blank ends of its block, which nobody means to look for."""
        if not scalar or scalar.start_mark.line == scalar.end_mark.line:
            return value
        *_, outer, parent = self._stack[0], *self._stack[-2:]
        owner = outer if type(parent.node) is list else parent
        is_setting = owner.key == "extract" and self._trail()[0] in ("extract", "variants")
        # A rubric's newline does no harm, and is part of a published hash.
        if not (owner.key == "value" or is_setting) or "rubric" in str(owner.node.get("type")):
            return value
        owner.wrapped["extract" if is_setting else "value"] = scalar
        return value.lstrip("\n").rstrip() if scalar.style in ("|", ">") else value

    def _check_wrapping(self, closed: _Open) -> None:
        """At the mapping's end, since the type may follow the value."""
        for key, scalar in closed.wrapped.items():
            kind, end = str(closed.node.get("type")) if key == "value" else key, scalar.end_mark
            source = self._lines()[scalar.start_mark.line : end.line + bool(end.column)]
            if cause := why_not_wrapped(kind, scalar.style, scalar.value, source):
                self._report.add((*self._trail(), key), cause)

    def _open(self, node: Any, event: Any) -> None:
        if event.tag:
            self._check_tag(event)
        if len(self._stack) > MAX_NESTING:
            _stop(event, TOO_DEEP)
        self._anchors.pop(event.anchor, None)
        self._stack.append(_Open(node, event.anchor, self._size_bytes, self._values))
        self._count(0, 1, event)

    def _close(self, event: Any) -> None:
        closed = self._stack.pop()
        for source in closed.merged:
            for key, value in source.items():
                closed.node.setdefault(key, value)
        self._check_wrapping(closed)
        if closed.anchor:
            size, values = self._size_bytes - closed.size_bytes, self._values - closed.values
            self._anchors[closed.anchor] = _Anchored(closed.node, size, values, closed.height)
        self._attach_nested(closed.node, closed.height, event)

    def _alias(self, event: Any) -> None:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            name = quoted(f"*{event.anchor}")
            _stop(event, f"{name} names no anchor that ends before it; if it is text, put it in quotes")
        if len(self._stack) - 1 + anchored.height > MAX_NESTING:
            _stop(event, TOO_DEEP)
        self._count(anchored.size_bytes, anchored.values, event)
        if self._inner_chars and (
            self._values > _INNER_VALUES_PER_CHAR * self._inner_chars
            or self._size_bytes > _INNER_BYTES_PER_CHAR * self._inner_chars
        ):
            _stop(event, "its aliases repeat too much for so short a text; write it out")
        self._attach_nested(self._as_checked(anchored.node, anchored.scalar), anchored.height, event)

    def _attach_nested(self, node: Any, height: int, event: Any) -> None:
        parent = self._stack[-1]
        parent.height = max(parent.height, height + 1)
        self._attach(node, event)

    def _attach(self, node: Any, event: Any) -> None:
        parent = self._stack[-1]
        if parent.node is self._documents:
            self._add_document(node, event)
        elif type(parent.node) is list:
            if len(parent.node) == MAX_TASKS and (trail := self._trail()[:-1]) in _TASK_LISTS:
                raise InvalidInput.at(self._report.locate(trail), TOO_MANY_TASKS)
            parent.node.append(node)
        elif parent.key is None:
            self._take_key(parent, node, event)
        else:
            if type(parent.key) is _MergeKey:
                self._merge(parent, node, event)
            else:
                parent.node[parent.key] = node
            parent.key = None

    def _add_document(self, node: Any, event: Any) -> None:
        if isinstance(node, Null) and not node:  # a stray "---" starts a document that holds nothing
            return
        if self._documents:
            _stop(event, "a file holds one YAML document; remove the '---' between them")
        self._documents.append(node)

    def _take_key(self, parent: _Open, key: Any, event: Any) -> None:
        if not isinstance(key, str):
            _stop(event, "a key must be text; put a value that starts with {{ in quotes")
        parent.key = key
        if key in parent.node:
            line = event.start_mark.line + 1
            self._report.add(self._trail(), f"this key is given twice (again on line {line})")

    def _merge(self, parent: _Open, node: Any, event: Any) -> None:
        sources = node if isinstance(node, list) else [node]
        if parent.merged:
            self._report.add(self._trail(), "this key is given twice; merge several with <<: [*a, *b]")
        if not all(isinstance(source, dict) for source in sources):
            _stop(event, "<< takes a mapping or a list of mappings")
        parent.merged += sources

    def _check_tag(self, event: Any) -> None:
        if event.tag not in _TAGS:
            _stop(event, f"the YAML tag {quoted(event.tag)} is not supported; put text with ! in quotes")

    def _count(self, size: int, values: int, event: Any) -> None:
        self._size_bytes += size
        self._values += values
        if self._size_bytes > MAX_SUITE_BYTES:
            _stop(event, f"with its aliases expanded, the document is {TOO_LARGE}")
        if self._values > MAX_VALUES:
            _stop(event, f"with its aliases expanded, the document is {TOO_LARGE} or has {TOO_MANY_VALUES}")

    def _trail(self) -> Trail:
        steps = (len(level.node) if type(level.node) is list else level.key for level in self._stack[1:])
        return tuple(step for step in steps if step is not None)


def _unquoted(value: str) -> str:
    if value in _NULLS:
        return Null(value)
    if value == "<<":
        return _MergeKey(value)
    if _NUMBER_OR_FLAG.fullmatch(value):
        return Bare(value)
    return Numeral(value) if _NUMERAL.fullmatch(value) else value


def _stop(event: Any, cause: str) -> NoReturn:
    raise InvalidInput.at(_position(event.start_mark), cause)
