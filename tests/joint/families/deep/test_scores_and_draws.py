"""Scores and the generator's draws, under shares, against what they stand for."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from scfe_core.tables.column_encoding import fit_column
from scfe_core.tables.table import Field
from scfe_joint.model.shares import softmax
from scfe_joint.training.draw_bobs_columns import to_cells
from scfe_joint.training.held_out_quality_checks import _scaled
from scfe_joint.training.shares.metrics import Accuracy, Auc, SquaredError
from scfe_joint.training.shares.synthetic_sampling import Deviation, DrawChoice, DrawValue
from scfe_mpc.engine_interface import ClearEngine
from scfe_mpc.fixed_point import ONE, to_fixed, zeros
from scfe_mpc.pseudorandom_stream import Stream
from tests.support.shares import run_shared, run_with_helper, split


def on_shares(task, outputs, her_inputs, his_inputs):
    hers, his = split(outputs)
    return run_with_helper(
        lambda e, _: task.run(e, hers, *her_inputs), lambda e, _: task.run(e, his, *his_inputs)
    )


def test_exponentials_are_close_to_softmax_for_each_choice():
    logits = np.random.default_rng(0).normal(0, 3, (50, 8))
    logits[0, 0], logits[1, 4] = 5e8, -5e8
    weights = run_shared(lambda e, x: softmax.exponentials(e, x, [2, 1, 5], 46), to_fixed(logits))
    for span in (slice(0, 2), slice(2, 3), slice(3, 8)):
        own = weights[:, span]
        assert (own.max(axis=1) == ONE).all()
        assert own / own.sum(axis=1, keepdims=True) == pytest.approx(
            special.softmax(logits[:, span], 1), abs=0.06
        )


def test_r2_skips_missing_labels():
    rng = np.random.default_rng(0)
    labels = rng.normal(1, 3, 300)
    outputs = labels + rng.normal(size=300)
    labels[::7] = np.nan
    known = ~np.isnan(labels)
    hers, his = on_shares(SquaredError(rows=300), to_fixed(outputs), _scaled(labels), zeros(2, 300))
    assert (hers + his) / ONE == pytest.approx(metrics.r2_score(labels[known], outputs[known]), abs=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_accuracy_and_auc_with_ties(classes):
    rng = np.random.default_rng(0)
    labels = np.minimum(rng.geometric(0.6, 120), classes) - 1
    one_hot = np.eye(classes, dtype=np.int64)[labels]
    logits = (one_hot + rng.normal(size=one_hot.shape)).round()
    weights = to_fixed(np.exp(logits - logits.max(axis=1, keepdims=True)))
    chances = weights / weights.sum(axis=1, keepdims=True)
    accuracy = on_shares(Accuracy(rows=120, classes=classes), weights, [one_hot], [0 * one_hot])
    assert sum(accuracy) == np.sum(weights.argmax(axis=1) == labels)
    auc = on_shares(Auc(rows=120, classes=classes), weights, [one_hot], [None])
    expected = metrics.roc_auc_score(one_hot, chances, average="weighted")
    assert sum(auc) / ONE == pytest.approx(expected, abs=1e-3)

    one_hot[::3] = 0  # no outcome
    known = one_hot.any(axis=1)
    auc = on_shares(Auc(rows=120, classes=classes), weights, [one_hot], [None])
    expected = metrics.roc_auc_score(one_hot[known], chances[known], average="weighted")
    assert sum(auc) / ONE == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("noise", "known", "expected"), [(0.3, 400, 0.3), (0, 400, 0.05), (5, 400, 1), (0.3, 19, 1)]
)
def test_the_deviation_follows_the_held_out_errors_within_its_bounds(noise, known, expected):
    rng = np.random.default_rng(0)
    labels = rng.normal(size=500)
    outputs = to_fixed(labels + noise * rng.normal(size=500))
    labels[known:] = np.nan
    shared = sum(on_shares(Deviation(rows=500), outputs, [None], [labels]))
    assert shared == Deviation(rows=500).run(ClearEngine(), outputs, labels)
    assert shared / ONE == pytest.approx(expected, rel=0.1)


def streams(hers, his):
    return Stream.public(hers, "alice"), Stream.public(his, "bob")


def draw_values(her_seed, his_seed):
    hers, his = streams(her_seed, his_seed)
    return on_shares(
        DrawValue(rows=3000), to_fixed(np.full(3000, 2.0)), [to_fixed([0.5]), hers], [zeros(1), his]
    )


def test_values_are_normal_and_open_to_bob_alone():
    at_alice, at_bob = draw_values(0, 0)
    assert not at_alice.any()
    assert stats.kstest(at_bob, stats.norm(2, 0.5).cdf).pvalue > 0.01
    assert np.array_equal(at_bob, draw_values(0, 0)[1])


@pytest.mark.parametrize("seeds", [(1, 0), (0, 1)])
def test_one_partys_secret_says_nothing_about_the_noise(seeds):
    assert abs(np.corrcoef(draw_values(0, 0)[1], draw_values(*seeds)[1])[0, 1]) < 0.06


def test_choices_follow_their_weights():
    weights = np.tile(to_fixed([0.25, 0, 1, 0.75]), (4000, 1))
    hers, his = streams(0, 0)
    at_alice, at_bob = on_shares(DrawChoice(rows=4000, size=4, takes_likeliest=False), weights, [hers], [his])
    assert not at_alice.any()
    assert np.bincount(at_bob) / 4000 == pytest.approx([0.125, 0, 0.5, 0.375], abs=0.025)
    assert 1 not in at_bob
    assert set(DrawChoice(rows=4000, size=4, takes_likeliest=True).run(ClearEngine(), weights, hers)) == {2}


def test_samples_take_the_real_distribution_but_not_its_extremes():
    rng = np.random.default_rng(0)
    real = np.append(rng.poisson(4, 999), 10_000).astype(float)
    draws = rng.normal(size=5000)
    cells = to_cells(fit_column(Field(name="x", kind="integer"), real), [draws], real, is_sampled=True)
    assert stats.ks_2samp(cells, real).statistic < 0.01
    assert (np.diff(cells[draws.argsort()]) >= 0).all()
    assert cells.max() < 100


def test_samples_do_not_repeat_one_persons_value():
    real = np.random.default_rng(0).lognormal(size=1000).round(7)
    column = fit_column(Field(name="x", kind="number", decimals=7), real)
    assert np.isin(to_cells(column, [real], real, is_sampled=True), real).mean() < 0.01
