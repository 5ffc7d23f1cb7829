"""Whether a node could answer now: it must write its records and its disk, and read its table and model."""

import logging
import math
import os
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.errors import ScfeError
from scfe_core.randomness import random_bytes
from scfe_core.state.atomic_files import writing
from scfe_core.state.records_database import Records

_FRESH_SECONDS = 1
_PROBE_BYTES = 1 << 16

log = logging.getLogger(__name__)


class Readiness:
    def __init__(self, config: DataPartyConfig, **more_checks: Callable[[], object]) -> None:
        """Each of `more_checks` raises a `ScfeError` while the part that it is named after fails."""
        self._config = config
        own = {
            "records": self._write_records,
            "disk": lambda: trial_write(config.state, _PROBE_BYTES),
            "table": self._read_table,
        }
        self._checks = own | more_checks
        self._failing: list[str] = []
        self._checked_at = -math.inf
        self._lock = threading.Lock()

    def failing(self) -> list[str]:
        """The names of the failing parts. Anyone may ask, so the checks run at most once a second."""
        with self._lock:
            if time.monotonic() - self._checked_at > _FRESH_SECONDS:
                self._failing = [name for name in self._checks if not self._passes(name)]
                self._checked_at = time.monotonic()
            return self._failing

    def _passes(self, name: str) -> bool:
        try:
            self._checks[name]()
        except ScfeError as error:
            if name not in self._failing:
                log.warning("not ready: %s", error)
            return False
        return True

    def _write_records(self) -> None:
        with Records.of(self._config).writing():  # even an empty transaction raises the revision
            pass

    def _read_table(self) -> None:
        if self._config.data.url:
            from scfe_core.tables.readers.sql.table_reader import look_up

            look_up(self._config.data.whole, [])


def trial_write(folder: Path, size: int) -> None:
    """Only a real write meets a quota too. The bytes are random, since a file system may compress others."""
    with writing(folder), tempfile.TemporaryFile(dir=folder) as file:
        file.write(random_bytes(size, "trial write"))
        file.flush()
        os.fsync(file.fileno())
