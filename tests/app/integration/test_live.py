"""Live answers, batches that keep going, and which model is current."""

import csv
import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

import scfe
from scfe_core.errors import InputError, PeerError, PeerRefusedError
from scfe_joint.data import live_table
from scfe_mpc.psi.cipher import Cipher
from tests.support.records import ledger_in
from tests.support.rehearsals import (
    BOBS_COLUMNS,
    append_rows,
    command,
    copied,
    edit_config,
    in_threads,
    people,
)

NEW = people(3, seed=5).assign(id=["new-1", "new-2", "=new-3"])
HERS = ["age", "rooms", "plan", "joined"]


@pytest.fixture
def rehearsal(tiny_rehearsal, tmp_path):
    own = copied(tiny_rehearsal, tmp_path / "rehearsal")
    edit_config(own, "bob", policy={"max_queries": 100})
    return own


def ledger(rehearsal, role):
    return [own for own in ledger_in(rehearsal.folder / f"{role}-state").entries() if own.action != "prepare"]


def charges(rehearsal):
    return sum(own.outcome == "charged" for own in ledger(rehearsal, "bob"))


@pytest.mark.parametrize("lookup", ["private", "direct"])
def test_new_people_are_answered_and_every_id_costs_one_query(rehearsal, lookup):
    append_rows(rehearsal, "alice", NEW)
    append_rows(rehearsal, "bob", NEW[:2])
    (rehearsal.folder / "out.txt").write_text("new-2\n")
    edit_config(rehearsal, "bob", policy={"opt_out": "out.txt"})
    edit_config(rehearsal, "alice", study={"lookup": lookup})
    received, gaps = [], []
    with in_threads(
        rehearsal, {"bob": lambda _, frame: received.append(bytes(frame.header + frame.body))}
    ) as alice:
        answers = alice.predict(
            ["=new-3", "new-1", "nobody", "new-2", "new-1"], live=True, unanswered=gaps.append
        )
    assert [own.prediction for own in answers] == [rehearsal.predict(NEW[:1])[0]] * 2
    assert all(own.live and own.rows_as_of for own in answers)
    assert [(own.id, own.code) for own in gaps] == [
        ("=new-3", "withheld"),
        ("nobody", "unknown"),
        ("new-2", "withheld"),
    ]
    assert gaps[0].error == gaps[2].error
    assert charges(rehearsal) == 4
    assert {own.id for own in ledger(rehearsal, "bob")} - {None} == {"new-1"} | (
        {"new-2", "=new-3"} if lookup == "direct" else set()
    )
    assert any(b"new-3" in frame for frame in received) == (lookup == "direct")


