"""A lender's existing model and both parties' knock-outs, between real nodes."""

import numpy as np
import pandas as pd
import pytest

import scfe
from scfe.rehearsal import Rehearsal
from scfe_alice.query.results.pending_answers import PendingAnswer
from tests.support.lenders import BOBS, INPUTS, applicants, lightgbm_chances, points
from tests.support.rehearsals import copied, edit_config, in_threads, prepared

FRAME = applicants().assign(bankrupt="no").set_index("id", drop=False)
IN_ARREARS, TOO_YOUNG, BANKRUPT = "An account is in arrears", "You are under 18", "You are bankrupt"
DECISION = {"goal": "yes:0.6..", "met": "Approved", "unmet": "Declined"}
ALICE = {
    "decision": DECISION,
    "columns": {"monthly income": {"change": "increase"}, "debt": {"change": "decrease"}},
    "knock_outs": [
        {"unless": "age >= 18", "reason": TOO_YOUNG},
        {"unless": "bankrupt = no", "reason": BANKRUPT},
    ],
}
BOB = {
    "policy": {"allow_own_values": True},
    "columns": {"savings": {"change": "increase"}, "arrears": {"change": "decrease"}},
    "knock_outs": [{"unless": "arrears = 0", "reason": IN_ARREARS}],
}
FAMILIES = ["scorecard", pytest.param("wide", marks=pytest.mark.slow)]


class Lender:
    def __init__(self, folder, family):
        self.chances = lightgbm_chances(FRAME, file := folder / "model.txt")
        self.frame = FRAME.assign(prod_score=points(self.chances(FRAME)))
        hers = ALICE | {"study": {"model": family, "synthetic_rows": 400, "synthesizer_epochs": 2}}
        hers["columns"] = ALICE["columns"] | {"prod_score": {"computed_by": str(file)}}
        settings = {"alice_settings": hers, "bob_settings": BOB}
        self.rehearsal = prepared(
            Rehearsal.from_frame(folder / "nodes", self.frame, target="repaid", bob=BOBS, id="id", **settings)
        )
        file.write_text("The stored model needs its file no more.")
        self.frame["chance"] = self.rehearsal.probabilities(self.frame)["yes"].to_numpy()

    def first(self, query, count=1):
        return self.frame.dropna().query(query).id.tolist()[:count]

    def notices(self, people, folder):
        with in_threads(self.rehearsal) as alice:
            issued = alice.notice(people, out=folder, k=4)
        assert len({own.traffic.rounds for own in issued[1:]}) == 1
        bob = self.rehearsal.config("bob")
        return [scfe.open_notice(own.file, scfe.person_code(bob, own.id)) for own in issued]

    def rows_of(self, notice):
        """Each option as a whole row."""
        person = self.frame.loc[notice.id].to_dict()
        changes = (
            {name: own.to for name, own in option.changes.items()} for option in notice.counterfactuals
        )
        return pd.DataFrame([person | own for own in changes])


@pytest.fixture(scope="module", params=FAMILIES)
def lender(request, tmp_path_factory):
    return Lender(tmp_path_factory.mktemp("lender"), request.param)


def test_the_score_follows_its_inputs_in_advice_and_the_reasons_name_them(lender, tmp_path):
    notices = lender.notices(lender.first("0.05 < chance < 0.3 and age >= 18 and arrears == 0", 4), tmp_path)
    rows = pd.concat([lender.rows_of(own) for own in notices])
    assert (rows.prod_score != lender.frame.prod_score[rows.id].to_numpy()).any()
    assert np.abs(rows.prod_score - points(lender.chances(rows))).max() <= 1
    for notice in notices:
        named = {own.column for own in notice.reasons}
        assert "prod_score" not in named and named & set(INPUTS)


def test_the_first_reason_is_the_input_that_lowers_the_score(lender, tmp_path):
    usual = "chance < 0.55 and age >= 18 and arrears == 0"
    (indebted,) = lender.first(f"{usual} and debt > 14000 and `monthly income` > 3100")
    (poor,) = lender.first(f"{usual} and debt < 6000 and `monthly income` < 2200")
    named = [[own.column for own in notice.reasons] for notice in lender.notices([indebted, poor], tmp_path)]
    assert named[0][0] == "debt" and "monthly income" not in named[0]
    assert named[1][0] == "monthly income" and "debt" not in named[1]


