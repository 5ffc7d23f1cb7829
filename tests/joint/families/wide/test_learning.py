"""What the wide model learns, in the clear. test_model.py holds the nodes to the same code."""

import numpy as np
from scipy.special import expit
from sklearn.metrics import r2_score

from scfe_core.limits import MAX_CLASSES, MAX_COLUMNS
from scfe_joint.model.monotonicity_rules import Effect
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS
from tests.support.wide import fitted


def columns(rows, seed, each=2):
    return np.random.default_rng(seed).normal(size=(2, rows, each))


def test_it_learns_a_product_of_both_parties_columns():
    (hers, his), new = columns(600, 0), columns(200, 1)
    model = fitted(hers, his, hers[:, 0] * (1 + his[:, 0]))
    assert r2_score(new[0, :, 0] * (1 + new[1, :, 0]), model.predict(*new)) > 0.85


def test_it_learns_the_most_classes_that_are_allowed():
    def classes(hers, his):
        return 5.0 * np.digitize(hers[:, 0], [-0.7, 0, 0.7]) + np.digitize(his[:, 0], [-0.8, -0.3, 0.3, 0.8])

    old, new = columns(500, 0, 1), columns(200, 1, 1)
    chances = fitted(*old, classes(*old), MAX_CLASSES).predict(*new)
    assert np.mean(chances.argmax(axis=1) == classes(*new)) > 0.6  # Alice alone could have 0.24


def test_it_takes_the_most_columns_each_with_an_effect():
    (hers, his), new = columns(400, 0, MAX_COLUMNS), columns(200, 1, MAX_COLUMNS)
    effects = dict.fromkeys(range(MAX_COLUMNS), Effect(1, ()))
    model = fitted(hers, his, hers[:, -1] + his[:, -1], effects=(effects, effects))
    assert r2_score(new[:, :, -1].sum(axis=0), model.predict(*new)) > 0.7
    raised = new + np.random.default_rng(2).exponential(size=new.shape) * (np.arange(MAX_COLUMNS) < 3)
    assert (model.predict(*raised) - model.predict(*new)).min() > -1e-3


def test_an_effect_holds_whatever_the_other_columns_are():
    """In truth each party's first column raises the outcome for some people, and lowers it for others."""
    (hers, his), new = columns(400, 0), 3 * columns(300, 1)
    outcomes = hers[:, 0] * (0.5 + his[:, 1] + hers[:, 1]) - his[:, 0] * (0.5 + hers[:, 1] + his[:, 1])
    for effects, is_kept in ((({0: Effect(1, ())}, {0: Effect(-1, ())}), True), (({}, {}), False)):
        model = fitted(hers, his, outcomes, effects=effects)
        for step in ([[[0.5, 0]], [[0, 0]]], [[[0, 0]], [[-0.5, 0]]]):
            rises = model.predict(*(new + step)) - model.predict(*new)
            assert (rises.min() > -1e-3) == is_kept
            assert rises.max() > 0.1


def test_members_differ_as_models_of_new_samples_do():
    """By the jackknife, such models' deviation is twice that of members who each leave out a fifth."""
    new, models = columns(200, 9), []
    for seed in range(3):
        hers, his = columns(300, seed)
        noise = np.random.default_rng(10 + seed).normal(size=300)
        models.append(fitted(hers, his, np.abs(hers[:, 0]) + hers[:, 1] + his[:, 0] + noise))
    between = np.var([model.predict(*new) for model in models], axis=0, ddof=1).mean() ** 0.5
    within = np.var([models[0].predict(*new, member) for member in range(MEMBERS)], axis=0).mean() ** 0.5
    assert 0.5 < 2 * within / between < 2


def test_no_landmark_is_a_person():
    hers, his = columns(200, 0)
    his[0] = 50  # k-means would give such a person a cluster of their own
    model = fitted(hers, his, hers[:, 0] + his[:, 0])
    smooth = model.bottoms[1].smooth
    assert len(smooth.kernel.landmarks) > 10
    assert smooth.kernel(model.schemas[1].encode(his) * smooth.metric).max() < 0.999


def test_a_rare_class_that_bob_knows_nothing_of_is_not_overfitted():
    """If members learnt of their own folds' labels, the weakest penalty would seem best."""
    (hers, his), new = columns(1200, 0, 6), columns(500, 1, 6)
    chances = expit(2 * hers[:, 0] - 3)
    model = fitted(hers, his, 1.0 * (np.random.default_rng(2).random(1200) < chances), classes=2)
    assert np.std(model.predict(*new)[:, 1] - expit(2 * new[0, :, 0] - 3)) < 0.05
