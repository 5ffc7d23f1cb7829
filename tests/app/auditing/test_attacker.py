import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from scfe.auditing.attacker.learners import Attacker, _blending_weights, _Fit
from scfe.auditing.attacker.scoring import figures_of, membership_aucs
from scfe.auditing.result_types import Attack
from scfe_core.errors import InputError
from scripts.reproduce_paper.attribute_inference import attribute_inference

ATTACK = Attack(attacker="alice", column="secret", source="prediction")


def attack(own, truth, seen):
    attacker, is_member = Attacker(own, truth), np.arange(len(truth)) < len(truth) / 2
    return figures_of(ATTACK, truth, attacker.errors(seen), attacker.baseline, is_member)


def table(rng, rows=300):
    """Alice's columns explain half of the secret's variance."""
    own = rng.normal(size=(rows, 3))
    return own, own[:, :1] + rng.normal(size=(rows, 1))


def test_one_leaking_feature_is_found_among_a_thousand():
    rng = np.random.default_rng(0)
    own, truth = table(rng)
    seen = np.hstack([rng.normal(size=(300, 1000)), 1e15 - 1e6 * truth])
    truth[::10] = np.nan
    (figure,) = attack(own, truth, seen)
    assert figure.is_leak
    assert min(figure.score.low, figure.control.low) > 0.99
    assert figure.baseline.low < 0.5 < figure.baseline.high


def test_noise_is_never_taken_for_a_leak():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        (figure,) = attack(*table(rng), rng.normal(size=(300, 50)))
        assert not figure.is_leak
        assert abs(figure.gain.value) < 0.15


def test_a_faint_fit_cannot_crowd_out_a_good_one():
    rng = np.random.default_rng(0)
    labels, error = rng.normal(size=(2, 100, 1))
    good, faint = labels + error / 5, -error / 1000  # scaled up 200 times, it would cancel the error
    weights = _blending_weights([_Fit(good, good), _Fit(faint, faint)], labels)
    assert weights[0] > 0.9
    assert weights.sum() < 1.001


def test_a_missing_feature_tells_too():
    rng = np.random.default_rng(0)
    own, truth = table(rng)
    (figure,) = attack(own, truth, np.where(truth > 0, 1.0, np.nan))
    assert figure.is_leak


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_column_that_leaves_nothing_to_guess_gets_no_figure(value):
    own, _ = table(np.random.default_rng(0))
    assert attack(own, np.full((300, 1), value), own) == []


def test_a_membership_auc_counts_ties_half():
    members, others = np.random.default_rng(0).integers(0, 5, (2, 200)) + np.array([[0], [1]])
    found = membership_aucs(members, others)
    expected = roc_auc_score(np.arange(400) >= 200, np.append(members, others))
    assert found["auc"].low < found["auc"].value == round(expected, 4) < found["auc"].high
    assert found["control"].low < 0.5 < found["control"].high


def frame(seed, rows=400):
    rng = np.random.default_rng(seed)
    age, plan = rng.uniform(20, 80, rows), rng.choice(["basic", "plus"], rows)
    columns = {"age": np.where(rng.random(rows) < 0.02, np.nan, age), "plan": plan}
    return pd.DataFrame(
        columns | {"income": 1000 * age + 30_000 * (plan == "plus"), "luck": rng.random(rows)}
    )


@pytest.mark.parametrize("learner", ["svr", "trees"])
def test_the_papers_attack_finds_a_dependent_column_and_no_other(learner):
    few, many, luck = (
        attribute_inference(frame(0), frame(1), column, rows=rows, learner=learner, folds=2)
        for column, rows in (("income", 10), ("income", None), ("luck", None))
    )
    assert (few.rows, many.rows) == (10, 400)
    assert few.r2 < many.r2
    assert min(many.r2, many.cross_validation) > 0.85
    assert many.mae < 0.08
    assert max(luck.r2, luck.cross_validation) < 0.05


def test_the_papers_attack_refuses_a_category():
    with pytest.raises(InputError, match="`plan` holds none"):
        attribute_inference(frame(0), frame(1), "plan")
