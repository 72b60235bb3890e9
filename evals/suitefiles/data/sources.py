"""Reads data files of any format as rows of named fields."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePath
from typing import Any

from evals.suitefiles.data.confinement import begin_step
from evals.suitefiles.data.files import DataFile
from evals.suitefiles.data.values import Record, for_template, measure
from evals.suitefiles.json_rows import json_records, lists_of_rows
from evals.suitefiles.rows import HeaderTest, Table, Unclear, refuse_stray_seal
from evals.suitefiles.shorthand import spelled
from evals.suitefiles.tables import TABLE_EXTENSIONS, doubts_about_cells, load_table, records
from evals.suitefiles.tasks import REFUSED
from sable.errors import Fault, InvalidInput
from sable.limits import MAX_SUITE_BYTES, MAX_TASKS
from sable.reading.bounds import TOO_LARGE, TOO_MANY_TASKS, Budget
from sable.reading.documents import Number, decode_text, parse_json
from sable.reading.faults import Report, label
from sable.reading.fields import kind_of
from sable.reading.places import Place, part_of, position_of

_READING_CPU_S = 30  # for all the files; a workbook of 20,000 rows takes several seconds
_LFS_POINTER = b"version https://git-lfs"

_Placed = Iterator[tuple[str, object]]
_BATCH_ROWS = 256
_DAMAGED = "not a readable Parquet file; it is cut short or damaged, or too large once unpacked"


@dataclass(frozen=True, slots=True)
class DataRow:
    place: str
    fields: Record
    file: Record


def read_rows(files: Iterable[DataFile], used: frozenset[str], report: Report) -> list[DataRow]:
    """`used` are the fields that the template names. They tell a table's header from a title above it."""
    rows: list[DataRow] = []
    budget = Budget("once unpacked, the data")
    for index, file in enumerate(files):
        name, path = Place(label(file.name), (index,)), PurePath(file.name)
        cause = "takes too much memory or time to read; it is damaged, or too large once unpacked"
        begin_step(name, cause, cpu_s=None if index else _READING_CPU_S)
        about = Record(name=path.name, stem=path.stem, folder=file.folder)
        own_report, rows_before = Report(), len(rows)
        try:
            for place, row in _rows_of(file, used, own_report):
                if len(rows) == MAX_TASKS:
                    raise InvalidInput.at(place, TOO_MANY_TASKS)
                if isinstance(row, dict):
                    refuse_stray_seal(row, place)
                    budget.spend(*measure(row), place)
                    rows.append(DataRow(_within(name, place), for_template(row), about))
                elif row is not REFUSED:
                    raise InvalidInput.at(place, f"expected an object with fields, found {kind_of(row)}")
            own_report.raise_faults()
        except InvalidInput as error:
            raise InvalidInput(Fault(_within(name, f.place), f.cause) for f in error.faults) from None
        if len(rows) == rows_before:
            raise InvalidInput.at(name, "has no rows")
        for warning in own_report.warnings:
            report.warn(_within(name, warning.place), warning.cause)
    return rows


def _within(file: Place, place: str) -> Place:
    return part_of(file, place, position_of(place))


def _rows_of(file: DataFile, used: frozenset[str], report: Report) -> _Placed:
    if not file.content or file.content.isspace():
        raise InvalidInput.at("", "the file is empty")
    if file.content.startswith(_LFS_POINTER):
        raise InvalidInput.at("", "is a Git LFS pointer and not the data; fetch that with `git lfs pull`")
    if file.extension in TABLE_EXTENSIONS:
        return _table_rows(_table(file, used), used, report)
    if file.extension == ".parquet":
        return _numbered(_parquet_rows(file.content, used))
    text = decode_text(file.content)
    if file.extension == ".json":
        return _numbered(_json_rows(text))
    if text.lstrip().startswith("["):
        raise InvalidInput.at("line 1", "this is a JSON list, not one row to a line; name the file .json")
    return json_records(text, report)


def _numbered(rows: Iterable[object]) -> _Placed:
    return ((Place(f"row {number}", (number,)), row) for number, row in enumerate(rows, 1))


