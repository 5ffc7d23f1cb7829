"""`validate` between real nodes, and the model card."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import scfe
from scfe_alice.validation.validate import ValidationInputs
from scfe_core.errors import PeerRefusedError
from scfe_joint.validation import select_people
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
from tests.support.transcripts import Transcript

CLASSES = ["bad", "good"]


def with_sex(frame):
    return frame.assign(sex=np.where(frame["rooms"] > 4, "<b>$f", "m"))


FRAME = with_sex(people(500, classes=CLASSES))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    hers = {
        "columns": {"sex": {"type": "ignore"}},
        "decision": {"goal": "good:0.6..", "met": "Yes", "unmet": "No"},
    }
    return prepared(quick_rehearsal(tmp_path_factory.mktemp("validate"), FRAME, study=TINY_STUDY, alice=hers))


@pytest.fixture
def rehearsal(original, tmp_path):
    return copied(original, tmp_path / "rehearsal")


def held_out(rehearsal):
    rows = rehearsal._twin().alice.rows
    return FRAME.set_index("id").loc[[rows.table.ids[row] for row in rows.held_out]]


def test_the_figures_are_the_twins_and_bob_is_opened_nothing(rehearsal, tmp_path):
    frame, headers = held_out(rehearsal), []
    edit_config(rehearsal, "bob", policy={"max_validations": 2})  # the scores of `prepare` took the first
    with in_threads(rehearsal, {"bob": lambda _, own: headers.append(bytes(own.header))}) as alice:
        asked = "--by", "sex", "--json", "--report", tmp_path / "card.html", "--purpose", "<b>Loans"
        (done,) = json_lines(command("alice", "validate", rehearsal.config("alice"), *asked))
        with pytest.raises(PeerRefusedError, match="max_validations"):
            alice.validate()
    frame = frame.assign(chance=rehearsal.probabilities(frame)["good"])
    assert done["people"] == 100
    assert done["joint"] == pytest.approx(roc_auc_score(frame["score"] == "good", frame["chance"]), abs=0.001)
    exact = ks_2samp(*(own for _, own in frame["chance"].groupby(frame["score"]))).statistic
    assert done["ks"] == pytest.approx(exact, abs=0.001)
    assert 0 < done["gain_interval"][0] < done["joint"] - done["alice_alone"] < done["gain_interval"][1]
    rates = (frame["chance"] >= 0.6).groupby(frame["sex"]).mean()
    assert {own["name"]: own["approvals"]["rate"] for own in done["groups"]} == pytest.approx(rates.to_dict())
    assert done["approval_ratio"] == pytest.approx(rates.min() / rates.max())
    assert not any(b'"validation"' in header for header in headers)
    page = (tmp_path / "card.html").read_text()
    assert page.count("data:image/svg") == 2 and "&lt;b&gt;$f" in page and "<b>" not in page
    assert "&lt;b&gt;Loans" in page
    entries = [own for own in ledger_in(rehearsal.folder / "bob-state").entries() if own.action == "validate"]
    assert [own.outcome for own in entries] == ["released", "released", "refused"]


def test_who_opted_out_cannot_be_read_from_the_figures(rehearsal):
    (rehearsal.folder / "out.txt").write_text("\n".join(held_out(rehearsal).index[:3]))
    edit_config(rehearsal, "bob", policy={"opt_out": "out.txt"})
    with in_threads(rehearsal) as alice:
        with pytest.raises(PeerRefusedError, match="have changed since the tables were last aligned"):
            alice.validate()
        alice.refresh()
        assert alice.validate().people == 97


def test_a_held_out_row_that_has_since_become_unreadable_counts_as_it_was_at_training(rehearsal):
    file = rehearsal.folder / "bob.csv"
    table = pd.read_csv(file, dtype=str)
    with in_threads(rehearsal) as alice:
        before = alice.validate()
        table.loc[table["id"].isin(held_out(rehearsal).index[:15]), "income"] = None
        table.to_csv(file, index=False)
        alice.refresh()
        after = alice.validate()
    assert (after.people, after.joint) == (before.people, before.joint)


def test_bob_is_sent_the_same_people_whoever_has_an_outcome(rehearsal, monkeypatch):
    monkeypatch.setattr(select_people, "MOST_PEOPLE", 120)
    newer, sent = with_sex(people(200, seed=3, classes=CLASSES)), []
    newer = newer.assign(id="new-" + newer["id"])
    for file in (rehearsal.folder / "alice.csv", rehearsal.folder / "bob.csv"):
        newer[pd.read_csv(file, nrows=0).columns].to_csv(file, mode="a", header=False, index=False)
    table = pd.read_csv(rehearsal.folder / "alice.csv", dtype=str)
    with in_threads(rehearsal) as alice:
        alice.refresh()
        for part in (slice(500, 600), slice(600, 700)):
            table.assign(score=table["score"].drop(table.index[part])).to_csv(
                alice.config.data.path, index=False
            )
            plan = ValidationInputs.of(alice.config, rehearsal._twin().alice, None, on_newer=True)
            sent.append((plan.request, plan.inputs.cohorts))
            assert 30 < plan.figures.counts.groups[0].people < 90
    assert sent[0] == sent[1]


def test_unreadable_and_erased_newer_people_change_nothing_that_is_sent_and_stop_nothing(rehearsal):
    newer = with_sex(people(200, seed=3, classes=CLASSES))
    newer = newer.assign(id="new-" + newer["id"])
    newer.loc[[5, 15], "plan"], newer.loc[[25, 35, 45], "region"] = "hardship", "abroad"
    for file in (rehearsal.folder / "alice.csv", rehearsal.folder / "bob.csv"):
        newer[pd.read_csv(file, nrows=0).columns].to_csv(file, mode="a", header=False, index=False)
    with (rehearsal.folder / "alice.csv").open("a") as file:  # a row without an ID, which `refresh` skips
        file.write(
            "," + (rehearsal.folder / "alice.csv").read_text().splitlines()[1].partition(",")[2] + "\n"
        )
    transcript = Transcript()
    with in_threads(rehearsal, transcript.observers) as alice:
        alice.refresh()
        scfe.erase(rehearsal.config("alice"), newer["id"][55])
        done = alice.validate(newer=True)
        scfe.erase(rehearsal.config("bob"), newer["id"][65])
        with pytest.raises(PeerRefusedError, match="have changed since"):
            alice.validate(newer=True)
    sent = transcript.frames["bob", "alice"]
    assert {own.body for own in sent if own.purpose == "places"} == {np.arange(700).tobytes()}
    assert "ids" not in {own.purpose for own in sent}
    counted = newer.drop([5, 15, 55])
    chances = rehearsal.probabilities(counted.replace("abroad", newer["region"][0]))["good"]
    assert done.people == len(counted)
    assert done.joint == pytest.approx(roc_auc_score(counted["score"] == "good", chances), abs=0.02)


def test_newer_people_show_the_drift_of_the_score_and_each_party_that_of_its_columns(rehearsal):
    newer = with_sex(people(400, seed=3, classes=CLASSES)).query("income > 58")
    newer = newer.assign(id="new-" + newer["id"])
    with in_threads(rehearsal) as alice:
        early = command("alice", "validate", rehearsal.config("alice"), "--newer")
        assert early.returncode and "refresh" in early.stderr
        for file in (rehearsal.folder / "alice.csv", rehearsal.folder / "bob.csv"):
            newer[pd.read_csv(file, nrows=0).columns].to_csv(file, mode="a", header=False, index=False)
        alice.refresh()
        done = alice.validate(newer=True)
    chances = rehearsal.probabilities(newer)["good"]
    assert (done.people, done.held_out.people) == (len(newer), 100)
    assert done.joint == pytest.approx(roc_auc_score(newer["score"] == "good", chances), abs=0.02)
    assert done.score_drift > 0.1 and done.column_drift["age"] > 0.25 > done.column_drift["rooms"]
    (his,) = json_lines(command("bob", "drift", rehearsal.config("bob"), "--json"))
    assert his["are_newer"] and his["columns"]["income"] > 1 > 0.1 > his["columns"]["region"]


def test_it_needs_bobs_leave(rehearsal):
    edit_config(rehearsal, "bob", policy={"allow_validation": False})
    with in_threads(rehearsal) as alice, pytest.raises(PeerRefusedError, match="allow_validation"):
        alice.validate()
    *_, last = ledger_in(rehearsal.folder / "alice-state").entries()
    assert (last.action, last.outcome) == ("validate", "refused")


def test_a_bob_of_pure_noise_shows_no_gain(tmp_path):
    frame = people(600).assign(noise=np.random.default_rng(4).normal(size=600).round(2))
    with in_threads(prepared(quick_rehearsal(tmp_path, frame, bob=["noise"], study=TINY_STUDY))) as alice:
        done = alice.validate()
    assert done.gain_interval[0] < 0.005 and abs(done.gain) < 0.03 and done.joint > 0.8


def test_alices_review_says_what_bob_learns_and_names_nobody(rehearsal):
    edit_config(rehearsal, "alice", study={"lookup": "direct"}, reveal="values")
    text = " ".join(command("alice", "review", rehearsal.config("alice")).stdout.split())
    assert all(own in text for own in ("`lookup: direct`", "`reveal: values`", "validate --by", "Signature"))
    assert not re.search(r"\b0042\b", text)
