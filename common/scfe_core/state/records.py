"""The database of a node's ledger, codes, consents, erasures, kept answers and current model."""

import itertools
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol, Self

from scfe_core.errors import BusyError
from scfe_core.state import migration
from scfe_core.state.database.locks import try_advisory_lock, try_file_lock
from scfe_core.state.database.transactions import Database, IdSpelling, Server
from scfe_core.state.folder import StateFolder, is_in_use
from scfe_core.type_aliases import Role

log = logging.getLogger(__name__)


class Config(Protocol):
    @property
    def state(self) -> Path: ...
    @property
    def role(self) -> Role: ...
    @property
    def data(self) -> IdSpelling: ...
    @property
    def records(self) -> Server | None: ...


def _go_on() -> None:
    pass


def _give_up() -> None:
    raise BusyError("another job is running")


class Records(Database):
    def __init__(
        self, state: StateFolder, ids: IdSpelling | None = None, server: Server | None = None
    ) -> None:
        """Makes the database on first use, and migrates an older release's state.

        Args:
            state: The folder that the records belong with.
            ids: How the party spells IDs.
            server: The PostgreSQL database. Without one, the records are a SQLite file in the folder.
        """
        super().__init__(state, ids, server)
        if not migration.is_set_up(self):
            # Older releases hold this file's lock while they write models.
            with _waiting(partial(try_file_lock, state.path / "lock"), _go_on):
                migration.set_up(self)

    @classmethod
    def of(cls, config: Config) -> Self:
        """Alice's or Bob's. It is cheap to call again, and connects only when it is used."""
        # `check` goes on with a config whose `data` is faulty.
        return cls(StateFolder(config.state, config.role), getattr(config, "data", None), config.records)

    @classmethod
    def if_any(cls, config: Config) -> Self | None:
        """For commands that only look, and so make no state folder."""
        return cls.of(config) if is_in_use(config.state) else None

    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """A lock across threads, processes and replicas, which ends if its holder dies.

        Args:
            name: Any text. Only a keyed hash of it is stored.
            wait: If false, a lock that is held raises `BusyError`.
        """
        attempt = partial(try_advisory_lock, self, self.state.key("lock", name))
        return _waiting(attempt if self.server else self._file_lock(name), _go_on if wait else _give_up)

    @contextmanager
    def alone(self, meanwhile: Callable[[], None] = _go_on, *, wait: bool = True) -> Iterator[None]:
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

        with ExitStack() as locks:
            # The file's lock outlasts a restart of the server, and the server's holds on any kind of volume.
            locks.enter_context(_waiting(self._file_lock("models"), waiting))
            if self.server:
                attempt = partial(try_advisory_lock, self, self.state.key("lock", "models"))
                locks.enter_context(_waiting(attempt, waiting))
            yield

    def _file_lock(self, name: str) -> Callable[[], AbstractContextManager[bool]]:
        return partial(try_file_lock, self.state.path / f".lock-{self.state.key('lock', name)[:16].hex()}")


@contextmanager
def _waiting(
    attempt: Callable[[], AbstractContextManager[bool]], between: Callable[[], None]
) -> Iterator[None]:
    while True:
        with attempt() as is_held:
            if is_held:
                yield
                return
        between()
        time.sleep(0.1)
