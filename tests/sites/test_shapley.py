from itertools import permutations

import numpy as np
import pytest

from scfe_sites.explanations.fastshap import Explainer, exact_shapley, mean_cosine, sampled_shapley
from scfe_sites.training.fastshap_losses import shapley_masks
from scfe_sites.training.networks import Game, encode
from tests.support.sites import SCHEMA, random_net, rows

GAME = Game(SCHEMA, random_net("surrogate"))
VALUES = rows(5).values


def test_enumeration_equals_the_mean_gain_over_all_orders():
    inputs, expected = encode(SCHEMA, VALUES), np.zeros((5, 4, 2))
    for order in permutations(range(4)):
        known = np.zeros(4, bool)
        for column in order:
            before = GAME.worth(inputs, known)
            known[column] = True
            expected[:, column] += (GAME.worth(inputs, known) - before) / 24
    assert np.abs(expected).max() > 0.05
    assert exact_shapley(GAME, VALUES) == pytest.approx(expected, abs=1e-5)
    assert mean_cosine(sampled_shapley(GAME, VALUES, np.random.default_rng(0)), expected) > 0.99


def test_any_explainers_values_add_up_to_the_surrogates_answer():
    values = Explainer(GAME, random_net("explainer")).attribute(VALUES)
    total = GAME.worth_of_all(encode(SCHEMA, VALUES)) - GAME.worth_of_none()
    assert values.sum(axis=1) == pytest.approx(total, abs=1e-5)
    assert mean_cosine(values, exact_shapley(GAME, VALUES)) < 0.8


def test_a_hidden_category_is_hidden_whole():
    inputs = encode(SCHEMA, np.array([[40, 50, plan, 19000] for plan in range(4)], float))
    assert np.ptp(GAME.worth(inputs, np.array([True, True, False, True])), axis=0).max() < 1e-6
    assert np.ptp(GAME.worth_of_all(inputs), axis=0).max() > 0.01


def test_masks_are_paired_and_follow_the_shapley_kernel():
    masks = shapley_masks(1000, 5, np.random.default_rng(0))
    assert (masks[:, :16] == ~masks[:, 16:]).all()
    shares = np.bincount(masks.sum(axis=2).ravel(), minlength=6) / 32_000
    assert shares == pytest.approx([0, 0.3, 0.2, 0.2, 0.3, 0], abs=0.01)
