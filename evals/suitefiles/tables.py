"""The assertions and other texts that each row of a table gives."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from evals.content import SuiteDraft
from evals.scoring.kinds import value_form
from evals.suitefiles.cases import Cases
from evals.suitefiles.columns import Columns, place_columns
from evals.suitefiles.delimited import delimited_table
from evals.suitefiles.rows import (
    HeaderTest,
    Table,
    Unclear,
    cell_place,
    find_table,
    no_header,
    refuse_stray_seal,
)
from evals.suitefiles.shorthand import expand, known_type, split_expected, takes_a_list
from evals.suitefiles.suite import Kind
from evals.suitefiles.tasks import REFUSED
from evals.suitefiles.workbook import workbook_rows
from sable.reading.documents import decode_text
from sable.reading.faults import Report, Trail, quoted

TABLE_EXTENSIONS = (".csv", ".tsv", ".xlsx")

_SUMMARY_LABELS = ("total", "totals", "subtotal", "grand total", "sum")
_TICKS = dict.fromkeys(("true", "yes", "x", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_DECIMAL_OR_GROUPED = re.compile(r"(-?[1-9][0-9]{0,2})([,.])([0-9]{3})")

_Cell = tuple[int, str, str]  # its column's index and name, and its text


def load_table(data: bytes, extension: str, tests: Sequence[HeaderTest], wanted: str) -> Table:
    """The header is found by the first of `tests` that finds one."""
    if extension != ".xlsx":
        return delimited_table(decode_text(data), tests, wanted)
    rows = workbook_rows(data)
    for test in tests:
        if table := find_table(rows, test):
            return table
    raise no_header(wanted)


def table_draft(table: Table, kind: Kind, filename: str, options: Mapping[str, Any]) -> SuiteDraft:
    cases, names = Cases(), [cell.strip() for cell in table.header.cells]
    columns = place_columns(table.header, filename, cases.report, table.unit)
    types = {name: known_type(name) for name in names if columns.is_assertion(name)}
    prompt_index = names.index(columns.prompt)
    for place, cells in records(table, [columns.prompt], cases.report):
        texts = {name: cell for _, name, cell in cells}
        prompt, assertions = texts.get(columns.prompt, ""), list[object]()
        places: dict[Trail, str] = {("input",): cell_place(place, prompt_index, columns.prompt)}
        for index, name, cell in cells:
            if name in types and cell.strip():
                where = cell_place(place, index, name)
                for assertion in _assertions_in(cell, types[name], where, table, cases):
                    places["assertions", len(assertions)] = where
                    assertions.append(assertion)
        if prompt or assertions:  # any other row has only a remark, or an id that was filled in ahead
            _doubt_totals(place, prompt, cases.report)
            case = {"input": REFUSED if isinstance(prompt, Unclear) else prompt, "assertions": assertions}
            cases.add(place, case | _labels(texts, columns), places)
    return cases.draft(kind, options)


def _assertions_in(cell: str, kind: str | None, place: str, table: Table, cases: Cases) -> Sequence[object]:
    """`kind` is the column's type, or None where each cell names its own."""
    try:
        form, value = value_form(kind or ""), cell.strip()
        if kind and (form.is_absent or (form.is_optional and value.lower() in _TICKS)):
            return expand(kind, None) if _is_ticked(cell) else []
        if isinstance(cell, Unclear):
            raise ValueError(cell.cause)
        if kind is None:
            kind, value = split_expected(cell, partial(cases.report.warn, place))
        if kind == "number":
            _doubt_number(place, value, table, cases.report)
        if takes_a_list(kind):
            cases.budget.spend(0, value.count(","), place)
        return expand(kind, value)
    except ValueError as error:
        cases.report.add(place, str(error))
        return [REFUSED]


def _labels(texts: dict[str, str], columns: Columns) -> dict[str, object]:
    def tidy(text: str) -> str:
        return "" if isinstance(text, Unclear) else " ".join(text.split())

    tags = [texts.get(name, "") for name in columns.tags]
    tags += [tag for name in columns.tag_lists for tag in re.split("[,;]", texts.get(name, ""))]
    return {
        "id": tidy(texts.get(columns.id or "", "")) or None,
        "tags": list(dict.fromkeys(filter(None, map(tidy, tags)))) or None,
    }


def records(table: Table, needed: Collection[str], report: Report) -> Iterator[tuple[str, list[_Cell]]]:
    """Each row's place, and its cells that have a header. An unclear cell is a fault if it is `needed`."""
    for row in (*table.titles, table.header):
        refuse_stray_seal(row.cells, f"{table.unit} {row.number}")
    for title in table.titles:
        if sum(bool(cell.strip()) for cell in title.cells) > 1:
            report.warn(title.place(), "is above the header, so it is read as a title, not a case")
    names = [cell.strip() for cell in table.header.cells]
    for row in table.body:
        if row.cells == table.header.cells:  # files joined end to end repeat their header
            continue
        place, cells = row.place(table.unit), []
        if row.is_hidden:
            report.warn(place, "is hidden in the workbook, but is read as a case; delete it to leave it out")
        for index, cell in enumerate(row.cells):
            if not (name := names[index] if index < len(names) else ""):
                refuse_headless(cell, place, index, report)
                continue
            if isinstance(cell, Unclear) and name in needed:
                report.add(cell_place(place, index, name), cell.cause)
            cells.append((index, name, cell))
        yield place, cells


def refuse_headless(cell: str, place: str, index: int, report: Report) -> None:
    if cell.strip() and not (index == 0 and cell.isdecimal()):  # pandas saves its index under no name
        cause = f"{quoted(cell)} has no header; name its column, or quote a cell with a delimiter"
        report.add(cell_place(place, index), cause)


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


def _is_ticked(cell: str) -> bool:
    ticked = _TICKS.get(cell.strip().lower())
    if ticked is None:
        raise ValueError(f"expected true, false or an empty cell, found {quoted(cell)}")
    return ticked
