"""When a party read its table, and whether the file has changed since."""

import datetime
import functools
import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError, OutageError
from scfe_core.type_aliases import Record

_QUIET_SECONDS, _ATTEMPTS = 0.5, 6
_Read = TypeVar("_Read")


class Stamp(Record):
    read: datetime.datetime
    version: tuple[int, int] | None = None
    digest: str | None = None
    """Of the file. Where they are not known, as for a database, stored rows are compared with the table."""

    def is_outdated(self, source: DataSource) -> bool:
        version = file_version(source)
        return bool(source.path and version and self.digest) and (
            version != self.version and _digest(source.path, version) != self.digest
        )


def stamp_of(source: DataSource) -> Stamp:
    """For use just before the table is read."""
    version = file_version(source)
    return Stamp(read=now(), version=version, digest=version and _digest(source.path, version))


def read_when_written(source: DataSource, read: Callable[[], _Read]) -> _Read:
    """Calls `read` once the file has stood still for a moment, and again if it changed meanwhile."""
    for _ in range(_ATTEMPTS):
        if (version := file_version(source)) is None:
            return read()
        time.sleep(min(max(version[0] / 1e9 + _QUIET_SECONDS - time.time(), 0), _QUIET_SECONDS))
        try:
            if file_version(source) == version:
                result = read()
                if file_version(source) == version:
                    return result
        except InputError:
            if file_version(source) == version:
                raise
    raise OutageError(
        f"{source.name} is still being written",
        "ask again when it is done; to avoid this, write it under another name and then rename it",
    )


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC).replace(microsecond=0)


def at_time(nanoseconds: int) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(nanoseconds // 10**9, datetime.UTC)


def file_version(source: DataSource) -> tuple[int, int] | None:
    """When it was written, and its size."""
    if not (source.path and source.path.is_file()):
        return None
    status = source.path.stat()
    return status.st_mtime_ns, status.st_size


@functools.lru_cache(2)
def _digest(path: Path, _: tuple[int, int]) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # its reader says why
        return None
