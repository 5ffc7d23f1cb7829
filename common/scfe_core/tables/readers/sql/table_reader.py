"""Reads a table or a query from a SQL database into a grid of text. Nothing is ever committed."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sql

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError, OutageError
from scfe_core.limits import MAX_ROWS
from scfe_core.sql_connections import describe_failure, is_outage, make_engine
from scfe_core.tables.readers.sql.id_lookup import IdSearch, database_text, id_of, scans
from scfe_core.tables.text_grid import Grid, check_size, column_names, matches

_ROWS_AT_ONCE, _LOOK_UPS_TRIED = 10_000, 100
_FOR_A_REQUEST = {"lock_seconds": 2, "run_seconds": 30}
_FOR_TRAINING = {"lock_seconds": 30, "run_seconds": 1_800}
_EVERY_COLUMN: sql.ColumnClause[Any] = sql.literal_column("*")


def read_database(source: DataSource, *, only_ids: bool = False) -> Grid:
    """Every row. The grid has a warning if a live look-up would not find these people."""
    with _connected(source, is_request=only_ids) as database:
        names, ids = _describe(database, source)
        chosen = sql.select(*(ids if only_ids else [_EVERY_COLUMN])).select_from(_rows(source))
        counted = sql.select(sql.func.count()).select_from(chosen.limit(MAX_ROWS + 1).subquery())
        names = [own.name for own in ids] if only_ids else names
        try:
            check_size(source.name, database.execute(counted).scalar_one(), len(names))
        except InputError as error:
            hint = "select a part with `data.query`; a live look-up in the whole needs `study.lookup: direct`"
            raise InputError(error.message, hint) from None
        if database.dialect.name == "sqlite":  # an open cursor on the file would block its writers
            database.exec_driver_sql("PRAGMA temp_store = MEMORY")
            database.exec_driver_sql(f"CREATE TEMP TABLE scfe_copy AS {chosen.compile(database)}")
            chosen = sql.select(_EVERY_COLUMN).select_from(sql.table("scfe_copy"))
        result = database.execute(chosen.execution_options(yield_per=_ROWS_AT_ONCE))
        grid = _grid(source, names, result.partitions())
    return grid if only_ids else replace(grid, warnings=_try_look_ups(source, grid))


def look_up(source: DataSource, people: Sequence[str]) -> Grid:
    """Every row whose ID is one of `people`, however the database spells it."""
    with _connected(source, is_request=True) as database:
        names, ids = _describe(database, source)
        search = IdSearch(database, source, _rows(source), ids)
        return _grid(source, names, search.rows_of(people, [names.index(own.name) for own in ids]))


def _try_look_ups(source: DataSource, grid: Grid) -> tuple[str, ...]:
    """Looks up a sample of the IDs, and another of those with spaces, accents or decimals."""
    parts = [grid.columns[grid.find(name, "`data.id` names")] for name in source.id_columns]
    is_plain = np.all([matches(own, "[!-~]+") & ~matches(own, ".*[.,]0+") for own in parts], axis=0)
    groups = np.flatnonzero(is_plain), np.flatnonzero(~is_plain)
    sample = grid.take([row for rows in groups for row in rows[:: len(rows) // _LOOK_UPS_TRIED + 1]])
    people = _people_in(source, sample)
    scans.clear()  # whoever has just been read must be found from now on
    try:
        lost = people - _people_in(source, look_up(source.whole, sorted(people)))
    except InputError as error:
        return (f"live answers cannot look people up: {error}",)
    warning = (
        f"live answers would not find {len(lost):,} of the {len(people):,} IDs that were tried; store the "
        "IDs without padding or decimals, or name a view that tidies them as `data.table`"
    )
    return (warning,) if lost else ()


def _people_in(source: DataSource, grid: Grid) -> set[str]:
    parts = (grid.columns[grid.find(name, "`data.id` names")].to_pylist() for name in source.id_columns)
    return {id_of(source, own) for own in zip(*parts, strict=True) if all(map(str.strip, own))}


def _rows(source: DataSource) -> sql.FromClause:
    if source.query:  # the line break ends any comment
        return sql.text(source.query.strip().rstrip(";").replace(":", r"\:") + "\n").columns().subquery()
    schema, _, name = (source.table or "").rpartition(".")
    return sql.table(name, schema=schema or None)


def _describe(database: sql.Connection, source: DataSource) -> tuple[list[str], list[sql.ColumnClause[Any]]]:
    """The names of all the columns, and those of the ID as the database spells them."""
    names = list(database.execute(sql.select(_EVERY_COLUMN).select_from(_rows(source)).limit(0)).keys())
    header = _grid(source, names, ())
    return names, [sql.column(names[header.find(own, "`data.id` names")]) for own in source.id_columns]


def _grid(source: DataSource, names: list[str], parts: Iterable[Sequence[Sequence[Any]]]) -> Grid:
    chunks: list[list[Any]] = [[] for _ in names]
    for rows in parts:
        for own, cells in zip(chunks, zip(*rows, strict=True), strict=False):
            own.append(pa.array([database_text(cell, source.decimal or ".") for cell in cells], pa.string()))
    columns = tuple(pa.chunked_array(own, pa.string()) for own in chunks)
    # The decimal mark is never inferred, since one row must be read as the whole table is.
    settings = source.model_copy(update={"decimal": source.decimal or "."})
    lines = np.arange(len(columns[0])) + 1
    return Grid(source.name, column_names(source.name, names), columns, lines, settings)


@functools.lru_cache(4)
def _engine(url: str, password: str | None, is_request: bool) -> sql.Engine:
    engine = make_engine(url, password, key="data.url", **(_FOR_A_REQUEST if is_request else _FOR_TRAINING))
    if engine.driver == "psycopg":
        sql.event.listen(engine, "connect", _allow_infinite_dates)
    return engine


def _allow_infinite_dates(connection: Any, _: object) -> None:
    """Reads `infinity` as a missing date. psycopg would fail the whole read for one such cell."""
    import psycopg

    class Lenient(psycopg.adapt.Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            strict: Any = psycopg.adapters.get_loader(oid, psycopg.pq.Format.TEXT)
            self._load = strict(oid, context).load

        def load(self, data: Any) -> Any:
            try:
                return self._load(data)
            except psycopg.DataError:
                return None if (text := bytes(data).decode()).endswith("infinity") else text

    for name in ("date", "timestamp", "timestamptz"):
        connection.adapters.register_loader(name, Lenient)


@contextmanager
def _connected(source: DataSource, *, is_request: bool) -> Iterator[sql.Connection]:
    engine = _engine(source.url or "", source.password, is_request)
    if engine.name == "sqlite" and not Path(engine.url.database or "").is_file():  # SQLite would make one
        raise InputError(f"cannot read {engine.url.database}: there is no such file")
    try:
        with engine.connect() as database:
            yield database
    except sql.exc.SQLAlchemyError as error:
        kind = OutageError if is_outage(error) else InputError
        raise kind(f"cannot read {source.name}: {describe_failure(error)}") from None
