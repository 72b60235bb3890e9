"""Replaces each `$ref` with the part of the config, or of another file, that it points to."""

from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from evals.suitefiles.promptfoo.files import SCHEME, Folder
from evals.suitefiles.promptfoo.report import ConfigReport
from evals.suitefiles.tasks import REFUSED
from sable.limits import MAX_NESTING
from sable.reading.faults import Trail, quoted

# Below these stand JSON Schemas, whose own references point within the schema.
_SCHEMA_KEYS = frozenset({"value", "tools", "functions", "response_format", "vars"})


def dereferenced(document: Any, trail: Trail, folder: Folder, report: ConfigReport) -> Any:
    def resolve(node: Any, root: Any, file: str, place: Trail, depth: int) -> Any:
        if not isinstance(node, dict | list):
            return node
        report.spend(0, len(node))
        if depth > MAX_NESTING:
            report.add(place[:4], "its $ref leads back to itself, or nests too deeply; write it out")
            report.raise_faults()
        if isinstance(node, list):
            return [resolve(item, root, file, (*place, index), depth + 1) for index, item in enumerate(node)]
        own = {key: resolve(value, root, file, (*place, key), depth + 1) for key, value in node.items()}
        if not isinstance(reference := node.get("$ref"), str):
            return own
        name, _, pointer = reference.removeprefix(SCHEME).partition("#")
        is_in_schema = not name and not _SCHEMA_KEYS.isdisjoint(place)
        if is_in_schema and not pointer:
            return own
        try:
            if "://" in name:
                raise ValueError("nothing is fetched; save it beside the config")
            if name:
                file = str(PurePath(file).parent / name)
                root = folder.document(file)
            target = _pointed_at(root, pointer)
        except ValueError as error:
            if is_in_schema:
                return own
            report.add(place, f"cannot follow the $ref {quoted(reference)}: {error}")
            return REFUSED
        del own["$ref"]
        found = resolve(target, root, file, place, depth + 1)
        return found | own if isinstance(found, dict) else found

    return resolve(document, document, "", trail, 0)


def _pointed_at(node: Any, pointer: str) -> Any:
    for step in filter(None, pointer.split("/")):
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        try:
            node = node[int(key) if isinstance(node, list) else key]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"there is no {quoted(key)}") from None
    return node
