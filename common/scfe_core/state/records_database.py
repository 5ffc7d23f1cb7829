"""The database of a node's ledger, codes, consents, erasures, kept answers and current model."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Self

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.config.sections.records import RecordsServer
from scfe_core.errors import BusyError, StateError
from scfe_core.state import migration
from scfe_core.state.database.locks import advisory_lock, file_lock
from scfe_core.state.database.transactions import Database
from scfe_core.state.folder import StateFolder, is_in_use

log = logging.getLogger(__name__)


class Records(Database):
    def __init__(
        self, state: StateFolder, data: DataSource | None = None, server: RecordsServer | None = None
    ) -> None:
        """Makes the database on first use, and migrates an older release's state.

        Args:
            state: The folder that the records belong with.
            data: The party's table, whose settings say how IDs are spelt.
            server: The PostgreSQL database. Without one, the records are a SQLite file in the folder.
        """
        super().__init__(state, data, server)
        if server and self.file.exists():  # also after a move that was cut off: no erasure would reach it
            raise StateError(f"the records are still in {self.file}", "run `records move`")
        if not migration.is_set_up(self):
            # Older releases hold this file's lock while they write models.
            with file_lock(state.path / "lock", _pause):
                migration.set_up(self)

    @classmethod
    def of(cls, config: DataPartyConfig) -> Self:
        """Alice's or Bob's records. It is cheap to call again, and connects only when it is used."""
        # `check` goes on with a config whose `data` is faulty.
        return cls(StateFolder(config.state, config.role), getattr(config, "data", None), config.records)

    @classmethod
    def if_in_use(cls, config: DataPartyConfig) -> Self | None:
        """As `of`, but None where nothing is stored yet, so that a read-only command makes no folder."""
        return cls.of(config) if is_in_use(config.state) else None

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """A lock across threads, processes and replicas, which ends if its holder dies.

        Args:
            name: Any text. Only a keyed hash of it is stored.
            wait: If false, a lock that is held raises `BusyError`.
        """
        return (self._server_lock if self.server else self._file_lock)(name, _pause if wait else _give_up)

    @contextmanager
    def models_lock(
        self, meanwhile: Callable[[], None] = lambda: None, *, wait: bool = True
    ) -> Iterator[None]:
        """The lock of the one job that may write models.

        Args:
            meanwhile: Called ten times a second while waiting. It may raise to give up.
            wait: If false, a lock that is held raises `BusyError`.
        """
        attempts = itertools.count()

        def waiting() -> None:
            if not wait:
                _give_up()
            if not next(attempts):
                log.info("waiting for another `prepare`, `refresh` or `erase` on this state to end")
            meanwhile()
            _pause()

        # The file's lock outlasts a restart of the server, and the server's holds on any kind of volume.
        server_lock = self._server_lock("models", waiting) if self.server else nullcontext()
        with self._file_lock("models", waiting), server_lock:
            yield

    def _file_lock(self, name: str, wait: Callable[[], None]) -> AbstractContextManager[None]:
        return file_lock(self.state.path / f".lock-{self.state.key('lock', name)[:16].hex()}", wait)

    def _server_lock(self, name: str, wait: Callable[[], None]) -> AbstractContextManager[None]:
        return advisory_lock(self, self.state.key("lock", name), wait)


def _pause() -> None:
    time.sleep(0.1)


def _give_up() -> None:
    raise BusyError("another job is running")
