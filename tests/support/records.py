"""A party's records in SQLite, for tests that have only its state folder."""

import json
import os

import sqlalchemy as sql

from scfe_core.config.sections.records import RecordsServer
from scfe_core.state.folder import StateFolder
from scfe_core.state.ledger import Ledger
from scfe_core.state.records_database import Records
from tests.support.postgres import PASSWORD


def records_in(state):
    file = state / "state.json"
    role = (
        json.loads(file.read_text())["role"] if file.exists() else "alice" if "alice" in state.name else "bob"
    )
    return Records(StateFolder(state, role))


def ledger_in(state):
    return Ledger(records_in(state))


def new_database(url, folder):
    """A `records` section for an empty database on the server that `postgres` gave."""
    name, password_file = f"records_{os.urandom(4).hex()}", folder / "password"
    password_file.write_text(PASSWORD)
    engine = sql.create_engine(
        sql.make_url(url).set(password=PASSWORD), isolation_level="AUTOCOMMIT", poolclass=sql.NullPool
    )
    with engine.connect() as database:
        database.exec_driver_sql(f"CREATE DATABASE {name}")
    return RecordsServer(url=f"{url.rpartition('/')[0]}/{name}", password_file=password_file)
