"""Counts the bits that whole runs open to each party under the default policy, against the threat model.

Every frame between Alice and Bob must be listed here, field by field, so a new one fails until it is judged.
"""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import scfe
from scfe_alice.query.results.pending_answers import PendingAnswer
from scfe_joint.goal.shares.decision_check import DecisionCheck
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from scfe_mpc.engine_interface import BOTH, MASKED
from scfe_mpc.pseudorandom_stream import KEY_BYTES
from scfe_mpc.two_party.engine_without_dealer import PairEngine
from scfe_mpc.two_party.oblivious_transfer.base_ot import POINTS
from tests.support.rehearsals import (
    TINY_DEEP,
    TINY_STUDY,
    edit_config,
    in_threads,
    people,
    quick_rehearsal,
    under_default_policy,
)
from tests.support.transcripts import PAIRS, Transcript, looks_uniform

PREDICTED, NOTICED = ["0001", "0002", "0003"], ["0004", "0005"]
TOKENS = len(PREDICTED) + len(NOTICED)
QUERY = "has_helper model alignment count lookup link_keys has_own_values"
MESSAGES = {
    "alice": {
        "AlignAccept": "rows",
        "LinkOffer": "rules rows fields keys",
        "ReportCode": "code",
        "BobColumns": "columns",
        "OwnChangeableColumns": "columns undeclared",
        "Resume": "finished_steps opens_scores min_overlap",
        "Granted": "request needs_consent opens_prediction holder reason_labels rows_as_of",
    },
    "bob": {
        "Prepare": "has_helper preparation new_model old_model finished_steps alignment",
        "Matching": "link has_matched_list",
        "AlignOffer": "rows",
        "LinkOffer": "rules rows fields keys",
        "LinkRequest": "has_helper",
        "Inspect": "has_helper model alignment newer has_groups search",
        "SharedIds": "ids",
        "AliceColumns": "columns outcome is_oriented",
        "Refresh": "has_helper model alignment",
        "Predict": QUERY,
        "Notice": f"{QUERY} k search",
        "NextPass": "count",
        "OwnChangeableColumns": "columns undeclared",
    },
}
"""By receiver: row counts, the shared IDs, the columns and which may change, the study, random names.
Link fields and keys are names from the configs, such as `surname`, and are the same for everyone."""
ENCRYPTED = {
    "alice": {"Bob's encrypted IDs", "Bob's answers", "sealed part"},
    "bob": {"Alice's blinded IDs", "consents"},
}
"""The set intersection, the part of a notice that only the person opens, and the proofs of the tokens."""
RANDOM = {"alice": set(), "bob": {"mask key"}}
"""For a scorecard's notices: a fresh key, from which both parties mask their shares for the person."""
OPENED = {"alice": {"score checks", "divergence", "statuses", "decisions"}, "bob": {"sample"}}


def record(folder, study, *, helper=True, policy=None, is_linked=False):
    """The transcript, and by party and purpose the values that were opened."""
    rehearsal = quick_rehearsal(
        folder, people(300 if is_linked else 150), study=study | {"generator": "independent"}, helper=helper
    )
    under_default_policy(rehearsal)
    for side in BOTH if is_linked else ():
        table = pd.read_csv(folder / f"{side}.csv", dtype=str)
        table.assign(mail=table["id"] + "@example.org").to_csv(folder / f"{side}.csv", index=False)
        edit_config(rehearsal, side, link={"fields": {"email": "mail"}, "keys": [["email"]]})
    edit_config(rehearsal, "alice", columns={"rooms": {"change": "any"}})
    edit_config(rehearsal, "bob", columns={"income": {"change": "increase"}}, policy=policy or {})
    transcript, opened = Transcript(), {side: {} for side in BOTH}
    with pytest.MonkeyPatch.context() as patch:
        for kind in (SharedEngine, PairEngine):

            def open_(engine, share, purpose, to=BOTH, real=kind.open):
                values = real(engine, share, purpose, to)
                for side in to:
                    if engine._peer and engine._peer.name != side:
                        opened[side].setdefault(purpose, []).extend(values.ravel().tolist())
                return values

            patch.setattr(kind, "open", open_)

        def answer(pending, share, real=PendingAnswer.opened):
            purpose = "predictions" if pending.opens_prediction else "decisions"
            opened["alice"].setdefault(purpose, []).extend(real(pending, share).tolist())
            return real(pending, share)

        patch.setattr(PendingAnswer, "opened", answer)
        with in_threads(rehearsal, transcript.observers) as alice:
            alice.prepare()
            alice.refresh()
            if is_linked:
                alice.link()
                alice.inspect(folder / "model.report")
            consents = {
                own: scfe.issue_consent(rehearsal.config("bob"), own).consent for own in PREDICTED + NOTICED
            }
            alice.predict(PREDICTED, consents=consents)
            alice.notice(NOTICED, "+5%..", k=2, max_changes=2, out=folder, consents=consents)
    return transcript, opened


def unlisted(transcript, masks=(MASKED,)):
    for receiver, sender in PAIRS:
        for frame in transcript.frames[receiver, sender]:
            if frame.kind == "Block":
                if frame.purpose not in {*masks, *ENCRYPTED[receiver], *RANDOM[receiver], *OPENED[receiver]}:
                    yield receiver, frame.purpose
            elif frame.body or not frame.fields.keys() <= {*MESSAGES[receiver].get(frame.kind, "").split()}:
                yield receiver, frame.kind, *frame.fields


