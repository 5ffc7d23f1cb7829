"""Synthetic numbers keep a column's distribution, and give no one's value away."""

import numpy as np
import pytest
from scipy import stats

from scfe_alice.training.synthesis.bins import Bins
from scfe_core.tables.column_encoding import fit_column
from scfe_core.tables.table import Field
from scfe_joint.training.draw_bobs_columns import to_cells
from tests.support.inversion import invert

ROWS = 5000


def column_of(real):
    return fit_column(Field(name="x", kind="number", decimals=4), real)


def at_bob(real, seed=0, is_sampled=True):
    draws = [np.random.default_rng(seed).normal(0, 2, ROWS), np.zeros(ROWS)]
    return to_cells(column_of(real), draws, real, is_sampled=is_sampled)


def at_alice(real, seed=0):
    bins, rng = Bins(column_of(real), real), np.random.default_rng(seed)
    return bins.draw(rng.choice(len(bins.shares), ROWS, p=bins.shares), rng)


def incomes(count=350):
    return np.random.default_rng(0).lognormal(10, 0.5, count).round(2)


def sliding_means(real, rows=ROWS):
    means = np.convolve(np.sort(real)[2:-2], np.ones(5) / 5, "valid")
    return np.quantile(means, (np.arange(rows) + 0.5) / rows)


def test_the_attack_inverts_sliding_means():
    recovered, baseline = invert(incomes(), sliding_means(incomes()).round(2))
    assert recovered > max(0.95, baseline + 0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_attack_fails_on_bobs_synthetic_values(seed):
    assert invert(incomes(), at_bob(incomes(), seed))[0] < 0.1


def test_four_known_values_of_a_group_do_not_give_the_fifth():
    real = np.array([1, 2, 10, 20, 30, 40, 500, 998, 999.0])
    fifths = [5 * at_bob(real, seed)[0] - 100 for seed in range(20)]
    assert np.median(np.abs(np.subtract(fifths, 500))) > 100
    assert np.array_equal(at_bob(real), at_bob(real))


@pytest.mark.parametrize("draw", [at_alice, at_bob])
def test_spikes_keep_their_share_and_the_gaps_beside_them(draw):
    real = np.concatenate([np.zeros(120), 1000 + incomes(70), np.full(10, 999_999)])
    cells = draw(real)
    assert [np.mean(cells == spike) for spike in (0, 999_999)] == pytest.approx([0.6, 0.05], abs=0.015)
    between = cells[(cells != 0) & (cells != 999_999)]
    assert real[120:190].min() < between.min() < between.max() < real[120:190].max()
    assert stats.ks_2samp(cells, real).statistic < 0.03


@pytest.mark.parametrize("draw", [at_alice, at_bob, lambda real: at_bob(real, is_sampled=False)])
def test_the_extremes_do_not_show(draw):
    real = np.sort(incomes(100))
    cells = draw(real)
    assert real[2] < cells.min() < cells.max() < real[-3]


@pytest.mark.parametrize("draw", [at_alice, at_bob])
def test_a_lone_value_between_spikes_does_not_show(draw):
    assert 37.25 not in draw(np.repeat([0, 37.25, 100], [50, 1, 50]))


@pytest.mark.parametrize("draw", [at_alice, at_bob, lambda real: at_bob(real, is_sampled=False)])
@pytest.mark.parametrize("count", [0, 1, 8])
def test_a_column_that_a_few_people_fill_stays_blank(draw, count):
    assert np.isnan(draw(np.append(incomes(count), np.full(90, np.nan)))).all()
