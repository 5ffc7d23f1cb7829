import shutil
import socket
import threading
from pathlib import Path

import pandas as pd
import pytest

from scfe_core.config.value_types import split_address
from scfe_core.setup.check import keys_and_connections
from scfe_core.state.folder import StateFolder
from scfe_core.state.ledger import Entry
from scfe_core.wire import tls
from scfe_core.wire.keys_and_certificates import create_identity
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import stored_models
from tests.support.disk import full_disk
from tests.support.records import ledger_in
from tests.support.rehearsals import command

STORED = Path(__file__).parents[2] / "release" / "state-1" / "plain"


@pytest.fixture(autouse=True)
def no_redialling(monkeypatch):
    monkeypatch.setattr(keys_and_connections, "_DIALLING_SECONDS", 0)


def assert_lines(lines, *expected):
    """Each expected text is in a line of its own, and there are no others."""
    assert len(lines) == len(expected), lines
    for text in expected:
        assert any(text in line for line in lines), (text, lines)


def test_a_sound_set_up_passes_and_spends_nothing(parties):
    with parties.serving("bob", "helper"):
        for role in ("alice", "bob", "helper"):
            status, found = parties.check(role)
            assert (status, found["warning"], found["skipped"]) == (0, [], [])
            assert role == "alice" or any("this node is running" in line for line in found["ok"])
    assert ledger_in(parties.folder / "bob" / "bob-state").entries() == []


def test_check_before_any_node_runs_is_useful_and_writes_nothing(parties):
    before = set(parties.folder.rglob("*"))
    assert parties.check("helper")[0] == 0
    assert parties.check("alice", "--offline")[0] == parties.check("bob", "--offline")[0] == 0

    status, found = parties.check("bob")
    assert status == 3
    assert_lines(found["problem"], "helper is not reachable")
    assert any("is free" in line for line in found["ok"])
    assert set(parties.folder.rglob("*")) == before


def test_all_problems_come_at_once(parties):
    table = pd.read_csv(parties.folder / "alice.csv", dtype=str)
    table.loc[3, "age"], table.loc[5, "joined"] = "secret", "private"
    table.to_csv(parties.folder / "alice.csv", index=False)
    parties.edit(
        "alice",
        reveel="values",
        study={"protection": "plian"},
        columns={"roms": {"min": 1}, "plan": {"min": 2}, "rooms": {"chnage": "never"}},
        together=[["plan", "nothing"]],
    )
    (parties.folder / "alice" / "trusted" / "helper.card").unlink()
    status, found = parties.check("alice")
    assert status == 2
    assert_lines(
        found["problem"],
        "did you mean `reveal`",
        "did you mean `change`",
        "study.protection",
        "no column `roms`",
        "line 5: `age`",
        "line 7: `joined`",
        "`plan` is a category",
        "`together` names `nothing`",
        "helper's card: cannot read",
        "bob is not reachable",
    )
    assert "secret" not in str(found) and "private" not in str(found)


@pytest.mark.parametrize("role", ["alice", "bob", "helper"])
def test_any_missing_or_malformed_section_is_survived(parties, role):
    sound = parties.config(role).read_text()
    sections = ["key", "certificate", "state", "peers", "data", "columns", "listen", "policy", "study"]
    for section in sections:
        parties.config(role).write_text(sound)
        parties.edit(role, **{section: [["wrong"]]})
        status, found = parties.check(role)
        assert status == 2
        assert found["problem"][0].startswith(f"config: {section}")
    parties.config(role).write_text("timeout: 5\n")
    assert parties.check(role)[0] == 2


def test_cards_and_key(parties):
    folder = parties.folder / "helper"
    create_identity("alice", folder / "a.key", folder / "trusted" / "alice.card", days=-0.5)
    create_identity("bob", folder / "b.key", folder / "trusted" / "bob.card", days=10)
    (folder / "b.key").replace(folder / "helper.key")
    (folder / "helper.key").chmod(0o644)
    status, found = parties.check("helper")
    assert status == 2
    assert_lines(found["problem"], "alice's card: it expired", "is not the key of the card")
    assert_lines(found["warning"], "expires soon", "other users have access")