def _json_rows(text: str) -> list[Any]:
    try:
        document = parse_json(text)
    except InvalidInput as error:
        if "extra data (found '{')" not in error.message:
            raise
        raise InvalidInput.at("", "has one object after another; name the file .jsonl") from None
    if isinstance(document, list):
        return document
    lists = lists_of_rows(document)
    refuse_stray_seal(document if lists else (), "")
    if len(lists) != 1:
        found = f"lists under {', '.join(map(label, list(lists)[:10]))}" if lists else "no such list"
        raise InvalidInput.at(
            "", f"expected a list of rows, or an object with one list of rows; found {found}"
        )
    return next(iter(lists.values()))


def _table(file: DataFile, used: frozenset[str]) -> Table:
    wanted = {*map(spelled, used)}
    # The last two find a header that lacks the fields, so that the fault can list those that it has.
    tests: tuple[HeaderTest, ...] = (
        lambda names: bool(wanted) and wanted <= {*map(spelled, names)},
        lambda names: len(names) > 1 and not wanted.isdisjoint(map(spelled, names)),
        lambda names: len(names) > 1,
        lambda names: True,
    )
    return load_table(file.content, file.extension, tests, "the names of its columns")


def _table_rows(table: Table, used: frozenset[str], report: Report) -> _Placed:
    header = [cell.strip() for cell in table.header.cells if cell.strip()]
    columns = _columns_for(used, header, f"row {table.header.number}")
    needed = {*columns.values()}
    for place, found in records(table, needed, report):
        cells = dict.fromkeys(header, "") | {name: cell for _, name, cell in found}
        doubts_about_cells(place, {name: cells[name] for name in cells if name in needed}, table, report)
        clear = {name: cell for name, cell in cells.items() if not isinstance(cell, Unclear)}
        yield place, clear | {name: cells[column] for name, column in columns.items()}


def _columns_for(used: frozenset[str], header: list[str], place: str) -> dict[str, str]:
    """As in any table, the letter case of a column's name makes no difference."""
    columns = {}
    for name in sorted(used):
        alike = [column for column in header if spelled(column) == spelled(name)]
        found = [column for column in alike if column == name] or alike
        if len(found) > 1:
            raise InvalidInput.at(f"{place}, column {label(found[1])}", "this column is given twice")
        if found:
            columns[name] = found[0]
    return columns


def _parquet_rows(content: bytes, used: Collection[str]) -> Iterator[dict[str, Any]]:
    """With JSON's values. A column that JSON cannot hold, such as images, is a fault only if it is `used`."""
    from arro3.io import read_parquet  # slow to import

    size_bytes = 0
    try:
        for batch in read_parquet(content, batch_size=_BATCH_ROWS):
            size_bytes += batch.nbytes
            if size_bytes > MAX_SUITE_BYTES:
                raise InvalidInput.at("", f"once unpacked, the file is {TOO_LARGE}")
            columns = dict(_columns(batch, used))
            yield from ({name: columns[name][index] for name in columns} for index in range(batch.num_rows))
    except (InvalidInput, MemoryError, GeneratorExit):
        raise
    except BaseException:  # a panic in Rust is no Exception
        raise InvalidInput.at("", _DAMAGED) from None


def _columns(batch: Any, used: Collection[str]) -> Iterator[tuple[str, list[Any]]]:
    for index, name in enumerate(batch.column_names):
        if name in used and batch.column_names.count(name) > 1:
            raise InvalidInput.at(f"column {label(name)}", "this column is given twice")
        try:
            yield name, _values(batch.column(index))
        except (ValueError, NotImplementedError):
            if name in used:
                cause = "holds values that are not text or numbers, such as images"
                raise InvalidInput.at(f"column {label(name)}", cause) from None


def _values(column: Any) -> list[Any]:
    from arro3.core import DataType

    if DataType.is_temporal(column.type):
        return list(column.cast(DataType.string()).to_pylist())
    if DataType.is_float32(column.type):  # or 0.1 would be widened to 0.10000000149011612
        return [_as_json(text and float(text)) for text in column.cast(DataType.string()).to_pylist()]
    return [_as_json(value) for value in column.to_pylist()]


def _as_json(value: object) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, float) and math.isnan(value):  # how pandas marks an empty cell
        return None
    if isinstance(value, int | float):
        return Number(value)
    if isinstance(value, Decimal):
        return Number(f"{value:f}")
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return value.decode() if isinstance(value, bytes) else str(value)
