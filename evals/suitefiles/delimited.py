"""Splits CSV and TSV into rows.

The csv module does not fit: given the cell `"Hello" in French?` it either drops the quotes or stops, it takes
an unclosed quote to the end of the file, and its limit on a cell's size is a setting of the whole process.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evals.suitefiles.rows import HeaderTest, Row, Table, find_table, no_header
from sable.errors import InvalidInput
from sable.reading.fields import plain_line_ends

_QUOTE_FAULT = (
    "a cell opens with a double quote that does not close at its end; "
    'put the whole cell in quotes and double each quote inside it ("")'
)


def delimited_table(text: str, tests: Sequence[HeaderTest], wanted: str) -> Table:
    """The delimiter is the one that reveals the header soonest, by the first test that finds one."""
    text, is_header = plain_line_ends(text), tests[0]
    tables, errors = [], []
    for delimiter in ",;\t":
        try:
            if table := find_table(_Splitter(text, delimiter).rows(), is_header):
                tables.append((table, delimiter))
        except InvalidInput as error:
            errors.append(error)
    if not tables:
        if "\0" in text:
            raise InvalidInput.at("", "the text holds NUL characters; save it again as UTF-8")
        if len(tests) > 1:
            return delimited_table(text, tests[1:], wanted)
        raise (
            errors[0] if len(errors) == 3 else no_header(f"{wanted}, separated by commas, semicolons or tabs")
        )
    table, delimiter = min(tables, key=lambda found: (found[0].header.number, -len(found[0].header.cells)))
    # A header typed as "input, contains" shows that the space after each delimiter is only layout.
    later_names = [name for name in table.header.cells[1:] if name]
    if later_names and all(name.startswith(" ") for name in later_names):
        table = find_table(_Splitter(text, delimiter, is_spaced=True).rows(), is_header) or table
    return replace(table, delimiter=delimiter)


class _Splitter:
    def __init__(self, text: str, delimiter: str, *, is_spaced: bool = False) -> None:
        self._text = text
        self._delimiter = delimiter
        self._is_spaced = is_spaced
        self._quoted = re.compile(f' *+"((?:[^"]++|"")*+)" *+(?=[{delimiter}\n]|\\Z)')
        self._bare = re.compile(f"[^{delimiter}\n]*+")
        self._position = 0

    def rows(self) -> Iterator[Row]:
        number = 0
        while self._position < len(self._text):
            number += 1
            yield Row(number, self._cells(number))

    def _cells(self, number: int) -> list[str]:
        end = self._text.find("\n", self._position)
        line = self._text[self._position : end if end >= 0 else None]
        if '"' not in line and not self._is_spaced:
            self._position += len(line) + 1
            return line.split(self._delimiter, Row.MAX_CELLS)
        cells = [self._cell(number)]
        while (
            self._text[self._position - 1 : self._position] == self._delimiter and len(cells) <= Row.MAX_CELLS
        ):
            cells.append(self._cell(number))
        return cells

    def _cell(self, number: int) -> str:
        """Reads one cell, and steps past the delimiter or line end after it."""
        if match := self._quoted.match(self._text, self._position):
            self._position = match.end() + 1
            return match[1].replace('""', '"')
        match = self._bare.match(self._text, self._position)
        cell = match[0] if match else ""
        if _is_badly_quoted(cell.strip(" ")):
            raise InvalidInput.at(f"row {number}", _QUOTE_FAULT)
        self._position += len(cell) + 1
        return cell.lstrip(" ") if self._is_spaced else cell


def _is_badly_quoted(cell: str) -> bool:
    """`"Yes" or "no"` starts with a quotation; `"Say "no" twice"` is quoted, but lacks its doubling."""
    if not cell.startswith('"'):
        return False
    first, _, rest = cell[1:].partition('"')
    return cell.count('"') % 2 == 1 or not first or first.endswith(" ") or rest[:1].isalnum()
