"""Transactions on a node's records, in SQLite or PostgreSQL.

Every transaction first checks that the database belongs with the state folder. Each write raises the
database's revision, and the folder notes it afterwards. So the folder is never ahead, unless the database
has been put back to an earlier time, which would renew budgets and undo erasures.
"""

import fcntl
import functools
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

import sqlalchemy as sql

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.config.sections.records import RecordsServer
from scfe_core.errors import OutageError, StateError
from scfe_core.sql_connections import describe_failure, is_outage, make_engine
from scfe_core.state import sql_tables
from scfe_core.state.folder import StateFolder

T = TypeVar("T")
_LOCK_SECONDS = {"sqlite": 60, "postgresql": 10}
"""SQLite is locked while an erasure rewrites its file, which takes seconds for a million entries."""
_RUN_SECONDS = {"sqlite": 86_400, "postgresql": 30}
_ROWS_AT_ONCE = 5000
_RESTORE = "restore the state folder and its records from the same backup"
_READ_NODE = sql.select(sql_tables.node.c.owner, sql_tables.node.c.revision)
_RAISE_REVISION = (
    sql.update(sql_tables.node)
    .values(revision=sql_tables.node.c.revision + 1)
    .returning(*_READ_NODE.selected_columns)
)
_engines_lock = threading.Lock()


class _ThreadState(threading.local):
    transaction: sql.Connection | None = None


