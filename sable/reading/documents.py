"""From bytes to a tree of dicts, lists and text, for YAML and JSON. Scalars stay as they were written."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from sable.errors import InvalidInput
from sable.limits import MAX_NESTING, MAX_SUITE_BYTES
from sable.reading.bounds import MAX_VALUES, TOO_DEEP, TOO_LARGE, TOO_MANY_VALUES
from sable.reading.faults import Report, Trail, paths_in, quoted
from sable.reading.fields import size_bytes, unstorable

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_files_read: ContextVar[list[Path]] = ContextVar("files_read")


class Number(str):
    """A JSON number as it was written, so that 1.10 is not 1.1."""

    __slots__ = ()


@contextmanager
def noting_reads() -> Iterator[list[Path]]:
    """Lists each file that the block reads, so that a command can refuse to write over it."""
    token = _files_read.set([])
    try:
        yield _files_read.get()
    finally:
        _files_read.reset(token)


def note_reads(*paths: Path) -> None:
    _files_read.get([]).extend(paths)


def read_file(path: Path) -> bytes:
    note_reads(path)
    try:
        if path.stat().st_size > MAX_SUITE_BYTES:
            raise InvalidInput.at("", f"the file is {TOO_LARGE}")
        with path.open("rb") as file:
            return file.read(MAX_SUITE_BYTES + 1)  # bounded too, since a pipe's size is given as 0
    except OSError as error:
        raise InvalidInput.at("", f"cannot read {str(path)!r}: {error.strerror}") from None


def check_size(data: bytes) -> None:
    if len(data) > MAX_SUITE_BYTES:
        raise InvalidInput.at("", f"the file is {TOO_LARGE}")


def decode_text(data: bytes) -> str:
    check_size(data)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = 'the text is not UTF-8; save it again as UTF-8 (in Excel, choose "CSV UTF-8")'
        raise InvalidInput.at(f"line {line}", cause) from None
    if text.startswith("```"):
        raise InvalidInput.at("line 1", "starts with a Markdown fence; remove the ``` lines around the text")
    return text


def parse_yaml(text: str, *, is_inner: bool = False) -> Any:
    """Every scalar is a `str`, and an unquoted null is a `Null`.

    An alias is the same object as its anchor, so a caller must not change the tree.
    `is_inner` limits aliases further, for texts such as cells, of which a document may have thousands.
    """
    from sable.reading.yaml_tree import build_tree  # PyYAML is slow to import, and most commands read no YAML

    return build_tree(text, is_inner=is_inner)


def parse_json(text: str, *, line: int | None = None) -> Any:
    """Numbers come back as `Number`. `line` places the faults of one record of JSON Lines."""
    place = f"line {line}" if line else ""
    _check_json_size(text, place)
    try:
        tree = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        position = f"line {line or error.lineno}, column {error.colno}"
        raise InvalidInput.at(position, f"not valid JSON: {_json_cause(error)}") from None
    except RecursionError:
        raise InvalidInput.at(place, TOO_DEEP) from None
    report = Report(paths_in(tree, place))
    _inspect(tree, (), report)
    report.raise_faults()
    return tree


PARSERS: dict[str, Callable[[str], Any]] = {".yaml": parse_yaml, ".yml": parse_yaml, ".json": parse_json}


class _RepeatedKeys(dict[str, Any]):
    """An object with a key given twice. The decoder cannot say where it is, so `_inspect` finds it later."""

    repeated: list[str]


class _NotJson(str):
    __slots__ = ()


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) == len(pairs):
        return mapping
    marked = _RepeatedKeys(mapping)
    marked.repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    return marked


_DECODER = json.JSONDecoder(
    object_pairs_hook=_mapping, parse_int=Number, parse_float=Number, parse_constant=_NotJson
)


def _check_json_size(text: str, place: str) -> None:
    if size_bytes(text) > MAX_SUITE_BYTES:
        raise InvalidInput.at(place, f"the document is {TOO_LARGE}")
    if _separators(text) > MAX_VALUES and _separators(_JSON_STRING.sub("", text)) > MAX_VALUES:
        raise InvalidInput.at(place, f"the document has {TOO_MANY_VALUES}")


def _separators(text: str) -> int:
    return text.count(",") + text.count("[") + text.count("{")


def _json_cause(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if found == "\0":
        return "found a NUL character (U+0000); remove it, or save the file as UTF-8"
    if found in ("/", "#"):
        return "JSON has no comments; remove this one, or use YAML"
    if not error.doc.strip():
        return "it is empty"
    if found in ("]", "}") and error.doc[: error.pos].rstrip().endswith(","):
        return f"remove the comma before {found}"
    if "trailing comma" in error.msg:  # from Python 3.13, which points at the comma itself
        return f"remove the comma before {error.doc[error.pos + 1 :].lstrip()[0]}"
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return f"{cause[0].lower()}{cause[1:]} (found {quoted(found) if found else 'the end of the text'})"


def _inspect(node: Any, trail: Trail, report: Report) -> None:
    if isinstance(node, str):
        if cause := f"{node} is not valid JSON" if type(node) is _NotJson else unstorable(node):
            report.add(trail, cause)
    elif isinstance(node, dict | list):
        if len(trail) >= MAX_NESTING:
            raise InvalidInput.at(report.locate(trail[:4]), TOO_DEEP)
        if isinstance(node, dict):
            _inspect_keys(node, trail, report)
        for step, child in node.items() if isinstance(node, dict) else enumerate(node):
            if type(child) is not str or unstorable(child):
                _inspect(child, (*trail, step), report)


def _inspect_keys(mapping: dict[str, Any], trail: Trail, report: Report) -> None:
    if cause := unstorable("".join(mapping)):
        report.add(trail, f"a key {cause}")
    if isinstance(mapping, _RepeatedKeys):
        for key in mapping.repeated:
            report.add((*trail, key), "this key is given twice")
