"""Connections to SQL databases, with time-outs and verified TLS, and which failures are worth a retry."""

import ipaddress
import os
import re
import sqlite3
import ssl
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from scfe_core.errors import InputError

CONNECT_SECONDS, LOCK_SECONDS, RUN_SECONDS = 5, 5, 30

_LIBPQ_DRIVERS = ("postgresql+psycopg", "postgresql+psycopg2", "postgresql")
_NAMES_TLS = re.compile("ssl|tls|encrypt|protocol", re.IGNORECASE)
_TRANSIENT_SQLITE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_INTERRUPT", "SQLITE_IOERR", "SQLITE_FULL")
_TRANSIENT_SQLSTATES = ("08", "25006", "40", "53", "55P03", "57", "58", "HYT")
"""A lost connection, a standby, a deadlock, a full disk, a lock, a time-out or shut-down, an I/O error."""
_REFUSED_LOGIN = re.compile(
    "authentication|does not exist|pg_hba|certificate|support SSL|password|denied|not permitted|invalid",
    re.IGNORECASE,
)
"""libpq gives no SQLSTATE for a failure to connect, so only its text tells a wrong setting."""


def make_engine(
    url: str,
    password: str | None = None,
    *,
    key: str,
    lock_seconds: float = LOCK_SECONDS,
    run_seconds: float = RUN_SECONDS,
    **options: Any,
) -> sql.Engine:
    """An engine that never waits for ever, and whose errors quote no parameter. It does not connect yet.

    Args:
        url: SQLAlchemy's URL. Its own TLS and time-out parameters override the defaults.
        password: The database user's, as `read_secret` gives it.
        key: The config key of the URL, for messages.
        lock_seconds: How long a statement waits for a lock.
        run_seconds: How long a statement may run.
        options: Passed to `sqlalchemy.create_engine`.
    """
    try:
        address = sql.make_url(url).set(password=password)
        if address.get_backend_name() == "sqlite":
            return _sqlite_engine(address, lock_seconds, run_seconds, options)
        # A request opens a connection of its own rather than wait in the pool's queue.
        options = {"pool_pre_ping": True, "max_overflow": -1, "hide_parameters": True} | options
        if address.drivername in _LIBPQ_DRIVERS:
            return _postgres_engine(address, lock_seconds, run_seconds, options)
        if _is_remote(address) and not _NAMES_TLS.search(str(address.query)):
            raise InputError(
                f"`{key}` names a remote database, and does not say how to secure the connection",
                "add your driver's TLS parameters to the URL, such as ?ssl_ca=FILE or ?Encrypt=yes",
            )
        return sql.create_engine(address, **options)
    except ImportError as error:
        raise InputError(
            f"the database's driver `{error.name}` is not installed",
            "for PostgreSQL, install scfe[postgres] and begin the URL with postgresql+psycopg://",
        ) from None
    except (sql.exc.ArgumentError, ValueError):
        raise InputError(f"`{key}` is no URL such as postgresql+psycopg://USER@HOST:PORT/DATABASE") from None


def is_outage(error: sql.exc.SQLAlchemyError) -> bool:
    """Whether the same statement may succeed later, with no change to the config or the tables."""
    if not isinstance(error, sql.exc.DBAPIError):
        return isinstance(error, sql.exc.TimeoutError | sql.exc.DisconnectionError)
    if isinstance(error.orig, sqlite3.Error):
        return getattr(error.orig, "sqlite_errorname", "").startswith(_TRANSIENT_SQLITE)
    if state := getattr(error.orig, "sqlstate", None):
        return bool(state.startswith(_TRANSIENT_SQLSTATES))
    is_lost = error.connection_invalidated or isinstance(error, sql.exc.OperationalError)
    return is_lost and not _REFUSED_LOGIN.search(str(error.orig))


def describe_failure(error: sql.exc.SQLAlchemyError) -> str:
    """The database's own words where they cannot quote a cell, and otherwise the kind of error."""
    cause = getattr(error, "orig", error)
    text = str(cause).partition("\n")[0]
    if "decode" in text:  # SQLite goes on to quote the cell
        return "it is not UTF-8"
    if text == "interrupted":
        return "the statement ran past its time limit"
    is_safe = isinstance(error, sql.exc.OperationalError | sql.exc.ProgrammingError)
    return text if is_safe or type(cause) is sqlite3.DatabaseError else type(cause).__name__


def _sqlite_engine(
    address: sql.URL, lock_seconds: float, run_seconds: float, options: dict[str, Any]
) -> sql.Engine:
    # A pooled connection would go on reading a file that has been replaced.
    options = {"poolclass": sql.NullPool, "hide_parameters": True} | options
    engine = sql.create_engine(_with_defaults(address, {"timeout": lock_seconds}), **options)

    @sql.event.listens_for(engine, "before_cursor_execute")
    def limit_time(_: sql.Connection, cursor: sqlite3.Cursor, *__: object) -> None:
        deadline = time.monotonic() + run_seconds
        cursor.connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)

    return engine


def _postgres_engine(
    address: sql.URL, lock_seconds: float, run_seconds: float, options: dict[str, Any]
) -> sql.Engine:
    defaults: dict[str, object] = {"connect_timeout": CONNECT_SECONDS, "tcp_user_timeout": 30_000}
    defaults |= {"keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3}
    if _is_remote(address):
        defaults["sslmode"] = "verify-full"
    address = _with_defaults(address, defaults)
    has_roots = "PGSSLROOTCERT" in os.environ or Path("~/.postgresql/root.crt").expanduser().exists()
    if address.query.get("sslmode") == "verify-full" and not has_roots:
        address = _with_defaults(address, {"sslrootcert": ssl.get_default_verify_paths().cafile or "system"})
    engine = sql.create_engine(address, **options)

    @sql.event.listens_for(engine, "connect")
    def limit_time(connection: Any, _: object) -> None:
        # Not as start-up options, which PgBouncer refuses. Those in the URL have the source `client`.
        with connection.cursor() as cursor:
            for name, seconds in (("lock_timeout", lock_seconds), ("statement_timeout", run_seconds)):
                cursor.execute(
                    "SELECT set_config(name, %s, false) FROM pg_settings "
                    "WHERE name = %s AND source <> 'client'",
                    (str(round(1000 * seconds)), name),
                )
        connection.commit()

    return engine


def _with_defaults(address: sql.URL, defaults: dict[str, object]) -> sql.URL:
    return address.set(query={name: str(value) for name, value in defaults.items()} | dict(address.query))


def _is_remote(address: sql.URL) -> bool:
    """Anything but a loopback address or a Unix socket, including a host that a service file names."""
    query = address.normalized_query
    hosts = [*filter(None, [address.host]), *query.get("host", ()), *query.get("hostaddr", ())]
    if not hosts and address.drivername in _LIBPQ_DRIVERS:
        hosts = [
            *query.get("service", ()),
            *filter(None, map(os.getenv, ("PGHOST", "PGHOSTADDR", "PGSERVICE"))),
        ]
    return not all(map(_is_local, ",".join(hosts).split(",")))


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.partition(":")[0] in ("", "localhost", "127.0.0.1") or host.startswith("/")
