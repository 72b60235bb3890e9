"""What a table's columns mean, and the assertions and other texts that each row gives."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from evals.content import SuiteDraft
from evals.scoring.kinds import value_form
from evals.suitefiles.cases import Cases
from evals.suitefiles.delimited import delimited_table
from evals.suitefiles.rows import HeaderTest, Row, Table, Unclear, find_table, no_header
from evals.suitefiles.shorthand import expand, known_type, spelled, split_expected, takes_a_list, type_names
from evals.suitefiles.suite import Kind
from evals.suitefiles.tasks import REFUSED
from evals.suitefiles.workbook import workbook_rows
from sable.reading.documents import decode_text
from sable.reading.faults import Report, label, quoted

TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx")

_PROMPT_NAMES = ("input", "prompt")
_SUMMARY_LABELS = ("total", "totals", "subtotal", "grand total", "sum")
_EXPECTED = re.compile(r"__expected_?[0-9]*")
_TICKS = dict.fromkeys(("true", "yes", "x", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_HEADER = "the column names: input or prompt, and assertion columns such as contains or __expected"


@dataclass(frozen=True, slots=True)
class Written:
    """An assertion as a cell or a promptfoo entry gave it."""

    place: str
    type: str | None  # None if its fault is already reported
    value: object = None


@dataclass(slots=True)
class Record:
    place: str
    texts: dict[str, str] = field(default_factory=dict)  # from the columns that are not assertions
    assertions: list[Written] = field(default_factory=list)


def load_table(data: bytes, extension: str, is_header: HeaderTest, wanted: str) -> Table:
    if extension != ".xlsx":
        return delimited_table(decode_text(data), is_header, wanted)
    if table := find_table(workbook_rows(data), is_header):
        return table
    raise no_header(wanted)


def is_expected_column(name: str) -> bool:
    return _EXPECTED.fullmatch(spelled(name)) is not None


def is_assertion_column(name: str) -> bool:
    return is_expected_column(name) or known_type(name) is not None


def read_table(data: bytes, extension: str, kind: Kind) -> SuiteDraft:
    table = load_table(data, extension, _is_suite_header, _HEADER)
    cases = Cases()
    prompt_name = _check_header(table.header, cases.report)
    for record in records(table, is_assertion_column, cases.report):
        prompt = record.texts.get(prompt_name, "")
        if prompt.strip(" :").lower() in _SUMMARY_LABELS:
            cases.report.warn(record.place, "looks like a row of totals, but is read as a case")
        cases.add(
            record.place,
            f"{record.place}, column {prompt_name}",
            REFUSED if isinstance(prompt, Unclear) else prompt,
            [placed for written in record.assertions for placed in documents_of(written, cases)],
        )
    return cases.draft(kind)


def documents_of(written: Written, cases: Cases) -> list[tuple[str, object]]:
    if written.type is None:
        return [(written.place, REFUSED)]
    if takes_a_list(written.type) and isinstance(written.value, str):
        cases.count(written.place, 0, written.value.count(","))
    try:
        return [(written.place, document) for document in expand(written.type, written.value)]
    except ValueError as error:
        cases.report.add(written.place, str(error))
        return [(written.place, REFUSED)]


def _is_suite_header(names: list[str]) -> bool:
    # Either sign is enough, so that a header with a wrong name is refused by that name.
    has_prompt = any(spelled(name) in _PROMPT_NAMES for name in names)
    return len(names) > 1 and (has_prompt or any(map(is_assertion_column, names)))


def _check_header(header: Row, report: Report) -> str:
    """Returns the name of the prompt column."""
    names = [cell.strip() for cell in header.cells if cell.strip()]
    prompt_names = [name for name in names if spelled(name) in _PROMPT_NAMES]
    if len(prompt_names) != 1:
        cause = f"a table needs exactly one input or prompt column, and this has {len(prompt_names)}"
        report.add(f"row {header.number}", cause)
    for name in names:
        if name not in prompt_names and not is_assertion_column(name):
            choices = ", ".join((*_PROMPT_NAMES, "__expected", "__expected1", "…", *type_names()))
            report.add(
                f"row {header.number}, column {label(name)}", f"unknown column; the columns are {choices}"
            )
    report.raise_faults()
    return prompt_names[0]


def records(
    table: Table, is_assertion: Callable[[str], bool], report: Report, file: str = ""
) -> Iterator[Record]:
    """`file` goes before each place, for a table that is not the file that the user named."""
    for title in table.titles:
        if sum(bool(cell.strip()) for cell in title.cells) > 1:
            report.warn(
                f"{file}row {title.number}", "is above the header, so it is read as a title, not a case"
            )
    columns = [_Column.named(cell.strip(), is_assertion) for cell in table.header.cells]
    for row in table.body:
        if row.cells != table.header.cells:  # files joined end to end repeat their header
            yield _record(row, columns, f"{file}row {row.number}", report)


@dataclass(frozen=True, slots=True)
class _Column:
    name: str
    is_assertion: bool
    type: str | None  # None where each cell names its own

    @classmethod
    def named(cls, name: str, is_assertion: Callable[[str], bool]) -> "_Column":
        asserts = is_assertion(name)
        return cls(name, asserts, known_type(name) if asserts else None)


def _record(row: Row, columns: list[_Column], place: str, report: Report) -> Record:
    record = Record(place)
    for index, cell in enumerate(row.cells):
        column = columns[index] if index < len(columns) else None
        if column is None or not column.name:
            if cell.strip():
                cause = f"{quoted(cell)} has no header; name its column, or quote a cell with a delimiter"
                report.add(f"{place}, column {index + 1}", cause)
        elif not column.is_assertion:
            record.texts[column.name] = cell
            if isinstance(cell, Unclear):
                report.add(f"{place}, column {label(column.name)}", cell.cause)
        elif cell.strip():
            record.assertions += _cell_assertion(
                cell, column, f"{place}, column {label(column.name)}", report
            )
    return record


def _cell_assertion(cell: str, column: _Column, place: str, report: Report) -> list[Written]:
    try:
        if column.type and value_form(column.type).is_absent:
            return [Written(place, column.type)] if _is_ticked(cell) else []
        if isinstance(cell, Unclear):
            raise ValueError(cell.cause)
        if column.type:
            return [Written(place, column.type, cell.strip())]
        return [Written(place, *split_expected(cell, partial(report.warn, place)))]
    except ValueError as error:
        report.add(place, str(error))
        return [Written(place, None)]


def _is_ticked(cell: str) -> bool:
    ticked = _TICKS.get(cell.strip().lower())
    if ticked is None:
        raise ValueError(f"expected true, false or an empty cell, found {quoted(cell)}")
    return ticked
