from importlib.util import find_spec

import numpy as np
import pytest
from scipy.stats import ks_2samp

from scfe_alice.training.synthesis import synthesizers
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Field, Table

FIELDS = (
    Field(name="latitude", kind="number", decimals=4),
    Field(name="plan", kind="category", labels=("basic", "plus", "rare")),
    Field(name="gain", kind="integer"),
    Field(name="joined", kind="date"),
    Field(name="outcome", kind="number", decimals=4),
)
WITH_SDV = [pytest.mark.slow, pytest.mark.skipif(not find_spec("sdv"), reason="SDV is not installed")]
SDV_METHODS = [pytest.param(method, marks=WITH_SDV) for method in ("ctgan", "tvae", "copula")]


def people(count):
    """`gain` has a spike at 0, `joined` has gaps, and the outcome bends in a way that no line follows."""
    rng = np.random.default_rng(0)
    latitude = rng.normal(size=count)
    plan = np.where(np.arange(count) < 2, 2, latitude + rng.normal(0, 0.5, count) > 0)
    gain = np.where(rng.random(count) < 0.7, 0, rng.lognormal(7, 1, count).round())
    joined = np.where(rng.random(count) < 0.2, np.nan, rng.integers(15_000, 20_000, count))
    outcome = latitude**2 + rng.normal(0, 0.3, count)
    return Table((), FIELDS, np.column_stack([latitude, plan, gain, joined, outcome]).round(4))


def synthesize(table, rows, method="chain", epochs=None, seed=0, tick=lambda fraction: None):
    schema, rng = Schema.fit(table), np.random.default_rng(seed)
    values = schema.adopt(table).values
    return synthesizers.synthesize(
        schema, values, rows, method=method, epochs=epochs, device="cpu", rng=rng, tick=tick
    )


@pytest.fixture(scope="module")
def real_and_synthetic():
    table = people(3000)
    return table.values, synthesize(table, 3000)


def test_the_chain_keeps_each_column_with_its_spikes_and_gaps(real_and_synthetic):
    real, synthetic = real_and_synthetic
    for old, new in zip(real.T, synthetic.T, strict=True):
        assert ks_2samp(old, new, method="asymp", nan_policy="omit").statistic < 0.04
        assert np.isnan(new).mean() == pytest.approx(np.isnan(old).mean(), abs=0.03)
    assert (synthetic[:, 2] == 0).mean() == pytest.approx(0.7, abs=0.03)


def test_the_chain_keeps_dependence_and_its_noise(real_and_synthetic):
    real, synthetic = real_and_synthetic
    latitude, plan, _, _, outcome = synthetic.T
    assert np.corrcoef(latitude, plan)[0, 1] == pytest.approx(np.corrcoef(real[:, :2].T)[0, 1], abs=0.05)
    assert np.median(np.abs(outcome - latitude**2)) == pytest.approx(0.3 * 0.674, rel=0.25)


@pytest.mark.parametrize("count", [60, 1000])
def test_the_chain_comes_no_nearer_to_its_rows_than_strangers_do(count):
    values = np.random.default_rng(0).normal(size=(count + 500, 4)).round(4)
    real, strangers = values[:count], values[count:]
    fields = tuple(Field(name=f"c{at}", kind="number", decimals=4) for at in range(4))
    synthetic = synthesize(Table((), fields, real), 500)
    new, unseen = (
        np.linalg.norm(rows[:, None] - real, axis=2).min(axis=1) for rows in (synthetic, strangers)
    )
    assert new.min() > 0
    assert np.quantile(new, 0.1) > 0.8 * np.quantile(unseen, 0.1)


@pytest.mark.parametrize("method", ["chain", *SDV_METHODS])
def test_every_value_is_one_that_its_column_could_hold(method):
    table, ticks = people(30), []
    synthetic = synthesize(table, 100, method, epochs=1, tick=ticks.append)
    assert synthetic.shape == (100, len(FIELDS))
    assert np.isnan(synthetic).any(axis=0).tolist() == [False, False, False, True, False]
    for field, old, new in zip(FIELDS, table.values.T, synthetic.T, strict=True):
        assert np.nanmin(old) <= np.nanmin(new) <= np.nanmax(new) <= np.nanmax(old)
        np.testing.assert_array_equal(new, new.round(field.decimals))
    assert "rare" not in set(Schema.fit(table).synthetic_table(synthetic).to_frame().plan)
    assert (ticks[0], ticks[-1]) == (0, 1)
    assert ticks == sorted(ticks)


@pytest.mark.parametrize("method", ["chain", *SDV_METHODS[1:]])
def test_the_callers_generator_alone_decides_the_rows(method):
    first, again, other = (synthesize(people(30), 100, method, epochs=1, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first[:, 0], other[:, 0])


@pytest.mark.parametrize("method", ["chain", SDV_METHODS[1]])
def test_a_tick_that_raises_stops_the_training(method):
    def stop(fraction):
        if fraction > 0:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        synthesize(people(100), 100, method, epochs=10**6, tick=stop)


def test_the_chain_takes_more_columns_than_rows_and_columns_without_variety():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(30, 1)) + rng.normal(0, 0.3, (30, 200))).round(2)
    values[:, 5], values[:, 6] = 7.0, np.nan
    fields = tuple(Field(name=f"c{at}", kind="number", decimals=2) for at in range(200))
    synthetic = synthesize(Table((), fields, values), 200, epochs=1)
    assert (synthetic[:, 5] == 7).all()
    assert np.isnan(synthetic[:, 6]).all()
    assert np.corrcoef(synthetic[:, 0], synthetic[:, -1])[0, 1] > 0.6


@pytest.mark.parametrize("method", ["chain", SDV_METHODS[2]])
def test_a_numbers_gaps_follow_the_rest_of_the_row(method):
    table = people(400)
    table.values[:, 3] = np.where(table.values[:, 0] > 0.5, np.nan, np.arange(15_000, 15_400))
    synthetic = synthesize(table, 1000, method)
    is_gap = np.isnan(synthetic[:, 3])
    assert is_gap.mean() == pytest.approx(np.isnan(table.values[:, 3]).mean(), abs=0.06)
    assert synthetic[is_gap, 0].mean() - synthetic[~is_gap, 0].mean() > 0.7


def test_a_synthesizer_that_is_not_installed_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(synthesizers, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="needs SDV"):
        synthesize(people(30), 100, "ctgan")
