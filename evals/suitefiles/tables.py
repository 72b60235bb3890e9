"""The assertions and other texts that each row of a table gives."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from evals.content import SuiteDraft
from evals.scoring.kinds import value_form
from evals.suitefiles.cases import Cases
from evals.suitefiles.columns import HEADER_TESTS, WANTED, Columns, place_columns
from evals.suitefiles.delimited import delimited_table
from evals.suitefiles.rows import HeaderTest, Row, Table, Unclear, cell_place, find_table, no_header
from evals.suitefiles.shorthand import expand, known_type, split_expected, takes_a_list
from evals.suitefiles.stray_seals import refuse_stray_seal
from evals.suitefiles.suite import Kind
from evals.suitefiles.tasks import REFUSED
from evals.suitefiles.workbook import workbook_rows
from sable.reading.documents import decode_text
from sable.reading.faults import Report, quoted

TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx")

_SUMMARY_LABELS = ("total", "totals", "subtotal", "grand total", "sum")
_TICKS = dict.fromkeys(("true", "yes", "x", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_DECIMAL_OR_GROUPED = re.compile(r"(-?[1-9][0-9]{0,2})([,.])([0-9]{3})")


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


def load_table(
    data: bytes, extension: str, is_header: HeaderTest, wanted: str, *fallbacks: HeaderTest
) -> Table:
    """Each of `fallbacks` looks for a header if no test before it has found one."""
    if extension != ".xlsx":
        return delimited_table(decode_text(data), is_header, wanted, *fallbacks)
    rows = workbook_rows(data)
    for test in (is_header, *fallbacks):
        if table := find_table(rows, test):
            return table
    raise no_header(wanted)


def read_table(
    data: bytes, extension: str, kind: Kind, filename: str = "", options: Mapping[str, Any] | None = None
) -> SuiteDraft:
    table = load_table(data, extension, HEADER_TESTS[0], WANTED, *HEADER_TESTS[1:])
    return table_draft(table, kind, filename or f"cases{extension}", options)


def table_draft(table: Table, kind: Kind, filename: str, options: Mapping[str, Any] | None) -> SuiteDraft:
    cases = Cases()
    columns = place_columns(table.header, filename, cases.report, table.unit)
    prompt_index = [cell.strip() for cell in table.header.cells].index(columns.prompt)
    for record in records(
        table, columns.is_assertion, cases.report, is_needed=lambda name: name == columns.prompt
    ):
        prompt = record.texts.get(columns.prompt, "")
        if not (prompt or record.assertions):
            continue  # it has only a remark, or an id that was filled in ahead
        _doubt_totals(record.place, prompt, cases.report)
        cases.add(
            record.place,
            cell_place(record.place, prompt_index, columns.prompt),
            REFUSED if isinstance(prompt, Unclear) else prompt,
            [placed for written in record.assertions for placed in documents_of(written, cases)],
            **_labels(record, columns),
        )
    return cases.draft(kind, options)


def _labels(record: Record, columns: Columns) -> dict[str, object]:
    def tidy(text: str) -> str:
        return "" if isinstance(text, Unclear) else " ".join(text.split())

    tags = [record.texts.get(name, "") for name in columns.tags]
    tags += [tag for name in columns.tag_lists for tag in re.split("[,;]", record.texts.get(name, ""))]
    return {
        "id": tidy(record.texts.get(columns.id or "", "")) or None,
        "tags": list(dict.fromkeys(filter(None, map(tidy, tags)))) or None,
    }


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


def records(
    table: Table,
    is_assertion: Callable[[str], bool],
    report: Report,
    file: str = "",
    *,
    is_needed: Callable[[str], bool] = lambda name: True,
) -> Iterator[Record]:
    """`file` goes before each place, for a table that is not the file that the user named.

    A workbook's cell whose text is unclear is a fault only in a column that `is_needed`.
    """
    for row in (*table.titles, table.header):
        refuse_stray_seal(row.cells, f"{file}{table.unit} {row.number}")
    for title in table.titles:
        if sum(bool(cell.strip()) for cell in title.cells) > 1:
            report.warn(title.place(file=file), "is above the header, so it is read as a title, not a case")
    columns = [_Column.named(cell.strip(), is_assertion, is_needed) for cell in table.header.cells]
    for row in table.body:
        if row.cells != table.header.cells:  # files joined end to end repeat their header
            record = _record(row, columns, row.place(table.unit, file), report)
            _raise_doubts(record, row, table, report)
            yield record


def _raise_doubts(record: Record, row: Row, table: Table, report: Report) -> None:
    if row.is_hidden:
        report.warn(
            record.place, "is hidden in the workbook, but is read as a case; delete it to leave it out"
        )
    for written in record.assertions:
        if written.type == "number":
            _doubt_number(written.place, str(written.value), table, report)


def doubts_about_cells(place: str, cells: dict[str, str], table: Table, report: Report) -> None:
    """For the cells that a template uses, any of which may be a prompt or a number."""
    _doubt_totals(place, next(iter(cells.values()), ""), report)
    for index, (name, cell) in enumerate(cells.items()):
        _doubt_number(cell_place(place, index, name), cell, table, report)


def _doubt_totals(place: str, cell: str, report: Report) -> None:
    if cell.strip(" :").lower() in _SUMMARY_LABELS:
        report.warn(place, "looks like a row of totals, but is read as a case")


def _doubt_number(place: str, cell: str, table: Table, report: Report) -> None:
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    if table.delimiter == ";" and (number := _DECIMAL_OR_GROUPED.fullmatch(cell)):
        whole, decimal = number.expand(r"\1\3"), number.expand(r"\1.\3")
        doubt = (
            f"is read as {whole}; if the comma is a decimal one, write {decimal}"
            if number[2] == ","
            else f"is read as a decimal; if the point groups thousands, write {whole}"
        )
        report.warn(place, f"{number[0]} {doubt}")


@dataclass(frozen=True, slots=True)
class _Column:
    name: str
    is_assertion: bool
    type: str | None  # None where each cell names its own
    is_needed: bool

    @classmethod
    def named(
        cls, name: str, is_assertion: Callable[[str], bool], is_needed: Callable[[str], bool]
    ) -> "_Column":
        asserts = is_assertion(name)
        return cls(name, asserts, known_type(name) if asserts else None, is_needed(name))


def _record(row: Row, columns: list[_Column], place: str, report: Report) -> Record:
    record = Record(place)
    for index, cell in enumerate(row.cells):
        column = columns[index] if index < len(columns) else None
        if column is None or not column.name:
            is_row_number = index == 0 and cell.isdecimal()  # pandas saves its index under no name
            if cell.strip() and not is_row_number:
                cause = f"{quoted(cell)} has no header; name its column, or quote a cell with a delimiter"
                report.add(cell_place(place, index), cause)
        elif not column.is_assertion:
            record.texts[column.name] = cell
            if isinstance(cell, Unclear) and column.is_needed:
                report.add(cell_place(place, index, column.name), cell.cause)
        elif cell.strip():
            record.assertions += _cell_assertion(cell, column, cell_place(place, index, column.name), report)
    return record


def _cell_assertion(cell: str, column: _Column, place: str, report: Report) -> list[Written]:
    try:
        form = value_form(column.type or "")
        if form.is_absent or (form.is_optional and cell.strip().lower() in _TICKS):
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
