"""Whole jobs over TLS, in both modes, against the clear twin."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score

from scfe_core.config.sections.study_and_policy import Search
from scfe_core.wire.peer_link import Link
from scfe_joint.attribution import shapley_values
from scfe_mpc.engine_interface import MASKED
from tests.support.rehearsals import BOBS_COLUMNS, edit_config, in_threads, people, quick_rehearsal

CLASSES = ["low", "mid", "high"]
CASES = {
    "wide number": ("wide", None, ["+5%..+9%", "..-5%"]),
    "wide two classes": ("wide", CLASSES[::2], ["high:0.9.."]),
    "wide classes": ("wide", CLASSES, ["high", "low:0.7..", "mid:..0.2"]),
    "plain number": ("plain", None, ["+5%..+9%"]),
    "sealed classes": ("sealed", CLASSES, ["high", "low:0.7.."]),
    "plain classes": ("plain", CLASSES[::2], ["high:0.8..0.95"]),
}


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    protection, classes, goals = CASES[request.param]
    frame = people(classes=classes)
    rehearsal = quick_rehearsal(
        tmp_path_factory.mktemp("case"),
        frame,
        study={"model": "wide"} if protection == "wide" else {"protection": protection},
        alice={"columns": {"age": {"change": "increase"}, "joined": {"change": "never"}}},
        bob_settings={"reveal": "values", "columns": {"visits": {"max": 9}, "income": {"max": 200}}},
    )
    with in_threads(rehearsal) as alice:
        prepared = alice.prepare()
        scores = people()["score"]
        person = frame.loc[(scores - scores.quantile(0.45)).abs().idxmin()]
        yield rehearsal, alice, prepared, frame, person, goals


def changed_rows(person, explanation):
    rows = [
        dict(person) | {n: c.to for n, c in option.changes.items()} for option in explanation.counterfactuals
    ]
    return pd.DataFrame(rows)


def test_the_reported_score_is_the_recombined_models(case):
    rehearsal, _, prepared, frame, *_ = case
    held_out = frame.iloc[rehearsal._twin().alice.rows.held_out]
    predicted, real = rehearsal.predict(held_out), held_out["score"].to_numpy()
    if prepared.metric == "r2":
        assert prepared.score == pytest.approx(1 - np.mean((predicted - real) ** 2) / real.var(), abs=1e-3)
    else:
        assert prepared.score == np.mean(predicted == real)
        assert prepared.baseline < 0.6 < 0.9 < prepared.auc


def test_the_model_predicts_new_people(case):
    """The 80 held-out rows leave an accuracy uncertain by five points."""
    rehearsal, _, prepared, frame, *_ = case
    classes = [name for name in CLASSES if name in set(frame["score"])]
    new = people(2000, seed=1, classes=classes)
    metric = r2_score if prepared.metric == "r2" else accuracy_score
    assert metric(new["score"], rehearsal.predict(new)) > 0.75


def test_predictions_equal_the_recombined_models(case):
    rehearsal, alice, _, frame, *_ = case
    predictions = alice.predict(frame["id"].tolist())
    assert [own.prediction for own in predictions] == rehearsal.predict(frame).tolist()


@pytest.mark.parametrize("candidates", ["sparse", "pool"])
def test_explanations_equal_the_clear_twins_and_really_meet_the_goal(case, candidates):
    rehearsal, alice, prepared, _, person, goals = case
    twin = rehearsal._twin()
    for goal in goals:
        (explanation,) = alice.explain(person["id"], goal, candidates=candidates)
        expected = twin.explain(person["id"], goal, search=Search(candidates=candidates, donors=16))
        shown = [option.prediction for option in explanation.counterfactuals]
        assert shown == twin.outcome.predictions(expected.outputs)
        again = rehearsal.predict(changed_rows(person, explanation)).tolist()
        # A plain model predicts in floats, and is searched in fixed point.
        is_near = prepared.protection == "plain" and prepared.metric == "r2"
        assert again == (pytest.approx(shown, rel=1e-4) if is_near else shown)
        assert [option.sure for option in explanation.counterfactuals] == expected.is_sure.tolist()
        assert (explanation.reason is None) == (len(shown) == 10)
        if candidates == "sparse":
            # A step is limited to what is plausible, so a goal may have only one way to it.
            assert (
                len({frozenset(option.changes) for option in explanation.counterfactuals}) == len(shown) >= 1
            )
        assert all("joined" not in option.changes for option in explanation.counterfactuals)


def test_bobs_real_values_never_reach_alice_and_asking_again_tells_nothing_new(case):
    _, alice, _, _, person, goals = case
    first, second = alice.explain([person["id"]] * 2, goals[0])
    assert first.counterfactuals == second.counterfactuals
    assert first.request != second.request
    frame = first.to_frame()
    is_bobs = frame["column"].isin(BOBS_COLUMNS)
    assert is_bobs.any() and frame["from"][is_bobs].isna().all()
    assert frame["from"][~is_bobs].tolist() == [person[name] for name in frame["column"][~is_bobs]]


def test_goals_that_are_met_or_out_of_reach_give_a_reason_after_the_same_work(case, monkeypatch):
    _, alice, prepared, _, person, _ = case
    goals = ["0..", "1e9.."] if prepared.metric == "r2" else ["high:0..", "high:0.5..0.5"]
    sent, answers, send = [], [], Link.send

    def noting(link, message, body=b""):
        if link.name == "bob" and getattr(message, "purpose", None) == MASKED:
            sent[-1].append(message.shape)
        send(link, message, body)

    monkeypatch.setattr(Link, "send", noting)
    for goal in goals:
        sent.append([])
        answers += alice.explain(person["id"], goal)
    met, unreachable = answers
    assert met.counterfactuals == ()
    assert [own.reaches_goal for own in unreachable.counterfactuals] in ([], [False])
    assert "already meets" in met.reason
    assert "No change" in unreachable.reason
    assert sent[0] == sent[1] != []


def test_attributions_equal_exact_enumeration(case):
    rehearsal, alice, _, _, person, _ = case
    (attribution,) = alice.attribute(person["id"])
    twin = rehearsal._twin()
    own, background = (
        twin.people.values[twin.people.row_of[person["id"]]],
        twin.pool[: shapley_values.BACKGROUND_ROWS],
    )
    code = twin.outcome.classes.index(attribution.of_class) if attribution.of_class else 0
    worth = {
        members: twin.outcome.numbers(twin.outputs(np.where(members, own, background)))[:, code].mean()
        for members in itertools.product([False, True], repeat=7)
    }
    exact = np.zeros(7)
    for members, at in itertools.product(worth, range(7)):
        if not members[at]:
            joined = (*members[:at], True, *members[at + 1 :])
            exact[at] += (worth[joined] - worth[members]) / 7 / math.comb(6, sum(members))
    assert attribution.is_exact
    assert list(attribution.values) == ["age", "rooms", "plan", "joined"]
    assert [*attribution.values.values(), attribution.peer_total] == pytest.approx(
        [*exact[:4], exact[4:].sum()], abs=2e-3
    )


def test_sampled_orders_are_exact_for_pairwise_effects():
    rng = np.random.default_rng(0)
    slopes, pairs = rng.normal(size=30), np.triu(rng.normal(size=(30, 30)), 1)
    plan = shapley_values.sample_coalitions(30, seed=0)
    worths = plan.coalitions @ slopes + np.einsum("ri,ij,rj->r", plan.coalitions, pairs, plan.coalitions)
    assert not plan.is_exact
    assert plan.weights @ worths == pytest.approx(slopes + (pairs + pairs.T).sum(axis=1) / 2)


@pytest.mark.slow
def test_synthetic_rows_keep_the_dependence_across_and_within_bobs_columns(tmp_path):
    study = {
        "generator_network": {"epochs": 12, "batch_size": 128},
        "synthesizer_epochs": 20,
        "synthetic_rows": 1500,
    }
    real = people(1000)
    rehearsal = quick_rehearsal(tmp_path, real, study=study | {"network": {"epochs": 1}})
    with in_threads(rehearsal) as alice:
        alice.prepare()
    synthetic = rehearsal.synthetic()

    def figures(frame):
        north = frame["region"] == "north"
        return [
            frame["income"].corr(frame["age"]),
            frame["income"].corr(frame["score"]),
            frame["visits"].corr(north),
            frame["visits"].isna().mean(),
            north.mean(),
        ]

    assert set(synthetic.columns) == set(real.columns) - {"id"}
    assert figures(synthetic) == pytest.approx(figures(real), abs=0.15)


def test_every_ranking_gives_the_same_answer_and_the_same_inputs_the_same_model(tmp_path):
    study = {
        "synthetic_rows": 100,
        "network": {"epochs": 2},
        "generator_network": {"epochs": 1},
        "generator": "regress",
    }
    rehearsal = quick_rehearsal(
        tmp_path,
        people(200)[["id", "age", "rooms", "income", "score"]],
        bob=["income"],
        study=study,
        alice={"columns": {"age": {"change": "any"}}},
    )
    answers, models, tables = [], set(), []
    for ranking in ("sieve", "mpyc", "paper"):
        edit_config(rehearsal, "alice", study={"ranking": ranking})
        with in_threads(rehearsal) as alice:
            models.add(alice.prepare(fresh=ranking == "mpyc").model)
            kinds = ("sparse", "pool")
            answers.append(
                [alice.explain("0003", "+1%..", k=2, candidates=kind)[0].counterfactuals for kind in kinds]
            )
        tables.append(rehearsal.synthetic())
    assert len(models) == 2
    assert tables[0].equals(tables[1])
    assert answers[0] == answers[1] == answers[2]
    assert [len(options) for options in answers[0]] == [2, 2]
