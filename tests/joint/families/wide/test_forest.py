"""The stored trees against LightGBM's own predictions."""

import lightgbm
import numpy as np
import pytest

from scfe_joint.families.common.tree_arrays import MOST_LEAVES, Forests


@pytest.mark.parametrize(("leaves", "growth"), [(MOST_LEAVES, 0), (MOST_LEAVES, 9), (2, 0)])
def test_they_predict_as_lightgbm_does_also_on_a_threshold(leaves, growth):
    """An outcome that grows steeply gives trees that lean to one side."""
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.normal(size=(700, 3)), rng.integers(0, 2, 700), np.zeros(700)])
    outcomes = np.exp(growth * rows[:, 0]) * (rows[:, 1] * rows[:, 2] + rows[:, 3]), np.ones(700)
    settings = {"num_leaves": leaves, "min_data_in_leaf": 2, "num_threads": 1, "verbosity": -1}
    boosters = [lightgbm.train(settings, lightgbm.Dataset(rows, outcome), 12) for outcome in outcomes]
    forests = Forests.of([[tree["tree_structure"] for tree in b.dump_model()["tree_info"]] for b in boosters])
    thresholds = forests.thresholds[np.abs(forests.thresholds) > 1e-30]  # LightGBM takes less for zero
    on_thresholds = rng.choice(thresholds, rows.shape)
    asked = np.vstack([rows, on_thresholds, 100 * rows])
    assert (forests.struck[0] != 0).sum(axis=1).max() == leaves - 1
    for at, booster in enumerate(boosters):
        assert forests(asked, at) == pytest.approx(booster.predict(asked, num_threads=1), rel=1e-9)
        assert forests(asked[:1], at) == forests(asked, at)[0]
