"""The records database, in SQLite and on a real PostgreSQL server."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sql

from scfe_core.config.node_configs import BobConfig
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import BusyError, InputError, OutageError, StateError
from scfe_core.processes.launch import free_addresses
from scfe_core.state import sql_tables
from scfe_core.state.ledger import Budget, Entry, Ledger, timestamp
from scfe_core.state.move_and_restore import accept_restored, move_to_server
from scfe_core.state.records_database import Records
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.governance.erasure import erase, run_maintenance
from tests.support.postgres import postgres
from tests.support.records import new_database

BUDGET = Budget(actions=("predict",), limit=10, days=30)


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        yield url


def config_in(folder, records=None):
    folder.mkdir(exist_ok=True)
    (folder / "bob.csv").write_text("id,debt\n" + "".join(f"person-{at},{at}\n" for at in range(20)))
    data = DataSource(path=folder / "bob.csv", id="id")
    return BobConfig.model_construct(state=folder / "state", data=data, records=records)


@pytest.fixture(params=["sqlite", "postgresql"])
def config(request, tmp_path):
    records = new_database(request.getfixturevalue("server"), tmp_path) if request.param != "sqlite" else None
    return config_in(tmp_path / "a 100% odd?name#", records)


def ledger_of(config):
    return Ledger(Records.of(config))


def asked(*ids, **fields):
    return [Entry(**{"peer": "alice", "action": "predict", "id": own, **fields}) for own in ids]


def test_a_transaction_holds_all_that_joined_it_or_nothing(config):
    records = Records.of(config)
    with pytest.raises(KeyError), records.writing():
        ledger_of(config).append(asked("a"))
        assert ledger_of(config).remaining(BUDGET) == 9
        raise KeyError
    assert (ledger_of(config).entries(), ledger_of(config).remaining(BUDGET)) == ([], 10)


def test_a_budget_is_exact_at_the_edge_of_its_period(config):
    minutes = (-90, -20, -1, 1, 20, 90)
    ledger_of(config).append([asked("a", time=timestamp(30 + own / 1440))[0] for own in minutes])
    assert ledger_of(config).remaining(BUDGET) == 7


def test_racing_replicas_set_up_one_database_and_never_overspend(config):
    def spend(number):
        records = config.records and config.records.model_copy(
            update={"url": f"{config.records.url}?application_name={number % 4}"}  # an engine for each
        )
        return ledger_of(config.model_copy(update={"records": records})).append(asked(*"abc"), BUDGET)

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(spend, range(16), timeout=120)) == 3


def test_the_listing_pages_and_filters(config):
    written = asked("old", time=timestamp(2)) + asked(*map(str, range(4100)), told={"prediction": 1.5})
    ledger = ledger_of(config)
    ledger.append(written)
    assert ledger.entries() == written and ledger.entries(timestamp(1)) == written[1:]
    assert [own.id for own in ledger.entries(ids=["7.0", "old", "OLD"])] == ["old", "7"]


def test_any_text_from_a_peer_can_be_recorded(config):
    ledger_of(config).append(asked("a", detail="\0 \ud800"))
    assert ledger_of(config).entries()[0].detail == "\ufffd ?"


@pytest.mark.parametrize(
    "change", ["DELETE FROM ledger", "UPDATE ledger SET id = 'b'", "UPDATE ledger SET told = '1'"]
)
def test_the_ledger_can_only_be_blanked(config, change):
    ledger_of(config).append(written := asked("a"))
    with pytest.raises(StateError), Records.of(config).writing() as database:
        database.exec_driver_sql(change)
    assert ledger_of(config).entries() == written


def test_a_lock_ends_with_its_holder(config):
    records = Records.of(config)
    script = (
        "import sys, pathlib; from scfe_core.state.records_database import Records, StateFolder;"
        "from scfe_core.config.sections.records import RecordsServer as Server;"
        "server = Server.model_validate_json(sys.argv[2]) if sys.argv[2] else None;"
        "lock = Records(StateFolder(pathlib.Path(sys.argv[1]), 'bob'), None, server).lock('key');"
        "lock.__enter__(); print(flush=True); input()"
    )
    command = [
        sys.executable,
        "-c",
        script,
        config.state,
        config.records.model_dump_json() if config.records else "",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        with (
            records.lock("another key", wait=False),
            pytest.raises(BusyError),
            records.lock("key", wait=False),
        ):
            pass
        holder.kill()
    with records.lock("key"), pytest.raises(BusyError), records.lock("key", wait=False):
        pass
    assert not list(config.state.glob(".lock-*"))


def test_an_erased_id_never_enters_the_ledger_again(config):
    ledger_of(config).append(asked("person-1", "person-2", told={"decision": "No"}))
    assert erase(config, ["person-1"]).ledger_entries == 1
    ledger_of(config).append(asked("person-1", told={"decision": "No"}))  # an answer that was under way
    entries = [own for own in ledger_of(config).entries() if own.action == "predict"]
    assert [(own.id, bool(own.told)) for own in entries] == [(None, False), ("person-2", True), (None, False)]
    assert ledger_of(config).remaining(BUDGET) == 7


def test_erased_ids_are_gone_from_the_sqlite_file(tmp_path):
    config, ids = (
        config_in(tmp_path),
        [f"{'kept' if at % 9 else 'gone'}-{at * 7919 % 3001}" for at in range(3000)],
    )
    ledger_of(config).append(asked(*ids))
    erase(config, [own for own in ids if "gone" in own])
    stored = b"".join(file.read_bytes() for file in config.state.iterdir())
    assert b"kept-" in stored and b"gone-" not in stored


def test_erase_changes_nothing_unless_somebody_is_held(config):
    with pytest.raises(InputError, match="nobody was erased"):
        erase(config, ["Person-1", "stranger"])
    assert ErasedPeople(config).count() == 0
    assert [erase(config, ["person-1", "stranger"]).unknown, erase(config, ["person-1"]).unknown] == [1, 0]


def test_erasure_finds_a_spelling_from_before_letter_case_was_ignored(config):
    records = Records.of(config)
    with records.writing() as database:
        Ledger(records).append(asked("Ann"))
        database.execute(sql.insert(sql_tables.codes).values(person=records.pseudonym("Ann"), code="hers"))
    lower = config.model_copy(update={"data": config.data.model_copy(update={"id_case": "lower"})})
    done = erase(lower, ["ANN"])
    assert (done.codes, done.ledger_entries) == (1, 1)


def test_the_upkeep_blanks_only_old_answers(config):
    ledger_of(config).append(asked("a", time=timestamp(31), told={"a": 1}) + asked("b", told={"b": 1}))
    run_maintenance(config.model_copy(update={"retention_days": 30}))
    assert [own.told for own in ledger_of(config).entries()] == [None, {"b": 1}]


def test_a_lost_database_is_not_taken_for_one_without_erasures(tmp_path):
    erase(config := config_in(tmp_path), ["person-1"])
    (config.state / "records.sqlite").unlink()
    with pytest.raises(StateError, match="empty, damaged or gone"):
        ErasedPeople(config).among(["person-1"])
    assert not (config.state / "records.sqlite").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act for another user")
def test_erase_under_sudo_leaves_every_file_to_the_nodes_user(tmp_path):
    (config := config_in(tmp_path)).state.mkdir()
    os.chown(config.state, 12345, 12345)
    erase(config, ["person-1"])
    assert {file.stat().st_uid for file in config.state.iterdir()} == {12345}


def test_another_nodes_database_and_an_empty_one_are_refused(server, tmp_path):
    first, second = (config_in(tmp_path / own, new_database(server, tmp_path)) for own in "ab")
    for own in (first, second):
        ledger_of(own).append(asked("a"))
    for config, records, cause in (
        (first, second.records, "another node"),
        (first, new_database(server, tmp_path), "empty, damaged or gone"),
        (first, None, "empty, damaged or gone"),
        (config_in(tmp_path / "new"), first.records, "do not belong"),
    ):
        with pytest.raises(StateError, match=cause):
            ledger_of(config.model_copy(update={"records": records})).append(asked("b"))
    assert ledger_of(second).count() == 1


def test_records_from_an_older_backup_are_refused_until_they_are_accepted(tmp_path):
    records = Records.of(config := config_in(tmp_path))
    shutil.copy(records.file, tmp_path / "backup")
    assert accept_restored(config) == (0, 0)
    Ledger(records).append(asked("a"))
    shutil.copy(tmp_path / "backup", records.file)
    with pytest.raises(StateError, match="is older than"):
        Ledger(records).remaining(BUDGET)
    assert accept_restored(config) == (1, 0)
    assert [own.action for own in Ledger(records).entries()] == ["restore"]


def test_a_server_that_is_down_is_an_outage(server, tmp_path):
    Records.of(config := config_in(tmp_path, new_database(server, tmp_path)))
    url = f"postgresql+psycopg://scfe@{free_addresses(1)[0]}/postgres"
    with pytest.raises(OutageError):
        ErasedPeople(config_in(tmp_path, config.records.model_copy(update={"url": url}))).among(["a"])


def test_a_move_to_postgresql_keeps_everything_and_can_be_repeated(server, tmp_path):
    before, after = config_in(tmp_path), config_in(tmp_path, new_database(server, tmp_path))
    ledger_of(before).append(asked("person-1", "person-2", told={"decision": "No"}))
    erase(before, ["person-1"])
    entries, file = ledger_of(before).entries(), Records.of(before).file
    with pytest.raises(StateError, match="records move"):
        ledger_of(after).entries()
    shutil.copy(file, tmp_path / "copy")
    move_to_server(after)
    shutil.copy(tmp_path / "copy", file)  # as if it was killed before it deleted the file
    for _ in range(2):
        move_to_server(after)
    assert ledger_of(after).append(added := asked("person-3"), BUDGET) and not file.exists()
    assert ledger_of(after).entries() == entries + added and ledger_of(after).remaining(BUDGET) == 7
    assert ErasedPeople(after).among(["person-1", "person-2"]) == {"person-1"}
    with pytest.raises(StateError, match="gone"):
        ledger_of(before).append(asked("person-3"))  # a replica that still has the old config
