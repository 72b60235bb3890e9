"""Reads the sheets of an xlsx workbook as rows of text. A hidden sheet has none."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

from evals.suitefiles.rows import MAX_FILLED_ROWS, Row, Stored, Sum, Unclear, filled_rows
from sable.errors import InvalidInput
from sable.limits import MAX_SUITE_BYTES
from sable.reading.bounds import TOO_LARGE, TOO_MANY_TASKS
from sable.reading.faults import quoted
from sable.reading.fields import Bare, plain_line_ends
from sable.reading.terms import current_terms

_RETYPE = "format the column as Text and type the value again"
_RECALCULATE = "open the file in a spreadsheet, recalculate it and save it, or type the value"
_TO_CALCULATE = re.compile(rb'fullCalcOnLoad="(?:1|true)"|calcCompleted="(?:0|false)"')
_SUMMING = re.compile(
    r"=(?:SUM|SUBTOTAL|AVERAGE|COUNTA?)\((?:[0-9]+,)?\$?([A-Z]+)\$?[0-9]+:\$?\1\$?([0-9]{1,7})\)"
)
_SAVED_RESULT = re.compile(rb"</f><v>([^<]*+)")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+([0-9]+)):[A-Z]+([0-9]+)"')
_HIDDEN_ROW = re.compile(rb'<(?:\w{1,20}:)?row (?=[^<>]*?\bhidden="(?:1|true)")(?:[^<>]*? )?r="([0-9]{1,7})"')
_HIDDEN_COLUMNS = re.compile(
    rb'<(?:\w{1,20}:)?col (?=[^<>]*?\bhidden="(?:1|true)")'
    rb'(?=[^<>]*?\bmin="(\d{1,5})")[^<>]*?\bmax="(\d{1,5})"'
)
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")
_SHOWN_IN_FULL = re.compile(r"-?[0-9.]{1,11}")  # the General format rounds anything longer
_EXACT_DIGITS = 15  # a spreadsheet turns later digits into zeros
# For an upload: several times what a workbook of that size needs.
_LEAST_CPU_S, _CPU_S_PER_BYTE, _MOST_CPU_S = 2, 0.0001, 60


def workbook_sheets(data: bytes) -> dict[str, list[Row]]:
    """A few kilobytes can unpack to minutes of work, so a web process leaves that to a confined one."""
    if not current_terms().sender:
        return _workbook_sheets(data)
    from evals.suitefiles.data.confinement import confined

    return confined(_confined_sheets, data)


def _confined_sheets(data: bytes) -> dict[str, list[Row]]:
    import openpyxl  # noqa: F401  # before the timer starts

    from evals.suitefiles.data.confinement import begin_step

    cause = "the workbook takes too much time or memory to read; save its sheet as CSV UTF-8"
    begin_step("", cause, cpu_s=min(_LEAST_CPU_S + _CPU_S_PER_BYTE * len(data), _MOST_CPU_S))
    return _workbook_sheets(data)


def _workbook_sheets(data: bytes) -> dict[str, list[Row]]:
    try:
        with warnings.catch_warnings(), zipfile.ZipFile(io.BytesIO(data)) as archive:
            # openpyxl warns of styles and other features that hold no text.
            warnings.filterwarnings("ignore", module="openpyxl")
            return dict(_filled_sheets(data, archive))
    except (InvalidInput, MemoryError):
        raise
    except Exception:  # a damaged file surfaces as any error of zipfile, zlib, the XML parser or openpyxl
        cause = "not a readable xlsx workbook; save it again as .xlsx, with no password, or as CSV UTF-8"
        raise InvalidInput.at("", cause) from None


def _filled_sheets(data: bytes, archive: zipfile.ZipFile) -> Iterator[tuple[str, list[Row]]]:
    from openpyxl import load_workbook  # slow to import

    # The declared sizes can be trusted: zipfile stops reading a member at its own.
    if sum(member.file_size for member in archive.infolist()) > MAX_SUITE_BYTES:
        raise InvalidInput.at("", f"once unpacked, the workbook is {TOO_LARGE}")
    # openpyxl shows a cell's formula or its last result, never both.
    results: Any = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    formulas = load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
    # A library that writes a formula saves 0 as its result, and asks the next reader to calculate.
    books = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    is_stale = any(map(_TO_CALCULATE.search, books))
    for sheet, formula_sheet in zip(results.worksheets, formulas.worksheets, strict=True):
        if sheet.sheet_state != "visible":
            yield sheet.title, []
            continue
        found = _rows(sheet, formula_sheet, archive.read(sheet._worksheet_path), is_stale)
        rows = list(islice(filled_rows(found), MAX_FILLED_ROWS + 1))
        if len(rows) > MAX_FILLED_ROWS:
            raise InvalidInput.at(f"row {rows[-1].number}", TOO_MANY_TASKS)
        if rows:
            yield sheet.title, rows


def _rows(sheet: Any, formula_sheet: Any, xml: bytes, is_stale: bool) -> Iterator[Row]:
    # Read-only, openpyxl tells of neither hidden cells nor merges.
    hidden = {int(number) for number in _HIDDEN_ROW.findall(xml)}
    columns = frozenset(i for a, b in _HIDDEN_COLUMNS.findall(xml) for i in range(int(a) - 1, int(b)))
    merged = {first.decode() for first, top, bottom in _MERGED.findall(xml) if top != bottom}
    # A program that converts such a file may keep the zeros and drop the request.
    saved = _SAVED_RESULT.findall(xml)
    is_stale |= len(saved) > 1 and {*saved} == {b"0"}
    # Some writers declare too small a range, and cells outside it would be dropped.
    sheet.reset_dimensions()
    formula_sheet.reset_dimensions()
    size = 0
    for number, (cells, sources) in enumerate(zip(sheet.rows, formula_sheet.values, strict=True), 1):
        texts = [
            _cell_text(cell, source, merged, is_stale) for cell, source in zip(cells, sources, strict=True)
        ]
        size += sum(map(len, texts))  # one stored text can fill any number of cells
        if size > MAX_SUITE_BYTES:
            raise InvalidInput.at(f"row {number}", f"once unpacked, the workbook is {TOO_LARGE}")
        yield Row(number, texts, is_hidden=number in hidden, hidden_columns=columns)


def _cell_text(cell: Any, source: object, merged: set[str], is_stale: bool) -> str:
    value = cell.value
    if source is None and value is None:
        return ""
    is_formula = source != value
    summing = _SUMMING.fullmatch(str(source)) if is_formula else None
    if summing and summing[1] == cell.column_letter and int(summing[2]) < cell.row:
        return Sum.because(str(value), "sums up the cells above it; delete the row, or type the value")
    if is_formula and not value and (is_stale or (value is None and cell.data_type != "str")):
        return Unclear.because("=", f"a formula with no saved result; {_RECALCULATE}")
    if value is None:  # a formula that gave ""
        return ""
    if merged and cell.coordinate in merged:
        return Unclear.because(str(value), "is merged across rows; unmerge it and fill in each row")
    if cell.data_type == "e":
        return Unclear.because(str(value), f"holds the spreadsheet error {quoted(str(value))}")
    if isinstance(value, str):
        unescaped = _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
        return plain_line_ends(unescaped)
    if isinstance(value, bool):
        return Bare(str(value).upper())  # as the sheet shows it
    if isinstance(value, int | float):
        return _number_text(value, cell.number_format)
    return Unclear.because(str(value), f"a date or time does not keep its spelling; {_RETYPE}")


def _number_text(number: float, number_format: str) -> str:
    is_whole = number == int(number)
    written = str(int(number) if is_whole else number)
    is_plain = number_format.lower() in ("general", "@") or (is_whole and number_format == "0")
    if is_plain and (abs(number) < 10**_EXACT_DIGITS if is_whole else _SHOWN_IN_FULL.fullmatch(written)):
        return Stored(written)
    cause = f"the number {quoted(written)} is shown differently (format {quoted(number_format)}); {_RETYPE}"
    return Unclear.because(written, cause)
