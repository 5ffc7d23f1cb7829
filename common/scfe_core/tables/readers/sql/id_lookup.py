"""Finds people's rows in a database through its index, although it may spell their IDs otherwise than we do.

An ID is typed as its columns are, and compared in SQL. That misses spellings such as `p1 ` or `1000.0`,
so a table within the row limit is also scanned for those from time to time, whoever is asked for.
"""

import datetime
import functools
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import sqlalchemy as sql
from pydantic import TypeAdapter

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.limits import MAX_ROWS
from scfe_core.tables.values_to_text import cell_text

_Key = tuple[Any, ...]
_PARTS_AT_ONCE = 400
"""SQL Server binds at most 2,100 parameters, and SQLite nests at most 1,000 conditions."""
_WHOLE_DAY = datetime.time.min, datetime.time.max
_ROWS_ALWAYS_SCANNED = 2_000
_SCAN_KEPT_FOR = 50
"""Times as long as it took, so that scans take 2% of the time at most."""
_TYPE_AND_LABELS = sql.text(
    "SELECT typname, ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid) "
    "FROM pg_type t WHERE t.oid = :oid"
)
_adapter_for: Any = functools.cache(TypeAdapter)
_scanning = threading.Lock()
scans: dict[str, tuple[float, dict[str, list[_Key]]]] = {}
"""By source: until when its last scan is used, and the spellings that it found."""


def database_text(cell: object, decimal: str) -> str:
    """A database cell as text. A timestamp counts as its date, in UTC if it has a zone."""
    if isinstance(cell, Decimal):
        cell = int(cell) if cell.is_finite() and cell == cell.to_integral() else float(cell)
    return cell_text(_as_date(cell), decimal)


def id_of(source: DataSource, parts: Sequence[str]) -> str:
    return source.key_of(parts) if len(parts) > 1 else source.canonical_id(parts[0])


class IdSearch:
    def __init__(
        self,
        database: sql.Connection,
        source: DataSource,
        rows: sql.FromClause,
        ids: Sequence[sql.ColumnClause[Any]],
    ) -> None:
        self._database, self._source, self._rows, self._ids = database, source, rows, ids
        self._filled = sql.select(*ids).select_from(rows).where(*(own.is_not(None) for own in ids))
        # A query's columns declare no type, and a key of another type would be refused, or miss the index.
        result = database.execute(self._filled.limit(1))
        type_codes = [own[1] for own in result.cursor.description]
        self._example: _Key = tuple(result.first() or ())
        self._is_lowered = [isinstance(own, str) and source.id_case == "lower" for own in self._example]
        self._labels: dict[int, list[str]] = {}
        for at, own in enumerate(self._example):
            if isinstance(own, str) and database.dialect.name == "postgresql":
                name, labels = database.execute(_TYPE_AND_LABELS, {"oid": type_codes[at]}).one()
                self._labels |= {at: labels} if labels else {}
                self._is_lowered[at] &= not labels and name != "citext"

    def rows_of(self, people: Sequence[str], id_places: Sequence[int]) -> Iterator[list[Sequence[Any]]]:
        """Whole rows, some people at a time. `id_places` says where in a row the ID's columns are."""
        people, step = list(dict.fromkeys(people)), _PARTS_AT_ONCE // len(self._ids)
        with _scanning:
            spellings = self._other_spellings()
        for start in range(0, len(people), step):
            asked = set(people[start : start + step])
            keys = [key for own in asked for key in (self._typed(own), *spellings.get(own, ())) if key]
            query: Any = sql.select(sql.literal_column("*")).select_from(self._rows).where(self._among(keys))
            found = self._database.execute(query).all()
            yield [row for row in found if self._person([row[at] for at in id_places]) in asked]

    def _person(self, key: Sequence[Any]) -> str:
        return id_of(self._source, [database_text(cell, self._source.decimal or ".") for cell in key])

    def _typed(self, person: str) -> _Key | None:
        """An ID that is not of its columns' types names nobody. The database would refuse to compare it."""
        with suppress(ValueError):
            parts = zip(self._example, self._source.parts_of(person), strict=True)
            key = tuple(_adapter_for(type(_as_date(like))).validate_python(part) for like, part in parts)
            is_in_range = all(abs(part) < 2**63 for part in key if isinstance(part, int))
            if is_in_range and all(key[at] in labels for at, labels in self._labels.items()):
                return key
        return None

    def _other_spellings(self) -> dict[str, list[_Key]]:
        """By ID, the stored keys that its typed key would not find."""
        name, began = self._source.model_dump_json(), time.monotonic()
        until, spellings = scans.get(name, (0.0, {}))
        if began < until:
            return spellings
        counted = sql.select(sql.func.count()).select_from(self._filled.limit(MAX_ROWS + 1).subquery())
        count, spellings = self._database.execute(counted).scalar_one(), {}
        for row in self._database.execute(self._filled).all() if count <= MAX_ROWS else ():
            key = tuple(
                cell.lower() if is_lowered and isinstance(cell, str) and cell.isascii() else _as_date(cell)
                for cell, is_lowered in zip(row, self._is_lowered, strict=False)
            )
            if key != self._typed(person := self._person(key)):
                spellings.setdefault(person, []).append(key)
        now = time.monotonic()
        scans[name] = now + _SCAN_KEPT_FOR * (now - began) * (count > _ROWS_ALWAYS_SCANNED), spellings
        return spellings

    def _among(self, keys: list[_Key]) -> sql.ColumnElement[bool]:
        if len(self._example) == 1 and not isinstance(self._example[0], datetime.datetime):
            return self._side(0, self._ids[0]).in_([self._side(0, _bound(key[0])) for key in keys])
        return sql.or_(sql.false(), *(sql.and_(*map(self._equals, range(len(key)), key)) for key in keys))

    def _equals(self, at: int, part: Any) -> sql.ColumnElement[bool]:
        column, like = self._ids[at], self._example[at]
        if isinstance(like, datetime.datetime) and isinstance(part, datetime.date):
            zone = like.tzinfo and datetime.UTC
            first, last = (datetime.datetime.combine(part, own, zone) for own in _WHOLE_DAY)
            return column.between(_bound(first), _bound(last))
        return self._side(at, column) == self._side(at, _bound(part))

    def _side(self, at: int, side: sql.ColumnElement[Any]) -> sql.ColumnElement[Any]:
        return sql.func.lower(side) if self._is_lowered[at] else side


def _bound(value: Any) -> sql.BindParameter[Any]:
    """A text gets no cast, with which an enum could not be compared, and `citext` would miss its index."""
    is_cast_harmful = isinstance(value, str | datetime.datetime)
    return sql.literal(value, sql.types.NullType() if is_cast_harmful else None)


def _as_date(cell: Any) -> Any:
    if isinstance(cell, datetime.datetime):
        return (cell.astimezone(datetime.UTC) if cell.tzinfo else cell).date()
    return cell
