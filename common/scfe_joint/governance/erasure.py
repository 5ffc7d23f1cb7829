"""Removes people, and old answers, from a party's records and state folder.

A row in the table of erasures comes first, and stops all answers about the person. The rest needs only that
row, so anyone can finish it after a crash. The state folder notes up to which revision that has been done,
so a folder that is restored from an older backup has the later erasures applied again.
"""

import logging
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from scfe_core.cli.console import show
from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.errors import BusyError, InputError, OutageError, StateError
from scfe_core.state import sql_tables
from scfe_core.state.atomic_files import sync, write_atomically, writing
from scfe_core.state.database.transactions import in_batches
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.records_database import Records
from scfe_core.tables.loading import read_people
from scfe_joint.data.erased_people import PseudonymSet
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import stored_models
from scfe_joint.result_types import Result

_FINISHED = "erasures.revision"
DIRECTORY_COPY = "directory.safetensors"
_BEYOND_REACH = (
    "The other party's copy: ask them to run `erase` too.",
    "Backups of the state folder and the records, and what the disk or a database server keeps of old data.",
    "The person's influence on trained models: run `prepare`, then `remove` the old ones.",
    "Your own table and lists of IDs, which scfe only reads, and any reports, notices and printed letters.",
    "A keyed hash of the ID, which keeps `refresh` and `prepare` from bringing the person back.",
)

log = logging.getLogger(__name__)


class Erasure(Result):
    models: tuple[str, ...] = ()
    """Those that held a row."""
    answers: int = 0
    codes: int = 0
    consents: int = 0
    ledger_entries: int = 0
    """They stay, without the ID or what was told, so that budgets stay spent."""
    unknown: int = 0
    """How many of the IDs the party held nowhere. They are kept out from now on, like the others."""
    not_removed: tuple[str, ...] = _BEYOND_REACH


def erase(config: DataPartyConfig, people: list[str]) -> Erasure:
    """Changes nothing unless the party holds at least one of them, or has erased one before."""
    records, spelt = Records.of(config), list(dict.fromkeys(map(config.data.canonical_id, people)))
    if len(unknown := _unknown(config, records, spelt)) == len(spelt):
        which = "this ID is not" if len(spelt) == 1 else f"none of these {len(spelt):,} IDs is"
        raise InputError(
            f"nobody was erased: {which} in {config.role.title()}'s table, models or records",
            "IDs are text, so letter case and leading zeros count",
        )
    for some in in_batches(spelt):
        _mark(records, some)
    return _finish(records, wait=True).model_copy(update={"unknown": len(unknown)})


def show_erasure(done: Erasure) -> None:
    show("Removed", "bold")
    show(f"- Their rows in these models: {', '.join(done.models) or 'none'}")
    show(f"- Stored answers: {done.answers:,}. Codes: {done.codes:,}. Consents: {done.consents:,}")
    show(f"- The ID in ledger entries: {done.ledger_entries:,}. The budgets stay spent")
    if done.unknown:
        show(f"IDs that were held nowhere: {done.unknown:,}. Check their spelling.", "yellow")
    show("\nNot removed", "bold")
    for line in done.not_removed:
        show(f"- {line}")


def _unknown(config: DataPartyConfig, records: Records, people: Sequence[str]) -> set[str]:
    """Whoever has a code, a consent or a kept answer is in the ledger too. The slowest source is last."""
    in_ledger = Ledger(records).ids_under(records.pseudonym(own.lower()) for own in people)
    unknown = set(people) - records.erased_among(people) - set(map(records.canonical_id, in_ledger))
    for model in stored_models(records.state):
        with suppress(StateError):  # it is reported when its turn comes to be erased
            if unknown:
                unknown -= set(map(records.canonical_id, (*model.people.ids, *model.rows.table.ids)))
    try:
        return unknown and unknown - set(read_people(config.data.whole, list(unknown))[1])
    except InputError as error:
        if len(unknown) == len(people):
            raise
        log.warning("the IDs were not looked up in the table: %s", error)
        return unknown


def run_maintenance(config: DataPartyConfig) -> None:
    """Finishes erasures that were cut off, and deletes what has expired. It waits for no other job."""
    try:
        records = Records.of(config)
        _expire(records, config.retention_days)
        _finish(records, wait=False)
    except BusyError:
        log.warning("an erasure waits for another job to end")
    except (StateError, OutageError) as error:
        log.warning("%s", error)