def test_a_new_key_as_the_guide_describes(parties, run):
    def renew(role):
        parties.init(role, parties.folder / "renewed")
        for name in (f"{role}.key", f"{role}.card"):
            (parties.folder / "renewed" / name).replace(parties.folder / role / name)

    with parties.serving("helper"):
        renew("bob")
        status, found = parties.check("bob")
    assert status == 3
    assert_lines(found["problem"], "did not accept our certificate")

    run("helper", "trust", parties.config("helper"), parties.card("bob"), "--replace")
    with parties.serving("bob", "helper"):
        assert_lines(parties.check("alice")[1]["problem"], "shows a card that is not trusted")
        run("alice", "trust", parties.config("alice"), parties.card("bob"), "--replace")
        assert parties.check("alice")[0] == parties.check("bob")[0] == 0
        renew("helper")
        assert_lines(parties.check("helper")[1]["problem"], "not by a node with this card")


def test_another_protocol_version(parties, monkeypatch):
    class NewerServers:
        size, unpack, original = tls.GREETING.size, tls.GREETING.unpack, tls.GREETING

        def pack(self, magic, version, session):
            is_server = threading.current_thread() is not threading.main_thread()
            return self.original.pack(magic, version + is_server, session)

    monkeypatch.setattr(tls, "GREETING", NewerServers())
    with parties.serving("helper"):
        status, found = parties.check("bob")
    assert status == 3
    assert_lines(found["problem"], f"helper speaks protocol version {tls.PROTOCOL_VERSION + 1}")


def test_a_port_held_by_another_program(parties, monkeypatch):
    monkeypatch.setattr(keys_and_connections, "_SILENCE_SECONDS", 0.1)
    with socket.create_server(split_address(parties.addresses["helper"])):
        status, found = parties.check("helper")
    assert status == 2
    assert_lines(found["problem"], "is in use")


def test_a_public_card_with_a_loopback_listener(parties):
    folder = parties.folder / "helper"
    (folder / "helper.key").unlink()
    create_identity("helper", folder / "helper.key", folder / "helper.card", "helper.example.org:7002")
    assert_lines(parties.check("helper")[1]["warning"], "other machines cannot reach it")


def test_bobs_terms_are_held_against_the_study(parties):
    policy = {"max_peer_rows": 199, "min_overlap": 201, "max_queries": 1, "max_prepares": 0, "max_k": 3}
    parties.edit("bob", policy=policy)
    parties.edit("alice", study={"protection": "plain"})
    ledger_in(parties.folder / "bob" / "bob-state").append([Entry(peer="alice", action="predict")])
    with parties.serving("bob", "helper"):
        status, found = parties.check("alice")
    assert status == 3
    assert_lines(
        found["problem"], "plain mode", "max_peer_rows", "min_overlap", "max_queries", "max_prepares"
    )
    assert_lines(found["warning"], "plain mode", "options by default")


def test_bobs_lists_and_state(parties):
    folder = parties.folder / "bob"
    (folder / "out.txt").write_text("0001\nnobody\n")
    (folder / "matched.txt").write_text("0001\n0002\n0003\nstranger\n")
    ledger_in(folder / "bob-state").records.file.write_text("damaged")
    parties.edit(
        "bob", policy={"opt_out": "out.txt", "min_overlap": 200}, data={"matched_ids": "matched.txt"}
    )
    status, found = parties.check("bob", "--offline")
    assert status == 2
    assert_lines(found["problem"], "only 199 rows", "the first is entry 4", "is not a database")
    assert_lines(found["warning"], "matches no one in the table on line 2")