def bits(values):
    return len(values) * (1 if set(values) <= {0, 1} else 64)


@pytest.mark.parametrize(
    "study", [TINY_STUDY, TINY_DEEP, TINY_STUDY | {"model": "scorecard"}], ids=["wide", "deep", "scorecard"]
)
def test_alice_learns_a_few_bits_for_a_training_and_one_for_a_consent(tmp_path, study):
    transcript, opened = record(tmp_path, study)
    assert set(unlisted(transcript)) == set()
    counted = {purpose: bits(values) for purpose, values in opened["alice"].items()}
    assert counted.pop("decisions") == TOKENS and sum(counted.values()) <= 5
    statuses = [own.body for own in transcript.frames["alice", "bob"] if own.purpose == "statuses"]
    assert b"".join(statuses) == bytes(TOKENS)
    assert opened["bob"].keys() <= {"sample"}
    on_the_wire = Counter()
    for receiver, sender in PAIRS:
        assert looks_uniform(transcript.masked(receiver, sender))
        for purpose, shapes in transcript.shapes(receiver, sender).items():
            if purpose in OPENED[receiver] - {"statuses"}:
                on_the_wire[purpose] = sum(map(np.prod, shapes))
    assert on_the_wire == {purpose: len(values) for side in BOTH for purpose, values in opened[side].items()}
    keys = [len(own.body) for own in transcript.frames["bob", "alice"] if own.purpose == "mask key"]
    assert keys == [KEY_BYTES] * (study["model"] == "scorecard")
    granted = [own.fields for own in transcript.frames["alice", "bob"] if own.kind == "Granted"]
    assert {own["rows_as_of"] for own in granted} == {None}
    assert not any(own["holder"] or own["reason_labels"] for own in granted)  # they need `release: reasons`


@pytest.mark.slow
def test_the_same_holds_without_a_helper(tmp_path):
    transcript, opened = record(tmp_path, TINY_STUDY, helper=False)
    assert set(unlisted(transcript, (MASKED, POINTS, "ciphertext"))) == set()
    counted = {purpose: bits(values) for purpose, values in opened["alice"].items()}
    assert counted.pop("decisions") == TOKENS and sum(counted.values()) <= 5
    assert opened["bob"].keys() <= {"sample"}


@pytest.mark.slow
def test_the_same_holds_with_linkage_and_a_model_report(tmp_path):
    transcript, opened = record(tmp_path, TINY_STUDY | {"model": "scorecard"}, is_linked=True)
    assert set(unlisted(transcript)) == set()
    counted = {purpose: bits(values) for purpose, values in opened["alice"].items()}
    assert counted.pop("decisions") == TOKENS and sum(counted.values()) <= 3
    assert opened["bob"].keys() <= {"sample"}
    (told,) = [own.fields for own in transcript.frames["alice", "bob"] if own.kind == "ReportCode"]
    assert told == {"code": None}


@pytest.mark.slow
def test_the_count_notices_a_grant_and_a_slip(tmp_path, monkeypatch):
    def slip(check, engine, outputs, *rest, real=DecisionCheck.run):
        engine.open(outputs, "decisions", ("bob",))
        return real(check, engine, outputs, *rest)

    monkeypatch.setattr(DecisionCheck, "run", slip)
    transcript, opened = record(tmp_path, TINY_STUDY, policy={"allow_validation": True})
    assert set(unlisted(transcript)) == {("alice", "score"), ("bob", "decisions")}
    assert bits(opened["bob"]["decisions"]) == 64 * TOKENS


def test_the_peers_choice_of_people_shows_neither_in_the_changeable_columns_nor_in_a_refresh(tmp_path):
    frame, rng = people(400), np.random.default_rng(1)
    is_early = frame.index < 200
    frame["spend"] = np.where(is_early, 2 * frame["income"], rng.normal(110, 20, 400)).round(1)
    frame["twin"] = (frame["income"] + rng.normal(0, 0.1, 400)).round(2)
    frame.loc[[200, 210], "region"] = "abroad"
    rehearsal = quick_rehearsal(tmp_path, frame, bob=["income", "region", "spend", "twin"], study=TINY_STUDY)
    edit_config(under_default_policy(rehearsal), "bob", columns={"income": {"change": "increase"}})
    hers, transcript = pd.read_csv(tmp_path / "alice.csv", dtype=str), Transcript()
    with in_threads(rehearsal, transcript.observers) as alice:
        for overlap in (hers[~is_early], hers[is_early]):
            overlap.to_csv(tmp_path / "alice.csv", index=False)
            alice.prepare()
            person = overlap["id"].iloc[1]
            consents = {person: scfe.issue_consent(rehearsal.config("bob"), person).consent}
            alice.notice(person, "+5%..", out=tmp_path, consents=consents)
        edit_config(rehearsal, "bob", policy={"min_overlap": 1})
    with in_threads(rehearsal) as alice:
        for row in (200, 201):  # Bob can use only the second one's row
            hers.iloc[[row]].to_csv(tmp_path / "alice.csv", index=False)
            with pytest.raises(scfe.ScfeError, match="too little overlap"):
                alice.refresh()
    told = [own.fields for own in transcript.frames["alice", "bob"] if own.kind == "OwnChangeableColumns"]
    assert [own["columns"] for own in told] == [[0, 1, 3]] * 2  # the two declared, and `twin`
