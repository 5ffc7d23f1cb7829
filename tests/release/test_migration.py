"""The one migration from the released state versions loses nothing, wherever it is killed."""

import itertools
import os
import shutil
import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
import sqlalchemy as sql

import scfe
from scfe import Alice
from scfe_alice.service.idempotency import answer_once
from scfe_alice.service.schemas import PredictBody
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import StateError
from scfe_core.http.errors import HttpError
from scfe_core.state import sql_tables
from scfe_core.state.atomic_files import load_artifact, save_artifact
from scfe_core.state.folder import StateFolder
from scfe_core.state.migration import _Stored
from scfe_core.state.records_database import Records
from scfe_core.type_aliases import Record
from scfe_joint.governance.erasure import run_maintenance
from scfe_joint.model.storage.registry import stored_models
from tests.release.test_stored_state_2 import rehearsal_for
from tests.support.killing import is_killed
from tests.support.postgres import postgres
from tests.support.records import ledger_in, new_database, records_in

HERE = Path(__file__).parent
STATES = sorted(HERE.glob("state-[12]/*/*-state"))
BOB = HERE / "state-2/number/bob-state"


def migrate(state, server=None, observer=None):
    return Records(StateFolder(state, "bob"), server=server) if server else records_in(state)


def contents(state, server=None):
    with migrate(state, server).reading() as database:
        rows = {
            name: database.execute(sql.select(own)).all() for name, own in sql_tables.metadata.tables.items()
        }
    rows["spending"].sort()
    # The time of a stored answer is worked out from its age, and so differs by microseconds.
    rows["open_answers"] = sorted((own.request, own.person, own.time[:10]) for own in rows["open_answers"])
    files = {str(file.relative_to(state)) for file in state.rglob("[!.]*")}
    return rows, files


@pytest.mark.parametrize("old", STATES, ids=lambda path: "/".join(path.parts[-3:]))
def test_every_record_is_carried_over(old, tmp_path):
    state = shutil.copytree(old, tmp_path / "state")
    with closing(sqlite3.connect(state / "ledger.sqlite")) as database:
        entries = database.execute(
            "SELECT time, peer, action, outcome, model, request, id, detail FROM entries"
        ).fetchall()
    rows, files = contents(state)
    assert [tuple(vars(own).values())[:8] for own in ledger_in(state).entries()] == entries
    assert dict(rows["codes"]) == {file.name: file.read_text() for file in old.glob("codes/*")}
    assert {own.pseudonym for own in rows["erasures"]} == {file.name for file in old.glob("erased/*")}
    assert rows["node"][0].current == next((file.read_text() for file in old.glob("current")), None)
    assert [own[0] for own in rows["open_answers"]] == sorted(file.stem for file in old.glob("answers/*"))
    assert files.isdisjoint({"answers", "ledger.sqlite", "codes", "erased", "current"})


@pytest.mark.parametrize("old", STATES, ids=lambda path: "/".join(path.parts[-3:]))
def test_a_model_is_stored_as_a_new_one_would_be(old, tmp_path):
    state = shutil.copytree(old, tmp_path / "state")
    (people,) = state.glob("models/*/people.safetensors")
    had_stamp, written = people.with_stem("stamp").exists(), int(people.stat().st_mtime)
    (model,) = stored_models(records_in(state).state)
    model.verify()
    assert len(model.alignment) == 32 and not people.with_stem("goal").exists()
    assert had_stamp or model.stamp.read.timestamp() == written


@pytest.mark.slow
@pytest.mark.parametrize("into_postgresql", [False, True])
@pytest.mark.parametrize("old", [HERE / "state-1/sealed/bob-state", BOB], ids=["version 1", "version 2"])
def test_it_can_be_killed_at_any_step(tmp_path, old, into_postgresql):
    rows, files = contents(shutil.copytree(old, tmp_path / "whole"))
    expected = rows, files - ({"records.sqlite"} if into_postgresql else set())
    with postgres() if into_postgresql else nullcontext() as url:
        for step in itertools.count():
            state, server = shutil.copytree(old, tmp_path / str(step)), url and new_database(url, tmp_path)
            if not is_killed(step, migrate, state, server):
                break
            assert contents(state, server) == expected, step
    assert step > 4


def test_erasures_that_cannot_be_listed_stop_it(tmp_path, monkeypatch):
    state, listdir = shutil.copytree(BOB, tmp_path / "state"), os.listdir

    def denying(folder):
        if Path(folder).name == "erased":
            raise PermissionError(13, "Permission denied", str(folder))
        return listdir(folder)

    with monkeypatch.context() as patch, pytest.raises(StateError, match="erased cannot be read"):
        patch.setattr(os, "listdir", denying)  # permissions do not bind root, who may run the tests
        migrate(state)
    assert contents(state) == contents(shutil.copytree(BOB, tmp_path / "whole"))


def test_an_old_backup_that_is_copied_over_a_migrated_folder_is_refused(tmp_path):
    migrate(state := shutil.copytree(BOB, tmp_path / "state"))
    shutil.copytree(BOB, state, dirs_exist_ok=True)
    with pytest.raises(StateError, match="older release"):
        migrate(state)
    assert (state / "ledger.sqlite").exists()


def test_stored_answers_still_expire(tmp_path):
    state = shutil.copytree(BOB, tmp_path / "state", copy_function=shutil.copy)
    old, *newer = sorted(state.glob("answers/*"))
    os.utime(old, (0, 0))
    run_maintenance(BobConfig.model_construct(state=state, retention_days=30))
    assert [own[0] for own in contents(state)[0]["open_answers"]] == [file.stem for file in newer]


def test_a_key_from_before_the_upgrade_gets_its_reply(tmp_path):
    class Kept(Record):
        question: str
        answers: list[dict]

    rehearsal, lines = rehearsal_for(tmp_path, "number"), [{"id": "0004", "prediction": 1.5}]
    state = StateFolder(shutil.copytree(BOB.with_name("alice-state"), tmp_path / "alice-state"), "alice")
    file = state.path / "answers" / f"{state.key('reply', 'a key').hex()}.safetensors"
    save_artifact(file, Kept(question="0" * 64, answers=lines))
    with Alice(rehearsal.config("alice"), progress=False) as alice:
        assert answer_once(alice, PredictBody(ids=["0004"]), "a key") == lines
        with pytest.raises(HttpError):
            answer_once(alice, PredictBody(ids=["0005"]), "a key")
    assert scfe.access(rehearsal.config("alice"), "0004").answers == tuple(lines)
    assert scfe.erase(rehearsal.config("alice"), "0004").answers == 1


def test_a_column_still_follows_the_one_that_it_is_paired_with(tmp_path):
    state = shutil.copytree(BOB, tmp_path / "state")
    relations = [
        {"text": "degree ~ years", "pairs": [[0, 12], [1, 16]]},
        {"text": "plan ~ backup", "pairs": [[0, 0], [1, 0], [1, 1]]},
    ]
    for file in state.glob("models/*/align.safetensors"):
        record = load_artifact(file, _Stored)[0].model_dump()
        record["own"]["relations"] = relations
        save_artifact(file, _Stored(**record))
    assert {own.aligned.whole_table.one_to_one for own in stored_models(migrate(state).state)} == {
        ("degree ~ years",)
    }
