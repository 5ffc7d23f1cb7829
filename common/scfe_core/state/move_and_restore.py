"""The `records` commands: moving the records to PostgreSQL, and going on after a backup was restored."""

from typing import NamedTuple

import sqlalchemy as sql

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.errors import InputError, StateError
from scfe_core.state import sql_tables
from scfe_core.state.atomic_files import sync, writing
from scfe_core.state.database.transactions import Database
from scfe_core.state.folder import StateFolder, is_in_use
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.migration import create_tables
from scfe_core.state.records_database import Records

_ROWS_AT_ONCE = 5000
_NODE = sql.select(sql_tables.node)


def move_to_server(config: DataPartyConfig) -> Records:
    """Copies the SQLite file into the database of `records.url`, and deletes it. It can be repeated."""
    if not config.records:
        raise InputError(
            "the config names no database to move the records to",
            "add `records: {url: postgresql+psycopg://USER@HOST/DATABASE, password_env: VARIABLE}`",
        )
    state = StateFolder(config.state, config.role)
    if (target := Database(state, config.data, config.records)).file.exists():
        source = Records(state, config.data)
        with source.unchecked_transaction() as old:  # nobody writes to the file from here on
            with target.unchecked_transaction() as new:
                if not sql.inspect(new).has_table(sql_tables.node.name):
                    _copy(old, new)
                was, now = old.execute(_NODE).one(), new.execute(_NODE).one()
                if {was.owner, now.owner} != {target.owner} or now.revision < was.revision:
                    raise StateError(f"{target.name} holds other records already", "name an empty database")
                if now.revision < target.noted_revision():
                    raise StateError(f"{source.name} is older than its folder", "first run `records accept`")
            with writing(source.file):
                source.file.unlink()  # an erasure would no longer reach it
                sync(state.path)
    return Records.of(config)


def _copy(old: sql.Connection, new: sql.Connection) -> None:
    create_tables(new)
    for table in sql_tables.metadata.sorted_tables:
        # The server numbers the rows again, in the same order, so that its sequence stands at the last.
        columns = [own for own in table.c if own is not table.autoincrement_column]
        rows = old.execute(sql.select(*columns).order_by(*table.primary_key)).mappings()
        for some in rows.partitions(_ROWS_AT_ONCE):
            new.execute(sql.insert(table), [dict(own) for own in some])


class Restored(NamedTuple):
    lost_writes: int
    """By which the records are older than the folder."""
    voided_tokens: int


def accept_restored(config: DataPartyConfig) -> Restored:
    """Lets the node go on with records from a backup, even one that is older than its folder.

    Every consent token in them is voided, since it may have been used or withdrawn after that backup.
    """
    if not is_in_use(config.state):
        return Restored(0, 0)
    records = Records.of(config)
    with records.unchecked_transaction() as database:
        noted, node = records.noted_revision(), database.execute(_NODE.with_for_update()).one()
        is_own = node.owner == records.owner
        lost = max(0, noted - node.revision) if is_own else 0
        voided = database.execute(sql_tables.consents.delete()).rowcount if is_own else 0
        if lost:
            database.execute(sql.update(sql_tables.node).values(revision=noted))
        if lost or voided:
            detail = f"{lost} writes are known to be lost, and {voided} tokens are voided"
            Ledger(records).append([Entry(peer="nobody", action="restore", detail=detail)])
    with records.reading():  # raises if they still do not belong together
        return Restored(lost, voided)
