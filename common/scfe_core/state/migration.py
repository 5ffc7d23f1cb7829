"""Sets a node's records up, and moves into them what state versions 1 and 2 kept in files.

The steps are ordered so that a run that is killed at any point can simply be repeated:

1. The folder's version is raised, which keeps older releases out.
2. One transaction makes the tables and copies everything into them.
3. The models' files are brought up to date, and the copied files are deleted.
4. The folder notes the database's revision, which marks the work as done.
"""

import json
import logging
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sql
from pydantic import ConfigDict

from scfe_core.errors import PeerError, PeerRefusedError, StateError
from scfe_core.state import sql_tables
from scfe_core.state.atomic_files import Arrays, load_artifact, save_artifact, sync, write_atomically, writing
from scfe_core.state.database.transactions import Database, in_batches
from scfe_core.state.folder import STATE_VERSION, StateFolder
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.type_aliases import Record

_OLD_FILES = ("ledger.sqlite", "ledger.sqlite-journal", "current", "previous", "lock")
_OLD_FOLDERS = ("answers", "codes", "erased")

log = logging.getLogger(__name__)


class _Stored(Record):
    """The record in any file of an older release."""

    model_config = ConfigDict(extra="allow")


def is_set_up(database: Database) -> bool:
    return database.state.version == STATE_VERSION and database.revision_file.exists()


def set_up(database: Database) -> None:
    """The caller holds a lock on the state folder."""
    state = StateFolder(database.state.path, database.state.role)  # read again, under the lock
    if state.version == STATE_VERSION and database.revision_file.exists():
        return
    if not database.server:
        write_atomically(database.file, b"", keep_existing=True)
    with database.unchecked_transaction() as connection:
        if is_new := not sql.inspect(connection).has_table(sql_tables.node.name):
            state.raise_version()
            create_tables(connection)
            _copy_old_state(database, connection)
        owner, revision = connection.execute(
            sql.select(sql_tables.node.c.owner, sql_tables.node.c.revision)
        ).one()
    if owner != database.owner or (state.version < STATE_VERSION and not is_new):
        raise StateError(
            f"{database.name} holds records that do not belong with {state.path}",
            "replicas share one `state`; a new node, or an older release's folder, needs an empty database",
        )
    _upgrade_models(state.path)
    with writing(state.path):
        for name in _OLD_FILES:
            (state.path / name).unlink(missing_ok=True)
        for folder in filter(Path.exists, (state.path / name for name in _OLD_FOLDERS)):
            shutil.rmtree(folder)
        sync(state.path)
    write_atomically(database.revision_file, b"%d" % revision)


def create_tables(connection: sql.Connection) -> None:
    sql_tables.metadata.create_all(connection, checkfirst=False)
    for statement in sql_tables.APPEND_ONLY[connection.dialect.name]:
        connection.exec_driver_sql(statement)


def _copy_old_state(database: Database, connection: sql.Connection) -> None:
    folder = database.state.path
    try:
        pointers = {
            name: _text(folder / name) for name in ("current", "previous") if (folder / name).exists()
        }
        connection.execute(sql.insert(sql_tables.node).values(owner=database.owner, revision=1, **pointers))
        # With revision 1 they count as unfinished, so the upkeep removes what a race had left of them.
        marks = {(file.stem, False) for file in _files_in(folder / "erased")}
        marks |= {(file.stem, True) for file in _files_in(folder / "erased" / "lower")}
        for some in in_batches(marks):
            rows = [{"pseudonym": name, "is_lowered": is_lowered, "revision": 1} for name, is_lowered in some]
            connection.execute(sql.insert(sql_tables.erasures), rows)
        for files in in_batches(_files_in(folder / "codes")):
            codes = [{"person": file.name, "code": _text(file)} for file in files]
            connection.execute(sql.insert(sql_tables.codes), codes)
        for file in _files_in(folder / "answers"):
            _copy_answer(database, connection, file)
        for entries in in_batches(_old_entries(folder / "ledger.sqlite"), 10_000):
            Ledger(database).append(entries)
    except OSError as error:
        raise StateError(
            f"cannot upgrade {folder}, since {error.filename} cannot be read: {error.strerror}",
            "correct its owner or its permissions; nothing is lost",
        ) from None