def test_a_declared_column_on_which_no_notice_can_advise_is_named(parties):
    table = pd.read_csv(parties.folder / "alice.csv", dtype={"id": str})
    table = table.assign(spare=table.index % 7, total=table.rooms + table.index % 7)
    table.to_csv(parties.folder / "alice.csv", index=False)
    columns = {"spare": {}, "total": {"change": "decrease"}, "age": {"change": "increase"}}
    parties.edit("alice", columns=columns)
    found = parties.check("alice", "--offline")[1]
    assert_lines(found["warning"], "no notice can advise on `total`")
    advice = [line for line in found["ok"] if line.startswith("advice")]
    assert_lines(advice, "no notice advises a person to be older", "notices advise on none")
    parties.edit("alice", columns={"spare": {"change": "decrease"}})
    found = parties.check("alice", "--offline")[1]
    assert not found["warning"] and "advice: notices may advise on `spare`, `total`" in found["ok"]


def test_an_unlisted_column_is_pointed_out(parties):
    table = pd.read_csv(parties.folder / "bob.csv", dtype=str)
    table.assign(diagnosis=["a", "b"] * 100).to_csv(parties.folder / "bob.csv", index=False)
    assert_lines(parties.check("bob", "--offline")[1]["warning"], "not listed under `columns`: `diagnosis`")


def test_the_real_command_prints_text_and_exits_with_the_status(parties):
    parties.edit("helper", timout=5)
    done = command("helper", "check", parties.config("helper"))
    assert done.returncode == 2
    assert "did you mean `timeout`" in done.stdout and "1 problem found" in done.stdout


@pytest.mark.parametrize("role", ["alice", "bob"])
def test_a_full_disk_is_a_problem(parties, role):
    with full_disk(4096):
        status, found = parties.check(role, "--offline")
    assert status == 2
    assert_lines(found["problem"], "disk: cannot write")


@pytest.fixture
def prepared(parties):
    """Both parties with the state of a model that has answered."""
    for role in ("alice", "bob"):
        shutil.copytree(STORED / f"{role}-state", parties.folder / role / f"{role}-state")
    return parties


@pytest.mark.parametrize(
    ("role", "lost", "cause"),
    [
        ("bob", ["models"], "was the last in use"),
        ("bob", ["models/*/score.*"], "was the last in use"),
        ("bob", ["models/*/train.*"], "cannot read"),
        ("bob", ["state.json"], "state.json is gone"),
        ("bob", ["records.sqlite"], "is empty, damaged or gone"),
        ("bob", ["records.sqlite", "records.revision"], "the ledger that recorded them is gone"),
        ("alice", ["models"], "was the last in use"),
        ("alice", ["state.json"], "state.json is gone"),
    ],
)
def test_any_lost_part_of_the_state_is_a_problem(prepared, role, lost, cause):
    assert prepared.check(role, "--offline")[0] == 0
    for pattern in lost:
        (path,) = (prepared.folder / role / f"{role}-state").glob(pattern)
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    status, found = prepared.check(role, "--offline")
    assert status == 2
    assert_lines(found["problem"], cause)


def test_an_unfinished_prepare_and_a_deleted_older_model_are_no_problem(prepared):
    state = StateFolder(prepared.folder / "bob" / "bob-state", "bob")
    (used,) = stored_models(state)
    unfinished = Model.create(state, "b" * 12, "inputs")
    history = [("predict", "a" * 12), ("predict", used.id), ("prepare", unfinished.id)]
    ledger_in(state.path).append(
        [Entry(peer="alice", action=action, model=model) for action, model in history]
    )
    status, found = prepared.check("bob", "--offline")
    assert status == 0
    assert any(f"current model {used.id}" in line for line in found["ok"])


def test_bob_is_warned_when_the_last_model_in_use_is_deleted_and_another_remains(prepared):
    entry = Entry(peer="alice", action="predict", model="a" * 12)
    ledger_in(prepared.folder / "bob" / "bob-state").append([entry])
    status, found = prepared.check("bob", "--offline")
    assert status == 0
    assert any(f"the model {entry.model} was the last in use" in line for line in found["warning"])


def test_a_relation_that_names_a_column_of_the_other_party_is_one_problem(parties):
    parties.edit("alice", relations=["rooms <= income", "rooms <= age"])
    (problem,) = parties.check("alice", "--offline")[1]["problem"]
    assert "`income`, which is not among this party's columns" in problem