class Database:
    """Connections to a node's records. The subclass `Records` first sets the database up."""

    def __init__(
        self, state: StateFolder, data: DataSource | None = None, server: RecordsServer | None = None
    ) -> None:
        self.state, self.server, self._data = state, server, data
        self.file, self.revision_file = state.path / "records.sqlite", state.path / "records.revision"
        self.name = "the database of `records.url`" if server else str(self.file)
        self.owner = state.key("records").hex()
        self.ignores_case = bool(data and data.id_case == "lower")
        url = server.url if server else self.file.absolute().as_uri()
        with _engines_lock:  # threads that share a database must share its engine
            self.engine, self._write_lock, self._thread = _engine(url, server.password if server else None)

    def canonical_id(self, person: str) -> str:
        return self._data.canonical_id(person) if self._data else person

    def pseudonym(self, person: str) -> str:
        """A keyed hash of the ID, which is what a `person` column holds."""
        return self.exact_pseudonym(self.canonical_id(person))

    def exact_pseudonym(self, spelling: str) -> str:
        """The pseudonym of an ID as the ledger spells it, perhaps from before `id_case` was changed."""
        return self.state.key("person", spelling).hex()

    @property
    def erased_pseudonyms(self) -> sql.Select[str]:
        every = sql.select(sql_tables.erasures.c.pseudonym)
        return every if self.ignores_case else every.where(~sql_tables.erasures.c.is_lowered)

    def erased_among(self, ids: Iterable[str]) -> set[str]:
        names, erased = {person: self.pseudonym(person) for person in ids}, set[str]()
        with self.reading() as connection:
            for batch in in_batches(names.values()):
                query = self.erased_pseudonyms.where(sql_tables.erasures.c.pseudonym.in_(batch))
                erased.update(connection.scalars(query))
        return {person for person, name in names.items() if name in erased}

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """Each statement sees what is committed. Fetch its rows at once: in SQLite they block writers."""
        if self._thread.transaction:
            yield self._thread.transaction
            return
        noted = self.noted_revision()
        with self.connected() as connection:
            self._check(connection.execute(_READ_NODE).all(), noted)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """One durable transaction. Writers take turns, across threads, processes and hosts.

        A nested call in the same thread joins the outer transaction.
        """
        if self._thread.transaction:
            yield self._thread.transaction
            return
        noted = self.noted_revision()
        with self.unchecked_transaction() as connection:
            revision = self._check(connection.execute(_RAISE_REVISION).all(), noted + 1)  # locks the row
            yield connection
        with suppress(OSError):  # the work is committed, and a note that lags does no harm
            self._note_revision(revision)

    def change_gradually(self, change: sql.Update | sql.Delete, condition: sql.ColumnElement[bool]) -> int:
        """Changes the rows that meet a condition in short transactions, and returns their number.

        The change must end the condition, and its table must have a primary key.
        """
        key, total = list(change.table.primary_key), 0
        some = sql.select(*key).where(condition).limit(_ROWS_AT_ONCE).correlate(None)
        with self.reading() as connection:
            count = _ROWS_AT_ONCE if connection.execute(some.limit(1)).all() else 0
        while count == _ROWS_AT_ONCE:
            began = time.monotonic()
            with self.writing() as connection:
                count = connection.execute(change.where(sql.tuple_(*key).in_(some))).rowcount
            total += count
            time.sleep(min(time.monotonic() - began, 0.1))  # SQLite's waiting writers only poll
        return total

    @contextmanager
    def unchecked_transaction(self) -> Iterator[sql.Connection]:
        """A transaction without the check of owner and revision. `reading` and `writing` can join it."""
        if not self._write_lock.acquire(timeout=_LOCK_SECONDS[self.engine.name]):
            raise OutageError(f"{self.name} is locked")
        try:
            with self.connected() as connection:
                connection.exec_driver_sql("BEGIN" if self.server else "BEGIN IMMEDIATE")
                self._thread.transaction = connection
                try:
                    yield connection
                    connection.exec_driver_sql("COMMIT")
                except BaseException:
                    connection.invalidate()  # closing it rolls back
                    raise
                finally:
                    self._thread.transaction = None
        finally:
            self._write_lock.release()

    @contextmanager
    def connected(self) -> Iterator[sql.Connection]:
        """A connection outside any transaction, whose failures become this project's errors."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except sql.exc.SQLAlchemyError as error:
            raise self._failure(error) from None

    def noted_revision(self) -> int:
        try:
            with self.revision_file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                return int(file.read())
        except OSError as error:
            raise StateError(f"cannot read {self.revision_file}: {error.strerror}") from None
        except ValueError:
            raise StateError(f"{self.revision_file} is damaged", "delete it, and it is made anew") from None

    def _note_revision(self, revision: int) -> None:
        with self.revision_file.open("r+b", buffering=0) as file, suppress(ValueError):
            fcntl.flock(file, fcntl.LOCK_EX)
            os.pwrite(file.fileno(), b"%d" % max(revision, int(file.read())), 0)

    def _check(self, rows: Iterable[Sequence[Any]], least_revision: int) -> int:
        for owner, revision in rows:
            if owner != self.owner:
                raise StateError(
                    f"{self.name} holds the records of another node than {self.state.path}",
                    f"give each party a database of its own, and its replicas one `state`; or {_RESTORE}",
                )
            if revision < least_revision:
                raise StateError(
                    f"{self.name} is older than {self.state.path}, so it lacks recent charges and erasures",
                    f"{_RESTORE}; if there is no newer one, run `records accept`",
                )
            return int(revision)
        raise self._missing_error()

    def _missing_error(self) -> StateError:
        return StateError(
            f"{self.state.path} has been in use, but {self.name} is empty, damaged or gone",
            f"check the `records` section of the config, or {_RESTORE}",
        )

    def _failure(self, error: sql.exc.SQLAlchemyError) -> StateError | OutageError:
        cause = describe_failure(error)
        is_empty = cause in ("no such table: node", 'relation "node" does not exist')
        if is_empty or not (self.server or self.file.exists()):
            return self._missing_error()
        if is_outage(error) and (self.server or "locked" in cause):
            return OutageError(f"cannot use {self.name}: {cause}")
        disk = "check the disk's free space and permissions; restore a damaged file from a backup"
        return StateError(f"cannot use {self.name}: {cause}", None if self.server else disk)


def in_batches(values: Iterable[T], size: int = 1000) -> Iterator[list[T]]:
    """Splits `values` into lists, which keeps a statement within the databases' limits on parameters."""
    rest = iter(values)
    while batch := list(islice(rest, size)):
        yield batch


@functools.cache
def _engine(url: str, password: str | None) -> tuple[sql.Engine, threading.Lock, _ThreadState]:
    """The lock queues this process's writers, whom SQLite's own lock would make poll."""
    kind = "sqlite" if url.startswith("file:") else "postgresql"
    # With `mode=rw`, SQLite does not make an empty file in place of a lost one.
    opener = functools.partial(sqlite3.connect, f"{url}?mode=rw", timeout=_LOCK_SECONDS[kind], uri=True)
    engine = make_engine(
        "sqlite://" if kind == "sqlite" else url,
        password,
        key="records.url",
        lock_seconds=_LOCK_SECONDS[kind],
        run_seconds=_RUN_SECONDS[kind],
        isolation_level="AUTOCOMMIT",
        **({"creator": opener} if kind == "sqlite" else {}),
    )

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        if kind == "postgresql":  # a replica that freezes must not keep the others from writing
            connection.execute("SET idle_in_transaction_session_timeout = '30s'")
            return
        # By default the journal's deletion is not synced, and macOS leaves a sync in the drive's cache.
        for setting in ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {setting}")

    return engine, threading.Lock(), _ThreadState()
