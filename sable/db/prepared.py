"""Statements that every call to an engine makes.

The ORM takes several times longer to build a small statement than the database takes to run it, so these are
built once. Only their text is kept: every call still goes to the database, so no row is ever stale.
"""

from collections.abc import Callable, Sequence
from datetime import date, datetime
from functools import cache, wraps
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.query import get_related_populators  # type: ignore[attr-defined]
from django.db.transaction import TransactionManagementError

Value = str | int | date | None
Row = TypeVar("Row")

_MOST_VALUES = 999  # in one statement, on the oldest SQLite that Django takes


def prepared(query: "Callable[..., QuerySet[Any, Row]]") -> Callable[..., list[Row]]:
    """For a function that returns a queryset of models, or of `values_list` tuples; it then returns the rows.

    The function runs once, with placeholders for arguments, so it can only pass them on to lookups.
    """

    @cache
    def statement(arguments: int) -> _Select:
        return _Select(query(*map(_Placeholder, range(arguments))))

    @wraps(query)
    def rows(*values: Value) -> list[Row]:
        return statement(len(values)).rows(values)

    return rows


def execute(sql: str, *values: Value) -> int:
    """For an UPDATE or DELETE, which the ORM cannot build without running it. Returns the count of rows."""
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor:
        cursor.execute(sql, [_adapted(value, connection) for value in values])
        return int(cursor.rowcount)


def insert(model: type[Model], columns: str, rows: Sequence[Sequence[Value]], key: str = "") -> list[Any]:
    """As `bulk_create`, but it fills in no defaults. Returns the column `key` of the new rows, if it can."""
    connection, names, keys = connections[DEFAULT_DB_ALIAS], columns.split(), []
    opening = f"INSERT INTO {model._meta.db_table} ({', '.join(names)}) VALUES"
    ending = f" RETURNING {key}" if key and connection.features.can_return_rows_from_bulk_insert else ""
    places, rows_at_once = f"({', '.join(['%s'] * len(names))})", _MOST_VALUES // len(names)
    for start in range(0, len(rows), rows_at_once):
        batch = rows[start : start + rows_at_once]
        values = [
            _adapted(cell, connection) if isinstance(cell, date) else cell for row in batch for cell in row
        ]
        with connection.cursor() as cursor:
            cursor.execute(f"{opening} {', '.join([places] * len(batch))}{ending}", values)
            keys += [row[0] for row in cursor.fetchall()] if ending else []
    return keys


class _Placeholder(Expression):
    def __init__(self, position: int) -> None:
        super().__init__(output_field=Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


class _Select:
    """Reads rows as Django's own iterables do. It keeps no connection, so threads can share it."""

    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._params = compiler.as_sql()
        columns = [column for column, *_ in compiler.select]
        self._converters = compiler.get_converters(columns)
        self._locks = queryset.query.select_for_update
        self._model = None if queryset.query.values_select else queryset.model
        if self._model:
            self._names = [columns[index].target.attname for index in compiler.klass_info["select_fields"]]
            self._related = get_related_populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)

    def rows(self, values: Sequence[Value]) -> list[Any]:
        connection = connections[DEFAULT_DB_ALIAS]
        if self._locks and not connection.in_atomic_block:
            raise TransactionManagementError("select_for_update cannot be used outside of a transaction.")
        params = [
            _adapted(values[param.position], connection) if isinstance(param, _Placeholder) else param
            for param in self._params
        ]
        with connection.cursor() as cursor:
            cursor.execute(self._sql, params)
            return [self._row(list(cells), connection) for cells in cursor.fetchall()]

    def _row(self, cells: list[Any], connection: Any) -> Any:
        for index, (converters, column) in self._converters.items():
            for convert in converters:
                cells[index] = convert(cells[index], column, connection)
        if not self._model:
            return tuple(cells)
        instance = self._model.from_db(DEFAULT_DB_ALIAS, self._names, cells[: len(self._names)])
        for related in self._related:
            related.populate(cells, instance)
        return instance


def _adapted(value: Value, connection: Any) -> Any:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return connection.ops.adapt_datefield_value(value) if isinstance(value, date) else value
