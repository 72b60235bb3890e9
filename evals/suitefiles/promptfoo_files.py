"""The table that a promptfoo config names as `tests: file://…`. Its columns are variables and assertions."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from evals.suitefiles.columns import is_assertion_column, is_expected_column
from evals.suitefiles.rows import Row
from evals.suitefiles.shorthand import is_later_type
from evals.suitefiles.tables import TABLE_EXTENSIONS, Record, load_table, records
from sable.errors import Fault, InvalidInput
from sable.limits import MAX_TASKS
from sable.reading.documents import read_file
from sable.reading.faults import Report, label, quoted

_NOTE_COLUMNS = ("__description", "__metadata", "__metric")


def read_beside(reference: str, folder: Path | None) -> tuple[str, bytes]:
    """The table's name and bytes. Raises ValueError, or InvalidInput if it cannot be read."""
    name = reference.removeprefix("file://")
    if folder is None:
        raise ValueError("a file:// table is read only from the command line; write the tests in the config")
    if "://" in name or Path(name).suffix.lower() not in TABLE_EXTENSIONS:
        raise ValueError(
            f"expected a file:// table ({', '.join(TABLE_EXTENSIONS)}), found {quoted(reference)}"
        )
    path = (folder / name).resolve()
    # A config may come from a stranger, and whatever it reads is sent to a model.
    if not path.is_relative_to(folder.resolve()):
        raise ValueError(f"{quoted(reference)} is outside the config's folder; move the table beside it")
    return name, read_file(path)


def table_tests(name: str, data: bytes, used: set[str], report: Report) -> Iterator[Record]:
    """A column named like a type is an assertion, unless the config uses it as a variable."""

    def is_header(names: list[str]) -> bool:
        return any(column in used or is_expected_column(column) for column in names)

    def is_assertion(column: str) -> bool:
        return column not in used and is_assertion_column(column) and not is_later_type(column)

    file = f"{label(name)}, "
    wanted = "the column names: the prompt's variables, and assertion columns such as __expected"
    try:
        table = load_table(data, Path(name).suffix.lower(), is_header, wanted)
        rows = list(islice(table.body, 2 * MAX_TASKS))  # enough to pass the limit
    except InvalidInput as error:
        faults = (Fault((file + fault.place).removesuffix(", "), fault.cause) for fault in error.faults)
        raise InvalidInput(faults) from None
    _check_header(table.header, used, file, report)
    return records(replace(table, body=iter(rows)), is_assertion, report, file)


def _check_header(header: Row, used: set[str], file: str, report: Report) -> None:
    for name, count in Counter(cell.strip() for cell in header.cells if cell.strip()).items():
        place = f"{file}row {header.number}, column {label(name)}"
        if name not in used and (is_assertion_column(name) or name.startswith(_NOTE_COLUMNS)):
            continue
        if count > 1:
            report.add(place, "this column is given twice")
        elif name not in used and name.startswith(("__", "_expected")):
            report.add(place, "is not supported, and leaving it out could change the score")