def test_a_repeated_look_up_works_only_on_what_has_changed(rehearsal, monkeypatch):
    sizes, encrypt = [], Cipher.encrypt
    monkeypatch.setattr(Cipher, "encrypt", lambda self, ids: sizes.append(len(ids)) or encrypt(self, ids))
    sent, buckets, bob_heard = [], [], []

    def observe(_, frame):
        if b'"buckets"' in frame.header:
            buckets.append(sum(bytes(frame.body)))
        if b'"tokens"' in frame.header:
            sent.append(len(frame.body) // 16)

    observers = {"alice": observe, "bob": lambda _, frame: bob_heard.append(bytes(frame.body))}
    with in_threads(rehearsal, observers) as alice:
        alice.predict("0001", live=True)
        append_rows(rehearsal, "alice", NEW)
        append_rows(rehearsal, "bob", NEW[:2])
        with scfe.Alice(rehearsal.config("alice"), observer=observe) as later:
            assert later.predict("new-1", live=True)
            assert b"new-1" in bob_heard
            bob_heard.clear()
            scfe.erase(rehearsal.config("bob"), "new-1")
            with pytest.raises(PeerRefusedError, match="does not answer"):
                later.predict("new-1", live=True)
            assert b"new-1" not in bob_heard  # she names only those whom she finds in the directory
        monkeypatch.setattr("scfe_bob.query.row_lookup.time.time", lambda: 1e12)
        alice.predict("0001", live=True)
    # Bob sends what is now in each bucket that differs, so an erasure that empties one sends no token.
    # Whether a bucket holds other people too depends on his key, so the middle counts are only bounded.
    assert (sent[0], sent[3]) == (200, 201) and 2 <= sent[1] <= 10 and sent[2] <= 6
    assert buckets[1] in (1, 2) and buckets[2] == 1
    assert sizes == [200, 1, 2, 1, 1, 201, 1]


def test_a_live_explanation_and_notice_are_those_of_refreshed_rows(rehearsal, tmp_path):
    for role in ("alice", "bob"):
        append_rows(rehearsal, role, NEW)
    with in_threads(rehearsal) as alice:
        (live,), (issued,) = (
            alice.explain("new-1", "+5%..", live=True),
            alice.notice("new-1", "+5%..", live=True, out=tmp_path),
        )
        alice.refresh()
        (stored,) = alice.explain("new-1", "+5%..")
    notice = scfe.open_notice(issued.file, scfe.person_code(rehearsal.config("bob"), "new-1"))
    assert notice.live and notice.rows_as_of == issued.rows_as_of
    assert live.counterfactuals == stored.counterfactuals != ()
    assert [own.prediction for own in notice.counterfactuals] == [
        own.prediction for own in live.counterfactuals
    ]


def test_live_and_own_values_each_need_bobs_leave(rehearsal):
    append_rows(rehearsal, "bob", NEW)
    values = {"new-1": NEW.loc[0, HERS].to_dict(), "0001": {"Rooms": "8"}}
    for policy, key in (({"allow_live": False}, "allow_live"), ({"allow_live": True}, "allow_own_values")):
        edit_config(rehearsal, "bob", policy=policy)
        with in_threads(rehearsal) as alice, pytest.raises(PeerRefusedError, match=key):
            alice.predict(list(values), values=values)
    assert not charges(rehearsal)
    edit_config(rehearsal, "bob", policy={"allow_own_values": True})
    with in_threads(rehearsal) as alice:
        answers = alice.predict(list(values), values=values)
        for wrong, cause in (({"rooms": 2}, "no value for `age`"), ({"income": 1}, "no column of Alice's")):
            with pytest.raises(InputError, match=cause):
                alice.predict("new-1", values={"new-1": wrong})
    rows = pd.concat([NEW[:1], people(200)[1:2].assign(rooms=8)])
    assert [own.prediction for own in answers] == rehearsal.predict(rows).tolist()


def test_a_table_in_other_units_gets_no_live_answer(rehearsal):
    table = pd.read_csv(rehearsal.folder / "bob.csv", dtype={"id": str})
    table.assign(income=table["income"] * 100).to_csv(rehearsal.folder / "bob.csv", index=False)
    with in_threads(rehearsal) as alice, pytest.raises(PeerRefusedError, match="no longer fits"):
        alice.predict("0001", live=True)


def test_nor_does_a_database_whose_unit_changes_while_the_node_runs(rehearsal, monkeypatch):
    monkeypatch.setattr(live_table, "_SAMPLED_PEOPLE", 60)
    monkeypatch.setattr(live_table, "_SAMPLE_SECONDS", 0)
    edit_config(rehearsal, "bob", data={"path": None, "url": "sqlite:///bob.db", "table": "people"})
    with closing(sqlite3.connect(rehearsal.folder / "bob.db", isolation_level=None)) as database:
        people(200)[["id", *BOBS_COLUMNS]].to_sql("people", database, index=False)
        with in_threads(rehearsal) as alice:
            assert alice.predict("0001", live=True)
            database.execute("UPDATE people SET income = 100 * income")
            with pytest.raises(PeerRefusedError, match="no longer fits"):
                alice.predict("0001", live=True)


def test_stored_answers_give_their_age_and_warn_of_a_changed_row(rehearsal):
    (rehearsal.folder / "alice.csv").touch()
    with in_threads(rehearsal) as alice:
        (before,) = alice.predict("0001")
        table = pd.read_csv(rehearsal.folder / "alice.csv", dtype={"id": str})
        table.loc[1, "age"] += 1
        table.to_csv(rehearsal.folder / "alice.csv", index=False)
        after, other = alice.predict(["0001", "0002"])
        alice.refresh()
        (refreshed,) = alice.predict("0001")
    assert [bool(own.warnings) for own in (before, after, other, refreshed)] == [False, True, False, False]
    assert before.rows_as_of == after.rows_as_of <= refreshed.rows_as_of
    told = ledger(rehearsal, "alice")[0]
    assert (told.id, told.model, told.told["prediction"]) == (
        "0001",
        before.model,
        before.prediction,
    )
    assert told.told["rows_as_of"] == before.model_dump(mode="json")["rows_as_of"]


def test_databases_serve_stored_and_live_answers(rehearsal):
    whole = pd.concat([people(200), NEW])
    for role, columns in (("alice", [*HERS, "score"]), ("bob", BOBS_COLUMNS)):
        with sqlite3.connect(rehearsal.folder / f"{role}.db") as database:
            whole[["id", *columns]].to_sql("people", database, index=False)
        edit_config(rehearsal, role, data={"path": None, "url": f"sqlite:///{role}.db", "table": "people"})
    with in_threads(rehearsal) as alice:
        assert alice.predict("new-2", live=True)[0].prediction == rehearsal.predict(NEW[1:2])[0]
        assert not alice.predict("0001")[0].warnings
        with sqlite3.connect(rehearsal.folder / "alice.db") as database:
            database.execute("UPDATE people SET age = age + 1")
        assert alice.predict("0001")[0].warnings
        with sqlite3.connect(rehearsal.folder / "bob.db") as database:
            database.execute("UPDATE people SET income = 'tbc' WHERE id = '0002'")
        answers = alice.predict(["0001", "0002", "0003"], live=True, fall_back=True)
        assert [own.fell_back for own in answers] == [False, True, False]
        for selected, cause in (
            ("age * 12 AS age, rooms", "no column `plan`, which `columns` has a rule for"),
            ("age * 12 AS age, rooms, plan", "differ in `age`"),
        ):
            edit_config(rehearsal, "alice", data={"query": f"SELECT id, {selected}, score FROM people"})
            with scfe.Alice(rehearsal.config("alice")) as later, pytest.raises(InputError, match=cause):
                later.prepare()


def test_falling_back_is_asked_for_and_marked(rehearsal):
    append_rows(rehearsal, "alice", NEW)
    edit_config(rehearsal, "alice", timeout=1, decision={"goal": "175..", "met": "Yes", "unmet": "No"})
    with scfe.Alice(rehearsal.config("alice")) as alice:
        with pytest.raises(PeerError):
            alice.predict("0001")
        while_down = alice.predict(["0001", "new-1"], fall_back=True)
    shown = command("alice", "predict", rehearsal.config("alice"), "--id", "0001", "--fall-back", "--json")
    assert json.loads(shown.stdout)["fell_back"]
    edit_config(rehearsal, "alice", timeout=20)
    with in_threads(rehearsal) as alice:
        joint, alone = alice.predict(["0001", "new-1"], live=True, fall_back=True)
    assert [own.fell_back for own in (*while_down, joint, alone)] == [True, True, False, True]
    assert alone.prediction == while_down[1].prediction == pytest.approx(NEW["score"][0], abs=30)
    assert alone.warnings and alone.decision == ("Yes" if alone.prediction >= 175 else "No")
    assert sum(bool(own.told and own.told["fell_back"]) for own in ledger(rehearsal, "alice")) == 4


def test_keep_going_gives_a_line_for_every_id_and_a_safe_table(rehearsal, tmp_path):
    asked = ["--id", "0001", "--id", "=cmd()", "--id", "0002", "--keep-going", "--csv", tmp_path / "out.csv"]
    with in_threads(rehearsal):
        done = command("alice", "predict", rehearsal.config("alice"), *asked, "--json")
        shown = command("alice", "predict", rehearsal.config("alice"), *asked)
        refused = command(
            "alice", "predict", rehearsal.config("alice"), *asked[:-1], rehearsal.folder / "alice.csv"
        )
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert (done.returncode, shown.returncode, refused.returncode) == (4, 4, 2)
    assert [(line["id"], "error" in line) for line in lines] == [
        ("0001", False),
        ("=cmd()", True),
        ("0002", False),
    ]
    assert "unknown" in shown.stdout and "stored rows of" in shown.stdout
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["id"] for row in rows] == ["0001", "'=cmd()", "0002"]
    assert float(rows[2]["prediction"]) == lines[2]["prediction"]


def test_a_model_is_removed_at_alice_alone_while_bob_is_down(rehearsal):
    with in_threads(rehearsal) as alice:
        (first,) = (own.model for own in alice.models())
        second = alice.prepare(fresh=True).model
    assert command("alice", "remove", rehearsal.config("alice"), first, "--here").returncode == 0
    assert {folder.name for folder in rehearsal.folder.glob("alice-state/models/*")} == {second}
    assert {folder.name for folder in rehearsal.folder.glob("bob-state/models/*")} == {first, second}


def test_a_model_is_current_once_promoted_and_old_ones_leave_both_parties(rehearsal):
    with in_threads(rehearsal) as alice:
        (first,) = (own.model for own in alice.models())
        second = alice.prepare(fresh=True, promote=False).model
        live = [alice.predict("0001")[0].model]
        for model in (second, None, None):
            alice.promote(model)
            live.append(alice.predict("0001")[0].model)
        with pytest.raises(InputError, match="current model"):
            alice.remove([first, second])
        assert command("alice", "remove", rehearsal.config("alice"), "--old").returncode == 0
    assert live == [first, second, first, second]
    assert [folder.name for folder in rehearsal.folder.glob("*-state/models/*")] == [second] * 2
