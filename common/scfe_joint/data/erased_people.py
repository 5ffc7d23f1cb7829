"""Whom a party has erased. All that is left of each is a keyed hash of the ID."""

from collections.abc import Container, Iterable
from dataclasses import dataclass

import sqlalchemy as sql

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.state import sql_tables
from scfe_core.state.records_database import Records


class ErasedPeople:
    """Each call asks the database, and raises if that cannot answer. It makes no state folder."""

    def __init__(self, config: DataPartyConfig) -> None:
        self._config = config

    def among(self, ids: Iterable[str]) -> set[str]:
        """Those of the IDs that are erased. Inside `Records.writing`, that holds until the commit."""
        records = Records.if_in_use(self._config)
        return records.erased_among(ids) if records else set()

    def __contains__(self, person: object) -> bool:
        return bool(self.among([str(person)]))

    def snapshot(self) -> Container[str]:
        """Everyone who is erased by now, in memory, for going through a whole table."""
        if not (records := Records.if_in_use(self._config)):
            return ()
        with records.reading() as database:
            names = frozenset(database.scalars(records.erased_pseudonyms))
        return PseudonymSet(records, names) if names else ()

    def count(self) -> int:
        if not (records := Records.if_in_use(self._config)):
            return 0
        with records.reading() as database:
            return database.execute(
                sql.select(sql.func.count()).where(~sql_tables.erasures.c.is_lowered)
            ).scalar_one()

    @property
    def revision(self) -> int:
        """Grows with each erasure, so that a cache can tell that it is stale."""
        with Records.of(self._config).reading() as database:
            return database.scalar(sql.select(sql.func.max(sql_tables.erasures.c.revision))) or 0


@dataclass(frozen=True)
class PseudonymSet:
    """A set of people of whom only the pseudonyms are known."""

    records: Records
    pseudonyms: frozenset[str]

    def __contains__(self, person: object) -> bool:
        return self.records.pseudonym(str(person)) in self.pseudonyms
