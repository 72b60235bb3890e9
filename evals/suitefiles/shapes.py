"""A suite's `request` and `response`: what an HTTP target is sent, and where its reply has each part."""

from functools import lru_cache
from typing import Any

from evals.suitefiles.data.jinja import Jinja, Text, has_tags
from evals.suitefiles.data.values import for_document, for_template
from sable.reading.faults import quoted
from sable.reading.fields import Fields, text
from sable.reading.json_values import json_value, structure

SHAPE_KEYS = ("request", "response")
FIELDS = ("output", "context", "tool_calls", "cost_usd")  # of a target's reply
_NAMES = ("input", "messages", "vars")


class RequestShape:
    """JSON whose strings are filled in one by one, so no input can change its form. Raises ValueError."""

    def __init__(self, shape: Any) -> None:
        self._jinja, self.names = Jinja(), set[str]()
        self._tree = self._compiled(shape)
        if unknown := sorted(self.names - {*_NAMES}):
            raise ValueError(f"has no {quoted(unknown[0])}; it can use input, messages and vars.NAME")
        if not self.names:
            raise ValueError("is the same for every case; put '{{ input }}' where the question goes")

    def filled(self, input: str, messages: list[Any], vars: dict[str, Any]) -> Any:
        scope = for_template({"input": input, "messages": messages, "vars": vars})
        return self._filled(self._tree, {**scope, "row": scope["vars"], "_row": scope["vars"]})

    def _compiled(self, node: Any) -> Any:
        if isinstance(node, dict):
            return {key: self._compiled(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(self._compiled, node))
        if isinstance(node, str) and has_tags(node):
            node = self._jinja.compile(node)
            self.names |= node.variables
        return node

    def _filled(self, node: Any, scope: dict[str, Any]) -> Any:
        if isinstance(node, dict):
            return {key: self._filled(value, scope) for key, value in node.items()}
        if isinstance(node, list):
            return [self._filled(item, scope) for item in node]
        return json_value(for_document(self._jinja.render(node, scope))) if isinstance(node, Text) else node


@lru_cache(maxsize=64)
def compiled_path(path: str) -> Any:
    import jmespath

    try:
        return jmespath.compile(path)
    except (ValueError, RecursionError):
        raise ValueError(f"{quoted(path)} is not JMESPath; write, say, answer or sources[*].text") from None


def check_shapes(suite: Fields) -> dict[str, Any]:
    """Those that are given, as plain values."""
    shapes = {"request": suite.optional("request", _request, None)}
    if suite.has("response"):
        response = suite.child("response", FIELDS)
        shapes["response"] = {key: response.optional(key, _path, "@") for key in FIELDS if response.has(key)}
    return {key: shape for key, shape in shapes.items() if shape is not None}


def _request(value: object) -> Any:
    is_json_text = isinstance(value, str) and "".join(value.split()).startswith('{"')
    return structure(value) if is_json_text else json_value(value)


def _path(value: object) -> str:
    compiled_path(path := text(value))
    return path
