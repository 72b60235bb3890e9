"""Reads the one filled sheet of an xlsx workbook as rows of text."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from evals.suitefiles.rows import Row, Unclear, filled_rows
from sable.errors import InvalidInput
from sable.limits import MAX_SUITE_BYTES, MAX_TASKS
from sable.reading.bounds import TOO_LARGE, TOO_MANY_TASKS
from sable.reading.faults import quoted
from sable.reading.fields import plain_line_ends
from sable.reading.terms import current_terms

_RETYPE = "format the column as Text and type the value again"
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+([0-9]+)):[A-Z]+([0-9]+)"')
_HIDDEN_ROW = re.compile(rb'<(?:\w{1,20}:)?row (?=[^<>]*?\bhidden="(?:1|true)")(?:[^<>]*? )?r="([0-9]{1,7})"')
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")
_SHOWN_IN_FULL = re.compile(r"-?[0-9.]{1,11}")  # the General format rounds anything longer
_MAX_FILLED_ROWS = MAX_TASKS + 1000  # with room for titles and repeated headers
_EXACT_DIGITS = 15  # a spreadsheet turns later digits into zeros
# For an upload: several times what a workbook of that size needs.
_LEAST_CPU_S, _CPU_S_PER_BYTE, _MOST_CPU_S = 2, 0.0001, 60


def workbook_rows(data: bytes) -> list[Row]:
    """A few kilobytes can unpack to minutes of work, so a web process leaves that to a confined one."""
    if not current_terms().sender:
        return _workbook_rows(data)
    from evals.suitefiles.data.confinement import confined

    return confined(_confined_rows, data)


def _confined_rows(data: bytes) -> list[Row]:
    import openpyxl  # noqa: F401  # before the timer starts

    from evals.suitefiles.data.confinement import begin_step

    cause = "the workbook takes too much time or memory to read; save its sheet as CSV UTF-8"
    begin_step("", cause, cpu_s=min(_LEAST_CPU_S + _CPU_S_PER_BYTE * len(data), _MOST_CPU_S))
    return _workbook_rows(data)


def _workbook_rows(data: bytes) -> list[Row]:
    try:
        with warnings.catch_warnings():
            # openpyxl warns of styles and other features that hold no text.
            warnings.filterwarnings("ignore", module="openpyxl")
            sheets = _filled_sheets(data, *_inspect_archive(data))
    except (InvalidInput, MemoryError):
        raise
    except Exception:  # a damaged file surfaces as any error of zipfile, zlib, the XML parser or openpyxl
        cause = "not a readable xlsx workbook; save it again as .xlsx, with no password, or as CSV UTF-8"
        raise InvalidInput.at("", cause) from None
    if len(sheets) > 1:
        names = ", ".join(map(quoted, sheets))
        raise InvalidInput.at(
            "", f"the sheets {names} both hold cells; keep the suite's sheet alone in its file"
        )
    return next(iter(sheets.values()), [])


def _inspect_archive(data: bytes) -> tuple[set[str], set[int]]:
    """Checks the unpacked size. Returns the first cell of each merge that spans rows, and the hidden rows."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # The declared sizes can be trusted: zipfile stops reading a member at its own.
        if sum(member.file_size for member in archive.infolist()) > MAX_SUITE_BYTES:
            raise InvalidInput.at("", f"once unpacked, the workbook is {TOO_LARGE}")
        sheets = [archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/")]
        merges = (merge for sheet in sheets for merge in _MERGED.findall(sheet))
        hidden = {int(number) for sheet in sheets for number in _HIDDEN_ROW.findall(sheet)}
        return {first.decode() for first, top, bottom in merges if top != bottom}, hidden


def _filled_sheets(data: bytes, merged: set[str], hidden: set[int]) -> dict[str, list[Row]]:
    from openpyxl import load_workbook  # slow to import

    # openpyxl shows a cell's formula or its last result, never both.
    results = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    formulas = load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
    sheets = {}
    for sheet, formula_sheet in zip(results.worksheets, formulas.worksheets, strict=True):
        rows = list(islice(filled_rows(_rows(sheet, formula_sheet, merged)), _MAX_FILLED_ROWS + 1))
        if len(rows) > _MAX_FILLED_ROWS:
            raise InvalidInput.at(f"row {rows[-1].number}", TOO_MANY_TASKS)
        if rows:
            sheets[sheet.title] = [
                replace(row, is_hidden=True) if row.number in hidden else row for row in rows
            ]
        if len(sheets) > 1:
            break
    return sheets


def _rows(sheet: Any, formula_sheet: Any, merged: set[str]) -> Iterator[Row]:
    # Some writers declare too small a range, and cells outside it would be dropped.
    sheet.reset_dimensions()
    formula_sheet.reset_dimensions()
    size = 0
    for number, (cells, sources) in enumerate(zip(sheet.rows, formula_sheet.values, strict=True), 1):
        row = Row(
            number, [_cell_text(cell, source, merged) for cell, source in zip(cells, sources, strict=True)]
        )
        size += sum(map(len, row.cells))  # one stored text can fill any number of cells
        if size > MAX_SUITE_BYTES:
            raise InvalidInput.at(f"row {number}", f"once unpacked, the workbook is {TOO_LARGE}")
        yield row


def _cell_text(cell: Any, source: object, merged: set[str]) -> str:
    value = cell.value
    if value is None:
        if source is None or cell.data_type == "str":  # the second is a formula that gave ""
            return ""
        return Unclear.because(
            "=", "a formula with no saved result; open the file in a spreadsheet and save it"
        )
    if merged and cell.coordinate in merged:
        return Unclear.because(str(value), "is merged across rows; unmerge it and fill in each row")
    if cell.data_type == "e":
        return Unclear.because(str(value), f"holds the spreadsheet error {quoted(str(value))}")
    if isinstance(value, str):
        unescaped = _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
        return plain_line_ends(unescaped)
    if isinstance(value, bool):
        return Unclear.because(str(value), f"a true/false cell does not keep its spelling; {_RETYPE}")
    if isinstance(value, int | float):
        return _number_text(value, cell.number_format)
    return Unclear.because(str(value), f"a date or time does not keep its spelling; {_RETYPE}")


def _number_text(number: float, number_format: str) -> str:
    is_whole = number == int(number)
    written = str(int(number) if is_whole else number)
    is_plain = number_format.lower() in ("general", "@") or (is_whole and number_format == "0")
    if is_plain and (abs(number) < 10**_EXACT_DIGITS if is_whole else _SHOWN_IN_FULL.fullmatch(written)):
        return written
    cause = f"the number {quoted(written)} is shown differently (format {quoted(number_format)}); {_RETYPE}"
    return Unclear.because(written, cause)
