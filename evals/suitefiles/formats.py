"""Chooses a reader by the file's extension."""

from pathlib import Path

from evals.content import SuiteDraft
from evals.suitefiles.cases import Cases
from evals.suitefiles.jsonlines import JSON_LINES_EXTENSIONS, json_records
from evals.suitefiles.promptfoo import is_promptfoo, read_promptfoo
from evals.suitefiles.suite import Kind, check_suite, suite_from_document
from evals.suitefiles.tables import TABLE_EXTENSIONS, read_table
from sable.errors import InvalidInput
from sable.reading.documents import check_size, decode_text, parse_json, parse_yaml, read_file
from sable.reading.faults import Report, path_of, quoted

_PARSERS = {".yaml": parse_yaml, ".yml": parse_yaml, ".json": parse_json}
EXTENSIONS = (*_PARSERS, *JSON_LINES_EXTENSIONS, *TABLE_EXTENSIONS)


def read_suite_file(path: Path, kind: Kind) -> SuiteDraft:
    return read_suite(read_file(path), path.name, kind, folder=path.parent)


def read_suite(data: bytes, filename: str, kind: Kind, *, folder: Path | None = None) -> SuiteDraft:
    """`folder` lets a promptfoo config read a table from disk, so never pass it for an upload."""
    extension = Path(filename).suffix.lower()
    if extension not in EXTENSIONS:
        raise InvalidInput.at("", f"{quoted(filename)} must end in one of {', '.join(EXTENSIONS)}")
    check_size(data)
    if not data or data.isspace():
        raise InvalidInput.at("", "the file is empty")
    if extension in TABLE_EXTENSIONS:
        return read_table(data, extension, kind, Path(filename).name)
    if extension in JSON_LINES_EXTENSIONS:
        return _read_json_lines(decode_text(data), kind)
    document = _PARSERS[extension](decode_text(data))
    if is_promptfoo(document):
        return read_promptfoo(document, kind, folder)
    if isinstance(document, list):  # the cases alone
        return check_suite({"cases": document}, kind, Report(lambda trail: path_of(trail[1:])))
    return suite_from_document(document, kind)


def _read_json_lines(text: str, kind: Kind) -> SuiteDraft:
    if text.lstrip().startswith("["):
        raise InvalidInput.at("line 1", "this is a JSON list, not one case to a line; name the file .json")
    cases = Cases()
    for place, record in json_records(text, cases.report):
        cases.add_document(place, record)
    return cases.draft(kind)
