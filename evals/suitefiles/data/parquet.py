"""Reads a Parquet file as rows with the values that the same rows would have in JSON."""

import math
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any

from sable.errors import InvalidInput
from sable.limits import MAX_SUITE_BYTES
from sable.reading.bounds import TOO_LARGE
from sable.reading.documents import Number
from sable.reading.faults import label

_BATCH_ROWS = 256
_DAMAGED = "not a readable Parquet file; it is cut short or damaged, or too large once unpacked"


def parquet_rows(content: bytes, used: Collection[str]) -> Iterator[dict[str, Any]]:
    """A column that JSON could not hold, such as one of images, is a fault only if it is `used`."""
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
