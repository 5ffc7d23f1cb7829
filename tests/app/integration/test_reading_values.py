"""The same answer at serving as in training, through the client, the command line and HTTP."""

import json
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from scfe.rehearsal import Rehearsal
from scfe_alice.service.routes import create_app
from scfe_core.config.sections.service import Service
from scfe_core.errors import InputError
from tests.support.rehearsals import TINY_STUDY, command, copied, edit_config, in_threads, prepared
from tests.support.structure import CASES

GERMAN = {"decimal": ",", "missing": ["-999"], "date_format": "%d.%m.%Y"}
ALICE = {"study": TINY_STUDY, "decision": {"goal": "repaid:0.75..", "met": "Approved", "unmet": "Declined"}}
BOB = {"policy": {"allow_own_values": True}}


def rehearsal_of(folder, hers, his, **alice):
    tables = [shutil.copy(CASES / name, folder) for name in (hers, his)]
    return Rehearsal.create(
        folder, *tables, id="id", target="y", alice_settings=ALICE | alice, bob_settings=BOB
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    return prepared(rehearsal_of(folder, "serving-alice.csv", "serving-bob.csv", data=GERMAN))


@pytest.fixture
def serving(trained, tmp_path):
    return copied(trained, tmp_path / "rehearsal")


def answers(alice, ids, **options):
    """By ID, the chance of repaying, or the code of the error."""
    gaps = []
    found = alice.predict(ids, unanswered=gaps.append, **options)
    return {own.id: own.probabilities["repaid"] for own in found} | {own.id: own.code for own in gaps}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_own_cells_give_the_stored_answer_by_every_route(serving):
    cells = pd.read_csv(serving.folder / "serving-alice.csv", sep=";", dtype=str, index_col="id")
    given = cells.drop(columns="y").to_dict("index")
    values = {
        "p42": {"owner": True, "months": -999},
        "p95": {"income": None},
        "p1": {"income": "3670%"},
        "p16": {"job": "temporary"},
    }
    with in_threads(serving) as alice:
        stored = answers(alice, list(given))
        assert answers(alice, list(given), values=given) == answers(alice, list(given), live=True) == stored
        with TestClient(create_app(alice, Service(), None), "http://127.0.0.1") as http:
            first, *others = http.post("/v1/predict", json={"ids": list(values), "values": values}).json()[
                "answers"
            ]
        asked = ("alice", "predict", serving.config("alice"), "--json", "--id", "p275", "--value")
        typed, blank = command(*asked, "debt=1.740"), command(*asked, "income=")
    assert first["probabilities"]["repaid"] == stored["p42"]
    assert [own["code"] for own in others] == ["unreadable"] * 3
    assert json.loads(typed.stdout)["probabilities"]["repaid"] == stored["p275"]
    assert blank.returncode == 2 and "no value in `income`" in blank.stderr


def test_a_frame_of_numbers_is_not_read_in_the_notation_of_the_file(serving):
    row = {"income": 2420, "owner": "no", "job": "self", "months": 57, "since": "2022-12-31", "score": 640}
    numbers, texts = (
        pd.DataFrame([row | {"debt": own} for own in debts]) for debts in ([1.75, 1740], ["1,75", "1.740"])
    )
    pd.testing.assert_frame_equal(serving.probabilities(numbers), serving.probabilities(texts))


def test_faulty_rows_affect_only_their_people_before_and_after_a_refresh(serving, caplog):
    people = ["p0", "p1", "p2", "p3", "p16", "p95"]
    with in_threads(serving) as alice:
        before = answers(alice, people)
    edit(
        serving.folder / "serving-bob.csv", "p0;614\np1;641\np2;621\n", "p0;tbc\np1;641\np1;641\n;7\np2;800\n"
    )
    edit(serving.folder / "serving-alice.csv", "p16;3.030,00;80;yes;temp", "p16;3.030,00;80;yes;temporary")
    withheld = before | {"p0": "withheld", "p1": "withheld"}
    with in_threads(serving) as alice:
        assert answers(alice, people) == withheld | {"p2": "withheld"}
        live = answers(alice, people, live=True)
        assert live["p2"] > before["p2"]
        assert live == withheld | {"p2": live["p2"], "p16": "unreadable"}
        caplog.clear()
        alice.refresh()
        assert all(cause in caplog.text for cause in ("`score`", "`job`", "more than one row"))
        assert not any(secret in caplog.text for secret in ("tbc", "temporary", "p16"))
        assert answers(alice, people) == live


def test_a_refresh_with_most_labels_renamed_is_refused(serving):
    for label in ("staff", "temp"):
        edit(serving.folder / "serving-alice.csv", f";{label};", f";{label}s;")
    with in_threads(serving) as alice, pytest.raises(InputError, match="in most rows, the label in `job`"):
        alice.refresh(accept_shift=True)  # which would leave nearly everybody out


def test_a_prepare_that_resumes_takes_over_the_new_notation(serving):
    path = serving.folder / "serving-alice.csv"
    table = pd.read_csv(path, sep=";", decimal=",", thousands=".", dtype={"since": str})
    since = pd.to_datetime(table["since"], format="%d.%m.%Y").dt.strftime("%m/%d/%Y")
    with in_threads(serving) as alice:
        (model,), before = alice.models(), answers(alice, list(table["id"]))
    table.assign(since=since).to_csv(path, index=False)
    edit_config(serving, "alice", data={"decimal": None, "date_format": None})
    with in_threads(serving) as alice:
        assert alice.prepare().model == model.model
        assert answers(alice, list(table["id"]), live=True) == before


@pytest.mark.slow
def test_declared_blanks_and_new_labels_are_answered_as_unknown(tmp_path):
    columns = {"debt": {"allow_blanks": True}, "job": {"allow_new_labels": True}}
    rehearsal = rehearsal_of(tmp_path, "serving-alice.csv", "serving-bob.csv", data=GERMAN, columns=columns)
    people = [f"p{number}" for number in range(300)]

    def mean_with(**values):
        return np.mean(list(answers(alice, people, values=dict.fromkeys(people, values)).values()))

    with in_threads(rehearsal) as alice:
        alice.prepare()
        assert mean_with(job="temp") < mean_with(job="temporary") < mean_with(job="self")
        assert mean_with(debt=2000) < mean_with(debt=None) < mean_with(debt=100)


@pytest.mark.slow
def test_everyone_in_a_database_is_answered_alone_until_their_row_changes_in_kind(tmp_path, caplog):
    rehearsal = rehearsal_of(tmp_path, "database-alice.csv", "database-bob.db")
    edit_config(rehearsal, "bob", data={"path": None, "url": "sqlite:///database-bob.db", "table": "files"})
    people = ["p0", "p1", "p6", "p2"]
    with in_threads(rehearsal) as alice:
        alice.prepare()
        stored = answers(alice, people)
        assert [answers(alice, [own], live=True)[own] for own in people] == [*stored.values()]
        with sqlite3.connect(tmp_path / "database-bob.db") as database:
            database.execute("UPDATE files SET score = NULL WHERE id = 'p1'")
            database.execute("UPDATE files SET kg = '150 lb' WHERE id = 'p2'")
        for live in (True, False):
            assert answers(alice, people, live=live) == stored | {"p1": "withheld", "p2": "withheld"}
    assert "`score`" in caplog.text and "`kg`" in caplog.text and "150 lb" not in caplog.text


@pytest.mark.slow
def test_an_advised_value_takes_its_derived_column_along(tmp_path):
    frame = pd.read_csv(CASES / "ratio.csv")
    settings = {"alice_settings": ALICE, "bob_settings": BOB}
    rehearsal = Rehearsal.from_frame(tmp_path, frame, target="y", bob=["score"], id="id", **settings)
    with in_threads(rehearsal) as alice:
        alice.prepare()
        followed = answers(alice, ["p0"], values={"p0": {"debt": 1500}})["p0"]
    rows = pd.concat([frame[:1].assign(debt=1500, dti=dti) for dti in (50, 11)])
    expected, stale = rehearsal.probabilities(rows)["repaid"]
    assert followed == pytest.approx(expected, abs=1e-3) != stale