def _mark(records: Records, people: Sequence[str]) -> None:
    exact = {person: records.pseudonym(person) for person in people}
    lowered = {records.pseudonym(own.lower()) for own in people} - set(exact.values())
    erasures = sql_tables.erasures
    with records.writing() as database:
        revision = database.scalar(sql.select(sql_tables.node.c.revision))
        for is_lowered, names in ((False, set(exact.values())), (True, lowered)):
            if names:
                same = erasures.c.pseudonym.in_(names) & (erasures.c.is_lowered == is_lowered)
                database.execute(sql.delete(erasures).where(same))
                rows = [{"pseudonym": own, "is_lowered": is_lowered, "revision": revision} for own in names]
                database.execute(sql.insert(erasures), rows)
        Ledger(records).append([Entry(peer="the person", action="erase")] * len(people))


def unfinished_erasures(records: Records) -> list[sql.Row[Any]]:
    """The rows of the table of erasures that have not been applied to this state folder."""
    try:
        finished = int((records.state.path / _FINISHED).read_bytes())
    except (OSError, ValueError):  # doing all of them again is safe
        finished = 0
    revision = sql_tables.erasures.c.revision
    with records.reading() as database:
        if finished > (database.scalar(sql.select(sql.func.max(revision))) or 0):
            finished = 0  # the note is of a database that was lost
        return list(database.execute(sql.select(sql_tables.erasures).where(revision > finished)))


def _finish(records: Records, *, wait: bool) -> Erasure:
    if not (marks := unfinished_erasures(records)):
        return Erasure()
    names = frozenset(own.pseudonym for own in marks if records.ignores_case or not own.is_lowered)
    done = _erase_records(records, names, [own.pseudonym for own in marks])  # this need not wait for a job
    with records.models_lock(wait=wait):
        models = _erase_files(records, PseudonymSet(records, names))
        write_atomically(records.state.path / _FINISHED, b"%d" % max(own.revision for own in marks))
    return done.model_copy(update={"models": models})


def _erase_records(records: Records, names: frozenset[str], in_any_case: Sequence[str]) -> Erasure:
    """The ledger goes last, since it tells under which spellings the other tables may hold a person."""
    ledger = Ledger(records)
    spellings = records.erased_among(ledger.ids_under(in_any_case))
    people = names | set(map(records.exact_pseudonym, spellings))
    counts = {
        table.name: sum(
            records.change_gradually(sql.delete(table), table.c.person.in_(some))
            for some in in_batches(people)
        )
        for table in sql_tables.having("person")
    }
    entries = sum(map(ledger.forget, in_batches(spellings)))
    if not records.server:
        with records.connected() as database:
            database.exec_driver_sql("VACUUM")  # a page that was split long ago can still hold a copy
    codes, consents = counts.pop("codes"), counts.pop("consents")
    return Erasure(answers=sum(counts.values()), codes=codes, consents=consents, ledger_entries=entries)


def _erase_files(records: Records, erased: Container[str]) -> tuple[str, ...]:
    """Returns the models that held any of them."""
    state, models, faults = records.state, [], []
    with writing(state.path / "models"):  # `glob` would take a folder that it may not list for an empty one
        folders = sorted((state.path / "models").iterdir()) if (state.path / "models").exists() else []
        for folder in filter(Path.is_dir, folders):
            _delete(*(file for file in folder.iterdir() if file.name.startswith(".draft-")))
            try:
                if Model(state, folder.name).forget(erased):
                    models.append(folder.name)
            except StateError as error:
                faults.append(error.message)
    _delete(state.path / DIRECTORY_COPY)
    if faults:
        raise StateError(
            f"the erasure is not finished: {'; '.join(faults)}",
            "restore or `remove` that model, and run `erase` again",
        )
    return tuple(models)


def _expire(records: Records, retention_days: float | None) -> None:
    for table in sql_tables.having("expires"):
        records.change_gradually(sql.delete(table), table.c.expires < sql_tables.timestamp())
    if retention_days is not None:
        is_old = sql_tables.open_answers.c.time < sql_tables.timestamp(retention_days)
        records.change_gradually(sql.delete(sql_tables.open_answers), is_old)
        Ledger(records).expire(retention_days)


def _delete(*files: Path) -> None:
    for file in files:
        with writing(file):
            file.unlink(missing_ok=True)
    for folder in {file.parent for file in files}:
        sync(folder)
