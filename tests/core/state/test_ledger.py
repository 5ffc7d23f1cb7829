import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from scfe_core.config.node_configs import BobConfig
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import StateError
from scfe_core.state.ledger import Budget, Entry, timestamp
from scfe_joint.governance.ledger_listing import show_ledger
from tests.support.disk import full_disk
from tests.support.records import ledger_in

BUDGET = Budget(actions=("predict", "explain"), limit=10, days=30)


def entries(count, **fields):
    return [Entry(**{"peer": "alice", "action": "explain", "id": f"00{at}", **fields}) for at in range(count)]


def test_entries_survive_a_restart_in_order_in_an_owner_only_file(tmp_path):
    written = entries(3, detail="'); DROP TABLE entries; --")
    ledger_in(tmp_path).append(written)
    assert ledger_in(tmp_path).entries() == written
    assert ledger_in(tmp_path).records.file.stat().st_mode & 0o777 == 0o600


def test_a_budget_counts_recent_releases_of_its_actions_only(tmp_path):
    ledger = ledger_in(tmp_path)
    ledger.append(entries(1) + entries(2, action="predict", time=timestamp(days_ago=29.9)))
    ledger.append(
        entries(4, outcome="refused") + entries(4, action="prepare") + entries(4, time=timestamp(30.1))
    )
    assert ledger.remaining(BUDGET) == 7


def test_a_request_past_the_budget_spends_none_of_it(tmp_path):
    ledger = ledger_in(tmp_path)
    assert [ledger.append(entries(count), BUDGET) for count in (8, 3, 2, 1)] == [True, False, True, False]
    assert len(ledger.entries()) == 10


def test_simultaneous_requests_never_overspend(tmp_path):
    with ThreadPoolExecutor(12) as pool:
        granted = list(
            pool.map(lambda _: ledger_in(tmp_path).append(entries(3), BUDGET), range(24), timeout=120)
        )
    assert (sum(granted), ledger_in(tmp_path).remaining(BUDGET)) == (3, 1)


@pytest.mark.parametrize("statement", ["DELETE FROM ledger", "UPDATE ledger SET outcome = 'refused'"])
def test_the_database_itself_refuses_a_change(tmp_path, statement):
    ledger_in(tmp_path).append(entries(1))
    with closing(sqlite3.connect(ledger_in(tmp_path).records.file)) as database:  # noqa: SIM117
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            database.execute(statement)


def test_a_commit_is_synced_to_the_end(tmp_path):
    with ledger_in(tmp_path).records.reading() as database:
        settings = [
            database.exec_driver_sql(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "fullfsync")
        ]
    assert settings == [3, 1], "3 is EXTRA"


def test_a_full_disk_grants_nothing_and_loses_nothing(tmp_path):
    ledger, first = ledger_in(tmp_path), entries(2)
    ledger.append(first)
    with pytest.raises(StateError, match="free space"), full_disk(ledger.records.file.stat().st_size):
        ledger.append(entries(5, detail="x" * 5000), BUDGET)
    assert ledger.entries() == first


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[: len(content) // 2], lambda content: bytes(len(content))],
    ids=["emptied", "halved", "zeroed"],
)
def test_a_damaged_ledger_does_not_renew_the_budget(tmp_path, damage):
    ledger = ledger_in(tmp_path)
    ledger.append(entries(10))
    ledger.records.file.write_bytes(damage(ledger.records.file.read_bytes()))
    with pytest.raises(StateError, match="damaged"):
        ledger.append(entries(1), BUDGET)


@pytest.mark.parametrize("garbled", [b"relaesed", b"rele\xffsed"])
def test_a_damaged_entry_gives_a_clear_error(tmp_path, garbled):
    ledger = ledger_in(tmp_path)
    ledger.append(entries(1))
    ledger.records.file.write_bytes(ledger.records.file.read_bytes().replace(b"released", garbled))
    with pytest.raises(StateError, match="damaged"):
        ledger.entries()


def test_a_persons_entries_are_listed_under_any_spelling_of_the_id(tmp_path, capsys):
    ledger_in(tmp_path).append(
        [Entry(peer="alice", action="predict", id=own) for own in ("p1", None, "P1", "p2")]
    )
    config = BobConfig.model_construct(
        state=tmp_path, data=DataSource(path="a.csv", id="id", id_case="lower")
    )
    show_ledger(config, ["P1"], None, as_json=True)
    assert [json.loads(line)["id"] for line in capsys.readouterr().out.splitlines()] == ["p1", "P1"]
