"""Locks that hold across threads and processes, and end with their holder.

Each calls `wait` between its attempts. That function sleeps, or raises in order to give up.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sql

from scfe_core.state.atomic_files import hand_to_folders_owner, writing
from scfe_core.state.database.transactions import Database


@contextmanager
def file_lock(file: Path, wait: Callable[[], None]) -> Iterator[None]:
    """Locks `file`, and deletes it afterwards, since a service takes a lock for each idempotency key."""
    while True:
        with writing(file):
            opened = os.fdopen(os.open(file, os.O_RDWR | os.O_CREAT, 0o600))
        with opened:
            if _try_lock(file, opened.fileno()):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        file.unlink()
                return
        wait()


def _try_lock(file: Path, descriptor: int) -> bool:
    with writing(file), suppress(BlockingIOError, FileNotFoundError):
        hand_to_folders_owner(file)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), file.stat())  # else its last holder has deleted it
    return False


@contextmanager
def advisory_lock(database: Database, key: bytes, wait: Callable[[], None]) -> Iterator[None]:
    """Takes a PostgreSQL lock, which holds across hosts. It also ends if the server restarts."""
    number = sql.literal(int.from_bytes(key[:8], signed=True), sql.BigInteger)
    with database.connected() as connection:
        while not connection.scalar(sql.select(sql.func.pg_try_advisory_lock(number))):
            wait()
        try:
            yield
        finally:
            try:
                connection.execute(sql.select(sql.func.pg_advisory_unlock_all()))
            except sql.exc.DBAPIError:  # the holder's work is done, and closing frees the lock too
                connection.invalidate()
