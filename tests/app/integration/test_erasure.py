"""Erasing a person at either party, access requests, and the expiry of answers."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import scfe
from scfe_bob.policy.enforcement import query_budget
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig
from scfe_core.config.sections.study_and_policy import Policy
from scfe_core.errors import InputError, PeerRefusedError
from scfe_core.state.ledger import Entry, Ledger, timestamp
from scfe_joint.governance.erasure import run_maintenance
from scfe_joint.jobs.query import message_order as query
from scfe_joint.model.storage.model_folder import Model
from tests.support.records import ledger_in
from tests.support.rehearsals import (
    TINY_STUDY,
    command,
    copied,
    edit_config,
    in_threads,
    json_lines,
    people,
    prepared,
    quick_rehearsal,
)

PERSON, OTHER = "person-to-forget", "0002"
FRAME = people(200)
FRAME.loc[1, ["id", "plan", "region"]] = PERSON, "only-her-plan", "only-her-region"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("erasure")
    rehearsal = prepared(quick_rehearsal(folder, FRAME, study=TINY_STUDY))
    with in_threads(rehearsal) as alice:
        alice.explain([PERSON, OTHER], "+5%..", live=True)
    scfe.person_code(rehearsal.config("bob"), PERSON)
    return rehearsal


@pytest.fixture
def rehearsal(original, tmp_path):
    return copied(original, tmp_path / "rehearsal")


def traces(rehearsal, role):
    files = [file for file in (rehearsal.folder / f"{role}-state").rglob("*") if file.is_file()]
    return {
        file.name for file in files if any(own in file.read_bytes() for own in (PERSON.encode(), b"only-her"))
    }


@pytest.mark.parametrize("role", ["alice", "bob"])
def test_an_erased_person_leaves_no_trace_and_does_not_come_back(rehearsal, role):
    ledger, budget = ledger_in(rehearsal.folder / "bob-state"), query_budget(Policy())
    with in_threads(rehearsal) as alice:
        before, left = alice.predict(OTHER)[0].prediction, ledger.remaining(budget)
        assert {"records.sqlite", "rows.safetensors", "people.safetensors"} <= traces(rehearsal, role)
        done = scfe.erase(rehearsal.config(role), PERSON)
        assert (len(done.models), done.answers, done.codes) == (1, 0, role == "bob")
        assert not traces(rehearsal, role) and ledger.remaining(budget) == left
        assert alice.predict(OTHER)[0].prediction == before
        for live in (False, True):
            with pytest.raises(
                InputError if role == "alice" else PeerRefusedError, match=r"unknown|does not answer"
            ):
                alice.predict(PERSON, live=live)
        assert alice.validate().people in (39, 40)
        assert alice.refresh().aligned == 199
        assert alice.predict(OTHER)[0].prediction == before
    assert not traces(rehearsal, role)
    held = scfe.access(rehearsal.config(role), PERSON)
    assert held.is_erased and not (held.models or held.answers or held.ledger or held.has_code)


def test_a_new_model_is_trained_without_them(rehearsal):
    scfe.erase(rehearsal.config("bob"), PERSON)
    with in_threads(rehearsal) as alice:
        assert alice.prepare().aligned == 199
    assert not traces(rehearsal, "bob")


def test_an_erasure_that_is_cut_off_holds_and_is_finished_later(rehearsal, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Ledger, "forget", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        scfe.erase(rehearsal.config("alice"), PERSON)
    assert traces(rehearsal, "alice") >= {"records.sqlite"}
    with in_threads(rehearsal) as alice:
        assert alice.predict(OTHER)
    assert not traces(rehearsal, "alice")


def test_an_erasure_reaches_a_batch_that_is_under_way(rehearsal, monkeypatch):
    original, gaps = query.predictor_of, []

    def erasing_meanwhile(*arguments):
        scfe.erase(rehearsal.config("bob"), [PERSON, OTHER])
        return original(*arguments)

    monkeypatch.setattr(query, "predictor_of", erasing_meanwhile)
    with in_threads(rehearsal) as alice:
        assert len(alice.explain([PERSON, OTHER], "+5%..", unanswered=gaps.append)) == 1
    assert [own.id for own in gaps] == [OTHER] and not traces(rehearsal, "bob")


def test_the_rehearsal_still_pairs_the_right_rows(rehearsal):
    before = rehearsal._twin().people
    scfe.erase(rehearsal.config("alice"), PERSON)
    scfe.erase(rehearsal.config("bob"), "0150")
    twin = rehearsal._twin()
    assert len(twin.people.ids) == len(twin.alice.rows.training) + len(twin.bob.rows.held_out) == 198
    assert all(
        twin.people.cells_of(row) == before.cells_of(before.row_of[own])
        for row, own in enumerate(twin.people.ids)
    )


def test_ignoring_letter_case_later_brings_nobody_back(rehearsal):
    scfe.erase(rehearsal.config("bob"), ["Ann@Example.org", PERSON])
    assert not scfe.access(rehearsal.config("bob"), "ann@example.org").is_erased
    edit_config(rehearsal, "bob", data={"id_case": "lower"})
    assert scfe.access(rehearsal.config("bob"), "ANN@example.org").is_erased


def test_access_lists_what_is_held_about_one_person_only(rehearsal):
    hers = scfe.access(rehearsal.config("alice"), PERSON)
    assert hers.models[0].at_training["score"] == FRAME["score"][1]
    assert [own.told["live"] for own in hers.ledger] == [True]
    (his,) = json_lines(command("bob", "access", rehearsal.config("bob"), "--id", PERSON, "--json"))
    assert his["table"]["region"] == his["models"][0]["for_answers"]["region"] == "only-her-region"
    assert his["has_code"] and not his["answers"]
    shown = command("bob", "access", rehearsal.config("bob"), "--id", PERSON).stdout
    assert "only-her-region" in shown and scfe.person_code(rehearsal.config("bob"), PERSON) not in shown
    assert "Backups" in command("bob", "erase", rehearsal.config("bob"), "--id", PERSON).stdout


@pytest.mark.parametrize("days", [None, 30])
def test_answers_expire_only_if_asked(rehearsal, days):
    ledger = ledger_in(rehearsal.folder / "alice-state")
    ledger.append([Entry(time=timestamp(31), peer="bob", action="predict", id=OTHER, told={"prediction": 1})])
    for role in ("alice", "bob"):
        edit_config(rehearsal, role, retention_days=days)
    with in_threads(rehearsal) as alice:
        alice.predict(OTHER)
    assert [bool(own.told) for own in ledger.entries() if own.id == OTHER] == [True, days is None, True]


def test_the_ledger_allows_nothing_but_blanking(rehearsal):
    with sqlite3.connect(ledger_in(rehearsal.folder / "bob-state").records.file) as database:
        for change in ("id = 'someone'", "outcome = 'refused'", "time = ''", "told = '{}'"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                database.execute(f"UPDATE ledger SET {change}")


def test_a_folder_from_before_an_erasure_is_erased_again(rehearsal, tmp_path):
    state = rehearsal.folder / "bob-state"
    shutil.copytree(state, tmp_path / "backup")
    scfe.erase(rehearsal.config("bob"), PERSON)
    shutil.copy(state / "records.sqlite", tmp_path / "backup")
    shutil.rmtree(state)
    shutil.copytree(tmp_path / "backup", state)
    found = command("bob", "check", rehearsal.config("bob"), "--offline").stdout
    assert "older than its records" in found and "has not reached" in found and traces(rehearsal, "bob")
    run_maintenance(load_config(rehearsal.config("bob"), BobConfig))
    assert not traces(rehearsal, "bob")


def test_a_model_cannot_become_current_while_it_is_removed(rehearsal, monkeypatch):
    with in_threads(rehearsal) as alice, ThreadPoolExecutor(1) as pool:
        (old,), remove, promoting = alice.models(), Model.remove, []
        shutil.copytree(
            rehearsal.folder / "alice-state/models" / old.model,
            rehearsal.folder / "alice-state/models" / ("a" * 12),
        )
        alice.promote("a" * 12)

        def promoting_meanwhile(model):
            promoting.append(pool.submit(alice.promote))
            wait(promoting, timeout=0.5)
            remove(model)

        monkeypatch.setattr(Model, "remove", promoting_meanwhile)
        alice.remove(old.model, at_bob=False)
        assert isinstance(promoting[0].exception(timeout=60), scfe.StateError)
        assert [(own.model, own.is_current) for own in alice.models()] == [("a" * 12, True)]


def test_ids_may_be_numbers_as_in_alices_questions(tmp_path):
    rehearsal = quick_rehearsal(tmp_path, people(200).assign(id=list(map(str, range(200)))))
    scfe.erase(rehearsal.config("bob"), [17, 18])
    assert all(scfe.access(rehearsal.config("bob"), own).is_erased for own in ("17", "18"))
