"""Checks a schema and takes it apart into numbered subschemas, all in the spelling of 2020-12.

References are resolved here, and only known keywords are passed on. So the library never sees an address
that a user wrote, be it in `$ref`, `$id` or `$schema`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from evals.scoring.structured import keywords
from evals.scoring.structured.patterns import Pattern, Patterns, without_lookaheads
from sable.reading.faults import Trail, path_of, quoted
from sable.reading.fields import shown

_MAX_SUBSCHEMAS = 5_000
_MAX_CHAIN = 32  # times the depth of an answer, this bounds the library's stack
_MAX_VISITS = 5_000
_PROPERTIES_PER_VISIT = 20
_IGNORES_BESIDE_REF = re.compile(r"draft-0[467]/")


@dataclass(slots=True)
class Subschema:
    trail: Trail
    rules: dict[str, Any] = field(default_factory=dict)  # with `reference(n)` for each schema inside
    in_place: list[int] = field(default_factory=list)  # the subschemas that it applies to the same value
    properties: dict[str, int] = field(default_factory=dict)
    patterns: list[Pattern] = field(default_factory=list)


def reference(number: int) -> dict[str, str]:
    return {"$ref": f"#/$defs/{number}"}


def take_apart(root: Any, *, is_lenient: bool = False) -> list[Subschema]:
    """The root comes first. Raises ValueError with the place and the cause.

    If `is_lenient`, a keyword that cannot be checked is passed over.
    """
    parts = _Splitter(root, is_lenient).split()
    _check_references_end(parts)
    return parts


def resolve(root: Any, address: str) -> tuple[Trail, Any]:
    base, _, pointer = address.partition("#")
    if base not in ("", str(root.get("$id", "")).removesuffix("#")) or pointer[:1] not in ("", "/"):
        raise ValueError(
            f'expected a place in this schema, such as "#/$defs/Order", found {quoted(address)}; '
            "nothing is fetched"
        )
    trail: Trail = ()
    node = root
    for escaped in unquote(pointer).split("/")[1:]:
        name = escaped.replace("~1", "/").replace("~0", "~")
        try:
            step = int(name) if isinstance(node, list) and name.isdecimal() else name
            trail, node = (*trail, step), node[step]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"the schema has nothing at {quoted(address)}") from None
    return trail, node


def _fault(trail: Trail, cause: object) -> ValueError:
    return ValueError(f"at {path_of(trail)}: {cause}" if trail else str(cause))


class _Splitter:
    def __init__(self, root: Any, is_lenient: bool) -> None:
        self.root, self.is_lenient = root, is_lenient
        draft = root.get("$schema") if isinstance(root, dict) else None
        self.ignores_beside_ref = bool(_IGNORES_BESIDE_REF.search(str(draft)))
        self.patterns = Patterns()
        self.numbers: dict[Trail, int] = {(): 0}
        self.found: list[tuple[Trail, Any]] = [((), root)]

    def split(self) -> list[Subschema]:
        return [self._subschema(trail, node) for trail, node in self.found]  # which grows meanwhile

    def _subschema(self, trail: Trail, node: Any) -> Subschema:
        if isinstance(node, bool) or (self.is_lenient and not isinstance(node, dict)):
            return Subschema(trail, {"not": True} if node is False else {})
        if not isinstance(node, dict):
            example = f"{{type: string}} or {keywords.const_of(node)}" if trail else "{type: object}"
            raise _fault(trail, f"expected a schema, such as {example}; found {shown(node)}")
        if self.ignores_beside_ref and "$ref" in node:
            node = {"$ref": node["$ref"]}
        part = Subschema(trail)
        for keyword, (key, value) in keywords.in_newest_spelling(node).items():
            with self._checking((*trail, key)):
                keywords.check_keyword(keyword, value, is_in_an_object=node.get("type") == "object")
                if keywords.is_rule(keyword, value):
                    self._add_rule(part, keyword, (*trail, key), value)
        with self._checking(trail):
            keywords.check_is_no_example(node, is_root=not trail)
        return part

    @contextmanager
    def _checking(self, trail: Trail) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if not self.is_lenient:
                raise _fault(trail, error) from None

    def _add_rule(self, part: Subschema, keyword: str, trail: Trail, value: Any) -> None:
        def inner(place: Trail, node: Any) -> dict[str, str]:
            number = self._number(place, node)
            if keyword in keywords.IN_PLACE:
                part.in_place.append(number)
            elif keyword == "properties":
                part.properties[str(place[-1])] = number
            return reference(number)

        def pattern(written: str) -> str:
            checked = self.patterns.add(written)
            part.patterns.append(checked)
            return checked.text

        def also(*schemas: Any) -> None:
            part.rules.setdefault("allOf", []).extend(schemas)

        if keyword == "$ref":
            self._check_base_is_root(part.trail)
            also(inner(*resolve(self.root, value)))
        elif keyword == "pattern":
            for written, must_match in without_lookaheads(value):
                rule = {"pattern": pattern(written)}
                also(rule if must_match else {"not": {"type": "string", **rule}})
        elif keyword in keywords.HOLD_ONE:
            part.rules[keyword] = inner(trail, value)
        elif keyword in keywords.HOLD_LIST:
            schemas = [inner((*trail, index), node) for index, node in enumerate(value)]
            part.rules.setdefault(keyword, []).extend(schemas)
        elif keyword in keywords.HOLD_MAPPING:
            named = part.rules[keyword] = {}
            for name, node in value.items():
                key = pattern(name) if keyword == "patternProperties" else name
                schema = inner((*trail, name), node)
                named[key] = {"allOf": [named[key], schema]} if key in named else schema  # (a) and (?:a)
        elif keyword == "dependentRequired":
            part.rules[keyword] = {name: sorted(set(names)) for name, names in value.items()}
        elif keyword in ("type", "required") and isinstance(value, list):
            part.rules[keyword] = sorted(set(value))  # the library refuses a repeat
        else:
            part.rules[keyword] = value

    def _number(self, trail: Trail, node: Any) -> int:
        if trail not in self.numbers:
            if len(self.found) == _MAX_SUBSCHEMAS:
                raise ValueError(f"the schema has more than {_MAX_SUBSCHEMAS:,} parts")
            self.numbers[trail] = len(self.found)
            self.found.append((trail, node))
        return self.numbers[trail]

    def _check_base_is_root(self, trail: Trail) -> None:
        node = self.root
        for step in trail:
            node = node[step]
            if isinstance(node, dict) and isinstance(name := node.get("$id"), str) and name[:1] != "#":
                raise ValueError(
                    f"is under the inner $id {quoted(name)}, which is not supported; remove that"
                )


def _check_references_end(parts: list[Subschema]) -> None:
    """Refuses loops, long chains and doubling among the subschemas that apply to one value."""
    measures: dict[int, tuple[int, int]] = {}
    too_long = f"$ref, allOf and the like are chained more than {_MAX_CHAIN} deep"
    too_many = f"its references multiply, so that one value could be checked more than {_MAX_VISITS:,} times"

    def chain_and_visits(number: int, path: tuple[int, ...]) -> tuple[int, int]:
        part = parts[number]
        if number in path:
            raise _fault(part.trail, "refers to itself without going into a property or an item")
        if len(path) > _MAX_CHAIN:
            raise _fault(parts[path[0]].trail, too_long)
        if number not in measures:
            inner = [chain_and_visits(each, (*path, number)) for each in part.in_place]
            chain = max((1 + length for length, _ in inner), default=0)
            own = 1 + len(part.properties) // _PROPERTIES_PER_VISIT
            visits = own + sum(count for _, count in inner) * (1 + looks_back(part))
            if chain > _MAX_CHAIN or visits > _MAX_VISITS:
                raise _fault(part.trail, too_long if chain > _MAX_CHAIN else too_many)
            measures[number] = chain, visits
        return measures[number]

    # For each `unevaluated…`, the library compiles a copy of all that applies in place.
    copies = 0
    for number, part in enumerate(parts):
        copies += chain_and_visits(number, ())[1] * looks_back(part)
        if copies > _MAX_VISITS:
            raise _fault(part.trail, "unevaluatedProperties and unevaluatedItems cover too many subschemas")


def looks_back(part: Subschema) -> bool:
    return "unevaluatedProperties" in part.rules or "unevaluatedItems" in part.rules
