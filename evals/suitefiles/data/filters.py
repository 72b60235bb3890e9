"""The filters that Sable adds to Jinja's, or replaces so that values keep their written form."""

import re
from collections.abc import Callable
from typing import Any

from evals.suitefiles.data.values import for_document, for_template, json_text, printed
from sable.errors import InvalidInput
from sable.reading.documents import parse_json
from sable.reading.faults import quoted
from sable.reading.fields import kind_of

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")


def _join(items: object, separator: object = "") -> str:
    nodes = for_document(items)
    if not isinstance(nodes, list | dict):
        raise ValueError(f"join needs a list, found {kind_of(nodes)}; read a cell of JSON with | fromjson")
    return printed(separator).join(
        json_text(node) if isinstance(node, dict | list) else node or "" for node in nodes
    )


def _tojson(value: object, indent: int = 0) -> str:
    """Jinja's own escapes < > & and ' for HTML."""
    return json_text(for_document(value), indent)


def _fromjson(value: object) -> Any:
    try:
        return for_template(parse_json(printed(value)))
    except InvalidInput as error:
        raise ValueError(f"{quoted(printed(value))} is {error.faults[0].cause}") from None


def _float(value: object) -> float:
    return float(value if isinstance(value, bool) else _numeral(value))


def _int(value: object) -> int:
    written = "" if isinstance(value, bool) else _numeral(value)
    return int(written) if written.lstrip("+-").isdecimal() else int(_float(value))


def _numeral(value: object) -> str:
    if not _NUMBER.fullmatch(written := printed(value).strip()):
        raise ValueError(f"expected a number, found {quoted(written)}")
    return written


def _regex_escape(value: object) -> str:
    return re.sub(r"[\\.^$|?*+()\[\]{}-]", r"\\\g<0>", printed(value))


FILTERS: dict[str, Callable[..., Any]] = {
    "join": _join,
    "tojson": _tojson,
    "fromjson": _fromjson,
    "float": _float,
    "int": _int,
    "regex_escape": _regex_escape,
}
