"""Notices from Alice's own model, `release: reasons`, and letters to post."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from fastapi.testclient import TestClient

import scfe
from scfe_alice.query import alice_steps as alices
from scfe_alice.service.routes import create_app
from scfe_core.config.sections.service import Service
from scfe_core.errors import InputError, OutageError, PeerRefusedError, ScfeError
from tests.support.records import ledger_in
from tests.support.rehearsals import (
    BOBS_COLUMNS,
    TINY_STUDY,
    append_rows,
    command,
    copied,
    edit_config,
    in_threads,
    json_lines,
    people,
    prepared,
    queries_spent,
    quick_rehearsal,
    under_default_policy,
)

EVERYONE = people(200)
WORST, BEST = EVERYONE.sort_values("score")["id"].iloc[[0, -1]]
STRANGER = people(1).assign(id="new-1", age=55, rooms=1, plan="basic")


@pytest.fixture
def rehearsal(tiny_rehearsal, tmp_path):
    rehearsal = under_default_policy(copied(tiny_rehearsal, tmp_path / "rehearsal"))
    append_rows(rehearsal, "alice", STRANGER)
    return rehearsal


def consenting(rehearsal, *ids):
    issued = {person: scfe.issue_consent(rehearsal.config("bob"), person) for person in ids}
    return {person: own.consent for person, own in issued.items()}, {p: own.code for p, own in issued.items()}


def told(rehearsal):
    return {
        own.request: own.told for own in ledger_in(rehearsal.folder / "alice-state").entries() if own.told
    }


def named(reasons):
    return [(own.held_by, own.column, own.label) for own in reasons]


def test_whoever_bob_does_not_answer_about_gets_a_letter_from_her_own_model(rehearsal, tmp_path):
    consents, codes = consenting(rehearsal, WORST)
    consents |= {BEST: consents[WORST]}
    with in_threads(rehearsal) as alice:
        joint, wrong_token, stranger = alice.notice(
            [WORST, BEST, "new-1"], out=tmp_path, consents=consents, fall_back=True
        )
        letter = scfe.open_notice(stranger.file, stranger.code)
        changed = [
            {name: own.to for name, own in option.changes.items()} for option in letter.counterfactuals
        ]
        again = [alice.predict("new-1", values={"new-1": own}, fall_back=True)[0] for own in changed]
    assert (joint.fell_back, joint.reasons, "code" in joint.model_dump()) == (False, None, False)
    assert not scfe.open_notice(joint.file, codes[WORST]).fell_back
    assert (wrong_token.fell_back, wrong_token.decision, wrong_token.reasons) == (True, "Approved", ())
    assert wrong_token.code != stranger.code
    assert (letter.fell_back, letter.decision, list(letter.holders)) == (True, "Declined", ["alice"])
    assert letter.prediction == pytest.approx(stranger.prediction, abs=0.01)
    assert letter.reasons[0].column == "rooms" and named(letter.reasons) == named(stranger.reasons)
    assert changed and all(set(own) <= {"rooms", "plan"} for own in changed)
    assert [own.decision for own in again] == ["Approved"] * len(changed)
    predicted = [own.prediction for own in letter.counterfactuals]
    assert [own.prediction for own in again] == pytest.approx(predicted, abs=0.01)
    kept = told(rehearsal)[stranger.request]
    assert kept["reasons"][0]["column"] == "rooms" and stranger.code not in json.dumps(kept)


def test_without_declared_columns_her_own_letter_has_reasons_alone_also_over_http(rehearsal, tmp_path):
    edit_config(rehearsal, "alice", columns={"rooms": {}, "plan": {}})
    question = {"ids": ["new-1"], "consents": {}, "fall_back": True}
    with scfe.Alice(rehearsal.config("alice"), progress=False) as alice:
        http = TestClient(create_app(alice, Service(), None), "http://127.0.0.1")
        first, again = (
            http.post("/v1/notice", json=question, headers={"Idempotency-Key": "a"}).json() for _ in "12"
        )
    (answer,) = first["answers"]
    (tmp_path / answer["file"]).write_text(answer["content"])
    letter = scfe.open_notice(tmp_path / answer["file"], answer["code"])
    assert first == again and answer["fell_back"] and answer["reasons"][0]["column"] == "rooms"
    assert letter.reasons and not (letter.gives_advice or letter.counterfactuals)


@pytest.mark.parametrize("release", ["reasons", ["reasons", "prediction"]])
def test_she_learns_the_names_of_a_declines_reasons_also_from_a_replay(
    release, rehearsal, tmp_path, monkeypatch
):
    edit_config(rehearsal, "bob", policy={"release": release}, columns={"income": {"label": "Pay <b>"}})
    consents, codes = consenting(rehearsal, WORST, BEST)
    real, heard = alices.QueryJob.combine, []

    def cut_off(*_):
        monkeypatch.setattr(alices.QueryJob, "combine", real)
        raise OutageError("the step was cut off")

    monkeypatch.setattr(alices.QueryJob, "combine", cut_off)
    arguments = {"out": tmp_path, "print_to": tmp_path / "post", "consents": consents}
    with in_threads(rehearsal) as alice:
        with pytest.raises(ScfeError):
            alice.notice(WORST, **arguments)
        opened = alices.PendingAnswer.reason_names
        monkeypatch.setattr(
            alices.PendingAnswer, "reason_names", lambda *own: heard.append(opened(*own)) or heard[-1]
        )
        declined, approved = alice.notice([WORST, BEST], **arguments)
    letter = scfe.open_notice(declined.file, codes[WORST])
    assert queries_spent(rehearsal) == 2 and "earlier attempt" in declined.warnings[-1]
    assert ("bob", "income", "Pay <b>") in named(declined.reasons) == named(letter.reasons)
    assert (approved.decision, approved.reasons, heard[-1].tolist()) == ("Approved", (), [0] * 4)
    assert (declined.prediction is None) == (release == "reasons")
    assert [own["label"] for own in told(rehearsal)[declined.request]["reasons"]] == [
        own.label for own in letter.reasons
    ]
    page = declined.printed.read_text()
    assert "Pay &lt;b&gt;" in page and "Declined" in page and "<script" not in page
    assert all(text in html.unescape(page) for own in letter.holders.values() for text in dict(own).values())
    assert "main reasons" not in approved.printed.read_text()


def test_a_knock_out_comes_first_and_only_hers_has_its_text(rehearsal, tmp_path):
    rules = [{"unless": f"income > {own}", "reason": "Too little pay"} for own in (1000, 2000)]
    edit_config(rehearsal, "bob", policy={"release": "reasons"}, knock_outs=rules)
    edit_config(rehearsal, "alice", knock_outs=[{"unless": "age != 99", "reason": "Too old"}])
    consents, codes = consenting(rehearsal, WORST, BEST)
    values = {WORST: {"age": 99}, "new-1": {"age": 99, "rooms": 8, "plan": "pro"}}
    with in_threads(rehearsal) as alice:
        *joint, alone = alice.notice(
            [WORST, BEST, "new-1"], out=tmp_path, consents=consents, values=values, fall_back=True
        )
    listed = [[(own.column, own.reason) for own in issued.reasons] for issued in (*joint, alone)]
    assert listed[0][:3] == [("age", "Too old"), ("income", None), ("rooms", None)]
    assert listed[1:] == [[("income", None)], [("age", "Too old")]]
    assert {own.column for own in scfe.open_notice(joint[1].file, codes[BEST]).reasons} == {"income"}
    assert named(scfe.open_notice(alone.file, alone.code).reasons) == named(alone.reasons)


def test_printing_needs_the_grant_but_for_letters_from_her_own_model(rehearsal, tmp_path):
    edit_config(rehearsal, "alice", letter={"language": "de-CH", "wording": {"title": "Ihr Bescheid"}})
    consents, _ = consenting(rehearsal, WORST)
    arguments = {"out": tmp_path, "print_to": tmp_path / "post", "consents": consents}
    with in_threads(rehearsal) as alice:
        with pytest.raises(PeerRefusedError, match="does not release them") as refusal:
            alice.notice([WORST, "new-1"], fall_back=True, **arguments)
        assert queries_spent(rehearsal) == 0 and alice.predict(WORST, consents=consents)
    (alone,) = refusal.value.finished
    page = alone.printed.read_text()
    assert all(own in page for own in ("Ihr Bescheid", "Die wichtigsten Gründe", "Rooms", alone.code))
    edit_config(rehearsal, "alice", decision=None)
    with scfe.Alice(rehearsal.config("alice")) as alice, pytest.raises(InputError, match="no `decision`"):
        alice.notice(WORST, "175..", **arguments)


@pytest.mark.slow
def test_the_commands_give_the_code_and_list_the_grant(rehearsal, tmp_path):
    edit_config(rehearsal, "bob", policy={"release": "reasons"})
    asked = "alice", "notice", rehearsal.config("alice"), "--id", "new-1", "--fall-back", "--print", tmp_path
    (line,) = json_lines(command(*asked, "--json", "--csv", tmp_path / "all.csv"))
    (letter,) = json_lines(command("scfe", "open", line["file"], "--code", line["code"], "--json"))
    assert letter["fell_back"] and pd.read_csv(tmp_path / "all.csv")["reasons"][0].startswith("Rooms")
    assert "Give the person this one" in command(*asked).stdout
    for name in ("check", "review"):
        assert "release: reasons" in command("bob", name, rehearsal.config("bob")).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "classes"), [("wide", ["low", "mid", "high"]), ("scorecard", ["low", "high"])]
)
def test_a_name_does_not_tell_which_of_bobs_flags_is_set(model, classes, tmp_path):
    frame = people(600).drop(columns=["region", "visits", "joined"])
    home = np.random.default_rng(1).choice(["own", "rent", "share"], len(frame))
    flags = pd.get_dummies(home, prefix="home", dtype=int)
    frame = frame.join(flags).assign(
        score=pd.qcut(frame["score"] + 30 * (home == "own"), len(classes), classes)
    )
    rehearsal = quick_rehearsal(
        tmp_path / "rehearsal", frame, bob=[BOBS_COLUMNS[0], *flags], study=TINY_STUDY
    )
    edit_config(rehearsal, "alice", study={"model": model})
    edit_config(prepared(rehearsal), "bob", policy={"release": "reasons"})
    edit_config(rehearsal, "alice", decision={"goal": "high", "met": "Approved", "unmet": "Declined"})
    append_rows(rehearsal, "alice", STRANGER)
    ids = [frame["id"][(home == own) & (frame["score"] == "low")].iloc[0] for own in ("rent", "share")]
    with in_threads(rehearsal) as alice:
        *issued, alone = alice.notice([*ids, "new-1"], out=tmp_path, fall_back=True)
    for own, flag in zip(issued, ("home_rent", "home_share"), strict=True):
        letter = scfe.open_notice(own.file, scfe.person_code(rehearsal.config("bob"), own.id))
        # A scorecard's notice has the group's first flag, whichever is set.
        assert (flag if model == "wide" else "home_own") in [reason.column for reason in letter.reasons]
        assert ("bob", "home_own", "Home") in named(own.reasons)
    letter = scfe.open_notice(alone.file, alone.code)
    assert letter.probabilities == pytest.approx(alone.probabilities, abs=1e-3)
    assert letter.counterfactuals[0].probabilities["high"] > letter.probabilities["high"]


def test_the_documented_legal_texts_are_printed(rehearsal, tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "letters.md").read_text()
    blocks = re.findall(r"(?s)```yaml\n# (\w+)\.yaml\n(.*?)```", page)
    for role, block in blocks:
        edit_config(rehearsal, role, **yaml.safe_load(block.replace("repaid:0.75..", "175..")))
        with in_threads(rehearsal) as alice:
            (issued,) = alice.notice("new-1", out=tmp_path, print_to=tmp_path, fall_back=True)
        assert alice.config.letter.legal in html.unescape(issued.printed.read_text())
    assert len(blocks) == 3