def test_the_score_follows_a_given_value(lender):
    (person,) = lender.first("`monthly income` < 2200")
    richer = lender.frame.loc[[person]].assign(**{"monthly income": 4000})
    stale = lender.rehearsal.probabilities(richer)["yes"].item()
    rescored = richer.assign(prod_score=points(lender.chances(richer)))
    with in_threads(lender.rehearsal) as alice:
        (told,) = alice.predict(person, live=True, values={person: {"monthly income": 4000}})
    expected = lender.rehearsal.probabilities(rescored)["yes"].item()
    assert told.probabilities["yes"] == pytest.approx(expected, abs=0.01) != stale


def test_a_knock_out_is_the_first_reason_and_every_option_clears_it(lender, tmp_path):
    queries = "chance > 0.9 and arrears == 3", "0.2 < chance < 0.4 and arrears > 0"
    people = [
        *(lender.first(f"{own} and age >= 18")[0] for own in queries),
        *lender.first("age < 18 and arrears > 0"),
    ]
    good, weak, young = notices = lender.notices(people, tmp_path)
    assert not any(own.decision_met or own.goal_met for own in notices)
    assert [own.probabilities["yes"] for own in notices] == pytest.approx(
        lender.frame.chance[people], abs=0.01
    )

    assert [own.reason for own in good.reasons] == [IN_ARREARS]
    (option,) = good.counterfactuals
    assert option.reaches_goal and {name: own.to for name, own in option.changes.items()} == {"arrears": 0}

    assert weak.reasons[0].reason == IN_ARREARS and len(weak.reasons) > 1
    rows = lender.rows_of(weak)
    assert (rows.arrears == 0).all() and (lender.rehearsal.probabilities(rows)["yes"] >= 0.595).all()

    assert [own.reason for own in young.reasons[:2]] == [TOO_YOUNG, IN_ARREARS] and not young.counterfactuals


def test_a_rule_declines_whatever_the_score_and_alice_gets_only_the_decision(lender, tmp_path, monkeypatch):
    rehearsal, frame, opened = copied(lender.rehearsal, tmp_path / "copy"), lender.frame, []
    frame = frame[(frame.chance - 0.6).abs() > 0.01][:150]
    is_good = (frame.chance >= 0.6) & (frame.age >= 18)
    expected = (is_good & (frame.arrears == 0)).tolist()
    assert is_good.sum() > sum(expected) > 0

    def note(pending, share, real=PendingAnswer.opened):
        opened.append(real(pending, share).tolist())
        return real(pending, share)

    monkeypatch.setattr(PendingAnswer, "opened", note)
    for release in ("prediction", "decision"):
        edit_config(rehearsal, "bob", policy={"release": release})
        opened.clear()
        with in_threads(rehearsal) as alice:
            assert [own.goal_met for own in alice.predict(frame.id.tolist())] == expected
    assert opened == [[int(own)] for own in expected]

    edit_config(rehearsal, "alice", decision=None)
    opened.clear()
    with in_threads(rehearsal) as alice:
        alice.notice(lender.first("arrears == 0 and age >= 18"), "yes", out=tmp_path, k=1)
    assert opened == [[0]]


def test_her_rules_hold_when_she_falls_back_and_for_a_label_that_no_customer_had(lender):
    (person,) = lender.first("chance > 0.95 and age >= 18 and arrears == 0")
    row = {name: lender.frame.loc[person].to_dict()[name] for name in (*INPUTS, "bankrupt")}
    values = {person: {"bankrupt": "yes"}, "adult": row, "minor": row | {"age": 17}}
    with in_threads(lender.rehearsal) as alice:
        told = alice.predict(list(values), live=True, values=values, fall_back=True)
    assert [(own.fell_back, own.goal_met) for own in told] == [(False, False), (True, True), (True, False)]