def _copy_answer(database: Database, connection: sql.Connection, file: Path) -> None:
    """Bob's part of an explanation, or a reply that Alice's service kept for a day."""
    with file.open("rb") as opened:  # one that may not be read stops the migration
        age = (time.time() - os.fstat(opened.fileno()).st_mtime) / 86_400
    try:
        stored = load_artifact(file, _Stored)[0].model_dump()
    except StateError:
        log.warning("%s is damaged, and is dropped: no erasure could tell whom it concerns", file)
        return
    if half := stored.get("half"):
        row = {
            "request": file.stem,
            "person": database.pseudonym(half["id"]),
            "time": sql_tables.timestamp(age),
        }
        connection.execute(sql.insert(sql_tables.open_answers), row | {"answer": half})
    rows = [
        {"place": place, "person": database.pseudonym(line["id"]), "line": line}
        for place, line in enumerate(stored.get("answers", ()))
        if line["id"] and line.get("code") not in (PeerError.code, PeerRefusedError.code)  # a retry asks anew
    ]
    if rows:
        connection.execute(
            sql.insert(sql_tables.replies).values(key=file.stem, expires=sql_tables.timestamp(age - 1)), rows
        )


def _upgrade_models(folder: Path) -> None:
    with writing(folder / "models"):
        models = _files_in(folder / "models")
    for model in models:
        people, stamp = model / "people.safetensors", model / "stamp.safetensors"
        if people.exists() and not stamp.exists():  # version 1 did not note when it read the table
            written = datetime.fromtimestamp(int(people.stat().st_mtime), UTC)
            save_artifact(stamp, _Stored.model_validate({"read": written}))
        for name in ("align", "people", "rows", "train", "generate"):
            try:
                stored, arrays = load_artifact(file := model / f"{name}.safetensors", _Stored)
            except StateError:
                if file.exists() and not os.access(file, os.R_OK):
                    raise
                continue  # it is damaged or missing, which is reported when it is used
            record, count = stored.model_dump(), len(arrays)
            _upgrade_step(name, record, arrays)
            if record != stored.model_dump() or len(arrays) != count:
                save_artifact(file, _Stored(**record), arrays)
        with writing(model):
            (model / "goal.safetensors").unlink(missing_ok=True)  # version 2 kept shares of Alice's goal


def _upgrade_step(name: str, record: dict[str, Any], arrays: Arrays) -> None:
    """Changes the contents of one of a model's files in place."""
    if name == "align":  # version 1 had only the deep model
        record["setup"]["preparation"].setdefault("model", "deep")
        pairings = {own["text"]: own.get("pairs") for own in record["own"].get("relations", ())}
        one_to_one = [text for text, pairs in pairings.items() if pairs and _is_one_to_one(pairs)]
        record.setdefault("whole_table", {"one_to_one": one_to_one})  # as far as the training rows show it
    if name in ("people", "rows"):  # and named no alignment, so both parties now give theirs one name
        record["alignment"] = record.get("alignment") or "0" * 32
    if name == "generate":  # Bob's warnings were logged at the time, and nothing reads them
        record.pop("warnings", None)
    if name == "train" and any("no better than a guess" in own for own in record.get("warnings", ())):
        record["beats_guess"] = False
    if "ordinals.inputs" in arrays:  # in version 2, a column with an effect had no inputs for its codes
        arrays.setdefault("ordinals.coded_inputs", np.zeros(0, np.int64))
        arrays.setdefault("ordinals.encoded_codes", np.zeros(0))


def _is_one_to_one(pairs: list[list[float]]) -> bool:
    return all(len(set(values)) == len(pairs) for values in zip(*pairs, strict=True))


def _files_in(folder: Path) -> list[Path]:
    """Not by `glob`, which takes a folder that it may not list for an empty one."""
    names = os.listdir(folder) if folder.exists() else []  # noqa: PTH208
    return [folder / name for name in names if name[0] in "0123456789abcdef"]


def _text(file: Path) -> str:
    """A damaged file is copied as it is, and is reported when it is used."""
    return file.read_text("ascii", "replace").strip()


def _old_entries(file: Path) -> Iterator[Entry]:
    if not file.exists():
        return
    try:
        with closing(sqlite3.connect(file, timeout=60)) as old:
            old.text_factory = bytes.decode  # the default quotes a damaged text in its error
            for row in old.execute("SELECT * FROM entries ORDER BY rowid"):
                fields = dict(zip(Entry.model_fields, row, strict=False))  # version 1 has no `told`
                yield Entry(**fields | {"told": json.loads(fields.get("told") or "null")})
    except (sqlite3.Error, ValueError):
        raise StateError(f"the ledger {file} is damaged or unreadable", "restore it from a backup") from None
