"""A table of tests. Its columns are variables, but for those whose names start with two underscores."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from evals.suitefiles.columns import is_expected_column
from evals.suitefiles.expected import forbidden_texts
from evals.suitefiles.promptfoo.assertions import is_translated
from evals.suitefiles.promptfoo.code import language_of
from evals.suitefiles.promptfoo.files import extension_of, is_reference
from evals.suitefiles.promptfoo.report import Placed
from evals.suitefiles.rows import HeaderTest, Row, Table, Unclear, cell_place, filled_rows
from evals.suitefiles.shorthand import comma_list, known_type, spelled, split_expected
from evals.suitefiles.tables import find_totals, load_table, refuse_headless
from evals.suitefiles.tasks import REFUSED
from sable.errors import InvalidInput
from sable.limits import MAX_TASKS
from sable.reading.documents import decode_text
from sable.reading.faults import Report, Trail, label, quoted
from sable.reading.places import Place, Position

_WANTED = "the column names: the prompt's variables, and assertion columns such as __expected"
_TYPED_CELL = re.compile(r"([a-z-]{1,40})(?:\(([0-9.]{1,20})\))?(?::(.*))?", re.DOTALL)
_TEST_COLUMNS = ("__description", "__metric", "__threshold", "__providerOutput")


def table_entries(
    name: str, data: bytes, words: Collection[str], report: Report, start: Position
) -> Iterator[tuple[Trail, Any]]:
    """Each row as a config would give its test. `words` are those of the templates that may use it.

    `start` is the position of the config's entry that names the file.
    """

    def place_of(row: Row) -> Placed:
        return Placed(row.place(file=file), (*start, row.number))

    def is_header(names: list[str]) -> bool:
        return any(column in words or _is_expected(column) for column in names)

    file = f"{label(name)}, "
    try:
        table = _regular_csv(name, data, is_header) or load_table(
            data, extension_of(name), (is_header, bool), _WANTED
        )
        rows = list(islice(table.body, MAX_TASKS + 1))
    except InvalidInput as error:
        for fault in error.faults:
            report.add(Place((file + fault.place).removesuffix(", "), start), fault.cause)
        return
    for title in table.titles:
        report.warn(place_of(title), "is above the header, so it is read as a title, not a test")
    columns = [cell.strip() for cell in table.header.cells]
    _check_columns(columns, words, place_of(table.header), report)
    if table.notice:
        report.warn(Place(label(name), start), table.notice)
    totals = find_totals([(place_of(row), dict(enumerate(row.cells))) for row in rows], report)
    for index, row in enumerate(rows):
        place = place_of(row)
        if row.is_hidden:
            report.warn(place, "is hidden in the workbook, so it is left out")
        elif index not in totals and row.cells != table.header.cells:  # joined files repeat their header
            yield (place,), _test(row, columns, place, report)


def _regular_csv(name: str, data: bytes, is_header: HeaderTest) -> Table | None:
    """A file that promptfoo can read keeps every space, which Sable's more forgiving reader would not."""
    if extension_of(name) != ".csv":
        return None
    with suppress(csv.Error, StopIteration):
        lines = csv.reader(io.StringIO(decode_text(data), newline=""), strict=True)
        rows = filled_rows(Row(number, cells) for number, cells in enumerate(lines, 1))
        header, body = next(rows), list(islice(rows, MAX_TASKS + 1))
        if is_header([*map(str.strip, header.cells)]) and all(
            len(r.cells) == len(header.cells) for r in body
        ):
            return Table([], header, iter(body))
    return None


def _is_expected(column: str) -> bool:
    return column.startswith("__expected") or is_expected_column(column)


def _check_columns(columns: list[str], words: Collection[str], row: str, report: Report) -> None:
    for index, (name, count) in enumerate(Counter(filter(None, columns)).items()):
        place = cell_place(row, index, name)
        if count > 1 and not _is_expected(name):
            report.add(place, "this column is given twice")
        elif name.startswith("__config"):
            report.add(place, "is not supported; write the threshold in the cell, as in latency(3000)")
        elif name.startswith("_expected") and name not in words:
            report.add(place, "would be a variable; for assertions, start its name with two underscores")
        elif known_type(name) and name not in words:
            report.warn(place, f"is a variable, as in promptfoo; for a check, put '{name}: …' in __expected")


def _test(row: Row, columns: list[str], place: str, report: Report) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "options": {}, "metadata": {}}
    for index, cell in enumerate(row.cells):
        name = columns[index] if index < len(columns) else ""
        if isinstance(cell, Unclear):
            report.add(cell_place(place, index, name), cell.cause)
        elif not name:
            refuse_headless(cell, place, index, report)
        elif _is_expected(name):
            if cell.strip():
                column = cell_place(place, index, name)
                where = Placed(column, column.position)
                test["assert"].append((where, _assertion(cell.strip(), where, report)))
        elif name in ("__prefix", "__suffix"):
            test["options"][name[2:]] = cell
        elif name in _TEST_COLUMNS:
            test[name[2:]] = cell or None
        elif name.startswith("__metadata:"):
            key = name.removeprefix("__metadata:")
            test["metadata"][key.removesuffix("[]")] = _items(cell) if key.endswith("[]") else cell
        else:
            test["vars"][name] = cell
    return test


def _items(cell: str) -> list[str]:
    return [item.replace("\\,", ",") for item in re.split(r"(?<!\\),", cell)]


def _assertion(cell: str, place: str, report: Report) -> object:
    if is_reference(cell) and (language := language_of(cell)):
        return {"type": language, "value": cell}
    typed = _TYPED_CELL.fullmatch(re.sub(r"\A(fn|eval):", "javascript:", cell))
    if typed and typed[1] in ("answer", "reference"):  # types in Sable, but text in promptfoo
        return {"type": "equals", "value": cell}
    try:
        # One bare word, such as "cost", is more likely the expected answer.
        if typed and is_translated(typed[1]) and not cell.isalpha():
            value = (typed[3] or "").strip()
            if forbidden_texts(spelled(typed[1]), value):
                raise ValueError(
                    f"{quoted(value)} is a list, but would be one text; write not-contains-any: a, b"
                )
            is_list = typed[1].endswith(("-any", "-all"))
            return {"type": typed[1], "threshold": typed[2], "value": comma_list(value) if is_list else value}
        return dict(zip(("type", "value"), split_expected(cell, partial(report.warn, place)), strict=True))
    except ValueError as error:
        report.add(place, str(error))
        return REFUSED
